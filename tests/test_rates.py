"""Counts and amounts per unit of exposure."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance, roc_auc_score
from sklearn.model_selection import cross_val_score

from marginwise import AdaptiveRegressor, RatePerformance, load, save
from marginwise.learning.data.rows import Rows
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.targets.rates import RateTarget
from marginwise.solvers.newton.tweedie import Tweedie
from marginwise.support.arrays import records

pytestmark = pytest.mark.filterwarnings("ignore")
POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


def policies(loss="poisson", n_rows=4000, seed=0, base=0.5):
    """The table, which has the exposure, the totals, and the true rates."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"young": rng.integers(2, size=n_rows), "area": rng.choice(list("ABC"), n_rows)})
    X["noise"] = rng.normal(size=n_rows)
    X["years"] = rng.uniform(0.05, 1, n_rows) * (2 - X["young"])  # A model that ignored it would miss the effect.
    rates = base * 2.0 ** X["young"] * np.where(X["area"] == "C", 0.6, 1.0)
    if loss == "gamma":
        return X, pd.Series(rng.gamma(3 * X["years"], rates / 3), name="paid"), rates
    claims = rng.poisson(X["years"] * rates)
    return X, pd.Series(claims if loss == "poisson" else rng.gamma(2 * claims, 0.5), name="paid"), rates


def fitted(loss, X, y, weights=None, **options):
    return AdaptiveRegressor(loss, n_jobs=1, **options).fit(X, y, weights, exposure="years", weight_kind="sampling")


@pytest.mark.parametrize("loss", POWERS)
def test_with_the_terms_fixed_the_coefficients_are_those_of_statsmodels(loss):
    X, y, _ = policies(loss, 1000)
    weights = np.random.default_rng(1).uniform(0.2, 5, len(X))
    features = np.array([np.ones(len(X)), X["young"], X["area"] == "C", X["noise"]], dtype=float)
    rows = Rows(records(total=y.to_numpy(float), exposure=X["years"].to_numpy()), weights)
    ours = refit(RateTarget("y", POWERS[loss]).smooth_loss(rows), features, np.zeros((4, 1)), None, 1e12, 1e-16)
    family = sm.families.Tweedie(var_power=POWERS[loss])
    theirs = sm.GLM(y / X["years"], features.T, family, var_weights=weights * X["years"]).fit(tol=1e-12)
    assert_allclose(ours.coefs[:, 0], theirs.params, atol=1e-6)


def test_the_limited_loss_has_the_slope_of_its_values():
    loss = Tweedie(np.array([[0.0, 1.0, 50.0, 900.0]]), np.full((1, 4), 0.25), 1.4, limits=10.0)
    scores = np.array([[0.3, -0.2, 0.5, 1.0]])
    steps = 1e-6 * np.eye(4)
    slopes = [(loss.expand(scores + step).value - loss.expand(scores - step).value) / 2e-6 for step in steps]
    assert_allclose(loss.expand(scores).gradient[0], slopes, rtol=1e-5)
    assert loss.expand(scores).gradient.min() > -10 / 4


@pytest.mark.parametrize("loss", POWERS)
def test_known_rates_are_recovered_and_totals_agree(loss):
    X, y, rates = policies(loss, 8000)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    model = fitted(loss, X, y, weights)
    assert sorted(model.selected_features_) == ["area", "young"]
    # The least common cell expects 400 claims, so a standard error is at most 5%.
    assert_allclose(model.predict(X), rates, rtol=0.12)
    assert weights @ model.predict(X, exposure="years") == pytest.approx(weights @ y, rel=1e-3)
    assert model.gap_ < 1e-6
    assert "paid per unit of years = " in model.formula()
    assert "relativity" in model.formula()


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_the_units_of_the_target_and_the_exposure_do_not_matter(loss):
    X, y, _ = policies(loss, 2000)
    first, second = fitted(loss, X, y), fitted(loss, X.assign(years=365 * X["years"]), 1000 * y)
    assert_allclose(second.formula_.coefficients, first.formula_.coefficients)
    assert_allclose(second.predict(X) * 365 / 1000, first.predict(X), rtol=1e-3)


