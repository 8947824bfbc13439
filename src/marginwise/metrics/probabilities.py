"""How good stated probabilities are: proper scores, and Cox's calibration slope and intercept."""

import numpy as np
from scipy.special import expit, logit

from marginwise.metrics.statistics import NOT_DEFINED, Statistic, mean_of
from marginwise.support.arrays import Floats, Ints, Mask, trial_count

#: As in scikit-learn, no probability counts as nearer than this to 0 or 1.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
_MOST_STEPS = 50
#: Newton's method ends with a step that promises less than this.
_LAST_DECREMENT = 1e-9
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

    def loss_at(coefs: Floats) -> float:
        margins = signs * (offset + coefs @ features)
        return float(shares @ (np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0.0)))

    coefs = np.zeros(len(features))
    loss = loss_at(coefs)
    for _ in range(_MOST_STEPS):
        fitted = expit(offset + coefs @ features)
        residuals = shares * (is_positive - fitted)
        hessian = (features * (shares * fitted * (1 - fitted))) @ features.T
        try:
            inverse = np.linalg.inv(hessian)
        except np.linalg.LinAlgError:
            break
        gradient = features @ residuals
        step = inverse @ gradient
        if gradient @ step < _LAST_DECREMENT:
            return Statistic(float(coefs[0] + step[0]), inverse[0] @ features * residuals, trial_count(weights))
        while (next_loss := loss_at(coefs + step)) > loss:
            step /= 2
        coefs, loss = coefs + step, next_loss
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
