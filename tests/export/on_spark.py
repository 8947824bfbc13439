"""The tests of the engines on a real Spark, in two time zones. Only ``make test-spark`` collects this file."""

from functools import partial

import numpy as np
import pytest

from marginwise.formula import Interval, Levels
from marginwise.tables.columns import Column
from tests.export import test_engines, test_stored_types
from tests.export.formulas import formula_of
from tests.export.rows import numbered
from tests.export.spark import own_session, run_spark

formulas = test_engines.formulas
test_every_kind_of_model = test_engines.test_every_kind_of_model_on_awkward_rows
test_ratios_and_logarithms = test_engines.test_ratios_and_logarithms_of_zero_negative_missing_and_whole_numbers
test_names_stay_text = test_engines.test_names_levels_and_classes_stay_text
test_whole_numbers_and_long_lists = test_engines.test_whole_numbers_truth_values_and_long_lists
test_ties = test_engines.test_a_tie_of_round_coefficients_goes_to_the_first_class
test_a_required_value = test_engines.test_a_missing_value_that_the_model_refuses_gets_no_answer
TestEveryEngine = test_stored_types.TestEveryEngine
TestTypedColumns = test_stored_types.TestTypedColumns


@pytest.fixture(scope="module")
def session():
    with own_session() as session:
        yield session


@pytest.fixture
def engine():
    return "spark"


@pytest.fixture(params=[("America/New_York", "true"), ("Asia/Kolkata", "false")], ids=["new_york", "kolkata_not_ansi"])
def run(session, request):
    """Spark 4 follows ANSI's rules for casts by default, and Spark 3 does not."""
    zone, is_ansi = request.param
    session.conf.set("spark.sql.session.timeZone", zone)
    session.conf.set("spark.sql.ansi.enabled", is_ansi)
    return partial(run_spark, session)


@pytest.fixture
def run_typed(run):
    return run


def test_a_variable_in_a_level_or_a_class_stays_text(run, session):
    session.conf.set("x", "surprise")
    level = Levels(Column("job", "category", ("${x}", "\\${x}", "surprise")), ("${x}", "\\${x}"), None, 0.0)
    formula = formula_of([level], [2], [-1], classes=("no", "${x}"))
    (found,) = run([(formula, numbered({"job": ["${x}", "\\${x}", "surprise"]}))])
    assert found["prediction"] == ["${x}", "${x}", "no"]
    assert list(found)[-1] == "probability__{x}"


def test_a_time_as_text_is_in_utc_unless_it_names_a_zone(run):
    formula = formula_of([Interval(Column("opened", "date"), 18_262.0, np.inf, 0.0)], [2], [-1])
    at_midnight = ["2020-01-01", "2020-01-01 00:00:00", "2020-01-01T00:00:00Z", "2019-12-31T19:00:00-05:00"]
    later = ["2020-01-02", "2020-01-01T00:00:01", "2020-01-01 00:00:01 UTC", "2020-01-01 02:00:01+02:00"]
    assert run([(formula, numbered({"opened": at_midnight + later}))])[0]["prediction"] == ["no"] * 4 + ["yes"] * 4
