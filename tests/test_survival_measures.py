from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from marginwise.metrics.survival import SURVIVAL_MEASURES, SurvivalRows, survival_performance
from marginwise.metrics.survival.concordance import Concordance
from marginwise.metrics.survival.hazards import CoxOfScore
from marginwise.metrics.survival.horizon import AtHorizon
from marginwise.metrics.survival.kaplan_meier import KaplanMeier
from marginwise.tables.subgroups import Subgroups

HORIZON = 0.5


def cohort(n, seed=0, censoring=1.0, decimals=None):
    """Exponential times, with the true score and the true risk. ``decimals`` makes times and scores tie."""
    rng = np.random.default_rng(seed)
    parts = pd.DataFrame({"age": 0.7 * rng.normal(size=n), "treated": 0.8 * rng.integers(2, size=n) - 0.4})
    score = parts.sum(axis=1).to_numpy()
    times, ends = rng.exponential(np.exp(-score)), rng.exponential(1 / censoring, n)
    event, time = times <= ends, np.minimum(times, ends)
    if decimals:
        time, score = time.round(decimals), score.round(decimals)
    return SurvivalRows(event, time, score, -np.expm1(-HORIZON * np.exp(score)), np.ones(n), np.arange(n), None, parts)


def repeated(rows, counts):
    places = np.repeat(np.arange(counts.size), counts)
    return SurvivalRows(*(part[places] for part in list(vars(rows).values())[:6]))


def values(performance):
    return {name: estimate.value for name, estimate in performance.estimates().items()}


@pytest.mark.parametrize("decimals", [None, 1])
def test_measures_equal_those_of_scikit_survival(decimals):
    metrics, util = pytest.importorskip("sksurv.metrics"), pytest.importorskip("sksurv.util")
    rows = cohort(400, decimals=decimals)
    rows.event[rows.time == rows.time.max()] = False
    y = util.Surv.from_arrays(rows.event, rows.time)
    ours = values(survival_performance(rows, HORIZON))
    assert ours["concordance"] == pytest.approx(
        metrics.concordance_index_censored(rows.event, rows.time, rows.score)[0]
    )
    assert ours["uno_concordance"] == pytest.approx(metrics.concordance_index_ipcw(y, y, rows.score, HORIZON)[0])
    assert ours["auc"] == pytest.approx(metrics.cumulative_dynamic_auc(y, y, rows.score, HORIZON)[0][0])
    assert ours["brier"] == pytest.approx(metrics.brier_score(y, y, 1 - rows.risk, HORIZON)[1][0])


def test_kaplan_meier_and_the_slope_equal_those_of_statsmodels():
    duration = pytest.importorskip("statsmodels.duration.api")
    rows = cohort(300, decimals=1)
    theirs, ours = duration.SurvfuncRight(rows.time, rows.event), KaplanMeier.of_events(rows)
    for time, survival, error in list(zip(theirs.surv_times, theirs.surv_prob, theirs.surv_prob_se, strict=True))[:12]:
        risk = ours.risk_by(time)
        assert (1 - risk.value, risk.standard_error(None)) == pytest.approx((survival, error))

    rows = replace(cohort(300), folds=np.arange(300) % 3)
    fit = duration.PHReg(rows.time, rows.score[:, None], rows.event, strata=rows.folds).fit()
    assert CoxOfScore(rows).calibration_slope().value == pytest.approx(fit.params[0])


def test_the_trend_is_a_newton_step_for_a_coefficient_that_changes_with_time():
    duration = pytest.importorskip("statsmodels.duration.api")
    rows = cohort(60)
    times = np.sort(rows.time[rows.event])
    steps, places = np.nonzero(times[:, None] <= rows.time)  # a line for each row at risk at each event
    score, is_event = rows.score[places], rows.event[places] & (rows.time[places] == times[steps])
    columns = np.column_stack([score, score * (steps + 0.5) / times.size])
    model = duration.PHReg(np.ones(steps.size), columns, is_event, strata=steps)
    performance = survival_performance(rows, HORIZON)
    start = np.array([performance.calibration_slope.value, 0.0])
    step = -np.linalg.solve(model.hessian(start), model.score(start))
    assert performance.proportional_hazards["trend"][0] == pytest.approx(step[1], rel=1e-5)


def test_influences_are_derivatives_in_the_weights():
    def statistics(rows):
        censoring, concordance = KaplanMeier.of_censoring(rows), Concordance(rows)
        at_horizon = AtHorizon(rows, censoring, HORIZON)
        ranked = [concordance.harrell(), concordance.uno(censoring, HORIZON), at_horizon.auc()]
        return [*ranked, at_horizon.brier(), at_horizon.observed, CoxOfScore(rows).calibration_slope()]

    rng = np.random.default_rng(1)
    rows = replace(cohort(120, decimals=1), weights=rng.uniform(0.5, 2, 120), folds=np.arange(120) % 2)
    change = rng.normal(size=120)
    up, down = (statistics(replace(rows, weights=rows.weights * (1 + size * change))) for size in (1e-4, -1e-4))
    for here, above, below in zip(statistics(rows), up, down, strict=True):
        assert here.influence @ change == pytest.approx((above.value - below.value) / 2e-4, rel=1e-4)


