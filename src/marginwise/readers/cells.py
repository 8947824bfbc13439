"""Columns of raw cells as numbers, dates or levels. What a file leaves ambiguous is refused, never guessed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from marginwise.readers.options import ReadOptions
from marginwise.readers.sheets import Sheet, listing, tidy
from marginwise.readers.spellings import MISSING, MISSING_AMONG_NUMBERS, Reading, read_date, read_number
from marginwise.support.arrays import Floats, Ints, Labels

Kind = Literal["number", "date", "category"]

#: A column with more than this share of numbers or dates is one of them, and its other cells are errors.
_MOSTLY = 0.5
#: Short words whose letter case means nothing. In others, such as the genotypes AA, Aa and aa, it may.
_CASELESS = frozenset(["no", "ok", "y", "n", "m", "f", "t"])
_READERS: dict[str, Callable[[Any, str], Reading | None]] = {"number": read_number, "date": read_date}
_SETTLED_BY = {"number": "--decimal point or --decimal comma", "date": "--dates dmy or --dates mdy"}


@dataclass(frozen=True)
class Field:
    """How a column was read in training, and so how it is read in new files."""

    name: str
    kind: Kind
    unit: str = ""
    levels: tuple[str, ...] = ()
    n_gaps: int = 0
    n_levels: int = 0


class Cells:
    """One column of one piece, by its distinct values."""

    def __init__(self, name: str, raw: Labels, lines: Ints, options: ReadOptions) -> None:
        self.name, self._raw, self._lines, self._options = name, raw, lines, options
        self._readings: dict[str, list[Reading | None]] = {}
        self.plain = None if options.missing or options.decimal == "comma" else _plain_numbers(raw)
        if self.plain is None:
            self.spell_out()

    def spell_out(self) -> None:
        """Give up the short cut for plain numbers."""
        self.plain = None
        self.codes, distinct = pd.factorize(self._raw.astype(object), use_na_sentinel=False)
        self.distinct = distinct.tolist()
        self.texts = ["" if text in self._options.missing else text for text in map(tidy, self.distinct)]
        self.counts = np.bincount(self.codes)

    def where(self, at: int) -> str:
        return f"{self.texts[at][:60]!r} on line {self._lines[np.argmax(self.codes == at)]}"

    def filled(self) -> list[int]:
        return [at for at, text in enumerate(self.texts) if text.lower() not in MISSING_AMONG_NUMBERS]

    def readings(self, kind: str) -> list[Reading | None]:
        if kind not in self._readings:
            self._readings[kind] = list(map(_READERS[kind], self.distinct, self.texts))
        return self._readings[kind]

    def likely_kind(self) -> Kind:
        if self.plain is not None:
            return "number"
        filled = self.filled()
        for kind in ("number", "date"):
            readings = self.readings(kind)
            if self.counts[[at for at in filled if readings[at]]].sum() > _MOSTLY * self.counts[filled].sum():
                return kind
        return "category" if filled else "number"

    def conventions_shown(self, kind: str) -> set[str]:
        """The conventions that some cell fits alone."""
        if self.plain is not None:
            has_point = kind == "number" and self._raw.dtype.kind == "T" and np.nansum(self.plain % 1) > 0
            return {"point"} if has_point else set()
        return {next(iter(one.values)) for one in self.readings(kind) if one and len(one.values) == 1}


def _plain_numbers(raw: Labels) -> Floats | None:
    """The short cut: the values, if all are written as programs write them and cannot mean anything else."""
    if raw.dtype.kind in "iuf":
        return raw.astype(np.float64)
    if raw.dtype.kind != "T":
        return None
    try:
        values = np.where((raw == "") | (raw == "NA"), "nan", raw).astype(np.float64)
    except ValueError:
        return None
    if (np.strings.find(raw, "_") >= 0).any():
        return None
    dotted = raw[np.strings.find(raw, ".") >= 0][:200]
    is_clear = not dotted.size or any(not re.fullmatch(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*", text) for text in dotted)
    return values if is_clear else None


class Interpreter:
    """Reads the columns of one file, and remembers the conventions that they have shown."""

    def __init__(self, sheet: Sheet, options: ReadOptions, usual: dict[str, str] | None = None) -> None:
        self._sheet, self._options = sheet, options
        self._given = {"number": options.decimal, "date": options.dates}
        self._usual = usual or {}
        self._shown: dict[str, set[str]] = {"number": set(), "date": set()}
        #: The conventions that ambiguous cells were read by.
        self.assumed: dict[str, str] = {}

    def observe(self, columns: Iterable[tuple[Cells, str]]) -> None:
        """Let the clear cells of these columns, of these kinds, speak for the ambiguous ones."""
        for cells, kind in columns:
            if kind in self._shown and not (cells.plain is not None and "point" in self._shown[kind]):
                self._shown[kind] |= cells.conventions_shown(kind)

    def conventions(self) -> dict[str, str]:
        """For numbers and for dates, the convention of this file, where it is known."""
        shown = {kind: next(iter(styles)) for kind, styles in self._shown.items() if len(styles) == 1}
        return {**self.assumed, **shown, **{kind: style for kind, style in self._given.items() if style}}

    def _convention(self, cells: Cells, kind: str, filled: list[int]) -> str:
        readings = cells.readings(kind)
        own = cells.conventions_shown(kind)
        unclear = [at for at in filled if (one := readings[at]) and one.is_ambiguous]
        style = self._given[kind] or (min(own) if own else None)
        if style is None and unclear:
            shown = self._shown[kind]
            # In a file of commas, 1.234 is what every program writes. A quoted 1,234 could be either.
            has_point = kind == "number" and "." in cells.texts[unclear[0]]
            usual = (has_point and self._sheet.usual_decimal) or self._usual.get(kind)
            style = next(iter(shown)) if len(shown) == 1 else None if shown else usual
            if style is None:
                raise ValueError(
                    f"Column {cells.name!r} of {self._sheet.name} has {cells.where(unclear[0])}, which can be read "
                    f"in two ways. Say which with {_SETTLED_BY[kind]}."
                )
        if unclear and style and self.assumed.setdefault(f"{kind} {cells.name}", style) != style:
            raise ValueError(f"Column {cells.name!r} of {self._sheet.name} changes its style of {kind}s on the way.")
        return style or ("point" if kind == "number" else "dmy")

    def measured(self, cells: Cells, kind: Kind, advice: str) -> tuple[Floats, str]:
        """A column of numbers, or of dates in seconds, and its per cent or currency sign."""
        if cells.plain is not None and kind == "number":
            return cells.plain, ""
        if cells.plain is not None:
            cells.spell_out()
        filled, readings = cells.filled(), cells.readings(kind)
        column = f"Column {cells.name!r} of {self._sheet.name}"
        style = self._convention(cells, kind, filled)
        values, units = np.full(len(readings), np.nan), {}
        for at in filled:
            reading = readings[at]
            if reading is None:
                raise ValueError(
                    f"{column} holds {kind}s, but has {cells.where(at)}. Correct it, or use --missing "
                    f"{cells.texts[at][:60]!r} if it marks a gap{advice}."
                )
            if style not in reading.values:
                raise ValueError(f"{column} has {cells.where(at)}, which does not fit its other {kind}s ({style}).")
            values[at] = reading.values[style]
            if values[at] and isinstance(cells.distinct[at], str):
                units[reading.unit] = at
        # An amount may drop its currency sign, but 12 among per cents could be 12% or 1200%.
        signs = [unit for unit in units if unit or "%" in units]
        if len(signs) > 1:
            raise ValueError(
                f"{column} mixes units: {cells.where(units[signs[0]])} and {cells.where(units[signs[1]])}."
            )
        return values[cells.codes], signs[0] if signs else ""

    def levels(self, cells: Cells, *, is_target: bool = False) -> tuple[str, ...]:
        """The levels, each in its most common spelling."""
        if cells.plain is not None:
            cells.spell_out()
        spellings: dict[str, Counter[str]] = {}
        for text, count in zip(cells.texts, cells.counts, strict=True):
            # Python writes a gap as None. Beside empty cells, that word means something else.
            is_gap = text.lower() in MISSING or (text == "None" and "" not in cells.texts)
            if text and (is_target or not is_gap):
                spellings.setdefault(self.key(text), Counter())[text] += count
        for key, forms in spellings.items():
            is_short = len(key) <= 2 and key.isalpha() and key not in _CASELESS
            if is_short and len(forms) > 1 and self._options.letter_case is None:
                raise ValueError(
                    f"Column {cells.name!r} of {self._sheet.name} has {listing(sorted(forms))}, which may be one "
                    "value or several. Say which with --letter-case ignore or --letter-case keep."
                )
        return tuple(sorted(min(forms, key=lambda text: (-forms[text], text)) for forms in spellings.values()))

    def key(self, text: str) -> str:
        """What two spellings of one level share: 1, +1 and 1.0 are one, as are yes and Yes., but 007 is not 7."""
        text = text.removesuffix(".") or text
        if whole := re.fullmatch(r"(?:\+|([-\u2212]))?(0|[1-9]\d*)(?:[.,]0{1,2})?", text):
            return "-" * bool(whole[1]) + whole[2]
        return text if self._options.letter_case == "keep" else text.casefold()

    def leveled(self, cells: Cells, levels: tuple[str, ...], *, is_target: bool = False) -> Any:
        """A categorical column in the given spellings. Other values keep their own."""
        if cells.plain is not None:
            cells.spell_out()
        known = {self.key(level): level for level in levels}
        texts = []
        for text in cells.texts:
            is_gap = not text or (not is_target and (text.lower() in MISSING or text == "None"))
            texts.append(known.get(self.key(text), None if is_gap else text))
        return pd.Categorical(texts).take(cells.codes)
