from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from marginwise import AdaptiveClassifier, RejectOptionClassifier, SparseSVC, metrics
from marginwise.decisions.calibration import calibrate
from marginwise.decisions.certification import certify
from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.metrics import Decision
from marginwise.theory import GaussianClasses

TWO, THREE = GaussianClasses([[0, 0], [1.6, 1]], [0.65, 0.35]), GaussianClasses(1.7 * np.eye(3))
COSTS = np.array([[0, 1, 2], [1.5, 0, 1], [3, 1, 0]])


def test_binary_calibration_is_logistic_regression():
    X, y = TWO.sample(4000, 0)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    evidence = np.stack([np.zeros(len(y)), X[:, 0]])[None]
    reference = LogisticRegression(C=np.inf, tol=1e-10).fit(X[:, :1], y, weights)
    assert_allclose(calibrate(evidence, y, weights).proba(evidence), reference.predict_proba(X[:, :1]), atol=1e-4)
    assert calibrate(-evidence, y, weights).slopes[0] == 0


@pytest.mark.parametrize("model", [AdaptiveClassifier("linear"), RejectOptionClassifier(LinearSVC())])
@pytest.mark.parametrize(
    ("problem", "costs"),
    [
        (TWO, {"cost_matrix": [[0, 1], [4, 0]], "reject_cost": [0.2, 0.5]}),
        (THREE, {"cost_matrix": COSTS, "reject_cost": 0.35}),
    ],
)
def test_decisions_come_near_the_bayes_risk(model, problem, costs):
    model.set_params(**costs).fit(*problem.sample(3000, 0))
    X = problem.sample(500, 1)[0]
    decision, expected = model.decide(X), model.predict_proba(X) @ np.array(costs["cost_matrix"])
    assert problem.excess_risk(model, **costs) < 0.015
    assert_array_equal(decision.label, model.predict(X))
    assert_array_equal(decision.label, expected.argmin(axis=1))
    assert_allclose(decision.expected_cost, expected.min(axis=1))


def test_labelled_costs_may_come_in_any_order():
    X, y = THREE.sample(300, 0)
    names = np.array(["high", "low", "mid"])
    reference = RejectOptionClassifier(LogisticRegression(), COSTS, [0.3, 0.5, 0.6]).fit(X, names[y]).decide(X)
    for order in map(list, permutations(names)):
        frame = pd.DataFrame(COSTS, names, names).loc[order, order[::-1]]
        review = pd.Series([0.3, 0.5, 0.6], names)[order]
        decision = RejectOptionClassifier(LogisticRegression(), frame, review).fit(X, names[y]).decide(X)
        assert_array_equal(decision.label, reference.label)
        assert_array_equal(decision.rejected, reference.rejected)


@pytest.mark.parametrize("model", [SparseSVC(multiclass="multi_hinge"), AdaptiveClassifier("linear")])
def test_a_constant_added_to_a_row_of_costs_changes_no_decision(model):
    X, y = THREE.sample(200, 0)
    plain = model.set_params(cost_matrix=COSTS, reject_cost=0.5).fit(X, y).decide(X)
    added = np.array([1.0, 0.0, 4.0])
    moved = model.set_params(cost_matrix=COSTS + added[:, None], reject_cost=0.5 + added).fit(X, y).decide(X)
    assert_array_equal(plain.label, moved.label)
    assert_array_equal(plain.rejected, moved.rejected)


@pytest.mark.parametrize(
    "model",
    [
        AdaptiveClassifier("linear"),
        RejectOptionClassifier(KNeighborsClassifier(5)),
        RejectOptionClassifier(DecisionTreeClassifier(max_depth=3, random_state=0)),
    ],
)
@pytest.mark.parametrize("rounding", [0, 5])
def test_the_queue_is_not_overfilled_even_when_scores_tie(model, rounding):
    (X, y), new = TWO.sample(3000, 0), TWO.sample(20_000, 1)[0]
    model.set_params(max_reject_rate=0.25).fit(X.round(rounding), y)
    assert 0.02 < model.decide(new.round(rounding)).rejected.mean() < 0.25 + 0.025


