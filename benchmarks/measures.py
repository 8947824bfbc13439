"""How often the measures' intervals cover the truth, what an operating point gives on new rows, and the drift index."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn.base import clone
from sklearn.metrics import log_loss, recall_score, roc_auc_score

from benchmarks.harness import arguments, finish, print_table, target
from benchmarks.tables import read
from marginwise import AdaptiveClassifier, ScorecardClassifier

#: The truth is taken on new rows with this many cells, from a seed that no training set has.
NEW_CELLS, NEW_SEEDS = 5_000_000, 10**6


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None


def logistic(n_rows, seed, n_columns=10, coefs=(1.0, -1.0, 0.7), intercept=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return Rows(X, intercept + X[:, : len(coefs)] @ coefs + rng.logistic(size=n_rows) > 0)


def weighted(n_rows, seed):
    X, y, *_ = logistic(n_rows, seed)
    return Rows(X, y, sample_weight=np.exp(0.7 * X[:, 0].clip(-2, 2)))


def grouped(n_rows, seed):
    """Five rows for each subject, who has most of the columns' variance and a risk of their own."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_rows) // 5
    X = 0.9 * rng.normal(size=(n_rows, 10))[groups] + 0.4 * rng.normal(size=(n_rows, 10))
    own_risk = 2 * rng.normal(size=n_rows)[groups]
    return Rows(X, X[:, :3] @ [1.5, -1.5, 1.0] + own_risk + rng.logistic(size=n_rows) > 0, groups=groups)


def three_classes(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return Rows(X, (softmax(X[:, :3], axis=1).cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1))


class Case(NamedTuple):
    law: Callable[[int, int], Rows]
    n_rows: int
    model: AdaptiveClassifier | ScorecardClassifier = AdaptiveClassifier()
    is_in_time: bool = False

    def new_rows(self, seed):
        n_columns = self.law(5, 0).X.shape[1]
        return self.law(min(NEW_CELLS // n_columns, 50_000), NEW_SEEDS + seed)

    def fit(self, seed, **options):
        warnings.simplefilter("ignore")
        model = clone(self.model).set_params(n_jobs=1, **options)
        return model.fit(*self.law(self.n_rows, seed), time=np.arange(self.n_rows) if self.is_in_time else None)


CASES = {
    "3 weak columns of 10": Case(partial(logistic, coefs=[0.5] * 3), 100),
    "3 columns of 10": Case(logistic, 1000),
    "3 strong columns of 10": Case(partial(logistic, coefs=[6.0] * 3), 100),
    "a class of 5%": Case(partial(logistic, intercept=-3.9), 2000),
    "a panel of 5 from 500": Case(
        partial(logistic, n_columns=500, coefs=[1.0] * 8), 100, AdaptiveClassifier(max_features=5)
    ),
    "weights": Case(weighted, 500),
    "groups of 5": Case(grouped, 500),
    "in time": Case(logistic, 1000, is_in_time=True),
    "a clinical score": Case(logistic, 500, ScorecardClassifier(5, max_points=3)),
    "3 classes": Case(three_classes, 400),
}
#: Each is a case, a measure and the value asked for.
POINTS = [
    ("3 columns of 10", "sensitivity", 0.9),
    ("3 columns of 10", "specificity", 0.95),
    ("a class of 5%", "sensitivity", 0.8),
    ("3 weak columns of 10", "specificity", 0.8),
    ("a panel of 5 from 500", "sensitivity", 0.9),
    ("weights", "sensitivity", 0.9),
    ("a clinical score", "sensitivity", 0.9),
]


def repeat(runs, trial, *args):
    return np.array(Parallel(-1)(delayed(trial)(*args, seed) for seed in range(runs)))


def estimates_and_truths(case, seed):
    """For the AUC and the log loss: the estimate, its interval, and the value on new rows."""
    model, new = case.fit(seed), case.new_rows(seed)
    proba = model.predict_proba(new.X)
    scores = proba[:, 1] if model.classes_.size == 2 else proba
    auc = roc_auc_score(new.y, scores, sample_weight=new.sample_weight, multi_class="ovr")
    loss = log_loss(new.y, proba, sample_weight=new.sample_weight)
    pairs = (model.performance_.auc, auc), (model.performance_.log_loss, loss)
    return [(estimate.value, estimate.low, estimate.high, truth) for estimate, truth in pairs]


def coverage(options):
    rows = []
    for name, case in CASES.items():
        results = repeat(options.runs, estimates_and_truths, case)
        row = {"law": name, "rows": case.n_rows}
        for measure, (value, low, high, truth) in zip(("AUC", "log loss"), results.transpose(1, 2, 0), strict=True):
            covered = np.mean((low <= truth) & (truth <= high))
            row |= {f"{measure} covered": covered, f"{measure} bias": np.mean(value - truth)}
            target(f"{name}: coverage of the {measure}", covered, at_least=0.9)
        rows.append(row)
    print_table(rows)


def shuffled_auc(X, y, seed):
    warnings.simplefilter("ignore")
    model = AdaptiveClassifier(n_jobs=1).fit(X, np.random.default_rng(seed).permutation(y))
    auc = model.performance_.auc
    return auc.value, auc.low <= 0.5 <= auc.high, bool(model.selected_features_)


def leukemia(options):
    values, covers, has_terms = repeat(options.runs, shuffled_auc, *read(options.data, "leukemia")).T
    print(f"Shuffled leukemia: the mean AUC is {values.mean():.3f}.")
    print(f"{has_terms.sum():.0f} formulas have terms, and {covers @ has_terms:.0f} of their intervals cover a half.")
    target("shuffled leukemia: intervals of the AUC that cover a half", covers.mean(), at_least=0.9)


def reached(case, measure, least, seed):
    model, new = case.fit(seed, **{f"min_{measure}": least}), case.new_rows(seed)
    caught = measure == "sensitivity"
    return recall_score(new.y, model.predict(new.X), pos_label=caught, sample_weight=new.sample_weight)


def operating_points(options):
    rows = []
    for name, measure, least in POINTS:
        values = repeat(options.runs, reached, CASES[name], measure, least)
        rows.append({"law": name, "asked": f"{measure} {least}", "mean": values.mean(), "deviation": values.std()})
        target(f"{name}: mean {measure}", values.mean(), at_least=least - 0.01)
    print_table(rows)


def indices(n_rows, seed):
    """Of the strongest column and of the score, on 2,000 rows: with no drift, and with that column shifted by 1."""
    law = partial(logistic, coefs=(2.0, -1.0, 0.7))
    model, new = Case(law, n_rows).fit(seed), law(2000, NEW_SEEDS + seed).X
    return [model.monitor(X)["psi"][["x0", "(score)"]].to_numpy() for X in (new, new + np.eye(10)[0])]


def drift(options):
    rows = []
    for n_rows in (300, 1000, 5000):
        still, shifted = repeat(options.runs, indices, n_rows).transpose(1, 0, 2)
        row = {"training rows": n_rows, "no drift, mean": still.mean(), "no drift, largest": still.max()}
        row |= {"below 0.05": np.mean(still < 0.05), "shifted column, least": shifted[:, 0].min()}
        rows.append(row | {"its score, least": shifted[:, 1].min()})
        target(f"{n_rows} rows: mean index with no drift", still.mean(), at_most=0.05)
        target(f"{n_rows} rows: least index after a shift", shifted.min(), at_least=0.25)
    print_table(rows)


def main():
    options = arguments(__doc__, runs=100, only="")
    for part in (coverage, leukemia, operating_points, drift):
        if options.only in part.__name__:
            part(options)
    finish()


if __name__ == "__main__":
    main()
