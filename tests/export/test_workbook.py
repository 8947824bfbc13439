"""The sheets of the workbook other than the one for rows, which is among the engines."""

from dataclasses import replace

import pytest
from openpyxl import load_workbook

from marginwise import load_formula
from marginwise.export import to_excel
from marginwise.formula import Levels
from marginwise.tables.columns import Column
from tests.export.formulas import awkward_formula, formula_of
from tests.export.libreoffice import CALCULATOR, calculated, paste
from tests.export.rows import assert_same_answers, model_answers
from tests.saved_models import DATA

FORMULA = load_formula(DATA / "format_2" / "adaptive.json")


def test_the_calculator_follows_its_inputs_and_the_sheet_of_terms(office_folder):
    case = {"age": 30, "income": None, "rate": 0.1, "job": "Clerk", "opened": None}
    edited = replace(FORMULA, coefficients=FORMULA.coefficients.copy() + 0.5)
    old_svm = load_formula(DATA / "format_1" / "sparse.json")  # It has no typical values to start from.
    paths = [office_folder / f"{name}.xlsx" for name in ("case", "edited", "old")]
    for formula, path in zip([FORMULA, FORMULA, old_svm], paths, strict=True):
        to_excel(formula, path, n_rows=1)
    for path in paths[:2]:
        paste(path, CALCULATOR, {f"B{row}": case[name] for row, name in enumerate(FORMULA.input_names, 2)})
    workbook = load_workbook(paths[1])
    for row, coefficient in enumerate(edited.coefficients[:, 0], 2):
        workbook["Terms"].cell(row, 2, coefficient)
    workbook.save(paths[1])

    expected = [(FORMULA, case), (edited, case), (old_svm, {"rate": 0.0, "age": 0.0})]
    for (formula, values), sheets in zip(expected, calculated(paths, office_folder), strict=True):
        titles = [row[0] for row in sheets["Calculator"]]
        results = sheets["Calculator"][titles.index("Result") + 1 : titles.index("Working") - 1]
        answers = model_answers(formula, {name: [value] for name, value in values.items()})
        assert_same_answers({title: [value] for title, value, _ in results}, answers)
        assert not any(value != "" for row in sheets["Rows"][1:] for value in row)  # A row with no input stays blank.


def test_a_level_is_chosen_from_a_list(tmp_path):
    to_excel(FORMULA, tmp_path / "model.xlsx", n_rows=1)
    workbook = load_workbook(tmp_path / "model.xlsx")
    (choices,) = workbook["Calculator"].data_validations.dataValidation
    assert workbook["Calculator"][str(choices.sqref)].offset(column=-1).value == "job"
    sheet, cells = choices.formula1.split("!")
    assert [cell.value for (cell,) in workbook[sheet][cells]] == ["café owner", "clerk", "skilled"]


def test_text_with_a_leading_equals_sign_is_never_a_formula(tmp_path):
    to_excel(awkward_formula(), tmp_path / "model.xlsx", n_rows=1)
    cells = [cell for sheet in load_workbook(tmp_path / "model.xlsx") for row in sheet for cell in row]
    own = [cell for cell in cells if str(cell.value).startswith("=1+1")]
    assert {cell.parent.title for cell in own} >= {"Calculator", "Rows", "Terms", "Lists"}
    assert {(cell.data_type, bool(cell.quotePrefix)) for cell in own} == {("s", True)}


def test_what_excel_cannot_hold_is_refused_and_the_file_stays(tmp_path):
    path = tmp_path / "model.xlsx"
    path.write_text("earlier")
    essay = Column("essay", "category", ("x" * 40_000,))
    with pytest.raises(ValueError, match="limit of 32,767 characters"):
        to_excel(formula_of([Levels(essay, essay.levels, None, 0.5)], [1]), path, n_rows=1)
    with pytest.raises(ValueError, match="limit of 16,384"):
        to_excel(FORMULA, path, keys=[f"key {at}" for at in range(16_384)])
    with pytest.raises(ValueError, match="limit of 1,048,575"):
        to_excel(FORMULA, path, n_rows=2_000_000)
    assert [(own.name, own.read_text()) for own in tmp_path.iterdir()] == [("model.xlsx", "earlier")]
