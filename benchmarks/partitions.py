"""Tall tables: rare and weak effects, growth, and Parquet files on their own and on a cluster."""

import multiprocessing
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance

from benchmarks.generated import mixed_table
from benchmarks.harness import arguments, finish, peak_megabytes, target, timed, within
from marginwise import AdaptiveClassifier, AdaptiveRegressor
from marginwise.support.partitions import Partitions

MILLION = 10**6
#: Wüthrich and Merz's GLM, on the test rows of the motor claims.
GLM_DEVIANCE = 24.102


def _normal_table(seed, n_columns):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(MILLION, n_columns))).add_prefix("x")


def rare_and_weak_effects(n_seeds=5):
    flags, risks, found, noise = [], [], [], []
    for seed in range(n_seeds):
        rng, X = _normal_table(seed, 16)
        y = rng.random(MILLION) < expit(-5 + 0.12 * X.iloc[:, :8].sum(axis=1))
        found.append(sorted(AdaptiveClassifier().fit(X, y).selected_features_) == list(X.columns[:8]))
        noise.append(len(AdaptiveClassifier().fit(X, rng.random(MILLION) < 0.1).terms_))
        noise.append(len(AdaptiveRegressor().fit(X, rng.standard_t(3, MILLION)).terms_))
        order = rng.permutation(MILLION)
        X["flag"], X["group"] = (order < 105).astype(int), np.where(order >= MILLION - 198, "small", "usual")
        y = X["x0"] + 200 * X["flag"] + rng.normal(size=MILLION)
        flagged = X[X["flag"] == 1]
        flags.append(np.mean(AdaptiveRegressor().fit(X, y).predict(flagged) - flagged["x0"]))
        y = rng.random(MILLION) < np.where(X["group"] == "small", 0.98, expit(X["x0"] - 1))
        risks.append(AdaptiveClassifier().fit(X, y).predict_proba(X[X["group"] == "small"])[:, 1].mean())
    target("the largest error in the 200 that a flag on 105 rows adds", np.abs(np.array(flags) - 200).max(), at_most=1)
    target("the least risk of 198 rows that are 98% positive", min(risks), at_least=0.94)
    target("the share of fits with just the eight weak effects", np.mean(found), at_least=1)
    target("terms on noise", sum(noise), at_most=0)


def weighted_rate(data):
    table = pd.read_csv(Path(data) / "motor_claims.csv.gz").drop(columns="amount")
    is_test, claims, years = table.pop("test").astype(bool), table.pop("label"), table.pop("Exposure")
    model = AdaptiveRegressor().fit(table[~is_test], (claims / years)[~is_test], years[~is_test])
    expected = np.maximum(model.predict(table[is_test]), 1e-6) * years[is_test]
    deviance = 100 * mean_poisson_deviance(claims[is_test], expected)
    target(f"motor claims as a weighted rate, at size {model.formula_.size}", deviance, at_most=GLM_DEVIANCE)


def _write_file(folder, seed):
    X, y = mixed_table(MILLION, seed=seed)
    X.assign(y=y).to_parquet(Path(folder, f"part.{seed}.parquet"), row_group_size=250_000)


def _from_the_command_line(pattern):
    """In a process of its own: (seconds, peak MB, passes)."""
    from marginwise.cli.app import app

    stages, one_pass = [], Partitions.sum
    Partitions.sum = lambda self, function, stage: stages.append(stage) or one_pass(self, function, stage)
    seconds, result = timed(CliRunner().invoke, app, ["fit", pattern, "--target", "y"])
    assert result.exit_code == 0, result.output
    return seconds, peak_megabytes(), len(stages)


def files(folder, n_files):
    few, _, _ = within(3600, _from_the_command_line, f"{folder}/part.[0-{n_files // 10 - 1}].parquet")
    seconds, peak, n_passes = within(3600, _from_the_command_line, folder)
    target(f"peak MB for {n_files} million rows of Parquet, in {seconds:.0f} s", peak, at_most=2000)
    target("its passes", n_passes, at_most=8)
    target(f"its time over that of a tenth of the rows, {few:.1f} s", seconds / few, at_most=11)


def _on_a_cluster(folder, n_workers):
    """(seconds, MB of results that the client fetched, the formula)."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster
    from distributed.protocol import pickle

    received, one_pass = [], Partitions.sum

    def measured(self, function, stage):
        total = one_pass(self, function, stage)
        received.append(len(pickle.dumps(total)))
        return total

    Partitions.sum = measured
    options = {"n_workers": n_workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        frame = dd.read_parquet(folder, split_row_groups=True)
        for part in frame.partitions[:4], frame:  # The first loads the compiled code on each worker.
            received.clear()
            seconds, model = timed(AdaptiveClassifier().fit, part.drop(columns="y"), part["y"])
    Partitions.sum = one_pass
    return seconds, sum(received) / 1e6, model.formula()


def workers(folder, n_files):
    (one, _, first), (two, megabytes, second) = (_on_a_cluster(folder, n_workers) for n_workers in (1, 2))
    assert first == second
    target(f"times faster on two workers than on one, which takes {one:.0f} s", one / two, at_least=1.6)
    print(f"{megabytes:.0f} MB reach the client, of {n_files} million rows.")


def main():
    options = arguments(__doc__, millions=50, folder="", parts="effects,files,workers")
    warnings.simplefilter("ignore")
    if "effects" in options.parts:
        rare_and_weak_effects()
        weighted_rate(options.data)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or temporary
        lacking = [at for at in range(options.millions) if not Path(folder, f"part.{at}.parquet").exists()]
        with multiprocessing.get_context("spawn").Pool() as pool:
            pool.starmap(_write_file, [(folder, at) for at in lacking] if options.parts != "effects" else [])
        for part in files, workers:
            if part.__name__ in options.parts:
                part(folder, options.millions)
    finish()


if __name__ == "__main__":
    main()
