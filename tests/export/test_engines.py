"""Every engine gives the model's decisions, and its probabilities to 1e-9."""

import itertools
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone

import duckdb
import numpy as np
import pytest

from marginwise import AdaptiveClassifier, ScorecardClassifier, SparseSVC
from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.export import to_python, to_sql
from marginwise.formula import Interval, Levels, Line, Missing, Ramp, Softmax
from marginwise.tables.columns import Column
from tests.conftest import loan_table
from tests.export.formulas import COLUMNS, awkward_formula, formula_of, random_formulas, saved_formulas
from tests.export.rows import assert_same_answers, awkward_rows, model_answers, numbered
from tests.new_forms import form_formulas

AMOUNT, _, INSURED, OPENED, *_ = (column for column, _, _ in COLUMNS)


def assert_agrees(run, cases):
    """``cases`` are {name: (formula, rows)}."""
    for (name, case), found in zip(cases.items(), run(list(cases.values())), strict=True):
        assert not any(found.pop("refused", []))
        assert_same_answers(found, model_answers(*case), name)


@pytest.fixture(scope="module")
def formulas():
    X = loan_table().drop(columns="opened")
    y, numbers = X.pop("status"), X[["age", "rate", "noise"]]
    fitted = {
        "queue": AdaptiveClassifier("additive", max_reject_rate=0.2, n_jobs=1).fit(X, y),
        "clinical score": ScorecardClassifier(5, 5, max_reject_rate=0.3, keep=["job"], n_jobs=1).fit(X, y),
        "sparse": SparseSVC().fit(numbers, y),
    }
    formulas = {name: model.formula_ for name, model in fitted.items()}
    return formulas | saved_formulas() | random_formulas(seed=0)


def test_every_kind_of_model_on_awkward_rows(engine, run, formulas):
    n_rows = 25 if engine == "libreoffice" else 100
    cases = {name: (own, awkward_rows(own, n_rows, seed)) for seed, (name, own) in enumerate(formulas.items())}
    assert_agrees(run, cases)


def test_ratios_and_logarithms_of_zero_negative_missing_and_whole_numbers(run):
    cases = {}
    for kind, values in {"whole": [None, -3, 0, 1, 2, 7], "extreme": [-1e300, -0.0, 1e-12, 0.75, 1e300]}.items():
        debt, income = map(list, zip(*itertools.product(values, repeat=2), strict=True))
        rows = numbered({"debt": debt, "income": income, "age": [30] * len(debt), "grade": ["low"] * len(debt)})
        cases |= {f"{name}-{kind}": (form_formulas()[name], rows) for name in ("identity", "floored", "log")}
    assert min(model_answers(*cases["identity-whole"])["prediction"]) < 0
    assert_agrees(run, cases)


def test_names_levels_and_classes_stay_text(run):
    formula = awkward_formula()
    rows = awkward_rows(formula, 60)
    assert len(set(model_answers(formula, rows)["prediction"])) > len(formula.classes) / 2
    assert_agrees(run, {"awkward": (formula, rows)})


def test_whole_numbers_truth_values_and_long_lists(run):
    halves = formula_of([Ramp(AMOUNT, 0.0, 2.0, 0.0), Ramp(AMOUNT, 4.0, -3.0, 0.0)], [1, -2])
    flag = formula_of([Interval(INSURED, 0.5, np.inf, 0.25)], [2], [-1])
    steps = [Interval(AMOUNT, float(knot), np.inf, 0.5) for knot in range(250)]
    many_terms = formula_of(steps, np.linspace(-0.1, 0.11, 250))
    place = Column("place", "category", tuple(f"place {at}" for at in range(3000)))
    many_levels = formula_of([Levels(place, place.levels[::2], None, 0.25)], [2], [-1])
    cases = {
        "whole numbers": (halves, numbered({"amount": [-5, 0, 1, 2, 3, 5]})),
        "truth values": (flag, numbered({"insured": [True, False, None]})),
        "many terms": (many_terms, numbered({"amount": [-1.0, 99.5, 100.5, 300.0, None]})),
        "many levels": (many_levels, numbered({"place": ["Place 0", "place 2998", "place 2999", "place 3000"]})),
    }
    assert_agrees(run, cases)


