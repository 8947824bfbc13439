"""The files of Stata, SAS and SPSS, which store dates and durations as numbers with a display format."""

import re
import struct
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers.sheets import Sheet, sheet_of_columns
from marginwise.readers.streams import codec_name
from marginwise.support.arrays import Floats, Labels
from marginwise.tables.backends import plain_values
from marginwise.tables.cells import Factorized, Values
from marginwise.tables.columns import SECONDS_PER_DAY
from marginwise.tables.precision import as_doubles

#: Microseconds in 64 bits reach about 9e12 seconds to either side.
_MOST_SECONDS = 1e12


class _Count(NamedTuple):
    """What a stored number counts: steps of some ``seconds`` since an ``epoch``. A duration has no epoch."""

    seconds: float
    epoch: str | None = None

    def elapsed(self, counts: Floats) -> Floats:
        return counts * self.seconds


class _Periods(NamedTuple):
    """Stata's count of periods since 1960, of which a year has a fixed number. Each is read as its first day."""

    per_year: int
    epoch: str = "1960-01-01"

    def elapsed(self, counts: Floats) -> Floats:
        years, period = np.divmod(np.nan_to_num(counts).clip(-_MOST_SECONDS, _MOST_SECONDS), self.per_year)
        # Weeks begin anew on each 1 January. The other periods are whole months.
        months, days = (0, 7 * period) if self.per_year == 52 else (period * 12 / self.per_year, 0)
        first_days = np.datetime64(self.epoch, "M") + (12 * years + months).astype("timedelta64[M]")
        elapsed_days = (first_days.astype("datetime64[D]") - np.datetime64(self.epoch)).astype(np.float64) + days
        return np.where(np.isnan(counts), np.nan, elapsed_days * SECONDS_PER_DAY)


#: By how a display format begins. The first that matches holds.
_TimeFormats = Mapping[str, _Count | _Periods]

_STATA: _TimeFormats = {
    r"%-?tc": _Count(1e-3, "1960-01-01"),
    r"%-?t?d": _Count(SECONDS_PER_DAY, "1960-01-01"),
    r"%-?tw": _Periods(52),
    r"%-?tm": _Periods(12),
    r"%-?tq": _Periods(4),
    r"%-?th": _Periods(2),
}
_SAS: _TimeFormats = {
    r"DATETIME|DATEAMPM|DT[A-Z]|MDYAMPM|(?:E|B|IS)8601(?:D[TNXZ]|LX)|NLDATM|EURDFDT": _Count(1, "1960-01-01"),
    r"(?:TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIME|NLTIMAP)\d*\b|(?:E|B|IS)8601(?:T[MXZ]|LZ)": _Count(1),
    r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(?:WEEK|WORD)DAT[EX]|(?:YY)?WEEK[UVW]"
    r"|DAY|DOWNAME|WEEKDAY|MONTH|MONNAME|QTRR?|YEAR|JULIAN|JULDAY|MINGUO|NENGO)\d*\b"
    r"|(?:E|B|IS)8601DA|NLDATE|EURDF": _Count(SECONDS_PER_DAY, "1960-01-01"),
}
_SPSS: _TimeFormats = {
    r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": _Count(1, "1582-10-14"),
    r"[DM]?TIME": _Count(1),
}


class _Format(NamedTuple):
    #: How its files begin.
    start: bytes
    #: The function of pyreadstat that reads them.
    reader: str
    times: _TimeFormats


