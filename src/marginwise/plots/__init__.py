"""Plots of a fitted formula and its performance, as scikit-learn style displays. Matplotlib loads on first use."""

from marginwise.plots.effects import EffectsDisplay
from marginwise.plots.formula import (
    CoefficientPathDisplay,
    ErrorCurveDisplay,
    FrontierDisplay,
    StabilityDisplay,
)
from marginwise.plots.pairs import PairDisplay
from marginwise.plots.quality import CalibrationDisplay, ConfusionDisplay, RiskCoverageDisplay
from marginwise.plots.ranking import DecisionCurveDisplay, GainsDisplay, PrecisionRecallDisplay, RocDisplay
from marginwise.plots.rates import LorenzDisplay, ObservedExpectedDisplay
from marginwise.plots.regression import PredictionDisplay
from marginwise.plots.survival import KaplanMeierDisplay, ProportionalHazardsDisplay, SurvivalCalibrationDisplay

__all__ = [
    "CalibrationDisplay",
    "CoefficientPathDisplay",
    "ConfusionDisplay",
    "DecisionCurveDisplay",
    "EffectsDisplay",
    "ErrorCurveDisplay",
    "FrontierDisplay",
    "GainsDisplay",
    "KaplanMeierDisplay",
    "LorenzDisplay",
    "ObservedExpectedDisplay",
    "PairDisplay",
    "PrecisionRecallDisplay",
    "PredictionDisplay",
    "ProportionalHazardsDisplay",
    "RiskCoverageDisplay",
    "RocDisplay",
    "StabilityDisplay",
    "SurvivalCalibrationDisplay",
]
