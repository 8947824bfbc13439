"""The migration from model format 1 to format 2. It turns data into data, and builds no estimator."""

from marginwise.storage.format_1.estimators import migrate

__all__ = ["migrate"]
