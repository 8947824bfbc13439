"""`AdaptiveSurvival`: proportional hazards for right-censored times."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sksurv.metrics import brier_score, concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from marginwise import AdaptiveSurvival, load, save
from marginwise.learning.data.rows import Rows
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.targets.survival import SurvivalTarget
from marginwise.tables.censored import survival_target

pytestmark = pytest.mark.filterwarnings("ignore")


def cohort(n_rows=2000, seed=0, follow_up=12.0, strength=1.0):
    """The table, the target, and the true risks by 5. The hazard is Weibull's."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(40, 80, n_rows).round(1), "smoker": rng.choice(["no", "yes"], n_rows)})
    X["noise"] = rng.normal(size=n_rows)
    ratios = np.exp(strength * ((X["age"] - 60) / 25 + 0.7 * (X["smoker"] == "yes"))).to_numpy()
    times, ends = 10 * (rng.exponential(size=n_rows) / ratios) ** (1 / 1.5), rng.uniform(0, follow_up, n_rows)
    y = pd.DataFrame({"death": times <= ends, "years": np.minimum(times, ends)})
    return X, y, -np.expm1(-ratios * 0.5**1.5)


def fitted(X, y, weights=None, **options):
    return AdaptiveSurvival(n_jobs=1, **options).fit(X, y, weights, weight_kind="sampling")


@pytest.fixture(scope="module")
def model():
    return fitted(*cohort(6000)[:2], horizon=5)


def test_with_the_terms_fixed_the_coefficients_are_those_of_statsmodels():
    X, y, _ = cohort(500)
    y["years"] = np.ceil(y["years"])
    counts = np.random.default_rng(1).integers(4, size=500)
    features = np.array([np.ones(500), X["age"] / 40, X["smoker"] == "yes", X["noise"]], dtype=float)
    loss = SurvivalTarget("death", "years").smooth_loss(Rows(survival_target(y, 500), counts.astype(float)))
    ours = refit(loss, features, np.zeros((4, 1)), None, 1e12, 1e-18)
    rows = np.repeat(np.arange(500), counts)
    theirs = PHReg(y["years"].to_numpy()[rows], features[1:, rows].T, y["death"].to_numpy()[rows], ties="breslow").fit()
    assert_allclose(ours.coefs[1:, 0], theirs.params, atol=1e-6)


def test_the_frozen_loss_has_the_same_slopes_and_adds_over_any_rows():
    rng = np.random.default_rng(0)
    rows, scores = Rows(survival_target(cohort(300)[1], 300), rng.uniform(0.1, 9, 300)), rng.normal(size=(1, 300))
    scores -= np.average(scores[0], weights=rows.weights * rows.y["event"])
    target = SurvivalTarget("death", "years")
    frozen = target.near(scores, rows)
    whole = frozen.smooth_loss(rows).expand(scores)
    assert_allclose(whole.gradient, target.smooth_loss(rows).expand(scores).gradient, atol=1e-14)
    parts = np.flatnonzero(rows.y["event"]), np.flatnonzero(~rows.y["event"])
    values = [rows.shares[at].sum() * frozen.smooth_loss(rows.take(at)).expand(scores[:, at]).value for at in parts]
    assert sum(values) == pytest.approx(whole.value)


def test_known_hazards_and_risks_are_recovered(model):
    X, _, risks = cohort(seed=1)
    assert sorted(model.selected_features_) == ["age", "smoker"]
    effect = model.predict(X.assign(smoker="yes")) - model.predict(X.assign(smoker="no"))
    assert_allclose(effect, 0.7, atol=0.12)  # Three standard errors, with 2,600 events.
    assert np.abs(model.predict_risk(X)[:, 0] - risks).mean() < 0.02
    assert model.gap_ < 1e-6


def test_a_strong_effect_is_not_shrunk():
    X, y, risks = cohort(4000, strength=5.0)
    assert np.abs(fitted(X, y, horizon=5).predict_risk(X)[:, 0] - risks).mean() < 0.02


