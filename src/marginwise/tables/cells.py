"""One column of a frame or a file, before its kind is known. Text is looked at once for each distinct value."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.sampling import at_most
from marginwise.tables.spellings import (
    MISSING_AMONG_NUMBERS,
    Reading,
    missing_numbers,
    plain_number,
    read_number,
    tidy_all,
)
from marginwise.tables.times import ORDERS, iso_moments, read_date, read_duration
from marginwise.tables.units import common_unit, read_in_unit

#: What a column that is no category holds.
Measure = Literal["number", "date", "duration"]

READERS: dict[Measure, Callable[[object, str], Reading | None]] = {
    "number": read_number,
    "date": read_date,
    "duration": read_duration,
}
#: What most of a column holds is judged on about this many of its rows.
_SAMPLE_ROWS = 1000
_STYLES: dict[Measure, tuple[str, ...]] = {"number": ("point", "comma"), "date": ORDERS, "duration": ("any",)}
_STORED: dict[str, Measure] = {"b": "number", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}


@dataclass(frozen=True)
class Factorized:
    """Cells as positions among their ``distinct`` values, with -1 for an empty one."""

    codes: NDArray[np.signedinteger]
    distinct: Labels

    @classmethod
    def of(cls, values: "Values") -> "Factorized":
        if isinstance(values, Factorized):
            return values
        if isinstance(values, pd.Categorical):
            return cls(values.codes, values.categories.to_numpy(dtype=object))
        codes, distinct = pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
        return cls(codes, pd.Index(distinct, dtype=distinct.dtype).to_numpy(dtype=object))

    def __len__(self) -> int:
        return self.codes.size

    def __getitem__(self, rows: Mask | slice) -> "Factorized":
        return Factorized(self.codes[rows], self.distinct)

    @cached_property
    def counts(self) -> Ints:
        """How many rows have each distinct value."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=self.distinct.size + 1)[1:]

    def without_unused(self) -> "Factorized":
        """With only the values that some row has."""
        is_used = self.counts > 0
        if is_used.all():
            return self
        new_codes = np.append(np.cumsum(is_used) - 1, -1).astype(self.codes.dtype)
        return Factorized(new_codes[self.codes], self.distinct[is_used])

    def objects(self) -> Labels:
        """Each row's value, with None for an empty one."""
        return np.append(self.distinct, np.array([None]))[self.codes]


Values: TypeAlias = Labels | ExtensionArray | Factorized


class Readings(NamedTuple):
    """What each distinct value means in each style, or NaN, and for each unit a value that has it."""

    values: dict[str, Floats]
    units: dict[str, int]


