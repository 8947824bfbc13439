"""Moving all of a formula's predictions together: its intercept, or what stands for that in its link."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from marginwise.decisions.calibration import best_biases, calibrate
from marginwise.formula import Formula, Hazards, Logit, Margins, Ordinal, Points
from marginwise.learning.data.rows import Rows
from marginwise.learning.finish.drafts import Sample
from marginwise.learning.finish.formulas import rounded_intercepts
from marginwise.learning.revise.scoring import Scoring, best_shifts
from marginwise.learning.targets.baselines import round_survival
from marginwise.support.arrays import Floats

#: A recalibration keeps so many digits of the largest coefficient, so that a stated rate is met.
_FINE_DIGITS = 5
_LINK_DECIMALS = 4
_MOST_DOUBLINGS = 60


def fine_decimals(formula: Formula) -> int:
    largest = np.abs(formula.coefficients).max(initial=0.0) or np.abs(formula.intercepts).max() or 1.0
    return _FINE_DIGITS - 1 - int(np.floor(np.log10(largest)))


def shifted(formula: Formula, shifts: Floats, decimals: int | None) -> Formula:
    """It predicts as if its scores were so much higher. With no ``decimals`` nothing is rounded but integer points.

    A hazard keeps its scores and moves its baseline. So does a clinical score, whose totals start from 0.
    """
    link, per_point = formula.link, formula.per_point
    if isinstance(link, Hazards):
        cumulative = link.cumulative_hazards(link.times) * np.exp(link.predictions(shifts))
        survival = tuple(np.exp(-cumulative).clip(1e-100).tolist()) if decimals is None else round_survival(cumulative)
        return replace(formula, link=replace(link, survival=survival))
    if isinstance(link, Points) and (link.slope > 0 or decimals is None):
        intercept = link.intercept + link.slope * shifts.item()
        intercept = intercept if decimals is None else round(intercept, _LINK_DECIMALS)
        return replace(formula, link=replace(link, intercept=intercept))
    intercepts = formula.intercepts + shifts
    if decimals is not None:
        intercepts = rounded_intercepts(intercepts, link, 0 if per_point else decimals)
    return replace(formula, intercepts=intercepts)


def with_level_of(old_scores: Floats, scoring: Scoring, formula: Formula, sample: Sample, decimals: int) -> Formula:
    """It predicts on average what these scores of the target do."""
    table, rows = sample
    shifts = best_shifts(scoring.distance(formula, old_scores, rows), scoring.scores(formula, table), rows)
    return shifted(formula, scoring.unit(formula) * shifts, decimals)


def with_best_level(scoring: Scoring, formula: Formula, table: Floats, rows: Rows, decimals: int | None) -> Formula:
    """That of the rows' targets."""
    link, scores = formula.link, formula.scores_of(table)
    if isinstance(link, Margins):
        return _with_biases(formula, best_biases(link.log_proba(scores), *rows))
    shifts = scoring.unit(formula) * scoring.target.best_intercepts(scoring.to_target(formula, scores), rows)
    moved = shifted(formula, shifts, decimals)
    scores = scores + (moved.intercepts - formula.intercepts)[:, None]
    return replace(moved, link=scoring.target.fitted_link(moved.link, scores, rows))


def _with_biases(formula: Formula, shifts: Floats) -> Formula:
    """Of the calibration of its margins."""
    link = formula.link
    assert isinstance(link, Margins)
    assert link.calibration is not None
    biases = link.calibration.biases + shifts - shifts.mean()
    return replace(formula, link=replace(link, calibration=replace(link.calibration, biases=biases)))


def best_slope(scoring: Scoring, formula: Formula, table: Floats, rows: Rows) -> float:
    """The calibration slope: what its scores should be multiplied by."""
    slope = float(scoring.target.calibrate(scoring.scores(formula, table), rows).slopes[0]) if formula.terms else 1.0
    if slope < 1e-3:
        raise ValueError(
            "The model does not rank these rows better than chance, so their calibration slope is not positive."
        )
    return slope


def with_best_link(scoring: Scoring, formula: Formula, table: Floats, rows: Rows) -> Formula | None:
    """If its link has a slope of its own, with the best one. The level is still to be set."""
    link = formula.link
    if isinstance(link, Margins):
        calibration = calibrate(link.scheme.evidence(formula.scores_of(table)), *rows)
        return replace(formula, link=replace(link, calibration=calibration))
    if scoring.max_points is None:
        return None
    assert formula.per_point is not None
    per_point = round(formula.per_point * best_slope(scoring, formula, table, rows), _LINK_DECIMALS)
    per_point = max(per_point, 10.0**-_LINK_DECIMALS)
    if isinstance(link, Hazards):
        return replace(formula, link=replace(link, per_point=per_point))
    assert isinstance(link, Points)
    return replace(formula, link=replace(link, slope=per_point))


def with_mean(
    formula: Formula, table: Floats, weights: Floats, mean: float, predict: Callable[[Any, Floats], Floats]
) -> Formula:
    """For one score. From the link and the scores, ``predict`` gives what is to have this mean."""
    (scores,) = formula.scores_of(table)

    def excess(shift: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.average(predict(formula.link, scores + shift), weights=weights)) - mean

    reach = 10.0 ** (_FINE_DIGITS - 1 - fine_decimals(formula))
    for _ in range(_MOST_DOUBLINGS):
        if excess(-reach) * excess(reach) <= 0:
            shift = brentq(excess, -reach, reach, xtol=1e-9 * reach)
            return shifted(formula, np.array([shift]), fine_decimals(formula))
        reach *= 2
    raise ValueError(f"No intercept gives these rows a mean prediction of {mean:g}.")


def _log_odds_shift(log_odds: Floats, weights: Floats, share: float) -> float:
    """With which their mean probability is this share."""
    low, high = logit(share) - log_odds.max() - 1, logit(share) - log_odds.min() + 1
    return float(brentq(lambda shift: np.average(expit(log_odds + shift), weights=weights) - share, low, high))


def with_shares(formula: Formula, table: Floats, weights: Floats, shares: Floats) -> Formula:
    """For classes, whose mean probabilities become these."""
    link, scores = formula.link, formula.scores_of(table)
    if isinstance(link, Ordinal):
        above = 1 - shares[list(link.order)].cumsum()[:-1]
        thresholds = [-_log_odds_shift(scores[0], weights, share) for share in above]
        return replace(formula, link=replace(link, thresholds=tuple(np.round(thresholds, _LINK_DECIMALS).tolist())))
    log_proba = link.log_proba(scores)
    if len(scores) == 1:
        assert isinstance(link, Logit | Points)
        log_odds = log_proba[link.positive] - log_proba[1 - link.positive]
        shift = _log_odds_shift(log_odds, weights, shares[link.positive]) / (formula.per_point or 1.0)
        return shifted(formula, np.array([shift]), fine_decimals(formula))
    labels = np.repeat(np.arange(shares.size), weights.size)  # Each row counts for every class, by its share.
    shifts = best_biases(np.tile(log_proba, shares.size), labels, np.outer(shares, weights).ravel())
    if isinstance(link, Margins):
        return _with_biases(formula, shifts)
    return shifted(formula, shifts, fine_decimals(formula))