_FORMATS = {
    "Stata": _Format(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta", _STATA),
    "SAS": _Format(rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat", _SAS),
    "SAS transport": _Format(rb"HEADER RECORD\*{7}LIB", "read_xport", _SAS),
    "SPSS": _Format(rb"\$FL[23]@", "read_sav", _SPSS),
}


def statistics_format(opening: bytes) -> str | None:
    return next((kind for kind, own in _FORMATS.items() if re.match(own.start, opening)), None)


def statistics_description(kind: str) -> str:
    return f"an {kind} file" if kind == "SPSS" else f"a {kind} file"


def _as_times(counts: Floats, display: str, formats: _TimeFormats, title: str) -> Labels:
    """Dates or durations if the ``display`` format shows them so, and else the numbers as they are."""
    scale = next((own for start, own in formats.items() if re.match(start, display, re.IGNORECASE)), None)
    if scale is None:
        return counts
    seconds = scale.elapsed(counts)
    if (is_beyond := np.abs(seconds) > _MOST_SECONDS).any():
        raise ValueError(
            f"{title} has the format {display}, but {counts[is_beyond][0]:g} in row {is_beyond.argmax() + 1} is not a "
            "valid date or time in that format. Correct the format, and save the file again."
        )
    # Whole seconds and their fraction apart, since centuries in microseconds are beyond a double's digits.
    whole = np.floor(seconds)
    elapsed = whole.astype("timedelta64[s]") + ((seconds - whole) * 1e6).round().astype("timedelta64[us]")
    return elapsed if scale.epoch is None else np.datetime64(scale.epoch) + elapsed


def _labelled(values: Values, labels: Mapping[float | str, str]) -> tuple[Factorized, bool]:
    """A column with its value labels in place of its codes, and whether every code has one."""
    column = Factorized.of(values)
    codes = column.distinct.tolist()
    texts = np.array([labels.get(code, code) for code in codes], dtype=object)
    return Factorized(column.codes, texts), all(code in labels for code in codes)


def _read_stata(file: BinaryIO, read: Callable[..., tuple[pd.DataFrame, Any]]) -> tuple[pd.DataFrame, Any]:
    """pandas reads the numbers many times faster than ``read``, but takes no encoding and gives no display formats."""
    _, metadata = read(file, metadataonly=True)
    names, types = metadata.column_names, metadata.readstat_variable_types
    file.seek(0)
    with warnings.catch_warnings(action="ignore", category=UnicodeWarning):
        reader: Any = pd.read_stata(file, convert_dates=False, convert_categoricals=False, iterator=True)
        numeric = {
            own: name for own, name in zip(reader.variable_labels(), names, strict=True) if types[name] != "string"
        }
        frame = reader.read(columns=list(numeric)).rename(columns=numeric)
    if len(numeric) < len(names):
        file.seek(0)
        texts, _ = read(file, usecols=[name for name in names if types[name] == "string"])
        frame = pd.concat([frame, texts], axis=1)[names]
    return frame, metadata


def statistics_sheet(file: BinaryIO, name: str, kind: str, encoding: str | None) -> Sheet:
    """Value labels are levels. If only some values have one, such as 99, they are words among numbers.

    An ``encoding`` overrules the one that the file declares.
    """
    import pyreadstat

    description = statistics_description(kind)
    # The library takes the names of iconv, which have dashes.
    iconv_name = encoding and codec_name(encoding).replace("_", "-")
    read = partial(getattr(pyreadstat, _FORMATS[kind].reader), encoding=iconv_name, disable_datetime_conversion=True)
    try:
        frame, metadata = _read_stata(file, read) if kind == "Stata" else read(file)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, struct.error) as error:
        is_of_text = isinstance(error, UnicodeError) or "encoding" in str(error) or "character set" in str(error)
        advice = " Name its encoding with --encoding." if is_of_text else ""
        raise ValueError(f"{name} is {description} that cannot be read ({error}).{advice}") from None
    columns, coded = [], set()
    for at, (column, series) in enumerate(frame.items()):
        values: Values = plain_values(series)
        stored = metadata.readstat_variable_types[column]
        if stored == "float":  # The library widens Stata's single precision bit for bit.
            values = as_doubles(series.to_numpy(np.float32))
        if labels := metadata.variable_value_labels.get(column):
            values, is_coded = _labelled(values, labels)
            coded |= {at} if is_coded else set()
        elif stored != "string":
            display = metadata.original_variable_types.get(column) or ""
            values = _as_times(np.asarray(values, float), display, _FORMATS[kind].times, f"Column {column!r} of {name}")
        columns.append(values)
    sheet = sheet_of_columns(name, list(frame.columns), columns, description + (f", in {encoding}" if encoding else ""))
    sheet.coded, sheet.encoding = frozenset(coded), encoding
    return sheet
