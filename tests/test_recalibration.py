"""Recalibration, and what any revision does to a model's estimates, operating point and certificate."""

import numpy as np
import pytest
import statsmodels.api as sm

import marginwise
from marginwise import AdaptiveClassifier
from marginwise.learning import tuning
from tests.conftest import logistic_table
from tests.revisable_models import KINDS, fitted, outputs, rows_of
from tests.saved_models import DATA, loans


def observed(kind, y, extras):
    """What the mean of `outputs` should be."""
    if kind.startswith("survival"):
        curve = sm.SurvfuncRight(y["years"], y["died"])
        return 1 - curve.surv_prob[curve.surv_times <= 1][-1]
    if np.asarray(y).dtype.kind in "UO":
        return np.unique(np.asarray(y), return_counts=True)[1] / len(y)
    return y.sum() / extras["exposure"].sum() if extras else y.mean()


def predicted(model, X, extras):
    mean = np.average(outputs(model, X), axis=0, weights=extras.get("exposure"))
    return mean[:-1] if hasattr(model, "classes_") else mean


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("huber", "quantile")])
def test_recalibrating_meets_the_new_rows_and_keeps_the_terms(kind):
    model = fitted(kind).model
    X, y, extras = rows_of(kind, 2000, seed=1, shift=-1.0)
    recalibrated = model.recalibrate(X, y, **extras)
    assert recalibrated.formula_.terms == model.formula_.terms
    np.testing.assert_array_equal(recalibrated.formula_.coefficients, model.formula_.coefficients)
    # Whole points, thresholds and a baseline's table are coarser than an intercept, or meet the rows only nearly.
    # Kaplan and Meier's estimate has a standard error of 3% here.
    tolerance = 0.03 if kind in ("credit", "ordinal", "survival", "survival_card") else 2e-4
    np.testing.assert_allclose(predicted(recalibrated, X, extras), observed(kind, y, extras), rtol=tolerance)
    (entry,) = recalibrated.revisions_
    assert entry.loss_change.high < 0
    assert "treated as new" in str(entry)


def test_a_quantile_is_recalibrated_to_its_level():
    X, y, _ = rows_of("quantile", 2000, seed=1, shift=-1.0)
    assert np.mean(y <= fitted("quantile").model.recalibrate(X, y).predict(X)) == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stated_rate_is_met(kind, tmp_path):
    model, X, _, extras = fitted(kind)
    classes = list(getattr(model, "classes_", []))
    rate = dict(zip(classes, [0.1, 0.3, 0.6], strict=True)) if len(classes) == 3 else 0.08 if classes else 0.3
    rate = 150 if kind in ("squared", "huber") else rate
    recalibrated = model.recalibrate(X, rate=rate, **extras)
    marginwise.save(recalibrated, tmp_path / "model.json")
    mean = predicted(marginwise.load(tmp_path / "model.json"), X, extras)
    if len(classes) == 2:
        mean = mean[0 if model.pos_label else 1]
    tolerance = np.log(2) / 40 if kind == "credit" else 2e-3  # half a point
    np.testing.assert_allclose(mean, list(rate.values()) if len(classes) == 3 else rate, rtol=tolerance)
    assert recalibrated.performance_ is model.performance_
    assert recalibrated.monitor(X)["psi"].max() < 1e-6


@pytest.mark.parametrize("kind", ["binary", "credit", "clinical", "survival", "poisson"])
def test_after_recalibrating_the_slope_it_is_1(kind):
    X, y, extras = rows_of(kind, 3000, seed=1, slope=0.5)
    model = fitted(kind).model.recalibrate(X, y, slope=True, **extras)
    if kind == "survival":
        slope = sm.PHReg(y["years"].to_numpy(), model.predict(X)[:, None], y["died"].to_numpy()).fit().params[0]
    elif kind == "poisson":
        slope = sm.GLM(y, sm.add_constant(np.log(model.predict(X))), sm.families.Poisson(), **extras).fit().params[1]
    else:
        slope = sm.Logit(y == "good", sm.add_constant(model.decision_function(X))).fit(disp=False).params[1]
    assert slope == pytest.approx(1, abs=0.03 if kind == "credit" else 0.002)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("binary", {}, "either y"),
        ("binary", {"rate": 8}, "between 0 and 1"),
        ("binary", {"rate": 0.1, "slope": True}, "does not determine the slope"),
        ("nominal", {"rate": 0.1}, "share of each of the classes"),
        ("nominal", {"rate": {"a": 0.5, "b": 0.5}}, "lacks 'c'"),
        ("nominal", {"rate": {"a": 0.5, "b": 0.5, "c": 0.5}}, "add up to 1.5"),
        ("log", {"rate": -1}, "above 0"),
        ("survival", {"rate": 1}, "risk by the horizon"),
    ],
)
def test_bad_rates_are_refused(kind, arguments, message):
    model, X, _, _ = fitted(kind)
    with pytest.raises(ValueError, match=message):
        model.recalibrate(X, **arguments)


