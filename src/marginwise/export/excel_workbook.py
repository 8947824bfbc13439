"""A formula as a workbook with live formulas: a calculator, a sheet for many rows, the terms and the model's text."""

import io
import math
import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from marginwise.export.description import describe
from marginwise.export.excel_formulas import ExcelPrinter, Lists
from marginwise.export.measures import expected_value
from marginwise.export.program import Output, Program, Step
from marginwise.export.replacements import with_short_folds
from marginwise.formula import Formula
from marginwise.support.checks import require_count
from marginwise.support.output import spreadsheet_text, writing
from marginwise.tables.columns import Column

#: Excel's own limits.
_MOST_COLUMNS, _MOST_ROWS, _LONGEST_FORMULA, _LONGEST_TEXT = 16_384, 1_048_576, 8_192, 32_767
#: What the file format writes as _xHHHH_: characters that XML cannot hold, and the start of text that looks so.
_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_BOLD, _GREY = Font(name="Calibri", bold=True), Font(name="Calibri", color="666666")
_TITLE_FILL, _INPUT_FILL = PatternFill("solid", fgColor="DDE5EE"), PatternFill("solid", fgColor="FFF8DC")
_LEFT = Alignment(horizontal="left")


def _put_text(cell: Cell, text: str, font: Font | None = None) -> None:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"The text {text[:40]!r}... is beyond Excel's limit of {_LONGEST_TEXT:,} characters.")
    if text:
        cell.value = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        cell.data_type = "s"  # Even if it starts with "=", or spells an error.
        if spreadsheet_text(text) != text:
            cell.quotePrefix = True  # It then stays text when the cell is edited.
    if font:
        cell.font = font


def _put_formula(cell: Cell, text: str) -> None:
    if len(text) >= _LONGEST_FORMULA:
        raise ValueError(f"The model needs a formula beyond Excel's limit of {_LONGEST_FORMULA:,} characters.")
    cell.value = f"={text}"


def _put_titles(sheet: Worksheet, row: int, titles: Sequence[str]) -> None:
    for place, title in enumerate(titles, 1):
        cell = sheet.cell(row, place)
        _put_text(cell, title, _BOLD)
        cell.fill = _TITLE_FILL


def _fit_width(sheet: Worksheet, place: int, texts: Sequence[str]) -> None:
    longest = max(map(len, texts), default=0)
    sheet.column_dimensions[get_column_letter(place)].width = min(max(longest + 3, 12), 70)


def _input_format(column: Column) -> str:
    """A category is formatted as text, so that a level such as 007 or 1-2 stays as it is typed."""
    return {"category": "@", "date": "yyyy-mm-dd", "number": "General"}[column.kind]


def _output_format(output: Output) -> str:
    if output.kind is bool:  # LibreOffice would show 1 and 0.
        return '"TRUE";"TRUE";"FALSE"'
    return "0.0000" if output.title.startswith(("probability_", "risk_")) else "General"


def _answer(output: Output, steps: dict[str, str], program: Program) -> str:
    """An output that is constant must not answer for a row that has no prediction."""
    prediction, own = steps[program.outputs[0].step.name], steps[output.step.name]
    return own if own == prediction else f"IF(ISERROR({prediction}),NA(),{own})"


def _put_typical(sheet: Worksheet, cell: Cell, column: Column, typical: float, lists: Lists) -> None:
    cell.fill, cell.alignment, cell.number_format = _INPUT_FILL, _LEFT, _input_format(column)
    if column.kind == "date":
        cell.value = datetime(1970, 1, 1) + timedelta(days=round(typical))
    elif column.kind == "number":
        cell.value = 0 if math.isnan(typical) else typical  # Format 1 kept none for a support vector machine.
    elif column.levels:
        _put_text(cell, column.levels[int(typical)] if typical >= 0 else "")
        # It shows no error for other text, since a new level has an answer too.
        choices = DataValidation("list", formula1=lists.range_of(column.name, column.levels), allow_blank=True)
        choices.add(cell)
        sheet.add_data_validation(choices)


def _write_calculator(sheet: Worksheet, program: Program, steps: Sequence[Step], lists: Lists) -> None:
    typical = [profile.typical for profile in program.formula.profiles] + [1.0]  # The last is for any exposure.
    result_row = len(program.inputs) + 3
    working_row = result_row + len(program.outputs) + 2
    inputs = {column.name: f"B{row}" for row, column in enumerate(program.inputs, 2)}
    addresses = {step.name: f"B{row}" for row, step in enumerate(steps, working_row + 1)}
    printer = ExcelPrinter(inputs, addresses, lists)

    _put_titles(sheet, 1, ["Input", "Value", "Leave a cell empty if its value is missing."])
    for row, (column, value) in enumerate(zip(program.inputs, typical, strict=False), 2):
        _put_text(sheet.cell(row, 1), column.name)
        _put_typical(sheet, sheet.cell(row, 2), column, value, lists)
        _put_text(sheet.cell(row, 3), "choose from the list" if column.levels else expected_value(column), _GREY)
    _put_titles(sheet, result_row, ["Result", "", ""])
    for row, output in enumerate(program.outputs, result_row + 1):
        _put_text(sheet.cell(row, 1), output.title)
        cell = sheet.cell(row, 2)
        _put_formula(cell, _answer(output, addresses, program))
        cell.font, cell.alignment, cell.number_format = _BOLD, _LEFT, _output_format(output)
    _put_titles(sheet, working_row, ["Working", "", ""])
    for row, step in enumerate(steps, working_row + 1):
        _put_text(sheet.cell(row, 1), step.name, _GREY)
        cell = sheet.cell(row, 2)
        _put_formula(cell, printer.expression(step.expression))
        cell.font, cell.alignment = _GREY, _LEFT
        _put_text(sheet.cell(row, 3), step.note, _GREY)

    _fit_width(sheet, 1, [*inputs, *addresses, *(output.title for output in program.outputs)])
    sheet.column_dimensions["B"].width = 24
    sheet.column_dimensions["C"].width = 48


