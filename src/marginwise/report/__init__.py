"""One summary of a model, as plain data, text or a web page."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from marginwise.report.page import Report

__all__ = ["Report"]


def __getattr__(name: str) -> object:
    # The page needs scikit-learn, which the reasons for a prediction do not.
    if name != "Report":
        raise AttributeError(f"module 'marginwise.report' has no attribute {name!r}")
    from marginwise.report.page import Report

    return Report
