"""``max_features``: the last joint of the exact path before the model reads more columns than that."""

from collections.abc import Callable, Iterator
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from marginwise.learning.hinge_fits import Fits, Training, default_alphas, fit_grids, solve_paths, top_alpha
from marginwise.solvers.simplex.certificate import Point
from marginwise.solvers.simplex.engine import Engine
from marginwise.solvers.simplex.joints import exact_joints
from marginwise.solvers.simplex.path import HingePath
from marginwise.support.arrays import Floats, Ints, Matrix
from marginwise.support.checks import non_negative, require_count
from marginwise.support.parallel import run_all

#: Joints are traced only over a stretch of the path that this many rows or so cross, which keeps the
#: time linear in the rows. Grids narrow a longer stretch down first.
_TRACED_ROWS = 2000


def _until_beyond(limit: int, walk: Callable[[Engine], Iterator[Point]]) -> Callable[[Engine], Iterator[Point]]:
    """The walk up to and including its first point with too many features."""

    def stopping(engine: Engine) -> Iterator[Point]:
        width = engine.problem.n_features
        for point in walk(engine):
            yield point
            if np.count_nonzero(np.unique(point.columns % width) < width - 1) > limit:
                return

    return stopping


def _first_beyond(fits: Fits, limit: int) -> int:
    return int(np.r_[fits.n_features() > limit, True].argmax())


def _grid_until_beyond(training: Training, alphas: Floats, limit: int, n_jobs: int | None) -> tuple[Fits, int]:
    """Fits on a grid, and the first with too many features. Those after it are not computed, and repeat."""
    walk = _until_beyond(limit, lambda engine: engine.solve(alphas))
    paths = solve_paths([training], walk, "alphas", n_jobs)[0]
    fits = Fits.of(paths, training.present, [np.arange(alphas.size).clip(max=len(path) - 1) for path in paths])
    return fits, _first_beyond(fits, limit)


def _joints_at(paths: list[HingePath], alphas: Floats) -> list[Ints]:
    return [np.searchsorted(-path.alphas, -alphas).clip(max=len(path) - 1) for path in paths]


def fit_limited(training: Training, limit: int, n_jobs: int | None, span: tuple[float, float] | None = None) -> Fits:
    """The one fit at the limit, with one alpha for all problems. ``span`` are alphas known to enclose it."""
    top, rows = top_alpha(training, n_jobs)
    high, low = span or (top, 0.0)
    while rows * (high - low) > _TRACED_ROWS * high and high > 1e-6 * top:
        alphas = np.geomspace(high, low or high / 1000, 40 if not low else 12)
        beyond = max(_grid_until_beyond(training, alphas, limit, n_jobs)[1], 1)
        if beyond == alphas.size and low:  # The two ends differ only by a tie.
            break
        high, low = alphas[beyond - 1], alphas[beyond] if beyond < alphas.size else 0.0

    walk = _until_beyond(limit, lambda engine: exact_joints(engine, high, low))
    paths = solve_paths([training], walk, "exact", n_jobs)[0]
    alphas = np.unique(np.concatenate([path.alphas for path in paths]))[::-1]
    beyond = _first_beyond(Fits.of(paths, training.present, _joints_at(paths, alphas)), limit)
    if beyond == 0:  # By a tie, the optimum found at `high` this time has more features than before.
        return fit_limited(training, limit, n_jobs, (1.01 * high, high))
    return Fits.of(paths, training.present, _joints_at(paths, alphas[beyond - 1 : beyond]))


def fit_limited_grids(trainings: list[Training], alphas: Floats, limit: int, n_jobs: int | None) -> list[Fits]:
    """Fits on a falling grid, where the fit at the limit stands in for all beyond it."""
    return run_all(_limited_grid, [(*one.apart(), alphas, limit) for one in trainings], n_jobs, "Cross-validating")


def _limited_grid(X: Matrix, training: Training, alphas: Floats, limit: int) -> Fits:
    training = training._replace(X=X)
    fits, beyond = _grid_until_beyond(training, alphas, limit, 1)
    if beyond == alphas.size:
        return fits
    span = (alphas[beyond - 1], alphas[beyond]) if beyond else None
    return fits.with_tail(beyond, fit_limited(training, limit, 1, span))


def fit_candidates(
    trainings: list[Training], grid: int | ArrayLike, max_features: int | None, n_jobs: int | None
) -> list[Fits]:
    """The fits of each training, of which the first is on all rows, at these alphas or at so many."""
    if isinstance(grid, Integral):
        require_count("alphas", grid)
        alphas = default_alphas(trainings[0], int(grid), n_jobs)
    else:
        alphas = np.unique(non_negative(grid, "alphas"))[::-1].copy()
    if max_features is None:
        return fit_grids(trainings, alphas, n_jobs, "Cross-validating")
    limit = fit_limited(trainings[0], max_features, n_jobs)
    is_reached = limit.alphas[0] > alphas[-1]
    if is_reached:
        alphas = np.r_[alphas[alphas > limit.alphas[0]], limit.alphas]
    fits = fit_limited_grids(trainings, alphas, max_features, n_jobs)
    if is_reached:
        fits[0] = fits[0].with_tail(alphas.size - 1, limit)
    return fits
