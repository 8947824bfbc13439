"""Pictures of a fitted `AdaptiveClassifier`, as scikit-learn style displays. Matplotlib loads on first use."""

from marginwise.plots.formula import (
    CoefficientPathDisplay,
    EffectsDisplay,
    ErrorCurveDisplay,
    FrontierDisplay,
    StabilityDisplay,
)
from marginwise.plots.quality import CalibrationDisplay, ConfusionDisplay, RiskCoverageDisplay

__all__ = [
    "CalibrationDisplay",
    "CoefficientPathDisplay",
    "ConfusionDisplay",
    "EffectsDisplay",
    "ErrorCurveDisplay",
    "FrontierDisplay",
    "RiskCoverageDisplay",
    "StabilityDisplay",
]
