"""Model classes that can minimise any sum of per-row, per-action costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from marginwise.decisions.costs import Costs
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import require_count, sample_weights
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import encode_labels
from marginwise.tables.matrices import numeric_matrix


@runtime_checkable
class ModelClass(Protocol):
    """What the Rademacher penalties need of an estimator, beside ``fit`` and ``predict``.

    A member of the class takes one of a few *actions* on each row, such as a label or a value on a grid.
    Neither method needs the estimator to be fitted. An optional ``contains(other)`` says whether every
    member of another class is a member of this one, which lets a search check that its models are nested.
    """

    def action_losses(self, X: Any, y: Any) -> Floats:
        """The loss of each action on each row, of shape (n_samples, n_actions), between 0 and 1."""

    def minimizer(self, X: Any) -> Callable[[Floats], Ints]:
        """A function from costs (n_samples, n_actions), of any sign, to the actions of the cheapest member."""


class _Exact(BaseEstimator, ABC):
    """An empirical risk minimiser. A member of the class is any data that `best_member` and `act` agree on."""

    @abstractmethod
    def best_member(self, X: Floats, costs: Floats) -> Any:
        """The member whose actions on X have the least total cost."""

    @abstractmethod
    def act(self, member: Any, X: Floats) -> Ints:
        """A member's action on each row."""

    def minimizer(self, X: Any) -> Callable[[Floats], Ints]:
        """See `ModelClass`."""
        X = check_array(X, dtype=np.float64)
        return lambda costs: self.act(self.best_member(X, costs), X)

    def _fit(self, X: Floats, losses: Floats, sample_weight: Any) -> Self:
        weights = sample_weights(sample_weight, len(X))
        self.member_ = self.best_member(X[weights > 0], (weights[:, None] * losses)[weights > 0])
        return self

    def _actions(self, X: Any) -> Ints:
        X = numeric_matrix(self, X, reset=False, accept_sparse=False)
        return self.act(self.member_, X)


class ExactClassifier(ClassifierMixin, _Exact):
    """A base for classifiers that are a `ModelClass`: implement ``best_member`` and ``act``.

    The actions are the classes in sorted order. Their losses follow the ``cost_matrix``, if there is one.
    """

    def _losses(self, y: Any, n_rows: int) -> tuple[Labels, Floats]:
        classes, labels = encode_labels(y, n_rows, least=1)
        if classes.size == 1:
            return classes, np.zeros((n_rows, 1))
        return classes, Costs.of(self, classes).unit_losses[labels]

    def action_losses(self, X: Any, y: Any) -> Floats:
        """See `ModelClass`."""
        return self._losses(y, len(X))[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the member with the least cost on these rows."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = numeric_matrix(self, X, reset=True, accept_sparse=False)
        self.classes_, losses = self._losses(y, len(X))
        return self._fit(X, losses, sample_weight)

    def predict(self, X: Any) -> Labels:
        """The label of each row."""
        actions = self._actions(X)
        return self.classes_[actions]


class ExactRegressor(RegressorMixin, _Exact):
    """A base for bounded least squares: the actions are ``n_values`` equally spaced values within ``y_bounds``."""

    n_values: int
    y_bounds: Any

    def _losses(self, y: Any, n_rows: int) -> tuple[Floats, Floats]:
        require_count("n_values", self.n_values, 2)
        y, (low, high) = bounded_target(y, n_rows, self.y_bounds)
        values = np.linspace(low, high, self.n_values)
        return values, ((y[:, None] - values) / (high - low)) ** 2

    def action_losses(self, X: Any, y: Any) -> Floats:
        """See `ModelClass`. Squared errors are divided by the square of the range."""
        return self._losses(y, len(X))[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the member with the least squared error on these rows."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = numeric_matrix(self, X, reset=True, accept_sparse=False)
        self.values_, losses = self._losses(y, len(X))
        return self._fit(X, losses, sample_weight)

    def predict(self, X: Any) -> Floats:
        """The value for each row."""
        actions = self._actions(X)
        return self.values_[actions]


def bounded_target(y: Any, n_rows: int, bounds: Any) -> tuple[Floats, tuple[float, float]]:
    """A numeric target, and its given bounds or else its range."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
    if y.size != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {y.size} values.")
    low, high = (y.min(), y.max() + (np.ptp(y) == 0)) if bounds is None else bounds
    if not (low <= y.min() and y.max() <= high and low < high):
        raise ValueError(f"y runs from {y.min():g} to {y.max():g}, outside y_bounds={bounds!r}.")
    return y, (float(low), float(high))
