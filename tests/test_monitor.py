"""Drift, against the index's definition and on known shifts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from marginwise import AdaptiveClassifier, AdaptiveRegressor, load, save
from marginwise.formula.drift import Baseline, Monitor
from marginwise.tables.quantiles import round_cuts
from marginwise.theory import GaussianClasses
from tests.conftest import logistic_table
from tests.saved_models import DATA

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def table(n, seed, job_shares=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=n), "flag": rng.random(n) < 0.9})
    X["job"] = rng.choice(["clerk", "cook", "pilot"], n, p=job_shares)
    y = 2 * X["size"] - 2 * X["flag"] + 1.5 * (X["job"] == "cook") + rng.logistic(size=n) > -1
    return X, y.to_numpy()


@pytest.fixture(scope="module")
def model():
    return AdaptiveClassifier("linear", reject_cost=0.3).fit(*table(2000, 0))


def index_of(old, new):
    """By the definition, for two samples of band numbers that leave no band empty."""
    old, new = (pd.Series(bands).value_counts(normalize=True) for bands in (old, new))
    return ((new - old) * np.log(new / old)).sum()


def test_the_index_follows_its_definition(model):
    """The half row that each band is given moves it by about 1%."""
    old, new = table(2000, 0)[0], table(3000, 1, (0.3, 0.3, 0.4))[0]
    new = new.assign(size=new["size"] + 0.5, flag=new["flag"] & (new.index % 3 > 0))
    psi, baseline = model.monitor(new)["psi"], model.baseline_
    cuts = baseline.inputs[model.selected_features_.index("size")].cuts
    bands = {
        "job": lambda X: X["job"],
        "flag": lambda X: X["flag"],
        "size": lambda X: np.digitize(X["size"], cuts, right=True),
        "(score)": lambda X: np.digitize(model.predict_proba(X)[:, 1], baseline.scores[0].cuts, right=True),
    }
    assert set(psi.index) == set(bands)
    for name, band in bands.items():
        assert psi[name] == pytest.approx(index_of(band(old), band(new)), rel=0.02), name


def test_the_index_is_small_with_no_drift_and_large_after_a_shift(model):
    for seed in range(1, 11):
        X, _ = table(2000, seed)
        assert (model.monitor(X)["psi"] < 0.05).all()
        shifted = model.monitor(X.assign(size=X["size"] + 1))["psi"]
        assert (shifted[["size", "(score)"]] > 0.25).all()
        assert (shifted[["job", "flag"]] < 0.05).all()


def test_with_six_classes_the_score_passes_its_level_by_chance_once_in_a_hundred_times():
    def rows(n, rng):
        y = rng.integers(0, 6, n)
        return pd.DataFrame(rng.normal(size=(n, 6)) + 1.5 * np.eye(6)[y]).add_prefix("x"), y

    rng, n_runs = np.random.default_rng(0), 1000
    formula = AdaptiveClassifier("linear", cv=3).fit(*rows(1000, rng)).formula_
    n_passed = 0
    for _ in range(n_runs):  # The training rows' counts are a sample too, so each run draws its own.
        old, new = (formula.read(rows(1000, rng)[0]) for _ in range(2))
        monitor = Monitor(formula, Baseline.of(formula, old, np.ones(1000), 0.0))
        monitor.add(new, np.ones(1000))
        score = monitor.table().loc["(score)"]
        n_passed += score["psi"] > score["psi_by_chance"]
    assert binom.ppf(0.001, n_runs, 0.01) <= n_passed <= binom.ppf(0.999, n_runs, 0.01)


def test_chance_seldom_exceeds_its_level_on_few_rows(model):
    found = pd.concat([model.monitor(table(60, seed)[0]) for seed in range(1, 51)])
    assert (found["psi"] > 0.1).mean() > 0.2
    assert (found["psi"] > found["psi_by_chance"]).mean() < 0.04


def test_the_index_is_finite_when_bands_are_empty(model):
    X, _ = table(500, 1)
    psi = model.monitor(X.assign(size=1e300, flag=np.nan, job="diver"))["psi"]
    assert np.isfinite(psi).all()
    assert (psi > 1).all()


def test_missing_values_unusual_rows_rejections_and_measures_are_set_beside_their_estimates(model):
    X, y = table(1000, 1)
    X.loc[:99, "size"], X.loc[50:249, "job"] = np.nan, "diver"
    found = model.monitor(X, y)
    assert found.loc[["size", "job", "(score)"], "gaps"].tolist() == [0.1, 0, 0.1]
    assert found.loc[["size", "job", "(score)"], "unusual"].tolist() == [0.1, 0.2, 0.25]
    assert not found[["gaps_expected", "unusual_expected"]].any(axis=None)
    score = found.loc["(score)"]
    assert score["reject_rate"] == model.decide(X).rejected.mean()
    assert score["reject_rate_expected"] == model.performance_.reject_rate.value
    assert (score["auc"], score["auc_expected"]) == (model.evaluate(X, y).auc.value, model.performance_.auc.value)
    assert "auc" not in model.monitor(X)


def test_weights_undo_a_biased_sample(model):
    X, _ = table(6000, 1, (0.2, 0.2, 0.6))
    weights = X["job"].map({"clerk": 2.5, "cook": 1.5, "pilot": 1 / 3})
    assert model.monitor(X, sample_weight=weights)["psi"]["job"] < 0.01 < 0.25 < model.monitor(X)["psi"]["job"]


def test_with_several_classes_the_score_that_moved_most_counts():
    law = GaussianClasses(2 * np.eye(3))
    model, (X, y) = AdaptiveClassifier("linear").fit(*law.sample(600, 0)), law.sample(3000, 1)
    assert model.monitor(X)["psi"]["(score)"] < 0.05 < 0.25 < model.monitor(X[y != 2])["psi"]["(score)"]


def test_a_file_keeps_coarse_counts_that_give_the_same_answer(tmp_path):
    X, y = logistic_table(3000)
    model = AdaptiveClassifier("linear").fit(X, y)
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.monitor(X + 1, y), model.monitor(X + 1, y))
    for histogram in loaded.baseline_.inputs + loaded.baseline_.scores:
        assert histogram.shares[:-1].min() > 0.06
        assert np.array_equal(histogram.cuts, histogram.cuts.round(3))


@pytest.mark.parametrize("seed", range(20))
def test_no_band_is_empty_and_two_values_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(2, 30)) * 10.0 ** rng.integers(-8, 9)
    x = np.r_[values, rng.choice(values, 300, p=rng.dirichlet(np.full(values.size, 0.2)))]
    cuts = round_cuts(x, rng.random(x.size), 10)
    assert 1 <= cuts.size <= 9
    assert np.bincount(cuts.searchsorted(x), minlength=cuts.size + 1).all()


def test_a_model_of_format_1_asks_for_a_refit():
    model = load(DATA / "format_1" / "adaptive.json")
    assert model.performance_.auc is None
    with pytest.raises(ValueError, match=r"format 1.*A refit is needed"):
        model.monitor(pd.read_csv(DATA / "loans.csv"))


def test_drift_in_a_prediction_is_seen_however_large_the_target(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600)})
    y = 5 * X["x"] + rng.normal(size=600)
    indices = []
    for offset in (0, 1.7e9):
        save(AdaptiveRegressor(dictionary="linear", n_jobs=1).fit(X, y + offset), tmp_path / "model.json")
        model = load(tmp_path / "model.json")
        assert model.monitor(X).loc["(score)", "psi"] < 1e-6
        indices.append(model.monitor(X + 1).loc["(score)", "psi"])
    assert indices[1] == pytest.approx(indices[0], rel=0.2)
    assert indices[0] > 0.5
