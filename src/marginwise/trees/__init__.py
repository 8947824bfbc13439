"""Dyadic trees, fitted exactly."""

from marginwise.trees.classifier import DyadicTreeClassifier

__all__ = ["DyadicTreeClassifier"]
