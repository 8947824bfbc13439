"""What a reader must know about a formula's columns before trusting its estimated error."""

import numpy as np

from marginwise.support.arrays import Floats, Ints, Labels, sum_by
from marginwise.support.text import counted
from marginwise.tables.binning import BinnedTable

#: A column all but copies the target if it alone errs on at most this share of the rows,
_MOST_ERROR = 0.035
#: ... and on at most this share of those that the majority class gets wrong.
_MOST_OF_MAJORITY_ERROR = 0.2
#: For a number, it leaves at most this share of the variance.
_MOST_VARIANCE = 0.01
#: The mean of a number is in the hands of a few rows if this share of them has half of the squared deviations.
_FEW_ROWS = 0.002


def _own_errors(table: BinnedTable, at: int, labels: Ints, counts: Floats, n_classes: int) -> float:
    """The rows that the majority of their bin gets wrong, and one more for each choice of a class that this takes."""
    n_bins = table.starts[at + 1] - table.starts[at]
    by_bin = sum_by(table.codes[at].astype(np.int64) * n_classes + labels, counts, n_bins * n_classes)
    by_bin = by_bin.reshape(n_bins, n_classes)
    by_bin = by_bin[by_bin.any(axis=1)]
    n_changes = np.count_nonzero(np.diff(by_bin.argmax(axis=1)))
    return float(by_bin.sum() - by_bin.max(axis=1).sum() + n_changes + np.log(len(table.columns)))


def _gives_target(table: BinnedTable, at: int, labels: Labels, counts: Floats) -> bool:
    if labels.dtype.kind != "f":
        totals = sum_by(labels, counts)
        most_errors = min(_MOST_ERROR * totals.sum(), _MOST_OF_MAJORITY_ERROR * (totals.sum() - totals.max()))
        return bool(_own_errors(table, at, labels, counts, totals.size) <= most_errors)
    codes, centred = table.codes[at], labels - np.average(labels, weights=counts)
    sizes = sum_by(codes, counts)
    within = counts @ (centred - (sum_by(codes, counts * centred) / np.maximum(sizes, 1e-300))[codes]) ** 2
    free_rows = counts.sum() - np.count_nonzero(sizes)
    return bool(within < _MOST_VARIANCE * free_rows * np.average(centred**2, weights=counts))


def wild_targets(targets: Floats, counts: Floats) -> list[str]:
    """For the squared loss, whose ``targets`` are centred."""
    squares = np.sort(counts * targets**2)[::-1]
    n_wild = int(squares.cumsum().searchsorted(squares.sum() / 2)) + 1
    if targets.size < 50 or n_wild > max(1, _FEW_ROWS * targets.size):
        return []
    return [
        f"Half of the target's variance comes from {counted(n_wild, 'row')}, which the squared loss will follow. If "
        "such values are errors, mend them, or use the loss 'huber'."
    ]


def _period(days: Floats) -> str:
    first, last = np.floor([np.nanmin(days), np.nanmax(days)]).astype("datetime64[D]")
    return f"{first} to {last}"


def cautions(read: list[str], binned: BinnedTable, table: Floats, labels: Labels, counts: Floats) -> list[str]:
    """For the columns that a formula reads. ``table`` is the encoded one, and ``counts`` are the rows' weights."""
    notes, names = [], set(read)
    for at, column in enumerate(binned.columns):
        if column.name not in names:
            continue
        if _gives_target(binned, at, labels, counts):
            notes.append(
                f"{column.name!r} alone all but gives the target. If it is only known afterwards, leave it out: "
                "the estimated error will not hold without it."
            )
        if column.kind == "date":
            notes.append(
                f"The formula reads the calendar date {column.name!r}, so the estimated error holds only for dates "
                f"from {_period(table[counts > 0, at])}. For later rows, give the time since that date instead."
            )
    return notes
