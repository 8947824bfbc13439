"""A fitted model as data: its terms, link and decision rule. It needs neither Numba nor scikit-learn."""

from marginwise.formula.factors import Factor, Interval, Levels, Line, LogRamp, Missing, Numbers, Ramp
from marginwise.formula.links import Hazards, Identity, Link, Log, Logit, Margins, NumericLink, Ordinal, Points, Softmax
from marginwise.formula.model import Formula
from marginwise.formula.profiles import Profile
from marginwise.formula.terms import Term

__all__ = [
    "Factor",
    "Formula",
    "Hazards",
    "Identity",
    "Interval",
    "Levels",
    "Line",
    "Link",
    "Log",
    "LogRamp",
    "Logit",
    "Margins",
    "Missing",
    "Numbers",
    "NumericLink",
    "Ordinal",
    "Points",
    "Profile",
    "Ramp",
    "Softmax",
    "Term",
]
