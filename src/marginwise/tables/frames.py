"""A data frame or an array as one float matrix: numbers as they are, categories as codes, missing values as NaN."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral
from typing import get_args

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Labels, Table
from marginwise.support.checks import require_choice
from marginwise.support.text import number_text
from marginwise.support.warning import warn_caller
from marginwise.tables.backends import as_pandas, double_matrix, frame_of, is_plain_number, plain_values
from marginwise.tables.cells import Cells
from marginwise.tables.columns import MAX_COLUMNS, Column, DateOrder, Decimal, LetterCase, Notation
from marginwise.tables.conventions import Conventions
from marginwise.tables.kinds import why_no_input
from marginwise.tables.parts import is_part, row_places
from marginwise.tables.reading import Typed, encoded_column, learn_columns
from marginwise.tables.sentinels import Sentinels, find_sentinels, keep_sentinels_of, kept_columns, sentinel_note

#: The key in ``DataFrame.attrs`` that says how typed columns were written. It holds JSON text, since pandas copies
#: the attributes at every step and writes them to Parquet.
_NOTATIONS = "marginwise.notations"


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
    frame = as_pandas(X)
    if frame is None and isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        frame = pd.DataFrame(X)
    X = pd.DataFrame(_as_array(X), copy=False) if frame is None else frame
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
    return X.set_axis(text_names(X), axis=1), not X.columns.equals(pd.RangeIndex(X.shape[1]))


def text_names(frame: pd.DataFrame) -> list[str]:
    """The column numbered 3 is called ``x3``."""
    return [f"x{name}" if isinstance(name, Integral) else str(name) for name in frame.columns]


def _notations(frame: pd.DataFrame) -> dict[str, Notation]:
    noted = json.loads(frame.attrs.get(_NOTATIONS, "{}"))
    return {name: Notation(**{**fields, "missing": tuple(fields["missing"])}) for name, fields in noted.items()}


def _note(frame: pd.DataFrame, notations: Mapping[str, Notation]) -> None:
    if stored := {name: asdict(notation) for name, notation in notations.items() if notation != Notation()}:
        frame.attrs[_NOTATIONS] = json.dumps(stored)


def typed_frame(columns: Sequence[Column], values: Sequence[Typed], n_rows: int) -> pd.DataFrame:
    """A frame of columns that have been read, which remembers how they were written."""
    frame = frame_of(list(values)) if columns else pd.DataFrame(index=pd.RangeIndex(n_rows))
    frame.columns = pd.Index([column.name for column in columns])
    _note(frame, {column.name: column.notation for column in columns})
    return frame


def _cells(frame: pd.DataFrame, name: str, missing: tuple[str, ...] = (), *, is_coded: bool = False) -> Cells:
    values = plain_values(frame[name])
    is_coded = is_coded or isinstance(values, pd.Categorical)
    return Cells(name, values, missing, is_coded=is_coded, lines=row_places(frame) if is_part(frame) else None)


def read_columns(
    X: Table,
    columns: Collection[str] | None = None,
    *,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    letter_case: LetterCase | None = None,
    missing: Collection[str] = (),
    categorical: Collection[str] = (),
    keep_sentinels: bool = False,
) -> pd.DataFrame:
    """Parse a table's text columns as ``fit`` would, with options that resolve ambiguous formats.

    The options are those of the command line. The result remembers them, so a model that is fitted on it reads
    new text in the same way.

    Parameters
    ----------
    X : data frame or array
    columns : collection of str, optional
        The columns to read; by default all. The others stay as they are.
    decimal : {"point", "comma"}, optional
    dates : {"dmy", "mdy", "ymd"}, optional
    letter_case : {"keep", "ignore"}, optional
        Whether ``Aa`` and ``AA`` are two levels.
    missing : collection of str, optional
        Further markers of a missing value, like pandas' ``na_values``. A number matches by value, in any spelling.
    categorical : collection of str, optional
        Columns to treat as categorical, even if they look numeric.
    keep_sentinels : bool, default=False
        Treat every number as a real value. Otherwise ``fit`` reads a repeated value far from all others, such as -999,
        as a missing value, and refuses one in a numeric target.

    Returns
    -------
    DataFrame
        With floats, dates, durations and categoricals in place of text.

    Examples
    --------
    >>> table = pd.DataFrame({"joined": ["01/02/2024", "03/04/2024"], "rate": ["12%", "7.5%"]})
    >>> read_columns(table, dates="dmy")
          joined   rate
    0 2024-02-01  0.120
    1 2024-04-03  0.075
    """
    require_choice("decimal", decimal, get_args(Decimal), optional=True)
    require_choice("dates", dates, get_args(DateOrder), optional=True)
    require_choice("letter_case", letter_case, get_args(LetterCase), optional=True)
    if any(isinstance(names, str) for names in (columns, missing, categorical)):
        raise TypeError("columns, missing and categorical each take a list, not a string.")
    frame = as_frame(X)[0].copy(deep=False)
    names = list(frame.columns) if columns is None else list(dict.fromkeys([*columns, *categorical]))
    if absent := [name for name in [*names, *categorical] if name not in frame.columns]:
        raise ValueError(f"X has no column {absent[0]!r}.")
    given = Notation("", decimal, dates, letter_case, tuple(map(str, missing)))
    table = [_cells(frame, name, given.missing, is_coded=name in categorical) for name in names]
    notations = _notations(frame)
    for column, values in learn_columns(table, Conventions(given, point_is_usual=True)):
        frame[column.name] = values
        if column.notation != Notation():
            notations[column.name] = column.notation
    _note(frame, notations)
    if keep_sentinels:
        keep_sentinels_of(frame, names)
    return frame


def _stored_sentinels(numbers: pd.DataFrame) -> dict[str, Sentinels]:
    """The columns of each type are searched together, which spares converting them."""
    found: dict[str, Sentinels] = {}
    dtypes = numbers.dtypes.to_numpy()
    for dtype in dict.fromkeys(dtypes):
        block = numbers.loc[:, dtypes == dtype]
        found |= {block.columns[at]: own for at, own in find_sentinels(block.to_numpy()).items()}
    return found


def _with_sentinels(column: Column, sentinels: Sentinels) -> Column:
    missing = (*column.notation.missing, *map(number_text, sentinels))
    return replace(column, has_gaps=True, notation=replace(column.notation, missing=missing))


def describe(frame: pd.DataFrame) -> list[Column]:
    """How to read each column. A sentinel joins its column's codes for a missing value, with a warning."""
    notations = _notations(frame)
    is_plain = np.array([is_plain_number(dtype) for dtype in frame.dtypes], dtype=np.bool_)
    numbers = frame if is_plain.all() else frame.loc[:, is_plain]
    has_missing, plain = np.asarray(numbers.isna().to_numpy().any(axis=0)), Notation()
    columns = {
        str(name): Column(str(name), "number", (), is_incomplete, notation=notations.get(str(name), plain))
        for name, is_incomplete in zip(numbers.columns.tolist(), has_missing.tolist(), strict=True)
    }
    names, sentinels = frame.columns[~is_plain].tolist(), _stored_sentinels(numbers)
    # Levels that were told apart by their letter case stay apart, which only their own notation can say.
    for letter_case in (None, "keep", "ignore"):
        table = [_cells(frame, name) for name in names if notations.get(name, plain).letter_case == letter_case]
        for column, values in learn_columns(table, Conventions(Notation(letter_case=letter_case), point_is_usual=True)):
            columns[column.name] = replace(column, notation=notations.get(column.name, column.notation))
            if column.kind == "number" and not column.is_duration:
                sentinels[column.name] = find_sentinels(np.asarray(values)[:, None]).get(0, {})
    kept = set(kept_columns(frame))
    if found := {name: sentinels[name] for name in frame.columns if sentinels.get(name) and name not in kept}:
        warn_caller(sentinel_note(found, are_counted=not is_part(frame)))
        columns |= {name: _with_sentinels(columns[name], own) for name, own in found.items()}
    return [columns[name] for name in frame.columns]


