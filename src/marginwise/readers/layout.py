"""Finding the header among a file's first rows, which may begin with titles and have empty ones between."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from marginwise.readers.options import Hints, ReadOptions
from marginwise.readers.sheets import Piece, Request, Sheet, new_sheet
from marginwise.tables.cells import READERS
from marginwise.tables.spellings import MISSING_AMONG_NUMBERS, fold, tidy

#: The header is looked for in this many rows, and judged by this many of its columns.
HEADER_SEARCH_ROWS, _JUDGED_COLUMNS = 60, 50
#: How full a row is, is judged by this many of its cells.
_COUNTED_COLUMNS = 1000
#: The conventions of a file are first told from this many rows.
OPENING_ROWS = 500
#: What a row of units has for a column with none, and what a rule below the header is made of.
_NO_UNIT = re.compile(r"[\[(]?[-\u2013\u2014=]*[\])]?")


class Row(NamedTuple):
    line: int
    cells: Sequence[object]


def _filled(cells: Sequence[object]) -> int:
    return sum(not isinstance(cell, str) or bool(cell.strip()) for cell in cells)


def is_empty(row: Row) -> bool:
    return not any(not isinstance(cell, str) or cell.strip() for cell in row.cells) or row.cells == ["```"]


def best_match(rows: Sequence[Sequence[object]], names: Iterable[str]) -> tuple[int, int]:
    """The first of these rows that has the most of the ``names``, and how many it has."""
    wanted, best, most = set(map(fold, names)), 0, 0
    for at, cells in enumerate(rows):
        if most == len(wanted):
            break
        count = len(wanted.intersection(map(fold, cells)))
        if count > most:
            best, most = at, count
    return best, most


def _header_position(rows: list[Row], names: Sequence[str]) -> int:
    """The first row that is about as full as the others and, if any does, names an expected column."""
    counts = [_filled(row.cells[:_COUNTED_COLUMNS]) for row in rows]
    usual = sorted(counts)[len(counts) * 3 // 4]
    candidates = [at for at, count in enumerate(counts) if count > usual / 2 or (count == 1 and not rows[at].cells[0])]
    best, _ = best_match([rows[at].cells for at in candidates[:10]], names)
    return candidates[best]


def _has_row_names(width: int, body: list[Row]) -> bool:
    """R starts each row with its name, and leaves that column out of the header."""
    is_wider = all(len(row.cells) == width + 1 for row in body) and any(row.cells[-1] for row in body)
    return is_wider and len({row.cells[0] for row in body}) == len(body)


def _is_measured(cell: object) -> bool:
    text = tidy(cell)
    return any(read(cell, text) for read in READERS.values())


class _Comparison(NamedTuple):
    """A cell beside the filled cells below it."""

    text: str
    is_measured: bool
    is_over_measures: bool
    recurs: bool

    @property
    def is_word_over_measures(self) -> bool:
        return self.is_over_measures and not self.is_measured and bool(self.text) and not self.text[0].isdigit()


def _compare(row: Row, below: list[Row], missing: tuple[str, ...]) -> list[_Comparison]:
    def text_of(cell: object) -> str:
        text = tidy(cell)
        return "" if text in missing or text.lower() in MISSING_AMONG_NUMBERS else text

    comparisons = []
    for at, cell in enumerate(row.cells[:_JUDGED_COLUMNS]):
        others = [other.cells[at] for other in below if at < len(other.cells) and text_of(other.cells[at])]
        is_over_measures = len(others) >= 3 and all(map(_is_measured, others))
        recurs = text_of(cell) in map(tidy, others)
        comparisons.append(_Comparison(text_of(cell), _is_measured(cell), is_over_measures, recurs))
    return comparisons


def _looks_like_values(comparisons: list[_Comparison]) -> bool:
    """Whether a row is like the rows below it."""
    if any(one.is_word_over_measures for one in comparisons):
        return False
    if [one.text for one in comparisons[:3]] == ["0", "1", "2"][: len(comparisons)]:  # As pandas numbers columns.
        return False
    return 2 * sum(one.recurs or (one.is_measured and one.is_over_measures) for one in comparisons) > len(comparisons)


def _words_over_measures(comparisons: list[_Comparison]) -> int:
    """How many words a row has where the others have numbers; 0 if it has a number there too."""
    if any(one.is_measured and one.is_over_measures for one in comparisons):
        return 0
    return sum(one.is_word_over_measures for one in comparisons)


def _stacked_names(rows: list[Row]) -> list[object]:
    """The names of a header of several rows. A name over several columns is joined with those below it."""
    names = [tidy(cell) for cell in rows[0].cells]
    for row in rows[1:]:
        below = [*map(tidy, row.cells), *[""] * len(names)]
        # A merged cell has its text in its first column only.
        for at in range(1, len(names)):
            names[at] = names[at] or (names[at - 1] if below[at] and below[at - 1] else "")
        counts = Counter(names)
        names = [
            name if name and counts[name] == 1 else f"{name} {word}".strip()
            for name, word in zip(names, below, strict=False)
        ]
    return list(names)


def _made_up_names(width: int, name: str, hints: Hints) -> list[object]:
    if not hints.header:
        return [f"column{at + 1}" for at in range(width)]
    inputs = [column for column in hints.header if column != hints.target]
    if width not in (len(hints.header), len(inputs)):
        raise ValueError(
            f"{name} has no header and {width:,} columns. It needs the {len(hints.header):,} of the training file, or "
            "all but the target."
        )
    return list(hints.header if width == len(hints.header) else inputs)


@dataclass
class Layout:
    """Where a table stands in its file. The ``body`` holds the opening rows that come after the header."""

    name: str
    header: list[object]
    #: The header's first and last line. With no header, the first row's line and the one before it.
    first_line: int
    last_line: int
    body: list[Row]
    notes: list[str] = field(default_factory=list)
    doubt: str = ""

    def fitted(self, row: Row) -> Sequence[object]:
        """A row's cells, without empty ones beyond the header."""
        width = len(self.header)
        if len(row.cells) != width and (len(row.cells) < width or _filled(row.cells[width:])):
            raise ValueError(
                f"Line {row.line} of {self.name} has {len(row.cells)} fields, but the "
                f"{'header' if self.last_line >= self.first_line else 'row'} on line {self.first_line} has {width}."
            )
        return row.cells[:width]

    def sheet(self, read: Callable[[Request], Iterator[Piece]], description: str) -> Sheet:
        if self.last_line < self.first_line:
            description += ", with no header"
        elif self.first_line > 1:
            description += f", header on line {self.first_line}"
        sheet = new_sheet(self.name, self.header, read, description)
        sheet.notes += self.notes
        sheet.header_doubt = self.doubt
        width = len(self.header)
        rows = [row.cells[:width] for row in self.body if len(row.cells) >= width]
        sheet.opening = list(np.array(rows, dtype=object).reshape(-1, width).T)
        return sheet


