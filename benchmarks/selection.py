"""Each penalty's excess risk against that of the best candidate, and the speed of dyadic trees."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from benchmarks.accuracy import splits
from benchmarks.harness import arguments, finish, geometric_mean, print_table, target, timed
from marginwise import DyadicTreeClassifier
from marginwise.selection import Histogram, Intervals, PenalizedSearch, Regressogram
from marginwise.theory import BoundaryFragment, HeteroscedasticRegression, OnCube, Segments


def smooth(X):
    return 0.5 + 0.4 * np.sin(5 * np.pi * X[:, 0] ** 1.2)


def two_margins(X):
    """Small models meet a hard margin on the left. Only large ones can follow the faint stripes on the right."""
    x = X[:, 0]
    return np.where(x < 0.6, 0.1 + 0.8 * (x > 0.27), 0.5 + 0.12 * np.sign(np.sin(50 * x)))


TREE = DyadicTreeClassifier(100, bounds=(0, 1))
REGRESSOGRAM = Regressogram(bounds=(0, 1), y_bounds=HeteroscedasticRegression.y_bounds, n_values=65)
PROBLEMS = {
    "hard margin": (Segments(2, n_segments=7), Intervals(), "k", range(20)),
    "smooth": (OnCube(smooth), Histogram(bounds=(0, 1)), "n_bins", np.unique(np.geomspace(1, 150, 30).astype(int))),
    "two margins": (OnCube(two_margins), Intervals(), "k", range(20)),
    "smooth boundary": (BoundaryFragment(1, 0.5), TREE, "max_leaves", range(1, 101)),
    "rough boundary": (BoundaryFragment(3, 0), TREE, "max_leaves", range(1, 101)),
    "regression": (HeteroscedasticRegression(), REGRESSOGRAM, "n_bins", np.unique(np.geomspace(1, 60, 22).astype(int))),
}
CRITERIA = {
    name: {"penalty": name} for name in ("cv", "vfold", "efron", "rademacher", "subsample", "holdout", "slope", "jump")
}
CRITERIA |= {
    "global": {"penalty": "global_rademacher"},
    "local": {"penalty": "local_rademacher"},
    "theorem": {"penalty": "local_rademacher", "scale": "theorem", "n_resamples": 1},
}


def chosen(model, parameter, values, X, y, options):
    """The index of the choice. None if a heuristic refuses, or if the trees' own search lacks the option."""
    try:
        if model is not TREE:
            return PenalizedSearch(model, {parameter: list(values)}, **options).fit(X, y).best_index_
        if "scale" not in options:
            return clone(model).set_params(selection=options["penalty"]).fit(X, y).dimension_ - 1
        # The theorem's penalty is so large that a few sizes are enough to see its choice.
        grid = {parameter: [1, 2, 4, 8, 16]}
        return (
            PenalizedSearch(clone(model).set_params(selection=None), grid, **options).fit(X, y).best_params_[parameter]
            - 1
        )
    except ValueError:
        if options["penalty"] not in ("slope", "jump"):
            raise
        return None


def trial(name, n, seed):
    warnings.simplefilter("ignore")
    problem, model, parameter, values = PROBLEMS[name]
    X, y = problem.sample(n, seed)
    fixed = clone(model).set_params(selection=None) if model is TREE else clone(model)
    excess = [problem.excess_risk(fixed.set_params(**{parameter: value}).fit(X, y)) for value in values]
    picks = {label: chosen(model, parameter, values, X, y, options) for label, options in CRITERIA.items()}
    risks = {label: np.nan if pick is None else excess[pick] for label, pick in picks.items()}
    return {"problem": name, "n": n, "oracle": min(excess), **risks}


def penalties(repeats):
    jobs = [
        (name, n, seed)
        for name in PROBLEMS
        for n, times in {200: 2, 1000: 2, 5000: 1}.items()
        for seed in range(times * repeats)
    ]
    trials = pd.DataFrame(Parallel(-1)(delayed(trial)(*job) for job in jobs))
    groups = trials.groupby(["problem", "n"], sort=False)
    oracle = groups["oracle"].mean()
    ratios, errors = (table[list(CRITERIA)].div(oracle, axis=0) for table in (groups.mean(), groups.sem()))
    print("Mean excess risk over the oracle's, with standard errors.\n")
    cells = ratios.map("{:.2f}".format) + " ± " + errors.map("{:.2f}".format)
    print_table(cells.assign(**{"oracle's excess risk": oracle}).reset_index())
    overall = ratios.apply(lambda column: geometric_mean(column.dropna()))
    print_table(
        [{"penalty": name, "geometric mean": overall[name], "refused": trials[name].isna().mean()} for name in CRITERIA]
    )
    target("local against global", overall["local"] / overall["global"], at_most=0.8)
    target("local against 10-fold cross-validation", overall["local"] / overall["cv"], at_most=1.5)
    for owner, default in {
        "search": PenalizedSearch(None, {}).penalty,
        "trees": DyadicTreeClassifier().selection,
    }.items():
        target(f"the default of the {owner} against cross-validation", overall[default] / overall["cv"], at_most=1.05)


def trees(folder):
    X, y = BoundaryFragment(2, 0.5).sample(10_000, 0)
    DyadicTreeClassifier(4).fit(X[:50], y[:50])
    for selection, limit in [(None, 5), (DyadicTreeClassifier().selection, 5), ("local_rademacher", 60)]:
        target(
            f"seconds for 256 sizes with selection={selection}",
            timed(DyadicTreeClassifier(256, selection).fit, X, y)[0],
            at_most=limit,
        )
    errors = [1 - DyadicTreeClassifier().fit(X, y).score(Xt, yt) for X, Xt, y, yt in splits(folder, "banana", 5)]
    target("test error on banana", np.mean(errors), at_most=0.12)


def main():
    options = arguments(__doc__, repeats=6)
    trees(options.data)
    penalties(options.repeats)
    finish()


if __name__ == "__main__":
    main()
