"""The exported module as code, and what it makes of values that a database would not hold."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

from marginwise.export import to_python
from marginwise.formula import Interval, Levels
from marginwise.tables.columns import Column, Notation
from tests.export.formulas import formula_of, random_formulas


def predictor(factor):
    module = {}
    exec(to_python(formula_of([factor], [2], [-1])), module)
    return lambda value: module["predict"]({"x": value})["prediction"]


def test_the_module_passes_strict_type_checks(tmp_path):
    formulas = random_formulas(seed=0)
    for name in ("logit-costs", "ovo-calibrated"):
        (tmp_path / f"{name.replace('-', '_')}.py").write_text(to_python(formulas[f"random-{name}"]), "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_numbers_may_be_text_and_durations_are_counted_in_their_unit():
    predict = predictor(Interval(Column("x", "number", notation=Notation("hours")), 2.0, np.inf, 0.0))
    values = ["2", " 2.5 ", "n/a", "True", timedelta(hours=2), timedelta(minutes=121)]
    assert list(map(predict, values)) == ["no", "yes", "no", "no", "no", "yes"]


def test_a_code_may_be_a_number():
    predict = predictor(Levels(Column("x", "category", ("1", "2")), ("2",), None, 0.0))
    assert list(map(predict, [1, 2, 2.0, "2.0", "\uff12"])) == ["no", "yes", "yes", "yes", "yes"]


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("number", "1,5", "needs a plain number"),
        ("number", np.inf, "has an infinite"),
        ("date", "1/2/20", "needs a date"),
    ],
)
def test_a_value_that_it_cannot_read_is_refused(kind, value, message):
    with pytest.raises(ValueError, match=f"Column 'x' {message}"):
        predictor(Interval(Column("x", kind), 2.0, np.inf, 0.0))(value)
