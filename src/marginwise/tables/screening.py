"""Which columns and levels are learned from."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, sum_by
from marginwise.support.checks import effective_count
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.frames import describe, encode, non_inputs

_ID_NAME = re.compile(r"(?i:^|[^a-z])(?i:id|index|idx|row|rownames?|key|serial|unnamed\W+0)\)?$|[a-z](Id|ID)$")


def unusable(frame: pd.DataFrame, columns: list[Column]) -> dict[str, str]:
    """The columns that describe no row but their own, with the reason."""
    reasons = {}
    for column, dtype in zip(columns, frame.dtypes, strict=True):
        is_named_so = _ID_NAME.search(column.name) is not None
        # Among thousands of measurements, only whole-number types and telling names are worth a look.
        is_suspect = is_named_so or dtype.kind in "iu" or len(columns) < 1000
        may_count = column.kind == "number" and len(columns) > 1 and is_suspect
        if column.kind == "category":
            count, filled = len(column.levels), int(frame[column.name].count())
            words = np.mean([level.count(" ") + 1 for level in column.levels[:1000]]) if count else 0
            if count >= 20 and count > 0.5 * filled and words > 4:
                reasons[column.name] = "it looks like free text"
            elif count >= (5 if is_named_so else 20) and count > 0.9 * filled:
                reasons[column.name] = "it looks like a row identifier"
        elif may_count and _counts_rows(encode(frame, [column])[:, 0], is_named_so):
            reasons[column.name] = "it looks like a row identifier"
    return reasons


def _counts_rows(values: Floats, is_named_so: bool) -> bool:
    """Whether these are whole numbers that never repeat, although chance would have repeated many."""
    if not (np.isfinite(values).all() and np.array_equal(values, values.round())) or values.size < 5:
        return False
    expected_repeats = values.size**2 / (2 * np.ptp(values) + 2)
    return bool((is_named_so or expected_repeats > 12) and pd.unique(values).size == values.size)


def usable_columns(frame: pd.DataFrame) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and the reason for each that is left out, of which a warning tells."""
    columns = describe(frame)
    left_out = unusable(frame, columns) | non_inputs(frame)
    reasons = "; ".join(f"{name!r}, since {reason}" for name, reason in left_out.items())
    if len(left_out) == len(columns):
        raise ValueError(f"No column is left to learn from. Left out: {reasons}.")
    if reasons:
        warnings.warn(f"Left out: {reasons}.", stacklevel=3)
    return [column for column in columns if column.name not in left_out], left_out


def without_rare_levels(
    table: Floats, columns: list[Column], weights: Floats, least_rows: float, most_levels: int
) -> tuple[Floats, list[Column]]:
    """An encoded table and its columns, in which a level with fewer rows than that is unknown."""
    counts = weights * (effective_count(weights) / weights.sum())
    columns = list(columns)
    for at, column in enumerate(columns):
        if column.kind != "category":
            continue
        codes = np.nan_to_num(table[:, at], nan=len(column.levels)).astype(np.int64)
        sizes = sum_by(codes, counts, len(column.levels) + 1)[:-1].round(6)
        is_kept = sizes >= least_rows
        is_kept[np.argsort(-sizes, kind="stable")[most_levels:]] = False
        table[:, at] = np.append(np.where(is_kept, is_kept.cumsum() - 1.0, UNKNOWN), np.nan)[codes]
        levels = tuple(level for level, kept in zip(column.levels, is_kept, strict=True) if kept)
        columns[at] = replace(column, levels=levels, has_rare_levels=bool(sizes[~is_kept].any()))
    return table, columns
