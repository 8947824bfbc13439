"""The verdict speaks of the job that the model was given, and the page has its parts in order."""

import html
import re

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from marginwise import AdaptiveClassifier, ScorecardClassifier, metrics, plots
from marginwise.report import Report
from marginwise.report.headline import headline
from marginwise.theory import GaussianClasses
from tests.conftest import logistic_table


def verdict(intercept=0.0, **options):
    """The model, its test rows, and what is said of them."""
    model = AdaptiveClassifier("linear", **options).fit(*logistic_table(500, intercept=intercept))
    X, y = logistic_table(1000, 1, intercept=intercept)
    return model, X, y, " ".join(headline(model, model.evaluate(X, y)).sentences)


def test_common_classes_get_their_error():
    model, X, y, said = verdict()
    assert f"wrong {1 - model.score(X, y):.1%} of the time" in said


@pytest.mark.parametrize(("intercept", "rare"), [(-4.0, 1), (4.0, 0)])
def test_a_rare_class_gets_its_ranking(intercept, rare):
    model, X, y, said = verdict(intercept)
    p = model.predict_proba(X)[:, rare]
    assert f"AUC of {roc_auc_score(y == rare, p):.3f}" in said
    assert f"holds {np.sum(y[np.argsort(-p)[:100]] == rare) / np.sum(y == rare):.1%} of them" in said
    assert "wrong" not in said


def test_costs_are_set_against_the_best_single_action():
    costs = [[0, 1], [5, 0]]
    model, X, y, said = verdict(-1.0, cost_matrix=costs)
    cost = metrics.mean_cost(y, model.decide(X), cost_matrix=costs)
    assert f"costs {cost:.3f} per row, against {np.mean(y == 0):.3f} for the best constant decision" in said


def test_rejection_gets_its_coverage_and_accepted_error():
    model, X, y, said = verdict(max_reject_rate=0.2)
    decision = model.decide(X)
    coverage, error = 1 - metrics.reject_rate(decision), metrics.accepted_error(y, decision)
    assert f"decides {coverage:.1%} of the rows, and is wrong on {error:.1%} of those" in said


def test_an_operating_point_gets_both_of_its_rates_and_is_marked_on_the_curves():
    model, X, y, said = verdict(min_sensitivity=0.9, pos_label=1)
    labels = model.predict(X)
    found, cleared = recall_score(y, labels), recall_score(y, labels, pos_label=0)
    assert f"sensitivity for 1 is {found:.1%}, and its specificity is {cleared:.1%}" in said
    assert_allclose(plots.RocDisplay.from_estimator(model, X, y).ax_.lines[-1].get_xydata(), [[1 - cleared, found]])
    mark = plots.PrecisionRecallDisplay.from_estimator(model, X, y).ax_.lines[-1]
    assert_allclose(mark.get_xydata(), [[found, precision_score(y, labels)]])
    with pytest.raises(ValueError, match="needs rows of two classes"):
        plots.GainsDisplay.from_estimator(model, X[y == 1], y[y == 1])
    pyplot.close("all")


@pytest.mark.parametrize("positive", [0, 1])
def test_a_card_leads_with_gini_ks_and_the_bad_rate_at_its_cutoff(positive):
    card = ScorecardClassifier(pos_label=positive).fit(*logistic_table(500, intercept=-1.0))
    X, y = logistic_table(1000, 1, intercept=-1.0)
    p, is_good = card.predict_proba(X)[:, 1], card.predict(X) != card.formula_.adverse
    gini, ks, bad_rate, approved = (tile.value for tile in headline(card, card.evaluate(X, y)).tiles[:4])
    assert (gini, ks) == (f"{2 * roc_auc_score(y, p) - 1:.3f}", f"{ks_2samp(p[y == 1], p[y == 0]).statistic:.3f}")
    assert (bad_rate, approved) == (f"{np.mean(y[is_good] == card.formula_.adverse):.1%}", f"{is_good.mean():.1%}")


def test_several_classes_get_a_curve_each():
    law = GaussianClasses(1.5 * np.eye(4))
    model, (X, y) = AdaptiveClassifier("linear").fit(*law.sample(300, 0)), law.sample(1000, 1)
    lines = plots.RocDisplay.from_estimator(model, X, y).ax_.lines[:4]
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in lines]
    assert_allclose(areas, roc_auc_score(y, model.predict_proba(X), multi_class="ovr", average=None), atol=0.003)
    with pytest.raises(ValueError, match="needs two classes, and this model has 4"):
        plots.DecisionCurveDisplay.from_estimator(model)
    pyplot.close("all")


def test_the_page_has_the_formula_and_its_effects_first_and_says_what_is_not_defined():
    X, y = logistic_table(200, coefs=[2.0], n_columns=1)
    site = np.where(np.arange(200) % 2, "<i>east</i>", "west")
    model = AdaptiveClassifier("linear", cv=2).fit(X, y, time=np.arange(200), by=site, yardstick=True)
    X_test, y_test = logistic_table(100, 1, coefs=[2.0], n_columns=1)
    page = Report(model, X_test[y_test == 1], y_test[y_test == 1]).html()
    headings = re.findall(r"<h[23]>(.*?)</h", page)
    assert headings[:5] == [
        "Formula",
        "Effects",
        "Odds ratios",
        "Validation",
        "Baseline models",
    ]
    assert headings[5:7] == ["By period of time, on later rows", "By subgroup of by, on later rows"]
    assert "95% CIs</h3>" not in page
    assert "undecided" not in page
    assert re.search(r">AUC<[^\n]*<td>0\.\d{3}<small>[^\n]*<td>not defined</td>", page)
    assert "<i>" not in page
    assert html.escape("<i>east</i>") in page
