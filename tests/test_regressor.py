"""`AdaptiveRegressor` on known laws, and against HiGHS."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.stats import norm
from sklearn import metrics

from marginwise import AdaptiveRegressor, load, save
from marginwise.learning import tuning
from marginwise.learning.targets.objectives import Restricted
from marginwise.learning.targets.quantile_objective import QuantileObjective
from marginwise.report import Report

LOSSES = ["squared", "huber", "absolute"]


def houses(n_rows, seed=0, noise=10.0):
    """The table, its target, and the target's true mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(30, 200, n_rows), "noise": rng.standard_normal(n_rows)})
    X["town"] = rng.choice(["hill", "lake", "port"], n_rows)
    mean = 100 + X["area"].clip(upper=120) + 40 * (X["town"] == "lake")
    return X, (mean + noise * rng.standard_normal(n_rows)).rename("price"), mean.to_numpy()


def distance(model, truth, X):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_formula_is_the_law(loss):
    X, y, mean = houses(2000)
    model = AdaptiveRegressor(loss).fit(X, y)
    assert set(model.selected_features_) == {"area", "town"}
    assert len(model.terms_) <= 5  # The bend at 120 is no knot, so it takes a few pieces.
    assert distance(model, mean, X) < 2
    assert model.gap_ <= 1e-8
    assert model.performance_.rmse.low < np.hypot(10, distance(model, mean, X)) < model.performance_.rmse.high


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_follows_the_spread_where_the_mean_is_flat(quantile):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    spread = 1 + 3 * X[:, 0]
    model = AdaptiveRegressor("quantile", quantile=quantile).fit(X, spread * rng.standard_normal(3000))
    assert distance(model, norm.ppf(quantile) * spread, X) < 0.25
    assert model.performance_.below.value == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_the_quantile_problem_has_the_optimum_of_highs(seed):
    rng = np.random.default_rng(seed)
    n, p, quantile = 300, 8, rng.uniform(0.05, 0.95)
    values = np.vstack([np.ones(n), rng.random((p, n)) < rng.uniform(0.02, 0.6, (p, 1))])
    y = values[1] - 2 * values[2] + rng.standard_t(2, n)
    y = y.round() if seed % 2 else y  # Ties make the optimum degenerate.
    shares, penalties = rng.dirichlet(np.ones(n)), np.append(0, rng.uniform(0, 0.01, p))
    problem = Restricted(values, np.ones(p + 1), penalties, None)
    objective = QuantileObjective(quantile, y, shares)
    solution = objective.solve(problem, np.zeros((p + 1, 1)), is_exact=True)
    found = metrics.mean_pinball_loss(y, solution.coefs[:, 0] @ values, sample_weight=shares, alpha=quantile)
    costs = np.r_[penalties, penalties, quantile * shares, (1 - quantile) * shares]
    best = linprog(1e4 * costs, A_eq=np.c_[values.T, -values.T, np.eye(n), -np.eye(n)], b_eq=y).fun / 1e4
    assert found + penalties @ np.abs(solution.coefs[:, 0]) == pytest.approx(best, abs=1e-8)
    # The slopes that price other terms are a dual solution.
    assert np.all(np.abs(values @ solution.gradient[0]) <= penalties + 1e-9)
    assert -solution.gradient[0] @ y == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES[1:])
def test_wild_targets_hardly_move_a_robust_fit(loss):
    X, y, mean = houses(1500)
    y[::50] = 99_999 + np.arange(30)  # One repeated value would be a code for a missing target.
    assert distance(AdaptiveRegressor(loss).fit(X, y), mean, X) < 3


def test_the_squared_loss_says_when_one_row_rules_it():
    X, y, _ = houses(500)
    y[7] = 99_999
    with pytest.warns(UserWarning, match="variance comes from 1 row.*huber"):
        AdaptiveRegressor().fit(X, y)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (-1, 1e9)])
