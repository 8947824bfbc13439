"""A tall table is searched on a sample, and all rows then add what it missed and fix the coefficients."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit

from marginwise import AdaptiveClassifier, AdaptiveRegressor, AdaptiveSurvival, ScorecardClassifier
from marginwise.formula.terms import term_values
from marginwise.learning.tall.histograms import Grid
from marginwise.support.progress import watching
from marginwise.support.sampling import lots
from marginwise.tables.binning import bin_table
from marginwise.tables.frames import describe, encode
from tests.tall_tables import SEARCH_ROWS, mixed_table, small_samples  # noqa: F401

N_ROWS = 100_000


def drawn(n_rows, intercepts, seed):
    """A table, its labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-2, 2, n_rows), "b": rng.normal(size=n_rows), "c": rng.choice([*"pqr"], n_rows)})
    effect = (X["a"] + (X["c"] == "q")).to_numpy()
    proba = softmax(np.outer(effect, [0, 1, -1][: len(intercepts)]) + intercepts, axis=1)
    return X, (proba.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1), proba


def features_of(model, X):
    formula = model.formula_
    return term_values(formula.terms, formula.inputs, formula.read(X)).T


def uniform_table(seed=0, n_columns=4):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.uniform(-2, 2, (N_ROWS, n_columns))).add_prefix("x")


@pytest.mark.parametrize("intercepts", [[0, 0], [0, -5], [0, 0, -1]], ids=["even", "rare", "three"])
def test_the_coefficients_are_those_of_all_rows(intercepts):
    X, y, proba = drawn(60_000, intercepts, 0)
    model = AdaptiveClassifier("additive").fit(X, y)
    features = features_of(model, X)
    best = log_loss(y, LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(features, y).predict_proba(features))
    # The last step leaves about 2e-5 of the loss, and rounding costs about as much.
    assert log_loss(y, model.predict_proba(X)) < best * (1 + 2e-4)
    assert log_loss(y, model.predict_proba(X)) < 1.01 * log_loss(y, proba)
    assert model.performance_.n_rows < 3000
    assert model.n_samples_ == 60_000
    assert model.error_.low < 1 - model.score(*drawn(100_000, intercepts, 1)[:2]) < model.error_.high
    np.testing.assert_allclose(model.class_shares_, np.bincount(y) / y.size, rtol=1e-6)
    sides = np.minimum((features > 0).sum(axis=0), (features < 1).sum(axis=0))
    assert [term.rows for term in model.formula_.terms] == sides.tolist()


def test_no_training_value_is_unusual():
    X, y, _ = drawn(30_000, [0, 0], 0)
    X.loc[:4, "a"] = [20, 40, 60, 80, 100]
    assert not AdaptiveClassifier("linear").fit(X, y).decide(X).unusual.any()


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_a_rare_flag_gets_its_effect(loss):
    rng, X = uniform_table()
    X["flag"] = np.isin(np.arange(N_ROWS), rng.choice(N_ROWS, 40, replace=False)).astype(int)
    y = X["x0"] + 200 * X["flag"] + rng.normal(size=N_ROWS)
    model = AdaptiveRegressor(loss).fit(X, y)
    assert sorted(model.selected_features_) == ["flag", "x0"]
    # The standard error of a mean of 40 rows is 0.16, and that of their median 0.2.
    assert np.abs(model.predict(X) - X["x0"] - 200 * X["flag"]).max() < 0.7


def test_a_rare_flag_can_be_kept_though_it_has_no_effect():
    rng, X = uniform_table()
    X["flag"] = (np.arange(N_ROWS) % 4000 == 7).astype(int)
    model = AdaptiveRegressor(keep=["flag"]).fit(X, X["x0"] + rng.normal(size=N_ROWS))
    assert model.terms_.set_index("term").loc["flag > 0", "rows"] == 25


