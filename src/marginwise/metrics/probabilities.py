"""How good predicted probabilities are: proper scores, and Cox's calibration slope and intercept."""

import numpy as np
from scipy.special import expit, log_expit, logit

from marginwise.metrics.statistics import NOT_DEFINED, Statistic, mean_of
from marginwise.support.arrays import Floats, Ints, Mask, trial_count
from marginwise.support.newton import Quadratic, newton

#: As in scikit-learn, no probability counts as nearer than this to 0 or 1.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
#: Newton's method ends with a step that promises less than this.
_TOLERANCE = 5e-10
#: Log-odds that span less than this are all one.
_NO_SPREAD = 1e-9


def log_loss(truth: Ints, proba: Floats, weights: Floats) -> Statistic:
    of_truth = proba[np.arange(truth.size), truth]
    return mean_of(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY)), weights)


def brier(truth: Ints, proba: Floats, weights: Floats) -> Statistic:
    """Summed over the classes, but of two classes only one counts."""
    squares = (proba**2).sum(axis=1) - 2 * proba[np.arange(truth.size), truth] + 1
    return mean_of(squares / 2 if proba.shape[1] == 2 else squares, weights)


def log_odds_of(probability: Floats) -> Floats:
    return np.asarray(logit(probability.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))


def _first_coefficient(features: Floats, offset: Floats, is_positive: Mask, weights: Floats) -> Statistic:
    """Of a logistic regression on ``features`` (features, rows), by Newton's method from 0."""
    shares, signs = weights / weights.sum(), np.where(is_positive, 1.0, -1.0)

    def derivatives(coefs: Floats) -> tuple[float, Floats, Floats]:
        """The loss, its slope in each row's log-odds, and its Hessian."""
        scores = offset + coefs @ features
        fitted = expit(scores)
        hessian = (features * (shares * fitted * (1 - fitted))) @ features.T
        return float(-shares @ log_expit(signs * scores)), shares * (fitted - is_positive), hessian

    def expand(coefs: Floats) -> Quadratic:
        loss, slopes, hessian = derivatives(coefs)
        return Quadratic.of(loss, features @ slopes, hessian)

    try:
        coefs = newton(expand, np.zeros(len(features)), _TOLERANCE)
        _, slopes, hessian = derivatives(coefs)
        return Statistic(float(coefs[0]), -np.linalg.inv(hessian)[0] @ features * slopes, trial_count(weights))
    except np.linalg.LinAlgError:
        return NOT_DEFINED


def calibration_intercept(is_positive: Mask, log_odds: Floats, weights: Floats) -> Statistic:
    """What must be added to every log-odds for the mean probability to be the observed share."""
    if is_positive.all() or not is_positive.any():
        return NOT_DEFINED
    return _first_coefficient(np.ones((1, log_odds.size)), log_odds, is_positive, weights)


def calibration_slope(is_positive: Mask, log_odds: Floats, weights: Floats) -> Statistic:
    """The coefficient of the log-odds in a logistic regression. There is none if they separate the classes."""
    positives, negatives = log_odds[is_positive], log_odds[~is_positive]
    if not positives.size or not negatives.size:
        return NOT_DEFINED
    overlap = min(positives.max() - negatives.min(), negatives.max() - positives.min())
    if overlap < _NO_SPREAD:
        return NOT_DEFINED
    excess = _first_coefficient(np.stack([log_odds, np.ones(log_odds.size)]), log_odds, is_positive, weights)
    return excess._replace(value=1 + excess.value)