def _write_rows(
    sheet: Worksheet, program: Program, steps: Sequence[Step], lists: Lists, keys: Sequence[str], n_rows: int
) -> None:
    """The columns to paste into, then the results, and then the working."""
    formats = dict.fromkeys(program.key_titles(keys), "General")
    formats |= {column.name: _input_format(column) for column in program.inputs}
    titles = [*formats, *(output.title for output in program.outputs), *(step.name for step in steps)]
    if len(titles) > _MOST_COLUMNS:
        raise ValueError(f"The formula needs {len(titles):,} columns, beyond Excel's limit of {_MOST_COLUMNS:,}.")
    _put_titles(sheet, 1, titles)
    first_output = len(formats) + 1
    first_step = first_output + len(program.outputs)
    for place, title in enumerate(titles, 1):
        _fit_width(sheet, place, [title])
    for place in range(first_step, len(titles) + 1):
        sheet.cell(1, place).font = _GREY
    sheet.freeze_panes = "A2"

    for row in range(2, n_rows + 2):
        inputs = {name: f"{get_column_letter(place)}{row}" for place, name in enumerate(formats, 1)}
        addresses = {step.name: f"{get_column_letter(place)}{row}" for place, step in enumerate(steps, first_step)}
        printer = ExcelPrinter(inputs, addresses, lists)
        for place, number_format in enumerate(formats.values(), 1):
            cell = sheet.cell(row, place)
            cell.fill, cell.number_format = _INPUT_FILL, number_format
        texts = [_answer(output, addresses, program) for output in program.outputs]
        texts += [printer.expression(step.expression) for step in steps]
        is_empty = f"COUNTA($A{row}:${get_column_letter(len(formats))}{row})=0" if formats else "FALSE"
        for place, text in enumerate(texts, first_output):
            _put_formula(sheet.cell(row, place), f'IF({is_empty},"",{text})')
        for place, output in enumerate(program.outputs, first_output):
            sheet.cell(row, place).number_format = _output_format(output)


def _write_terms(sheet: Worksheet, formula: Formula) -> None:
    """The scores read their coefficients from here."""
    names = [*(term.name for term in formula.terms), "(intercept)"]
    rows = [*formula.coefficients.tolist(), formula.intercepts.tolist()]
    _put_titles(sheet, 1, ["Term", *formula.score_names])
    for row, (name, coefficients) in enumerate(zip(names, rows, strict=True), 2):
        _put_text(sheet.cell(row, 1), name)
        for place, coefficient in enumerate(coefficients, 2):
            sheet.cell(row, place, coefficient or None)  # No formula reads a 0.
    _fit_width(sheet, 1, names)
    for place, name in enumerate(formula.score_names, 2):
        _fit_width(sheet, place, [name])


def _write_text(sheet: Worksheet, formula: Formula) -> None:
    for row, line in enumerate(formula.text().split("\n"), 1):
        _put_text(sheet.cell(row, 1), line, Font(name="Courier New", size=10))
    sheet.sheet_view.showGridLines = False


def _write_lists(sheet: Worksheet, lists: Lists) -> None:
    _put_titles(sheet, 1, [title for title, _ in lists.columns])
    for (title, texts), place in lists.columns.items():
        _fit_width(sheet, place, [title, *texts])
        for row, text in enumerate(texts, 2):
            _put_text(sheet.cell(row, place), text)


def to_excel(
    model: object,
    path: str | os.PathLike[str],
    *,
    keys: Sequence[str] = (),
    n_rows: int = 200,
    coverage: float | None = None,
    exposure: str | None = None,
    times: Sequence[float] | None = None,
) -> None:
    """Write an Excel workbook with live formulas. The file is written atomically.

    Parameters
    ----------
    model : fitted estimator or Formula
    path : str or path
        Usually ending in ``.xlsx``.
    keys : list of str, optional
        Identifier columns to put before the inputs, in the sheet of rows.
    n_rows : int
        How many rows of that sheet have their formulas. Fill the last one down for more.
    coverage, exposure, times : optional
        As in `to_sql`.
    """
    require_count("n_rows", n_rows, 1)
    if n_rows >= _MOST_ROWS:
        raise ValueError(f"n_rows is beyond Excel's limit of {_MOST_ROWS - 1:,}.")
    program, lists = describe(model, coverage, exposure, times), Lists()
    steps = list(with_short_folds(program.steps))

    workbook = Workbook()
    workbook.remove(workbook.active)
    _write_calculator(workbook.create_sheet("Calculator"), program, steps, lists)
    _write_rows(workbook.create_sheet("Rows"), program, steps, lists, keys, n_rows)
    _write_terms(workbook.create_sheet("Terms"), program.formula)
    _write_text(workbook.create_sheet("Model"), program.formula)
    _write_lists(workbook.create_sheet(Lists.SHEET), lists)
    for name in ("Calculator", "Terms", "Model"):  # They print one page wide.
        workbook[name].sheet_properties.pageSetUpPr.fitToPage = True
        workbook[name].page_setup.fitToHeight = 0

    content = io.BytesIO()
    workbook.save(content)
    with writing(path) as file:
        file.buffer.write(content.getvalue())
