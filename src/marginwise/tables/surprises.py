"""Counting the values of a kind that training never saw, and warning of them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from marginwise.support.arrays import Floats
from marginwise.support.warning import warn_caller
from marginwise.tables.columns import UNKNOWN, Column


def surprises(table: Floats, columns: Sequence[Column]) -> Counter[str]:
    """How many values of a kind that training never saw each column has."""
    counts: Counter[str] = Counter()
    missing, unknown = np.isnan(table).sum(axis=0).tolist(), (table == UNKNOWN).sum(axis=0).tolist()
    for column, n_missing, n_unknown in zip(columns, missing, unknown, strict=True):
        if n_missing and not column.has_gaps:
            counts[f"missing values in {column.name!r}"] = n_missing
        if n_unknown and column.kind == "category":
            counts[f"{'rare or ' * column.has_rare_levels}new levels in {column.name!r}"] = n_unknown
    return counts


def surprise_note(counts: Counter[str]) -> str:
    kinds = "; ".join(f"{kind}: {count:,}" for kind, count in counts.most_common(10))
    return (
        f"{counts.total():,} of the values are of a kind not seen in training ({kinds}). Each was given its column's "
        "default effect."
    )


def warn_of_surprises(table: Floats, columns: Sequence[Column]) -> None:
    if counts := surprises(table, columns):
        warn_caller(surprise_note(counts))