@pytest.mark.parametrize("kind", ["level", "one of many levels", "cell", "missing"])
def test_a_small_group_gets_its_own_risk(kind):
    rng, X = uniform_table()
    is_member = rng.random(N_ROWS) < 6e-4
    if kind == "cell":
        X["a"], X["b"] = (rng.random((2, N_ROWS)) < 0.025).astype(int)
        is_member = (X["a"] & X["b"]).to_numpy() == 1
    elif kind == "missing":
        X.loc[is_member, "x1"] = np.nan
    else:
        X["g"] = np.where(
            is_member, "rare", np.char.add("g", rng.integers(0, 2 if kind == "level" else 60, N_ROWS).astype(str))
        )
    y = rng.random(N_ROWS) < np.where(is_member, 0.95, expit(X["x0"] - 2))
    stages = []
    with watching(lambda stage, done, total: stages.append(stage) if done == 0 else None):
        model = AdaptiveClassifier().fit(X, y)
    assert model.predict_proba(X[is_member])[:, 1].mean() == pytest.approx(y[is_member].mean(), abs=0.02)
    assert len(model.formula_.terms) <= 3
    assert sum("rows" in stage or "sample" in stage for stage in stages) <= 7


def test_weak_effects_on_a_rare_event_are_all_found():
    rng, X = uniform_table(n_columns=10)
    y = rng.random(N_ROWS) < expit(-4.5 + 0.2 * X.iloc[:, :6].sum(axis=1))
    assert sorted(AdaptiveClassifier().fit(X, y).selected_features_) == list(X.columns[:6])


def test_an_effect_that_only_all_rows_show_is_found():
    rng, X = uniform_table()
    # It has 9 standard errors on all rows, and 1.5 on the sample.
    model = AdaptiveRegressor().fit(X, 0.025 * X["x2"] + rng.normal(size=N_ROWS))
    assert model.selected_features_ == ["x2"]
    assert model.performance_.r2.low < 0.001


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_an_empty_model(seed):
    rng, X = uniform_table(seed)
    X["level"] = rng.choice([*"abcdefgh"], N_ROWS, p=[0.3, 0.3, 0.2, 0.1, 0.09, 0.009, 0.0007, 0.0003])
    assert not AdaptiveClassifier().fit(X, rng.random(N_ROWS) < 0.01).formula_.terms
    assert not AdaptiveRegressor().fit(X, rng.lognormal(0, 1.5, N_ROWS)).formula_.terms


def test_one_groups_own_effect_is_no_term():
    rng, X = uniform_table()
    groups = np.arange(N_ROWS) // 200
    X["site"] = np.char.add("s", rng.integers(0, 100, 500).astype(str))[groups]
    y = X["x0"] + rng.normal(size=500)[groups] + rng.normal(size=N_ROWS)
    assert AdaptiveRegressor().fit(X, y, groups=groups).selected_features_ == ["x0"]


def test_terms_from_all_rows_keep_to_the_users_limits():
    rng, X = uniform_table()
    X["flag"] = (rng.random(N_ROWS) < 6e-4).astype(int)
    y = rng.random(N_ROWS) < np.where(X["flag"], 0.95, expit(X["x0"] - 2))
    assert "flag" in AdaptiveClassifier(monotone={"flag": 1}).fit(X, y).selected_features_
    for limit in {"monotone": {"flag": -1}}, {"max_features": 1}, {"max_terms": 1}:
        assert AdaptiveClassifier(**limit).fit(X, y).selected_features_ == ["x0"]


def test_a_weighted_rate_and_an_exposure_give_the_coefficients_of_a_glm():
    X, targets = mixed_table(N_ROWS)
    claims, years = targets["claims"], targets["years"]
    for model in (
        AdaptiveRegressor("poisson").fit(X, claims, exposure=years),
        AdaptiveRegressor(link="log").fit(X, claims / years, sample_weight=years),
    ):
        glm = sm.GLM(claims, sm.add_constant(features_of(model, X)), sm.families.Poisson(), exposure=years).fit()
        assert (np.abs(model.formula_.coefficients[:, 0] - glm.params[1:]) < 0.006 + glm.bse[1:] / 2).all()
        assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=2e-3)


def test_a_quantile_is_that_of_all_rows():
    X, targets = mixed_table(N_ROWS)
    model = AdaptiveRegressor("quantile", quantile=0.9).fit(X, targets["amount"])
    assert np.mean(targets["amount"] <= model.predict(X)) == pytest.approx(0.9, abs=0.01)