def _count_header_rows(name: str, rows: list[Row], missing: tuple[str, ...], remembered: int | None) -> int:
    """1, unless the row below the header, which is the first of ``rows``, belongs to it."""
    if len(rows) < 2:
        return 1
    second = _compare(rows[1], rows[max(2, remembered or 0) :], missing)
    n_words = _words_over_measures(second)
    if remembered and remembered > 1:
        # With no numbers to judge by, it is taken to be as in training unless its values recur.
        can_tell = any(one.is_over_measures for one in second)
        return remembered if n_words or not (can_tell or any(one.recurs for one in second)) else 1
    texts = [tidy(cell) for cell in rows[1].cells]
    if len(texts) > 1 and all(_NO_UNIT.fullmatch(text) for text in texts):
        return 2
    if not n_words:
        return 1
    if not all(texts) and not any(one.text and not one.is_over_measures for one in second):  # A row of units.
        return 2
    if n_words > 1 or not all(map(tidy, rows[0].cells[1:])):
        raise ValueError(
            f"{name} seems to have a header of two rows: line {rows[1].line} has words where the rows below it have "
            "numbers. Use --header-rows 2 to read it so, or --header-rows 1 if that line holds values."
        )
    return 1


def _without_header(name: str, rows: list[Row], hints: Hints) -> Layout:
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
    while width > 1 and not any(_filled(row.cells[width - 1 :]) for row in rows) and width > len(hints.header):
        width -= 1
    line = rows[first].line
    return Layout(name, _made_up_names(width, name, hints), line, line - 1, rows[first:])


def _with_header(name: str, rows: list[Row], options: ReadOptions, hints: Hints) -> Layout:
    first = _header_position(rows[:HEADER_SEARCH_ROWS], hints.names)
    judged, doubt = rows[first : first + HEADER_SEARCH_ROWS], ""
    comparisons = _compare(rows[first], judged[1:], options.missing)
    if options.header_rows is None and _looks_like_values(comparisons):
        doubt = (
            f"Line {rows[first].line} looks like values, so the file seems to have no header. --no-header reads all "
            f"its rows, and names the columns column1 to column{len(rows[first].cells)}."
        )
        if len(hints.names) == 1 and fold(hints.names[0]) in {fold(one.text) for one in comparisons if one.recurs}:
            raise ValueError(f"{name} has {hints.names[0]!r} as a value, not as a name. {doubt}")
    n_rows = options.header_rows or _count_header_rows(name, judged, options.missing, hints.header_rows)
    header_rows, body = rows[first : first + n_rows], rows[first + n_rows :]
    cells = _stacked_names(header_rows) if n_rows > 1 else list(rows[first].cells)
    if len(cells) > 1 and _has_row_names(len(cells), body[:HEADER_SEARCH_ROWS]):
        cells = ["", *cells]
    while not tidy(cells[-1]) and not any(_filled(row.cells[len(cells) - 1 :]) for row in body):
        cells.pop()
    layout = Layout(name, cells, header_rows[0].line, header_rows[-1].line, body, doubt=doubt)
    if n_rows > 1 and not options.header_rows:
        layout.notes.append(
            f"Line {layout.last_line} of {name} is read as part of the header. If it holds values, use --header-rows 1."
        )
    return layout


def find_layout(name: str, opening: list[Row], options: ReadOptions, hints: Hints) -> Layout:
    rows = [row for row in opening if not is_empty(row)]
    if not rows:
        raise ValueError(f"{name} is empty.")
    had_no_header = options.header_rows is None and hints.header_rows == 0
    if options.header_rows == 0 or (had_no_header and not best_match([row.cells for row in rows[:10]], hints.names)[1]):
        layout = _without_header(name, rows[:HEADER_SEARCH_ROWS], hints)
        layout.body += rows[HEADER_SEARCH_ROWS:]
    else:
        layout = _with_header(name, rows, options, hints)
    if n_above := sum(row.line < layout.first_line for row in rows):
        layout.notes.append(f"Lines of {name} above its table, left out: {n_above:,}.")
    return layout
