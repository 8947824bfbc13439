"""The decision rule on class probabilities: the cheapest label, and whether to leave the row undecided."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from marginwise.decisions.costs import Costs
from marginwise.support.arrays import Floats, Ints, Labels, Mask

#: Doubts that differ by less than this share differ by rounding.
TIE = 1e-9

Doubt = TypeVar("Doubt", float, Floats)


class _Actions(NamedTuple):
    label: Labels
    rejected: Mask
    expected_cost: Floats


class Decision(_Actions):
    """What ``decide`` returns, one entry per row. As a tuple it has the first three.

    Attributes
    ----------
    label : ndarray
        The predicted class, also for a rejected row.
    rejected : ndarray of bool
    expected_cost : ndarray of float
        The expected cost of acting on ``label``. NaN for a model with no calibration.
    unusual : ndarray of bool
        Whether the row has a rare or new level, a missing value where training had none, or a value far outside the
        training range, in a column that the formula uses. False for a model with no formula.
    """

    _unusual: Mask | None = None

    @property
    def unusual(self) -> Mask:
        return np.zeros(len(self.label), dtype=np.bool_) if self._unusual is None else self._unusual

    def marked(self, unusual: Mask) -> "Decision":
        """The same decisions, with these rows marked as unusual."""
        decision = Decision(*self)
        decision._unusual = unusual
        return decision


@dataclass(frozen=True)
class Rule:
    """Predict the class of least expected cost, and reject where the *doubt* is above a threshold.

    Doubt is that cost, less the expected cost of a review if there is one. Under a certified error rate it
    is the probability that the label is wrong.

    An operating point is a threshold t on one class's probability. That is the rule of least cost if a false alarm
    costs t and a miss 1 - t. ``is_operating_point`` decides nothing, and only says that the costs are no one's own.
    """

    costs: Costs
    threshold: float = np.inf
    doubt_is: Literal["cost", "error"] = "cost"
    is_operating_point: bool = False

    @classmethod
    def at_probability(cls, threshold: float, positive: int) -> "Rule":
        """Predict the ``positive`` one of two classes where its probability is above the threshold."""
        matrix = np.zeros((2, 2))
        matrix[1 - positive, positive] = threshold
        matrix[positive, 1 - positive] = 1 - threshold
        return cls(Costs(matrix), is_operating_point=True)

    def probability_threshold(self, positive: int) -> float:
        """The probability of this one of two classes above which it is the label."""
        regrets = self.costs.without_rejection().regrets
        false_alarm, miss = regrets[1 - positive, positive], regrets[positive, 1 - positive]
        return float(false_alarm if self.is_operating_point else false_alarm / (false_alarm + miss))

    @property
    def stated_costs(self) -> Costs:
        """Those in which results are reported. At an operating point every mistake costs 1."""
        return Costs(1.0 - np.eye(2)) if self.is_operating_point else self.costs

    @classmethod
    def bayes(cls, costs: Costs) -> "Rule":
        return cls(costs, np.inf if costs.reject is None else 0.0)

    def weigh(self, proba: Floats) -> tuple[Ints, Floats, Floats]:
        """Each row's label, its expected cost, and the doubt."""
        expected = proba @ self.costs.matrix
        # Round coefficients often tie. The first class then wins, however the sums were rounded.
        labels = (expected <= above_ties(expected.min(axis=1, keepdims=True))).argmax(axis=1)
        rows = np.arange(len(proba))
        cost = proba[rows, 1 - labels] if self.is_operating_point else expected[rows, labels]
        if self.doubt_is == "error":
            return labels, cost, np.where(np.arange(proba.shape[1]) == labels[:, None], 0.0, proba).sum(axis=1)
        return labels, cost, cost if self.costs.reject is None else cost - proba @ self.costs.reject

    def decide(self, proba: Floats, classes: Labels) -> Decision:
        labels, cost, doubt = self.weigh(proba)
        return Decision(classes[labels], doubt > self.threshold, cost)

    def within_rate(self, rate: float, *samples: tuple[Floats, Floats]) -> "Rule":
        """The rule that rejects at most this share of each of several (probabilities, weights).

        Rows that tie stay together, so a tie across the limit is accepted whole.
        """
        threshold = -np.inf if self.costs.reject is None else self.threshold
        if rate == 0:
            return replace(self, threshold=np.inf)
        if rate >= 1:
            return replace(self, threshold=threshold)
        for proba, weights in samples:
            edge = np.quantile(self.weigh(proba)[2], 1.0 - rate, weights=weights, method="inverted_cdf")
            threshold = max(threshold, above_ties(float(edge)))
        return replace(self, threshold=threshold)


#: That of a formula for a number, which has no classes to decide among.
NO_RULE = Rule(Costs(np.empty((0, 0))))


def adverse_class(class_shares: Floats) -> int | None:
    """Where the user has not said which of two classes counts against a row, it is taken to be the rarer."""
    return int(class_shares[1] <= class_shares[0] + TIE) if class_shares.size == 2 else None


def above_ties(doubt: Doubt) -> Doubt:
    """A threshold just above ``doubt``, so that rounding cannot split the rows that share it."""
    return doubt + TIE * abs(doubt)
