"""What a model said of some rows, beside what was true of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from marginwise.decisions.rules import Rule
from marginwise.support.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Predictions:
    truth: Ints  # one past the last class is a class that the model does not know
    proba: Floats  # (rows, classes)
    labels: Ints
    rejected: Mask
    doubt: Floats
    weights: Floats
    units: Ints | None = None  # rows that share a number are not independent
    folds: Ints | None = None  # rows that share a number were predicted by the same fit

    @classmethod
    def under(
        cls,
        rule: Rule,
        truth: Ints,
        proba: Floats,
        weights: Floats,
        *,
        rejected: Mask | None = None,
        units: Ints | None = None,
        folds: Ints | None = None,
    ) -> Self:
        """With the decisions of a rule. ``rejected`` takes the place of its rejections."""
        labels, _, doubt = rule.weigh(proba)
        if rejected is None:
            rejected = doubt > rule.threshold
        return cls(truth, proba, labels, rejected, doubt, weights, units, folds)

    @property
    def n_classes(self) -> int:
        return int(self.proba.shape[1])

    def where(self, holds: Mask) -> Self:
        if holds.all():
            return self
        rows = np.flatnonzero(holds)
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)
