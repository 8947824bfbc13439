"""What the support vector classifiers share: everything from margins to decisions."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from marginwise.decisions.costs import Costs
from marginwise.decisions.policy import warn_of_useless_rejection
from marginwise.decisions.rules import Decision
from marginwise.decisions.schemes import MarginRule, Multiclass, Scheme
from marginwise.support.arrays import Floats, Ints, Labels, Table
from marginwise.support.checks import sample_weights
from marginwise.tables.labels import encode_labels


class MarginClassifier(ClassifierMixin, BaseEstimator, ABC):
    multiclass: Multiclass
    classes_: Labels

    def _read_target(self, y: ArrayLike, sample_weight: ArrayLike | None, n_rows: int) -> tuple[Ints, Floats, Scheme]:
        """Set the classes, and return the encoded labels, the weights and the scheme."""
        self.classes_, labels = encode_labels(y, n_rows)
        costs = Costs.of(self, self.classes_)
        scheme = Scheme.of(self.multiclass, costs)
        warn_of_useless_rejection(costs)
        return labels, sample_weights(sample_weight, n_rows), scheme

    @abstractmethod
    def _margins(self, X: Table) -> tuple[Floats, MarginRule]:
        """The margins (outputs, rows), and the rule that reads them."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "gap_")

    def decision_function(self, X: Table) -> Floats:
        """Scores of shape (n_samples,) for two classes, and else (n_samples, n_classes).

        One-vs-one sums each class's margins against the others, clipped to [-1, 1].
        """
        margins, rule = self._margins(X)
        return rule.decision_function(margins)

    def predict(self, X: Table) -> Labels:
        """The predicted class of each row. It never abstains."""
        return self.decide(X).label

    def decide(self, X: Table) -> Decision:
        """Labels, and which rows are rejected. There are no probabilities, so ``expected_cost`` is NaN."""
        margins, rule = self._margins(X)
        return rule.decide(margins, self.classes_)
