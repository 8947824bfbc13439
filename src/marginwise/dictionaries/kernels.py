"""The six kernels of the thesis's section 2.2.3, or a function of the user's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

from marginwise.support.arrays import Floats
from marginwise.support.checks import require_choice, require_count, require_number

KernelName: TypeAlias = Literal["linear", "polynomial", "inhomogeneous", "gaussian", "exponential", "hybrid"]
KernelFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]
KERNELS = get_args(KernelName)
#: The power of the distance in the kernels that fix it.
_POWERS = {"gaussian": 2.0, "exponential": 1.0}


@dataclass(frozen=True)
class Kernel:
    kind: KernelName | KernelFunction
    degree: int
    gamma: float
    power: float  # of the distance

    @classmethod
    def of(cls, estimator: BaseEstimator, X: Floats, weights: Floats) -> "Kernel":
        """From an estimator's parameters. The default width is the root of the columns' total variance."""
        kind = estimator.kernel
        gamma = estimator.gamma
        if not callable(kind):
            require_choice("kernel", kind, KERNELS)
        require_count("degree", estimator.degree)
        require_number("gamma", gamma, positive=True, optional=True)
        require_number("power", estimator.power, positive=True)
        if estimator.power > 2:
            raise ValueError(
                f"power must be at most 2, or the hybrid kernel is not positive semidefinite; got {estimator.power!r}."
            )
        power = float(estimator.power if callable(kind) else _POWERS.get(kind, estimator.power))
        if gamma is None:
            variance = np.average((X - np.average(X, axis=0, weights=weights)) ** 2, axis=0, weights=weights).sum()
            gamma = variance ** (-power / 2) if variance > 0 else 1.0
        return cls(kind, int(estimator.degree), float(gamma), power)

    def __call__(self, A: Floats, B: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.array(self.kind(A, B), dtype=np.float64) if callable(self.kind) else self._named(A, B)
        if values.shape != (len(A), len(B)):
            raise ValueError(f"kernel(A, B) must return shape {(len(A), len(B))}; got {values.shape}.")
        if not np.isfinite(values).all():
            raise ValueError("The kernel has values that are not finite. Scale the columns, or lower the degree.")
        return values

    def _named(self, A: Floats, B: Floats) -> Floats:
        if self.kind == "linear":
            return A @ B.T
        if self.kind == "polynomial":
            return np.asarray((A @ B.T) ** self.degree)
        if self.kind == "inhomogeneous":
            return np.asarray((1.0 + A @ B.T) ** self.degree)
        values = np.asarray(cdist(A, B, "sqeuclidean"))
        values **= self.power / 2
        values *= -self.gamma
        np.exp(values, out=values)
        if self.kind == "hybrid":
            values *= (1.0 + A @ B.T) ** self.degree
        return values
