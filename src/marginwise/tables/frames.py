"""A raw table as one float matrix: numbers as they are, categories as codes, gaps as NaN."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from datetime import date
from numbers import Integral, Number
from typing import Any

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Labels, Table
from marginwise.tables.columns import MAX_COLUMNS, SECONDS_PER_DAY, UNKNOWN, Column


def _as_array(X: Table) -> Labels:
    array = np.asarray(X)
    if isinstance(X, list | tuple) and array.dtype.kind == "U":  # NumPy would turn the numbers among text into text.
        array = np.array(X, dtype=object)
    if array.ndim != 2:
        raise ValueError(f"X must have rows and columns; got shape {array.shape}. Reshape your data to two dimensions.")
    if not array.shape[1]:
        raise ValueError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def as_frame(X: Table) -> tuple[pd.DataFrame, bool]:
    """X as a frame with distinct text names, and whether they say more than the columns' positions."""
    if hasattr(X, "tocsr"):
        raise TypeError("Sparse input is not supported here. SparseSVCCV takes sparse matrices.")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(_as_array(X), copy=False)
    if not len(X):
        raise ValueError("X has no rows.")
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns, above the limit of {MAX_COLUMNS:,}.")
    if X.columns.has_duplicates:
        raise ValueError(f"X has more than one column named {X.columns[X.columns.duplicated()][0]!r}.")
    if all(isinstance(name, str) for name in X.columns):
        return X, True
    if any(isinstance(name, str) for name in X.columns):
        raise TypeError("X's column names mix text with other types. Use X.columns = X.columns.astype(str).")
    names = [f"x{name}" if isinstance(name, Integral) else str(name) for name in X.columns]
    return X.set_axis(names, axis=1), X.columns.tolist() != list(range(X.shape[1]))


def level_text(value: Any) -> str:
    """A level's name. 1 and 1.0 are one level, since a gap turns a column of integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _describe(name: str, values: pd.Series) -> Column:
    has_gaps = bool(values.isna().any())
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    if values.dtype.kind in "biufm":
        return Column(name, "number", (), has_gaps)
    present = values.dropna()
    if values.dtype == object:
        for kind in set(map(type, present)):
            if not issubclass(kind, str | Number | np.generic | date | pd.Interval):
                raise TypeError(f"Column {name!r}: each argument must be a string or a number, not {kind.__name__}.")
    if values.dtype.kind == "M" or pd.api.types.infer_dtype(present) in ("date", "datetime"):
        return Column(name, "date", (), has_gaps)
    distinct = pd.Series(present.unique(), dtype=object)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        is_number = pd.to_numeric(distinct, errors="coerce").notna()
        is_code = distinct.map(lambda value: isinstance(value, str) and re.match(r"0\d", value) is not None)
        if is_number.all() and not is_code.any():
            return Column(name, "number", (), has_gaps)
        if is_number.sum() >= 10 and is_number.mean() >= 0.8 and not is_code.any():
            raise ValueError(
                f"Column {name!r} holds numbers and also text such as {distinct[~is_number].iloc[0]!r}. Replace "
                "the text by a number or a gap, or make the column categorical with astype('category')."
            )
    return Column(name, "category", tuple(sorted(set(map(level_text, distinct)))), has_gaps)


def describe(frame: pd.DataFrame) -> list[Column]:
    """How to read each column."""
    is_plain = [_is_plain_number(dtype) for dtype in frame.dtypes]
    gaps = iter(frame.loc[:, is_plain].isna().any().tolist())
    return [
        Column(name, "number", (), next(gaps)) if plain else _describe(name, frame[name])
        for name, plain in zip(frame.columns, is_plain, strict=True)
    ]


def _numbers(values: pd.Series, column: Column) -> Floats:
    if column.kind == "date":
        if values.dtype.kind in "biuf" and values.notna().any():
            raise ValueError(f"Column {column.name!r} held dates in training, and now holds numbers.")
        converted = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")
    else:
        converted = values if values.dtype.kind == "m" else pd.to_numeric(values, errors="coerce")
    if converted.dtype.kind == "m":
        converted = converted.dt.total_seconds() / SECONDS_PER_DAY
    lost = converted.isna() & values.notna()
    if lost.any() or (column.kind == "number" and values.dtype.kind == "M"):
        value = values.iloc[int(lost.argmax())]
        raise ValueError(f"Column {column.name!r} held {column.kind}s in training, and now holds {value!r}.")
    return np.asarray(converted.to_numpy(dtype=np.float64, na_value=np.nan))


def _codes(values: pd.Series, column: Column) -> Floats:
    positions, distinct = pd.factorize(values)
    known = {level: float(code) for code, level in enumerate(column.levels)}
    return np.array([known.get(level_text(value), UNKNOWN) for value in distinct] + [np.nan])[positions]


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> Floats:
    """The named columns of the frame, as (rows, columns). The result may be the frame's own memory."""
    names = [column.name for column in columns]
    absent = [name for name in names if name not in frame.columns]
    if absent:
        raise ValueError(f"X lacks {len(absent)} of the columns that the model reads: {str(absent[:10])[1:-1]}.")
    frame = frame if frame.columns.tolist() == names else frame[names]
    is_plain = np.array(
        [c.kind == "number" and _is_plain_number(dtype) for c, dtype in zip(columns, frame.dtypes, strict=True)], bool
    )
    if is_plain.all():
        table = frame.to_numpy(dtype=np.float64)
    else:
        table = np.empty(frame.shape, order="F")
        table[:, is_plain] = frame.loc[:, is_plain].to_numpy(dtype=np.float64)
        for at in np.flatnonzero(~is_plain):
            convert = _codes if columns[at].kind == "category" else _numbers
            table[:, at] = convert(frame[names[at]], columns[at])
    if np.isinf(table).any():
        row, at = np.argwhere(np.isinf(table))[0]
        raise ValueError(f"Column {names[at]!r} has an infinite value (inf) in row {row}.")
    return np.asarray(table)


def surprises(table: Floats, columns: Sequence[Column]) -> Counter[str]:
    """How many values of a kind that training never saw each column has."""
    counts: Counter[str] = Counter()
    for column, gaps, at in zip(columns, np.isnan(table).sum(axis=0), range(len(columns)), strict=True):
        if not column.has_gaps:
            counts[f"gaps in {column.name!r}"] = int(gaps)
        if column.kind == "category":
            counts[f"{'rare or ' * column.has_rare_levels}new levels in {column.name!r}"] = int(
                np.count_nonzero(table[:, at] == UNKNOWN)
            )
    return +counts


def surprise_note(counts: Counter[str]) -> str:
    kinds = "; ".join(f"{kind}: {count:,}" for kind, count in counts.most_common(10))
    return (
        f"{counts.total():,} of the values are of a kind not seen in training ({kinds}). Each was given its "
        "column's usual effect."
    )


def warn_of_surprises(table: Floats, columns: Sequence[Column]) -> None:
    if counts := surprises(table, columns):
        warnings.warn(surprise_note(counts), stacklevel=4)
