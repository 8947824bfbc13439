"""Parsing many lines of delimited text at once, with pandas' compiled parser.

That parser pads short rows and forgives stray quotation marks, and it drops the zeros in front of a code. So a block
is first checked, on its bytes, to be a plain rectangle of fields.
"""

import io
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype

from marginwise.readers.sheets import Request
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.tables.cells import Factorized, Values

_QUOTE, _SPACE, _RETURN, _NEWLINE, _ZERO, _NINE = b'" \r\n09'
#: A column with a rarer word for a missing value is read as text, which gives the same values more slowly.
_COMMON_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", ".", "-", "#N/A")
#: The parser sets up missing values by column. Beyond this many, a second pass for the text columns is faster.
_MANY_COLUMNS = 200
#: A column of measurements mostly shows a fraction within this many rows.
_FEW_ROWS = 100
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
    is_end = text == ord(delimiter)
    if b'"' in data:
        is_quote = text == _QUOTE
        if not _has_plain_quotes(text, np.flatnonzero(is_quote), ord(delimiter)):
            return None
        is_outside = ~np.logical_xor.accumulate(is_quote)
        is_break &= is_outside
        is_end &= is_outside
    is_end |= is_break
    ends = np.flatnonzero(is_end)
    is_rectangle = ends.size == width * np.count_nonzero(is_break) and is_break[ends[width - 1 :: width]].all()
    return ends.reshape(-1, width) if is_rectangle else None


def _row_starts(ends: Ints) -> Ints:
    return np.append(0, ends[:-1, -1] + 1)


def has_one_row_a_line(data: bytes, delimiter: str, ends: Ints) -> bool:
    """Whether no row is empty, and none is broken over lines."""
    text = np.frombuffer(data, np.uint8)
    if b'"' in data and np.count_nonzero(text == _NEWLINE) != len(ends):
        return False
    if b"\r" in data and np.count_nonzero(text == _RETURN) != np.count_nonzero(text[ends[:, -1] - 1] == _RETURN):
        return False
    starts, nothing = _row_starts(ends), b' \t\r\n"`\xc2\xa0' + delimiter.encode()
    is_nothing = np.isin(np.arange(256), list(nothing))
    rows = np.flatnonzero(is_nothing[text[starts]])  # Only these may be empty.
    second_bytes = text.take(starts[rows] + 1, mode="clip")
    rows = rows[(text[starts[rows]] != _QUOTE) | is_nothing[second_bytes]]
    return all(data[start:end].strip(nothing) for start, end in zip(starts[rows], ends[rows, -1], strict=True))


def _has_indented_field(data: bytes, ends: Ints) -> bool:
    """Without one the parser need not skip spaces, which makes it a quarter faster."""
    if b" " not in data:
        return False
    after_ends = np.frombuffer(data, np.uint8, offset=1).take(ends.ravel()[:-1])
    return data.startswith(b" ") or bool((after_ends == _SPACE).any())


def _is_zero_padded(data: bytes, ends: Ints, places: Ints) -> Mask:
    """For each of these columns, whether some field starts with a zero and then another digit."""
    text = np.frombuffer(data, np.uint8)
    starts = ends[:, places - 1] + 1
    starts[:, places == 0] = _row_starts(ends)[:, None]
    first = text[starts]
    starts += (first == _QUOTE) | (first == _SPACE)
    second = text.take(starts + 1, mode="clip")
    return np.asarray(((text[starts] == _ZERO) & (second >= _ZERO) & (second <= _NINE)).any(axis=0))


def _has_fractions(columns: Floats) -> Mask:
    """For each of these (columns, rows)."""
    head = columns[:, :_FEW_ROWS]
    has_fractions = np.asarray((head > np.floor(head)).any(axis=1))
    others = columns[~has_fractions]
    has_fractions[~has_fractions] = (others > np.floor(others)).any(axis=1)
    return has_fractions


def _texts(frame: pd.DataFrame, places: Collection[int]) -> dict[int, Values]:
    factorized = {at: frame[at].array.factorize() for at in places}
    return {
        at: Factorized(codes.astype(np.int32), distinct.to_numpy(dtype=object))
        for at, (codes, distinct) in factorized.items()
    }


class BlockParser:
    """Parses one block after another, and remembers what each column has shown.

    The parser is twice as fast on text that it finds by itself. So it is only told that a column is text once it has
    taken that column for something else.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._numbers = set(request.may_be_numbers)
        self._mistaken: set[int] = set()

    def _parse(self, data: bytes, delimiter: str, ends: Ints, places: set[int], *, as_text: set[int]) -> pd.DataFrame:
        names = {at: str(at) for at in sorted(places)}
        missing, numbers = [*_COMMON_MISSING, *self._request.missing], places & self._numbers
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=delimiter,
            header=None,
            names=list(names.values()),
            usecols=list(names),
            dtype={names[at]: "object" for at in places & as_text} or None,
            na_values=missing if numbers == places else {names[at]: missing for at in numbers},
            keep_default_na=False,
            decimal=self._request.decimal_mark or _NO_MARK,
            skipinitialspace=_has_indented_field(data, ends),
            skip_blank_lines=False,
            low_memory=False,
            engine="c",
        )
        frame.columns = pd.Index(list(names))
        return frame

    def columns(self, data: bytes, delimiter: str, ends: Ints) -> dict[int, Values]:
        """The requested columns of a block whose fields have these ``ends``."""
        places = set(self._request.places)
        at_first = set(self._numbers) if len(self._numbers) > _MANY_COLUMNS else places
        if not at_first:
            return {}
        frame = self._parse(data, delimiter, ends, at_first, as_text=self._mistaken)
        texts = {at for at in at_first - self._numbers if at in self._mistaken or is_string_dtype(frame[at])}
        columns = _texts(frame, texts) | self._plain_numbers(frame, data, ends)
        if others := places - set(columns):
            self._numbers -= others
            self._mistaken |= {at for at in others & at_first if not is_string_dtype(frame[at])}
            columns |= _texts(self._parse(data, delimiter, ends, others, as_text=others), others)
        return columns

    def _plain_numbers(self, frame: pd.DataFrame, data: bytes, ends: Ints) -> dict[int, Values]:
        """Without the columns of whole numbers that have zeros in front, which are codes."""
        parsed = frame.select_dtypes("number")
        places, values = parsed.columns.to_numpy(dtype=np.int64), parsed.to_numpy(dtype=np.float64).T
        is_plain = _has_fractions(values)
        is_plain[~is_plain] = ~_is_zero_padded(data, ends, places[~is_plain])
        is_plain &= np.isin(places, list(self._numbers))
        return {at: own for at, own, plain in zip(places.tolist(), values, is_plain, strict=True) if plain}
