"""Problems with a chosen margin, roughness or noise.

The *margin exponent* gamma is the thesis's: the share of inputs within z of a tie is about ``z^(1/gamma)``.
0 is a hard margin, and its kappa is ``1 + gamma``.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri, softmax

from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.theory.distributions import Distribution, Model, OnCube, RandomSource, even_points, predictions

#: An irrational offset, so that no border of a problem falls on a border of a grid.
_OFF_GRID = 1 / np.pi**2
#: The columns of `CorrelatedGaussians` whose means differ.
_N_INFORMATIVE = 10


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


class Ring(Distribution):
    """The thesis's toy problem (2.6.2): class 0 is standard normal, and class 1 the same on ``4.5 <= |x|^2 <= 8``.

    Parameters
    ----------
    n_noise : int, default=0
        Further standard normal inputs, which say nothing.

    Examples
    --------
    >>> round(Ring().bayes_risk(), 4)
    0.0435
    """

    # The normal's mass beyond each radius.
    _INNER = np.exp(-4.5 / 2)
    _OUTER = np.exp(-8 / 2)

    def __init__(self, n_noise: int = 0) -> None:
        self.n_noise = n_noise

    def probabilities(self, X: Floats) -> Floats:
        beyond = np.exp(-(np.asarray(X)[:, :2] ** 2).sum(axis=1) / 2)
        ring = ((beyond <= self._INNER) & (beyond >= self._OUTER)) / (1.0 + self._INNER - self._OUTER)
        return np.column_stack([1.0 - ring, ring])

    def _from_cube(self, uniform: Floats, is_ring: Mask | bool) -> Floats:
        beyond = np.where(is_ring, self._OUTER + (self._INNER - self._OUTER) * uniform[:, 0], uniform[:, 0])
        radius = np.sqrt(-2 * np.log(beyond))
        angle = 2 * np.pi * uniform[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), ndtri(uniform[:, 2:])])

    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        return self._from_cube(rng.random((n, 2 + self.n_noise)), rng.random(n) < 0.5)

    def balanced_sample(self, n_per_class: int, random_state: RandomSource = None) -> tuple[Floats, Ints]:
        """Equally many rows of each class, as the thesis draws them."""
        y = np.repeat(np.arange(2), n_per_class)
        return self._from_cube(np.random.default_rng(random_state).random((y.size, 2 + self.n_noise)), y == 1), y

    def _nodes(self) -> tuple[Floats, Floats]:
        uniform = even_points(2 + self.n_noise, 15)
        points = np.vstack([self._from_cube(uniform, False), self._from_cube(uniform, True)])
        return points, np.full(len(points), 1.0 / len(points))


class BoundaryFragment(OnCube):
    """The thesis's 3.4: on the unit square, class 1 is the likelier below a curve.

    Parameters
    ----------
    roughness : float, default=1
        The curve is Hölder continuous with exponent ``1 / roughness``, and no smoother. 0 gives a flat line.
    gamma : float, default=0
        ``|2 eta - 1|`` is ``strength`` times this power of the distance to the curve, as a share of its most.
    strength : float, default=0.8
    """

    def __init__(self, roughness: float = 1.0, gamma: float = 0.0, strength: float = 0.8) -> None:
        _require(roughness == 0 or roughness >= 1, f"roughness must be 0, or at least 1; got {roughness!r}.")
        _require(gamma >= 0 and 0 < strength <= 1, "gamma must be at least 0, and strength in (0, 1].")
        super().__init__(self._eta, 2)
        self.roughness = roughness
        self.gamma = gamma
        self.strength = strength

    def boundary(self, u: Floats) -> Floats:
        """The curve, between 1/4 and 3/4: a sine, or for roughness above 1 Weierstrass's sum of them."""
        if self.roughness == 0:
            return np.full(np.shape(u), 0.5 + _OFF_GRID)
        octaves = np.arange(1 if self.roughness == 1 else 14)
        amplitudes = 2.0 ** (-octaves / self.roughness)
        waves = np.sin(2 * np.pi * np.multiply.outer(u, 2.0**octaves) + 1.0 + octaves)
        return np.asarray(0.5 + (0.15 if self.roughness == 1 else 0.25) * waves @ amplitudes / amplitudes.sum())

    def _eta(self, X: Floats) -> Floats:
        below = (self.boundary(X[:, 0]) - X[:, 1]) / 0.75
        return np.asarray(0.5 + 0.5 * self.strength * np.sign(below) * np.abs(below) ** self.gamma)


class Segments(OnCube):
    """Classes that take turns along a line, at borders that no grid meets.

    Parameters
    ----------
    n_classes : int, default=3
    gamma : float, default=0
        The leading class is ahead of the others by ``strength`` times this power of the distance to the
        nearest border, as a share of its most.
    strength : float, default=0.6
    n_segments : int, optional
        One for each class by default.
    """

    def __init__(
        self, n_classes: int = 3, gamma: float = 0.0, strength: float = 0.6, n_segments: int | None = None
    ) -> None:
        _require(
            n_classes >= 2 and gamma >= 0 and 0 < strength <= 1, "Need two classes, gamma >= 0, strength in (0, 1]."
        )
        super().__init__(self._shares, 1)
        self.n_classes = n_classes
        self.gamma = gamma
        self.strength = strength
        self.n_segments = n_segments or n_classes

    def _shares(self, X: Floats) -> Floats:
        segment, along = np.divmod(self.n_segments * X[:, 0] ** (1 + _OFF_GRID), 1.0)
        lead = self.strength * (1 - np.abs(2 * along - 1)) ** self.gamma
        is_leader = segment[:, None] % self.n_classes == np.arange(self.n_classes)
        return np.asarray((1 - lead[:, None]) / self.n_classes + lead[:, None] * is_leader)


