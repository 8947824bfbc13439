"""A header and pieces of raw cells, found among rows that may begin with titles and have empty ones between."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from marginwise.readers.options import Decimal
from marginwise.support.arrays import Ints, Labels
from marginwise.tables.columns import MAX_COLUMNS
from marginwise.tables.frames import level_text

CELLS_AT_ONCE = 200_000
#: Titles and the delimiter are looked for in this many opening rows.
_OPENING_ROWS = 60
_DELIMITERS = "\t;|,"
#: Full-width forms become plain ones, and the space of no width goes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x200B: None}

Row = tuple[int, list[Any]]


class Piece(NamedTuple):
    """Some consecutive rows. A cell is text, or a number or a date if the file's format has those."""

    columns: list[Labels]
    lines: Ints

    def take(self, rows: Any) -> "Piece":
        return Piece([column[rows] for column in self.columns], self.lines[rows])


@dataclass
class Sheet:
    name: str
    header: list[str]
    pieces: Iterator[Piece]
    description: str
    #: The decimal mark to assume if no number in the file shows it.
    usual_decimal: Decimal | None = None
    #: The lines of the empty rows that were passed over among the others, so far.
    skipped: list[int] = field(default_factory=list)

    def whole(self) -> Piece:
        pieces = list(self.pieces)
        if not pieces:
            raise ValueError(f"{self.name} has a header but no rows.")
        if len(pieces) == 1:
            return pieces[0]
        columns = [np.concatenate(parts) for parts in zip(*(piece.columns for piece in pieces), strict=True)]
        return Piece(columns, np.concatenate([piece.lines for piece in pieces]))

    def locate(self, names: Iterable[str], role: str = "column") -> list[int]:
        """Where these columns are, by their exact name or else apart from letter case and spaces."""
        exact, places = {name: at for at, name in enumerate(self.header)}, []
        loose: dict[str, list[int]] = {}
        for name in names:
            if name not in exact and not loose:
                for at, other in enumerate(self.header):
                    loose.setdefault(fold(other), []).append(at)
            matches = [exact[name]] if name in exact else loose.get(fold(name), [])
            if len(matches) != 1:
                near = [self.header[loose[key][0]] for key in get_close_matches(fold(name), loose, 5, 0.5)]
                shown = [self.header[at] for at in matches] or near
                hint = f"Near matches: {listing(shown)}." if shown else f"It has: {listing(self.header)}."
                raise ValueError(f"{self.name} has no {role} {name!r}. {hint}")
            places += matches
        return places


def as_text(cell: Any) -> str:
    return "" if cell is None or cell != cell else level_text(cell).strip()


def tidy(cell: Any) -> str:
    """A cell as text, without stray spaces."""
    return " ".join(unicodedata.normalize("NFC", as_text(cell)).translate(_PLAIN).split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def listing(names: Collection[Any], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:60]) for name in islice(names, most)) + more


def _require_few_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(f"{name} has {count:,} columns, above the limit of {MAX_COLUMNS:,}.")


