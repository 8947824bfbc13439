"""The user's options about costs and rejection, and the steps from them to a fitted rule."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from marginwise.decisions.certification import Certificate, certify
from marginwise.decisions.costs import Costs
from marginwise.decisions.operating_points import OperatingPoint
from marginwise.decisions.rules import Rule
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import require_share
from marginwise.support.warning import warn_caller

#: The share of the rows that ``max_error`` sets aside for its test.
CERTIFICATION_SHARE = 0.35


@dataclass(frozen=True)
class Policy:
    costs: Costs
    max_reject_rate: float | None
    max_error: float | None
    confidence: float
    operating_point: OperatingPoint | None = None

    @classmethod
    def of(cls, estimator: Any, classes: Labels, weights: Floats, groups: Any) -> "Policy":
        """Read an estimator's options, and refuse those that contradict each other."""
        rate, max_error = estimator.max_reject_rate, estimator.max_error
        require_share("confidence", estimator.confidence)
        if rate is not None:
            require_share("max_reject_rate", rate, ends=True)
        if max_error is not None:
            require_share("max_error", max_error)
            own_rule = "the certificate alone decides which rows are rejected"
            alike = "the guarantee needs independent, equally weighted rows"
            conflicts = {
                "reject_cost": (estimator.reject_cost is not None, own_rule),
                "max_reject_rate": (rate is not None, own_rule),
                "sample_weight": (np.ptp(weights) > 0, alike),
                "groups": (groups is not None, alike),
                "a cv other than a number of folds": (not isinstance(estimator.cv, Integral), alike),
            }
            for name, (is_given, reason) in conflicts.items():
                if is_given:
                    raise ValueError(f"max_error cannot be combined with {name}: {reason}.")
        point = _operating_point(estimator, classes.size)
        costs = Costs.of(estimator, classes)
        warn_of_useless_rejection(costs)
        return cls(costs, rate, max_error, estimator.confidence, point)

    def set_aside(self, n_rows: int, share: float, random_state: Any, units: Ints | None = None) -> tuple[Ints, Ints]:
        """The rows to learn from, and those kept for the certificate. The draw ignores the labels.

        The certificate needs independent rows, so it takes whole ``units`` and counts one row of each.
        """
        if self.max_error is None:
            return np.arange(n_rows), np.arange(0)
        if units is not None:
            order = check_random_state(random_state).permutation(n_rows)
            _, firsts, numbers = np.unique(units[order], return_index=True, return_inverse=True)
            learning, aside = self.set_aside(firsts.size, share, random_state)
            return np.sort(order[np.isin(numbers, learning)]), np.sort(order[firsts[aside]])
        if n_rows < 4:
            raise ValueError(f"max_error needs rows to set aside, and there are only {n_rows}.")
        order = check_random_state(random_state).permutation(n_rows)
        cut = round(share * n_rows)
        return np.sort(order[cut:]), np.sort(order[:cut])

    def rule(self, *samples: tuple[Floats, Floats]) -> Rule:
        """The rule with no certificate. A limit on rejections holds on each of (probabilities, weights)."""
        rule = Rule.bayes(self.costs)
        return rule if self.max_reject_rate is None else rule.within_rate(self.max_reject_rate, *samples)

    def certified_rule(self, known: Floats, proba: Floats, labels: Ints) -> tuple[Rule, Certificate]:
        """``proba`` and ``labels`` are those of the rows set aside; ``known`` are probabilities of others."""
        assert self.max_error is not None
        rule = Rule(self.costs, doubt_is="error")
        predicted, _, doubt = rule.weigh(proba)
        certificate = certify(rule.weigh(known)[2], doubt, predicted != labels, self.max_error, self.confidence)
        if not certificate.certified:
            warn_caller(certificate.message)
        return Rule(self.costs, certificate.threshold, "error"), certificate


def _operating_point(estimator: Any, n_classes: int) -> OperatingPoint | None:
    sensitivity, specificity = getattr(estimator, "min_sensitivity", None), getattr(estimator, "min_specificity", None)
    if sensitivity is not None and specificity is not None:
        raise ValueError(
            "min_sensitivity cannot be combined with min_specificity: one threshold cannot meet both targets."
        )
    if sensitivity is not None:
        point = OperatingPoint("sensitivity", sensitivity)
    elif specificity is not None:
        point = OperatingPoint("specificity", specificity)
    else:
        return None
    name = f"min_{point.measure}"
    require_share(name, point.least)
    undecided = f"a {point.measure} counts every row as decided"
    conflicts = {
        "cost_matrix": "the costs already determine the threshold",
        "reject_cost": "the costs already determine the threshold",
        "max_reject_rate": undecided,
        "max_error": f"the certificate leaves rows undecided, and {undecided}",
    }
    for other, reason in conflicts.items():
        if getattr(estimator, other) is not None:
            raise ValueError(f"{name} cannot be combined with {other}: {reason}.")
    if n_classes != 2:
        raise ValueError(f"{name} needs two classes, and the target has {n_classes}.")
    return point


def warn_of_useless_rejection(costs: Costs) -> None:
    if note := costs.reject_note():
        warn_caller(note)
