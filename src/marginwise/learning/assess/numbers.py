"""A regressor's prediction intervals and measures."""

from dataclasses import dataclass, replace

from marginwise.formula import Log, NumericLink
from marginwise.formula.intervals import Intervals
from marginwise.learning.assess.held_out import Validation
from marginwise.learning.assess.results import Verdict
from marginwise.metrics.rates import Rated, rate_performance
from marginwise.metrics.regression import COVERAGE, Predicted, RegressionPerformance, regression_performance


@dataclass(frozen=True)
class NumberAssessor:
    quantile: float  # of the pinball loss

    def verdict(self, validation: Validation) -> Verdict[RegressionPerformance]:
        formula, held_out = validation.finished.formula, validation.held_out
        assert isinstance(formula.link, NumericLink)
        predictions, (y, weights) = held_out.predictions[0], held_out.rows
        fitted = formula.outcome_of(validation.training.inputs_of(formula, held_out.places)).decision.label
        intervals = Intervals.of(predictions, fitted, y, weights, are_relative=isinstance(formula.link, Log))
        link = replace(formula.link, intervals=intervals)
        units = held_out.places if held_out.units is None else held_out.units
        rows = Predicted(y, predictions, link.around(predictions, COVERAGE), weights, units)
        by = validation.subgroups
        performance = regression_performance(rows, self.quantile, by, validation.periods, validation.optimism)
        return Verdict(replace(formula, link=link), performance)


@dataclass(frozen=True)
class RateAssessor:
    power: float

    def verdict(self, validation: Validation) -> Verdict[RegressionPerformance]:
        """The intervals are for a row's total, around its rate times its exposure."""
        formula, held_out = validation.finished.formula, validation.held_out
        assert isinstance(formula.link, Log)
        rates, (y, weights) = held_out.predictions[0], held_out.rows
        totals, exposures = y["total"], y["exposure"]
        fitted = formula.outcome_of(validation.training.inputs_of(formula, held_out.places)).decision.label
        of_rows = (own[exposures > 0] for own in (exposures * rates, exposures * fitted, totals, weights))
        link = replace(formula.link, intervals=Intervals.of(*of_rows, are_relative=True))
        rows = Rated(totals, exposures, rates, weights, held_out.places if held_out.units is None else held_out.units)
        by = validation.subgroups
        intervals = link.around(exposures * rates, COVERAGE)
        performance = rate_performance(rows, intervals, self.power, by, validation.periods, validation.optimism)
        return Verdict(replace(formula, link=link), performance)
