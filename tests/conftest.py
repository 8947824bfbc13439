import os

import numpy as np
import pandas as pd
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


def loan_table(n=300, seed=0):
    """A raw table with numbers, text, dates and missing values, whose target depends on most of them."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(19, 70, n),
            "income": rng.lognormal(10, 0.6, n).round(2),
            "rate": rng.integers(5, 200, n) / 1000,
            "job": rng.choice(["clerk", "café owner", "skilled"], n),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "noise": rng.standard_normal(n).round(2),
        }
    )
    score = 3 * (table["job"] == "clerk") - 2.5 * (np.log(table["income"]) - 10) + 20 * (table["rate"] - 0.15)
    score += (table["opened"] - pd.Timestamp("2021-03-01")).dt.days / 200
    table["status"] = np.where(score + rng.logistic(size=n) > 0, "bad", "good")
    table.loc[rng.random(n) < 0.06, "income"] = np.nan
    table.loc[rng.random(n) < 0.06, "job"] = None
    return table


@pytest.fixture
def loans():
    table = loan_table()
    return table, table.pop("status")


def logistic_table(n, seed=0, coefs=(1.5, -1.0), intercept=0.0, n_columns=3):
    """Standard normal columns x0, x1, ..., and labels 0 and 1 from a logistic law in the first few."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    y = intercept + X[:, : len(coefs)] @ coefs + rng.logistic(size=n) > 0
    return pd.DataFrame(X).add_prefix("x"), y.astype(int)
