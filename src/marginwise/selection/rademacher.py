"""Rademacher complexities: Arlot and Bartlett's local one (16), and the global one.

    U(s) = K (phi(c s) + D(c s) sqrt(t / n) + t / n),   complexity = sup {s : U(s) > s / (2 q)}

Over the members whose empirical risk is within s of the least, ``phi(s)`` is the range of the signed mean
``R_n f = mean(signs * f)``, and ``D(s)`` the diameter in the empirical L2 norm.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Ints
from marginwise.support.checks import require_number
from marginwise.support.parallel import checkpoint, run_all

#: Multipliers for the bounds on phi and on D. Every one gives a valid bound, and more give a tighter one.
_FOR_PHI = np.r_[0.0, 2.0 ** np.arange(-4, 6.1, 0.5)]
_FOR_DIAMETER = np.r_[0.0, 2.0 ** np.arange(-1, 9)]
#: Bounds the memory of the distances between functions.
_FUNCTIONS_AT_ONCE = 256
# The fixed point's iteration may stop at any time, since every iterate is a bound.
_MAX_ITERATIONS = 1000
_TOLERANCE = 1e-10


class Constants(NamedTuple):
    t: float
    K: float
    c: float
    q: float

    def checked(self) -> "Constants":
        for name, value in self._asdict().items():
            require_number(name, value, positive=True)
        return self

    def reach(self, phi: Floats, diameter: Floats, n_rows: int) -> Floats:
        """``2 q U``."""
        return np.asarray(2 * self.q * self.K * (phi + diameter * np.sqrt(self.t / n_rows) + self.t / n_rows))


#: With these the local complexity is only a shape, which still needs a scale.
SHAPE = Constants(t=1.0, K=0.25, c=1.0, q=1.0)


def require_independent_rows(name: str, weights: Floats, groups: ArrayLike | None) -> None:
    if groups is not None or np.ptp(weights) > 0:
        raise ValueError(f"{name!r} needs independent, equally weighted rows: no groups or sample_weight.")


def require_unit_losses(losses: ArrayLike) -> Floats:
    losses = np.asarray(losses, dtype=np.float64)
    if losses.ndim != 2 or not losses.size:
        raise ValueError(f"The losses must be a matrix that is not empty; got shape {losses.shape}.")
    outside = np.argwhere(~((losses >= 0) & (losses <= 1)))
    if outside.size:
        place = tuple(outside[0].tolist())
        raise ValueError(f"Losses must lie in [0, 1], but entry {place} is {losses[place]:g}. Divide them by a bound.")
    return losses


def local_rademacher_complexity(
    losses: ArrayLike, *, t: float, signs: ArrayLike, K: float, c: float, q: float
) -> float:
    """The local Rademacher complexity (16) of a finite class, exactly.

    Parameters
    ----------
    losses : array of shape (n_functions, n_samples)
        Between 0 and 1.
    t : float
        The theorem's probability of failure falls as ``exp(-t)``.
    signs : array of shape (n_samples,)
        Independent draws of -1 and +1.
    K, c, q : float
        The paper's numerical constants, for which it gives no values.

    Examples
    --------
    A single function has only the floor ``2 q K t / n``:

    >>> local_rademacher_complexity([[0, 1, 0, 0]], t=1, signs=[1, -1, -1, 1], K=1, c=1, q=2)
    1.0
    """
    losses = require_unit_losses(losses)
    signs = np.asarray(signs)
    constants = Constants(t, K, c, q).checked()
    n_rows = losses.shape[1]
    if signs.shape != (n_rows,) or not np.isin(signs, (-1, 1)).all():
        raise ValueError(f"signs must be -1 or +1, one for each of the {n_rows} rows (the columns of losses).")
    losses = losses[losses.mean(axis=1).argsort(kind="stable")]
    losses = losses - losses[0]
    signed = losses @ signs / n_rows
    squares = (losses**2).sum(axis=1)
    farthest = np.empty(len(losses))
    for start in range(0, len(losses), _FUNCTIONS_AT_ONCE):
        stop = start + _FUNCTIONS_AT_ONCE
        distances = squares[start:stop, None] + squares[:stop] - 2 * losses[start:stop] @ losses[:stop].T
        farthest[start:stop] = np.tril(distances, start).max(axis=1)
    phi = np.maximum.accumulate(signed) - np.minimum.accumulate(signed)
    reach = constants.reach(phi, np.sqrt(np.maximum.accumulate(farthest.clip(0)) / n_rows), n_rows)
    # U is a step function that rises as each member joins. The answer lies on the last step above the line.
    return float(reach[reach > losses.mean(axis=1) / c].max())


class Oracle(ABC):
    """Several model classes on the same rows, each able to minimise costs of shape (rows, actions)."""

    n_models: int

    @abstractmethod
    def action_losses(self, model: int) -> Floats:
        """(rows, actions)."""

    @abstractmethod
    def actions(self, model: int, costs: Floats) -> Ints:
        """The cheapest member's action on each row."""

    def least(self, model: int, costs: Floats) -> float:
        """Its mean cost."""
        return float(costs[np.arange(len(costs)), self.actions(model, costs)].mean())

    def least_weighted(self, factors: Floats) -> Floats:
        """For every model, the least mean of its losses times a factor for each row."""
        return np.array([self.least(m, factors[:, None] * self.action_losses(m)) for m in range(self.n_models)])

    def fitted_losses(self, weights: Floats) -> Floats:
        """(rows, models): the losses of each model's weighted empirical minimiser."""
        rows = np.arange(weights.size)
        every = map(self.action_losses, range(self.n_models))
        return np.column_stack([own[rows, self.actions(m, weights[:, None] * own)] for m, own in enumerate(every)])


