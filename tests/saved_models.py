"""One fitted example of everything that a model file can hold.

``python -m tests.saved_models`` writes them to ``tests/data`` for a new format version. The files of a
released version are never written again: every later release must open them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline

import marginwise as mw
from marginwise import dictionaries, selection
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_training
from marginwise.storage.files import FORMAT_VERSION
from marginwise.storage.sources import set_source

DATA = Path(__file__).parent / "data"
NUMBERS = ["rate", "age"]
#: What some examples give to ``fit`` beside the rows.
FIT_OPTIONS = {"poisson": {"exposure": 0.5}, "validated": {"time": "opened", "by": "job", "yardstick": True}}


def loans():
    rows, schema = read_training(str(DATA / "loans.csv"), ReadOptions(), "status")
    return rows.X, rows.y, schema


def examples():
    """{name: (estimator, the columns that it reads, its target)}."""
    X, y, _ = loans()
    three = y.where((y == "good") | (X["age"] < 45), "worse")
    ordered = three.astype(pd.CategoricalDtype(["good", "bad", "worse"], ordered=True))
    costs = pd.DataFrame([[0, 1], [5, 0]], ["good", "bad"], ["good", "bad"])
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    frozen = FrozenEstimator(mw.SparseSVC().fit(X[NUMBERS], y))
    bases = dictionaries.Polynomial(), dictionaries.KernelSections(n_landmarks=5)
    eigenfunctions = dictionaries.KernelEigenfunctions(n_components=2, n_landmarks=5)
    known = {"monotone": {"rate": 1}, "keep": ["age"], "knots": {"opened": ["2020-07-01", "2021-07-01"]}}
    years = np.random.default_rng(0).exponential(np.exp(X["age"].fillna(40) / 15 - 8 * X["rate"].fillna(0.1)))
    censored = pd.DataFrame({"default": years < 10, "years": years.clip(max=10)})
    return {
        "adaptive": (mw.AdaptiveClassifier("pairwise", cost_matrix=costs, reject_cost=0.4), list(X), y),
        "certified": (mw.AdaptiveClassifier("linear", max_error=0.4, multiclass="ovo"), list(X), three),
        "hinge": (mw.AdaptiveClassifier("additive", max_terms=None, loss="hinge", multiclass="ovo"), list(X), three),
        "ordinal": (mw.AdaptiveClassifier(monotone={"rate": 1}, reject_cost=0.4), list(X), ordered),
        "constrained": (mw.AdaptiveClassifier(pos_label="bad", **known), list(X), y),
        "validated": (mw.AdaptiveClassifier("linear", pos_label="bad", min_sensitivity=0.9), list(X), y),
        "scorecard": (mw.ScorecardClassifier(6, 5, pos_label="bad", reject_cost=0.3, **known), list(X), y),
        "regressor": (
            mw.AdaptiveRegressor("huber", keep=["job"]),
            ["rate", "job", "opened"],
            X["age"] + 200 * X["rate"],
        ),
        "log_link": (
            mw.AdaptiveRegressor(link="log"),
            ["rate", "age", "job"],
            np.exp(3 * X["rate"].fillna(0.1)) * X["age"].fillna(40) ** 2 / 100,
        ),
        "poisson": (mw.AdaptiveRegressor("poisson"), ["rate", "job"], (30 * X["rate"].fillna(0.1)).round()),
        "survival": (mw.AdaptiveSurvival(horizon=5), ["rate", "age", "job"], censored),
        "survival_card": (mw.AdaptiveSurvival(4, max_points=5), ["rate", "age", "job"], censored),
        "sparse": (mw.SparseSVC(multiclass="multi_hinge", class_weight={"bad": 2}), NUMBERS, three),
        "sparse_cv": (mw.SparseSVCCV(6, cv=folds, random_state=np.int64(1)), NUMBERS, three),
        "elastic_net": (mw.SparseSVCCV(4, loss="logistic", l1_ratio=0.5), NUMBERS, y),
        "kernel": (mw.KernelSVC("hybrid", degree=1, C=0.01), NUMBERS, y),
        "tree": (mw.DyadicTreeClassifier(8, reject_cost=0.4), NUMBERS, y),
        "reject_option": (mw.RejectOptionClassifier(frozen, max_reject_rate=0.2), NUMBERS, y),
        "search": (selection.PenalizedSearch(selection.Intervals(), {"k": range(3)}), ["rate"], y),
        "threshold": (selection.Threshold(), ["rate"], y),
        "histogram": (selection.Histogram(3), NUMBERS, y),
        "regressogram": (selection.Regressogram(3, n_values=9), ["rate"], X["age"]),
        "additive": (dictionaries.Additive(2), list(X), None),
        "dictionaries": (make_pipeline(*bases, eigenfunctions, dictionaries.Haar(3)), NUMBERS, None),
    }


def answers(model, X):
    """Everything that the model says about some rows, as lists."""
    said = {}
    for method in ("predict", "predict_proba", "decision_function", "transform", "predict_risk"):
        if hasattr(model, method):
            result = getattr(model, method)(X)
            said[method] = (result.toarray() if sparse.issparse(result) else result).tolist()
    if hasattr(model, "decide"):
        said["rejected"] = model.decide(X).rejected.tolist()
    return said


def main():
    folder = DATA / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    X, _, schema = loans()
    expected = {}
    for name, (model, columns, y) in examples().items():
        with warnings.catch_warnings(action="ignore"):
            model.fit(X[columns], y, **FIT_OPTIONS.get(name, {}))
        if name == "scorecard":
            model = model.with_intervals(X, y).revise(X, y, refit=True).recalibrate(X, rate=0.3)
        if name == "adaptive":
            set_source(model.formula_, schema.for_inputs(model.formula_.inputs))
        mw.save(model, folder / f"{name}.json", allow_training_rows=True)
        expected[name] = {"columns": columns, "answers": answers(model, X[columns][:12])}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
