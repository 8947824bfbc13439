"""What a survival model predicted of some rows, beside what happened to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints, Mask, sum_by


@dataclass(frozen=True)
class SurvivalRows:
    event: Mask  # False where the time is censored
    time: Floats
    score: Floats  # the log of the relative hazard
    risk: Floats  # the predicted probability of the event by the horizon
    weights: Floats
    units: Ints  # rows that share a number are not independent
    folds: Ints | None = None  # rows that share a number were predicted by the same fit
    contributions: pd.DataFrame | None = None  # each column's part of the score

    def where(self, holds: Mask) -> Self:
        if holds.all():
            return self
        return replace(self, **{name: part[holds] for name, part in vars(self).items() if part is not None})

    def strata(self) -> list[Ints]:
        """The sets of rows whose scores can be compared.

        Each fit has a baseline of its own, so these are the folds, unless one is too small to have an event.
        """
        if self.folds is not None:
            folds = np.unique(self.folds, return_inverse=True)[1]
            if sum_by(folds, self.event).all():
                return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        return [np.arange(self.time.size)]