class Cells:
    """A column's ``values``. Those of a ``file`` have the ``lines`` that they stand on, and a sample's their rows.

    ``is_coded`` says that they were declared to be categories, and ``missing`` holds more words for a missing value.
    """

    def __init__(
        self,
        name: str,
        values: Values,
        missing: tuple[str, ...] = (),
        *,
        is_coded: bool = False,
        file: str | None = None,
        lines: Ints | None = None,
    ) -> None:
        self.name, self.values, self.missing = name, values, missing
        self.is_coded, self.file, self._lines = is_coded, file, lines
        self._readings: dict[Measure, Readings] = {}
        storage = "O" if isinstance(values, Factorized) else values.dtype.kind
        if storage == "c":
            raise ValueError(f"Complex data not supported: column {name!r}.")
        #: What the storage type says that they are. None for text and other objects.
        self.stored = _STORED.get(storage)

    @property
    def title(self) -> str:
        """For the start of a message."""
        return f"Column {self.name!r}" + (f" of {self.file}" if self.file else "")

    def place(self, row: int) -> str:
        number = row if self._lines is None else self._lines[row]
        return f"on line {number}" if self.file and self._lines is not None else f"in row {number}"

    def where(self, at: int) -> str:
        """One of the distinct values, and where it first stands."""
        return f"{self.texts[at][:60]!r} {self.place(int(np.argmax(self.codes == at)))}"

    def option(self, name: str, *choices: str) -> str:
        """How to give an option that settles a doubt: on the command line for a file, and else in Python."""
        is_repeatable = name in ("missing", "categorical")
        if self.file:
            flag = name.replace("_", "-")
            return " or ".join(f"--{flag} {repr(choice) if is_repeatable else choice}" for choice in choices)
        given = " or ".join(repr([choice] if is_repeatable else choice) for choice in choices)
        return f"X = marginwise.read_columns(X, [{self.name!r}], {name}={given})"

    def stored_values(self) -> Floats:
        """Stored numbers as they are, and stored dates and durations in seconds."""
        assert not isinstance(self.values, Factorized)
        if self.stored == "date":
            moments = pd.to_datetime(pd.Series(self.values), utc=True).dt.tz_localize(None)
            return np.asarray((moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
        if self.stored == "duration":
            return np.asarray(np.asarray(self.values) / np.timedelta64(1, "s"))
        if isinstance(self.values, np.ndarray):
            numbers = self.values.astype(np.float64, copy=False)
        else:
            numbers = self.values.to_numpy(dtype=np.float64, na_value=np.nan)
        return self.without_codes(numbers)

    def without_codes(self, numbers: Floats) -> Floats:
        """With NaN in place of the user's codes for a missing value."""
        codes = missing_numbers(self.missing)
        return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers

    @cached_property
    def _factorized(self) -> Factorized:
        """With only the values that some row has."""
        try:
            column = Factorized.of(self.values)
        except TypeError as error:
            raise TypeError(f"{self.title}: each argument must be a string or a number ({error}).") from None
        return column.without_unused() if isinstance(self.values, Factorized | pd.Categorical) else column

    @property
    def codes(self) -> NDArray[np.signedinteger]:
        return self._factorized.codes

    @property
    def distinct(self) -> Labels:
        return self._factorized.distinct

    @property
    def counts(self) -> Ints:
        return self._factorized.counts

    @cached_property
    def texts(self) -> list[str]:
        """The distinct values, tidied. The user's words and codes for a missing value are ""."""
        texts = tidy_all(self.distinct.tolist())
        if codes := missing_numbers(self.missing):
            texts = ["" if plain_number(text) in codes else text for text in texts]
        return ["" if text in self.missing else text for text in texts] if self.missing else texts

    @cached_property
    def is_filled(self) -> Mask:
        """Which distinct values would not be missing among numbers or dates."""
        return np.array([text.lower() not in MISSING_AMONG_NUMBERS for text in self.texts], dtype=np.bool_)

    @cached_property
    def sample(self) -> tuple[Ints, Ints]:
        """Some of the filled distinct values, by which to judge a long column, and how many rows each stands for."""
        sample = np.flatnonzero(self.is_filled)
        if sample.size <= _SAMPLE_ROWS:
            return sample, self.counts[sample]
        codes = self.codes[np.append(self.is_filled, False)[self.codes]]
        return np.unique(at_most(codes, _SAMPLE_ROWS), return_counts=True)

    @cached_property
    def unit(self) -> str:
        """The unit that may follow its numbers: that of most rows, unless `in_unit` has set it."""
        sample, counts = self.sample
        return common_unit([self.texts[at] for at in sample], counts.tolist())

    def in_unit(self, unit: str) -> "Cells":
        """The same cells, to be read in the unit of a training column."""
        if self.stored == "number" or unit == self.unit:
            return self
        cells = copy(self)
        cells.unit, cells._readings = unit, {}
        return cells

    def by_row(self, values: Floats) -> Floats:
        """From a number for each distinct value, one for each row. An empty row gets NaN."""
        return np.append(values, np.nan)[self.codes]

    def readings(self, measure: Measure) -> Readings:
        if measure not in self._readings:
            self._readings[measure] = self._read(measure)
        return self._readings[measure]

    def _read(self, measure: Measure) -> Readings:
        if measure == "date" and (seconds := iso_moments(list(compress(self.texts, self.is_filled)))) is not None:
            moments = np.full(self.is_filled.size, np.nan)
            moments[self.is_filled] = seconds
            return Readings(dict.fromkeys(ORDERS, moments), {})
        read = partial(read_in_unit, unit=self.unit) if measure == "number" else READERS[measure]
        distinct, texts = self.distinct.tolist(), self.texts
        values = {style: [np.nan] * len(texts) for style in _STYLES[measure]}
        units: dict[str, int] = {}
        for at in np.flatnonzero(self.is_filled).tolist():
            reading = read(distinct[at], texts[at])
            if reading is None:
                continue
            for style, value in reading.values.items():
                values[style][at] = value
            # Zero is the same in every unit, and a cell that is stored as a number shows none.
            if reading.unit not in units and any(reading.values.values()) and isinstance(distinct[at], str | bytes):
                units[reading.unit] = at
        return Readings({style: np.array(own, dtype=np.float64) for style, own in values.items()}, units)

    def strays(self, measure: Measure) -> Ints:
        """The distinct values that are neither missing nor of this measure."""
        is_unread = np.isnan(list(self.readings(measure).values.values())).all(axis=0)
        return np.flatnonzero(self.is_filled & is_unread)
