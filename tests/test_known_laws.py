"""On a known law the formula is that law: on the right scale, with a term for each column and no more."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import root_mean_squared_error as rmse

from marginwise import AdaptiveClassifier, AdaptiveRegressor
from marginwise.formula import Interval, Levels, LogRamp, Ramp, Term
from marginwise.formula.terms import term_values
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.orientation import oriented
from marginwise.learning.finish.tidying import with_plain_steps
from marginwise.tables.columns import Column
from marginwise.tables.combinations import Combination

pytestmark = pytest.mark.filterwarnings("ignore")

INPUTS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "normal": lambda rng, shape: rng.normal(50, 10, shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
}


def draw(inputs, n_rows, seed, n_columns=4):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(INPUTS[inputs](rng, (n_rows, n_columns)), columns=[*"abcdefgh"[:n_columns]]), rng


def line(inputs, n_rows, noise, seed):
    """``noise`` is a share of the signal's standard deviation."""
    X, rng = draw(inputs, n_rows, seed)
    deviation = {"uniform": 12**-0.5, "normal": 10, "lognormal": 2.16}[inputs] * 14**0.5
    return X, 20 + 3 * X["a"] - 2 * X["b"] + X["c"] + noise * deviation * rng.standard_normal(n_rows)


def power_law(n_rows, noise, seed):
    X, rng = draw("lognormal", n_rows, seed)
    return X, 5 * X["a"] ** 0.8 * X["b"] ** -0.5 * rng.gamma(noise**-2, noise**2, n_rows)


def new_forms(model):
    factors = [factor for term in model.formula_.terms for factor in term.factors]
    found = [factor.name for factor in factors if isinstance(factor, LogRamp) or isinstance(factor.column, Combination)]
    return found + ["log link"] * (getattr(model, "link_", None) == "log")


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize(("n_rows", "noise"), [(2000, 0.001), (2000, 0.05), (300, 0.1), (2000, 0.5)])
def test_a_line_has_a_term_for_each_column_and_the_error_of_least_squares(inputs, n_rows, noise):
    (X, y), (X_new, y_new) = line(inputs, n_rows, noise, 0), line(inputs, 20_000, noise, 1)
    model, is_inside = AdaptiveRegressor().fit(X, y), ((X_new >= X.min()) & (X_new <= X.max())).all(axis=1)
    X_new, y_new = X_new[is_inside], y_new[is_inside]
    assert sorted(model.terms_["columns"]) == [("a",), ("b",), ("c",)]
    assert not new_forms(model)
    assert rmse(y_new, model.predict(X_new)) < 1.03 * rmse(y_new, LinearRegression().fit(X, y).predict(X_new))


@pytest.mark.parametrize(("n_rows", "noise"), [(2000, 0.02), (2000, 0.3), (1000, 0.2)])
def test_a_power_law_has_a_log_ramp_for_each_column(n_rows, noise):
    X, y = power_law(n_rows, noise, 0)
    model = AdaptiveRegressor().fit(X, y)
    assert model.link_ == "log"
    powers = {}
    for term, (coefficient,) in zip(model.formula_.terms, model.formula_.coefficients, strict=True):
        (ramp,) = term.factors
        assert isinstance(ramp, LogRamp)
        powers[ramp.column.name] = coefficient / np.log(ramp.end / ramp.start)
    assert model.formula_.size == 2
    true_form = PoissonRegressor(alpha=0, tol=1e-8).fit(np.log(X[["a", "b"]]), y)
    assert [powers["a"], powers["b"]] == pytest.approx(true_form.coef_, abs=0.02)


@pytest.mark.parametrize("inputs", ["uniform", "lognormal"])
@pytest.mark.parametrize("kind", ["classes", "number"])
def test_a_threshold_on_a_ratio_is_found_as_that_ratio(inputs, kind):
    (X, rng), X_new = draw(inputs, 3000, 0, 6), draw(inputs, 5000, 1, 6)[0]
    holds, holds_new = (own["a"] / own["b"] > 0.4 for own in (X, X_new))
    if kind == "classes":
        model = AdaptiveClassifier().fit(X, rng.random(3000) < np.where(holds, 0.85, 0.1))
        found = model.predict(X_new)
    else:
        model = AdaptiveRegressor().fit(X, 3 * holds + rng.standard_normal(3000))
        found = model.predict(X_new) > 1.5
    assert model.terms_["term"][0] in ("a / b > 0.4", "b / a > 2.5")
    assert (model.terms_["importance"][1:] < 0.15 * model.terms_["importance"][0]).all()
    assert np.mean(found == holds_new) > 0.995


