"""Tables that are tall beside a small sample, so that tests of them are quick."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from marginwise.learning import tuning

SEARCH_ROWS = 2500


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", SEARCH_ROWS)
    monkeypatch.setattr(tuning, "RARE_ROWS", 60)


def mixed_table(n_rows, seed=0):
    """Inputs of every kind, and a target of each kind that follows one score."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(3, 0.6, n_rows).round(2),
            "age": rng.integers(18, 80, n_rows),
            "job": rng.choice(["clerk", "driver", "nurse", "pilot"], n_rows, p=[0.5, 0.3, 0.198, 0.002]),
            "debt": np.where(rng.random(n_rows) < 0.1, np.nan, rng.gamma(2, 2, n_rows).round(3)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n_rows), "D"),
        }
    )
    score = (X["age"] - 50) / 25 - np.log(X["income"] / 20) + 0.6 * (X["job"] == "driver") + 0.5 * X["debt"].isna()
    years, lifetime = rng.uniform(0.1, 1, n_rows).round(2), rng.exponential(5 * np.exp(-score))
    follow_up = rng.uniform(0, 6, n_rows)
    targets = {
        "status": np.where(rng.random(n_rows) < expit(score - 2), "bad", "good"),
        "grade": np.array(["a", "b", "c"])[np.searchsorted([-1, 1], score + rng.logistic(size=n_rows))],
        "amount": (10 + 3 * score + rng.normal(size=n_rows)).round(3),
        "claims": rng.poisson(0.2 * years * np.exp(score)),
        "years": years,
        "event": (lifetime <= follow_up).astype(int),
        "duration": np.minimum(lifetime, follow_up).round(3),
        "weight": rng.uniform(0.5, 2, n_rows).round(2),
        "family": rng.integers(0, n_rows // 5, n_rows),
    }
    return X, pd.DataFrame(targets)
