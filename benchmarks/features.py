"""Every feature through every interface, on a small and a large generated input, each beside a peer or a baseline.

All run on one thread. The worst ratio comes first.
"""

import gzip
import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks import drift_peer, peers
from benchmarks.generated import many_classes, mixed_table, wide_table
from benchmarks.harness import arguments, print_table, race
from marginwise import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    AdaptiveSurvival,
    DyadicTreeClassifier,
    KernelSVC,
    RejectOptionClassifier,
    ScorecardClassifier,
    SparseSVCCV,
)
from marginwise import load as load_model
from marginwise import save as save_model
from marginwise.export import to_excel, to_onnx, to_python, to_sql
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_training
from marginwise.report import Report
from marginwise.selection import PenalizedSearch
from marginwise.theory import RejectBand

TUNED, DEFAULT = "LightGBM, rounds cross-validated", "default LightGBM"
SCRIPT = """import pickle, sys, pandas as pd
X = pd.read_csv(sys.argv[1], dtype={f'text{at}': 'category' for at in range(6)})
"""
FIT_SCRIPT = SCRIPT + "from benchmarks.peers import lightgbm\ny = X.pop('y').to_numpy()\nlightgbm(X, y)"
PREDICT_SCRIPT = SCRIPT + (
    "proba = pickle.load(open(sys.argv[2], 'rb')).predict_proba(X.drop(columns='y'))\n"
    "pd.DataFrame(proba).to_csv(sys.argv[3], float_format='%.6g')"
)


MONITOR_SCRIPT = SCRIPT + (
    "from benchmarks.drift_peer import indices\n"
    "print(indices(X.drop(columns='y'), *pickle.load(open(sys.argv[2], 'rb'))))"
)


