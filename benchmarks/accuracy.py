"""`AdaptiveClassifier` with default settings beside its peers, on every table: size, quality and time.

The peers take hours. With ``--results FILE`` each of their fits is kept there, and is not run again.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.harness import arguments, finish, geometric_mean, print_table, target, timed, within
from benchmarks.tables import read, splits, table_names
from marginwise import AdaptiveClassifier

MOST_ROWS = 6000
#: Version 0.1.0 on these splits: its mean error on the binary tables, and its mean log loss on the others.
RELEASED_ERROR, RELEASED_LOG_LOSS, RELEASED_USPS_ERROR = 0.1224, 0.4002, 0.0613


def marginwise(X, y, **options):
    model = AdaptiveClassifier(n_jobs=1, **options).fit(X, y)
    return model.predict_proba, len(model.terms_)


OURS = {"marginwise": marginwise, **{f"marginwise {k}": partial(marginwise, max_terms=k) for k in (5, 10)}}
PEERS = {"LightGBM": peers.lightgbm, "logistic": peers.logistic, "EBM": peers.explainable_boosting}
SHORT_PEERS = {
    f"{name} {k}": partial(peer, max_terms=k)
    for name, peer in (("APLR", peers.aplr), ("fastSparse", peers.fast_sparse))
    for k in (10, 20)
}


def trial(fit, split):
    with threadpool_limits(1):
        seconds, (predict_proba, size) = timed(fit, split.X, split.y)
    proba, classes = predict_proba(split.X_test), np.unique(split.y)
    return {
        "log loss": log_loss(split.y_test, proba, labels=classes),
        "AUC": roc_auc_score(split.y_test == classes[1], proba[:, 1]) if classes.size == 2 else np.nan,
        "error": np.mean(classes[proba.argmax(axis=1)] != split.y_test),
        "terms": size,
        "seconds": seconds,
    }


def peer_trial(fit, split):
    """In a fresh process, where loading LightGBM would count against it."""
    peers.lightgbm(*load_iris(return_X_y=True, as_frame=True))
    return trial(fit, split)


class PeerResults:
    """Runs a peer, unless the file has that run."""

    def __init__(self, path, limit):
        self.path, self.limit = path and Path(path), limit
        lines = self.path.read_text().splitlines() if self.path and self.path.exists() else []
        self.known = {(run["data"], run["rows"], run["split"], run["model"]): run for run in map(json.loads, lines)}

    def get(self, key, fit, split):
        known = self.known.get(tuple(key.values()))
        if known or not self.limit:
            return known
        result = within(self.limit, peer_trial, fit, split)
        if result and self.path:
            with self.path.open("a") as file:
                print(json.dumps(key | result), file=file)
        return result


def runs_on(name, number, split, peer_results, *, is_capped):
    """At full size only the default and LightGBM run. The slow peers take the first split."""
    shape = {"classes": np.unique(split.y).size, "columns": split.X.shape[1], "capped": is_capped}
    is_narrow_binary = is_capped and shape["classes"] == 2 and shape["columns"] < 1000
    models = {"marginwise": marginwise, "LightGBM": peers.lightgbm}
    if is_capped:
        models["logistic"] = peers.logistic
    if is_narrow_binary and not number:
        models |= OURS | PEERS | SHORT_PEERS
    for model, fit in models.items():
        key = {"data": name, "rows": len(split.y), "split": number, "model": model}
        if result := trial(fit, split) if model in OURS else peer_results.get(key, fit, split):
            yield key | shape | result


def all_runs(folder, repeats, peer_results):
    runs = []
    for name in table_names(folder):
        for number, split in enumerate(splits(folder, name, repeats, MOST_ROWS)):
            runs += runs_on(name, number, split, peer_results, is_capped=True)
        whole = next(splits(folder, name, 1))
        if len(whole.y) > len(split.y):
            runs += runs_on(name, 0, whole, peer_results, is_capped=False)
    return pd.DataFrame(runs)


def means_by_table(runs):
    """A row for each table, and a column for each measure and model."""
    return runs.pivot_table(["log loss", "AUC", "error", "terms", "seconds"], "data", "model")


def print_tables(means):
    table = {"terms": means["terms", "marginwise"].round()}
    for measure, scale in (("log loss", 1), ("error", 100)):
        table |= {f"{measure}: {model}": scale * means[measure, model] for model in ("marginwise", "LightGBM")}
    print_table(pd.DataFrame(table).reset_index())


def binary_targets(runs):
    means = means_by_table(runs)
    print_tables(means)
    overall, terms = means.mean(), means["terms", "marginwise"]
    print_table(overall.unstack(0).loc[["marginwise", "LightGBM", "logistic"]].reset_index())
    target("median terms", terms.median(), at_most=20)
    target("most terms", runs.loc[runs["model"] == "marginwise", "terms"].max(), at_most=60)
    loss = means["log loss"]
    target("mean log loss over LightGBM's", loss["marginwise"].mean() / loss["LightGBM"].mean(), at_most=1.03)
    print(f"       the mean of the tables' own ratios: {(loss['marginwise'] / loss['LightGBM']).mean():.4g}")
    target("mean AUC below LightGBM's", overall["AUC", "LightGBM"] - overall["AUC", "marginwise"], at_most=0.01)
    target("mean error", overall["error", "marginwise"], at_most=RELEASED_ERROR)


def size_targets(runs):
    """On the first split of the tables on which every model ended."""
    means = means_by_table(runs[runs["split"] == 0]).dropna()
    print(f"On {len(means)} tables:")
    print_table(means.mean().unstack(0).reset_index())
    loss = means["log loss"].mean()
    for peer in ("APLR 10", "fastSparse 10"):
        target(f"log loss with 5 terms over that of {peer}", loss["marginwise 5"] / loss[peer], at_most=1)
    target(
        "times faster than the EBM",
        geometric_mean(means["seconds", "EBM"] / means["seconds", "marginwise"]),
        at_least=50,
    )


def multiclass_targets(runs):
    means = means_by_table(runs)
    print_tables(means)
    target("mean log loss with several classes", means["log loss", "marginwise"].mean(), at_most=RELEASED_LOG_LOSS)
    narrow = runs.loc[runs["columns"] <= 40, "data"].unique()
    target("median terms on up to 40 columns", means["terms", "marginwise"][narrow].median(), at_most=35)


def full_size_targets(runs):
    """The first split of each table with all its rows."""
    runs = runs[(runs["split"] == 0) & (runs["rows"] == runs.groupby("data")["rows"].transform("max"))]
    means = means_by_table(runs)
    print_tables(means.loc[[*runs.loc[~runs["capped"], "data"].unique(), "leukemia"]])
    bounds = {"adult": 0.133, "srbct": 1 / 20, "leukemia": 2 / 34, "usps": RELEASED_USPS_ERROR + 0.01}
    for name, most in bounds.items():
        target(f"error on {name}", means.loc[name, ("error", "marginwise")], at_most=most)


def shuffled_label_target(folder):
    X, y = read(folder, "leukemia")
    errors = [AdaptiveClassifier().fit(X, np.random.default_rng(s).permutation(y)).error_.value for s in range(20)]
    majority = 1 - pd.Series(y).value_counts(normalize=True).max()
    least = majority - np.std(errors, ddof=1) / np.sqrt(len(errors))
    target("reported error on leukemia with shuffled labels", np.mean(errors), at_least=least)


def main():
    options = arguments(__doc__, repeats=3, limit=900.0, results="")
    warnings.simplefilter("ignore")
    for name in ("heart_disease", "vehicle"):  # This loads the compiled code.
        marginwise(*read(options.data, name))
    runs = all_runs(options.data, options.repeats, PeerResults(options.results, options.limit))
    capped = runs[runs["capped"]]
    binary = capped[(capped["classes"] == 2) & (capped["columns"] < 1000)]  # Leukemia has a target of its own.
    binary_targets(binary)
    size_targets(binary)
    multiclass_targets(capped[capped["classes"] > 2])
    full_size_targets(runs)
    shuffled_label_target(options.data)
    finish()


if __name__ == "__main__":
    main()
