"""A fitted formula: terms, their coefficients, and the calibration of the scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from marginwise.decisions.calibration import Calibration
from marginwise.dictionaries.terms import ABOVE, BELOW, STEP, Dictionary
from marginwise.learning.schemes import Scheme
from marginwise.support.arrays import Floats, Mask, sum_by
from marginwise.tables.frames import RARE, Column

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Model:
    """Tables here have just the model's own `columns`."""

    columns: list[Column]
    dictionary: Dictionary
    hinge_coef: Floats  # (outputs, terms)
    hinge_intercept: Floats
    scheme: Scheme
    present: Mask
    calibration: Calibration
    term_means: Floats
    term_deviations: Floats
    ranges: Floats  # (columns, 2): where all but the outer hundredths of the training values lay

    @cached_property
    def _to_score(self) -> tuple[float, float]:
        """With one margin, calibration is a scale and a shift. They go into the score, which is then log-odds."""
        if self.scheme.kind != "binary":
            return 1.0, 0.0
        return float(self.calibration.slopes[0]), float(np.diff(self.calibration.biases)[0])

    def score_of(self, margins: Floats) -> Floats:
        return self._to_score[0] * margins + self._to_score[1]

    @property
    def coef(self) -> Floats:
        return self._to_score[0] * self.hinge_coef

    @property
    def intercept(self) -> Floats:
        return self.score_of(self.hinge_intercept)

    def margins(self, table: Floats) -> Floats:
        """(outputs, rows)."""
        parts = np.array_split(table, 1 + len(table) // _ROWS_AT_ONCE)
        margins = np.hstack([self.hinge_coef @ self.dictionary.evaluate(part).T for part in parts])
        return margins + self.hinge_intercept[:, None]

    def log_proba(self, margins: Floats) -> Floats:
        """(rows, classes)."""
        return self.calibration.log_proba(self.scheme.evidence(margins)).T

    def shares(self, table: Floats, centred: bool) -> tuple[Floats, Floats]:
        """Each column's part of each score, (rows, outputs, columns), and the constants that complete them."""
        values = self.dictionary.evaluate(table) - centred * self.term_means
        owners, n_terms = self.dictionary.term_columns, len(self.dictionary)
        halves = np.full(2 * n_terms, 0.5), (np.repeat(np.arange(n_terms), 2), owners.ravel())
        split = sparse.csr_array(halves, shape=(n_terms, len(self.columns)))
        shares = np.stack([(values * coef) @ split for coef in self.coef], axis=1)
        return shares, self.intercept + centred * (self.coef @ self.term_means)

    def column_importances(self) -> Floats:
        return sum_by(self.dictionary.term_columns.ravel(), np.repeat(self.importances(), 2), len(self.columns))

    def effects(self, at: int) -> tuple[Any, Floats]:
        """Values of one column, and its centred shares (values, outputs) with the others at their fills."""
        column, dictionary = self.columns[at], self.dictionary
        if column.kind == "category":
            recode = dictionary.recodes[at]
            values = np.unique(np.append(recode, dictionary.fills[at]))
            names: Any = [
                "(missing)" if np.isnan(v) else "(rare)" if v == RARE else column.levels[int(v)] for v in values
            ]
        else:
            knots = dictionary.knots[(dictionary.columns == at) & np.isin(dictionary.kinds, (ABOVE, BELOW, STEP))]
            low, high = np.min(knots, initial=self.ranges[at, 0]), np.max(knots, initial=self.ranges[at, 1])
            high = high if high > low else low + 1.0
            values = np.unique(np.r_[low, high, knots, knots + 1e-6 * (high - low)])
            names = values if column.kind == "number" else (86400 * values).astype("datetime64[s]")
        table = np.tile(dictionary.fills, (values.size, 1))
        table[:, at] = values
        return names, self.shares(table, True)[0][:, :, at]

    def importances(self) -> Floats:
        """For each term, how much it moves the scores: coefficient times standard deviation."""
        return np.asarray(np.linalg.norm(self.coef, axis=0) * self.term_deviations)
