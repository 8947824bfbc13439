"""The papers' penalties, bounds and rates, as printed but for their misprints. They are references, not defaults."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats

Conjugate = Callable[[float], float]


def theoretical_alpha(n: int, *, D: float = 1.0, K: float = 1.0, C: float = 1.0, c: float = 864.0) -> float:
    """The thesis's lambda (3.9). With its constant it gives the empty model for every n below 12 million.

    The dictionary has at most ``n^D`` functions, of root mean square at most ``C``, and scores are at most ``K``.
    """
    return float(c * max(C, 4.0) * D * K**2 * np.sqrt(np.log(n) / n))


def estimation_error(
    n_terms: ArrayLike,
    alpha: float,
    *,
    kappa: float,
    sigma: float = 1.0,
    rho: float = 1.0,
    D: float = 1.0,
    K: float = 1.0,
    delta: float = 0.5,
) -> float | Floats:
    """The thesis's (3.11), for a model with this many nonzero coefficients.

    ``kappa`` and ``sigma`` are those of the margin condition (3.6), and ``rho^2`` is the least eigenvalue of
    the dictionary's Gram matrix.
    """
    size = 18 * sigma * alpha**2 * np.asarray(n_terms) * D * K / rho**2
    return 2 * delta ** (-1 / (2 * kappa - 1)) * size ** (kappa / (2 * kappa - 1))


def oracle_bound(
    excess_risks: ArrayLike,
    n_terms: ArrayLike,
    alpha: float,
    n: int,
    *,
    K: float = 1.0,
    delta: float = 0.5,
    **margin: float,
) -> float:
    """The thesis's (3.12) over some candidates, each with its excess hinge risk and its number of terms.

    Further arguments go to `estimation_error`.
    """
    totals = np.asarray(excess_risks) + estimation_error(n_terms, alpha, K=K, delta=delta, **margin)
    return float((1 + 4 * delta) * (np.min(totals) + 2 * alpha * K * np.sqrt(np.log(n) / n)))


def boundary_fragment_exponent(kappa: float, roughness: float) -> float:
    """Theorem 3.4.1: Haar's excess risk falls as ``n`` to minus this, up to logarithms. Roughness 0 is a flat line."""
    if roughness == 0 and kappa <= 1.5:
        return kappa / 2
    return entropy_exponent(kappa, roughness)


def entropy_exponent(kappa: float, rho: float) -> float:
    """Theorems 4.2.1 and 5.3.1: the same for the multi-hinge and the reject option, with entropy exponent ``rho``."""
    return kappa / (2 * kappa - 1 + rho)


def power_conjugate(h: float, kappa: float = 1.0) -> Conjugate:
    """The convex conjugate of the margin function ``phi(x) = h x^(2 kappa)``."""
    power = 2 * kappa
    return lambda x: float((1 - 1 / power) * x * (x / (h * power)) ** (1 / (power - 1)))


def _require_epsilon(epsilon: float) -> None:
    if not 0 < epsilon < 1:
        raise ValueError(f"epsilon must be between 0 and 1; got {epsilon!r}.")


def _remainders(conjugates: Sequence[Conjugate], t: float, n: int, epsilon: float) -> Floats:
    _require_epsilon(epsilon)
    return np.array([conjugate(np.sqrt(2 * t / (epsilon**2 * n))) for conjugate in conjugates])


def penalized_selection_bound(
    excess_risks: ArrayLike,
    penalties: ArrayLike,
    conjugates: Sequence[Conjugate],
    n: int,
    *,
    t: float,
    epsilon: float,
    c: float,
    C1: float,
    C2: float,
) -> float:
    """The right-hand side of Arlot and Bartlett's (14).

    Each model has the excess risk of its best member, its penalty, and the conjugate of its margin function.
    """
    remainders = (1 + C1) * np.minimum(_remainders(conjugates, t, n, epsilon), n**-0.5)
    totals = (1 + epsilon + C2) * np.asarray(excess_risks) + (2 - c) * np.asarray(penalties) + remainders
    return float((totals.min() + 2 * t / (3 * n)) / (1 - epsilon))


def local_rademacher_bound(
    excess_risks: ArrayLike,
    penalties: ArrayLike,
    conjugates: Sequence[Conjugate],
    n: int,
    *,
    t: float,
    epsilon: float,
    K: float,
    q: float,
) -> float:
    """The right-hand side of (18), with the arguments of `penalized_selection_bound`."""
    remainders = (1 + np.sqrt(2)) * _remainders(conjugates, t, n, epsilon)
    totals = (1 + epsilon + 2 / (K * q)) * np.asarray(excess_risks) + 9 / 7 * np.asarray(penalties) + remainders
    return float((totals.min() + 2 * t / (3 * n)) / (1 - epsilon))


def vc_complexity_bound(
    excess_risk: ArrayLike,
    vc_dimension: ArrayLike,
    h: ArrayLike,
    n: int,
    *,
    t: float,
    epsilon: float,
    K3: float,
    K4: float,
) -> float | Floats:
    """The right-hand side of (19), which bounds the local complexity of a VC class under the margin ``h x^2``.

    The paper gives no values for ``K3`` and ``K4``. Its logarithm must be positive, so n must be large enough.
    """
    if not 0 < epsilon <= 1:
        raise ValueError(f"epsilon must be above 0 and at most 1; got {epsilon!r}.")
    dimension, h = np.asarray(vc_dimension), np.asarray(h)
    logarithm = np.log(n * epsilon**2 * h / (K4 * dimension))
    if np.any(logarithm <= 0):
        raise ValueError("(19) needs n above K4 * vc_dimension / (h * epsilon^2).")
    return epsilon * np.asarray(excess_risk) + K3 / (n * h) * (t / epsilon + dimension * logarithm / epsilon**2)


def general_selection_bound(
    fitted_excess_risks: ArrayLike,
    excess_risks: ArrayLike,
    penalties: ArrayLike,
    variances: ArrayLike,
    n: int,
    *,
    t: ArrayLike,
    epsilon: float,
    c: float,
) -> float:
    """The right-hand side of (26), for models that need not be nested, with its remainder ``V_n``.

    Each model has the excess risks of its fit and of its best member, its penalty, and the variance of that
    member's loss less the Bayes rule's. ``t`` is one number, or one for each model.
    """
    _require_epsilon(epsilon)
    t, penalties = np.asarray(t), np.asarray(penalties)
    v = np.sqrt(2 * t * np.asarray(variances) / n)
    oracle = np.min(np.asarray(fitted_excess_risks) + penalties + v + 2 * t / (3 * n))
    remainder = np.max(v - epsilon * np.asarray(excess_risks) - c * penalties)
    return float((oracle + remainder) / (1 - epsilon))
