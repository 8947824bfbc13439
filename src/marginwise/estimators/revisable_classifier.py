"""What a revision must know of a classifier: its classes, its rule and its certificate."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from marginwise.decisions.rules import Rule
from marginwise.estimators import new_rows
from marginwise.estimators.arguments import Arguments
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.estimators.revisable import checked_rate
from marginwise.formula import Formula, Ordinal
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance
from marginwise.support.arrays import Floats, Labels, count_rows, sum_by
from marginwise.support.checks import sample_weights
from marginwise.support.names import require_among
from marginwise.support.text import listing, percent
from marginwise.support.warning import warn_caller
from marginwise.tables.labels import label_array
from marginwise.tables.spellings import level_text

if TYPE_CHECKING:
    from marginwise.decisions.certification import Certificate

_REMOVED = (
    "The certificate was removed, and no row is rejected any more. To certify the model again, pass labelled rows that "
    "it was never trained on, or exactly its training rows in their original order."
)
_SAME_TEST = (
    "It was tested on the same rows as before, so choosing among revisions by its outcome weakens the guarantee."
)
#: Given shares may miss 1 by this much, since they are often rounded.
_SHARE_SLACK = 0.011


def _given_shares(rate: object, classes: Labels) -> Floats:
    names = [level_text(label) for label in classes.tolist()]
    if not isinstance(rate, Mapping | pd.Series):
        raise ValueError(f"rate must be a dict with the share of each of the classes {listing(names)}; got {rate!r}.")
    by_name = {require_among("rate", level_text(label), names, "class"): share for label, share in rate.items()}
    if absent := [name for name in names if name not in by_name]:
        raise ValueError(f"rate must give the share of each class, and lacks {listing(absent)}.")
    shares = np.array(
        [checked_rate(by_name[name], 0, 1, "a fraction between 0 and 1 for each class") for name in names]
    )
    if abs(shares.sum() - 1) > _SHARE_SLACK:
        raise ValueError(f"The shares in rate must add up to 1, and add up to {shares.sum():g}.")
    return np.asarray(shares / shares.sum())


class RevisableClassifier(FormulaEstimator):
    """A part of `FormulaClassifier`."""

    max_error: float | None
    max_reject_rate: float | None
    classes_: Labels
    class_shares_: Floats
    certificate_: "Certificate | None"
    yardstick_: pd.DataFrame | None
    performance_: Performance

    def _pin(self, arguments: Arguments) -> Arguments:
        """Whatever its reference was, a formula is refitted under the logistic loss."""
        formula, classes, n_rows = self.formula_, self.classes_, count_rows(arguments.X)
        places = new_rows.class_places(arguments.y, classes, n_rows)
        if (is_new := places == classes.size).any():
            row = int(is_new.argmax())
            label = label_array(arguments.y)[row : row + 1].tolist()[0]
            raise ValueError(
                f"y has {label!r} in row {row}, which is not one of the model's classes {classes.tolist()}."
            )
        if not (totals := sum_by(places, sample_weights(arguments.sample_weight, n_rows), classes.size)).all():
            raise ValueError(f"The rows must have every class of the model, and lack {listing(classes[totals == 0])}.")
        y: Any = classes[places]
        if is_ordinal := isinstance(formula.link, Ordinal):
            y = pd.Categorical(y, classes[formula.class_order], ordered=True)
        if "multiclass" in self.get_params():
            self.set_params(loss="logistic", multiclass="ordinal" if is_ordinal else "auto")
        return super()._pin(arguments._replace(y=y))

    def _without_promise(self) -> Self:
        if self.max_error is None:
            return self
        plain, performance = copy.copy(self), self.performance_
        plain.max_error = plain.certificate_ = None
        plain.performance_ = replace(performance, reject_rate=Estimate(0.0, 0.0, 0.0), accepted_error=performance.error)
        return plain

    def _rule_for(self, formula: Formula, table: Floats, weights: Floats) -> Rule:
        """For a formula whose odds have all moved alike, with no labels to go by."""
        old, rule = self.formula_, self.formula_.rule
        if rule.is_operating_point:  # The same rows stay above the threshold, and so the sensitivity stays too.
            positive = new_rows.positive_place(old)
            before, after = (np.diff(own.link.log_proba(own.scores_of(table[:1])), axis=0) for own in (old, formula))
            shift = (after - before).item() * (1 if positive else -1)
            threshold = expit(logit(rule.probability_threshold(positive)) + shift)
            return Rule.at_probability(float(f"{threshold:.6g}"), positive)
        bayes = Rule.bayes(rule.costs)
        if self.max_reject_rate is None:
            return bayes
        return bayes.within_rate(self.max_reject_rate, (formula.proba_of(table), weights))

    def _at_rate(self, table: Floats, weights: Floats, rate: object) -> tuple[Formula, str]:
        from marginwise.learning.revise.levels import with_shares

        classes, shown = self.classes_, self.formula_.class_order
        if classes.size == 2:
            shown = [new_rows.positive_place(self.formula_)]
        if classes.size == 2 and not isinstance(rate, Mapping | pd.Series):
            share = checked_rate(rate, 0, 1, "a fraction between 0 and 1, such as 0.08 for 8%")
            shares = np.where(np.arange(2) == shown[0], share, 1 - share)
        else:
            shares = _given_shares(rate, classes)
        formula = with_shares(self.formula_, table, weights, shares)
        described = ", ".join(f"{100 * shares[at]:.4g}% for {classes[at]}" for at in shown)
        return replace(formula, rule=self._rule_for(formula, table, weights)), f"Recalibrated to a rate of {described}."

    def _after_revision(self, old: Self, *, are_rows_seen: bool) -> list[str]:
        self.class_shares_, self.yardstick_ = old.class_shares_, None
        if self.formula_.rule.is_operating_point:
            positive = new_rows.positive_place(self.formula_)
            before, after = (percent(own.formula_.rule.probability_threshold(positive)) for own in (old, self))
            return [f"The operating point was set again: the threshold probability moved from {before} to {after}."]
        if self.max_reject_rate is not None:
            return ["The limit on rejections was set again."]
        if self.certificate_ is not None:
            outcome = "renewed" if self.certificate_.certified else "tested and not renewed"
            return [f"The certificate was {outcome} on rows that were set aside.", *[_SAME_TEST] * are_rows_seen]
        if old.certificate_ is not None:
            warn_caller(_REMOVED)
            return [_REMOVED]
        return []