@pytest.mark.parametrize(("operation", "cut"), [("+", 110), ("-", 5)])
def test_a_bend_in_a_sum_or_a_difference_is_found(operation, cut):
    X, rng = draw("normal", 3000, 0, 6)
    model = AdaptiveRegressor().fit(X, (X.eval(f"a {operation} b") - cut).clip(0, 10) - 5 + rng.standard_normal(3000))
    ((ramp,),) = (term.factors for term in model.formula_.terms)
    assert ramp.column.name == f"a {operation} b"
    assert_allclose(ramp.knots, [cut, cut + 10], atol=0.25)  # Three standard errors of a knot.


@pytest.mark.parametrize("kind", ["classes", "number", "steps"])
@pytest.mark.parametrize(("inputs", "n_rows"), [("uniform", 400), ("lognormal", 1500)])
def test_no_new_form_appears_where_the_truth_has_none(kind, inputs, n_rows):
    n_clean = 0
    for seed in range(10):
        X, rng = draw(inputs, n_rows, seed, 6)
        score = (X["a"] - 0.8 * X["b"] + 0.6 * X["c"]) / X["a"].std()
        if kind == "steps":
            score = 2.0 * (X["a"] > X["a"].median()) - (X["b"] > 0.7)
        if kind == "classes":
            model = AdaptiveClassifier().fit(X, rng.random(n_rows) < expit(score - score.median()))
        else:
            model = AdaptiveRegressor().fit(X, score - score.min() + 4 + rng.standard_normal(n_rows))
        n_clean += not new_forms(model)
    assert n_clean >= 9


def test_a_knot_moves_to_the_bend_and_is_round():
    X, rng = draw("uniform", 3000, 0)
    model = AdaptiveRegressor().fit(100 * X, 100 * X["a"].clip(0.23, 0.61) - 50 + rng.standard_normal(3000))
    (ramp,) = model.formula_.terms[model.formula_.coefficients.argmax()].factors
    assert_allclose(ramp.knots, [23, 61], atol=0.8)  # The dictionary's own knots lie five apart.
    assert ramp.knots == tuple(np.round(ramp.knots, 1))
    assert model.formula_.coefficients.max() > 0.97 * np.abs(model.formula_.coefficients).sum()


@pytest.mark.parametrize("signs", [(1, -1), (1, 1), (-1, 0), (0, 1)])
def test_combinations_and_moved_knots_obey_monotonic_constraints(signs):
    X, rng = draw("lognormal", 2000, 0)
    X.loc[:50, "b"] = X.loc[30:80, "a"] = 0.0
    y = 3 * (X["a"] > 0.5 * X["b"]) + np.sin(2 * X["a"]) + 5 + 0.3 * rng.standard_normal(2000)
    model = AdaptiveRegressor(monotone=dict(zip("ab", signs, strict=True))).fit(X, y)
    values = np.r_[-1, 0, np.geomspace(1e-3, 100, 60)]
    grid = pd.DataFrame({"a": values.repeat(62), "b": np.tile(values, 62), "c": 1.0, "d": 1.0})
    predictions = model.predict(grid).reshape(62, 62)
    assert all((sign * np.diff(predictions, axis=axis) >= -1e-9).all() for axis, sign in enumerate(signs))
    assert any(" / " in term for term in model.terms_["term"]) == (signs == (1, -1))


def test_a_target_that_is_never_negative_gets_no_negative_prediction_or_interval():
    X, rng = draw("uniform", 1500, 0)
    y = (10 * X["a"] + 10 * X["b"] - 12 + rng.standard_normal(1500)).clip(lower=0)
    for link in "identity", "log":
        for loss in "squared", "absolute":
            model = AdaptiveRegressor(loss, dictionary="linear", link=link).fit(X, y)
            assert model.link_ == link
            assert min(model.predict(X).min(), model.predict_interval(X, 0.99).min()) >= 0
            assert np.abs(y - model.predict(X)).mean() < y.mean()  # The best constant is 0.


def test_the_log_link_keeps_the_total_and_refuses_a_negative_target():
    X, rng = draw("uniform", 2000, 0)
    y = rng.poisson(np.exp(4 * X["a"] + 2 * X["b"] - 3))
    model = AdaptiveRegressor().fit(X, y)
    assert model.link_ == "log"
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-3)
    y[17] = -2
    with pytest.raises(ValueError, match="never negative, but row 17 has -2"):
        AdaptiveRegressor(link="log").fit(X, y)


@pytest.mark.parametrize("quantile", [0.2, 0.9])
def test_a_quantile_under_the_log_link_is_that_quantile(quantile):
    model = AdaptiveRegressor("quantile", quantile=quantile).fit(*power_law(2000, 0.3, 0))
    X, y = power_law(20_000, 0.3, 1)
    assert model.link_ == "log"
    assert np.mean(y <= model.predict(X)) == pytest.approx(quantile, abs=0.027)  # Three standard errors.


