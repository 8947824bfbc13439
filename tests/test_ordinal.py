"""Ordered classes: one score and thresholds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss
from statsmodels.miscmodels.ordinal_model import OrderedModel

from marginwise import AdaptiveClassifier, load, save
from marginwise.decisions.costs import Costs
from marginwise.formula import Ordinal
from marginwise.learning.data.rows import Rows
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.targets.classes import plain_scheme
from marginwise.learning.targets.ordinal import OrdinalTarget

pytestmark = pytest.mark.filterwarnings("ignore")
LEVELS = ["none", "mild", "severe", "fatal"]
THRESHOLDS = np.array([-0.5, 1.0, 2.5])


def ordered(ranks):
    return pd.Series(pd.Categorical.from_codes(ranks, LEVELS, ordered=True), name="outcome")


def patients(n_rows=3000, seed=0, strength=1.0):
    """The table, the target, and the true probabilities in the order of the levels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.uniform(0, 10, n_rows), "frail": rng.integers(2, size=n_rows)})
    X["noise"] = rng.normal(size=n_rows)
    scores = strength * (0.3 * (X["dose"] - 5) + X["frail"]).to_numpy()
    above = np.column_stack([np.ones(n_rows), expit(scores[:, None] - THRESHOLDS), np.zeros(n_rows)])
    return X, ordered(THRESHOLDS.searchsorted(scores + rng.logistic(size=n_rows))), -np.diff(above)


def fitted(X, y, weights=None, **options):
    return AdaptiveClassifier(n_jobs=1, **options).fit(X, y, weights, weight_kind="sampling")


def in_order(model, X):
    return pd.DataFrame(model.predict_proba(X), columns=model.classes_)[LEVELS].to_numpy()


def target_for(rows):
    target = OrdinalTarget(np.arange(4), plain_scheme(4), Costs(1 - np.eye(4)), order=(0, 1, 2, 3))
    return target.fitted_to(rows, None)


def test_with_the_terms_fixed_the_coefficients_are_those_of_statsmodels():
    X, y, _ = patients(500)
    ranks, counts = y.cat.codes.to_numpy(np.int64), np.random.default_rng(1).integers(4, size=500)
    rows, features = Rows(ranks, counts.astype(float)), np.vstack([np.ones(500), X.to_numpy().T])
    target = target_for(rows)
    ours = refit(target.smooth_loss(rows), features, np.zeros((4, 1)), None, 1e12, 1e-16)
    repeated = np.repeat(np.arange(500), counts)
    theirs = OrderedModel(ranks[repeated], X.to_numpy()[repeated], distr="logit").fit(method="newton", disp=False)
    assert_allclose(ours.coefs[1:, 0], theirs.params[:3], atol=1e-5)
    thresholds = target.near(ours.scores, rows).frozen - ours.coefs[0]
    assert_allclose(thresholds, theirs.model.transform_threshold_params(theirs.params)[1:-1], atol=1e-5)
    assert ours.expansion.value == pytest.approx(-theirs.llf / repeated.size)


def test_the_frozen_loss_adds_over_any_rows():
    rng = np.random.default_rng(0)
    rows, scores = Rows(rng.integers(4, size=200), rng.uniform(0.1, 9, 200)), rng.normal(size=(1, 200))
    frozen = target_for(rows).near(scores, rows)
    parts = [np.flatnonzero(rows.y == level) for level in range(4)]
    values = [rows.shares[at].sum() * frozen.smooth_loss(rows.take(at)).expand(scores[:, at]).value for at in parts]
    log_proba = Ordinal((0, 1, 2, 3), tuple(frozen.frozen)).log_proba(scores)
    assert sum(values) == pytest.approx(-rows.shares @ log_proba[rows.y, np.arange(200)])


def test_probabilities_keep_their_digits_at_extreme_scores():
    log_proba = Ordinal((0, 1, 2), (-1.0, 1.0)).log_proba(np.array([[-800.0, 0.0, 800.0]]))
    assert_allclose(np.exp(log_proba).sum(axis=0), 1)
    assert_allclose(log_proba[1, [0, 2]], -799 + np.log(1 - np.exp(-2)))


