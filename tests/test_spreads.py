"""Odds ratios, and how far an effect moves between the resampled fits."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from marginwise import AdaptiveClassifier, ScorecardClassifier, plots
from marginwise.formula.spreads import Spread, shape_correlations
from marginwise.theory import GaussianClasses
from tests.conftest import logistic_table


def table(n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"job": rng.choice(["baker", "clerk", "cook"], n, p=[0.2, 0.5, 0.3]), "debt": rng.integers(9, size=n)}
    )
    return X, np.where(1.5 * (X["job"] == "cook") + 2 * (X["debt"] > 4) + rng.logistic(size=n) > 1.5, "bad", "good")


@pytest.mark.parametrize(
    "model",
    [AdaptiveClassifier("additive", max_terms=2, pos_label="bad"), ScorecardClassifier(2, pos_label="bad")],
    ids=["a formula", "a card"],
)
def test_odds_ratios_are_those_of_the_predictions_and_near_the_truth(model):
    ratios = model.fit(*table(3000)).odds_ratios()
    assert ratios[["at", "against"]].to_numpy().tolist() == [["5", "4"], ["cook", "clerk"]]
    log_odds = -model.decision_function(pd.DataFrame({"job": ["clerk", "clerk", "cook"], "debt": [4, 5, 4]}))
    assert_allclose(ratios["odds_ratio"], np.exp(log_odds[1:] - log_odds[0]))
    assert (ratios["least"] < ratios["most"]).all()
    assert_allclose(np.log(ratios[["least", "odds_ratio", "most"]]), [[2.0] * 3, [1.5] * 3], atol=0.3)


def test_an_indicator_is_one_against_zero_and_no_label_has_rounding_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": rng.integers(2, size=2000), "dose": rng.integers(6, size=2000) * 0.1 + 441})
    X["dose"] += 3e-13
    model = AdaptiveClassifier("additive").fit(X, X["treated"] + 4 * (X["dose"] - 441) + rng.logistic(size=2000) > 1.5)
    ratios = model.odds_ratios()
    assert ratios.loc["treated", ["at", "against"]].tolist() == ["1", "0"]
    assert ratios.loc["dose", ["at", "against"]].str.len().max() <= 6
    assert ratios["odds_ratio"].between(ratios["least"], ratios["most"]).all()
    assert plots.EffectsDisplay.of(model, "treated").effects.index.tolist() == ["0", "1"]


def test_the_correlation_of_shapes_is_that_over_the_rows():
    X, y = table(3000)
    formula = AdaptiveClassifier("additive", max_terms=2, pos_label="bad").fit(X, y).formula_
    debts = np.arange(9.0)
    final = formula.scores(pd.DataFrame({"job": "cook", "debt": debts})).to_numpy()[:, 0]
    folds = np.array([final, 2.0 * (debts > 2), 0 * debts])  # the same, with its cut moved, and without the column
    moved = np.corrcoef(X["debt"] > 4, X["debt"] > 2)[0, 1]
    correlations = shape_correlations(formula, {"debt": Spread(debts, (folds - final)[:, None])})
    assert correlations["debt"] == pytest.approx((1 + moved + 0) / 3, abs=1e-3)


def test_a_missing_value_can_be_the_riskiest_value_of_a_card():
    X, y = table(1500)
    X["debt"] = X["debt"].mask((y == "bad") & (X.index % 3 == 0))
    assert ScorecardClassifier(pos_label="bad").fit(X, y).odds_ratios().loc["debt", "at"] == "(missing)"


def test_a_fold_that_lacks_a_column_gives_it_an_odds_ratio_of_one():
    model = AdaptiveClassifier(max_features=6).fit(*logistic_table(100, coefs=[1.0] * 8, n_columns=60))
    is_unstable = model.stability_ < 1
    least = model.odds_ratios()["least"]
    assert 0 < is_unstable.sum() < is_unstable.size
    assert_allclose(least[is_unstable], 1, atol=0.002)
    assert (least[~is_unstable] > 1.1).all()


def test_an_effect_is_drawn_with_its_band_its_missing_value_and_its_rows():
    X, y = logistic_table(1000)
    X.loc[::10, "x0"] = np.nan
    model = AdaptiveClassifier("linear").fit(X, y)
    display = plots.EffectsDisplay.from_estimator(model, "x0")
    (low, high), ratio = display.band, model.odds_ratios().loc["x0"]
    low, high = low.iloc[:, 0], high.iloc[:, 0]
    # Every fit is a ramp through the average row, so the steepest makes the outer corners and the flattest the inner.
    rises = [low.iloc[-1] - high.iloc[0], high.iloc[-1] - low.iloc[0]]
    least, most = np.log([ratio["least"], ratio["most"]])
    # Their knots differ a little, so two corners may be those of two fits, which can only widen the band.
    assert least - 0.1 * (most - least) < rises[0] <= least + 1e-9
    assert most - 1e-9 <= rises[1] < most + 0.1 * (most - least)
    assert (high - low).min() < 0.2 * (high - low).max()
    assert display.at_gap == pytest.approx(model.explain(X[:1], centered=True)["x0"].item())
    edges, densities = display.distribution.index.to_numpy(), display.distribution.to_numpy()[:-1]
    counts = pd.cut(X["x0"], np.r_[-np.inf, edges[1:-1], np.inf]).value_counts(sort=False)
    assert_allclose(densities * np.diff(edges), counts / 1000, atol=1e-6)
    assert len(display.ax_.collections) == 2
    pyplot.close("all")


def test_several_classes_have_bands_and_no_odds_ratios():
    model = AdaptiveClassifier("linear").fit(*GaussianClasses(1.5 * np.eye(3)).sample(600, 0))
    display = plots.EffectsDisplay.of(model, "x0")
    low, high = display.band
    assert 0 < (high - low).max(axis=None) < 0.4 * display.effects.abs().max(axis=None)
    with pytest.raises(ValueError, match="need two classes, and this model has 3"):
        model.odds_ratios()
