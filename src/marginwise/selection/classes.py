"""Model classes on regular grids, and finite ones."""

from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from marginwise.dictionaries.unit_cube import Bounds, bounding_box, cells, edges
from marginwise.selection.exact import ExactClassifier, ExactRegressor, Range, bounded_target
from marginwise.support.arrays import CostMatrix, Floats, Ints, Labels, Table, count_rows
from marginwise.support.checks import require_count, sample_weights
from marginwise.tables.alignment import require_aligned

MAX_CELLS = 10_000_000

#: The cells' borders, and the action in each.
Cells: TypeAlias = tuple[Floats, Ints]
Functions: TypeAlias = Sequence[Callable[[Table], ArrayLike]]


class _Grid:
    """One action in each of ``n_bins`` equal cells along every axis."""

    n_bins: int
    bounds: Bounds | None
    n_features_in_: int

    def _borders(self, X: Floats) -> Floats:
        require_count("n_bins", self.n_bins)
        if int(self.n_bins) ** X.shape[1] > MAX_CELLS:
            raise ValueError(f"{self.n_bins} bins in {X.shape[1]} columns are over the limit of {MAX_CELLS:,} cells.")
        return edges(bounding_box(X, self.bounds), self.n_bins)

    def _cell(self, X: Floats, borders: Floats) -> Ints:
        return cells(X, borders) @ self.n_bins ** np.arange(X.shape[1])

    def _best_actions(self, cell: Ints, n_columns: int) -> Callable[[Floats], Ints]:
        by_cell = sparse.csr_array(
            (np.ones(cell.size), (cell, np.arange(cell.size))), (self.n_bins**n_columns, cell.size)
        )

        def best(costs: Floats) -> Ints:
            totals = np.asarray(by_cell @ costs)
            # A tie, as in an empty cell, goes to the action that is best overall.
            order = totals.sum(axis=0).argsort(kind="stable")
            return np.asarray(order[totals[:, order].argmin(axis=1)])

        return best

    def best_member(self, X: Floats, costs: Floats) -> Cells:
        """The cells' borders, and the action in each."""
        borders = self._borders(X)
        return borders, self._best_actions(self._cell(X, borders), X.shape[1])(costs)

    def act(self, member: Cells, X: Floats) -> Ints:
        """The action in each row's cell."""
        borders, actions = member
        return actions[self._cell(X, borders)]

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """See `ModelClass`. The rows are sorted into cells only once."""
        points = check_array(X, dtype=np.float64)
        cell = self._cell(points, self._borders(points))
        best = self._best_actions(cell, points.shape[1])
        return lambda costs: best(costs)[cell]

    def contains(self, other: object) -> bool:
        """Whether this grid refines the other."""
        if not isinstance(other, _Grid) or type(other) is not type(self):
            return False
        others = vars(other)
        is_alike = all(np.array_equal(value, others[name]) for name, value in vars(self).items() if name != "n_bins")
        return is_alike and self.n_bins % other.n_bins == 0

    @property
    def dimension_(self) -> int:
        """The number of cells."""
        return int(self.n_bins**self.n_features_in_)


class Histogram(_Grid, ExactClassifier[Cells]):
    """The majority class in each cell of a regular grid.

    Parameters
    ----------
    n_bins : int, default=8
        Along each column. Grids are nested if each number of bins divides the next.
    bounds : (low, high), optional
        The box of the grid. By default each column's range.
    cost_matrix : array or DataFrame, optional
    """

    def __init__(self, n_bins: int = 8, bounds: Bounds | None = None, cost_matrix: CostMatrix = None) -> None:
        self.n_bins = n_bins
        self.bounds = bounds
        self.cost_matrix = cost_matrix


class Regressogram(_Grid, ExactRegressor[Cells]):
    """The mean in each cell of a regular grid, rounded to one of ``n_values`` values.

    Parameters
    ----------
    n_bins, bounds
        As in `Histogram`.
    y_bounds : (low, high), optional
        By default the range of y.
    n_values : int, default=129
    """

    def __init__(
        self, n_bins: int = 8, bounds: Bounds | None = None, y_bounds: Range | None = None, n_values: int = 129
    ) -> None:
        self.n_bins = n_bins
        self.bounds = bounds
        self.y_bounds = y_bounds
        self.n_values = n_values


class _Finite(BaseEstimator):
    """The actions are the functions themselves, and a member takes the same one on every row."""

    functions: Functions
    action_losses: Callable[[Table, ArrayLike], Floats]

    def _predictions(self, X: Table) -> Labels:
        if not len(self.functions):
            raise ValueError("functions must hold at least one function.")
        return np.column_stack([np.broadcast_to(function(X), count_rows(X)) for function in self.functions])

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """See `ModelClass`."""
        return lambda costs: np.full(len(costs), costs.sum(axis=0).argmin())

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Pick the function with the least loss on these rows."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        self.index_ = int((sample_weights(sample_weight, count_rows(X)) @ self.action_losses(X, y)).argmin())
        self.dimension_ = float(np.log(len(self.functions)))
        return self

    def predict(self, X: Table) -> Labels:
        """The chosen function's predictions."""
        check_is_fitted(self)
        return np.array(np.broadcast_to(self.functions[self.index_](X), count_rows(X)))

    def contains(self, other: object) -> bool:
        """Whether each of the other's functions is among these."""
        if not isinstance(other, _Finite) or type(other) is not type(self):
            return False
        return all(function in self.functions for function in other.functions)


class FiniteClass(ClassifierMixin, _Finite):
    """The best of a few fixed classifiers, by the 0-1 loss.

    Parameters
    ----------
    functions : sequence of callables
        Each maps X to labels, and was not learned from the rows that it is evaluated on.
    """

    def __init__(self, functions: Functions = ()) -> None:
        self.functions = functions

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """See `ModelClass`."""
        return np.asarray(self._predictions(X) != np.asarray(y)[:, None], dtype=np.float64)

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Pick the function with the fewest errors on these rows."""
        self.classes_ = np.union1d(y, self._predictions(X))
        return super().fit(X, y, sample_weight)


class FiniteRegressionClass(RegressorMixin, _Finite):
    """The best of a few fixed regression functions, by squared error.

    Parameters
    ----------
    functions : sequence of callables
    y_bounds : (low, high), default=(0, 1)
        They must hold y and every prediction.
    """

    def __init__(self, functions: Functions = (), y_bounds: Range = (0.0, 1.0)) -> None:
        self.functions = functions
        self.y_bounds = y_bounds

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """See `ModelClass`. Squared errors are divided by the square of the range."""
        y, (low, high) = bounded_target(y, count_rows(X), self.y_bounds)
        return np.asarray(((self._predictions(X) - y[:, None]) / (high - low)) ** 2)
