"""How far down the penalty each family goes: until its held-out loss turns, or it can no longer win."""

from typing import NamedTuple

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.families import Family
from marginwise.support.arrays import Floats

#: Alphas as multiples of the slope that a term of pure noise has: where the fine steps begin, down to where every
#: path goes, and where it ends at the latest.
_FINE_FROM, _ALWAYS_TO, _NEVER_BELOW = 4.0, 1.2, 0.02
_LONG_STEP = 2.5
#: A path ends with an alpha that lowers the held-out loss by less than this share. Shortening would not keep the gain.
_NO_GAIN = 0.004
#: All the steps still to come hardly ever gain this many times as much as the last.
_STEPS_OF_HOPE = 5
#: ... unless the last gained this many times as much as the one before, as where a path has just left the empty model.
_TAKING_OFF = 1.5


class Grid(NamedTuple):
    alphas: Floats  # falling
    n_first: int  # how many of them every path takes

    def after(self, n_alphas: int) -> "Grid":
        return Grid(self.alphas[n_alphas:], self.n_first - n_alphas)


def alpha_grid(slope_deviation: float, n_rows: float, rung: str) -> Grid:
    """From about the empty model down."""
    noise = max(slope_deviation, 1e-6) / np.sqrt(n_rows)
    # Far above the noise the choice hardly matters, and a few long steps only serve as warm starts.
    n_long = int(np.log(max(np.sqrt(n_rows) / _FINE_FROM, 1.0)) / np.log(_LONG_STEP))
    ratio = defaults.LINEAR_ALPHA_RATIO if rung == "linear" else defaults.ALPHA_RATIO
    n_fine = int(np.log(_NEVER_BELOW / _FINE_FROM) / np.log(ratio))
    multiples = _FINE_FROM * np.r_[_LONG_STEP ** np.arange(n_long, 0, -1), ratio ** np.arange(n_fine)]
    return Grid(noise * multiples, int(np.count_nonzero(multiples > _ALWAYS_TO)))


class Descent:
    """A family on its way down a grid. It has the alphas that every path takes."""

    def __init__(self, family: Family, grid: Grid, n_jobs: int | None) -> None:
        self.family, self._n_jobs = family, n_jobs
        if len(family.alphas) < grid.n_first:
            family.extend(grid.alphas[len(family.alphas) : grid.n_first], n_jobs)
        self._ahead = grid.alphas[grid.n_first :]

    def may_reach(self, loss: float) -> bool:
        """Whether it has not turned yet, and could still come down to this held-out loss."""
        *earlier, last = self.family.losses
        before, before_that = min(earlier, default=np.inf), min(earlier[:-1], default=np.inf)
        has_turned = last > (1 - _NO_GAIN) * before
        if has_turned or not self._ahead.size:
            return False
        gain = before - last
        is_taking_off = gain > _TAKING_OFF * (before_that - before)
        return is_taking_off or last - _STEPS_OF_HOPE * gain <= loss

    def go_on(self) -> None:
        self.family.extend(self._ahead[:1], self._n_jobs)
        self._ahead = self._ahead[1:]


def race(descents: list[Descent], tie: float = 0.0) -> None:
    """Go on with the best family first, and then with each that could still come within this share of it."""
    for descent in sorted(descents, key=lambda one: min(one.family.losses)):
        while descent.may_reach((1 + tie) * min(min(one.family.losses) for one in descents)):
            descent.go_on()