@pytest.mark.parametrize("strength", [1.0, 5.0])
def test_an_ordered_target_gets_one_score_and_its_known_probabilities(strength):
    X, y, truth = patients(strength=strength)
    model = fitted(X, y)
    assert model.multiclass_ == "ordinal"
    assert model.formula_.coefficients.shape[1] == 1
    assert sorted(model.selected_features_) == ["dose", "frail"]
    assert np.abs(in_order(model, X) - truth).mean() < 0.015
    assert "none < mild < severe < fatal" in model.formula()
    # scikit-learn's scorers take the columns to be in sorted order.
    assert model.evaluate(X, y).log_loss.value == pytest.approx(log_loss(y, model.predict_proba(X)))


def test_a_score_for_each_class_wins_where_the_odds_are_not_proportional(tmp_path):
    X, y, _ = patients()
    is_spread = (X["frail"] == 1) & (np.random.default_rng(1).random(len(y)) < 0.7)
    y = ordered(np.where(is_spread, 3 * (X["noise"] > 0), y.cat.codes))
    model = fitted(X.drop(columns="noise"), y)
    assert model.multiclass_ == "multinomial"
    assert model.formula().splitlines()[1].split()[-4:] == LEVELS
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").formula() == model.formula()
    assert fitted(X, y, multiclass="ordinal").multiclass_ == "ordinal"


def test_monotonic_constraints_hold_for_every_threshold():
    X, y, _ = patients(1500)
    model = fitted(X, y, monotone={"dose": 1, "frail": -1}, keep=["noise"])
    assert "frail" not in model.selected_features_
    assert any("contradict" in note and "frail" in note for note in model.notes_)
    at_most = in_order(model, X[:50].assign(dose=np.linspace(-1, 11, 50), noise=0.0)).cumsum(axis=1)
    assert (np.diff(at_most, axis=0) <= 1e-12).all()


def test_costs_and_rejection_take_the_least_expected_cost():
    X, y, _ = patients(1500)
    costs = pd.DataFrame(np.abs(np.subtract.outer(range(4), range(4))), LEVELS, LEVELS)
    model = fitted(X, y, cost_matrix=costs, reject_cost=0.75)
    expected, decision = in_order(model, X) @ costs.to_numpy(), model.decide(X)
    assert decision.label.tolist() == np.array(LEVELS)[expected.argmin(axis=1)].tolist()
    assert decision.rejected.tolist() == (expected.min(axis=1) > 0.75).tolist()
    assert 0 < decision.rejected.mean() < 1


def test_weights_undo_a_sample_of_the_lowest_class():
    X, y, truth = patients(6000)
    is_kept = (y != "none") | (np.random.default_rng(1).random(len(y)) < 0.15)
    model = fitted(X[is_kept], y[is_kept], np.where(y[is_kept] == "none", 1 / 0.15, 1), multiclass="ordinal")
    assert np.abs(in_order(model, X) - truth).mean() < 0.02


def test_the_order_comes_from_pandas_polars_or_numbers():
    X, y, _ = patients(400)
    expected = in_order(fitted(X, y), X)
    assert_allclose(in_order(fitted(X, pl.Series(y.tolist(), dtype=pl.Enum(LEVELS))), X), expected)
    assert_allclose(fitted(X, 10 * y.cat.codes, multiclass="ordinal").predict_proba(X), expected, atol=0.02)
    assert fitted(X, y.cat.codes).multiclass_ == "multinomial"
    with pytest.raises(ValueError, match="needs to know the order"):
        fitted(X, y.astype(str), multiclass="ordinal")
    with pytest.raises(ValueError, match="logistic loss"):
        fitted(X, y, multiclass="ordinal", loss="hinge")


@pytest.mark.parametrize("lone", range(4))
def test_a_class_of_one_row_keeps_the_thresholds_apart(lone, tmp_path):
    X, y, _ = patients(300)
    ranks = y.cat.codes.replace(lone, (lone + 1) % 4).to_numpy(copy=True)
    ranks[0] = lone
    save(fitted(X, ordered(ranks), multiclass="ordinal"), tmp_path / "model.json")
    assert 0 < in_order(load(tmp_path / "model.json"), X)[:, lone].mean() < 0.01


def test_with_no_signal_it_gives_the_shares_of_the_classes():
    X, y, _ = patients(1000, strength=0.0)
    model = fitted(X, y)
    assert not model.selected_features_
    assert_allclose(in_order(model, X)[0], y.value_counts(normalize=True)[LEVELS], atol=0.003)
