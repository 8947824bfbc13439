"""Arlot and Bartlett's two constructions. Both have finitely many points, so their risks are exact."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

from marginwise.support.arrays import Floats, Ints
from marginwise.theory.distributions import Distribution, Model, predictions


class _Discrete(Distribution):
    """X is the number of a point."""

    def __init__(self, masses: Floats, eta: Floats) -> None:
        self.masses = masses
        self.eta = eta

    def probabilities(self, X: Floats) -> Floats:
        eta = self.eta[np.asarray(X)[:, 0].astype(np.int64)]
        return np.column_stack([1.0 - eta, eta])

    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.choice(self.masses.size, (n, 1), p=self.masses).astype(np.float64)

    def _nodes(self) -> tuple[Floats, Floats]:
        return np.arange(self.masses.size, dtype=np.float64)[:, None], self.masses

    def excess_moments(self, classifier: Model) -> tuple[float, float]:
        """The mean and the variance of a classifier's loss less that of the Bayes rule."""
        differs = predictions(classifier, self._nodes()[0]) != (self.eta > 0.5)
        mean = float(self.masses @ (differs * np.abs(2 * self.eta - 1)))
        return mean, float(self.masses @ differs - mean**2)


class TwoPoints(_Discrete):
    """The law of Theorems 2 and 3, on which two constant classifiers cannot be told apart from ``n`` rows.

    Point 0 has mass ``1 / (2n)`` and is always class 0. Point 1 is class 1 with probability
    ``1/2 + (2n)^(-1/2)``. So "always 1" has an excess risk of order ``1 / n``, and "always 0" ``1 / sqrt(n)``.

    Parameters
    ----------
    n : int
        The sample size that it is built to defeat, at least 4.
    mirrored : bool, default=False
        Exchange the classes, which gives Theorem 3's second law.
    """

    def __init__(self, n: int, mirrored: bool = False) -> None:
        if n < 4:
            raise ValueError(f"n must be at least 4; got {n!r}.")
        self.n = n
        self.mirrored = mirrored
        eta = np.array([0.0, 0.5 + (2 * n) ** -0.5])
        super().__init__(np.array([0.5 / n, 1 - 0.5 / n]), 1 - eta if mirrored else eta)

    def wrong_choice_probability(self) -> float:
        """The chance that the worse constant has strictly the smaller empirical risk.

        Examples
        --------
        >>> round(TwoPoints(100).wrong_choice_probability(), 3)
        0.071
        """
        share_of_ones = self.masses @ self.eta
        return float(binom.cdf((self.n - 1) // 2, self.n, 1 - share_of_ones if self.mirrored else share_of_ones))


class LocalMargins(_Discrete):
    """Proposition 2's law, whose margin condition is tight for some classifiers and loose for others.

    Pair k is the points ``2k`` and ``2k + 1``, of total mass ``p^k (1 - p)``. The first is always class 0. At
    the second, ``2 eta - 1`` is ``delta_k = 2^-k``.

    Parameters
    ----------
    kappa : float, default=4
        Above 2: the excess risk is at least a constant times the standard deviation to this power. That is
        twice the thesis's kappa.
    n_pairs : int, default=40
        The last pair takes the mass of all later ones.
    """

    def __init__(self, kappa: float = 4.0, n_pairs: int = 40) -> None:
        if not kappa > 2:
            raise ValueError(f"kappa must be above 2; got {kappa!r}.")
        self.kappa = kappa
        self.n_pairs = n_pairs
        k = np.arange(n_pairs)
        p = 2 ** (-1 / (kappa / 2 - 1))
        pairs = p**k * np.where(k < n_pairs - 1, 1 - p, 1.0)
        delta = 2.0**-k
        masses = np.column_stack([delta, np.ones(n_pairs)]) * (pairs / (1 + delta))[:, None]
        super().__init__(masses.ravel(), np.column_stack([np.zeros(n_pairs), (1 + delta) / 2]).ravel())

    def classifier(self, k: int, label: int) -> Callable[[Floats], Ints]:
        """The Bayes rule, but for saying ``label`` on both points of pair k. Either has the same excess risk."""

        def predict(X: Floats) -> Ints:
            pair, bayes = np.divmod(np.asarray(X)[:, 0].astype(np.int64), 2)
            return np.where(pair == k, label, bayes)

        return predict
