"""GACV and the VC bound beside cross-validation, in choosing the C and the width of a Gaussian `KernelSVC`."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, geometric_mean, print_table, timed
from benchmarks.scorecards import binary_splits
from marginwise import KernelSVC
from marginwise.selection import PenalizedSearch

MOST_ROWS = 500
CRITERIA = {"5-fold cross-validation": "cv", "GACV": "gacv", "VC bound": "vc"}


def standardized(split):
    """Dummies for levels, and the mean in place of a gap."""
    X = pd.get_dummies(pd.concat([split.X[:MOST_ROWS], split.X_test])).astype(float)
    training = X[: min(MOST_ROWS, len(split.X))]
    X = ((X - training.mean()) / training.std().replace(0, np.inf)).fillna(0.0).to_numpy()
    return X[: len(training)], X[len(training) :]


def trial(split):
    X, X_test = standardized(split)
    grid = {"C": np.geomspace(0.1, 1000, 5), "gamma": np.geomspace(1 / 64, 4, 5) / X.shape[1]}
    for name, penalty in CRITERIA.items():
        seconds, search = timed(PenalizedSearch(KernelSVC(), grid, penalty, cv=5).fit, X, split.y[:MOST_ROWS])
        yield {"criterion": name, "error": 100 * (1 - search.score(X_test, split.y_test)), "seconds": seconds}


def main():
    options = arguments(__doc__)
    warnings.simplefilter("ignore")
    runs = pd.DataFrame({"data": name, **run} for name, split in binary_splits(options.data) for run in trial(split))
    print_table(runs.pivot(index="data", columns="criterion", values="error").reset_index())
    print_table(runs.groupby("criterion").agg({"error": "mean", "seconds": geometric_mean}).reset_index())


if __name__ == "__main__":
    main()