def test_the_targets_unit_does_not_matter(scale, shift):
    X, y, _ = houses(600)
    plain, other = AdaptiveRegressor().fit(X, y), AdaptiveRegressor().fit(X, scale * y + shift)
    assert_allclose((other.predict(X) - shift) / scale, plain.predict(X), atol=0.3)
    intercept = float(other.formula().splitlines()[0].removeprefix("mean of price = ").split()[0])
    assert intercept == pytest.approx(other.formula_.intercepts[0], rel=1e-13, abs=0)


def test_noise_mostly_gives_a_constant():
    rng = np.random.default_rng(0)
    fits = [AdaptiveRegressor().fit(rng.random((200, 5)), rng.exponential(size=200)) for _ in range(15)]
    assert sum(not fit.selected_features_ for fit in fits) >= 12


def test_intervals_cover_and_widen_with_the_noise():
    def sample(n_rows, seed):
        rng = np.random.default_rng(seed)
        X = rng.random((n_rows, 2))
        return X, (1 + 9 * X[:, 0]) * rng.exponential(size=n_rows)

    model, (X, y) = AdaptiveRegressor().fit(*sample(4000, 0)), sample(50_000, 1)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X, coverage).T
        is_covered = (low <= y) & (y <= high)
        # Three standard errors of a share of 4,000 rows, and of the 800 in a fifth of the range.
        assert is_covered.mean() == pytest.approx(coverage, abs=0.024)
        assert is_covered[X[:, 0] > 0.8].mean() == pytest.approx(coverage, abs=0.053)
    assert (high - low)[X[:, 0] > 0.8].mean() > 3 * (high - low)[X[:, 0] < 0.2].mean()


def test_too_few_rows_give_an_infinite_interval_and_not_a_false_one():
    X, y, _ = houses(15)
    model = AdaptiveRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="intervals are infinite"):
        assert (model.predict_interval(X, 0.9) == [0, np.inf]).all()  # No price is negative.
    assert np.isfinite(model.predict_interval(X, 0.8)).all()


def test_the_estimated_error_covers_the_truth():
    X_new, y_new, _ = houses(20_000, 99, noise=40)
    models = [AdaptiveRegressor().fit(*houses(150, seed, noise=40)[:2]) for seed in range(30)]
    covers = [one.performance_.rmse.low <= distance(one, y_new, X_new) <= one.performance_.rmse.high for one in models]
    assert sum(covers) >= 25  # At a true 95%, fewer happen in 3 runs of 1,000.


def test_measures_equal_scikit_learns():
    model, (X, y, _) = AdaptiveRegressor("quantile", quantile=0.7).fit(*houses(300)[:2]), houses(400, 1)
    weights, predicted = np.random.default_rng(0).integers(0, 4, 400), model.predict(X)
    found = model.evaluate(X, y, weights, by="town")
    assert found.rmse.value == pytest.approx(metrics.root_mean_squared_error(y, predicted, sample_weight=weights))
    assert found.mae.value == pytest.approx(metrics.mean_absolute_error(y, predicted, sample_weight=weights))
    assert found.r2.value == pytest.approx(metrics.r2_score(y, predicted, sample_weight=weights))
    assert found.pinball.value == pytest.approx(
        metrics.mean_pinball_loss(y, predicted, sample_weight=weights, alpha=0.7)
    )
    lake, part = X["town"] == "lake", found.subgroups.set_index("subgroup").loc["lake"]
    assert part["mae"] == pytest.approx(np.average(np.abs(y - predicted)[lake], weights=weights[lake]))


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_monotonic_constraints_kept_columns_and_knots_hold(loss):
    X, y, _ = houses(800)
    y = y - 30 * (X["area"] > 150)
    model = AdaptiveRegressor(loss, monotone={"area": 1}, keep=["noise"], knots={"area": [50, 100, 150]})
    with pytest.warns(UserWarning, match="contradict the monotonic constraint on 'area'"):
        model.fit(X, y)
    sweep = pd.DataFrame({"area": np.linspace(0, 300, 601), "noise": 0.0, "town": "port"})
    predicted = model.predict(sweep)
    assert np.all(np.diff(predicted) >= -2 * np.spacing(predicted.max()))  # BLAS sums the last rows in another order.
    assert "noise" in model.selected_features_
    factors = model.formula_.factors_of(model.selected_features_.index("area"))
    assert {knot for factor in factors for knot in factor.knots} <= {50, 100, 150}


