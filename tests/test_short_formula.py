"""On known laws the formula is short, right and readable."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from marginwise import AdaptiveClassifier
from marginwise.formula import Numbers, Ramp
from marginwise.learning.shorten import search
from tests.conftest import loan_table


def sample(n_rows, n_columns, score, seed):
    """Standard normal columns, and labels with these log-odds."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    return X, rng.random(n_rows) < expit(score(X))


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def test_each_level_gets_its_own_rate():
    rng, rates = np.random.default_rng(0), pd.Series([0.02, 0.1, 0.2, 0.3, 0.4], list("abcde"))
    table = pd.DataFrame({"grade": rng.choice(rates.index, 20_000), "noise": rng.standard_normal(20_000)})
    model = AdaptiveClassifier().fit(table, rng.random(20_000) < rates[table["grade"]].to_numpy())
    assert model.selected_features_ == ["grade"]
    assert_allclose(model.predict_proba(pd.DataFrame({"grade": rates.index}))[:, 1], rates, atol=0.03)


@pytest.mark.parametrize("n_rows", [150, 1000])
def test_one_wild_value_costs_nothing_and_nothing_changes_beyond_the_range(n_rows):
    law = lambda X: 1.5 * X[:, 0] - X[:, 1]  # noqa: E731
    (X, y), test = sample(n_rows, 4, law, 0), sample(20_000, 4, law, 1)
    wild = X.copy()
    wild[np.argmin(y), 0] = 9999
    clean, model = AdaptiveClassifier().fit(X, y), AdaptiveClassifier().fit(wild, y)
    assert auc(model, *test) > auc(clean, *test) - 0.005
    edges = np.array([X.min(axis=0), X.max(axis=0)])
    assert_array_equal(model.predict_proba(edges + np.array([[-1e6], [1e6]])), model.predict_proba(edges))


def test_three_linear_columns_among_twenty_are_found_and_rarely_a_fourth():
    law = lambda X: X[:, 0] - 0.8 * X[:, 1] + 0.6 * X[:, 2]  # noqa: E731
    found = [set(AdaptiveClassifier().fit(*sample(1000, 20, law, seed)).selected_features_) for seed in range(12)]
    assert all(columns >= {"x0", "x1", "x2"} for columns in found)
    assert sum(len(columns) > 3 for columns in found) <= 3


@pytest.mark.parametrize("n_columns", [2, 30])
def test_xor_is_found(n_columns):
    law = lambda X: 2.5 * np.sign(X[:, 0] * X[:, 1])  # noqa: E731
    model = AdaptiveClassifier().fit(*sample(1500, n_columns, law, 0))
    assert model.selected_features_ == ["x0", "x1"]
    assert len(model.terms_) <= 6
    assert model.score(*sample(5000, n_columns, law, 1)) > 0.89  # The Bayes rule has 0.924.


def test_thousands_of_levels_keep_their_signal_in_a_few_sets():
    rng = np.random.default_rng(0)
    effects, levels = rng.standard_normal(5000), rng.integers(5000, size=70_000)
    table, y = pd.DataFrame({"shop": [f"s{level}" for level in levels]}), rng.random(70_000) < expit(effects[levels])
    model = AdaptiveClassifier().fit(table[:50_000], y[:50_000])
    peer = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(table[:50_000], y[:50_000])
    assert auc(model, table[50_000:], y[50_000:]) > auc(peer, table[50_000:], y[50_000:]) - 0.03
    assert len(model.terms_) <= 10
    assert model.error_.low - 0.01 < 1 - model.score(table[50_000:], y[50_000:]) < model.error_.high
    assert set(re.findall(r"s\d+", model.formula())) >= set(model.formula_.terms[0].factors[0].listed[1])


def test_whole_numbers_that_are_codes_become_a_set():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"product": rng.integers(100, 160, 8000)})
    model = AdaptiveClassifier().fit(
        table, rng.random(8000) < np.where(table["product"].isin([107, 121, 150]), 0.7, 0.1)
    )
    assert model.terms_["term"][0] == "product in {107, 121, 150}"


def test_a_weak_signal_is_mostly_found_and_noise_mostly_not():
    def share_of_empty(score):
        return np.mean(
            [not AdaptiveClassifier().fit(*sample(100, 8, score, seed)).selected_features_ for seed in range(30)]
        )

    assert share_of_empty(lambda X: 0.5 * X[:, :3].sum(axis=1)) <= 0.25
    assert share_of_empty(lambda X: 0 * X[:, 0]) >= 0.8


