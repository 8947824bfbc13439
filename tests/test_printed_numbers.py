"""What is printed is true of the model and of the rows, at any scale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveClassifier, AdaptiveRegressor, SparseSVC
from marginwise.metrics.estimates import Estimate
from tests.conftest import logistic_table
from tests.formula_reader import read_scores


def printed_scores(formula, table):
    return next(iter(read_scores(formula.text(), table, {}).values()))


@pytest.mark.parametrize(("offset", "scale"), [(1_700_004_321, 1), (-3e12, 10), (1, 1e-7), (0, 1e-15), (5e20, 1e15)])
@pytest.mark.parametrize(("x_offset", "x_scale"), [(0, 1), (1_700_004_321, 1), (0, 1e-12)])
def test_the_text_of_a_regressor_gives_its_predictions(offset, scale, x_offset, x_scale):
    rng = np.random.default_rng(0)
    x = rng.random(300)
    table = pd.DataFrame({"x": np.where(rng.random(300) < 0.1, np.nan, x_offset + x_scale * x)})
    target = offset + scale * (0.19 * x + 0.01 * rng.normal(size=300))
    formula = AdaptiveRegressor(cv=3).fit(table, target).formula_
    predictions = formula.predict(table)
    assert np.ptp(predictions) > 0.15 * scale
    allowed = 1e-5 * scale + 4 * np.spacing(abs(float(offset)))
    np.testing.assert_allclose(printed_scores(formula, table), predictions, rtol=0, atol=allowed)


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1.0), (0.0, 1e15), (0.0, 1e-15)])
def test_the_text_of_a_linear_classifier_gives_its_margins(offset, scale):
    X, y = logistic_table(200)
    formula = SparseSVC().fit(offset + scale * X, y).formula_
    for own in formula, replace(formula, intercepts=formula.intercepts.round(2)):
        table = offset + scale * X
        head, *lines = own.text().split("\n\n")[0].splitlines()
        terms = [line.split() for line in lines]
        margins = float(head.split()[-1]) + sum(float(weight) * table[name] for _, weight, _, name in terms)
        np.testing.assert_allclose(margins, own.scores(table).iloc[:, 0], atol=1e-4)


def test_a_model_with_no_term_prints_its_constant():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(200)})
    formula = AdaptiveRegressor(cv=3).fit(table, 1_700_004_321 + rng.normal(size=200)).formula_
    assert not formula.terms
    np.testing.assert_allclose(printed_scores(formula, table), formula.predict(table), rtol=1e-15)


def test_the_baseline_error_is_that_of_the_measured_rows():
    X, y = logistic_table(400, intercept=-2.0)
    model = AdaptiveClassifier("linear", cv=3).fit(X, y)
    assert model.performance_.baseline_error == pytest.approx(y.mean())
    cohort = np.repeat([1, 0], [70, 30])
    assert model.evaluate(X[:100], cohort).baseline_error == pytest.approx(0.3)
    weights = np.where(cohort == 0, 7.0, 1.0)
    assert model.evaluate(X[:100], cohort, sample_weight=weights).baseline_error == pytest.approx(70 / 280)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.76511, 0.70539, 0.82702), "0.765 (95% CI 0.705 to 0.827)"),
        ((14685.2, 13558.4, 15811.3), "14685 (95% CI 13558 to 15811)"),
        ((0.0, 0.0, 0.01234), "0.0000 (95% CI 0.0000 to 0.0123)"),
        ((2.5, 1.25, np.inf), "2.50 (95% CI 1.25 to inf)"),
        ((1.1, np.nan, np.nan), "1.10"),
        ((np.nan, np.nan, np.nan), "not defined"),
    ],
)
def test_an_estimate_prints_with_its_interval(numbers, text):
    assert str(Estimate(*numbers)) == text
