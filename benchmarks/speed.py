"""The default fit beside tuned LightGBM on one thread, on every table with all its training rows.

LightGBM is stopped at ``--limit`` seconds, and counts as having taken that long.
"""

import warnings

import pandas as pd
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.harness import arguments, finish, geometric_mean, print_table, target, timed, within
from benchmarks.tables import (
    COUNTS,
    NUMERIC_TARGETS,
    read,
    split_with_copies_together,
    splits,
    table_names,
    with_categories,
)
from marginwise import AdaptiveClassifier, AdaptiveRegressor

#: Columns of the motor claims that are no inputs.
NOT_INPUTS = ["amount", "test"]


def training_rows(folder, name):
    if name in table_names(folder):
        split = next(splits(folder, name, 1))
    else:
        X, y = read(folder, name)
        X = with_categories(X.drop(columns=NOT_INPUTS, errors="ignore"))
        split = split_with_copies_together(X, y, 0, len(y))
    return split.X, split.y


def our_model(name):
    if name in COUNTS:
        return AdaptiveRegressor("poisson", n_jobs=1)
    return AdaptiveRegressor(n_jobs=1) if name in NUMERIC_TARGETS else AdaptiveClassifier(n_jobs=1)


def boosting_seconds(name, X, y):
    """In a fresh process, where loading LightGBM would count against it."""
    peers.lightgbm_regression(*load_iris(return_X_y=True, as_frame=True))
    if name in COUNTS:
        return timed(peers.lightgbm_regression, X, y, "poisson")[0]
    return timed(peers.lightgbm_regression if name in NUMERIC_TARGETS else peers.lightgbm, X, y)[0]


def trial(folder, name, limit):
    X, y = training_rows(folder, name)
    our_model(name).fit(X[:300], y[:300])  # This loads the compiled code.
    with threadpool_limits(1):
        seconds = timed(our_model(name).fit, X, y)[0]
    theirs = within(limit, boosting_seconds, name, X, y) or limit
    return {"data": name, "rows": len(y), "seconds": seconds, "LightGBM's": theirs, "times faster": theirs / seconds}


def main():
    options = arguments(__doc__, limit=120.0)
    warnings.simplefilter("ignore")
    names = [*NUMERIC_TARGETS, *COUNTS, *table_names(options.data)]
    runs = pd.DataFrame([trial(options.data, name, options.limit) for name in names])
    print_table(runs.sort_values("rows"))
    target("times faster than tuned LightGBM", geometric_mean(runs["times faster"]), at_least=4)
    target("... on the worst table", runs["times faster"].min(), at_least=1)
    finish()


if __name__ == "__main__":
    main()
