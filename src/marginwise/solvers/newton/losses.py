"""Smooth losses. Scores, targets and gradients all have the shape (outputs, rows)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from marginwise.support.arrays import Floats, weighted_quantile
from marginwise.support.compiling import compiled


class Expansion(NamedTuple):
    """A loss to second order. A row's Hessian is ``diag(curvature) - outer(coupling, coupling)``."""

    value: float
    gradient: Floats
    curvature: Floats
    coupling: Floats | None = None

    @property
    def own_curvature(self) -> Floats:
        """The diagonal of each row's Hessian."""
        return self.curvature if self.coupling is None else np.maximum(self.curvature - self.coupling**2, 0.0)


class SmoothLoss(Protocol):
    """A convex function of the rows' scores that is never negative. Most are a weighted sum over the rows."""

    def expand(self, scores: Floats) -> Expansion: ...

    def best_constants(self) -> Floats:
        """About the best scores that are the same for all rows."""

    def dual_value(self, gradient: Floats) -> float:
        """Minus the convex conjugate, at a gradient or at a fraction of one. Minus infinity if it is not known."""


def _per_weight(gradient: Floats, weights: Floats) -> Floats:
    return gradient / np.where(weights > 0, weights, 1.0)


def _entropies(proba: Floats) -> Floats:
    """As SciPy's ``entr``, several times faster."""
    return np.asarray(-proba * np.log(np.maximum(proba, 1e-300)))


def _mean_targets(targets: Floats, weights: Floats) -> Floats:
    totals = np.broadcast_to(weights, targets.shape).sum(axis=1)
    return np.asarray((targets * weights).sum(axis=1) / np.maximum(totals, 1e-300))