def awkward(n_rows, n_classes, seed):
    """Rare levels, rare corners and a few wild values, each with an effect."""
    X, rng = draw("lognormal", n_rows, seed)
    X["kind"] = rng.choice([*"pqrstuvw"], n_rows, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.04, 0.005, 0.005])
    effects = rng.normal(size=(8, max(n_classes, 1)))[pd.factorize(X["kind"], sort=True)[0]]
    score = 2 * effects * (1 + X[["a"]].clip(upper=3).to_numpy()) + 20 * (X[["b"]] > 12).to_numpy()
    X.loc[:2, "c"] = 500.0
    score[:3, 0] += 30
    score += rng.gumbel(size=score.shape)
    return X, score.argmax(axis=1) if n_classes else score[:, 0]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_no_term_is_fragile(n_classes, seed):
    X, y = awkward(1200, n_classes, seed)
    model = (AdaptiveClassifier() if n_classes else AdaptiveRegressor()).fit(X, y)
    formula = model.formula_
    values = term_values(formula.terms, formula.inputs, formula.read(X))
    assert [term.rows for term in formula.terms] == np.minimum(values > 0, 1).sum(1).clip(
        max=(values < 1).sum(1)
    ).tolist()
    assert model.terms_["rows"].min() >= 10
    squares = np.sort((values - values.mean(axis=1, keepdims=True)) ** 2)
    assert (squares[:, -3:].sum(axis=1) < 0.75 * squares.sum(axis=1)).all()
    groups = [term.factors[0] for term in formula.terms if term.columns == ("kind",)]
    assert all(isinstance(group, Levels) for group in groups)
    assert all(set(one.levels).isdisjoint(other.levels) for one, other in combinations(groups, 2))
    for (at, one), (place, other) in combinations(enumerate(formula.terms), 2):
        if set(one.columns) & set(other.columns) and len(one.factors + other.factors) > 2:
            overlap = np.corrcoef(values[at], values[place])[0, 1]
            assert overlap * np.sign(formula.coefficients[at] @ formula.coefficients[place]) > -0.95
    chosen = model.frontier_[model.frontier_["chosen"]]
    assert chosen["size"].item() == formula.size == model.terms_["columns"].map(len).sum()
    assert formula.size <= 50 * max(n_classes - 1, 1)


def with_groups(n_rows, seed):
    (X, y), groups = line("uniform", n_rows, 0.2, seed), np.arange(n_rows) // 4
    return X, y + 0.3 * np.random.default_rng(seed + 500).standard_normal(n_rows)[groups], {"groups": groups}


def with_weights(n_rows, seed):
    X, y = line("uniform", n_rows, 0.3, seed)
    return X, y, {"sample_weight": np.random.default_rng(seed + 500).uniform(0.3, 3, n_rows)}


LAWS = {
    "almost no noise": lambda n_rows, seed: (*line("uniform", n_rows, 0.002, seed), {}),
    "much noise": lambda n_rows, seed: (*line("normal", n_rows, 2, seed), {}),
    "groups": with_groups,
    "weights": with_weights,
}


@pytest.mark.parametrize("law", LAWS)
def test_the_estimated_error_and_the_intervals_hold(law):
    X_new, y_new, _ = LAWS[law](20_000, 99)
    n_covered, coverages = 0, []
    for seed in range(20):
        X, y, facts = LAWS[law](400, seed)
        model = AdaptiveRegressor().fit(X, y, **facts)
        n_covered += model.performance_.rmse.low <= rmse(y_new, model.predict(X_new)) <= model.performance_.rmse.high
        low, high = model.predict_interval(X_new, 0.9).T
        coverages.append(np.mean((low <= y_new) & (y_new <= high)))
    assert n_covered >= 16  # At a true 95%, fewer happen in 3 runs of 1,000.
    assert 0.88 <= np.mean(coverages) <= 0.94


def test_intervals_under_the_log_link_hold_for_small_and_for_large_predictions():
    X, y = power_law(20_000, 0.3, 99)
    is_large, coverages = X["a"] > 2, []
    for seed in range(5):
        low, high = AdaptiveRegressor().fit(*power_law(500, 0.3, seed)).predict_interval(X, 0.9).T
        coverages.append(((low <= y) & (y <= high)).groupby(is_large).mean())
    assert_allclose(np.mean(coverages, axis=0), 0.91, atol=0.035)