def test_over_dispersion_buys_no_terms():
    sizes = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(2000, 6))).add_prefix("x").assign(flag=rng.integers(2, size=2000))
        counts = rng.poisson(20 * 2.0 ** X["flag"] * rng.gamma(0.5, 2, 2000))  # The variance is 60 times the mean.
        model = AdaptiveRegressor("poisson", n_jobs=1).fit(X, counts)
        assert model.stability_.index[0] == "flag"
        sizes.append(model.formula_.size)
    assert np.mean(sizes) <= 1.5


def test_one_huge_claim_goes_into_the_base_rate_and_not_into_the_terms():
    X, y, rates = policies("tweedie", 8000)
    y[X.query("young == 0 and area == 'C'").index[0]] = y.sum()
    model = fitted("tweedie", X, y)
    assert_allclose(model.predict(X), 2 * rates, rtol=0.15)
    assert "comes from 1 row" in model.notes_[0]


def test_a_steep_law_is_not_taken_for_a_heavy_tail():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 1, 3000)})
    means = np.exp(9 * X["x"])
    model = AdaptiveRegressor("gamma", n_jobs=1).fit(X, rng.gamma(5, means / 5))
    assert np.quantile(np.abs(np.log(model.predict(X) / means)), 0.95) < 0.1


@pytest.mark.parametrize("loss", POWERS)
def test_the_measures_are_those_of_scikit_learn(loss):
    model = fitted(loss, *policies(loss, 2000)[:2])
    X, y, _ = policies(loss, 1500, seed=1)
    weights, years, rates = np.random.default_rng(2).uniform(0.2, 5, len(X)), X["years"], model.predict(X)
    found = model.evaluate(X, y, weights, by="area")
    options = {"sample_weight": weights * years, "power": POWERS[loss]}
    per_year = mean_tweedie_deviance(y / years, rates, **options)
    assert found.deviance.value == pytest.approx(per_year * np.average(years, weights=weights))
    assert found.deviance_explained.value == pytest.approx(d2_tweedie_score(y / years, rates, **options))
    assert model.score(X, y, weights) == pytest.approx(found.deviance_explained.value)
    sides, amounts = np.repeat([1, 0], len(X)), np.r_[weights * y, weights * years]
    assert found.gini.value == pytest.approx(2 * roc_auc_score(sides, np.tile(rates, 2), sample_weight=amounts) - 1)
    assert 1 - 2 * np.trapezoid(found.lorenz[:, 1], found.lorenz[:, 0]) == pytest.approx(found.gini.value, abs=1e-3)
    bands = found.bands
    ratio = (bands["exposure_share"] @ bands["observed"]) / (bands["exposure_share"] @ bands["expected"])
    assert found.observed_over_expected.value == pytest.approx(ratio)
    assert ratio == pytest.approx(weights @ y / (weights @ (years * rates)))
    assert found.subgroups["gini"].notna().all()


def test_the_intervals_of_the_measures_cover_their_true_values():
    model = fitted("poisson", *policies(n_rows=2000)[:2])
    truth = model.evaluate(*policies(n_rows=300_000, seed=1)[:2]).estimates()
    samples = [model.evaluate(*policies(n_rows=500, seed=2 + seed)[:2]).estimates() for seed in range(100)]
    for name in ("deviance", "deviance_explained", "gini", "observed_over_expected"):
        assert np.mean([own[name].low <= truth[name].value <= own[name].high for own in samples]) >= 0.88, name


def test_prediction_intervals_follow_the_exposure():
    model = fitted("poisson", *policies(base=20)[:2])
    X, y, _ = policies(base=20, seed=1)
    low, high = model.predict_interval(X, 0.9, exposure=X["years"]).T
    for rows in X["years"] < 0.5, X["years"] > 1:
        assert 0.86 < np.mean(((low <= y) & (y <= high))[rows]) < 0.95


