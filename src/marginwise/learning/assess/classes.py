"""A classifier's decision rule and measures, and those of baseline models on the same folds."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from marginwise.decisions.certification import Certificate
from marginwise.decisions.operating_points import Sample
from marginwise.decisions.policy import Policy
from marginwise.decisions.rules import Rule, adverse_class
from marginwise.learning.assess.held_out import HeldOut, Validation
from marginwise.learning.assess.results import Verdict
from marginwise.learning.data.rows import Rows
from marginwise.learning.finish.formulas import AllRows
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.optimism import Optimism
from marginwise.metrics.performance import Performance, as_cells
from marginwise.metrics.predictions import Predictions
from marginwise.support.arrays import Floats, sum_by, trial_count
from marginwise.support.measure_names import YARDSTICK_MEASURES
from marginwise.tables.frames import encode

_IMPROVING = ("auc", "ks", "average_precision", "log_loss", "brier")


class ClassFindings(NamedTuple):
    performance: Performance
    certificate: Certificate | None
    yardstick: pd.DataFrame | None
    class_shares: Floats
    # The rows that were learned from:
    table: Floats
    rows: Rows
    all_rows: AllRows | None  # if those are a sample


def _predictions(held_out: HeldOut, rule: Rule, proba: Floats) -> Predictions:
    y, weights = held_out.rows
    return Predictions.under(
        rule, y, proba, weights, rejected=held_out.rejected, units=held_out.units, folds=held_out.folds
    )


def _with_room_to_improve(seen: Performance, validation: Validation, fitted: dict[str, Estimate]) -> Performance:
    """The final formula learned from more rows than the folds' fits did, and on a small, wide table that counts.

    With all the rows in the world, the held-out and the ``fitted`` values would meet. So each interval reaches further
    towards the fitted value, by the share of their difference that the folds lacked of the rows.
    """
    plan = validation.training.plan
    seen_weight = np.mean([plan.weights[draw.weigh(plan.weights) > 0].sum() for draw in plan.draws])
    unseen_share = float(1 - seen_weight / plan.weights.sum())
    widened: dict[str, Any] = {}
    for name, estimate in seen.estimates().items():
        if name in _IMPROVING and estimate.is_defined:
            gain = unseen_share * (fitted[name].value - estimate.value)
            if name in ("log_loss", "brier"):
                widened[name] = replace(estimate, low=max(estimate.low + min(gain, 0.0), 0.0))
            else:
                widened[name] = replace(estimate, high=min(estimate.high + max(gain, 0.0), 1.0))
    return replace(seen, **widened)


@dataclass(frozen=True)
class ClassAssessor:
    policy: Policy
    positive: int
    is_positive_named: bool  # otherwise reasons speak of the rarer class
    has_yardstick: bool

    def verdict(self, validation: Validation) -> Verdict[ClassFindings]:
        formula, rows = validation.finished.formula, validation.training.examples.rows
        shares = sum_by(rows.y, rows.weights, formula.classes.size) / rows.weights.sum()
        rule, certificate = self._rule(validation)
        measurer = Measurer(formula.classes, rule.stated_costs, self.positive)
        performance = self._performance(validation, rule, measurer)
        yardstick = _yardstick(validation, performance, rule, measurer) if self.has_yardstick else None
        finished = validation.finished
        findings = ClassFindings(performance, certificate, yardstick, shares, finished.table, rows, finished.all_rows)
        adverse = self.positive if self.is_positive_named else adverse_class(shares)
        return Verdict(replace(formula, rule=rule, adverse=adverse), findings, performance.reject_rate.value)

    def _rule(self, validation: Validation) -> tuple[Rule, Certificate | None]:
        formula, table, policy = validation.finished.formula, validation.finished.table, self.policy
        held_out, own = validation.held_out.rows, validation.training.examples.rows
        proba = np.exp(validation.held_out.predictions.T)
        if point := policy.operating_point:
            fitted = Sample(own.y, formula.proba_of(table), own.weights)
            return point.rule(self.positive, Sample(held_out.y, proba, held_out.weights), fitted), None
        if aside := validation.training.aside:
            return policy.certified_rule(proba, formula.proba_of(encode(aside.frame, formula.inputs)), aside.rows.y)
        # The folds show how doubtful new rows are, and the final model shows where its own scores tie.
        samples = [(proba, held_out.weights)]
        if policy.max_reject_rate is not None:
            samples.append((formula.proba_of(table), own.weights))
        return policy.rule(*samples), None

    def _optimism(self, validation: Validation) -> Optimism:
        point, (y, weights) = self.policy.operating_point, validation.held_out.rows
        if point is None:
            return Optimism(validation.optimism)
        n_rows = trial_count(weights[y == point.caught_class(self.positive)])
        return Optimism(validation.optimism, point.measure, n_rows)

    def _performance(self, validation: Validation, rule: Rule, measurer: Measurer) -> Performance:
        held_out, formula = validation.held_out, validation.finished.formula
        rows = _predictions(held_out, rule, np.exp(held_out.predictions.T))
        by = validation.subgroups
        seen = replace(measurer, optimism=self._optimism(validation)).performance(rows, by, validation.periods)
        fitted = formula.proba_of(validation.training.inputs_of(formula, held_out.places))
        seen = _with_room_to_improve(seen, validation, measurer.estimates(_predictions(held_out, rule, fitted)))
        if rule.is_operating_point:
            return seen
        # The bootstrap corrects the error and the cost of the Bayes rule, from which a limit on rejections departs.
        costs = self.policy.costs
        actions = costs.in_unit_scale().actions
        corrected = validation.rechoices.estimates(validation.training.plan, (actions.min(), actions.max()))
        error, cost = corrected["error"], corrected.get("cost", corrected["error"]).scaled(costs.scale)
        has_bayes_rule = self.policy.max_reject_rate is None or rule.costs.reject is None
        return replace(
            seen,
            error=error,
            cost=cost if has_bayes_rule else seen.cost,
            accepted_error=seen.accepted_error if rows.rejected.any() else error,
        )


def _yardstick(validation: Validation, performance: Performance, rule: Rule, measurer: Measurer) -> pd.DataFrame:
    """The baseline models were tuned within each fold, so their measures need no correction."""
    from marginwise.learning.assess.yardstick import peer_probabilities  # It loads much of scikit-learn.

    training, held_out = validation.training, validation.held_out
    tested = [held_out.places[held_out.folds == at] for at in range(len(training.plan.draws))]
    n_threads = effective_n_jobs(validation.finished.frontier.path.problem.options.n_jobs)
    peers = peer_probabilities(
        training.table, training.columns, training.rows.y, training.plan, tested, measurer.classes.size, n_threads
    )
    estimates = {"formula": performance.estimates()}
    for name, proba in peers.items():
        estimates[name] = measurer.estimates(_predictions(held_out, rule, proba))
    lines = [as_cells({name: own[name] for name in YARDSTICK_MEASURES}) for own in estimates.values()]
    return pd.DataFrame(lines, pd.Index(list(estimates), name="model"))
