"""One summary of a model, as plain data, text or a web page."""

from marginwise.report.page import Report

__all__ = ["Report"]
