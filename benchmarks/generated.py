"""Generated tables for the speed benchmarks."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def mixed_table(n_rows, n_numbers=14, n_levels=(3, 5, 8, 12, 30, 100), seed=0):
    """Numbers with gaps, text, bends and an interaction. The law is the same for every seed."""
    law, rng = np.random.default_rng(n_numbers), np.random.default_rng(seed)
    x = rng.normal(size=(n_numbers, n_rows))
    score = 0.9 * x[0] - 0.7 * np.abs(x[1]) + np.tanh(2 * x[2]) + 0.8 * (x[3] > 0.5) + 0.5 * x[4] * (x[5] > 0)
    score += 0.4 * x[6] - 0.3 * x[7] - 0.5
    x[6] = np.exp(x[6])
    x[::4][rng.random(x[::4].shape) < 0.05] = np.nan
    table = pd.DataFrame(x.T.round(4)).add_prefix("number")
    for at, count in enumerate(n_levels):
        codes = rng.integers(count, size=n_rows)
        score += law.normal(0, 0.4, count)[codes] * (at % 2)
        table[f"text{at}"] = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(count)])
    return table, np.where(rng.random(n_rows) < expit(score), "yes", "no")


def wide_table(n_rows, n_columns, seed=0):
    """Twenty columns carry the signal."""
    rng = np.random.default_rng(seed)
    y, X = rng.integers(2, size=n_rows), rng.normal(size=(n_rows, n_columns))
    X[:, :20] += 0.7 * y[:, None]
    return pd.DataFrame(X).add_prefix("gene"), y


def many_classes(n_rows, n_classes, n_columns=20, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    proba = softmax(np.tanh(X) @ np.random.default_rng(0).normal(size=(n_columns, n_classes)), axis=1)
    return pd.DataFrame(X).add_prefix("x"), (proba.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
