"""Model classes that can minimise any sum of per-row, per-action costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, Self, TypeAlias, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from marginwise.decisions.costs import Costs
from marginwise.support.arrays import Floats, Ints, Labels, Table, count_rows
from marginwise.support.checks import require_count, sample_weights
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import encode_labels
from marginwise.tables.matrices import dense_matrix

#: What describes one member of a class, such as its cuts.
Member = TypeVar("Member")
#: ``(low, high)``.
Range: TypeAlias = Sequence[float] | Floats


@runtime_checkable
class ModelClass(Protocol):
    """What the Rademacher penalties need of an estimator, beside ``fit`` and ``predict``.

    A member of the class takes one of a few *actions* on each row, such as a label or a value on a grid.
    Neither method needs the estimator to be fitted. An optional ``contains(other)`` says whether every
    member of another class is a member of this one, which lets a search check that its models are nested.
    """

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """The loss of each action on each row, of shape (n_samples, n_actions), between 0 and 1."""

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """A function from costs (n_samples, n_actions), of any sign, to the actions of the cheapest member."""


class _Exact(BaseEstimator, ABC, Generic[Member]):
    """An empirical risk minimiser. A member of the class is any data that `best_member` and `act` agree on."""

    @abstractmethod
    def best_member(self, X: Floats, costs: Floats) -> Member:
        """The member whose actions on X have the least total cost."""

    @abstractmethod
    def act(self, member: Member, X: Floats) -> Ints:
        """A member's action on each row."""

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """See `ModelClass`."""
        points = check_array(X, dtype=np.float64)
        return lambda costs: self.act(self.best_member(points, costs), points)

    def _fit(self, X: Floats, losses: Floats, sample_weight: ArrayLike | None) -> Self:
        weights = sample_weights(sample_weight, len(X))
        self.member_ = self.best_member(X[weights > 0], (weights[:, None] * losses)[weights > 0])
        return self

    def _actions(self, X: Table) -> Ints:
        X = dense_matrix(self, X, reset=False)
        return self.act(self.member_, X)


class ExactClassifier(ClassifierMixin, _Exact[Member]):
    """A base for classifiers that are a `ModelClass`: implement ``best_member`` and ``act``.

    The actions are the classes in sorted order. Their losses follow the ``cost_matrix``, if there is one.
    """

    def _losses(self, y: ArrayLike, n_rows: int) -> tuple[Labels, Floats]:
        classes, labels = encode_labels(y, n_rows, least=1)
        if classes.size == 1:
            return classes, np.zeros((n_rows, 1))
        return classes, Costs.of(self, classes).unit_losses[labels]

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """See `ModelClass`."""
        return self._losses(y, count_rows(X))[1]

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the member with the least cost on these rows."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = dense_matrix(self, X, reset=True)
        self.classes_, losses = self._losses(y, len(X))
        return self._fit(X, losses, sample_weight)

    def predict(self, X: Table) -> Labels:
        """The label of each row."""
        actions = self._actions(X)
        return self.classes_[actions]


class ExactRegressor(RegressorMixin, _Exact[Member]):
    """A base for bounded least squares: the actions are ``n_values`` equally spaced values within ``y_bounds``."""

    n_values: int
    y_bounds: Range | None

    def _losses(self, y: ArrayLike, n_rows: int) -> tuple[Floats, Floats]:
        require_count("n_values", self.n_values, 2)
        y, (low, high) = bounded_target(y, n_rows, self.y_bounds)
        values = np.linspace(low, high, self.n_values)
        return values, ((y[:, None] - values) / (high - low)) ** 2

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """See `ModelClass`. Squared errors are divided by the square of the range."""
        return self._losses(y, count_rows(X))[1]

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the member with the least squared error on these rows."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = dense_matrix(self, X, reset=True)
        self.values_, losses = self._losses(y, len(X))
        return self._fit(X, losses, sample_weight)

    def predict(self, X: Table) -> Floats:
        """The value for each row."""
        actions = self._actions(X)
        return self.values_[actions]


def bounded_target(y: ArrayLike, n_rows: int, bounds: Range | None) -> tuple[Floats, tuple[float, float]]:
    """A numeric target, and its given bounds or else its range."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    values: Floats = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
    if values.size != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {values.size} values.")
    least = float(values.min())
    most = float(values.max())
    if bounds is not None:
        low, high = bounds
    else:
        low = least
        high = most if most > least else least + 1.0
    if not (low <= least and most <= high and low < high):
        raise ValueError(f"y runs from {least:g} to {most:g}, outside y_bounds={bounds!r}.")
    return values, (float(low), float(high))
