"""Every engine gives the model's intervals, expected totals and risks."""

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveRegressor, load_formula
from marginwise.export import to_python, to_sql
from tests.export.rows import Asked, awkward_rows, numbered
from tests.export.test_engines import assert_agrees
from tests.saved_models import DATA


def saved(name):
    return load_formula(DATA / "format_3" / f"{name}.json")


@pytest.fixture(scope="module")
def rate():
    """It has several bands of intervals, whose errors grow as a root of the prediction."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, 2000), "years": rng.uniform(0.1, 3, 2000)})
    claims = rng.poisson(X["years"] * np.exp(X["age"] / 20))
    formula = AdaptiveRegressor("poisson", dictionary="linear", n_jobs=1).fit(X, claims, exposure="years").formula_
    assert formula.link.intervals.cuts.size > 1
    assert 0 < formula.link.intervals.power < 1
    return formula


def test_intervals_totals_and_risks(run, rate):
    exposures = {"years": [0.0, *np.linspace(0.01, 4, 19).tolist()]}
    asked = {
        "regressor": {"coverage": 0.8},
        "log_link": {"coverage": 0.9},
        "survival": {"times": [0, 0.25, 5, 7.5]},
        "survival_card": {"times": [2]},
    }
    cases = {name: (saved(name), Asked(awkward_rows(saved(name), 20), **own)) for name, own in asked.items()}
    cases["total"] = rate, Asked(awkward_rows(rate, 20) | exposures, exposure="years", coverage=0.9)
    assert_agrees(run, cases)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "libreoffice", "onnx"])
def test_a_row_with_no_exposure_gets_no_total(engine, run, rate):
    (found,) = run([(rate, Asked(numbered({"age": [30.0, 30.0], "years": [1.0, None]}), exposure="years"))])
    if engine == "onnx":
        assert found["refused"] == [False, True]
    else:
        assert [value is None for value in found["prediction"]] == [False, True]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("adaptive", {"coverage": 0.9}, "Only the formula of an AdaptiveRegressor"),
        ("survival", {"coverage": 0.9}, "Only the formula of an AdaptiveRegressor"),
        ("regressor", {"coverage": 0.999}, "at most 0.99"),
        ("log_link", {"exposure": "years"}, "without an exposure"),
        ("regressor", {"times": [1]}, "AdaptiveSurvival"),
        ("survival", {"times": [1, 99]}, "99 is beyond the follow-up"),
    ],
)
def test_what_does_not_apply_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        to_python(saved(name), **options)


def test_the_exposure_may_be_renamed(rate):
    assert '"TIME_INSURED"' in to_sql(rate, exposure="years", columns={"years": "TIME_INSURED"})