def test_a_tie_of_round_coefficients_goes_to_the_first_class(run):
    """0.1 + 0.2 - 0.3 is not 0 in floats. The expected class is found with whole numbers."""
    columns = [Column(f"x{at}", "number") for at in range(6)]
    steps = [Interval(column, 0.5, np.inf, 0.0) for column in columns]
    table = np.array(list(itertools.product([0, 1], repeat=6)))
    rows = numbered({column.name: values for column, values in zip(columns, table.T.tolist(), strict=True)})
    hundredths = np.array([[0, 10, 57], [0, 20, 13], [0, -30, -70], [0, 110, 0], [0, 220, 330], [0, -330, -30]])

    two = formula_of(steps, hundredths[:, 1] / 100, classes=(0, 1))
    with_gains = replace(two, rule=Rule(Costs(np.array([[-3.0, 1.0], [1.0, -3.0]]))))
    three = formula_of(steps, hundredths / 100, [0, 0, 0], (0, 1, 2), link=Softmax())
    for formula, found in zip(
        [two, with_gains, three], run([(two, rows), (with_gains, rows), (three, rows)]), strict=True
    ):
        assert found["prediction"] == (table @ hundredths[:, : len(formula.classes)]).argmax(axis=1).tolist()


def test_a_missing_value_that_the_model_refuses_gets_no_answer(engine, run):
    formula = formula_of([Line(AMOUNT)], [1.0])
    rows = numbered({"amount": [2.0, None]})
    with pytest.raises(ValueError, match="'amount' has a missing value"):
        model_answers(formula, rows)
    if engine == "python":
        with pytest.raises(AssertionError, match="ValueError: Column 'amount' has a missing value"):
            run([(formula, rows)])
        return
    (found,) = run([(formula, rows)])
    if engine == "onnx":
        assert found["refused"] == found["rejected"] == [False, True]
    else:
        assert found["prediction"] == ["yes", None]
        assert {values[1] for values in found.values()} == {None}


@pytest.mark.parametrize("engine", ["sqlite", "libreoffice"])
def test_a_word_among_numbers_is_a_missing_value_or_gets_no_answer(run):
    """Only these two let a column hold both."""
    formula = formula_of([Missing(AMOUNT), Missing(OPENED)], [2, 2], [-1])
    day = datetime(2020, 1, 1)
    rows = numbered({"amount": [1.0, " N/A", "many", 1.0, 1.0], "opened": [day, day, day, "nil", "soon"]})
    assert run([(formula, rows)])[0]["prediction"] == ["no", "yes", None, "yes", None]


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "python"])
def test_nan_is_a_missing_value(run):
    formula = formula_of([Ramp(AMOUNT, 0.0, 2.0, 0.25)], [1])
    assert_agrees(run, {"nan": (formula, numbered({"amount": [1.0, float("nan")]}))})


def test_a_date_is_midnight_and_a_time_with_a_zone_is_in_utc():
    formula = formula_of([Interval(OPENED, 18_262.0, np.inf, 0.0)], [2], [-1])  # After the start of 2020.
    east = timezone(timedelta(hours=2))
    values = [date(2020, 1, 1), date(2020, 1, 2), *(datetime(2020, 1, 1, hour, tzinfo=east) for hour in (2, 3))]
    module = {}
    exec(to_python(formula), module)
    for value, label in zip(values, ["no", "yes", "no", "yes"], strict=True):
        assert formula.predict({"opened": value}).tolist() == [label]
        assert module["predict"]({"opened": value})["prediction"] == label
        assert module["predict"]({"opened": value.isoformat()})["prediction"] == label
        with duckdb.connect() as connection:
            connection.execute("CREATE TABLE data AS SELECT ? AS opened", [value])
            assert connection.execute(to_sql(formula)).fetchone()[0] == label
