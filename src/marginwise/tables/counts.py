"""Frequency weights, with which a row stands for so many observations, against sampling weights, with which it is one.

A table of counts is expanded into its observations. Folds, bins and intervals then need to know nothing of it.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import require_choice
from marginwise.tables.backends import as_pandas, plain_values
from marginwise.tables.cells import Cells
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.kinds import decide_kind
from marginwise.tables.name_hints import hint_of

WeightKind = Literal["auto", "frequency", "sampling"]

#: The counts are expanded into about this many rows at most. Beyond that, each of those has a weight.
MOST_EXPANDED_ROWS = 1_000_000
#: How often independent rows may be taken for a table of counts.
_LEVEL = 1e-3
#: In a cross-tabulation, the average observation's inputs are listed with this share of the target's values.
_CROSSED = 0.75
#: The key in an expanded frame's ``attrs`` that lists, as JSON text, the columns that named the rows before.
_ROW_IDENTIFIERS = "marginwise.row_identifiers"
_HOW_TO_SAY = "weight_kind={0!r} (--weight-kind {0})"


def _n_pairs(numbers: Ints) -> float:
    """How many pairs of rows share a number."""
    sizes = np.bincount(numbers).astype(np.float64)
    return float(sizes @ (sizes - 1) / 2)


def _codes(column: pd.Series) -> tuple[Ints, int]:
    """A number for each row's value, and how many values there are."""
    values = column.astype(str) if column.dtype == object else column  # A cell may be a list.
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, len(distinct)


def _patterns(frame: pd.DataFrame) -> Ints:
    """A number for each row, which rows with the same inputs share. Row numbers and the like are passed over."""
    patterns = np.zeros(len(frame), dtype=np.int64)
    for _, column in frame.items():
        codes, n_values = _codes(column)
        if n_values < len(frame):
            patterns = pd.factorize(patterns * n_values + codes)[0]
    return patterns


def _is_too_even(patterns: Ints, targets: Ints, cells: Ints) -> bool:
    """Whether the target's values are spread over the patterns more evenly than independent rows could be.

    That is so if the counts were tabulated by a further column, which has since been dropped.
    """
    from scipy.special import chdtr  # It is slow to import, and no prediction needs it.

    pattern_sizes, target_sizes, cell_sizes = map(np.bincount, (patterns, targets, cells))
    shares_of_expected = cell_sizes[cells] / (pattern_sizes[patterns] * target_sizes[targets])
    pearson = max(cells.size * (shares_of_expected.sum() - 1), 0.0)
    degrees = (pattern_sizes.size - 1) * (target_sizes.size - 1)
    # The more rows share a cell, the more the table is like a survey, and the stronger the evidence must be.
    return bool(chdtr(degrees, pearson) < 10 * _LEVEL / cell_sizes.mean() ** 2)


def is_tabulated(frame: pd.DataFrame, y: Labels, weights: Floats) -> bool:
    """Whether the rows are the cells of a cross-tabulation of the inputs and the target.

    Among independent rows, two with the same inputs share their target at least as often as any two do. In a table of
    counts they never do, since they would have been counted as one.
    """
    patterns, targets = _patterns(frame), np.unique(y, return_inverse=True)[1] if y.dtype.names else pd.factorize(y)[0]
    cells = pd.factorize(patterns * (targets.max() + 1) + targets)[0]
    if not patterns.any() or not targets.any():
        return False
    first_of_cell = np.unique(cells, return_index=True)[1]
    n_listed = np.bincount(patterns[first_of_cell])
    listed_share = np.average(n_listed[patterns], weights=weights) / (targets.max() + 1)
    is_crossed = listed_share >= _CROSSED and 3 * (targets.max() + 1) <= 2 * cells.size
    if _n_pairs(cells):
        return bool(is_crossed and _is_too_even(patterns, targets, cells))
    expected_pairs = _n_pairs(patterns) * _n_pairs(targets) / (cells.size * (cells.size - 1) / 2)
    return bool(is_crossed or np.exp(-expected_pairs) < _LEVEL)


def _row_identifiers(frame: pd.DataFrame, y: Labels, weights: Floats) -> list[str]:
    """The columns that name the rows of a table of counts. Once the rows are repeated, they would pass for inputs."""
    distinct = [name for name, column in frame.items() if _codes(column)[1] == len(frame)]
    # The value of a real input comes with several of the target's, so in a cross-tabulation it is repeated.
    if not distinct or is_tabulated(frame, y, weights):
        return list(map(str, distinct))
    return [str(name) for name in distinct if _looks_like_names(frame[name], frame.shape[1])]


