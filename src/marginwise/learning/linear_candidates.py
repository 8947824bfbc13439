"""The candidates that `SparseSVCCV` chooses among, on all rows and in each fold."""

from collections.abc import Callable
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from marginwise.learning.feature_limit import among_all_columns, first_columns, on_columns
from marginwise.learning.hinge_fits import Fits, Training, default_alphas, fit_grids
from marginwise.learning.squared_fits import fit_squared_grids, squared_alphas
from marginwise.learning.thresholds import with_best_thresholds
from marginwise.support.arrays import Floats
from marginwise.support.checks import non_negative, require_count
from marginwise.support.parallel import run_all

GridFitter = Callable[[list[Training], Floats, int | None, str], list[Fits]]


def fit_candidates(
    trainings: list[Training],
    loss: Literal["hinge", "squared_hinge"],
    grid: int | ArrayLike,
    max_features: int | None,
    n_jobs: int | None,
) -> list[Fits]:
    """The fits of each training, of which the first is on all rows, at these alphas or at so many."""
    if isinstance(grid, Integral):
        require_count("alphas", grid)
        make_alphas = default_alphas if loss == "hinge" else squared_alphas
        alphas = make_alphas(trainings[0], int(grid), n_jobs)
    else:
        alphas = np.unique(non_negative(grid, "alphas"))[::-1].copy()
    if loss == "hinge":
        return _within_limit(fit_grids, trainings, alphas, max_features, n_jobs)
    fits = _within_limit(fit_squared_grids, trainings, alphas, max_features, n_jobs)
    return run_all(with_best_thresholds, list(zip(trainings, fits, strict=True)), n_jobs, local=True)


def _within_limit(
    fit: GridFitter, trainings: list[Training], alphas: Floats, max_features: int | None, n_jobs: int | None
) -> list[Fits]:
    if max_features is None:
        return fit(trainings, alphas, n_jobs, "Cross-validating")
    # Each fold chooses its own columns, or its held-out rows would have had a say in them.
    choices = run_all(first_columns, [(*one.apart(), max_features) for one in trainings], n_jobs, "Choosing columns")
    chosen = [choice.columns for choice in choices]
    narrowed = [on_columns(training, columns) for training, columns in zip(trainings, chosen, strict=True)]
    fits = fit(narrowed, alphas, n_jobs, "Cross-validating")
    width = trainings[0].X.shape[1]
    return [among_all_columns(one, columns, width) for one, columns in zip(fits, chosen, strict=True)]
