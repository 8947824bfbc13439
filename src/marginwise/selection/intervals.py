"""Binary classifiers on a line: a threshold, and unions of intervals."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from sklearn.utils.validation import check_array

from marginwise.selection.exact import ExactClassifier
from marginwise.support.arrays import CostMatrix, Floats, Ints, Table, sum_by
from marginwise.support.checks import require_count


class _Runs(ExactClassifier[Floats]):
    """A member is its sorted cuts. The second class lies beyond an odd number of them."""

    @abstractmethod
    def _n_cuts(self) -> int: ...

    def _on_points(self, X: Floats) -> tuple[Floats, Ints, Callable[[Floats], Ints]]:
        """The distinct points, each row's point, and the function from the rows' costs to the points' labels."""
        from marginwise.solvers.intervals import cheapest_labels  # Only fitting needs Numba.

        if X.shape[1] != 1:
            raise ValueError(f"{type(self).__name__} works on a single column; X has {X.shape[1]}.")
        points, point = np.unique(X[:, 0], return_inverse=True)
        n_runs = 1 + min(self._n_cuts(), points.size)

        def best(costs: Floats) -> Ints:
            if costs.shape[1] > 2:
                raise ValueError(f"Only binary classification is supported by {type(self).__name__}.")
            return cheapest_labels(sum_by(point, costs[:, -1] - costs[:, 0]), n_runs)

        return points, point, best

    def best_member(self, X: Floats, costs: Floats) -> Floats:
        """The cuts, midway between training points."""
        points, _, best = self._on_points(X)
        return np.r_[-np.inf, (points[:-1] + points[1:]) / 2][np.diff(best(costs), prepend=0) != 0]

    def act(self, member: Floats, X: Floats) -> Ints:
        """1 beyond an odd number of cuts, and else 0."""
        return np.searchsorted(member, X[:, 0]) % 2

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """See `ModelClass`. The rows are sorted only once."""
        _, point, best = self._on_points(check_array(X, dtype=np.float64))
        return lambda costs: best(costs)[point]

    def contains(self, other: object) -> bool:
        """Whether this class has at least as many cuts."""
        return isinstance(other, _Runs) and self._n_cuts() >= other._n_cuts()

    @property
    def dimension_(self) -> int:
        """The number of cuts allowed."""
        return self._n_cuts()


class Threshold(_Runs):
    """The second class where ``x > t``, for the best t.

    Parameters
    ----------
    cost_matrix : array or DataFrame, optional
    """

    def __init__(self, cost_matrix: CostMatrix = None) -> None:
        self.cost_matrix = cost_matrix

    def _n_cuts(self) -> int:
        return 1


class Intervals(_Runs):
    """The second class on the best union of at most ``k`` intervals.

    Parameters
    ----------
    k : int, default=1
    cost_matrix : array or DataFrame, optional
    """

    def __init__(self, k: int = 1, cost_matrix: CostMatrix = None) -> None:
        self.k = k
        self.cost_matrix = cost_matrix

    def _n_cuts(self) -> int:
        require_count("k", self.k, 0)
        return 2 * self.k
