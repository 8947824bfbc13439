"""What the held-out rows say of a finished formula, and of its peers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from marginwise.decisions.policy import Policy
from marginwise.decisions.rules import Rule
from marginwise.learning.assessment import HeldOut
from marginwise.learning.learner import Learned
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.optimism import Optimism
from marginwise.metrics.performance import Performance, as_cells
from marginwise.metrics.predictions import Predictions
from marginwise.support.arrays import Floats, trial_count
from marginwise.support.measure_names import YARDSTICK_MEASURES
from marginwise.tables.subgroups import Subgroups

_IMPROVING = ("auc", "ks", "average_precision", "log_loss", "brier")


def _predictions(held_out: HeldOut, rule: Rule, proba: Floats) -> Predictions:
    return Predictions.under(
        rule,
        held_out.labels,
        proba,
        held_out.weights,
        rejected=held_out.rejected,
        units=held_out.units,
        folds=held_out.folds,
    )


def _optimism(learned: Learned, policy: Policy, positive: int) -> Optimism:
    point, held_out = policy.operating_point, learned.held_out
    if point is None:
        return Optimism(learned.optimism)
    n_rows = trial_count(held_out.weights[held_out.labels == point.caught_class(positive)])
    return Optimism(learned.optimism, point.measure, n_rows)


def _with_room_to_improve(seen: Performance, learned: Learned, fitted: dict[str, Estimate]) -> Performance:
    """The final formula learned from more rows than the folds' fits did, and on a small, wide table that counts.

    With all the rows in the world, the held-out and the ``fitted`` values would meet. So each interval reaches further
    towards the fitted value, by the share of their gap that the folds lacked of the rows.
    """
    widened: dict[str, Any] = {}
    for name, estimate in seen.estimates().items():
        if name in _IMPROVING and estimate.is_defined:
            gain = learned.unseen_share * (fitted[name].value - estimate.value)
            if name in ("log_loss", "brier"):
                widened[name] = replace(estimate, low=max(estimate.low + min(gain, 0.0), 0.0))
            else:
                widened[name] = replace(estimate, high=min(estimate.high + max(gain, 0.0), 1.0))
    return replace(seen, **widened)


def estimated_performance(
    learned: Learned, rule: Rule, policy: Policy, measurer: Measurer, by: Sequence[Subgroups], periods: Subgroups | None
) -> Performance:
    """``by`` and ``periods`` have a code for each row that was given to ``fit``."""
    held_out = learned.held_out
    rows = _predictions(held_out, rule, held_out.predictions)
    by = [partition.take(held_out.rows) for partition in by]
    periods = None if periods is None else periods.take(held_out.rows)
    seen = replace(measurer, optimism=_optimism(learned, policy, measurer.positive)).performance(rows, by, periods)
    fitted = _predictions(held_out, rule, learned.formula.proba_of(learned.fitted_table))
    seen = _with_room_to_improve(seen, learned, measurer.estimates(fitted))
    if rule.is_operating_point:
        return seen
    # The bootstrap has corrected the error and the cost of the Bayes rule, from which a limit on rejections departs.
    has_bayes_rule = policy.max_reject_rate is None or rule.costs.reject is None
    return replace(
        seen,
        error=learned.estimates["error"],
        cost=learned.estimates["cost"] if has_bayes_rule else seen.cost,
        accepted_error=seen.accepted_error if rows.rejected.any() else learned.estimates["error"],
    )


def yardstick_table(
    performance: Performance, peers: Mapping[str, Floats], held_out: HeldOut, rule: Rule, measurer: Measurer
) -> pd.DataFrame:
    """The peers were tuned within each fold, so their measures need no correction."""
    estimates = {"formula": performance.estimates()}
    for name, proba in peers.items():
        estimates[name] = measurer.estimates(_predictions(held_out, rule, proba))
    lines = [as_cells({name: own[name] for name in YARDSTICK_MEASURES}) for own in estimates.values()]
    return pd.DataFrame(lines, pd.Index(list(estimates), name="model"))
