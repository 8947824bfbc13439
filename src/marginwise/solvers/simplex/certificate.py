"""The proof that a point is optimal, computed from the data and trusting nothing that the simplex kept.

Any ``u`` with ``0 <= u <= cost`` and ``|Z'u| <= alpha * penalty`` gives the lower bound ``offset . u`` on
the objective. A point is certified when it has such a dual, up to rounding error, and its objective is
within `MAX_GAP` of that bound.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marginwise.support.arrays import Floats, Ints

#: The promise to users, and that for the losses and penalties that are solved by Newton's method.
MAX_GAP, MAX_NEWTON_GAP = 1e-8, 1e-6


class CertificateError(ArithmeticError):
    """No solution could be proved optimal, even after repair."""


def require_small_gap(gap: float, max_gap: float = MAX_GAP) -> None:
    if not abs(gap) <= max_gap:
        raise CertificateError(f"The duality gap is {gap:.2g}, above the promised {max_gap:g}.")


class Dual(NamedTuple):
    """A dual vector, stored small: nearly every entry is 0 or its row's cost."""

    at_cost: Ints  # packed bits, shared between neighbouring points
    rows: NDArray[np.uint32]  # where the bits do not apply
    values: Floats

    def expand(self, cost: Floats) -> Floats:
        dual = cost * np.unpackbits(self.at_cost.view(np.uint8), count=cost.size, bitorder="little")
        dual[self.rows] = self.values
        return dual


class Point(NamedTuple):
    """A certified solution, in the problem's own columns and units."""

    alpha: float
    columns: Ints
    coefs: Floats
    loss: float
    budget: float
    bound: float  # the dual objective
    dual: Dual

    def objective(self, alpha: float) -> float:
        return self.loss + alpha * self.budget


class NewtonPoint(NamedTuple):
    """The same from Newton's method, which keeps no dual."""

    alpha: float
    columns: Ints
    coefs: Floats
    loss: float
    budget: float  # the penalty, over alpha
    bound: float