def test_false_certificates_are_as_rare_as_promised():
    """The error among rows with a doubt of at most t is t / 2, so the best coverage is 0.1 / 0.4."""
    rng, false, coverage = np.random.default_rng(0), 0, []
    for _ in range(1000):
        doubt = rng.uniform(0, 0.4, 2000)
        threshold = certify(rng.uniform(0, 0.4, 500), doubt, rng.random(2000) < doubt, 0.05, 0.9).threshold
        false += threshold / 2 > 0.05
        coverage.append(max(threshold, 0) / 0.4)
    assert 0 < false <= 100
    assert np.mean(coverage) > 0.25 / 3


def test_with_no_errors_it_takes_59_rows():
    assert certify(np.zeros(9), np.zeros(59), np.zeros(59, bool), 0.05, 0.95).certified
    refused = certify(np.zeros(9), np.zeros(58), np.zeros(58, bool), 0.05, 0.95)
    assert not refused.certified
    assert "times the data" in refused.message


def test_the_certifying_rows_are_never_fitted_on():
    seen = set()

    class Spy(LogisticRegression):
        def fit(self, X, y):
            seen.update(X[:, 0])
            return super().fit(X, y)

    X, y = TWO.sample(3000, 0)
    model = RejectOptionClassifier(Spy(), max_error=0.08).fit(X, y)
    assert model.certified_
    assert len(seen) == len(y) - model.certificate_.n_rows


@pytest.mark.parametrize("frozen", [False, True])
def test_a_certified_model_keeps_its_promise(frozen):
    fixed = FrozenEstimator(LinearSVC().fit(*TWO.sample(500, 2)))
    model = RejectOptionClassifier(fixed) if frozen else AdaptiveClassifier("linear")
    model.set_params(max_error=0.08).fit(*TWO.sample(3000, 0))
    X, y = TWO.sample(50_000, 1)
    assert model.certified_
    assert metrics.accepted_error(y, model.decide(X)) <= 0.08
    assert metrics.reject_rate(model.decide(X)) < 0.6


def test_without_a_certificate_everything_is_rejected():
    X, y = TWO.sample(300, 0)
    with pytest.warns(UserWarning, match="could not be certified.*would support a max_error of about"):
        model = AdaptiveClassifier("linear", max_error=0.01).fit(X, y)
    assert not model.certified_
    assert model.decide(X).rejected.all()
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({"max_error": 0.05, "reject_cost": 0.2}, {}, "max_error cannot be combined with reject_cost"),
        ({"max_error": 0.05, "max_reject_rate": 0.2}, {}, "with max_reject_rate"),
        ({"max_error": 0.05}, {"sample_weight": np.arange(30)}, "with sample_weight"),
        ({"max_error": 0.05}, {"groups": np.arange(30)}, "with groups"),
        ({"max_error": 0.05, "cv": KFold()}, {}, "with a cv other than"),
        ({"max_error": 5}, {}, "max_error must be a fraction"),
        ({"cost_matrix": np.ones((2, 3))}, {}, r"shape \(2, 2\)"),
        (
            {"cost_matrix": [[0, np.nan], [1, 0]]},
            {},
            "true 'a', predicted 'b' must be a finite number; got a missing value",
        ),
        ({"cost_matrix": [[1, 0], [0, 1]]}, {}, "Give costs, not gains"),
        ({"cost_matrix": pd.DataFrame(1 - np.eye(2), ["a", "c"], ["a", "b"])}, {}, "rows, has the label 'c'"),
        ({"cost_matrix": pd.DataFrame([[0], [1]], ["a", "b"], ["a"])}, {}, "columns, lacks the class 'b'"),
        ({"reject_cost": [0.1, 0.2, 0.3]}, {}, "one for each of the classes"),
    ],
)
def test_bad_options_are_refused_by_name(options, fit, message):
    for model in (AdaptiveClassifier(**options), RejectOptionClassifier(LogisticRegression(), **options)):
        with pytest.raises(ValueError, match=message):
            model.fit(np.arange(30.0)[:, None], ["a", "b"] * 15, **fit)


