"""A survival model's measures."""

from dataclasses import dataclass, replace

import numpy as np

from marginwise.formula import Hazards
from marginwise.learning.assess.held_out import Validation
from marginwise.learning.assess.results import Verdict
from marginwise.learning.data.rows import Rows
from marginwise.learning.data.survival_rows import contributions_of, survival_rows
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.survival import SurvivalPerformance, survival_performance
from marginwise.metrics.survival.hazards import CoxOfScore
from marginwise.support.arrays import Floats


@dataclass(frozen=True)
class SurvivalFindings:
    performance: SurvivalPerformance
    # The rows that were learned from:
    table: Floats
    rows: Rows


def _reaching(held_out: Estimate, fitted: float) -> Estimate:
    """A calibration slope whose interval also holds the same interval around the final formula's own slope.

    Where a fold's rows have the stronger effect by chance, its formula has the weaker, so held-out slopes run low.
    """
    shift = float(np.nan_to_num(fitted - held_out.value))
    return replace(held_out, low=held_out.low + min(shift, 0.0), high=held_out.high + max(shift, 0.0))


@dataclass(frozen=True)
class SurvivalAssessor:
    def verdict(self, validation: Validation) -> Verdict[SurvivalFindings]:
        """Whether hazards are proportional is a question about the final formula, and is asked of its columns."""
        training, finished, held_out = validation.training, validation.finished, validation.held_out
        formula, places = finished.formula, held_out.places
        assert isinstance(formula.link, Hazards)
        horizon, table = formula.link.horizon, training.inputs_of(formula, places)
        units = places if held_out.units is None else held_out.units
        rows = survival_rows(formula, table, held_out.rows, units, horizon)
        fitted_slope = CoxOfScore(rows).calibration_slope().value
        scores, risks = rows.score.copy(), rows.risk.copy()
        # The folds' baselines differ by chance, but the empty model ranks no row above another.
        for fold, own in enumerate(finished.by_draw if formula.terms else []):
            at = np.flatnonzero(held_out.folds == fold)
            unseen = survival_rows(own, training.inputs_of(own, places[at]), held_out.rows.take(at), at, horizon)
            scores[at], risks[at] = unseen.score, unseen.risk
        rows = replace(
            rows, score=scores, risk=risks, folds=held_out.folds, contributions=contributions_of(formula, table)
        )
        by = validation.subgroups
        performance = survival_performance(rows, horizon, by, validation.periods, validation.optimism)
        performance = replace(performance, calibration_slope=_reaching(performance.calibration_slope, fitted_slope))
        return Verdict(formula, SurvivalFindings(performance, finished.table, training.examples.rows))
