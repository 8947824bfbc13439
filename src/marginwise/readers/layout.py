"""Finding the header among a file's first rows, which may begin with titles and have empty ones between."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from marginwise.readers.header_rows import header_span, is_no_value, is_same_row, names_position, stacked_names
from marginwise.readers.options import Hints, ReadOptions
from marginwise.readers.paths import NoRows
from marginwise.readers.rows import Row, best_match, compare, filled, is_empty, looks_like_values
from marginwise.readers.sheets import Piece, Request, Sheet, new_sheet
from marginwise.tables.spellings import fold, tidy

#: The header is looked for in this many rows.
HEADER_SEARCH_ROWS = 60
#: The conventions of a file are first inferred from this many rows.
OPENING_ROWS = 500


def _has_row_names(width: int, body: list[Row]) -> bool:
    """R starts each row with its name, and leaves that column out of the header."""
    is_wider = all(len(row.cells) == width + 1 for row in body) and any(row.cells[-1] for row in body)
    return is_wider and len({row.cells[0] for row in body}) == len(body)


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
    #: The rows of the header that cannot be taken for values.
    repeatable: list[Row] = field(default_factory=list)

    def repeats_header(self, row: Row) -> bool:
        return row.line > self.last_line and any(is_same_row(row, own) for own in self.repeatable)

    def repeat_notes(self, lines: list[int]) -> list[str]:
        """For the ``lines`` that repeat the header."""
        if not lines:
            return []
        return [f"Lines of {self.name} that repeat its header, left out: {len(lines):,}, the first on line {lines[0]}."]

    def fitted(self, row: Row) -> Sequence[object]:
        """A row's cells, without empty ones beyond the header."""
        width = len(self.header)
        if len(row.cells) != width and (len(row.cells) < width or filled(row.cells[width:])):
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


def _without_header(name: str, rows: list[Row], hints: Hints) -> Layout:
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
    while width > 1 and not any(filled(row.cells[width - 1 :]) for row in rows) and width > len(hints.header):
        width -= 1
    line = rows[first].line
    return Layout(name, _made_up_names(width, name, hints), line, line - 1, rows[first:])


def _header_doubt(name: str, rows: list[Row], options: ReadOptions, hints: Hints) -> str:
    """Why the first of these rows may be no header, if it may."""
    comparisons = compare(rows[0], rows[1:], options.missing)
    if options.header_rows is not None or not looks_like_values(comparisons):
        return ""
    doubt = (
        f"Line {rows[0].line} looks like values, so the file seems to have no header. --no-header reads all its "
        f"rows, and names the columns column1 to column{len(rows[0].cells)}."
    )
    if len(hints.names) == 1 and fold(hints.names[0]) in {fold(one.text) for one in comparisons if one.recurs}:
        raise ValueError(f"{name} has {hints.names[0]!r} as a value, not as a name. {doubt}")
    return doubt


def _without_repeats(rows: list[Row], header: list[Row]) -> list[Row]:
    return [row for row in rows if not any(row.line > own.line and is_same_row(row, own) for own in header)]


def _without_later_headers(rows: list[Row], named: int) -> list[Row]:
    """Files that were joined repeat the ``named`` row and those beside it, which would pass for values."""
    below = rows[named + 1 :]
    if not any(is_same_row(row, rows[named]) for row in below) or not is_no_value(rows[named], below):
        return rows
    return _without_repeats(rows, [row for row in rows[: named + 2] if is_no_value(row, below)])


def _with_header(name: str, rows: list[Row], options: ReadOptions, hints: Hints) -> Layout:
    named = names_position(rows[:HEADER_SEARCH_ROWS], hints.names, options.missing)
    judged = _without_later_headers(rows[: named + HEADER_SEARCH_ROWS], named)
    doubt = _header_doubt(name, judged[named:], options, hints)
    span = header_span(name, judged, named, options, hints)
    header_rows, n_rows = rows[span], span.stop - span.start
    repeatable = [row for row in header_rows if is_no_value(row, rows[span.stop :][:HEADER_SEARCH_ROWS])]
    body = _without_repeats(rows[span.stop :], repeatable)
    cells = stacked_names(header_rows, hints.names) if n_rows > 1 else list(rows[named].cells)
    if len(cells) > 1 and _has_row_names(len(cells), body[:HEADER_SEARCH_ROWS]):
        cells = ["", *cells]
    while not tidy(cells[-1]) and not any(filled(row.cells[len(cells) - 1 :]) for row in body):
        cells.pop()
    layout = Layout(name, cells, header_rows[0].line, header_rows[-1].line, body, doubt=doubt, repeatable=repeatable)
    if n_rows > 1 and not options.header_rows:
        layout.notes.append(
            f"Line {layout.last_line} of {name} is read as part of the header. If it holds values, use --header-rows 1."
        )
    return layout


def find_layout(name: str, opening: list[Row], options: ReadOptions, hints: Hints) -> Layout:
    rows = [row for row in opening if not is_empty(row)]
    if not rows:
        raise NoRows(f"{name} is empty.")
    had_no_header = options.header_rows is None and hints.trained.header_rows == 0
    if options.header_rows == 0 or (had_no_header and not best_match([row.cells for row in rows[:10]], hints.names)[1]):
        layout = _without_header(name, rows[:HEADER_SEARCH_ROWS], hints)
        layout.body += rows[HEADER_SEARCH_ROWS:]
    else:
        layout = _with_header(name, rows, options, hints)
    if n_above := sum(row.line < layout.first_line for row in rows):
        layout.notes.append(f"Lines of {name} above its table, left out: {n_above:,}.")
    return layout
