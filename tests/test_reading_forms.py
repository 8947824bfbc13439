"""The text, the effects and the reasons of formulas with log ramps, combinations and each link."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from marginwise.formula import Levels, Ramp, Term
from marginwise.formula.effects import product_effects
from marginwise.formula.spreads import odds_ratios
from marginwise.report.reasons import main_reasons
from marginwise.tables.columns import Column
from marginwise.tables.headers import Header
from tests.formula_reader import assert_text_is_the_model
from tests.new_forms import form_formulas, form_table

FORMULAS, X = form_formulas(), form_table()


def mean_scores(formula, **values):
    return formula.scores(X.assign(**values)).mean().to_numpy()


@pytest.mark.parametrize("name", FORMULAS)
def test_the_text_is_the_model(name):
    assert_text_is_the_model(FORMULAS[name], X)


def test_one_row_gets_the_answer_that_it_gets_in_a_table():
    answers = [FORMULAS["log"].predict(row).item() for row in X[:200].to_dict("records")]
    assert_allclose(answers, FORMULAS["log"].predict(X[:200]))


def test_a_term_under_the_log_link_has_its_factor_and_its_rows():
    text = FORMULAS["log"].text()
    assert re.match(r"mean of loss = 630 \* exp\(score\) +factor +rows\n", text)
    assert re.search(rf"\+0.500 \* \(grade = top\) +x 1.65 +{(X['grade'] == 'top').sum()}\n", text)


@pytest.mark.parametrize("name", ["log", "softmax"])
def test_levels_are_in_their_own_order_and_products_under_one_heading(name):
    text = FORMULAS[name].text()
    assert text.index("(grade in {low, middle})") < text.index("(grade = top)") < text.index("\n  age and grade\n")
    assert text.count("age and grade") == 1


def test_long_names_and_sets_are_broken_into_lines():
    place = Column("neighbourhood_of_the_house", "category", tuple(f"district_number_{at}" for at in range(12)))
    area = Column("living_area_above_the_ground", "number")
    some, size = Levels(place, place.levels[:6], None, 0.5), Ramp(area, 50.0, 200.0, 0.5)
    formula = replace(
        FORMULAS["log"],
        header=Header((place.name, area.name), is_named=True),
        inputs=(place, area),
        profiles=FORMULAS["log"].profiles[:2],
        terms=(Term((some,), rows=40), Term((some, size), rows=30), Term((size,), rows=70)),
        coefficients=np.array([[0.5], [0.25], [1.0]]),
    )
    assert max(map(len, formula.text().split("\n\n")[0].splitlines())) <= 90
    assert_text_is_the_model(formula, pd.DataFrame({place.name: place.levels, area.name: np.linspace(0, 300, 12)}))


def test_the_floor_is_printed_only_where_it_can_act():
    floored = FORMULAS["floored"]
    assert "below 0" in floored.text()
    assert "below 0" not in replace(floored, intercepts=np.array([10.0])).text()
    assert "below 0" not in FORMULAS["identity"].text()


@pytest.mark.parametrize("column", list(X))
def test_an_effect_is_the_partial_dependence(column):
    """By brute force. A step of 0.625 may misplace the 4% of the rows that lie nearest to one kept quantile."""
    formula = FORMULAS["softmax"]
    effects = formula.effects(column)
    effects = effects.iloc[:: 1 + len(effects) // 20]
    expected = [mean_scores(formula, **{column: value}) - mean_scores(formula) for value in effects.index]
    assert_allclose(effects, expected, atol=0.625 * 0.04)


def test_the_rows_of_an_effect_follow_a_curve():
    effects = FORMULAS["identity"].effects("age")["loss"]
    ages = np.arange(20.0, 66.0, 5.0)
    expected = [mean_scores(FORMULAS["identity"], age=age)[0] - mean_scores(FORMULAS["identity"])[0] for age in ages]
    assert_allclose(np.interp(ages, effects.index, effects), expected, atol=1e-3)


def test_a_sum_has_an_effect_along_its_own_values():
    effects = FORMULAS["log"].effects("debt + income")["log loss"]
    assert effects.index[0] < 5 < 40 < effects.index[-1]
    assert effects[40.0] - effects[5.0] == pytest.approx(0.5)


def test_a_pair_has_the_sum_of_its_products():
    effects = product_effects(FORMULAS["identity"], {"grade": np.arange(4.0), "age": np.array([20.0, 70.0])})
    assert FORMULAS["identity"].pairs == [("age", "grade")]
    assert_allclose(effects[..., 0], [[0, -0.375], [0, 0], [0, 0.875], [0, 0]])


def test_an_input_that_acts_only_in_products_has_an_odds_ratio():
    formula = FORMULAS["logit"]
    line = odds_ratios(formula, {}).loc["age"]
    contrast = mean_scores(formula, age=float(line["at"])) - mean_scores(formula, age=float(line["against"]))
    assert line["odds_ratio"] == pytest.approx(np.exp(contrast.item()), rel=1e-3)
    assert line["odds_ratio"] > 1.2


def test_shares_add_up_to_the_logarithm_of_the_prediction():
    assert_allclose(np.exp(FORMULAS["log"].explain(X).sum(axis=1)), FORMULAS["log"].predict(X))


def test_a_reason_under_the_log_link_is_a_factor():
    formula, rows = FORMULAS["log"], X[:30]
    typical = {"grade": "middle"} | {
        name: own.typical for name, own in zip(X.columns[:3], formula.profiles, strict=False)
    }
    for at, reason in enumerate(main_reasons(formula, formula.read(rows), np.zeros(30, int), None)[0]):
        name, factor = re.fullmatch(r"(\w+) is .* \(x (.*)\)", reason).groups()
        ratios = formula.predict(rows) / formula.predict(rows.assign(**{name: typical[name]}))
        assert float(factor) == pytest.approx(ratios[at], rel=5e-3)
