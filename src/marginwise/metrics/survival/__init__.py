"""Measuring predictions of right-censored times."""

from marginwise.metrics.survival.measuring import survival_performance
from marginwise.metrics.survival.performance import SURVIVAL_MEASURES, SurvivalPerformance
from marginwise.metrics.survival.rows import SurvivalRows

__all__ = ["SURVIVAL_MEASURES", "SurvivalPerformance", "SurvivalRows", "survival_performance"]