@pytest.mark.parametrize(
    ("reject_cost", "note", "rate"), [(0.9, "nothing is ever rejected", 0), (0, "every row is", 1)]
)
def test_a_useless_reject_cost_gets_a_note_with_the_range(reject_cost, note, rate):
    X, y = TWO.sample(100, 0)
    for model in (AdaptiveClassifier("linear"), SparseSVC()):
        with pytest.warns(UserWarning, match=f"{note}.*above 0 and below 0.8"):
            model.set_params(cost_matrix=[[0, 1], [4, 0]], reject_cost=reject_cost).fit(X, y)
        assert model.decide(X).rejected.mean() == rate


@pytest.mark.parametrize(
    ("rejected", "risk", "error", "counts"),
    [
        ([0, 1, 0, 0], 1.2 / 4, 1 / 3, [[1, 0, 1], [1, 1, 0]]),
        ([0, 0, 0, 0], 2 / 4, 2 / 4, [[1, 1, 0], [1, 1, 0]]),
        ([1, 1, 1, 1], 0.2, np.nan, [[0, 0, 2], [0, 0, 2]]),
    ],
)
def test_metrics_by_hand(rejected, risk, error, counts):
    truth = list("aabb")
    decision = Decision(np.array(list("abba")), np.array(rejected, bool), np.array([0.1, 0.4, 0.1, 0.3]))
    assert metrics.zero_one_alpha_risk(truth, decision, 0.2) == pytest.approx(risk)
    assert_allclose(metrics.accepted_error(truth, decision), error)
    assert_array_equal(metrics.confusion_matrix(truth, decision)[["a", "b", "undecided"]], counts)
    assert_allclose(metrics.risk_coverage_curve(truth, decision), [[0.5, 0.75, 1], [0, 1 / 3, 0.5], [0.1, 0.3, 0.4]])
    assert metrics.mean_cost(truth, decision.label, cost_matrix=[[0, 2], [7, 0]]) == 9 / 4


def test_scorers_see_rejections_through_a_pipeline():
    X, y = TWO.sample(200, 0)
    model, folds = make_pipeline(StandardScaler(), SparseSVC(reject_cost=0.15)), KFold(2)
    scores = cross_val_score(model, X, y, cv=folds, scoring=metrics.zero_one_alpha_scorer(0.15))
    decision = SparseSVC(reject_cost=0.15).fit(X[100:], y[100:]).decide(X[:100])
    assert decision.rejected.any()
    assert scores[0] == pytest.approx(-np.where(decision.rejected, 0.15, decision.label != y[:100]).mean())


def test_reject_costs_follow_the_sorted_classes_whatever_the_order_of_the_matrix():
    decision = Decision(np.array([0, 1]), np.array([True, False]), np.zeros(2))
    costs = {"cost_matrix": pd.DataFrame([[0, 9], [1, 0]], [1, 0], [1, 0]), "reject_cost": [0.1, 0.4]}
    assert metrics.mean_cost(pd.Series([0, 1], dtype=object), decision, **costs) == 0.05
    with pytest.raises(ValueError, match="row 1 is missing"):
        metrics.accepted_error([0, np.nan], decision)


def test_scores_for_pairs_are_not_taken_for_scores_for_classes():
    X, y = THREE.sample(60, 0)
    pairs = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")).fit(X, y)
    for estimator in (pairs, FrozenEstimator(pairs)):
        with pytest.raises(ValueError, match="one score per class"):
            RejectOptionClassifier(estimator).fit(X, y)


def test_a_tie_goes_to_the_first_class_however_it_was_rounded():
    proba = np.array([[0.5 - 1e-16, 0.5 + 1e-16], [0.5 + 1e-16, 0.5 - 1e-16], [0.499999, 0.500001]])
    assert Rule(Costs(1 - np.eye(2))).weigh(proba)[0].tolist() == [0, 0, 1]
