"""Parsing many lines of delimited text at once, with pandas' compiled parser.

That parser pads short rows and forgives stray quotation marks, and it drops the zeros in front of a code. So a block
is first checked, on its bytes, to be a plain rectangle of fields.
"""

import io
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marginwise.readers.sheets import Request
from marginwise.support.arrays import Ints
from marginwise.tables.cells import Factorized, Values

_QUOTE, _SPACE, _RETURN, _NEWLINE, _ZERO, _NINE = b'" \r\n09'
#: A column with a rarer word for a gap is read as text, which gives the same values more slowly.
_COMMON_GAPS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", ".", "-", "#N/A")
#: The parser sets up gaps column by column. Beyond this many, a second pass for the text columns is faster.
_MANY_COLUMNS = 200
#: No number is written with it.
_NO_MARK = "\x01"


def _has_plain_quotes(text: NDArray[np.uint8], quotes: Ints, delimiter: int) -> bool:
    """Whether each quotation mark opens a field, closes one, or is doubled inside one."""
    # The block ends with a line break, so that is what stands before its first byte.
    before, after = text[quotes[::2] - 1], text[quotes[1::2] + 1]
    borders = [delimiter, _NEWLINE, _QUOTE]
    return bool(
        before.size == after.size and np.isin(before, borders).all() and np.isin(after, [*borders, _RETURN]).all()
    )


def field_ends(data: bytes, delimiter: str, width: int) -> Ints | None:
    """Where each field ends, (rows, width), or None if some row has another number of fields or an odd quote."""
    text = np.frombuffer(data, np.uint8)
    is_break = text == _NEWLINE
    ends = np.flatnonzero(is_break | (text == ord(delimiter)))
    if b'"' in data:
        is_quote = text == _QUOTE
        if not _has_plain_quotes(text, np.flatnonzero(is_quote), ord(delimiter)):
            return None
        ends = ends[~np.logical_xor.accumulate(is_quote)[ends]]
    if ends.size % width:
        return None
    rows = ends.reshape(-1, width)
    is_rectangle = is_break[rows[:, -1]].all() and np.count_nonzero(is_break[ends]) == len(rows)
    return rows if is_rectangle else None


def has_one_row_a_line(data: bytes, delimiter: str, ends: Ints) -> bool:
    """Whether no row is empty, and none is broken over lines."""
    text = np.frombuffer(data, np.uint8)
    if np.count_nonzero(text == _NEWLINE) != len(ends):
        return False
    if b"\r" in data and np.count_nonzero(text == _RETURN) != np.count_nonzero(text[ends[:, -1] - 1] == _RETURN):
        return False
    starts, nothing = np.append(0, ends[:-1, -1] + 1), b' \t\r\n"`\xc2\xa0' + delimiter.encode()
    second_bytes = text[np.minimum(starts + 1, text.size - 1)]
    may_be_empty = np.isin(text[starts], list(nothing)) & (
        (text[starts] != _QUOTE) | np.isin(second_bytes, list(nothing))
    )
    return all(
        data[start:end].strip(nothing) for start, end in zip(starts[may_be_empty], ends[may_be_empty, -1], strict=True)
    )


def _zero_padded_places(data: bytes, ends: Ints) -> set[int]:
    """The columns in which some field starts with a zero and then another digit."""
    text = np.frombuffer(data, np.uint8)
    starts = np.zeros(ends.size, dtype=np.int64)
    np.add(ends.ravel()[:-1], 1, out=starts[1:])
    first = text.take(starts)
    indented = np.flatnonzero((first == _QUOTE) | (first == _SPACE))
    starts[indented] += 1
    first[indented] = text[starts[indented]]
    fields = np.flatnonzero(first == _ZERO)
    second = text[starts[fields] + 1]
    return set(np.unique(fields[(second >= _ZERO) & (second <= _NINE)] % ends.shape[1]).tolist())


def _texts(frame: pd.DataFrame, places: Collection[int]) -> dict[int, Values]:
    factorized = {at: pd.factorize(frame[at].to_numpy()) for at in places}
    return {at: Factorized(codes.astype(np.int32), distinct) for at, (codes, distinct) in factorized.items()}


class BlockParser:
    """Parses one block after another, and remembers which columns have shown something else than plain numbers."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._numbers = set(request.may_be_numbers)

    def _parse(self, data: bytes, delimiter: str, places: Collection[int]) -> pd.DataFrame:
        names = {at: str(at) for at in sorted(places)}
        types = {names[at]: "object" for at in places if at not in self._numbers}
        gaps = [*_COMMON_GAPS, *self._request.missing]
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=delimiter,
            header=None,
            names=list(names.values()),
            usecols=list(names),
            dtype=types or None,
            na_values={names[at]: gaps for at in places if at in self._numbers} if types else gaps,
            keep_default_na=False,
            decimal=self._request.decimal_mark or _NO_MARK,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            engine="c",
        )
        return frame.set_axis(list(names), axis=1)

    def columns(self, data: bytes, delimiter: str, ends: Ints) -> dict[int, Values]:
        """The requested columns of a block whose fields have these ``ends``."""
        places = set(self._request.places)
        at_first = self._numbers if len(self._numbers) > _MANY_COLUMNS else places
        if not at_first:
            return {}
        frame = self._parse(data, delimiter, at_first)
        columns = _texts(frame, at_first - self._numbers)
        is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=np.bool_)
        parsed, padded = frame.loc[:, is_number], _zero_padded_places(data, ends)
        for at, values in zip(map(int, parsed.columns), parsed.to_numpy(dtype=np.float64).T, strict=True):
            if at not in padded or (values > np.floor(values)).any():
                columns[at] = values
        if others := places - set(columns):
            self._numbers -= others
            columns |= _texts(self._parse(data, delimiter, others), others)
        return columns