def _signed_suprema(oracle: Oracle, signs: Floats, multipliers: Floats) -> Floats:
    """(2, multipliers, models): ``max_f [R_n f - mu P_n f]`` for the signs and for their negatives."""
    checkpoint()
    return -np.array([[oracle.least_weighted(mu - side * signs) for mu in multipliers] for side in (1, -1)])


def _distance_suprema(oracle: Oracle, model: int, fitted: Floats) -> Floats:
    """``max_f [P_n (f - fitted)^2 - mu P_n f]`` for each multiplier."""
    checkpoint()
    losses = oracle.action_losses(model)
    squares = (losses - fitted[:, None]) ** 2
    return -np.array([oracle.least(model, mu * losses - squares) for mu in _FOR_DIAMETER])


class MultiplierBounds:
    """Upper bounds on phi and D for every model, from Lagrange multipliers. Both are concave in s.

    For any ``mu >= 0``, the largest value of ``g(f)`` over the s-minimal set is at most
    ``max_f [g(f) - mu (P_n f - min P_n - s)]``.
    """

    def __init__(self, risks: Floats, suprema: Floats, multipliers: Floats, n_rows: int) -> None:
        """``suprema`` is (draws, 2, multipliers, models): ``max_f [R_n f - mu P_n f]`` for signs and their negatives.

        The multipliers must include 0, and phi is the mean over the draws.
        """
        self.risks, self._suprema, self._multipliers, self._n_rows = risks, suprema, multipliers, n_rows

    def phi(self, s: Floats) -> Floats:
        bounds = self._suprema + self._multipliers[:, None] * (self.risks + s)
        return np.asarray(bounds.min(axis=2).sum(axis=1).mean(axis=0))

    def diameter(self, s: Floats) -> Floats:
        """By Khintchine's inequality, and at most 1."""
        return np.asarray(np.minimum(np.sqrt(2 * self._n_rows) * self.phi(s), 1.0))

    def complexities(self, constants: Constants) -> Floats:
        """By iterating ``s <- 2 q U(s)`` from above, so that every iterate is an upper bound too."""
        s = np.full(self.risks.size, 1e100)
        for _ in range(_MAX_ITERATIONS):
            before = s
            s = constants.reach(self.phi(constants.c * s), self.diameter(constants.c * s), self._n_rows)
            if np.all(s >= (1 - _TOLERANCE) * before):
                break
        return s


class LocalBounds(MultiplierBounds):
    """For classes with an oracle, one call to which gives each maximum, also for the diameter."""

    def __init__(self, oracle: Oracle, fitted: Floats, signs: Floats, n_jobs: int | None) -> None:
        """``fitted`` are the empirical minimisers' losses. ``signs`` is (draws, rows)."""
        signed = run_all(_signed_suprema, [(oracle, draw, _FOR_PHI) for draw in signs], n_jobs, "Rademacher draws")
        distances = run_all(_distance_suprema, [(oracle, m, own) for m, own in enumerate(fitted.T)], n_jobs)
        super().__init__(fitted.mean(axis=0), np.array(signed), _FOR_PHI, signs.shape[1])
        self._distances = np.array(distances).T

    def diameter(self, s: Floats) -> Floats:
        """Twice the largest distance from the empirical minimiser, and at most 1."""
        squared = (self._distances + _FOR_DIAMETER[:, None] * (self.risks + s)).min(axis=0)
        return np.asarray(np.minimum(2 * np.sqrt(squared.clip(0)), 1.0))


def global_complexities(oracle: Oracle, signs: Floats, n_jobs: int | None) -> Floats:
    """Twice the mean of ``sup_f R_n f``, which bounds the mean of ``sup_f (P - P_n) f`` by symmetrisation."""
    suprema = run_all(_signed_suprema, [(oracle, draw, np.zeros(1)) for draw in signs], n_jobs, "Rademacher draws")
    return np.asarray(np.sum(suprema, axis=(1, 2)).mean(axis=0))
