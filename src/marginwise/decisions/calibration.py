"""Class probabilities from scores: ``softmax(slopes . evidence + biases)``, with no slope below 0.

*Evidence* has shape (kinds, classes, rows): a few numbers, each of which speaks for its class. Sharing the
slopes among classes keeps the parameters few, so a rare class is calibrated by its bias alone. A slope
may not be negative, because on noise cross-validated scores are often wrong more often than chance.
"""

from dataclasses import dataclass

import numpy as np

from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.checks import effective_count

#: The bias of a class with no rows. Its probability is 0 to double precision.
_ABSENT = -1000.0
#: The prior's standard deviation for a slope times its evidence's spread. It matters only on separable scores.
_PRIOR = 5.0


def log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=0)
    return logits - np.log(np.exp(logits).sum(axis=0))


@dataclass(frozen=True)
class Calibration:
    slopes: Floats
    biases: Floats

    def log_proba(self, evidence: Floats) -> Floats:
        """(classes, rows)."""
        return log_softmax(np.tensordot(self.slopes, evidence, 1) + self.biases[:, None])

    def proba(self, evidence: Floats) -> Floats:
        """(rows, classes)."""
        return np.exp(self.log_proba(evidence)).T


def log_proba_of(calibrations: list[Calibration], evidence: Floats) -> Floats:
    """(classes, rows, candidates), for evidence (kinds, classes, rows, candidates) and a calibration of each."""
    slopes, biases = np.array([one.slopes for one in calibrations]), np.array([one.biases for one in calibrations])
    return log_softmax(np.einsum("kcrn,nk->crn", evidence, slopes) + biases.T[:, None, :])


def calibrate(evidence: Floats, labels: Ints, weights: Floats, start: Calibration | None = None) -> Calibration:
    """Maximise the weighted likelihood, by Newton's method with the slopes projected to be at least 0."""
    kinds, n_classes, _ = evidence.shape
    count, weights = effective_count(weights), weights / weights.sum()
    shares = sum_by(labels, weights, n_classes)
    present = shares > 0
    truth = (labels == np.flatnonzero(present)[:, None]) * weights
    evidence = evidence[:, present] - evidence[:, present].mean(axis=1, keepdims=True)
    centre = evidence @ weights
    evidence = evidence - centre[:, :, None]
    spread = np.sqrt((evidence**2 @ weights).mean(axis=1))
    # Evidence that does not vary is rounding noise.
    spread = np.where(spread > 1e-9 * np.abs(centre).max(axis=1) + 1e-150, spread, np.inf)
    evidence /= spread[:, None, None]

    theta = np.r_[np.zeros(kinds), np.log(shares[present])]
    starts = [theta]
    if start is not None:
        slopes = np.where(np.isfinite(spread), start.slopes, 0.0)
        starts.append(np.r_[slopes * np.where(slopes > 0, spread, 0.0), start.biases[present] + slopes @ centre])
    theta = _newton(evidence, truth, weights, 1.0 / (count * _PRIOR**2), starts)
    slopes = theta[:kinds] / spread
    biases = np.full(n_classes, _ABSENT)
    biases[present] = theta[kinds:] - slopes @ centre
    biases[present] -= biases[present].mean()
    # Classes that are equally common must tie exactly, whatever the order of the rows.
    return Calibration(slopes, biases.round(12))


def unless_needless(
    fitted: Calibration, given: Calibration, evidence: Floats, labels: Ints, weights: Floats
) -> Calibration:
    """``given``, unless ``fitted`` beats it by Schwarz's criterion. On few rows a fit only adds noise."""
    gains = (fitted.log_proba(evidence) - given.log_proba(evidence))[labels, np.arange(labels.size)]
    count, n_parameters = effective_count(weights), fitted.slopes.size + fitted.biases.size - 1
    return fitted if count * np.average(gains, weights=weights) > n_parameters * np.log(count) / 2 else given


def _newton(evidence: Floats, truth: Floats, weights: Floats, ridge: float, starts: list[Floats]) -> Floats:
    kinds, m, _ = evidence.shape
    flat = evidence.reshape(kinds, -1)

    def evaluate(theta: Floats) -> tuple[float, Floats, Floats]:
        log_proba = log_softmax((theta[:kinds] @ flat).reshape(m, -1) + theta[kinds:, None])
        return float(0.5 * ridge * theta[:kinds] @ theta[:kinds] - np.vdot(truth, log_proba)), theta, log_proba

    value, theta, log_proba = min(map(evaluate, starts), key=lambda trial: trial[0])
    for _ in range(100):
        proba = np.exp(log_proba)
        mass = proba * weights
        gradient = np.r_[flat @ (mass - truth).ravel() + ridge * theta[:kinds], (mass - truth).sum(axis=1)]
        centred = evidence - (evidence * proba).sum(axis=1, keepdims=True)
        weighted = centred * mass
        cross = weighted.sum(axis=2)
        among_slopes = weighted.reshape(kinds, -1) @ centred.reshape(kinds, -1).T + ridge * np.eye(kinds)
        among_biases = np.diag(mass.sum(axis=1) + 1e-12) - mass @ proba.T + 1.0 / m  # pins their mean
        hessian = np.block([[among_slopes, cross], [cross.T, among_biases]])
        at_bound = np.r_[theta[:kinds] == 0, np.zeros(m, dtype=np.bool_)]
        free = ~(at_bound & (gradient >= 0))
        while True:
            step = np.zeros(theta.size)
            step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
            if not (at_bound & (step < 0)).any():
                break
            free &= ~(at_bound & (step < 0))
        falling = np.flatnonzero(step[:kinds] < 0)
        size = min(1.0, np.min(-theta[falling] / step[falling], initial=1.0))
        decrement = -gradient @ step
        while True:
            trial = theta + size * step
            trial[:kinds][trial[:kinds] < 1e-12] = 0.0
            if decrement < 1e-10:  # This last step is exact to about the square of its size.
                return trial
            result = evaluate(trial)
            if result[0] <= value or size < 1e-8:
                break
            size /= 2
        value, theta, log_proba = result
    return theta