def test_sizes_and_the_fit_as_it_is():
    X, y, mean = houses(800)
    assert AdaptiveRegressor(max_terms=1).fit(X, y).selected_features_ == ["area"]
    assert AdaptiveRegressor(max_features=1).fit(X, y).selected_features_ == ["area"]
    assert distance(AdaptiveRegressor("absolute", max_terms=None).fit(X, y), mean, X) < 4


def test_validation_in_time_sees_a_drift_that_folds_hide():
    X, y, _ = houses(1200)
    day = np.arange(1200)
    shuffled, forward = (AdaptiveRegressor().fit(X, y + 0.05 * day, time=time).performance_ for time in (None, day))
    assert forward.rmse.value > 1.15 * shuffled.rmse.value
    assert len(forward.periods) == 5


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_tall_table_gets_the_coefficients_of_all_its_rows(loss, monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 1000)
    monkeypatch.setattr(tuning, "RARE_ROWS", 10)
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (200_000, 2))
    model = AdaptiveRegressor(loss).fit(X, X @ [30, -20] + 500 + 20 * rng.standard_normal(200_000))
    # The standard error is 0.11 at most, where that of the sample is over 1.2.
    assert_allclose(model.predict(np.array([[0, 0], [1, 0], [0, 1]])), [500, 530, 480], atol=0.45)


def test_the_report_and_the_monitor():
    X, y, _ = houses(600)
    model = AdaptiveRegressor().fit(X, y.rename("<b>price"))
    page = Report(model, *houses(200, 1)[:2]).html()
    assert "mean of &lt;b&gt;price = " in page
    assert "<b>price" not in page
    assert "Within the 90% interval" in page
    psi = model.monitor(X.assign(area=X["area"] - 50))["psi"]
    assert psi["town"] < 0.01 < 0.25 < psi["(score)"]


@pytest.mark.parametrize(
    ("options", "target", "cause"),
    [
        ({"loss": "hinge"}, np.arange(20), "loss must be"),
        ({"loss": "quantile", "quantile": 1}, np.arange(20), "quantile must be"),
        ({"quantile": 0.9}, np.arange(20), "needs loss='quantile'"),
        ({}, np.full(20, 3.5), "is constant"),
        ({}, np.append(np.arange(19), np.inf), "infinity in row 19"),
        ({}, np.append(np.arange(19), np.nan), "missing"),
        ({}, ["1", "2"] * 10, "must hold numbers, but has '1'"),
        ({}, pd.Series([1.5, "high"] * 10), "must hold numbers, but has 'high' in row 1"),
    ],
)
def test_bad_input_is_refused_by_cause(options, target, cause):
    with pytest.raises(ValueError, match=cause):
        AdaptiveRegressor(**options).fit(houses(20)[0], target)


def test_a_few_rows_that_stand_apart_get_finite_intervals():
    rng = np.random.default_rng(0)
    is_rare = np.arange(3000) < 15
    X, y = pd.DataFrame({"is_rare": is_rare.astype(float)}), 5 * is_rare + rng.normal(size=3000)
    model = AdaptiveRegressor().fit(X, y)
    assert np.ptp(model.predict(X)) > 4
    assert np.isfinite(model.predict_interval(X, 0.99)).all()


def test_a_subgroup_of_few_rows_is_only_counted(tmp_path):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=101)})
    y = X["x"] + np.random.default_rng(1).normal(size=101)
    model = AdaptiveRegressor(dictionary="linear", n_jobs=1).fit(X, y, by=np.repeat(["a", "b", "c"], [50, 50, 1]))
    table = model.performance_.subgroups
    assert table["n_rows"].tolist() == [50, 50, 1]
    assert table["rmse"].isna().tolist() == [False, False, True]
    save(model, tmp_path / "model.json")
    assert "not defined" in Report(load(tmp_path / "model.json")).html()
