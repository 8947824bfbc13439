"""What the support vector classifiers share: everything from margins to decisions."""

from abc import ABC, abstractmethod
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin

from marginwise.decisions.costs import Costs
from marginwise.decisions.policy import warn_of_useless_rejection
from marginwise.decisions.rules import Decision
from marginwise.learning.schemes import Scheme
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import sample_weights
from marginwise.tables.labels import encode_labels


class MarginClassifier(ClassifierMixin, BaseEstimator, ABC):
    multiclass: str
    cost_matrix: Any
    reject_cost: Any
    classes_: Labels
    _scheme: Scheme
    _present: Mask

    def _read_target(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Ints, Floats]:
        """Set the classes and the scheme, and return the encoded labels and the weights."""
        self.classes_, labels = encode_labels(y, n_rows)
        costs = Costs.of(self, self.classes_)
        self._scheme = Scheme.of(self.multiclass, costs)
        warn_of_useless_rejection(costs)
        return labels, sample_weights(sample_weight, n_rows)

    @abstractmethod
    def _margins(self, X: Any) -> Floats:
        """(outputs, rows)."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_present")

    def decision_function(self, X: Any) -> Floats:
        """Scores of shape (n_samples,) for two classes, and else (n_samples, n_classes).

        One-vs-one sums each class's margins against the others, clipped to [-1, 1].
        """
        margins = self._margins(X)
        return self._scheme.decision_function(margins, self._present)

    def predict(self, X: Any) -> Labels:
        """The best class for each row. It never abstains."""
        return self.decide(X).label

    def decide(self, X: Any) -> Decision:
        """Labels, and which rows are rejected. A hinge score is no probability, so ``expected_cost`` is NaN."""
        margins = self._margins(X)
        return self._scheme.decide(margins, self._present, self.classes_)