def test_a_risk_can_be_worked_out_from_the_text(model):
    X, text = cohort(5)[0], model.formula()
    assert "hazard ratio" in text
    (survival,) = re.findall(r"^ +5  (\S+)  \(the horizon\)$", text, re.MULTILINE)
    assert_allclose(model.predict_risk(X, [5])[:, 0], 1 - float(survival) ** np.exp(model.predict(X)))
    assert len(model.baseline_survival_) <= 13
    assert (np.diff(model.predict_risk(X, np.linspace(0, 10, 50))) >= 0).all()


def test_with_no_signal_the_baseline_is_that_of_kaplan_and_meier_even_with_heavy_ties():
    X, y, _ = cohort(1500, strength=0.0, follow_up=30)
    y["years"] = np.ceil(y["years"] / 5).clip(upper=4)
    empty = fitted(X, y)
    times, survival = kaplan_meier_estimator(y["death"], y["years"])
    assert not empty.selected_features_
    assert_allclose(1 - empty.predict_risk(X[:1], times)[0], survival, atol=5e-4)
    assert empty.performance_.concordance.value == 0.5


def test_the_table_has_no_rows_own_time_and_no_step_of_a_few_events():
    X, y, _ = cohort(80)
    times = fitted(X, y).baseline_survival_.index
    assert not np.isin(times, y["years"]).any()
    assert np.histogram(y["years"][y["death"]], [0, *times])[0].min() >= 5


def test_the_measures_are_those_of_scikit_survival(model):
    X, y, _ = cohort(800, seed=1)
    found, truth = model.evaluate(X, y, horizon=4), Surv.from_dataframe("death", "years", y)
    harrell = concordance_index_censored(y["death"], y["years"], model.predict(X))[0]
    assert found.concordance.value == model.score(X, y) == pytest.approx(harrell)
    assert found.brier.value == pytest.approx(brier_score(truth, truth, 1 - model.predict_risk(X, [4]), [4])[1][0])
    assert set(found.proportional_hazards["column"]) > {"age", "smoker"}


def test_estimates_cover_the_truth_under_heavy_censoring():
    """Four rows in five are censored. With a coverage of 95%, under 1% of such tests would see less than 85%."""
    X_new, y_new, _ = cohort(8000, seed=1000, follow_up=5)
    is_covered = []
    for seed in range(40):
        own = fitted(*cohort(600, seed, follow_up=5)[:2], horizon=3, dictionary="linear")
        truth, estimates = own.evaluate(X_new, y_new).estimates(), own.performance_.estimates()
        is_covered.append({name: one.low <= truth[name].value <= one.high for name, one in estimates.items()})
    coverage = pd.DataFrame(is_covered).mean()
    assert coverage.min() >= 0.85, coverage
    assert coverage.mean() >= 0.9


def test_weights_undo_a_sample_of_the_censored_rows():
    X, y, risks = cohort(12_000, follow_up=6)
    is_kept = y["death"] | (np.random.default_rng(1).random(len(y)) < 0.15)
    own = fitted(X[is_kept], y[is_kept], np.where(y["death"][is_kept], 1, 1 / 0.15), horizon=5)
    assert np.abs(own.predict_risk(X)[:, 0] - risks).mean() < 0.03
    assert own.performance_.observed_over_expected.value == pytest.approx(1, abs=0.06)


