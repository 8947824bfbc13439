import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from marginwise import AdaptiveClassifier
from marginwise.learning.reference import candidates
from marginwise.selection.plans import METHODS
from marginwise.theory import CorrelatedGaussians, GaussianClasses, OnCube
from tests.conftest import loan_table
from tests.formula_reader import assert_text_is_the_model

COSTS = [[0, 1, 2], [1.5, 0, 1], [3, 1, 0]]


def raw_table(n, seed, n_classes):
    table = loan_table(n, seed)
    table.loc[::25, "job"] = [f"odd {at}" for at in range(len(table[::25]))]
    y = table.pop("status")
    return table, y if n_classes == 2 else y.where((y == "good") | (table["age"] < 45), "worse")


@pytest.mark.parametrize(
    ("eta", "dictionary"),
    [
        (lambda X: 1 / (1 + np.exp(8 * (X[:, 0] - X[:, 1]))), "linear"),
        (lambda X: 0.1 + 0.8 * (np.abs(X[:, 0] - 0.5) < 0.25), "additive"),
        (lambda X: 1 / (1 + np.exp(60 * (X[:, 0] - 0.5) * (X[:, 1] - 0.5))), "pairwise"),
    ],
)
def test_it_climbs_only_as_far_as_the_problem_needs(eta, dictionary):
    problem = OnCube(eta, 4)
    models = [AdaptiveClassifier().fit(*problem.sample(1000, seed)) for seed in range(5)]
    assert sum(model.dictionary_ == dictionary for model in models) >= 4
    assert all(problem.excess_risk(model) < 0.04 for model in models)
    assert sum(model.error_.low < problem.risk(model) < model.error_.high for model in models) >= 4


def test_very_wide_data_stay_linear():
    model = AdaptiveClassifier().fit(*CorrelatedGaussians(200).sample(80, 0))
    assert set(model.cv_results_["dictionary"]) == {"linear"}


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize(
    ("n_classes", "options", "route"),
    [
        (2, {"dictionary": "pairwise"}, "calibrated"),
        (2, {"cost_matrix": [[0, 4], [1, 0]], "reject_cost": [0.5, 0.3]}, "calibrated"),
        (2, {"reject_cost": 0.25, "loss": "hinge"}, "trained"),
        (2, {"max_error": 0.2}, "calibrated"),
        (3, {"dictionary": "pairwise", "reject_cost": 0.3}, "calibrated"),
        (3, {"multiclass": "ovo", "cost_matrix": COSTS, "max_reject_rate": 0.2}, "calibrated"),
        (3, {"multiclass": "ovr", "reject_cost": 0.3, "loss": "hinge"}, "trained"),
        (3, {"multiclass": "multi_hinge", "cost_matrix": COSTS, "reject_cost": 0.5}, "trained"),
    ],
)
@pytest.mark.parametrize("max_terms", ["auto", None])
def test_the_formula_alone_gives_the_decisions(n_classes, options, route, max_terms, monkeypatch):
    if route == "trained":  # It comes last, and a negative tie hands the choice to the later path.
        monkeypatch.setattr(candidates, "tie", lambda *_: -1.0)
    model = AdaptiveClassifier(**{"dictionary": "additive", **options}, max_terms=max_terms)
    model.fit(*raw_table(600, 0, n_classes))
    table = raw_table(1500, 1, n_classes)[0]
    table.loc[::7, ["rate", "opened"]] = None
    assert model.route_ == route
    assert model.gap_ <= 1e-8
    assert model.decide(table).rejected.any() == (options != {"dictionary": "pairwise"})
    assert_text_is_the_model(model.formula_, table)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("centered", [False, True])
def test_shares_add_up_to_each_score(n_classes, centered):
    table, y = raw_table(300, 0, n_classes)
    model = AdaptiveClassifier("pairwise", multiclass="ovo").fit(table, y)
    shares, scores = model.explain(table, centered=centered), model.scores(table)
    for name in scores:
        own = shares if n_classes == 2 else shares[name]
        assert_allclose(own.sum(axis=1), scores[name], atol=1e-9)
        assert not centered or np.allclose(own[model.selected_features_].mean(), 0)
    assert n_classes > 2 or np.allclose(scores.iloc[:, 0], model.decision_function(table))


def test_a_product_is_split_equally():
    X = np.random.default_rng(0).integers(0, 2, (200, 2))
    model = AdaptiveClassifier().fit(X, X[:, 0] ^ X[:, 1])
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    expected = np.zeros((4, 2))
    for term, (coef,) in zip(model.formula_.terms, model.formula_.coefficients, strict=True):
        places = [int(name[1]) for name in term.columns]
        values = np.prod(
            [factor.values(corners[:, at] * 1.0) for factor, at in zip(term.factors, places, strict=True)], 0
        )
        expected[:, places] += coef * values[:, None] / len(places)
    assert model.predict(corners).tolist() == [0, 1, 1, 0]
    assert_allclose(model.explain(corners)[["x0", "x1"]], expected)


