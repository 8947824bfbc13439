"""A table of counts gives what its expanded rows give, and survey weights do not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from marginwise import AdaptiveClassifier, AdaptiveRegressor, ScorecardClassifier
from marginwise.tables import counts
from marginwise.tables.counts import is_tabulated

pytestmark = pytest.mark.filterwarnings("ignore")


def people(n_rows, seed, n_columns=3, n_levels=2):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice([*"abcdef"][:n_levels], (n_rows, n_columns))).add_prefix("c")
    return table.assign(y=(rng.random(n_rows) < np.where(table["c0"] == "a", 0.8, 0.1)).astype(int))


def tabulated(table):
    """The inputs, the target and the counts."""
    cells = table.value_counts(sort=False).reset_index()
    return cells.drop(columns=["y", "count"]), cells["y"], cells["count"]


def expanded(X, y, weights):
    rows = np.repeat(np.arange(len(X)), weights)
    return X.iloc[rows], y.iloc[rows]


@pytest.mark.parametrize("model", [AdaptiveClassifier(), ScorecardClassifier(), AdaptiveClassifier(max_error=0.2)])
def test_eight_rows_give_the_model_and_the_intervals_of_their_people(model):
    X, y, weights = tabulated(people(40_000, 0, n_columns=2))
    text, performance = model.fit(X, y, weights).formula(17), model.performance_
    assert len(X) == 8
    assert "weights) of 40,000 observations" in model.notes_[0]
    assert_allclose(model.predict_proba(X)[:, 1], np.where(X["c0"] == "a", 0.8, 0.1), atol=0.015)
    assert model.fit(*expanded(X, y, weights)).formula(17) == text
    assert model.performance_.estimates() == performance.estimates()


def test_counts_of_a_number_with_groups_and_subgroups():
    table = people(3000, 1).assign(y=lambda own: own["y"] + (own["c1"] == "a") + np.arange(3000) % 3)
    X, y, weights = tabulated(table)
    groups, by = (X["c1"] + X["c2"]).to_numpy(), X["c2"].to_numpy()
    model = AdaptiveRegressor().fit(X, y, weights, groups, by=by)
    other = AdaptiveRegressor().fit(*expanded(X, y, weights), groups=groups.repeat(weights), by=by.repeat(weights))
    assert model.formula(17) == other.formula(17)
    pd.testing.assert_frame_equal(model.performance_.subgroups, other.performance_.subgroups)
    assert model.evaluate(X, y, weights).rmse == model.evaluate(*expanded(X, y, weights)).rmse


def test_evaluate_gives_the_exact_interval_of_so_many_people():
    X, y, weights = tabulated(people(5000, 2))
    model = AdaptiveClassifier().fit(X, y, weights)
    with pytest.warns(UserWarning, match="treated as counts"):
        error = model.evaluate(X, y, weights).error
    exact = binomtest(int(weights[model.predict(X) != y].sum()), 5000).proportion_ci()
    assert (error.low, error.high) == pytest.approx(tuple(exact))
    assert model.evaluate(X, y, weights, weight_kind="sampling").error.high > 0.4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_rows", "n_columns", "n_levels"), [(200, 1, 2), (2000, 3, 3), (1500, 5, 4), (10**5, 2, 6)])
def test_cross_tabulations_are_recognised(n_rows, n_columns, n_levels, seed):
    X, y, weights = tabulated(people(n_rows, seed, n_columns, n_levels))
    assert is_tabulated(X, y.to_numpy(), weights.to_numpy())
    assert is_tabulated(X.assign(row=np.arange(len(X))), y.to_numpy(), weights.to_numpy())


def test_so_is_one_that_has_lost_a_column():
    X, y, weights = tabulated(people(5000, 0, 4))
    assert is_tabulated(X.drop(columns="c3"), y.to_numpy(), weights.to_numpy())


@pytest.mark.parametrize(("n_rows", "n_columns", "n_levels"), [(40, 2, 2), (300, 1, 3), (300, 5, 5), (1000, 3, 3)])
@pytest.mark.parametrize("target", ["related", "noise", "continuous"])
def test_surveys_are_hardly_ever_taken_for_counts(n_rows, n_columns, n_levels, target):
    n_taken = 0
    for seed in range(40):
        X, rng = people(n_rows, seed, n_columns, n_levels), np.random.default_rng(1000 + seed)
        targets = {"related": X.pop("y"), "noise": rng.integers(2, size=n_rows), "continuous": rng.normal(size=n_rows)}
        n_taken += is_tabulated(X, np.asarray(targets[target]), rng.integers(500, 3000, n_rows))
    assert n_taken <= 1


def test_whole_survey_weights_stay_cautious_and_the_user_can_say_which():
    X = people(300, 0)
    y, weights = X.pop("y"), np.random.default_rng(0).integers(20, 60, 300)
    survey = AdaptiveClassifier().fit(X, y, weights)
    assert "treated as sampling weights" in survey.notes_[0]
    assert survey.error_.high - survey.error_.low > 0.07  # 300 rows at an error of 15% give 0.08.
    told = AdaptiveClassifier().fit(X, y, weights, weight_kind="frequency")
    assert not told.notes_
    assert told.performance_.n_rows == weights.sum()


def test_a_census_is_not_expanded_whole(monkeypatch):
    monkeypatch.setattr(counts, "MOST_EXPANDED_ROWS", 3000)
    X, y, weights = tabulated(people(40_000, 0, n_columns=2))
    model = AdaptiveClassifier().fit(X, y, weights * 10**6)
    assert model.performance_.n_rows < 3100
    assert_allclose(model.predict_proba(X)[:, 1], np.where(X["c0"] == "a", 0.8, 0.1), atol=0.015)


def test_listed_splits_are_of_the_rows_that_were_given():
    X, y, weights = tabulated(people(2000, 0))
    is_test = (X["c2"] == "a").to_numpy()
    model = AdaptiveClassifier(cv=[(np.flatnonzero(~is_test), np.flatnonzero(is_test))]).fit(X, y, weights)
    assert model.performance_.n_rows == weights[is_test].sum()


@pytest.mark.parametrize(("kind", "cause"), [("frequency", "row 1 has 2.5"), ("counts", "weight_kind must be one of")])
def test_bad_input_is_refused(kind, cause):
    with pytest.raises(ValueError, match=cause):
        AdaptiveClassifier().fit([[0], [1], [0], [1]], [0, 0, 1, 1], [1, 2.5, 3, 4], weight_kind=kind)


@pytest.mark.parametrize("names", [np.arange(1, 17), np.char.add("r", np.arange(16).astype(str))], ids=["1", "r0"])
def test_a_column_that_names_the_cells_is_left_out(names):
    X, y, weights = tabulated(people(3000, 5).sort_values("y")[["y", "c0", "c1", "c2"]])
    model = AdaptiveClassifier().fit(X.assign(cell=names), y, weights)
    assert list(model.left_out_) == ["cell"]
    assert model.formula(17) == AdaptiveClassifier().fit(X, y, weights).formula(17)
    assert not AdaptiveClassifier(allow=["cell"]).fit(X.assign(cell=names), y, weights).left_out_


def test_declared_counts_lose_their_row_numbers_and_keep_their_measurements():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"row": np.arange(200), "dose": rng.random(200), "label": [f"r{at}" for at in range(200)]})
    model = AdaptiveRegressor().fit(X, X["dose"] + rng.normal(0, 0.1, 200), np.full(200, 3), weight_kind="frequency")
    assert list(model.left_out_) == ["row", "label"]
    assert model.selected_features_ == ["dose"]


def test_a_level_that_stands_for_thousands_is_no_subject():
    trade = np.repeat(np.arange(40), 4)
    X = pd.DataFrame({"trade": np.char.add("t", trade.astype(str)), "band": np.arange(160) % 4})
    rates = np.random.default_rng(0).random(40)[trade] + 0.01 * X["band"]
    model = AdaptiveRegressor(dictionary="linear")
    assert not model.fit(X, rates, np.full(160, 100), weight_kind="frequency").left_out_
