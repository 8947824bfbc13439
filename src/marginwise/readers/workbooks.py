"""A sheet of an xlsx, xls or ods workbook."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import python_calamine

from marginwise.readers.layout import OPENING_ROWS, find_layout
from marginwise.readers.options import Hints, ReadOptions
from marginwise.readers.rows import Row, is_empty
from marginwise.readers.sheets import Piece, Request, Sheet, rows_at_once
from marginwise.support.arrays import Labels
from marginwise.support.text import listing
from marginwise.tables.cells import Values
from marginwise.tables.spellings import fold


def _chosen_sheet(file: BinaryIO, name: str, title: str | None, remembered: str | None) -> tuple[str, list[Row]]:
    """The sheet with this title, or with that of training, or else the only one that is neither hidden nor empty."""
    book = python_calamine.load_workbook(file)
    if title is None and remembered is not None and fold(remembered) in map(fold, book.sheet_names):
        title = remembered
    if title is None:
        titles = [one.name for one in book.sheets_metadata if one.visible == python_calamine.SheetVisibleEnum.Visible]
    else:
        titles = [other for other in book.sheet_names if fold(other) == fold(title)]
    sheets = {other: book.get_sheet_by_name(other, load_merged_cells=False) for other in titles}
    titles = [other for other, sheet in sheets.items() if sheet.height or title]
    if len(titles) != 1:
        problem = f"has no sheet {title!r}" if title else "has several sheets" if titles else "is empty"
        raise ValueError(f"{name} {problem}. Name one of {listing(book.sheet_names)} with --sheet.")
    rows = sheets[titles[0]].to_python(skip_empty_area=False)
    return titles[0], [Row(line, cells) for line, cells in enumerate(rows, 1)]


def _has_formulas(file: BinaryIO) -> bool:
    """Whether it is an xlsx file with any formula. Only programs that write that format leave results out."""
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        parts = (archive.read(part) for part in archive.namelist() if part.startswith("xl/worksheets/"))
        return "xl/workbook.xml" in archive.namelist() and any(b"</f>" in part or b":f>" in part for part in parts)


def _formulas_without_results(file: BinaryIO, title: str) -> list[tuple[int, int]]:
    """(line, place) for each formula that was never calculated, which would pass for an empty cell."""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which do not matter here.
        formulas = load_workbook(file, read_only=True)[title].iter_rows()
        results = load_workbook(file, read_only=True, data_only=True)[title].iter_rows()
        return [
            (line, place)
            for line, rows in enumerate(zip(formulas, results, strict=True), 1)
            for place, (formula, result) in enumerate(zip(*rows, strict=True))
            # A formula that gave empty text has the type "str".
            if formula.data_type == "f" and result.value is None and result.data_type != "str"
        ]


def _as_numbers(cells: Labels) -> Labels:
    """Floats, if each cell is stored as a number or is empty. They then need not be judged one by one."""
    is_empty_cell = cells == ""
    if not set(map(type, cells[~is_empty_cell])) <= {float, int}:
        return cells
    return np.where(is_empty_cell, np.nan, cells).astype(np.float64)


def workbook_sheet(file: BinaryIO, name: str, options: ReadOptions, hints: Hints) -> Sheet:
    try:
        title, rows = _chosen_sheet(file, name, options.sheet, hints.trained.sheet)
    except python_calamine.CalamineError as error:
        raise ValueError(f"{name} is not a workbook that can be read ({error}).") from None
    filled = [row for row in rows if not is_empty(row)]
    layout = find_layout(name, filled[:OPENING_ROWS], options, hints)
    repeats = {row.line for row in filled if layout.repeats_header(row)}
    body = [row for row in filled if row.line > layout.last_line and row.line not in repeats]

    def require_results(places: Sequence[int]) -> None:
        wanted = set(places)
        is_complete = all(row.cells[at] != "" for row in rows[layout.last_line :] for at in places)
        for line, at in [] if is_complete or not _has_formulas(file) else _formulas_without_results(file, title):
            if line > layout.last_line and at in wanted:
                raise ValueError(
                    f"Column {sheet.header[at]!r} of {name} has a formula with no saved result on line {line}. Open "
                    "the workbook in a spreadsheet program and save it, which calculates its formulas."
                )

    def read(request: Request) -> Iterator[Piece]:
        require_results(request.places)
        size = rows_at_once(len(layout.header))
        for start in range(0, len(body), size):
            some = body[start : start + size]
            table = np.array([layout.fitted(row) for row in some], dtype=object)
            columns: dict[int, Values] = {at: table[:, at] for at in request.places}
            columns |= {at: _as_numbers(table[:, at]) for at in request.may_be_numbers}
            yield Piece(columns, np.array([row.line for row in some]))

    sheet = layout.sheet(read, f"sheet {title!r} of a workbook")
    sheet.point_is_usual = False
    sheet.notes += layout.repeat_notes(sorted(repeats))
    sheet.empty_lines += [row.line for row in rows[layout.last_line :] if is_empty(row)]
    return sheet