def test_a_slope_against_the_ranking_is_refused():
    X, y, _ = rows_of("binary", slope=-1.0, seed=1)
    with pytest.raises(ValueError, match="better than chance"):
        fitted("binary").model.recalibrate(X, y, slope=True)


def test_survival_is_recalibrated_on_a_longer_follow_up():
    X, y, _ = rows_of("survival", 2000, seed=1)
    model = fitted("survival").model.recalibrate(X, y.assign(years=3 * y["years"]))
    assert model.horizon_ == 1
    assert model.baseline_survival_.index[-1] > 8


def test_the_log_has_the_flips_and_the_cost():
    model, X, y, _ = fitted("binary")
    revised = model.revise(X, y, drop=["records"])
    (entry,) = revised.revisions_
    assert entry.flipped == pytest.approx(np.mean(revised.predict(X) != model.predict(X)))
    before, after = (own.evaluate(X, y).log_loss.value for own in (model, revised))
    # On its own rows a term looks better than it is, by a few nats.
    assert 0 < (after - before) - entry.loss_change.value < 4 / len(X)
    assert revised.performance_.log_loss.value - model.performance_.log_loss.value == pytest.approx(
        entry.loss_change.value, abs=1e-4
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_training_rows_are_known_again_unless_their_targets_are_new(kind):
    model, X, y, extras = fitted(kind)
    assert "original fit" in str(model.recalibrate(X, y, **extras).revisions_[0])
    _, later, _ = rows_of(kind, shift=-1.0)
    assert "treated as new" in str(model.recalibrate(X, later, **extras).revisions_[0])


def test_estimates_stay_honest_about_a_wide_search():
    """Cross-validating the chosen terms alone would flatter them, and most of all once they are refitted."""
    X_new, y_new = logistic_table(5000, 99, [0.7] * 4, n_columns=150)
    gaps = []
    for seed in range(8):
        X, y = logistic_table(150, seed, [0.7] * 4, n_columns=150)
        model = AdaptiveClassifier(n_jobs=1).fit(X, y)
        shuffled = np.random.default_rng(seed).permutation(150)[:140]
        revised = model.revise(X.iloc[shuffled], y[shuffled], refit=True)
        assert "original fit" in revised.revisions_[0].notes[0]
        truth = revised.evaluate(X_new, y_new)
        gaps.append([revised.performance_.auc.value, revised.evaluate(X, y).auc.value] - np.array(truth.auc.value))
    estimated, in_sample = np.mean(gaps, axis=0)
    assert in_sample > 0.06
    assert estimated < 0.03


def test_prediction_intervals_are_set_again():
    model, X, y, _ = fitted("squared")
    revised = model.revise(X, y, drop=["home", "income"])
    X_new, y_new, _ = rows_of("squared", 5000, seed=1)
    assert revised.evaluate(X_new, y_new).coverage.value == pytest.approx(0.9, abs=0.025)


def test_an_operating_point_is_set_again():
    X, y, _ = rows_of("binary", 3000)
    model = AdaptiveClassifier("linear", pos_label="bad", min_sensitivity=0.9, n_jobs=1).fit(X, y)
    X_new, y_new, _ = rows_of("binary", 20_000, seed=1)
    revised = model.revise(X, y, drop=["home", "income"])
    assert revised.evaluate(X_new, y_new).sensitivity.value == pytest.approx(0.9, abs=0.02)
    assert "operating point was set again" in str(revised.revisions_[0])
    rarer = revised.recalibrate(X, rate=0.05)
    np.testing.assert_array_equal(rarer.predict(X), revised.predict(X))


def test_a_limit_on_rejections_is_set_again():
    X, y, _ = rows_of("binary")
    model = AdaptiveClassifier("linear", max_reject_rate=0.1, n_jobs=1).fit(X, y)
    for revised in model.revise(X, y, drop=["home"]), model.recalibrate(X, rate=0.3):
        assert 0.05 < revised.decide(X).rejected.mean() <= 0.1


@pytest.fixture(scope="module")
def certified():
    X, y, _ = rows_of("binary", 3000, slope=1.5)
    return AdaptiveClassifier("additive", max_error=0.12, n_jobs=1).fit(X, y), X, y


@pytest.mark.parametrize("are_new", [False, True])
def test_a_certificate_is_earned_again_on_rows_set_aside(certified, are_new):
    model, X, y = certified
    if are_new:
        X, y, _ = rows_of("binary", 4000, seed=2, slope=1.5)
    revised = model.revise(X, y, drop=["records"], refit=True)
    assert revised.certified_
    aside = np.random.RandomState(0).permutation(len(X))[: round(0.35 * len(X))]
    label, rejected, _ = revised.decide(X.iloc[aside])
    assert revised.certificate_.n_accepted == np.sum(~rejected)
    assert revised.certificate_.n_errors == np.sum(~rejected & (label != y[aside]))
    other_labels = y.copy()
    other_labels[aside] = y[aside[::-1]]
    with pytest.warns(UserWarning, match="could not be certified"):
        unearned = model.revise(X, other_labels, drop=["records"], refit=True)
    np.testing.assert_array_equal(unearned.predict_proba(X), revised.predict_proba(X))
    assert unearned.decide(X).rejected.all()


def test_a_certificate_that_cannot_be_earned_is_removed(certified, tmp_path):
    model, X, y = certified
    for change in lambda: model.revise(X[::-1], y[::-1], refit=True), lambda: model.recalibrate(X, rate=0.2):
        with pytest.warns(UserWarning, match="certificate was removed"):
            marginwise.save(change(), tmp_path / "model.json")
        revised = marginwise.load(tmp_path / "model.json")
        assert (revised.certificate_, revised.max_error) == (None, None)
        assert not revised.decide(X).rejected.any()
        assert revised.performance_.reject_rate.value == 0
    assert model.certified_


def test_groups_times_subgroups_and_counts():
    X, y, _ = rows_of("binary")
    model, groups = fitted("binary").model, np.arange(len(X)) // 3
    revised = model.revise(X, y, None, groups, drop=["age"], time=groups, by="records")
    assert revised.performance_.subgroups["subgroup"].tolist() == ["no", "yes"]
    assert len(revised.performance_.periods) > 1
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    of_counts = model.revise(X, y, counts, refit=True, weight_kind="frequency")
    repeated = model.revise(X.iloc[np.repeat(np.arange(len(X)), counts)], y.repeat(counts), refit=True)
    assert of_counts.formula() == repeated.formula()


@pytest.mark.parametrize("name", ["format_1/adaptive", "format_2/adaptive", "format_2/scorecard"])
def test_models_of_earlier_formats_can_be_revised(name, tmp_path):
    model, (X, y, _) = marginwise.load(DATA / f"{name}.json"), loans()
    dropped = model.selected_features_[0]
    marginwise.save(model.revise(X, y, drop=[dropped]).recalibrate(X, rate=0.3), tmp_path / "model.json")
    revised = marginwise.load(tmp_path / "model.json")
    assert revised.selected_features_ == model.selected_features_[1:]
    assert "original fit" in str(revised.revisions_[0])


def test_a_tall_table_is_refitted_on_all_rows_and_judged_on_a_sample(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 2500)
    monkeypatch.setattr(tuning, "REVISION_ROWS", 2000)
    monkeypatch.setattr(tuning, "REVISION_STRATUM", 1000)
    X, y, _ = rows_of("binary", 20_000, shift=-3.0)
    model = AdaptiveClassifier("linear", pos_label="bad", keep=["records"], n_jobs=1).fit(X, y)
    revised = model.revise(X, y, drop=["age"], refit=True)
    assert "original fit" in str(revised.revisions_[0])
    assert revised.performance_.n_rows < 4000
    assert revised.predict_proba(X)[:, 0].mean() == pytest.approx(np.mean(y == "bad"), rel=0.006)
    assert revised.performance_.auc.low < revised.evaluate(X, y).auc.value < revised.performance_.auc.high
    for own in model, model.with_intervals(X, y):
        effect = own.contrast("records", "yes", "no")
        assert effect.low < np.exp(1.2) < effect.high < 1.6 * effect.low
