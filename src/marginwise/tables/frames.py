"""A raw table as one float matrix: numbers as they are, categories as codes, gaps as NaN."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from datetime import date
from numbers import Integral, Number
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from marginwise.support.arrays import Floats
from marginwise.tables.matrices import feature_names

#: The code of a level that is rare, or was not seen in training.
RARE = -1.0
#: Numbers are clipped to this size, so that a product of two stays finite.
LARGEST = 1e100
MAX_COLUMNS = 1_000_000

_ID_NAME = re.compile(r"(?i:^|[^a-z])(?i:id|index|idx|row|rownames?|key|serial|unnamed\W+0)\)?$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Column:
    """How one input column is read. A date is the number of days since 1970."""

    name: str
    kind: Literal["number", "date", "category"]
    levels: tuple[str, ...] = ()
    has_gaps: bool = False


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """X as a frame with distinct text names, and whether they say more than the columns' positions."""
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported here. SparseSVCCV takes sparse matrices.")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False), copy=False)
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
        elif may_count and _counts_rows(_numbers(frame[column.name], column), is_named_so):
            reasons[column.name] = "it looks like a row identifier"
    return reasons


def _counts_rows(values: Floats, is_named_so: bool) -> bool:
    """Whether these are whole numbers that never repeat, although chance would have repeated many."""
    if not (np.isfinite(values).all() and np.array_equal(values, values.round())) or values.size < 5:
        return False
    expected_repeats = values.size**2 / (2 * np.ptp(values) + 2)
    return bool((is_named_so or expected_repeats > 12) and pd.unique(values).size == values.size)


def _numbers(values: pd.Series, column: Column) -> Floats:
    if column.kind == "date":
        if values.dtype.kind in "biuf" and values.notna().any():
            raise ValueError(f"Column {column.name!r} held dates in training, and now holds numbers.")
        converted = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")
    else:
        converted = values if values.dtype.kind == "m" else pd.to_numeric(values, errors="coerce")
    if converted.dtype.kind == "m":
        converted = converted.dt.total_seconds() / 86400
    lost = converted.isna() & values.notna()
    if lost.any() or (column.kind == "number" and values.dtype.kind == "M"):
        value = values.iloc[int(lost.argmax())]
        raise ValueError(f"Column {column.name!r} held {column.kind}s in training, and now holds {value!r}.")
    return np.asarray(converted.to_numpy(dtype=np.float64, na_value=np.nan))


def _codes(values: pd.Series, column: Column) -> Floats:
    positions, distinct = pd.factorize(values)
    known = {level: float(code) for code, level in enumerate(column.levels)}
    return np.array([known.get(level_text(value), RARE) for value in distinct] + [np.nan])[positions]


def encode(frame: pd.DataFrame, columns: list[Column]) -> Floats:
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
        table = np.empty(frame.shape)
        table[:, is_plain] = frame.loc[:, is_plain].to_numpy(dtype=np.float64)
        for at in np.flatnonzero(~is_plain):
            convert = _codes if columns[at].kind == "category" else _numbers
            table[:, at] = convert(frame[names[at]], columns[at])
    if np.isinf(table).any():
        row, at = np.argwhere(np.isinf(table))[0]
        raise ValueError(f"Column {names[at]!r} has an infinite value (inf) in row {row}.")
    return np.asarray(table)


def surprises(table: Floats, columns: list[Column]) -> Counter[str]:
    """How many values of a kind that training never saw each column has."""
    counts: Counter[str] = Counter()
    for column, gaps, at in zip(columns, np.isnan(table).sum(axis=0), range(len(columns)), strict=True):
        if not column.has_gaps:
            counts[f"gaps in {column.name!r}"] = int(gaps)
        if column.kind == "category":
            counts[f"new levels in {column.name!r}"] = int(np.count_nonzero(table[:, at] == RARE))
    return +counts


def surprise_note(counts: Counter[str]) -> str:
    kinds = "; ".join(f"{kind}: {count:,}" for kind, count in counts.most_common(10))
    return (
        f"{counts.total():,} of the values are of a kind not seen in training ({kinds}). Each was read as a rare "
        "level, or else as its column's typical value."
    )


class TableReader:
    """For estimators that take raw tables: columns are matched by name if both tables have names."""

    n_features_in_: int

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        frame, is_named = as_frame(X)
        if reset:
            if not frame.shape[1]:
                raise ValueError("X has no columns.")
            self.n_features_in_ = frame.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if is_named:
                self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
            return frame
        if is_named and (hasattr(self, "feature_names_in_") or set(frame.columns) <= set(feature_names(self))):
            return frame
        if isinstance(X, pd.DataFrame) and set(frame.columns) == set(feature_names(self)):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. Only a data frame with named columns may have fewer."
            )
        return frame.set_axis(feature_names(self), axis=1)

    def _new_table(self, X: Any, columns: list[Column]) -> Floats:
        """Encode rows to predict or transform, with one warning for the values that training never saw."""
        table = encode(self._frame(X, reset=False), columns)
        if counts := surprises(table, columns):
            warnings.warn(surprise_note(counts), stacklevel=4)
        return table

    def _usable_columns(self, frame: pd.DataFrame) -> list[Column]:
        """Describe the columns, and leave out identifiers and free text with a note."""
        columns = describe(frame)
        self.left_out_ = unusable(frame, columns)
        reasons = "; ".join(f"{name!r}, since {reason}" for name, reason in self.left_out_.items())
        if len(self.left_out_) == len(columns):
            raise ValueError(f"No column is left to learn from. Left out: {reasons}.")
        if reasons:
            warnings.warn(f"Left out: {reasons}.", stacklevel=3)
        return [column for column in columns if column.name not in self.left_out_]
