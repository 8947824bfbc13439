"""Validation in time, by subgroup, and beside other models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from marginwise import AdaptiveClassifier, load, save
from marginwise.learning import tuning
from marginwise.selection.periods import ForwardSplits
from marginwise.tables.subgroups import Times
from tests.conftest import logistic_table


def linear(**options):
    return AdaptiveClassifier("linear", n_jobs=1, **options)


def test_each_fit_is_judged_on_later_rows_of_other_groups():
    rng = np.random.default_rng(0)
    days = rng.integers(40, size=500)
    groups = days // 3 * 10 + rng.integers(10, size=500)
    frame = pd.DataFrame({"day": days})
    splits = list(ForwardSplits.of(Times.of(frame), "cv", 4).split(frame, None, groups))
    assert len(splits) == 4
    for train, test in splits:
        assert days[train].max() < days[test].min()
        assert not set(groups[train]) & set(groups[test])
    tested = np.concatenate([test for _, test in splits])
    assert sorted(tested) == np.flatnonzero(days >= days[tested].min()).tolist()


def test_a_law_that_fades_shows_in_time_and_not_in_shuffled_folds():
    X, y = logistic_table(1500, coefs=[3.0])
    day = np.random.default_rng(1).permutation(1500)
    y = np.where(day < 1050, y, np.random.default_rng(2).integers(2, size=1500))
    X["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    model = linear().fit(X, y, time="opened")
    periods = model.performance_.periods
    assert periods["n_rows"].tolist() == [150] * 5
    assert periods["subgroup"].iloc[-1] == "2023-09-12 to 2024-02-08"
    assert (periods["auc"][:2] > 0.85).all()
    assert (periods["auc"][2:] < 0.65).all()
    assert model.performance_.auc.value < linear().fit(X.drop(columns="opened"), y).performance_.auc.low
    assert list(model.left_out_) == ["opened"]
    assert model.predict(X.drop(columns="opened")).shape == y.shape


@pytest.mark.parametrize("n_years", [2, 10])
def test_a_fit_does_not_learn_from_later_rows_how_common_a_class_will_be(n_years):
    """The intercept rises by 2 in the last year."""
    year = np.arange(2000) * n_years // 2000
    X, y = logistic_table(2000, intercept=np.where(year == year.max(), 0.0, -2.0))
    last = linear().fit(X, y, time=year).performance_.periods.iloc[-1]
    assert last["stated"] == pytest.approx(y[year < year.max()].mean(), abs=0.05)
    assert logit(last["observed"]) - logit(last["stated"]) > 1


@pytest.mark.parametrize(
    ("time", "options", "words"),
    [
        ("season", {}, "'season' cannot be ordered: it holds categories or text"),
        ("incomplete", {}, "'incomplete' cannot be ordered: it has a missing value in row 7"),
        ("constant", {}, "'constant' cannot be ordered: every row has the same time"),
        ("dya", {}, "Near matches: 'day'"),
        (["day"], {}, "the name of one column"),
        (np.arange(5), {}, "one value for each of the 60 rows"),
        ("day", {"keep": ["day"]}, "'day' is not an input"),
        ("day", {"max_error": 0.2}, "max_error cannot be combined with time"),
        ("day", {"selection": "efron"}, "time cannot be combined with selection='efron'"),
        ("day", {"cv": [(range(30), range(30, 60))]}, "time cannot be combined with a cv"),
    ],
)
def test_a_time_that_cannot_serve_is_refused(time, options, words):
    X, y = logistic_table(60)
    day = np.arange(60)
    X = X.assign(day=day, season=["spring", "fall"] * 30, incomplete=np.where(day == 7, np.nan, day), constant=1)
    with pytest.raises(ValueError, match=words):
        linear(**options).fit(X, y, time=time)


def test_a_subgroup_is_measured_as_its_rows_alone_are():
    model = linear(reject_cost=0.3).fit(*logistic_table(300))
    X, y = logistic_table(400, 1)
    rng = np.random.default_rng(0)
    site, weights = rng.choice(["north", "south", None], 400), rng.uniform(1, 3, 400)
    table = model.evaluate(X.assign(site=site), y, weights, by=["site", "x0"]).subgroups.set_index("subgroup")
    assert table.groupby("column")["n_rows"].agg(["size", "sum"]).to_numpy().tolist() == [[3, 400], [4, 400]]
    for name, rows in {"north": site == "north", "(missing)": pd.isna(site)}.items():
        alone = model.evaluate(X[rows], y[rows], weights[rows])
        for measure in ("auc", "calibration_slope", "reject_rate", "cost", "ppv"):
            estimate = getattr(alone, measure)
            found = table.loc[name, [measure, f"{measure}_low", f"{measure}_high"]]
            assert_allclose(found.astype(float), [estimate.value, estimate.low, estimate.high])
        predicted = np.average(model.predict_proba(X[rows])[:, 1], weights=weights[rows])
        assert table.loc[name, "stated"] == pytest.approx(predicted)


@pytest.mark.parametrize("case", ["plain", "a certificate", "a tall table"])
def test_held_out_rows_keep_their_subgroups(case, monkeypatch):
    """By the label itself, each subgroup has one class."""
    if case == "a tall table":
        monkeypatch.setattr(tuning, "SEARCH_ROWS", 400)
        monkeypatch.setattr(tuning, "RARE_ROWS", 10)
    X, y = logistic_table(1200)
    model = linear(max_error=0.3 if case == "a certificate" else None).fit(X, y, by=pd.Series(y, name="ill"))
    table = model.performance_.subgroups
    assert table[["column", "subgroup", "observed"]].to_numpy().tolist() == [["ill", "0", 0], ["ill", "1", 1]]
    assert (table["n_rows"].sum() == 1200) == (case == "plain")
    assert table["auc"].isna().all()
    assert table[["error", "log_loss", "reject_rate"]].notna().all(axis=None)


def test_a_subgroup_of_few_rows_is_neither_named_nor_measured(tmp_path):
    X, y = logistic_table(200)
    save(linear().fit(X, y, by=["common"] * 196 + ["Jane Doe"] * 4), tmp_path / "model.json")
    assert "Jane" not in (tmp_path / "model.json").read_text()
    table = load(tmp_path / "model.json").performance_.subgroups
    assert table[["subgroup", "n_rows"]].to_numpy().tolist() == [["common", 196], ["(other)", 4]]
    assert table.iloc[1, 3:].isna().all()


def test_new_rows_are_cut_into_periods():
    model, (X, y) = linear().fit(*logistic_table(200)), logistic_table(500, 1)
    periods = model.evaluate(X, y, time=np.arange(500)[::-1]).periods
    assert periods["subgroup"].tolist() == [f"{start} to {start + 99}" for start in range(0, 500, 100)]
    assert periods["auc"][0] == pytest.approx(roc_auc_score(y[400:], model.predict_proba(X[400:])[:, 1]))


def test_the_baseline_models_show_what_a_linear_formula_misses(tmp_path):
    X, _ = logistic_table(500)
    rng = np.random.default_rng(1)
    X["job"] = rng.choice(["clerk", "cook", None], 500)
    y = 3 * X["x0"] * X["x1"] + 2 * (X["job"] == "cook") + rng.logistic(size=500) > 0
    X.loc[::20, "x2"] = np.nan
    model = linear(cv=3).fit(X, y, yardstick=True)
    auc = model.yardstick_["auc"]
    assert auc["formula"] == model.performance_.auc.value
    assert auc["logistic regression"] == pytest.approx(auc["formula"], abs=0.05)
    assert auc["boosted trees"] > auc["formula"] + 0.1
    save(model, tmp_path / "model.json")
    pd.testing.assert_frame_equal(load(tmp_path / "model.json").yardstick_, model.yardstick_)


def test_the_baseline_models_never_see_the_rows_that_they_are_judged_on():
    X, y = logistic_table(200, coefs=[0.0], n_columns=20)
    table = linear(cv=2).fit(X, y, yardstick=True).yardstick_
    assert (table["auc_low"] <= 0.5).all()