def test_a_panel_needs_only_its_own_columns():
    X, y = GaussianClasses(2.5 * np.eye(3, 150)).sample(90, 0)
    table = pd.DataFrame(X).add_prefix("gene")
    model = AdaptiveClassifier(max_features=3).fit(table, y)
    assert model.selected_features_ == ["gene0", "gene1", "gene2"]
    assert_array_equal(model.predict(table[["gene2", "gene0", "gene1"]]), model.predict(table))
    assert model.stability_.min() >= 0.8
    assert model.frontier_["n_features"].max() == 3
    with pytest.raises(ValueError, match=r"lacks 1 .*'gene1'"):
        model.predict(table[["gene0", "gene2"]])


def test_probabilities_stay_useful_when_a_class_is_rare():
    problem = GaussianClasses([[0, 0, 0], [1, 0.7, 0]], [0.98, 0.02])
    X, y = problem.sample(30_000, 9)
    predictions = [AdaptiveClassifier().fit(*problem.sample(3000, seed)).predict_proba(X) for seed in range(3)]
    assert np.mean([roc_auc_score(y, proba[:, 1]) for proba in predictions]) > 0.77
    assert np.mean([log_loss(y, proba) for proba in predictions]) < 1.05 * log_loss(y, problem.probabilities(X))


def test_on_noise_it_gives_the_majority_class_and_claims_no_better():
    y = np.arange(60) % 3 > 0
    models = [AdaptiveClassifier().fit(np.random.default_rng(seed).standard_normal((60, 200)), y) for seed in range(12)]
    assert sum(not model.selected_features_ for model in models) >= 9
    assert np.mean([model.error_.value for model in models]) > 1 / 3 - 0.015
    empty = next(model for model in models if not model.selected_features_)
    assert_allclose(empty.predict_proba(np.zeros((1, 200))), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("selection", METHODS)
def test_every_selection_finds_the_signal(selection):
    problem = GaussianClasses([[0, 0, 0], [2, 1, 0]])
    assert problem.excess_risk(AdaptiveClassifier("linear", selection).fit(*problem.sample(400, 0))) < 0.02


def test_new_levels_missing_values_and_wild_values(loans):
    table, y = loans
    model = AdaptiveClassifier("pairwise").fit(table, y)
    new = table[:4].assign(job=["pilot", "pilot", "clerk", "clerk"], rate=[np.nan, 1e308, -1e308, 0.1], income=1e308)
    with pytest.warns(
        UserWarning, match=r"3 of the values .*new levels in 'job': 2; missing values in 'rate': 1"
    ) as caught:
        scores = model.decision_function(new[new.columns[::-1]])
    assert len(caught) == 1
    assert np.isfinite(scores).all()
    with pytest.raises(ValueError, match="'rate' held numbers in training, and now holds 'high'"):
        model.predict(new.assign(rate="high"))


def test_identifiers_and_free_text_are_left_out(loans):
    table, y = loans
    order = np.argsort(y.to_numpy(), kind="stable")
    table, y = table.iloc[order].reset_index(drop=True), y.iloc[order].to_numpy()
    table["case"] = 5000 + np.arange(len(y))
    table["code"] = [f"A-{at}" for at in range(len(y))]
    table["remark"] = [f"called on day {at // 2 * 3 + at % 5} about the loan" for at in range(len(y))]
    with pytest.warns(UserWarning, match="Left out: 'case'"):
        model = AdaptiveClassifier("linear").fit(table, y)
    assert list(model.left_out_) == ["case", "code", "remark"]
    assert "free text" in model.left_out_["remark"]
    assert model.error_.value > 0.05


def test_numbers_with_a_stray_word_are_not_made_categories(loans):
    table, y = loans
    table["age"] = table["age"].astype(object).mask(table.index == 7, "old")
    with pytest.raises(ValueError, match="'age' holds numbers and also text such as 'old'"):
        AdaptiveClassifier().fit(table, y)


@pytest.mark.filterwarnings("ignore:Class")
def test_tiny_and_odd_tables():
    table = pd.DataFrame({"empty": np.nan, "same": "x", "flag": pd.array([True, None, False, True] * 3, "boolean")})
    assert AdaptiveClassifier().fit(table, ["a"] * 11 + ["b"]).predict(table).tolist() == ["a"] * 12
    assert AdaptiveClassifier().fit(table[["same"]], [True, True, False] * 4).predict(table).all()
    assert AdaptiveClassifier().fit([[0], [1]], [-1, -2]).error_.value == 1


@pytest.mark.parametrize("names", [[5, 2, 0], [2, 1, 0], [0, 1, 2]])
def test_numbered_columns_are_matched_by_their_numbers(names):
    X, y = GaussianClasses([[0, 0, 0], [3, 0, 0]]).sample(100, 0)
    table = pd.DataFrame(X, columns=names)
    model = AdaptiveClassifier("linear", max_features=1).fit(table, y)
    assert model.selected_features_ == [f"x{names[0]}"]
    assert_array_equal(model.predict(table[names[::-1]]), model.predict(X))
