"""Rows are pasted into exported workbooks, and LibreOffice calculates them."""

import re
import shutil
import subprocess
import zipfile
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

from openpyxl.utils import get_column_letter
from python_calamine import CalamineWorkbook

from marginwise.export import to_excel
from tests.export.rows import options_of, read_names

SOFFICE = shutil.which("soffice")
CALCULATOR, ROWS = "xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"


def _cell_content(value):
    if isinstance(value, str):
        text = escape(value.replace("_x", "_x005F_x")).replace("\r", "_x000D_")
        return f't="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
    if isinstance(value, bool):
        return f't="b"><v>{int(value)}</v>'
    if isinstance(value, datetime):
        value = (value - datetime(1899, 12, 30)) / timedelta(days=1)
    return ">" if value is None else f"><v>{value!r}</v>"


def paste(path, sheet, values):
    """Put {address: value} into a sheet's XML. Opening and saving the workbook would rewrite what is under test."""

    def filled(cell):
        address = cell["address"]
        return f"{cell['start']} {_cell_content(values[address])}</c>" if address in values else cell[0]

    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    cells = re.compile(r'(?P<start><c r="(?P<address>\w+)" s="\d+")[^>/]*(?:/>|>.*?</c>)', re.DOTALL)
    parts[sheet] = cells.sub(filled, parts[sheet].decode()).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def _sheets(path):
    with CalamineWorkbook.from_path(path) as book:
        return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def calculated(paths, folder):
    """For each workbook, {sheet: rows of values}. One process does them all, since it is slow to start."""
    assert SOFFICE, "LibreOffice is not installed."
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [SOFFICE, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "calculated", *paths]
    subprocess.run(command, capture_output=True, check=True)
    return [_sheets(folder / "calculated" / path.name) for path in paths]


def run_libreoffice(folder, cases):
    paths = [folder / f"{at}.xlsx" for at in range(len(cases))]
    for path, (formula, rows) in zip(paths, cases, strict=True):
        to_excel(formula, path, keys=["id"], n_rows=len(rows["id"]), **options_of(rows))
        values = {}
        for place, name in enumerate(["id", *read_names(formula, rows)], 1):
            values |= {f"{get_column_letter(place)}{row}": value for row, value in enumerate(rows[name], 2)}
        paste(path, ROWS, values)

    answers = []
    for workbook, (formula, rows) in zip(calculated(paths, folder), cases, strict=True):
        calculator = [row[0] for row in workbook["Calculator"]]
        n_outputs = calculator.index("Working") - calculator.index("Result") - 2
        columns = list(zip(*workbook["Rows"], strict=True))
        outputs = columns[1 + len(read_names(formula, rows)) :][:n_outputs]
        # An error such as #N/A is read as "".
        answers.append({title: [None if value == "" else value for value in values] for title, *values in outputs})
    return answers
