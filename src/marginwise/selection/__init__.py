"""Choosing among models by empirical risk plus a penalty (Arlot and Bartlett's (11))."""

from marginwise.selection.classes import FiniteClass, FiniteRegressionClass, Histogram, Regressogram
from marginwise.selection.exact import ExactClassifier, ExactRegressor, ModelClass
from marginwise.selection.intervals import Intervals, Threshold
from marginwise.selection.rademacher import local_rademacher_complexity
from marginwise.selection.search import PenalizedSearch
from marginwise.selection.slopes import dimension_jump, slope_estimation

__all__ = [
    "ExactClassifier",
    "ExactRegressor",
    "FiniteClass",
    "FiniteRegressionClass",
    "Histogram",
    "Intervals",
    "ModelClass",
    "PenalizedSearch",
    "Regressogram",
    "Threshold",
    "dimension_jump",
    "local_rademacher_complexity",
    "slope_estimation",
]