@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("share", [0.03, 0.3])
def test_intervals_hold_with_a_tied_target(n_rows, loss, share):
    def tied(n_rows, seed):
        rng = np.random.default_rng(seed)
        X = rng.integers(3, size=(n_rows, 2))
        return X, X[:, 0] + 0.5 * X[:, 1] + (rng.random(n_rows) < share)

    (X, y), coverages = tied(20_000, 99), []
    for seed in range(3):
        low, high = AdaptiveRegressor(loss).fit(*tied(n_rows, seed)).predict_interval(X, 0.9).T
        coverages.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(coverages) >= 0.88


def test_unequal_weights_on_few_rows_give_finite_intervals():
    X, y = line("uniform", 64, 0.3, 0)
    model = AdaptiveRegressor().fit(X, y, np.random.default_rng(0).lognormal(0, 1.5, 64))
    assert np.isfinite(model.predict_interval(X, 0.9)).all()
    with pytest.warns(UserWarning, match="infinite: a coverage of 99% needs at least 199 held-out rows"):
        model.predict_interval(X, 0.99)


def test_groups_of_an_ordered_category_stand_in_its_own_order():
    rng, levels = np.random.default_rng(0), ["poor", "fair", "good", "very good", "ideal"]
    codes = rng.integers(5, size=2000)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, levels, ordered=True)})
    means = np.array([0, 0, 1, 2, 2])
    model = AdaptiveRegressor().fit(X, means[codes] + 0.3 * rng.standard_normal(2000))
    shown = [level for term in model.formula_.terms for level in term.factors[0].levels]
    assert len(model.terms_) == 2
    assert shown == [level for level in levels if level in shown]
    assert_allclose(model.predict(pd.DataFrame({"grade": levels})), means, atol=0.05)


@pytest.mark.parametrize("other", ["ramp", "falling ramp", "levels"])
def test_a_product_that_cancels_a_term_is_turned_round_and_no_score_changes(other):
    rng, x, kind = np.random.default_rng(0), Column("x", "number"), Column("kind", "category", tuple("pqrs"))
    table = np.column_stack([rng.random(1000), np.arange(1000) % 4])
    ramp, most = Ramp(x, 0.2, 0.9, 0.45), Levels(kind, tuple("pqr"), None, 0.75)
    single, factor, sign = {
        "ramp": (ramp, most, 1),
        "falling ramp": (ramp, most, -1),
        "levels": (Levels(kind, tuple("pq"), None, 0.5), Interval(x, 0.2, np.inf, 0.8), 1),
    }[other]
    product = factor, Ramp(x, 0.9, 0.2, 0.55) if other == "falling ramp" else single
    draft = Draft([x, kind], [Term((single,)), Term(product)], np.array([[1.0], [-8.0], [7.0 * sign]]))
    sample = SimpleNamespace(table=table, rows=SimpleNamespace(shares=np.full(1000, 1e-3), counts=np.ones(1000)))
    turned = oriented(draft, sample, [], 10)
    table[:50, 0], table[25:75, 1] = np.nan, -1
    assert_allclose(turned.scores(table), draft.scores(table), atol=1e-12)
    assert sorted(np.abs(turned.coefs[1:, 0])) == [1, 7]
    assert oriented(draft, sample, ["x"], 10).terms == draft.terms


def test_a_pure_product_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 500))).add_prefix("x")
    model = AdaptiveRegressor(n_jobs=1).fit(X, 2 * X["x350"] * X["x480"] + rng.normal(size=1200))
    assert ("x350", "x480") in [tuple(sorted(term.columns)) for term in model.formula_.terms]


@pytest.mark.parametrize("ends", [(5.0, 6.0), (6.0, 5.0)])
def test_a_ramp_between_neighbouring_whole_numbers_becomes_the_same_step(ends):
    hour, table = Column("hour", "number"), np.array([[*range(10), np.nan]]).T
    draft = Draft([hour], [Term((Ramp(hour, *ends, 0.3),))], np.array([[1.0], [2.0]]))
    plain = with_plain_steps(draft, ["hour"])
    assert plain.terms[0].factors[0].is_condition
    assert_allclose(plain.scores(table), draft.scores(table))
    assert with_plain_steps(draft, []).terms == draft.terms


def test_classes_that_a_column_does_not_tell_apart_often_share_its_coefficient():
    """Of five such classes one has 0 in any case. The others are within half a standard error of it by chance."""
    n_zeros = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"flag": rng.integers(0, 2, 3000)})
        scores = np.outer(X["flag"], [0, 0, 0, 0, 0, 2])
        model = AdaptiveClassifier().fit(X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1))
        (coefs,) = model.formula_.coefficients
        assert coefs[-1] == pytest.approx(2, abs=0.4)
        n_zeros.append(np.count_nonzero(coefs == 0))
    assert np.mean(n_zeros) >= 2
