"""How often `AdaptiveClassifier` finds a known truth, stays empty on noise, and covers its true error."""

import warnings

import numpy as np
from joblib import Parallel, delayed

from benchmarks.harness import arguments, finish, target
from marginwise import AdaptiveClassifier


def logistic_law(n_rows, n_columns, coefs, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, : len(coefs)] @ coefs + rng.logistic(size=n_rows) > 0


def trial(n_rows, n_columns, coefs, seed, **options):
    """The columns that a fit reads, and whether its interval covers its error on new rows."""
    warnings.simplefilter("ignore")
    model = AdaptiveClassifier(n_jobs=1, **options).fit(*logistic_law(n_rows, n_columns, coefs, seed))
    truth = 1 - model.score(*logistic_law(20_000, n_columns, coefs, 10**6))
    return set(model.selected_features_), model.error_.low <= truth <= model.error_.high


def trials(runs, *law, **options):
    return zip(*Parallel(-1)(delayed(trial)(*law, seed, **options) for seed in range(runs)), strict=True)


def main():
    runs = arguments(__doc__, needs_data=False, runs=100).runs
    for n_columns in (3, 10):
        read, covers = trials(runs, 100, n_columns, [0.5] * 3)
        what = f"100 rows, 3 weak columns of {n_columns}"
        target(f"{what}: empty fits", np.mean([not own for own in read]), at_most=0.25)
        target(f"{what}: coverage", np.mean(covers), at_least=0.9)
    for shape in ((100, 10), (60, 500), (1000, 20)):
        read, covers = trials(runs, *shape, [0.0])
        target(f"noise, {shape}: empty fits", np.mean([not own for own in read]), at_least=0.8)
        target(f"noise, {shape}: coverage", np.mean(covers), at_least=0.9)
    read, covers = trials(runs, 1000, 20, [1.0, -1.0, 0.7])
    target("3 true columns of 20: all found", np.mean([own >= {"x0", "x1", "x2"} for own in read]), at_least=0.95)
    target("3 true columns of 20: a fourth", np.mean([len(own) > 3 for own in read]), at_most=0.2)
    target("3 true columns of 20: coverage", np.mean(covers), at_least=0.9)
    _, covers = trials(runs, 100, 500, [1.0] * 8, max_features=5)
    target("5 columns of 500, on 100 rows: coverage", np.mean(covers), at_least=0.9)
    finish()


if __name__ == "__main__":
    main()
