"""Which levels of a category have enough rows to be learned from."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from marginwise.support.arrays import Floats, sum_by
from marginwise.tables.columns import UNKNOWN, Column


def without_rare_levels(
    table: Floats,
    columns: list[Column],
    counts: Floats,
    least_rows: float,
    most_levels: int,
    ordered: Collection[str] = (),
) -> tuple[Floats, list[Column]]:
    """An encoded table and its columns, in which a level with fewer rows than that is unknown.

    Each row stands for so many ``counts``.

    The ``ordered`` columns keep all their levels, or a rare one would lose its place in the order.
    """
    columns = list(columns)
    for at, column in enumerate(columns):
        if column.kind != "category" or (column.name in ordered and len(column.levels) <= most_levels):
            continue
        codes = np.nan_to_num(table[:, at], nan=len(column.levels)).astype(np.int64)
        sizes = sum_by(codes, counts, len(column.levels) + 1)[:-1].round(6)
        n_rows = sum_by(codes, counts > 0, sizes.size + 1)[:-1]
        is_kept = np.minimum(sizes, n_rows) >= least_rows  # A weight does not hide a person.
        is_kept[np.argsort(-sizes, kind="stable")[most_levels:]] = False
        table[:, at] = np.append(np.where(is_kept, is_kept.cumsum() - 1.0, UNKNOWN), np.nan)[codes]
        levels = tuple(level for level, kept in zip(column.levels, is_kept, strict=True) if kept)
        columns[at] = replace(column, levels=levels, has_rare_levels=bool(sizes[~is_kept].any()))
    return table, columns