def run(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def other_targets(X, score):
    rng, n = np.random.default_rng(0), len(X)
    means, grades = np.exp(score / 2), pd.qcut(score + rng.logistic(size=n), 4)
    amounts = {
        "poisson": rng.poisson(means),
        "gamma": rng.gamma(2, means / 2),
        "tweedie": rng.gamma(2 * rng.poisson(means / 2), 1.0),
    }
    for loss, y in amounts.items():
        ours = partial(AdaptiveRegressor(loss=loss, n_jobs=1).fit, X, y)
        yield f"fit, the {loss} loss", n, ours, TUNED, partial(peers.lightgbm_regression, X, y, loss)
    ours = partial(AdaptiveClassifier(n_jobs=1).fit, X, pd.Series(grades.rename_categories(list("abcd"))))
    yield "fit, ordered classes", n, ours, TUNED, partial(peers.lightgbm, X, grades.codes)
    times, ends = rng.exponential(1 / means), rng.exponential(size=n)
    outcomes = pd.DataFrame({"event": times < ends, "time": np.minimum(times, ends)})
    logistic = "our logistic fit of the event", partial(AdaptiveClassifier(n_jobs=1).fit, X, outcomes["event"])
    yield "fit, survival", n, partial(AdaptiveSurvival(n_jobs=1).fit, X, outcomes), *logistic


def fitting(is_large, folder):
    """Each job is its name and rows, our call, the peer's name, and the peer's call."""
    n = 20_000 if is_large else 500
    cases = {
        "two classes": (mixed_table(n), {}),
        "8 classes": (many_classes(n // 2, 8), {}),
        "wide": (wide_table(200, 5000) if is_large else wide_table(60, 500), {}),
        "many levels": (mixed_table(n, n_levels=(3, n // 20)), {}),
        "hinge": (mixed_table(n), {"loss": "hinge"}),
        "costs": (mixed_table(n), {"cost_matrix": [[0, 1], [4, 0]], "reject_cost": 0.3}),
        "certificate": (mixed_table(n), {"max_error": 0.15}),
    }
    for name, ((X, y), options) in cases.items():
        ours = partial(AdaptiveClassifier(n_jobs=1, **options).fit, X, y)
        yield f"fit, {name}", len(y), ours, TUNED, partial(peers.lightgbm, X, y)
    X, y = mixed_table(n)
    others = {
        "monotonic constraints and kept columns": AdaptiveClassifier(
            monotone={"number0": 1, "number7": -1}, keep=["text0"]
        ),
        "credit scale": ScorecardClassifier(),
        "clinical score": ScorecardClassifier(10, max_points=5),
    }
    for name, model in others.items():
        yield f"fit, {name}", n, partial(model.set_params(n_jobs=1).fit, X, y), TUNED, partial(peers.lightgbm, X, y)
    validations = {
        "a sensitivity": ({"min_sensitivity": 0.9, "pos_label": "yes"}, {}),
        "in time and by subgroup": ({}, {"time": np.arange(n), "by": "text1"}),
        "with baseline models": ({}, {"yardstick": True}),
    }
    for name, (options, of_rows) in validations.items():
        ours = partial(AdaptiveClassifier(n_jobs=1, **options).fit, X, y, **of_rows)
        yield f"fit, {name}", n, ours, TUNED, partial(peers.lightgbm, X, y)
    features, number = X.drop(columns="number0"), X["number0"].fillna(0) + (y == "yes") + X["number1"].abs()
    for loss in ("squared", "absolute"):
        ours = partial(AdaptiveRegressor(loss=loss, n_jobs=1).fit, features, number)
        yield f"fit, a number by the {loss} loss", n, ours, TUNED, partial(peers.lightgbm_regression, features, number)
    yield from other_targets(features, number.to_numpy())
    path = folder / "train.csv"
    X.assign(y=y).to_csv(path, index=False)
    ours = partial(run, "-m", "marginwise", "fit", path, "--target", "y", "--jobs", 1)
    yield "`marginwise fit`", n, ours, f"a script with {TUNED}", partial(run, "-c", FIT_SCRIPT, path)


def applying(is_large, folder):
    training = mixed_table(5000)
    model, peer = AdaptiveClassifier().fit(*training), LGBMClassifier(n_jobs=1, verbose=-1).fit(*training)
    n = 200_000 if is_large else 100
    X, y = mixed_table(n, seed=1)
    yield "`predict_proba`", n, partial(model.predict_proba, X), DEFAULT, partial(peer.predict_proba, X)
    few = X[: n // 20]
    yield "`explain`", len(few), partial(model.explain, few), DEFAULT, partial(peer.predict, few, pred_contrib=True)
    file, saved, pickled, out = (folder / name for name in ("new.csv", "model.json", "peer.pickle", "out.csv"))
    X.assign(y=y).to_csv(file, index=False)
    save_model(model, saved)
    pickled.write_bytes(pickle.dumps(peer))
    ours = partial(run, "-m", "marginwise", "predict", saved, file, "-o", out)
    yield (
        "`marginwise predict`",
        n,
        ours,
        f"a script with {DEFAULT}",
        partial(run, "-c", PREDICT_SCRIPT, file, pickled, out),
    )
    if not is_large:
        row, numbers = X.iloc[0].to_dict(), np.zeros((1, X.shape[1]))
        theirs = partial(peer.booster_.predict, numbers, num_threads=1)
        yield "one row, from a dict", 1, partial(model.formula_.predict_proba, row), f"{DEFAULT}, from an array", theirs
        yield "`save`", 5000, partial(save_model, model, saved), f"pickling {DEFAULT}", partial(pickle.dumps, peer)
        yield "`load`", 5000, partial(load_model, saved), "unpickling it", partial(pickle.loads, pickled.read_bytes())
        exports = {
            "to_sql": partial(to_sql, model),
            "to_python": partial(to_python, model),
            "to_excel": partial(to_excel, model, folder / "model.xlsx"),
            "to_onnx": partial(to_onnx, model, folder / "model.onnx"),
        }
        for name, ours in exports.items():
            yield f"`{name}`", 5000, ours, f"{DEFAULT}'s trees as JSON", peer.booster_.dump_model


def scikit_learn_measures(peer, X, y):
    """With no intervals, and without KS and the calibration."""
    is_positive, p = y == "yes", peer.predict_proba(X)[:, 1]
    scores = metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss
    return [score(is_positive, p) for score in scores], metrics.confusion_matrix(is_positive, p > 0.5)


def validating(is_large, folder):
    training = mixed_table(5000)
    model, peer = AdaptiveClassifier(n_jobs=1).fit(*training), LGBMClassifier(n_jobs=1, verbose=-1).fit(*training)
    n = 200_000 if is_large else 100
    X, y = mixed_table(n, seed=1)
    theirs = partial(scikit_learn_measures, peer, X, y)
    yield "`evaluate`", n, partial(model.evaluate, X, y), f"{DEFAULT} and scikit-learn's measures", theirs
    refit = "fitting 5,000 rows", partial(AdaptiveClassifier(n_jobs=1).fit, *training)
    column = model.selected_features_[-1]
    yield "`revise`", n, partial(model.revise, X, y, drop=[column], refit=True), *refit
    yield "`recalibrate`", n, partial(model.recalibrate, X, y), *refit
    yield "the report", n, lambda: Report(model, X, y).html(), *refit
    yield "the report, by subgroup", n, lambda: Report(model, X, y, by="text1").html(), *refit

    kept = peer, drift_peer.baseline(training[0][model.selected_features_], peer.predict_proba(training[0])[:, 1])
    yield "`monitor`", n, partial(model.monitor, X), f"{DEFAULT} and pandas", partial(drift_peer.indices, X, *kept)
    file, saved, pickled = (folder / name for name in ("new.csv", "model.json", "peer.pickle"))
    X.assign(y=None).to_csv(file, index=False)
    save_model(model, saved)
    pickled.write_bytes(pickle.dumps(kept))
    ours = partial(run, "-m", "marginwise", "monitor", saved, file)
    yield "`marginwise monitor`", n, ours, "a script with those", partial(run, "-c", MONITOR_SCRIPT, file, pickled)


def reading(is_large, folder):
    formats = {
        "csv": (lambda table, path: table.to_csv(path, index=False), pd.read_csv),
        "csv.gz": (
            lambda table, path: path.write_bytes(gzip.compress(table.to_csv(index=False).encode(), 1)),
            pd.read_csv,
        ),
        "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
        "dta": (lambda table, path: table.to_stata(path, write_index=False), pd.read_stata),
        "sav": (lambda table, path: pyreadstat.write_sav(table, str(path)), pd.read_spss),
        "xlsx": (lambda table, path: table.to_excel(path, index=False), partial(pd.read_excel, engine="calamine")),
    }
    for suffix, (write, read) in formats.items():
        n = (20_000 if suffix == "xlsx" else 200_000) if is_large else 500
        X, y = mixed_table(n)
        path = folder / f"table.{suffix}"
        write(X.assign(y=y), path)
        yield (
            f"reading {suffix}",
            n,
            partial(read_training, str(path), ReadOptions(), "y"),
            "pandas",
            partial(read, path),
        )


def other_estimators(is_large, folder):
    n = 20_000 if is_large else 500
    X, y = wide_table(n, 50)
    peer = LogisticRegressionCV(
        l1_ratios=(1.0,), solver="liblinear", scoring="neg_log_loss", use_legacy_attributes=False
    )
    yield (
        "`SparseSVCCV`",
        n,
        partial(SparseSVCCV(n_jobs=1).fit, X, y),
        "l1 `LogisticRegressionCV`",
        partial(peer.fit, X, y),
    )
    ours = SparseSVCCV(loss="logistic", n_jobs=1)
    yield "`SparseSVCCV`, logistic", n, partial(ours.fit, X, y), "l1 `LogisticRegressionCV`", partial(peer.fit, X, y)
    ours, peer = (
        RejectOptionClassifier(GaussianNB(), reject_cost=0.2),
        CalibratedClassifierCV(GaussianNB(), ensemble=False),
    )
    yield "`RejectOptionClassifier`", n, partial(ours.fit, X, y), "`CalibratedClassifierCV`", partial(peer.fit, X, y)

    X, y = RejectBand().sample(n // 2, 0)
    sizes = {"max_leaf_nodes": [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]}
    grid = "`GridSearchCV` of a tree", partial(GridSearchCV(DecisionTreeClassifier(), sizes, cv=10).fit, X, y)
    yield "`DyadicTreeClassifier`", len(y), partial(DyadicTreeClassifier().fit, X, y), *grid
    yield (
        "... by the local penalty",
        len(y),
        partial(DyadicTreeClassifier(selection="local_rademacher").fit, X, y),
        *grid,
    )
    search = PenalizedSearch(DecisionTreeClassifier(), sizes, "vfold", n_jobs=1)
    yield "`PenalizedSearch`", len(y), partial(search.fit, X, y), *grid

    X, y = many_classes(2000 if is_large else 300, 6)
    ours = KernelSVC(C=10, multiclass="multi_hinge")
    yield "kernel multi-hinge", len(y), partial(ours.fit, X, y), "`SVC`, one-vs-one", partial(SVC(C=10).fit, X, y)


def main():
    options = arguments(__doc__, needs_data=False, only="")
    warnings.simplefilter("ignore")
    rows = []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for jobs in (fitting, applying, validating, reading, other_estimators):
            for is_large in (False, True) if options.only in jobs.__name__ else ():
                for name, n, ours, peer, theirs in jobs(is_large, Path(folder)):
                    ours()  # This loads the compiled code.
                    (mine, _), (other, _) = race({"ours": ours, "theirs": theirs}, 5, patience=0.5).values()
                    rows.append(
                        {"job": name, "rows": f"{n:,}", "seconds": mine, "beside": peer, "times faster": other / mine}
                    )
    print_table(sorted(rows, key=lambda row: row["times faster"]))


if __name__ == "__main__":
    main()
