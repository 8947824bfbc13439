"""What a reader must know about a formula's columns before trusting its estimated error."""

import numpy as np

from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.tables.binning import BinnedTable

#: A column all but copies the target if it alone errs on at most this share of the rows,
_MOST_ERROR = 0.035
#: ... and on at most this share of those that the majority class gets wrong.
_MOST_OF_MAJORITY_ERROR = 0.2


def _own_errors(table: BinnedTable, at: int, labels: Ints, counts: Floats, n_classes: int) -> float:
    """The rows that the majority of their bin gets wrong, and one more for each choice of a class that this takes."""
    n_bins = table.starts[at + 1] - table.starts[at]
    by_bin = sum_by(table.codes[at].astype(np.int64) * n_classes + labels, counts, n_bins * n_classes)
    by_bin = by_bin.reshape(n_bins, n_classes)
    by_bin = by_bin[by_bin.any(axis=1)]
    n_changes = np.count_nonzero(np.diff(by_bin.argmax(axis=1)))
    return float(by_bin.sum() - by_bin.max(axis=1).sum() + n_changes + np.log(len(table.columns)))


def _period(days: Floats) -> str:
    first, last = np.floor([np.nanmin(days), np.nanmax(days)]).astype("datetime64[D]")
    return f"{first} to {last}"


def cautions(read: list[str], binned: BinnedTable, table: Floats, labels: Ints, counts: Floats) -> list[str]:
    """For the columns that a formula reads. ``table`` is the encoded one, and ``counts`` are the rows' weights."""
    totals = sum_by(labels, counts)
    most_errors = min(_MOST_ERROR * totals.sum(), _MOST_OF_MAJORITY_ERROR * (totals.sum() - totals.max()))
    notes, names = [], set(read)
    for at, column in enumerate(binned.columns):
        if column.name not in names:
            continue
        if _own_errors(binned, at, labels, counts, totals.size) <= most_errors:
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
