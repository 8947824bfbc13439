"""The front door: from a raw table to a formula, with everything chosen from the data."""

from marginwise.adaptive.classifier import AdaptiveClassifier

__all__ = ["AdaptiveClassifier"]
