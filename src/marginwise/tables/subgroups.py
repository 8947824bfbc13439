"""Dividing rows by the values of a column that need not be an input: into subgroups, or into periods of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.checks import require_columns
from marginwise.tables.backends import as_pandas
from marginwise.tables.columns import Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.frames import describe, encode
from marginwise.tables.quantiles import round_cuts
from marginwise.tables.value_text import value_text

_MOST_SUBGROUPS = 20
#: A column with more distinct numbers than this is cut at its quartiles.
_MOST_NUMBERS = 10
RARE, MISSING = "(other)", "(missing)"

#: The name of a column of X, or a value for each row.
Values: TypeAlias = str | ArrayLike | pd.Series
#: That, a list of such names, or a frame of such values.
By: TypeAlias = Values | Sequence[str] | pd.DataFrame


@dataclass(frozen=True)
class Subgroups:
    column: str
    names: list[str]
    codes: Ints  # for each row, a place among the names

    def take(self, rows: Ints) -> Self:
        return replace(self, codes=self.codes[rows])


def _are_names(given: By, X: pd.DataFrame) -> bool:
    """A list of text with an entry for each row holds values, unless they all name columns."""
    if not isinstance(given, list | tuple) or not all(isinstance(entry, str) for entry in given):
        return False
    return len(given) != len(X) or all(entry in X.columns for entry in given)


def _as_frame(parameter: str, given: Any, X: pd.DataFrame) -> pd.DataFrame:
    if isinstance(given, str):
        return X[require_columns(parameter, [given], X.columns)]
    if _are_names(given, X):
        return X[require_columns(parameter, dict.fromkeys(given), X.columns)]
    frame = None
    if np.ndim(given) == 1:
        frame = pd.Series(given).to_frame(getattr(given, "name", None) or parameter)
    elif np.ndim(given) == 2:
        frame = as_pandas(given)
    if frame is None or len(frame) != len(X):
        raise ValueError(f"{parameter} must name a column of X, or have one value for each of the {len(X)} rows.")
    return frame.rename(columns=str)


def _named(column: str, names: Sequence[str], codes: Floats, counts: Mask) -> Subgroups:
    """With the rare values together. ``codes`` are places among the names, or NaN."""
    places = np.nan_to_num(codes, nan=len(names)).astype(np.int64)
    sizes = np.bincount(places[counts], minlength=len(names) + 1)[:-1]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_SUBGROUPS]
    kept = np.sort(largest[sizes[largest] >= LEAST_ROWS])
    new_places = np.append(np.full(len(names), kept.size), kept.size + 1)
    new_places[kept] = np.arange(kept.size)
    return Subgroups(column, [*(names[at] for at in kept), RARE, MISSING], new_places[places])


def _subgroups(column: Column, x: Floats, counts: Mask) -> Subgroups:
    if column.kind == "category":
        return _named(column.name, column.levels, x, counts)
    is_known = ~np.isnan(x)
    cuts = np.unique(x[is_known])
    names = [value_text(value, column) for value in cuts[: _MOST_NUMBERS + 1].tolist()]
    if cuts.size > _MOST_NUMBERS:
        cuts = round_cuts(x[is_known], np.ones(np.count_nonzero(is_known)), 4, is_date=column.kind == "date")
        ends = [value_text(cut, column) for cut in cuts.tolist()]
        names = [f"<= {ends[0]}", *(f"> {low}, <= {high}" for low, high in pairwise(ends)), f"> {ends[-1]}"]
    return _named(column.name, names, np.where(is_known, cuts.searchsorted(x), np.nan), counts)


def by_values(by: By | None, X: pd.DataFrame) -> pd.DataFrame | None:
    return None if by is None else _as_frame("by", by, X)


def time_values(time: Values | None, X: pd.DataFrame) -> pd.DataFrame | None:
    if time is None:
        return None
    frame = _as_frame("time", time, X)
    if _are_names(time, X) or frame.shape[1] != 1:
        raise ValueError("time must be the name of one column, or have one value for each row.")
    _require_all_times(frame, frame.isna().to_numpy().ravel())
    return frame


def _require_all_times(frame: pd.DataFrame, is_missing: Mask) -> None:
    if is_missing.any():
        name, row = frame.columns[0], is_missing.argmax()
        raise ValueError(f"The time column {name!r} cannot be ordered: it has a missing value in row {row}.")


def read_subgroups(frame: pd.DataFrame | None, weights: Floats) -> list[Subgroups]:
    """One partition of the rows for each column of `by_values`."""
    if frame is None or frame.columns.empty:
        return []
    columns = describe(frame)
    return [_subgroups(column, x, weights > 0) for column, x in zip(columns, encode(frame, columns).T, strict=True)]


@dataclass(frozen=True)
class Times:
    """Each row's place in time."""

    column: Column
    values: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """From `time_values`."""
        name, given = frame.columns[0], frame.iloc[:, 0]
        if isinstance(given.dtype, pd.PeriodDtype):
            frame = given.dt.start_time.to_frame()
        (column,) = describe(frame)
        if column.kind == "category":
            raise ValueError(
                f"The time column {name!r} cannot be ordered: it holds categories or text. Give dates or numbers."
            )
        values = encode(frame, [column])[:, 0]
        _require_all_times(frame, np.isnan(values))
        return cls(column, values)

    def periods(self, borders: Floats) -> Subgroups:
        """Periods that end at about these shares of the rows, and a last one. Rows of one time stay together."""
        times, places, sizes = np.unique(self.values, return_inverse=True, return_counts=True)
        ends = sizes.cumsum()[:-1] / self.values.size
        lasts = np.unique([np.abs(ends - border).argmin() for border in borders if ends.size]).astype(np.int64)
        names = []
        for first, last in zip(times[np.r_[0, lasts + 1]], times[np.r_[lasts, -1]], strict=True):
            start, end = value_text(first, self.column), value_text(last, self.column)
            names.append(start if first == last else f"{start} to {end}")
        return Subgroups(self.column.name, names, lasts.searchsorted(places))