def non_inputs(frame: pd.DataFrame) -> dict[str, str]:
    """The columns that can never be learned from, with the reason."""
    no_values = np.empty(0)
    reasons = {
        name: why_no_input(name, plain_values(frame[name]) if dtype.kind in "OV" else no_values)
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _require_fractions(values: Floats, cells: Cells) -> None:
    """A bare 13.1 in a column of per cents could be 13.1% or 1310%."""
    is_large = np.abs(values) > 1
    if is_large.any() and not isinstance(cells.distinct[cells.codes[is_large.argmax()]], str | bytes):
        raise ValueError(
            f"{cells.title} was written with % in training, and now holds the bare number "
            f"{cells.where(cells.codes[is_large.argmax()])}. Write it with %, as in training."
        )


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> Floats:
    """The named columns of the frame, as (rows, columns). The result may be the frame's own memory."""
    names = [column.name for column in columns]
    absent = [name for name in names if name not in frame.columns]
    if absent:
        raise ValueError(f"X lacks {len(absent)} of the columns that the model uses: {str(absent[:10])[1:-1]}.")
    frame = frame if frame.columns.tolist() == names else frame[names]
    if all(column.is_bare_number for column in columns) and all(map(is_plain_number, frame.dtypes)):
        table = double_matrix(frame)
        if np.isinf(table).any():
            row, at = np.argwhere(np.isinf(table))[0]
            raise ValueError(f"Column {names[at]!r} has an infinite value (inf) in row {row_places(frame)[row]}.")
        return table
    table, notations = np.empty(frame.shape, order="F"), _notations(frame)
    for at, column in enumerate(columns):
        cells = _cells(frame, column.name, column.notation.missing)
        table[:, at] = encoded_column(cells, column, Conventions(column.notation, point_is_usual=True))
        if column.notation.unit == "%" and notations.get(column.name, Notation()).unit != "%":
            _require_fractions(table[:, at], cells)
    return table