def _looks_like_names(column: pd.Series, n_columns: int) -> bool:
    from marginwise.tables.identifiers import RowCounter, are_distinct  # It loads SciPy too.

    name, numbers = str(column.name), pd.to_numeric(column.astype(str), errors="coerce").to_numpy(np.float64)
    if column.dtype.kind == "O" and np.isnan(numbers).all():
        kind = decide_kind(Cells(name, plain_values(column)))
        return kind == "category" and are_distinct(len(column), len(column), hint_of(name))
    counter = RowCounter.of(numbers, slice(None), name, n_columns)
    return counter is not None and not counter.seems_a_quantity and n_columns > 1


def row_identifiers_of(frame: pd.DataFrame) -> list[str]:
    """Those of the table of counts from which this frame was expanded, if it was."""
    return list(json.loads(frame.attrs.get(_ROW_IDENTIFIERS, "[]")))


def _expansion(counts: Floats) -> tuple[Ints, Floats]:
    """For each observation its row, and its weight, which is 1 unless there are too many."""
    share = min(MOST_EXPANDED_ROWS / counts.sum(), 1.0)
    repeats = np.maximum(np.ceil(share * counts), np.minimum(counts, LEAST_ROWS)).astype(np.int64)
    rows = np.repeat(np.arange(counts.size), repeats)
    return rows, counts[rows] / repeats[rows]


def are_counts(frame: pd.DataFrame, y: Labels, weights: Floats, kind: WeightKind) -> bool:
    """Whether the weights are frequency weights, as declared or else as the rows show."""
    require_choice("weight_kind", kind, get_args(WeightKind))
    fractions = np.flatnonzero(weights % 1)
    if kind == "frequency" and fractions.size:
        raise ValueError(
            f"Frequency weights must be whole numbers, but row {fractions[0]} has {weights[fractions[0]]}."
        )
    return kind == "frequency" or (kind == "auto" and could_be_counts(weights) and is_tabulated(frame, y, weights))


def could_be_counts(weights: Floats) -> bool:
    """Whether they are whole numbers, and it matters which kind they are."""
    return bool(not (weights % 1).any() and (weights > 1).any())


def assumption_note(n_observations: float | None) -> str:
    """What was assumed of whole-number weights: counts of so many observations, or else sampling weights."""
    if n_observations is None:
        return (
            "The weights were treated as sampling weights, so each row is one observation. If they are counts, pass "
            f"{_HOW_TO_SAY.format('frequency')}."
        )
    return (
        f"The weights were treated as counts (frequency weights) of {n_observations:,.0f} observations, since the rows "
        f"are the cells of a contingency table. If they are sampling weights, pass {_HOW_TO_SAY.format('sampling')}."
    )


@dataclass(frozen=True)
class Observations:
    """The rows that were given, or the observations that they count."""

    n_rows: int  # that were given
    weights: Floats
    rows: Ints | None = None  # for counts, the row of each observation
    notes: list[str] = field(default_factory=list)  # what was assumed of whole-number weights
    row_identifiers: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, frame: pd.DataFrame, y: Labels, weights: Floats, kind: WeightKind) -> Self:
        is_counted, matters = are_counts(frame, y, weights, kind), could_be_counts(weights)
        notes = [assumption_note(weights.sum() if is_counted else None)] if kind == "auto" and matters else []
        if not (is_counted and matters):
            return cls(weights.size, weights, notes=notes)
        rows, own_weights = _expansion(weights)
        return cls(weights.size, own_weights, rows, notes, _row_identifiers(frame, y, weights))

    def repeat(self, values: Any) -> Any:
        """Anything that has a value for each row. The names of columns stay as they are."""
        if self.rows is None or np.ndim(values) == 0 or len(values) != self.n_rows:
            return values
        if isinstance(values, np.ndarray):
            return values[self.rows]
        table = values if isinstance(values, pd.Series) else as_pandas(values)
        if table is None:
            return np.asarray(values)[self.rows]
        repeated = table.iloc[self.rows].reset_index(drop=True)
        repeated.attrs[_ROW_IDENTIFIERS] = json.dumps(self.row_identifiers)
        return repeated

    def splits(self, cv: Any) -> Any:
        """Splits that list the rows come to list their observations."""
        if self.rows is None or not isinstance(cv, Iterable):
            return cv
        numbers = np.arange(self.n_rows)
        return [tuple(np.flatnonzero(np.isin(self.rows, numbers[side])) for side in split) for split in cv]