def test_intervals_and_estimates_allow_for_the_draw():
    (X, targets), (X_new, new) = mixed_table(N_ROWS), mixed_table(N_ROWS, 1)
    model = AdaptiveRegressor().fit(X, targets["amount"])
    found, expected = model.evaluate(X_new, new["amount"]), model.performance_
    assert 0.88 < found.coverage.value < 0.93
    assert expected.rmse.low * 0.98 < found.rmse.value < expected.rmse.high
    assert np.abs(expected.calibration[:, 3] - expected.calibration[:, 2]).mean() == pytest.approx(
        np.abs(found.calibration[:, 3] - found.calibration[:, 2]).mean(), rel=0.1
    )


def test_hazard_ratios_are_those_of_all_rows():
    X, targets = mixed_table(20_000)
    model = AdaptiveSurvival().fit(X, targets[["event", "duration"]])
    cox = sm.PHReg(targets["duration"], features_of(model, X), targets["event"]).fit()
    assert (np.abs(model.formula_.coefficients[:, 0] - cox.params) < 0.006 + cox.bse).all()


@pytest.mark.parametrize("max_points", [None, 20])
def test_a_cards_points_are_those_of_all_rows(max_points):
    X, targets = mixed_table(N_ROWS)
    y = targets["status"] == "bad"
    card = ScorecardClassifier(max_points=max_points).fit(X, y)
    features = features_of(card, X)
    best = log_loss(y, LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(features, y).predict_proba(features))
    # The sample's own points would lose terms / (2 * rows), which is five times as much.
    assert log_loss(y, card.predict_proba(X)) < best + features.shape[1] / (10 * SEARCH_ROWS)
    drivers = card.table_[card.table_["band"].str.contains("driver")]
    is_in_band = np.array([job in drivers["band"].item() for job in X["job"]])
    assert drivers[["share", "rate"]].to_numpy().ravel() == pytest.approx([is_in_band.mean(), y[is_in_band].mean()])


def test_the_users_splits_and_a_certificate_work_on_a_sample():
    X, y, _ = drawn(30_000, [0, 0], 0)
    last_third = PredefinedSplit(np.where(np.arange(y.size) < 20_000, -1, 0))
    assert AdaptiveClassifier(cv=last_third).fit(X, y).performance_.n_rows == pytest.approx(SEARCH_ROWS / 3, rel=0.15)
    model = AdaptiveClassifier(max_error=0.2).fit(X, y)
    assert model.certified_
    assert model.n_samples_ == 19_500
    assert model.evaluate(*drawn(50_000, [0, 0], 1)[:2]).accepted_error.value < 0.2


def test_a_bad_value_is_named_by_its_row_in_the_whole_table():
    X, y, _ = drawn(30_000, [0, 0], 0)
    X.loc[23_456, "b"] = np.inf
    with pytest.raises(ValueError, match=r"'b' has an infinite value .* row 23456"):
        AdaptiveClassifier().fit(X, y)


def test_lots_are_even_and_follow_no_period():
    own = lots(np.arange(1_200_000))
    for period in 2, 7, 24, 1000:
        counts = np.bincount(np.flatnonzero(own < 0.04) % period)
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < period + 5 * np.sqrt(2 * period)


def test_histograms_equal_plain_sums():
    X, _ = mixed_table(5000)
    columns = describe(X)
    table, vectors = encode(X, columns), np.random.default_rng(0).normal(size=(5000, 7))
    binned = bin_table(table, columns, np.ones(5000), n_knots=9, n_bins=64, least_rows=10)
    grid = Grid.of(binned, [2, 3])
    for own in vectors, np.ascontiguousarray(vectors[:, :4]):
        of_bins, of_pair = grid.count(table, own)
        places = (binned.starts[:-1, None] + binned.codes).ravel()
        np.testing.assert_allclose(of_bins[:, 3], np.bincount(places, np.tile(own[:, 3], 5), len(of_bins)), atol=1e-9)
        cells = grid.groups[0][binned.codes[2]] * grid.sizes[1] + grid.groups[1][binned.codes[3]]
        np.testing.assert_allclose(of_pair[:, 1], np.bincount(cells, own[:, 1], len(of_pair)), atol=1e-9)
