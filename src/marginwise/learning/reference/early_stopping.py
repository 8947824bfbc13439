"""How far down the penalty each path goes: until its held-out loss turns, or it can no longer win."""

from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.reference.cv_path import CvPath
from marginwise.learning.reference.ties import tie
from marginwise.support.arrays import Floats

#: Far above the noise the choice hardly matters, and a few steps of this ratio only serve as warm starts.
_LONG_STEP = 2.5


class Grid(NamedTuple):
    alphas: Floats  # falling
    n_first: int  # how many of them are above the slope of a term of pure noise. Every path takes those.


def alpha_grid(path: CvPath) -> Grid:
    """From about the empty model down."""
    n_rows = path.problem.n_rows
    noise = max(path.target.slope_deviation(path.problem.training.rows), 1e-6) / np.sqrt(n_rows)
    n_long = int(np.log(max(np.sqrt(n_rows) / tuning.FIRST_ALPHA, 1.0)) / np.log(_LONG_STEP))
    # With one term for each column the loss is so flat that every other alpha will do.
    ratio = tuning.ALPHA_RATIO ** (2 if path.name == "linear" else 1)
    n_fine = int(np.log(tuning.LAST_ALPHA / tuning.FIRST_ALPHA) / np.log(ratio))
    multiples = tuning.FIRST_ALPHA * np.r_[_LONG_STEP ** np.arange(n_long, 0, -1), ratio ** np.arange(n_fine)]
    return Grid(noise * multiples, int(np.count_nonzero(multiples > 1)))


def started(path: CvPath, first: int = 0) -> CvPath:
    """With the alphas that every path takes, from the one at this place on."""
    grid = alpha_grid(path)
    return path.extended(grid.alphas[first : grid.n_first])


def _may_reach(path: CvPath, goal: float) -> bool:
    """Whether its last points beat all before them, and it could still come within a tie of this held-out loss."""
    losses, n_earlier = path.losses, len(path.points) - tuning.PATIENCE
    if n_earlier < 1:
        return True
    earlier, later = int(np.argmin(losses[:n_earlier])), n_earlier + int(np.argmin(losses[n_earlier:]))
    gain, margin = (
        losses[earlier] - losses[later],
        tie(path.points[earlier].scores.concat(path.points[later].scores), 0, 1),
    )
    # Gains that still grow, as where a path has just left the empty model, set no bound.
    is_growing = losses[-2] - losses[-1] > max(gain / 2, margin)
    return gain > margin and (is_growing or losses[later] - tuning.GAINS_TO_CATCH_UP * gain <= goal + margin)


def early_stop(paths: list[CvPath]) -> list[CvPath]:
    """Go on with the best path first, and then with each that could still come level with it."""
    paths = list(paths)
    for at in np.argsort([min(path.losses) for path in paths], kind="stable"):
        alphas = alpha_grid(paths[at]).alphas
        for alpha in alphas[alphas < paths[at].points[-1].alpha]:
            if not _may_reach(paths[at], min(min(path.losses) for path in paths)):
                break
            paths[at] = paths[at].extended(np.array([alpha]))
        paths[at] = paths[at].ended()
    return paths
