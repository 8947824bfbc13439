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


def _field_starts(ends: Ints, place: int) -> Ints:
    return ends[:, place - 1] + 1 if place else np.append(0, ends[:-1, -1] + 1)


def has_one_row_a_line(data: bytes, delimiter: str, ends: Ints) -> bool:
    """Whether no row is empty, and none is broken over lines."""
    text = np.frombuffer(data, np.uint8)
    if np.count_nonzero(text == _NEWLINE) != len(ends):
        return False
    if b"\r" in data and np.count_nonzero(text == _RETURN) != np.count_nonzero(text[ends[:, -1] - 1] == _RETURN):
        return False
    starts, nothing = _field_starts(ends, 0), b' \t\r\n"`\xc2\xa0' + delimiter.encode()
    second_bytes = text[np.minimum(starts + 1, text.size - 1)]
    may_be_empty = np.isin(text[starts], list(nothing)) & (
        (text[starts] != _QUOTE) | np.isin(second_bytes, list(nothing))
    )
    return all(
        data[start:end].strip(nothing) for start, end in zip(starts[may_be_empty], ends[may_be_empty, -1], strict=True)
    )


def _is_zero_padded(data: bytes, starts: Ints) -> bool:
    text = np.frombuffer(data, np.uint8)
    starts = starts + np.isin(text[starts], [_QUOTE, _SPACE])
    following = text[starts[text[starts] == _ZERO] + 1]
    return bool(((following >= _ZERO) & (following <= _NINE)).any())


def _parse(data: bytes, delimiter: str, places: Collection[int], numbers: set[int], request: Request) -> pd.DataFrame:
    names = {at: str(at) for at in sorted(places)}
    frame = pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        header=None,
        names=list(names.values()),
        usecols=list(names),
        dtype={names[at]: object for at in places if at not in numbers},
        na_values={names[at]: [*_COMMON_GAPS, *request.missing] for at in numbers},
        keep_default_na=False,
        decimal=request.decimal_mark or _NO_MARK,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        engine="c",
    )
    return frame.set_axis(list(names), axis=1)


def parse_block(data: bytes, delimiter: str, ends: Ints, request: Request, numbers: set[int]) -> dict[int, Values]:
    """The requested columns. A place is taken out of ``numbers`` once its column has shown something else."""
    if not request.places:
        return {}
    frame = _parse(data, delimiter, request.places, numbers, request)
    parsed = [at for at, dtype in zip(frame.columns.tolist(), frame.dtypes, strict=True) if dtype.kind in "iuf"]
    columns: dict[int, Values] = {}
    for at, values in zip(map(int, parsed), frame[parsed].to_numpy(dtype=np.float64).T, strict=True):
        has_fraction = (values[:100] % 1 > 0).any()
        if has_fraction or not _is_zero_padded(data, _field_starts(ends, at)):
            columns[at] = values.copy()
    texts = {at: frame[at] for at in request.places if at not in numbers}
    if others := numbers - set(columns):
        numbers -= others
        again = _parse(data, delimiter, others, set(), request)
        texts |= {at: again[at] for at in others}
    for at, cells in texts.items():
        codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
        columns[at] = Factorized(codes.astype(np.int32), distinct)
    return columns
