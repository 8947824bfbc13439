"""Metrics for classifiers with a reject option.

``decision`` is what ``decide`` returns, or just an array of labels if nothing is rejected.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marginwise.decisions.rules import Decision

if TYPE_CHECKING:
    from marginwise.metrics.decisions import (
        accepted_error,
        confusion_matrix,
        decisions_of,
        mean_cost,
        reject_rate,
        risk_coverage_curve,
        zero_one_alpha_risk,
    )
    from marginwise.metrics.scorers import cost_scorer, zero_one_alpha_scorer

__all__ = [
    "Decision",
    "accepted_error",
    "confusion_matrix",
    "cost_scorer",
    "decisions_of",
    "mean_cost",
    "reject_rate",
    "risk_coverage_curve",
    "zero_one_alpha_risk",
    "zero_one_alpha_scorer",
]


def __getattr__(name: str) -> Any:
    """They load scikit-learn, which the records of results in this package do not need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'scorers' if name.endswith('_scorer') else 'decisions'}"), name)


def __dir__() -> list[str]:
    return __all__