@pytest.mark.parametrize("max_terms", ["auto", 1])
def test_the_error_covers_the_truth_with_the_cost_of_shortening(max_terms):
    law = lambda X: X[:, :3].sum(axis=1)  # noqa: E731
    X_new, y_new = sample(20_000, 8, law, 99)
    models = [AdaptiveClassifier(max_terms=max_terms).fit(*sample(300, 8, law, seed)) for seed in range(20)]
    errors = np.array([1 - model.score(X_new, y_new) for model in models])
    assert (
        sum(model.error_.low <= error <= model.error_.high for model, error in zip(models, errors, strict=True)) >= 18
    )
    assert np.mean([model.error_.value for model in models]) == pytest.approx(errors.mean(), abs=0.02)


@pytest.mark.parametrize(("n_rows", "n_columns", "intercept"), [(4000, 30, -4.0), (4000, 30, 0.0), (200, 2000, 0.0)])
@pytest.mark.parametrize("max_terms", ["auto", None])
def test_max_features_gives_the_best_columns(n_rows, n_columns, intercept, max_terms):
    law = lambda X: intercept + X[:, :8] @ [1.6, 1.5, 1.4, 0.4, 0.3, 0.3, 0.2, 0.2]  # noqa: E731
    model = AdaptiveClassifier(max_features=3, max_terms=max_terms).fit(*sample(n_rows, n_columns, law, 0))
    assert model.selected_features_ == ["x0", "x1", "x2"]
    assert model.frontier_["n_features"].max() == 3


def test_the_frontier_has_every_size_and_max_terms_caps_it():
    table = loan_table(1500)
    y = table.pop("status")
    test = loan_table(5000, 1)
    auto = AdaptiveClassifier().fit(table, y)
    frontier = auto.frontier_
    assert frontier["n_terms"].tolist() == list(range(len(frontier)))
    assert frontier["n_terms"][frontier["chosen"]].item() == len(auto.terms_) < len(frontier) - 1
    assert "noise" not in auto.selected_features_
    for size in (1, 2, 3):
        model = AdaptiveClassifier(max_terms=size).fit(table, y)
        row, proba = frontier.iloc[size], model.predict_proba(test)
        assert len(model.terms_) == size
        assert log_loss(test["status"], proba) == pytest.approx(row["log_loss"], abs=4 * row["standard_error"])
        assert roc_auc_score(test["status"], proba[:, 1]) == pytest.approx(row["auc"], abs=0.04)


def test_detours_bring_a_capped_formula_nearer_a_law_of_products(monkeypatch):
    def ramp(x, start, top):
        return np.clip((x - start) / (top - start), 0, 1)

    def law(X):
        a, b = X.T
        return (
            8
            + 13 * ramp(a, -1, -2) * ramp(b, -0.5, -0.8)
            - 15 * ramp(a, 0.6, 2.5) * ramp(b, 1, 0.6)
            - 12 * (a <= 0.7) * ramp(b, -0.4, -1)
            - 10 * ramp(a, 2.5, 1.2) * ramp(b, -1, 1)
        )

    polish, distances = search.Shortening.polish, []

    def polish_both_ways(self, short):
        with monkeypatch.context() as patch:
            patch.setattr(search, "_DETOUR_TERMS", 0)
            without = polish(self, short)
        polished = polish(self, short)
        distances.append([polished.distance, without.distance])
        return polished

    monkeypatch.setattr(search.Shortening, "polish", polish_both_ways)
    for seed in range(4):
        AdaptiveClassifier(max_terms=4, n_jobs=1).fit(*sample(3000, 2, law, seed))
    with_detours, without = np.mean(distances, axis=0)
    assert with_detours < 0.85 * without