class RejectBand(OnCube):
    """Two classes on a line, with a middle stretch on which rejection is best.

    Parameters
    ----------
    reject_cost : float, default=0.25
        Pass the same to `risk` and `excess_risk`.
    gamma : float, default=0
        The probability of class 1 crosses ``reject_cost`` and one minus it as this power of the distance.
    """

    def __init__(self, reject_cost: float = 0.25, gamma: float = 0.0) -> None:
        _require(0 < reject_cost < 0.5 and gamma >= 0, "reject_cost must be in (0, 1/2), and gamma at least 0.")
        super().__init__(self._eta, 1)
        self.reject_cost = reject_cost
        self.gamma = gamma

    def _eta(self, X: Floats) -> Floats:
        position = 2 * X[:, 0] ** (1 + _OFF_GRID) - 1
        beyond = 2 * np.abs(position) - 1
        swing = 0.8 * min(self.reject_cost, 0.5 - self.reject_cost) * np.sign(beyond) * np.abs(beyond) ** self.gamma
        return np.asarray(0.5 + np.sign(position) * (0.5 - self.reject_cost + swing))


class GaussianClasses(Distribution):
    """Normal classes with the identity as their covariance.

    Parameters
    ----------
    means : array of shape (n_classes, n_features)
    priors : array of shape (n_classes,), optional
    """

    def __init__(self, means: ArrayLike, priors: ArrayLike | None = None) -> None:
        self.means = np.asarray(means, dtype=np.float64)
        self.priors = np.ones(len(self.means)) if priors is None else np.array(priors, dtype=np.float64)
        self.priors /= self.priors.sum()

    def probabilities(self, X: Floats) -> Floats:
        return np.asarray(softmax(X @ self.means.T - (self.means**2).sum(axis=1) / 2 + np.log(self.priors), axis=1))

    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((n, self.means.shape[1])) + self.means[rng.choice(len(self.means), n, p=self.priors)]

    def _nodes(self) -> tuple[Floats, Floats]:
        noise = ndtri(even_points(self.means.shape[1], 14))
        return np.vstack([noise + mean for mean in self.means]), np.repeat(self.priors / len(noise), len(noise))


class CorrelatedGaussians(Distribution):
    """Two equally likely normal classes, with means of -0.5 and +0.5 in the first ten columns.

    Parameters
    ----------
    n_features : int
    correlation : float, default=0.1
        Between every two columns.
    """

    def __init__(self, n_features: int, correlation: float = 0.1) -> None:
        _require(0 <= correlation < 1, f"correlation must be in [0, 1); got {correlation!r}.")
        self.n_features = n_features
        self.correlation = correlation
        self._mean = 0.5 * (np.arange(n_features) < _N_INFORMATIVE)

    def probabilities(self, X: Floats) -> Floats:
        rho = self.correlation
        direction = (self._mean - rho * self._mean.sum() / (1 - rho + rho * self.n_features)) / (1 - rho)
        return np.asarray(expit(np.multiply.outer(X @ direction, [-2.0, 2.0])))

    def _mixed(self, noise: Floats, common: Floats, signs: Floats) -> Floats:
        """In place, so that a large sample is never held twice."""
        noise *= np.sqrt(1 - self.correlation)
        noise += np.sqrt(self.correlation) * common[:, None]
        noise[:, :_N_INFORMATIVE] += 0.5 * signs[:, None]
        return noise

    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        return self._mixed(
            rng.standard_normal((n, self.n_features)), rng.standard_normal(n), rng.choice([-1.0, 1.0], n)
        )

    def _nodes(self) -> tuple[Floats, Floats]:
        normal = ndtri(even_points(self.n_features + 2, 14))
        return self._mixed(normal[:, 2:], normal[:, 1], np.sign(normal[:, 0])), np.full(len(normal), 1 / len(normal))


class HeteroscedasticRegression:
    """``y = sin(pi x) + x * noise`` with x uniform on [0, 1] and noise uniform with variance 1, so y is bounded."""

    y_bounds = (-1.75, 2.05)

    def mean(self, X: Floats) -> Floats:
        """The regression function."""
        return np.asarray(np.sin(np.pi * X[:, 0]))

    def sample(self, n: int, random_state: RandomSource = None) -> tuple[Floats, Floats]:
        """``n`` independent rows, as X and y."""
        rng = np.random.default_rng(random_state)
        X = rng.random((n, 1))
        return X, self.mean(X) + X[:, 0] * np.sqrt(3) * rng.uniform(-1, 1, n)

    def excess_risk(self, regressor: Model) -> float:
        """The mean squared distance from the regression function."""
        X = (np.arange(2**14)[:, None] + 0.5) / 2**14
        return float(np.mean((predictions(regressor, X) - self.mean(X)) ** 2))
