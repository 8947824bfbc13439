"""A small fitted model of every kind that has a formula, on one table."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise import AdaptiveClassifier, AdaptiveRegressor, AdaptiveSurvival, ScorecardClassifier

HOMES = {"owner": -0.9, "parents": 0.1, "rent": 1.0, "other": 1.0}


def table(n_rows, seed):
    """With each row's true score, and the generator for its noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.uniform(10, 100, n_rows).round(1),
            "age": rng.integers(20, 70, n_rows),
            "home": rng.choice(list(HOMES), n_rows, p=[0.4, 0.25, 0.25, 0.1]),
            "records": rng.choice(["no", "yes"], n_rows, p=[0.7, 0.3]),
            "noise": rng.normal(size=n_rows).round(2),
        }
    )
    score = (55 - X["income"]) / 30 + (X["age"] - 45) / 22 + X["home"].map(HOMES) + 1.2 * (X["records"] == "yes")
    return X, score.to_numpy() - 0.4, rng


def binary(score, rng):
    return np.where(score + rng.logistic(size=score.size) > 0.5, "bad", "good")


def graded(score, rng):
    names = ["low", "medium", "high"]
    return pd.Categorical.from_codes(np.searchsorted([-1, 1], score + rng.logistic(size=score.size)), names, True)


def nominal(score, rng):
    return np.array(["a", "b", "c"])[(np.outer(score, [-0.8, 0, 0.8]) + rng.gumbel(size=(score.size, 3))).argmax(1)]


def number(score, rng):
    return 100 + 10 * (score + rng.normal(size=score.size))


def amount(score, rng):
    return rng.gamma(4, 25 * np.exp(score / 2))


def count(score, rng):
    return rng.poisson(np.exp(score / 2) * exposures(score.size))


def exposures(n_rows):
    return np.random.default_rng(n_rows).uniform(0.2, 2, n_rows)


def lifetime(score, rng):
    time, end = rng.exponential(np.exp(-0.7 * score)), rng.uniform(0, 4, score.size)
    return pd.DataFrame({"died": time < end, "years": np.minimum(time, end)})


ADDITIVE = {"dictionary": "additive", "n_jobs": 1}
KINDS = {
    "binary": (AdaptiveClassifier(pos_label="bad", **ADDITIVE), binary),
    "hinge": (AdaptiveClassifier(loss="hinge", reject_cost=0.3, **ADDITIVE), binary),
    "nominal": (AdaptiveClassifier(**ADDITIVE), nominal),
    "margins": (AdaptiveClassifier("linear", multiclass="ovr", max_terms=None, n_jobs=1), nominal),
    "ordinal": (AdaptiveClassifier(multiclass="ordinal", **ADDITIVE), graded),
    "credit": (ScorecardClassifier(pos_label="bad", n_jobs=1), binary),
    "clinical": (ScorecardClassifier(max_points=6, pos_label="bad", n_jobs=1), binary),
    "squared": (AdaptiveRegressor(link="identity", **ADDITIVE), number),
    "log": (AdaptiveRegressor(link="log", **ADDITIVE), amount),
    "huber": (AdaptiveRegressor("huber", link="identity", **ADDITIVE), number),
    "quantile": (AdaptiveRegressor("quantile", quantile=0.8, link="log", **ADDITIVE), amount),
    "poisson": (AdaptiveRegressor("poisson", **ADDITIVE), count),
    "gamma": (AdaptiveRegressor("gamma", **ADDITIVE), amount),
    "survival": (AdaptiveSurvival(horizon=1, **ADDITIVE), lifetime),
    "survival_card": (AdaptiveSurvival(horizon=1, max_points=6, n_jobs=1), lifetime),
}


class Case(NamedTuple):
    model: object
    X: pd.DataFrame
    y: object
    extras: dict  # further arguments for its rows


def rows_of(kind, n_rows=900, seed=0, shift=0.0, slope=1.0):
    X, score, rng = table(n_rows, seed)
    return X, KINDS[kind][1](slope * score + shift, rng), {"exposure": exposures(n_rows)} if kind == "poisson" else {}


@cache
def fitted(kind):
    X, y, extras = rows_of(kind)
    return Case(KINDS[kind][0].fit(X, y, **extras), X, y, extras)


def outputs(model, X):
    """All that it says of these rows, as numbers."""
    if hasattr(model, "predict_proba"):
        return np.column_stack([model.predict_proba(X), model.decide(X).rejected])
    return model.predict_risk(X) if hasattr(model, "predict_risk") else model.predict(X)