def checked_header(cells: Iterable[Any], name: str) -> list[str]:
    """A first column with no name holds row names, as pandas and R write them."""
    header = [tidy(cell) or (f"(column {at + 1})" if at else "(row)") for at, cell in enumerate(cells)]
    _require_few_columns(len(header), name)
    repeated = [column for column, count in Counter(header).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has more than one column named {listing(repeated)}. Give each its own name.")
    return header


def _filled(cells: list[Any]) -> int:
    return sum(not isinstance(cell, str) or bool(cell.strip()) for cell in cells)


def _is_empty(cells: list[Any]) -> bool:
    return not any(not isinstance(cell, str) or cell.strip() for cell in cells)


def _without_empty(rows: Iterator[Row], skipped: list[int]) -> Iterator[Row]:
    """Empty rows are noted in ``skipped``, unless they end the file."""
    waiting = []
    for row in rows:
        if _is_empty(row[1]) or row[1] == ["```"]:
            waiting.append(row[0])
            continue
        if waiting:
            skipped += waiting
            waiting.clear()
        yield row


def _header_position(rows: list[Row], expected: Collection[str]) -> int:
    """The first row that is about as full as the others and, if any does, names an expected column."""
    counts = [_filled(cells) for _, cells in rows]
    usual = sorted(counts)[len(counts) * 3 // 4]
    candidates = [at for at, count in enumerate(counts) if count > usual / 2 or (count == 1 and not rows[at][1][0])]
    wanted = {fold(name) for name in expected}
    matches = [len(wanted & {fold(cell) for cell in rows[at][1]}) for at in candidates[:10] if wanted]
    return candidates[matches.index(max(matches)) if matches else 0]


def _has_row_names(width: int, rows: list[list[Any]]) -> bool:
    """R starts each row with its name, and leaves that column out of the header."""
    is_wider = all(len(row) == width + 1 for row in rows) and any(row[-1] for row in rows)
    return is_wider and len({row[0] for row in rows}) == len(rows)


def sheet_from_rows(rows: Iterator[Row], name: str, expected: Collection[str], description: str, dtype: Any) -> Sheet:
    """``rows`` are numbered lists of cells. ``expected`` are names that the header is likely to have."""
    skipped: list[int] = []
    rows = _without_empty(rows, skipped)
    opening = list(islice(rows, _OPENING_ROWS))
    if not opening:
        raise ValueError(f"{name} is empty.")
    at = _header_position(opening, expected)
    (header_line, cells), body = opening[at], opening[at + 1 :]
    if len(cells) > 1 and _has_row_names(len(cells), [row for _, row in body]):
        cells = ["", *cells]
    while not tidy(cells[-1]) and not any(_filled(row[len(cells) - 1 :]) for _, row in body):
        cells = cells[:-1]
    header = checked_header(cells, name)
    skipped[:] = [line for line in skipped if line > header_line]

    def fitted(line: int, row: list[Any]) -> list[Any]:
        if len(row) < len(header) or _filled(row[len(header) :]):
            raise ValueError(
                f"Line {line} of {name} has {len(row)} fields, but the header on line {header_line} has {len(header)}."
            )
        return row[: len(header)]

    def pieces() -> Iterator[Piece]:
        remaining = chain(body, rows)
        while batch := list(islice(remaining, max(CELLS_AT_ONCE // len(header), 200))):
            table = np.array([row if len(row) == len(header) else fitted(line, row) for line, row in batch], dtype)
            yield Piece(list(table.T), np.array([line for line, _ in batch]))

    description += f", header on line {header_line}" if header_line > 1 else ""
    return Sheet(name, header, pieces(), description, skipped=skipped)


def _likely_delimiter(lines: list[str], expected: Collection[str]) -> str:
    """The one that splits the most lines into the same number of fields."""

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
        split = Counter(width for width in widths if width > 1)
        return max(split.values(), default=0) / max(len(widths), 1)

    best = max(_DELIMITERS, key=agreement)
    # A single column has no delimiter, and its commas belong to its numbers.
    is_single = best == "," and len(expected) == 1 and any(fold(line) in map(fold, expected) for line in lines[:1])
    return ";" if is_single else best if agreement(best) else ","


def delimited_sheet(lines: Iterator[str], name: str, expected: Collection[str], delimiter: str | None) -> Sheet:
    opening = []
    for line in islice(lines, _OPENING_ROWS):
        _require_few_columns(1 + max(map(line.count, _DELIMITERS)), name)
        opening.append(line)
    if opening and opening[0].strip().lower()[:-1] == "sep=":
        delimiter, opening[0] = delimiter or opening[0].strip()[-1], "\n"
    if delimiter is not None and len(delimiter := delimiter.replace("\\t", "\t")) != 1:
        raise ValueError(f"--delimiter must be one character; got {delimiter!r}.")
    csv.field_size_limit(1 << 24)
    delimiter = delimiter or _likely_delimiter(opening, expected)
    reader = csv.reader(chain(opening, lines, ["\n", "\0"]), delimiter=delimiter, skipinitialspace=True)

    def rows() -> Iterator[Row]:
        start = 1
        try:
            for row in reader:
                # The NUL after the last line is a row of its own, unless an open quote swallowed it.
                if row and row[-1].endswith("\0"):
                    if row != ["\0"]:
                        raise csv.Error
                    return
                yield start, row
                start = reader.line_num + 1
        except csv.Error:
            raise ValueError(f"A quotation mark on line {start} of {name} is never closed.") from None

    word = {",": "commas", ";": "semicolons", "\t": "tabs"}.get(delimiter, repr(delimiter))
    sheet = sheet_from_rows(rows(), name, expected, f"text separated by {word}", np.dtypes.StringDType())
    sheet.usual_decimal = "point" if delimiter == "," else None
    return sheet