def _spread(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Broadcast to a shape, and flattened."""
    if values.size == math.prod(shape):
        return values.astype(np.float64, copy=False).ravel()
    return np.full(shape, values, dtype=np.float64).ravel()


@compiled
def _expand_logistic(
    scores: Floats,
    lesser_odds: Floats,
    log_totals: Floats,
    targets: Floats,
    weights: Floats,
    gradient: Floats,
    curvature: Floats,
) -> float:
    """Fills the last two, and returns the value. The exponentials and logarithms come from NumPy, which is faster."""
    value = 0.0
    for at in range(scores.size):
        larger = 1.0 / (1.0 + lesser_odds[at])
        lesser = lesser_odds[at] * larger
        is_positive = scores[at] > 0
        value += weights[at] * ((is_positive - targets[at]) * scores[at] + log_totals[at])
        gradient[at] = weights[at] * ((larger if is_positive else lesser) - targets[at])
        curvature[at] = weights[at] * larger * lesser
    return value


@dataclass(frozen=True)
class Logistic:
    """Each output is the log-odds of its own target, a probability. Weights may differ between outputs."""

    targets: Floats
    weights: Floats

    def expand(self, scores: Floats) -> Expansion:
        lesser_odds = np.exp(-np.abs(scores))
        targets, weights = _spread(self.targets, scores.shape), _spread(self.weights, scores.shape)
        gradient, curvature = np.empty(scores.shape), np.empty(scores.shape)
        log_totals = np.log(1.0 + lesser_odds)
        inputs = scores.ravel(), lesser_odds.ravel(), log_totals.ravel(), targets, weights
        value = _expand_logistic(*inputs, gradient.ravel(), curvature.ravel())
        return Expansion(value, gradient, curvature)

    def best_constants(self) -> Floats:
        shares = _mean_targets(self.targets, self.weights).clip(1e-12, 1 - 1e-12)
        return np.log(shares / (1 - shares))

    def dual_value(self, gradient: Floats) -> float:
        proba = (self.targets + _per_weight(gradient, self.weights)).clip(0.0, 1.0)
        return float((self.weights * (_entropies(proba) + _entropies(1 - proba))).sum())


@dataclass(frozen=True)
class Multinomial:
    """The scores are the logarithms of the class probabilities, up to a constant for each row."""

    targets: Floats
    weights: Floats

    @cached_property
    def _weighted_targets(self) -> Floats:
        return self.weights * self.targets

    @cached_property
    def _root_weights(self) -> Floats:
        return np.sqrt(self.weights)

    def expand(self, scores: Floats) -> Expansion:
        scores = scores - scores.max(axis=0)
        odds = np.exp(scores)
        totals = odds.sum(axis=0)
        value = self.weights @ np.log(totals) - np.vdot(self._weighted_targets, scores)
        coupling = odds * (self._root_weights / totals)
        curvature = coupling * self._root_weights
        return Expansion(float(value), curvature - self._weighted_targets, curvature, coupling)

    def best_constants(self) -> Floats:
        return np.log(np.maximum(_mean_targets(self.targets, self.weights), 1e-12))

    def dual_value(self, gradient: Floats) -> float:
        proba = (self.targets + _per_weight(gradient, self.weights)).clip(0.0, 1.0)
        return float(self.weights @ _entropies(proba).sum(axis=0))


@dataclass(frozen=True)
class Squared:
    """Half the squared distance from the targets."""

    targets: Floats
    weights: Floats

    def expand(self, scores: Floats) -> Expansion:
        residuals = scores - self.targets
        gradient = self.weights * residuals
        return Expansion(float(np.vdot(gradient, residuals) / 2), gradient, np.broadcast_to(self.weights, scores.shape))

    def best_constants(self) -> Floats:
        return _mean_targets(self.targets, self.weights)

    def dual_value(self, gradient: Floats) -> float:
        return float(-np.vdot(gradient, self.targets + _per_weight(gradient, self.weights) / 2))


@dataclass(frozen=True)
class Huber:
    """A parabola in the residual ``targets - scores``, which goes on straight where its slope is ``low`` or ``high``.

    With ``low = 0`` it is a hinge with a rounded kink, and with an infinite ``high`` too, a squared hinge.
    """

    targets: Floats
    curvature: Floats
    low: Floats
    high: Floats
    #: Where it is straight, it is given this share of the curvature of the parabola with the same slope there.
    least_curvature: float = 0.0

    def expand(self, scores: Floats) -> Expansion:
        residuals = self.targets - scores
        unbounded = self.curvature * residuals
        pulls = np.minimum(np.maximum(unbounded, self.low), self.high)
        value = np.vdot(pulls, residuals - pulls / (2 * self.curvature))
        curvature = self.curvature * (pulls == unbounded)
        if self.least_curvature:
            np.divide(self.least_curvature * pulls, residuals, out=curvature, where=pulls != unbounded)
        return Expansion(float(value), -pulls, curvature)

    def best_constants(self) -> Floats:
        spans = self.high - self.low
        return np.array([weighted_quantile(self.targets[0], spans[0], float(self.high.sum() / spans.sum()))])

    def dual_value(self, gradient: Floats) -> float:
        return float(-np.vdot(gradient, self.targets + gradient / (2 * self.curvature)))


@dataclass(frozen=True)
class Scaled:
    """Another loss, of the scores times a ``factor``."""

    loss: SmoothLoss
    factor: float

    def expand(self, scores: Floats) -> Expansion:
        inner = self.loss.expand(self.factor * scores)
        return Expansion(inner.value, self.factor * inner.gradient, self.factor**2 * inner.curvature)

    def best_constants(self) -> Floats:
        return self.loss.best_constants() / self.factor

    def dual_value(self, gradient: Floats) -> float:
        return self.loss.dual_value(gradient / self.factor)


@dataclass(frozen=True)
class SoftHinges:
    """``sum_h costs[h] * (offsets[h] - signs * scores)_+``, with each kink rounded off over about ``width``."""

    costs: Floats  # (hinges, outputs, rows)
    offsets: Floats  # (hinges, outputs, 1)
    signs: Floats
    width: float

    def expand(self, scores: Floats) -> Expansion:
        shortfalls = (self.offsets - self.signs * scores) / self.width
        soft = Logistic(np.zeros(1), self.costs).expand(shortfalls)
        gradient = -self.signs * soft.gradient.sum(axis=0)
        return Expansion(self.width * soft.value, gradient, soft.curvature.sum(axis=0) / self.width)

    def best_constants(self) -> Floats:
        return np.sign((self.costs.sum(axis=0) * self.signs).sum(axis=1))

    def dual_value(self, gradient: Floats) -> float:
        """It only stands in for the hinges, whose own dual gives the bound."""
        return -np.inf


def cross_entropy(proba: Floats, weights: Floats) -> Logistic | Multinomial:
    """The log loss for class probabilities (classes, rows). Two classes have one score, that of the second."""
    return Logistic(proba[1:], weights) if len(proba) == 2 else Multinomial(proba, weights)
