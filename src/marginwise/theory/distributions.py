"""What every classification distribution offers: samples, and risks by integration instead of a test set."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import qmc

from marginwise.support.arrays import Floats, Ints, Labels


class Predictor(Protocol):
    """A fitted estimator."""

    def predict(self, X: Floats) -> ArrayLike: ...


#: A fitted estimator, or a function of X.
Model: TypeAlias = Predictor | Callable[[Floats], ArrayLike]
RandomSource: TypeAlias = int | np.random.Generator | None


def predictions(model: Model, X: Floats) -> Labels:
    return np.asarray(model.predict(X) if hasattr(model, "predict") else model(X))


def even_points(n_features: int, log2_count: int = 16) -> Floats:
    """A fixed set of points that fills the open unit cube more evenly than random ones (Sobol's)."""
    return np.asarray(qmc.Sobol(n_features, rng=0).random_base2(log2_count)).clip(1e-12, 1 - 1e-12)


def expected_costs(probabilities: Floats, cost_matrix: ArrayLike | None, reject_cost: ArrayLike | None) -> Floats:
    """(points, actions): the classes, and then rejection if it has a cost."""
    m = probabilities.shape[1]
    costs = 1.0 - np.eye(m) if cost_matrix is None else np.asarray(cost_matrix, dtype=np.float64)
    return probabilities @ (costs if reject_cost is None else np.column_stack([costs, np.broadcast_to(reject_cost, m)]))


class Distribution(ABC):
    """A joint law of inputs and the classes 0, 1, ...

    A ``classifier`` is a fitted estimator, whose ``decide`` is used if it has one, or a function of X.
    """

    @abstractmethod
    def probabilities(self, X: Floats) -> Floats:
        """The class probabilities at each point, (n_samples, n_classes)."""

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Random inputs."""

    @abstractmethod
    def _nodes(self) -> tuple[Floats, Floats]:
        """Points and weights that integrate over the inputs."""

    @cached_property
    def _rule(self) -> tuple[Floats, Floats, Floats]:
        points, weights = self._nodes()
        return points, weights, self.probabilities(points)

    def sample(self, n: int, random_state: RandomSource = None) -> tuple[Floats, Ints]:
        """``n`` independent rows, as X and y."""
        rng = np.random.default_rng(random_state)
        X = self._draw(n, rng)
        return X, (self.probabilities(X).cumsum(axis=1)[:, :-1] <= rng.random((n, 1))).sum(axis=1)

    def bayes_risk(self, cost_matrix: ArrayLike | None = None, reject_cost: ArrayLike | None = None) -> float:
        """The least risk that any classifier has."""
        _, weights, probabilities = self._rule
        return float(weights @ expected_costs(probabilities, cost_matrix, reject_cost).min(axis=1))

    def risk(
        self, classifier: Model, cost_matrix: ArrayLike | None = None, reject_cost: ArrayLike | None = None
    ) -> float:
        """A classifier's expected cost. Without ``reject_cost`` its labels count on every row."""
        points, weights, probabilities = self._rule
        if reject_cost is not None and hasattr(classifier, "decide"):
            decision = classifier.decide(points)
            actions = np.where(decision.rejected, probabilities.shape[1], decision.label)
        else:
            actions = predictions(classifier, points)
        costs = expected_costs(probabilities, cost_matrix, reject_cost)
        if not np.isin(actions, np.arange(costs.shape[1])).all():
            raise ValueError(f"The classifier must predict the classes 0 to {probabilities.shape[1] - 1}.")
        return float(weights @ costs[np.arange(weights.size), actions.astype(np.int64)])

    def excess_risk(
        self, classifier: Model, cost_matrix: ArrayLike | None = None, reject_cost: ArrayLike | None = None
    ) -> float:
        """`risk` less `bayes_risk`."""
        return self.risk(classifier, cost_matrix, reject_cost) - self.bayes_risk(cost_matrix, reject_cost)


class OnCube(Distribution):
    """Inputs uniform on the unit cube, with any class probabilities.

    Parameters
    ----------
    function : callable
        From X to the probability of class 1, or to a column for each class.
    n_features : int, default=1
    """

    def __init__(self, function: Callable[[Floats], ArrayLike], n_features: int = 1) -> None:
        self.function = function
        self.n_features = n_features

    def probabilities(self, X: Floats) -> Floats:
        values = np.asarray(self.function(np.asarray(X)), dtype=np.float64)
        return np.column_stack([1.0 - values, values]) if values.ndim == 1 else values

    def _draw(self, n: int, rng: np.random.Generator) -> Floats:
        return rng.random((n, self.n_features))

    def _nodes(self) -> tuple[Floats, Floats]:
        points = even_points(self.n_features)
        return points, np.full(len(points), 1.0 / len(points))