def test_weights_count_as_repeated_rows_and_copies_add_no_certainty():
    rows, counts = cohort(200), np.random.default_rng(0).integers(4, size=200)
    weighted = survival_performance(replace(rows, weights=counts.astype(float)), HORIZON)
    assert values(weighted) == pytest.approx(values(survival_performance(repeated(rows, counts), HORIZON)))

    once, thrice = (survival_performance(repeated(rows, np.full(200, times)), HORIZON) for times in (1, 3))
    for name in SURVIVAL_MEASURES:
        assert getattr(thrice, name).high == pytest.approx(getattr(once, name).high, rel=0.01)


def test_scores_of_different_folds_are_not_compared():
    rows = replace(cohort(300), folds=np.arange(300) % 3)
    shifted = replace(rows, score=rows.score + 5 * rows.folds)
    assert values(survival_performance(shifted, HORIZON)) == pytest.approx(values(survival_performance(rows, HORIZON)))


def test_intervals_cover_the_truth_under_heavy_censoring():
    truth = values(survival_performance(cohort(60_000, censoring=3.0), HORIZON))
    truth |= {"observed_over_expected": 1.0, "calibration_slope": 1.0}
    covered, p_values = [], []
    for seed in range(1, 151):
        rows = cohort(400, seed, censoring=3.0)
        performance = survival_performance(rows, HORIZON)
        covered.append([own.low <= truth[name] <= own.high for name, own in performance.estimates().items()])
        p_values += list(performance.proportional_hazards["p_value"])
    assert rows.event.mean() < 0.35
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(np.array(p_values) < 0.05) < 0.09


def test_the_check_names_the_column_whose_effect_wears_off():
    rows, rng = cohort(3000), np.random.default_rng(1)
    early, late = rng.exponential(np.exp(-rows.score)), rng.exponential(np.exp(-rows.contributions["age"]))
    rows = replace(rows, event=np.ones(3000, bool), time=np.where(early < 0.4, early, 0.4 + late))
    performance = survival_performance(rows, HORIZON)
    check = performance.proportional_hazards.set_index("column")
    assert check["p_value"]["treated"] < 1e-6 < 0.01 < check["p_value"]["age"]
    assert check["trend_high"]["treated"] < -0.5
    assert performance.slopes_over_time[0, 2] > performance.slopes_over_time[-1, 1]


def test_risk_groups_are_calibrated_in_order_and_hold_no_single_row():
    performance = survival_performance(cohort(4000), HORIZON)
    predicted, _, low, high = performance.calibration.T
    assert predicted.size == 10
    assert np.count_nonzero((low <= predicted) & (predicted <= high)) >= 9
    curves = performance.curves
    assert curves["n_at_risk"].min() >= 5
    assert (curves["time"] == curves["time"].round(2)).all()
    assert curves[curves["time"] == 1.0]["survival"].is_monotonic_decreasing
    assert curves["group"].max() == 4


def test_subgroups_that_are_tiny_or_followed_too_briefly_say_only_what_they_know():
    rows = cohort(300)
    codes = np.where(np.arange(300) < 3, 0, np.where(rows.time < 0.3, 1, 2))
    rows.event[rows.time == rows.time[codes == 1].max()] = False
    table = survival_performance(rows, HORIZON, [Subgroups("site", ["tiny", "brief", "long"], codes)]).subgroups
    assert table["concordance"].isna().tolist() == [True, False, False]
    assert table["brier"].isna().tolist() == [True, True, False]


def test_degenerate_rows_give_undefined_measures():
    rows = cohort(80)
    no_events = survival_performance(replace(rows, event=np.zeros(80, bool)), HORIZON)
    assert not no_events.concordance.is_defined
    assert no_events.proportional_hazards is None
    assert no_events.observed_over_expected.value == 0 < no_events.observed_over_expected.high

    constant = survival_performance(replace(rows, score=np.zeros(80), risk=np.full(80, 0.4)), HORIZON)
    assert constant.concordance.value == constant.auc.value == 0.5
    assert not constant.calibration_slope.is_defined

    perfect = survival_performance(replace(rows, score=-rows.time), HORIZON)
    assert perfect.concordance.value == pytest.approx(1)
    assert not perfect.calibration_slope.is_defined


def test_a_study_that_ends_at_the_horizon_has_its_plain_brier_score():
    rows = cohort(200, censoring=1e-9)
    rows = replace(rows, event=rows.time <= HORIZON, time=np.minimum(rows.time, HORIZON))
    assert survival_performance(rows, HORIZON).brier.value == pytest.approx(np.mean((rows.event - rows.risk) ** 2))
