"""The text of the SQL, for the databases that the tests run and for those that they cannot."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import sqlglot
from sqlglot import exp

from marginwise import load_formula
from marginwise.export import sql_dialects, to_sql
from marginwise.formula import Levels, Line, Ramp, Softmax
from marginwise.tables.columns import Column, Notation
from tests.export.engines import run_sqlite
from tests.export.formulas import awkward_formula, formula_of, random_formulas
from tests.export.rows import assert_same_answers, awkward_rows, model_answers
from tests.saved_models import DATA

DIALECTS = ["sqlite", "duckdb", "postgres", "spark", "bigquery", "snowflake", "tsql"]
TABLE = 'it\'s "a" `table`; [DROP] --'


def ramp_of(name):
    return Ramp(Column(name, "number"), 0.0, 2.0, 0.5)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_parses_as_one_select_that_holds_the_users_text(dialect):
    formula = awkward_formula()
    names = {} if dialect == "bigquery" else {name: name for name in formula.input_names}
    text = to_sql(formula, f"risk.{TABLE}", dialect, keys=["prediction"], columns=names)
    (select,) = sqlglot.parse(text, dialect)
    titles = ["prediction (id)", "prediction", "rejected", *(f"probability_{name}" for name in formula.classes)]
    sources = {column.name for column in select.find_all(exp.Column) if column.table}
    if dialect == "bigquery":
        assert len(set(select.named_selects)) == len(titles)
        assert not set("".join([*select.named_selects, *sources])) & set('!"$()*,./;?@[\\]^`{}~\n\r')
    else:
        assert select.named_selects == titles
        assert sources == set(formula.input_names)
    assert [(table.db, table.name) for table in select.find_all(exp.Table) if table.db] == [("risk", TABLE)]
    assert {text.name for text in select.find_all(exp.Literal, exp.National)} >= set(formula.classes)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_kind_of_step_can_be_written_and_read_back(dialect):
    formulas = random_formulas(seed=1)
    for name in ("random-logit-costs", "random-ovo-calibrated"):
        select = sqlglot.parse_one(to_sql(formulas[name], dialect=dialect), dialect)
        defined = {spelled for own in formulas[name].input_names for spelled in (own, own.upper())}
        for part in [*(table.this for table in select.ctes), select]:
            assert {column.name for own in part.selects for column in own.find_all(exp.Column)} <= defined
            defined.update(part.named_selects)


def test_sql_server_gets_no_truth_value_as_a_result_and_rounds_with_a_length():
    """SQLGlot would write and read both, and SQL Server takes neither."""
    card = sqlglot.parse_one(to_sql(load_formula(DATA / "format_2" / "scorecard.json"), dialect="tsql"), "tsql")
    assert [own.args["decimals"].name for own in card.find_all(exp.Round)] == ["0"]
    logit = sqlglot.parse_one(to_sql(random_formulas(seed=1)["random-logit-costs"], dialect="tsql"), "tsql")
    results = [own.args["true"] for select in (card, logit) for own in select.find_all(exp.If)]
    assert not any(isinstance(own.unnest(), exp.Predicate | exp.Boolean) for own in results)


def sources_of(text, dialect):
    return {column.name for column in sqlglot.parse_one(text, dialect).find_all(exp.Column) if column.table}


def test_bigquery_gets_names_that_it_allows():
    formula = formula_of([ramp_of("Sepal.Length")], np.ones((1, 3)), (0, 0, 0), ("0.5", "0_5", "a b"), link=Softmax())
    text = to_sql(formula, dialect="bigquery")
    names = ["probability_0_5_2", "probability_0_5", "probability_a b"]
    assert sqlglot.parse_one(text, "bigquery").named_selects[2:] == names
    assert sources_of(text, "bigquery") == {"Sepal_Length"}


def test_snowflake_reads_plain_names_in_upper_case_unless_told_otherwise():
    formula = formula_of(list(map(ramp_of, ["income", "debt ratio", "age", "Age", "rate"])), np.ones(5))
    text = to_sql(formula, dialect="snowflake", columns={"rate": "rate"})
    assert sources_of(text, "snowflake") == {"INCOME", "debt ratio", "age", "Age", "rate"}


def test_an_input_may_have_another_name_in_the_table():
    job = Levels(Column("job", "category", ("cook", "pilot")), ("cook",), None, 0.0)
    query = to_sql(formula_of([ramp_of("x"), job], [1, 1], [-1.5]), dialect="sqlite", columns={"x": "job", "job": "x"})
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data AS SELECT 2 AS job, 'cook' AS x")
        assert connection.execute(query).fetchone()[0] == "yes"


@pytest.mark.parametrize("dialect", ["snowflake", "tsql"])
def test_a_time_is_not_cast_to_a_type_that_has_no_offset(dialect):
    text = to_sql(formula_of([Ramp(Column("opened", "date"), 0.0, 2.0, 0.5)], [1]), dialect=dialect)
    assert not re.search(r"AS (DATE|DATETIME2?|TIMESTAMP|TIMESTAMP_?NTZ)\)", text)


def test_sql_server_cannot_merge_one_round_of_steps_into_the_next():
    text = to_sql(random_formulas(seed=1)["random-ovo-calibrated"], dialect="tsql")
    assert text.count("TOP") == len(sqlglot.parse_one(text, "tsql").ctes)


def test_a_step_beyond_the_operands_of_sql_server_is_refused(monkeypatch):
    monkeypatch.setitem(sql_dialects.DIALECTS, "tsql", replace(sql_dialects.DIALECTS["tsql"], most_operands=100))
    place = Column("place", "category", tuple(f"place {at}" for at in range(101)))
    with pytest.raises(ValueError, match="place_is_known has more than 100 names and constants"):
        to_sql(formula_of([Levels(place, place.levels[:1], None, 0.5)], [1]), dialect="tsql")


def test_spark_finds_no_variable_to_substitute():
    level = Levels(Column("job", "category", ("${x}", "b"), notation=Notation(missing=("${y}",))), ("${x}",), True, 0.0)
    assert "${" not in to_sql(formula_of([level], [1], classes=("${env:HOME}", "b")), dialect="spark")


def test_it_runs_on_sqlite():
    """The other engines are not installed beside the oldest SQLGlot."""
    cases = [(own, awkward_rows(own, 30)) for own in (awkward_formula(), random_formulas(seed=1)["random-softmax"])]
    for case, found in zip(cases, run_sqlite(cases), strict=True):
        assert_same_answers(found, model_answers(*case))


def test_a_term_reads_as_it_does_in_the_formula():
    home = Column("Home", "category", ("owner", "parents", "rent"))
    formula = formula_of([Levels(home, ("owner", "parents"), None, 0.6), ramp_of("Debt")], [-0.45, 1.5], [-1.3])
    text = " ".join(to_sql(formula, dialect="sqlite").split())
    assert "CASE WHEN home_key IN ('owner', 'parents') THEN 1 WHEN home_key = 'rent' THEN 0 ELSE 0.6 END" in text
    assert "-0.45 * home_in + 1.5 * debt_ramp - 1.3 AS log_odds" in text


def test_a_table_may_have_the_name_of_a_step_and_an_absent_column_is_an_error():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE Inputs AS SELECT 2 AS x")
        query = to_sql(formula_of([ramp_of("x")], [1]), "Inputs", "sqlite")
        assert connection.execute(query).fetchone()[0] == "yes"
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(to_sql(formula_of([ramp_of("y")], [1]), "Inputs", "sqlite"))


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["x"], {"dialect": "oracle"}, "no dialect 'oracle'. Choose from 'sqlite', 'duckdb'"),
        (["x"], {"table": "a..b"}, "not a valid table name"),
        (["x" * 64], {"dialect": "postgres"}, "limit of 63 bytes in postgres"),
        (["age", "Age"], {"dialect": "duckdb"}, "'age' and 'Age' differ only in letter case"),
        (["x"], {"columns": {"y": "Y"}}, "no column 'y'. It uses 'x'"),
        (["${x}"], {"dialect": "spark"}, "cannot read a column named"),
        (["x"], {"dialect": "spark", "table": "${x}"}, "not a valid table name"),
        (["a\0b"], {}, "cannot have a column named"),
    ],
)
def test_what_a_database_cannot_take_is_refused(names, options, message):
    with pytest.raises(ValueError, match=message):
        to_sql(formula_of(list(map(ramp_of, names)), np.ones(len(names))), **options)


def test_too_many_columns_are_refused():
    formula = formula_of([Line(Column(f"x{at}", "number"), fallback=0.0) for at in range(840)], np.ones(840))
    with pytest.raises(ValueError, match="more than 1,664 columns, which is the limit of postgres"):
        to_sql(formula, dialect="postgres")
