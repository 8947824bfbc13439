"""A threshold for a wanted sensitivity or specificity."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from marginwise import AdaptiveClassifier, ScorecardClassifier, load_formula, save
from marginwise.decisions.operating_points import OperatingPoint, Sample
from tests.conftest import logistic_table
from tests.formula_reader import assert_text_is_the_model

X_NEW, Y_NEW = logistic_table(10_000, 99)


def uniform_sample(n, rng):
    """Both classes have uniform probabilities, so a threshold t has the sensitivity 1 - t and the specificity t."""
    p = rng.random(2 * n)
    return Sample(np.arange(2 * n) % 2, np.column_stack([1 - p, p]), np.ones(2 * n))


@pytest.mark.parametrize("measure", ["sensitivity", "specificity"])
@pytest.mark.filterwarnings("ignore:.*the same label")
@pytest.mark.parametrize("n_rows", [12, 19, 100])
def test_the_threshold_is_the_boldest_that_holds_on_average(measure, n_rows):
    """One run has a deviation of at most 0.08, so the mean of 400 is within 0.012. A row is worth 1 / (n + 1)."""
    rng, point = np.random.default_rng(0), OperatingPoint(measure, 0.9)
    samples = [uniform_sample(n_rows, rng) for _ in range(400)]
    threshold = np.mean([point.rule(1, sample, sample).probability_threshold(1) for sample in samples])
    reached = 1 - threshold if measure == "sensitivity" else threshold
    assert 0.9 - 0.012 < reached < 0.9 + 1 / (n_rows + 1) + 0.012


@pytest.mark.parametrize(("measure", "positive"), [("sensitivity", 0), ("specificity", 1)])
def test_new_rows_reach_the_point_and_its_estimate(measure, positive):
    """A run has a deviation of about 0.025, so the mean of 10 is within 0.024."""
    model = AdaptiveClassifier("linear", n_jobs=1, pos_label=positive, **{f"min_{measure}": 0.9})
    reached, estimated = [], []
    for seed in range(10):
        model.fit(*logistic_table(300, seed))
        reached.append(recall_score(Y_NEW, model.predict(X_NEW), pos_label=0))
        estimated.append(getattr(model.performance_, measure).value)
    assert 0.9 - 0.024 < np.mean(reached) < 0.95
    assert np.mean(estimated) == pytest.approx(np.mean(reached), abs=0.024)


def test_weights_say_which_rows_must_be_found():
    X, y = logistic_table(2000)
    model = AdaptiveClassifier("linear", min_sensitivity=0.8, pos_label=1).fit(X, y, np.where(X["x0"] < 0, 1, 0.05))
    weights = np.where(X_NEW["x0"] < 0, 1, 0.05)
    assert recall_score(Y_NEW, model.predict(X_NEW), sample_weight=weights) == pytest.approx(0.8, abs=0.06)
    assert recall_score(Y_NEW, model.predict(X_NEW)) > 0.88


@pytest.mark.parametrize("positive", [0, 1])
def test_the_threshold_is_part_of_the_formula(positive, tmp_path):
    X, y = logistic_table(300)
    classes = np.array(["no", "yes"])
    name = classes[positive]
    model = AdaptiveClassifier("linear", pos_label=name, min_specificity=0.95).fit(X, classes[y])
    save(model, tmp_path / "model.json")
    formula, X = load_formula(tmp_path / "model.json"), X_NEW[:500]
    p, decision = formula.predict_proba(X)[:, positive], formula.decide(X)
    threshold = formula.rule.probability_threshold(positive)
    assert f"Predict {name} if P[{name}] > {threshold}," in formula.text()
    assert np.array_equal(decision.label == name, p > threshold)
    assert np.allclose(decision.expected_cost, np.where(p > threshold, 1 - p, p))
    assert model.cost_ == model.error_
    assert_text_is_the_model(formula, X)


def test_a_card_keeps_tied_totals_on_the_safe_side():
    X, y = logistic_table(600)
    card = ScorecardClassifier(3, 2, pos_label=1, min_sensitivity=0.7).fit(X, y)
    assert recall_score(y, card.predict(X)) >= 0.7
    assert f"total of {card.points(X)[card.predict(X) == 1].min()} or more, predict 1" in card.formula()


def test_a_point_that_takes_every_row_is_named():
    X, y = logistic_table(600)
    with pytest.warns(UserWarning, match="only by predicting the same label"):
        card = ScorecardClassifier(1, 1, pos_label=1, min_sensitivity=0.95).fit(X, y)
    assert card.predict(X).all()


def test_too_few_rows_are_named_and_not_taken_for_a_perfect_result():
    X, y = logistic_table(60)
    with pytest.warns(UserWarning, match=f"needs 99 held-out rows of its class, and there are {y.sum()}"):
        model = AdaptiveClassifier("linear", min_sensitivity=0.99, pos_label=1).fit(X, y)
    assert model.performance_.sensitivity.value == pytest.approx(y.sum() / (y.sum() + 1))


def test_a_common_class_that_is_positive_by_default_is_named():
    X, y = logistic_table(200, intercept=2.0)
    with pytest.warns(UserWarning, match="uses the majority class, 'good', as the positive class"):
        AdaptiveClassifier("linear", min_sensitivity=0.9).fit(X, np.array(["bad", "good"])[y])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cost_matrix": [[0, 1], [5, 0]]}, "cost_matrix: the costs already determine the threshold"),
        ({"reject_cost": 0.2}, "reject_cost: the costs already determine the threshold"),
        ({"max_error": 0.1}, "max_error: the certificate"),
        ({"max_reject_rate": 0.1}, "max_reject_rate: a sensitivity counts every row"),
        ({"min_specificity": 0.9}, "one threshold cannot meet both"),
        ({"min_sensitivity": 90}, "must be a fraction between 0 and 1"),
    ],
)
def test_what_conflicts_with_a_point_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        AdaptiveClassifier(**{"min_sensitivity": 0.9, **options}).fit(*logistic_table(50))


def test_a_point_needs_two_classes():
    with pytest.raises(ValueError, match="min_specificity needs two classes, and the target has 3"):
        AdaptiveClassifier(min_specificity=0.9).fit(X_NEW[:60], np.arange(60) % 3)