def test_constraints_groups_and_time():
    X, y, _ = cohort(1500)
    own = AdaptiveSurvival(monotone={"age": -1}, keep=["noise"], n_jobs=1)
    own.fit(X, y, groups=np.arange(1500) // 3, time=np.arange(1500), by="smoker")
    assert (own.predict(X.assign(age=80)) <= own.predict(X.assign(age=40))).all()
    assert "noise" in own.selected_features_
    assert any("contradict" in note for note in own.notes_)
    assert own.performance_.periods["concordance"].notna().all()
    assert own.performance_.subgroups["subgroup"].tolist() == ["no", "yes"]


def test_a_card_has_whole_points_and_calibrated_risks(tmp_path):
    X, y, risks = cohort(4000)
    card = fitted(X, y, max_points=5, horizon=5)
    points = card.table_.set_index(["column", "band"])["points"]
    assert points.groupby("column").min().eq(0).all()
    assert points.max() <= 5
    assert_allclose(card.risks_.set_index("total")["risk"][card.points(X)], card.predict_risk(X)[:, 0])
    assert np.abs(card.predict_risk(X)[:, 0] - risks).mean() < 0.04
    common = card.risks_.query("share > 0.1")
    assert_allclose(common["rate"], common["risk"], atol=0.07)
    save(card, tmp_path / "card.json")
    assert load(tmp_path / "card.json").formula() == card.formula()


def test_every_form_of_the_target_gives_the_same_model():
    X, y, _ = cohort(300)
    forms = [Surv.from_dataframe("death", "years", y), y.to_numpy(float), y.to_numpy().tolist(), pl.from_pandas(y)]
    expected = fitted(X, y).predict_risk(X)
    for form in forms:
        assert_allclose(fitted(X, form).predict_risk(X), expected)
    assert_allclose(fitted(X, y.assign(death=1 + y["death"]), pos_label=2).predict_risk(X), expected)
    assert cross_val_score(AdaptiveSurvival(n_jobs=1), X, forms[0], cv=2).min() > 0.55


def test_the_unit_of_time_does_not_matter():
    X, y, _ = cohort(600)
    in_years, in_days = fitted(X, y, horizon=5), fitted(X, y.assign(years=1000 * y["years"]), horizon=5000)
    assert_allclose(in_days.predict_risk(X), in_years.predict_risk(X))


def test_a_copy_of_the_time_is_pointed_out():
    X, y, _ = cohort(600)
    assert any("'days' alone" in note for note in fitted(X.assign(days=365 * y["years"]), y).notes_)
    with pytest.raises(ValueError, match="'years', which is part of the target"):
        fitted(X.assign(years=y["years"]), y)


def changed(y, name, value):
    y = y.astype(float)
    y.loc[7, name] = value
    return y


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda y: changed(y, "years", -2), {}, "'years' is -2 in row 7"),
        (lambda y: changed(y, "years", np.nan), {}, "'years' is missing or not finite in row 7"),
        (lambda y: changed(y, "death", np.nan), {}, "'death' has a missing value in row 7"),
        (lambda y: changed(y, "death", 2), {}, "must have two values.*competing"),
        (lambda y: y[["years", "death"]], {}, "The event comes first"),
        (lambda y: y.assign(death=1 + y["death"]), {}, "pos_label"),
        (lambda y: y, {"pos_label": "dead"}, "pos_label is 'dead'"),
        (lambda y: y.assign(death=False), {}, "no events at all"),
        (lambda y: y.assign(death=y.index < 3), {}, "at least 5 events"),
        (lambda y: y.assign(years=pd.to_timedelta(y["years"], "D")), {}, "must hold numbers"),
        (lambda y: y["death"], {}, "two columns or fields"),
        (lambda y: y, {"horizon": 1826}, "horizon 1826 is beyond the follow-up"),
        (lambda y: y, {"horizon": 1e-6}, "before the first event"),
        (lambda y: y, {"max_points": 5, "max_terms": None}, "a scorecard has few terms"),
    ],
)
def test_bad_input_is_refused_by_row_or_by_cause(change, options, message):
    X, y, _ = cohort(100)
    with pytest.raises(ValueError, match=message):
        fitted(X, change(y), **options)


def test_no_risk_is_given_beyond_the_follow_up(model):
    X, y, _ = cohort(200, follow_up=3)
    with pytest.raises(ValueError, match="50 is beyond the follow-up"):
        model.predict_risk(X, [1, 50])
    with pytest.raises(ValueError, match="horizon 5 is beyond the follow-up"):
        model.evaluate(X, y)


@pytest.mark.parametrize("case", ["few events", "no censoring", "one time", "times of 0", "events in one group"])
def test_degenerate_cohorts_give_a_valid_model(case, tmp_path):
    X, y, _ = cohort(60, strength=3.0)
    y = {
        "few events": y.assign(death=y["years"].rank() <= 5),
        "no censoring": y.assign(death=True),
        "one time": y.assign(years=2.0),
        "times of 0": y.assign(years=np.floor(y["years"] / 3)),
        "events in one group": y.assign(death=y.index < 12),
    }[case]
    own = AdaptiveSurvival(n_jobs=1).fit(X, y, groups=y.index // 12)
    save(own, tmp_path / "model.json")
    risks = load(tmp_path / "model.json").predict_risk(X)
    assert ((risks >= 0) & (risks <= 1)).all()
