"""Estimating the margin exponent."""

import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats
from marginwise.theory.distributions import expected_costs

#: Hill's estimate has a relative error of one over the root of its rows.
_FEWEST = 20


def _as_probabilities(given: ArrayLike) -> Floats:
    probabilities = np.asarray(given, dtype=np.float64)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if probabilities.ndim != 2 or not (np.all(probabilities >= 0) and np.allclose(probabilities.sum(axis=1), 1)):
        raise ValueError("Each row of probabilities must be at least 0 and sum to 1.")
    return probabilities


def _hill(margins: Floats, share: float) -> float:
    count = int(share * margins.size)
    if not _FEWEST <= count < margins.size:
        raise ValueError(f"The estimate needs at least {_FEWEST} rows in a share below 1; it has {count}.")
    margins = np.sort(margins)
    return float(np.log(margins[count] / margins[:count]).mean()) if margins[0] > 0 else np.inf


def margin_exponent(
    probabilities: ArrayLike,
    *,
    cost_matrix: ArrayLike | None = None,
    reject_cost: ArrayLike | None = None,
    share: float = 0.1,
) -> float:
    """Estimate the gamma of the thesis's Condition AA: the share of rows with tau below z grows as ``z^(1/gamma)``.

    As in (4.3), a row's tau is the least of all ``|p_j - p_k|`` and ``1 - p_j``. With a ``reject_cost`` it is (5.7),
    which has ``|1 - reject_cost - p_j|`` in place of the latter. With a ``cost_matrix``, each class's expected cost
    stands for ``1 - p_j``. The exponent kappa is ``1 + gamma``, and gamma is infinite if any tau is 0.

    This is Hill's estimator on the ``share`` of the rows with the least tau. It describes the probabilities that it
    is given: smooth estimated ones cross every tie with gamma = 1, whatever the truth is.

    Parameters
    ----------
    probabilities : array of shape (n_samples, n_classes), or (n_samples,) for the second of two classes

    Examples
    --------
    The best class is never in doubt here, but the other two cross.

    >>> x = np.random.default_rng(0).random(100_000)
    >>> probabilities = np.column_stack([0.7 + 0 * x, 0.3 * x, 0.3 * (1 - x)])
    >>> round(margin_exponent(probabilities), 1), round(decision_margin_exponent(probabilities), 1)
    (1.0, 0.0)
    """
    # Without rejection, 1 - p is the distance from an action that costs nothing.
    costs = expected_costs(_as_probabilities(probabilities), cost_matrix, 0.0 if reject_cost is None else reject_cost)
    return _hill(np.diff(np.sort(costs, axis=1), axis=1).min(axis=1), share)


def decision_margin_exponent(
    probabilities: ArrayLike,
    *,
    cost_matrix: ArrayLike | None = None,
    reject_cost: ArrayLike | None = None,
    share: float = 0.1,
) -> float:
    """`margin_exponent` for the difference in expected cost between just the two best actions.

    That is Mammen and Tsybakov's margin, which says how hard the decision itself is. It is never below tau.

    Examples
    --------
    >>> from marginwise.theory import Segments
    >>> problem = Segments(gamma=2)
    >>> round(decision_margin_exponent(problem.probabilities(problem.sample(100_000, 0)[0])), 1)
    2.0
    """
    costs = np.sort(expected_costs(_as_probabilities(probabilities), cost_matrix, reject_cost), axis=1)
    return _hill(costs[:, 1] - costs[:, 0], share)