def test_the_frontier_of_several_classes_is_right_at_its_smallest_sizes():
    def blobs(n_rows, seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(6, size=n_rows)
        return 2 * np.random.default_rng(0).normal(size=(6, 8))[y] + rng.normal(size=(n_rows, 8)), y

    (X, y), (X_new, y_new) = blobs(1500, 1), blobs(10_000, 2)
    estimates = AdaptiveClassifier().fit(X, y).frontier_["log_loss"]
    capped = [AdaptiveClassifier(max_terms=size).fit(X, y) for size in (1, 2, 3, 4)]
    assert estimates[0] == pytest.approx(np.log(6), abs=0.02)
    # Formulas of one size from different samples differ by a tenth themselves.
    losses = np.array([log_loss(y_new, model.predict_proba(X_new)) for model in capped])
    assert_allclose(estimates[1:4], capped[-1].frontier_["log_loss"][1:4], rtol=0.15)
    # Only a chosen size gets detours and moving knots. They are worth less than a term.
    assert (losses[1:] < estimates[2:5]).all()
    assert (estimates[2:5] < losses[:-1]).all()


@pytest.mark.parametrize("seed", range(1, 5))
def test_classes_that_a_few_terms_separate_do_not_derail_the_shortening(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(2, size=600), rng.integers(5, size=600)])
    score = 3 * X[:, 0] * X[:, 1] + X.sum(axis=1)
    y = np.digitize(score, np.quantile(score, [0.2, 0.4, 0.6, 0.8]))
    model = AdaptiveClassifier("pairwise", max_terms=5).fit(X, y)
    assert model.score(X, y) == 1
    assert model.frontier_["log_loss"].idxmax() == 0


def test_the_fit_as_it_is_keeps_small_terms_that_shortening_drops():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 40))
    y = X[:, :4].sum(axis=1) + 0.04 * X[:, 4:].sum(axis=1) + rng.logistic(size=len(X)) > 0
    as_it_is, short = (AdaptiveClassifier("linear", max_terms=size).fit(X, y) for size in (None, "auto"))
    assert 4 <= len(short.terms_) < len(as_it_is.terms_) / 2


@pytest.mark.parametrize("bad", [0, -1, 2.5, True, "all", [3]])
def test_a_bad_max_terms_is_refused_by_name(bad, loans):
    with pytest.raises(ValueError, match="max_terms must be a positive whole number, 'auto' or None"):
        AdaptiveClassifier(max_terms=bad).fit(*loans)


@pytest.mark.parametrize("seed", range(3))
def test_a_columns_ramps_stand_side_by_side_and_no_product_stands_in(seed):
    law = lambda X: 2 * np.sin(2 * X[:, 0]) + np.abs(X[:, 1]) + (X[:, 2] > 0.5)  # noqa: E731
    formula = AdaptiveClassifier().fit(*sample(4000, 5, law, seed)).formula_
    assert sum(len(term.factors) > 1 for term in formula.terms) == 0
    ramps = [term.factors[0] for term in formula.terms if isinstance(term.factors[0], Ramp)]
    assert len(ramps) >= 4
    for one, other in combinations(ramps, 2):
        assert one.column is not other.column or one.end <= other.start or other.end <= one.start
    assert_array_equal(formula.coefficients, formula.coefficients.round(2))


def test_importance_is_the_spread_of_a_columns_whole_share(loans):
    model = AdaptiveClassifier().fit(*loans)
    spreads = model.explain(loans[0])[model.selected_features_].std(ddof=0).sort_values(ascending=False)
    assert_allclose(model.formula_.importances, spreads)
    assert model.stability_.index.tolist() == spreads.index.tolist()


@pytest.mark.parametrize("options", [{}, {"multiclass": "ovo"}, {"loss": "hinge", "dictionary": "linear"}])
def test_several_classes_have_one_score_each_and_the_size_that_is_printed(options):
    table = loan_table(600)
    y = table.pop("status").where(table["age"] < 50, "old")
    model = AdaptiveClassifier(**options).fit(table, y)
    assert model.scores(table).columns.tolist() == ["bad", "good", "old"]
    assert len(model.formula().split("\n\n")[0].splitlines()) == 3 + len(model.terms_)
    assert model.score(table, y) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_only_a_column_with_spikes_is_read_as_codes(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.integers(18, 90, 5000) for name in ("age", "hours", "noise", "tariff")})
    log_odds = 2 * np.sin(X["age"] / 15) + 1.5 * (X["hours"] > 40) + 3 * X["tariff"].isin([25, 41, 70]) - 1.5
    model = AdaptiveClassifier().fit(X, rng.random(5000) < expit(log_odds))
    codes = [factor for term in model.formula_.terms for factor in term.factors if isinstance(factor, Numbers)]
    assert {factor.column.name for factor in codes} == {"tariff"}
    assert {25, 41, 70} <= {number for factor in codes for number in factor.numbers}
