"""An open table of any format: its header, and its columns of cells a piece at a time."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers.joining import ColumnBuilder
from marginwise.readers.paths import NoRows
from marginwise.support.arrays import Ints, Labels, Mask
from marginwise.support.memory import reuse_freed_memory
from marginwise.support.progress import report_progress
from marginwise.support.text import listing
from marginwise.tables.cells import Cells, Values
from marginwise.tables.columns import MAX_COLUMNS, Notation
from marginwise.tables.conventions import Conventions
from marginwise.tables.kinds import decide_kind
from marginwise.tables.spellings import fold, tidy

#: A piece has about this many cells, and at least this many rows.
CELLS_AT_ONCE, _LEAST_ROWS = 1_000_000, 200
#: The opening rows of at most this many columns are asked for the file's conventions.
_MOST_WITNESSES = 200
_MAY_SHOW_STYLE = re.compile(r"[.,/-] ?\d")
#: Cells that are all like this can show no style but the decimal point.
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?\d+(?:\.\d+)?)?\n)*")


def rows_at_once(n_columns: int) -> int:
    return max(CELLS_AT_ONCE // n_columns, _LEAST_ROWS)


class Request(NamedTuple):
    """The ``places`` of the columns to read.

    In those that ``may_be_numbers``, text that is plainly numbers with this ``decimal_mark`` may come as floats, with
    NaN for the usual words for a missing value and those in ``missing``. Without a mark, only whole numbers may.
    """

    places: Sequence[int]
    may_be_numbers: Collection[int] = ()
    decimal_mark: str | None = None
    missing: tuple[str, ...] = ()


class Piece(NamedTuple):
    """Some consecutive rows of the requested columns, by their places."""

    columns: dict[int, Values]
    lines: Ints

    def keep(self, rows: Mask) -> "Piece":
        """Only these rows. This piece is emptied, so that a large table is never held twice."""
        if rows.all():
            return self
        return Piece({at: self.columns.pop(at)[rows] for at in list(self.columns)}, self.lines[rows])


def joined(pieces: Iterable[Piece], request: Request) -> Piece:
    builders, lines = {at: ColumnBuilder(request.decimal_mark) for at in request.places}, []
    for piece in pieces:
        for at, builder in builders.items():
            builder.add(piece.columns[at])
        lines.append(piece.lines)
    return Piece({at: builders.pop(at).column() for at in list(builders)}, np.concatenate(lines))


@dataclass
class Sheet:
    name: str
    header: list[str]
    read: Callable[[Request], Iterator[Piece]]
    description: str
    #: Whether 1.234 is a fraction if no number in the file shows the decimal mark.
    point_is_usual: bool = True
    #: For a format that holds text, the first rows' cells, by column.
    opening: Sequence[Labels] = ()
    #: The places of the columns that the format declares to be categories.
    coded: frozenset[int] = frozenset()
    #: The encoding of its text, unless the format declares that.
    encoding: str | None = None
    #: The column of the rows' weights, if the format has a place for them.
    weights: str | None = None
    #: The names that more than one column had.
    repeated: frozenset[str] = frozenset()
    #: Why a column might not be found, beside a mistake in its name.
    header_doubt: str = ""
    #: What was passed over or changed, so far. They hold no cell's text.
    notes: list[str] = field(default_factory=list)
    #: The lines of the empty rows that were passed over among the others, so far.
    empty_lines: list[int] = field(default_factory=list)
    #: The rows of each of a Parquet file's row groups.
    row_groups: list[int] = field(default_factory=list)
    #: Whether the rows at hand are one block of a table, which may lack any kind of row, or else a sample of them all.
    is_part: bool = False
    is_digest: bool = False

    def pieces(self, request: Request) -> Iterator[Piece]:
        reuse_freed_memory()
        n_rows = last_line = 0
        for piece in self.read(request):
            n_rows, last_line = n_rows + piece.lines.size, int(piece.lines[-1])
            report_progress(f"Read {n_rows:,} rows")
            yield piece
        if not n_rows:
            raise NoRows(f"{self.name} has a header but no rows.")
        self.empty_lines[:] = [line for line in self.empty_lines if line < last_line]

    def whole(self, request: Request) -> Piece:
        return joined(self.pieces(request), request)

    def cells(self, piece: Piece, at: int, missing: tuple[str, ...] = (), *, is_coded: bool = False) -> Cells:
        is_coded = is_coded or at in self.coded
        return Cells(self.header[at], piece.columns[at], missing, is_coded=is_coded, file=self.name, lines=piece.lines)

    def conventions(
        self, given: Notation, places: Sequence[int], training: dict[str, str] | None = None
    ) -> Conventions:
        """What the user says of the file's style, and what the opening rows of these columns show of it."""
        conventions = Conventions(given, point_is_usual=self.point_is_usual, training=training)
        for at in [at for at in places if at < len(self.opening)][:_MOST_WITNESSES]:
            text = "\n".join(map(str, self.opening[at])) + "\n"
            if not _MAY_SHOW_STYLE.search(text):
                continue
            if conventions.summary().get("number") == "point" and _PLAIN_NUMBERS.fullmatch(text):
                continue
            cells = Cells(self.header[at], self.opening[at], given.missing)
            kind = decide_kind(cells)
            if kind != "category":
                conventions.observe([(cells, kind)])
        return conventions

    def note_count(self, what: str, count: int) -> None:
        if count and not self.is_digest:
            self.notes.append(f"{what}: {count:,}.")

    @cached_property
    def _places_by_folded_name(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, name in enumerate(self.header):
            places.setdefault(fold(name), []).append(at)
        return places

    def has(self, name: str) -> bool:
        return fold(name) in self._places_by_folded_name

    def locate(self, names: Iterable[str], role: str = "column") -> list[int]:
        """Where these columns are, by their exact name or else apart from letter case and spaces."""
        exact, places = {name: at for at, name in enumerate(self.header)}, []
        for name in names:
            matches = [exact[name]] if name in exact else self._places_by_folded_name.get(fold(name), [])
            if len(matches) != 1:
                loose = self._places_by_folded_name
                near = [self.header[loose[key][0]] for key in get_close_matches(fold(name), loose, 5, 0.5)]
                shown = [self.header[at] for at in matches] or near
                hint = f"Near matches: {listing(shown)}." if shown else f"It has: {listing(self.header)}."
                raise ValueError(f"{self.name} has no {role} {name!r}. {hint} {self.header_doubt}".rstrip())
            places += matches
        return places

    def locate_target(self, name: str) -> int:
        (place,) = self.locate([name], "target column")
        self.require_single(place)
        return place

    def require_single(self, at: int) -> None:
        if self.header[at] in self.repeated:
            raise ValueError(
                f"{self.name} has more than one column named {self.header[at]!r}, and either could be meant. Give "
                "each its own name."
            )


def require_few_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(f"{name} has {count:,} columns, above the limit of {MAX_COLUMNS:,}.")


def new_sheet(
    name: str, header_cells: Iterable[object], read: Callable[[Request], Iterator[Piece]], description: str
) -> Sheet:
    """A sheet whose columns all have names of their own.

    A first column with no name holds row names, as pandas and R write them. A second ``x`` is ``x.1``, as in pandas.
    """
    header = [tidy(cell) or (f"(column {at + 1})" if at else "(row)") for at, cell in enumerate(header_cells)]
    require_few_columns(len(header), name)
    taken, renamed = set(header), []
    repeats: dict[str, int] = {}
    for at in np.flatnonzero(pd.Index(header).duplicated()):
        column = header[at]
        while header[at] in taken:
            repeats[column] = repeats.get(column, 0) + 1
            header[at] = f"{column}.{repeats[column]}"
        taken.add(header[at])
        renamed.append(header[at])
    sheet = Sheet(name, header, read, description, repeated=frozenset(repeats))
    if repeats:
        sheet.notes.append(
            f"{name} has more than one column named {listing(repeats)}. The later ones are read as {listing(renamed)}."
        )
    return sheet


def sheet_of_columns(
    name: str, header: list[str], columns: list[Values], description: str, lines: Ints | None = None
) -> Sheet:
    """A sheet of columns that are in memory. Without their ``lines``, the rows are numbered from 1."""
    numbers = np.arange(1, len(columns[0]) + 1) if lines is None else lines

    def read(request: Request) -> Iterator[Piece]:
        size = rows_at_once(len(columns))
        for start in range(0, numbers.size, size):
            rows = slice(start, start + size)
            yield Piece({at: columns[at][rows] for at in request.places}, numbers[rows])

    return new_sheet(name, header, read, description)