def test_constraints_groups_time_and_counts():
    X, y, _ = policies(n_rows=3000)
    model = AdaptiveRegressor("poisson", monotone={"young": -1}, keep=["noise"], n_jobs=1)
    model.fit(X, y, groups=np.arange(3000) // 3, time=np.arange(3000), by="area", exposure="years")
    assert (model.predict(X.assign(young=1)) <= model.predict(X.assign(young=0))).all()
    assert "noise" in model.selected_features_
    assert any("contradict" in note for note in model.notes_)
    assert model.performance_.periods["deviance"].notna().all()

    cells = X[["young", "area"]].assign(years=1.0, paid=y).value_counts().reset_index()
    counted = AdaptiveRegressor("poisson", n_jobs=1)
    counted.fit(cells[["young", "area", "years"]], cells["paid"], cells["count"], exposure="years")
    assert counted.performance_.n_rows == 3000


def test_rows_with_no_exposure_say_nothing():
    X, y, rates = policies("gamma")
    X.loc[::2, "years"], y[::2] = 0.0, 0.0
    model = fitted("gamma", X, y)
    assert_allclose(model.predict(X), rates, rtol=0.12)
    assert model.performance_.n_rows == 2000


def test_a_saved_model_keeps_its_exposure_and_its_measures(tmp_path):
    X, y, _ = policies(n_rows=1000)
    model = AdaptiveRegressor("poisson", n_jobs=1).fit(X.drop(columns="years"), y, by="area", exposure=X["years"])
    save(model, tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert isinstance(again.performance_, RatePerformance)
    assert again.performance_.estimates() == model.performance_.estimates()
    assert again.performance_.bands.equals(model.performance_.bands)
    assert again.formula() == model.formula()
    assert again.evaluate(X, y).gini == model.evaluate(X, y, exposure=X["years"]).gini
    assert again.monitor(X)["psi"].max() < 0.01


def test_it_can_be_cross_validated_with_a_named_exposure():
    X, y, _ = policies(n_rows=1500)
    assert cross_val_score(AdaptiveRegressor("poisson", n_jobs=1), X, y, cv=2, params={"exposure": "years"}).min() > 0


@pytest.mark.parametrize(
    ("options", "paid", "years", "message"),
    [
        ({}, -1, 1.0, "cannot be negative, but the target is -1 in row 7"),
        ({}, 2, 0.0, "With no exposure the target must be 0, but it is 2 in row 7"),
        ({}, 0, -0.5, "exposure cannot be negative, but it is -0.5 in row 7"),
        ({}, 0, np.nan, "exposure is missing or not finite in row 7"),
        ({"loss": "gamma"}, 0, 1.0, "gamma loss needs a positive target.*in row 7"),
        ({"loss": "squared"}, 1, 1.0, "exposure needs the loss"),
        ({"link": "identity"}, 1, 1.0, "has the log link"),
        ({"power": 1.2}, 1, 1.0, "needs loss='tweedie'"),
        ({"loss": "tweedie", "power": 2}, 1, 1.0, "power must be above 1"),
    ],
)
def test_bad_input_is_refused_by_row_or_by_cause(options, paid, years, message):
    X, y, _ = policies("gamma", 100)
    y[7], X.loc[7, "years"] = paid, years
    with pytest.raises(ValueError, match=message):
        AdaptiveRegressor(**{"loss": "poisson", **options}).fit(X, y, exposure="years")


def test_totals_are_never_set_against_rates():
    X, y, _ = policies(n_rows=300)
    with pytest.raises(ValueError, match="no events"):
        fitted("poisson", X, 0 * y)
    with pytest.raises(ValueError, match="Pass the exposure"):
        fitted("poisson", X, y).evaluate(X.drop(columns="years"), y)
    with pytest.raises(ValueError, match="fitted without an exposure"):
        AdaptiveRegressor("poisson").fit(X, y).predict(X, exposure=2.0)
