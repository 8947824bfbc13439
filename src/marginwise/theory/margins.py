"""Estimating the margin exponent."""

import numpy as np
from numpy.typing import ArrayLike

from marginwise.theory.distributions import expected_costs

#: Hill's estimate has a relative error of one over the root of its rows.
_FEWEST = 20


def margin_exponent(
    probabilities: ArrayLike,
    *,
    cost_matrix: ArrayLike | None = None,
    reject_cost: ArrayLike | None = None,
    share: float = 0.1,
) -> float:
    """Estimate gamma, where the share of rows within z of a tie grows as ``z^(1/gamma)``; kappa is ``1 + gamma``.

    A row's margin is the difference in expected cost between its two best actions. This is Hill's estimator
    on the ``share`` of the rows with the smallest margins. It describes the probabilities that it is given:
    smooth estimated ones cross every tie with gamma = 1, whatever the truth is.

    Parameters
    ----------
    probabilities : array of shape (n_samples, n_classes), or (n_samples,) for the second of two classes

    Examples
    --------
    >>> from marginwise.theory import Segments
    >>> problem = Segments(gamma=2)
    >>> round(margin_exponent(problem.probabilities(problem.sample(100_000, 0)[0])), 1)
    2.0
    """
    probabilities = np.asarray(probabilities, dtype=np.float64)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if probabilities.ndim != 2 or not (np.all(probabilities >= 0) and np.allclose(probabilities.sum(axis=1), 1)):
        raise ValueError("Each row of probabilities must be at least 0 and sum to 1.")
    count = int(share * len(probabilities))
    if not _FEWEST <= count < len(probabilities):
        raise ValueError(f"The estimate needs at least {_FEWEST} rows in a share below 1; it has {count}.")
    costs = np.sort(expected_costs(probabilities, cost_matrix, reject_cost), axis=1)
    margins = np.sort(costs[:, 1] - costs[:, 0])
    return float(np.log(margins[count] / margins[:count]).mean()) if margins[0] > 0 else np.inf
