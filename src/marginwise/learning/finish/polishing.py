"""Fitting a draft on the columns' own values: its coefficients are refitted, and its knots move and are rounded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.knots import Knots, Range
from marginwise.learning.finish.values import KnownValues
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.shorten.subsets import common_curvature
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.solvers.newton.hessians import correlate, gram
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.support.arrays import Floats, Singles, sum_by
from marginwise.support.parallel import checkpoint

#: A step of the knots is halved so many times at most, and so is the play that they have to become round.
_HALVINGS = 3
_MOST_STEPS = 4
#: The share by which the knots' curvatures are raised, as in Levenberg and Marquardt's method.
_DAMPING = 0.01


class Fitted(NamedTuple):
    draft: Draft
    features: Singles
    iterate: Iterate

    @property
    def loss(self) -> float:
        return self.iterate.expansion.value


class _KnotModel(NamedTuple):
    """The loss to second order in the knots, in units of their rooms, if the coefficients follow them."""

    slopes: Floats
    hessian: Floats
    regressions: Floats  # (features, uses): of the derivatives on the features


@dataclass(frozen=True)
class Polisher:
    loss: SmoothLoss
    own_loss: SmoothLoss  # that of the rows' targets alone
    values: KnownValues  # on the table of the drafts' inputs
    counts: Singles  # of its rows
    price: float  # of a mention
    nat: float  # what one nat of likelihood is in the units of the loss
    least_rows: float
    ranges: dict[str, Range]
    monotone: Mapping[str, int]
    kept: list[str]
    has_log_link: bool

    def fitted(self, draft: Draft) -> Fitted:
        """With the best coefficients."""
        checkpoint()
        features = self.values.features(draft.terms)
        signs = draft.signs(self.monotone) if self.monotone else None
        iterate = refit(self.loss, features, draft.coefs, signs, 1 / self.nat, self.price / 10)
        return Fitted(replace(draft, coefs=iterate.coefs), features, iterate)

    def _supports(self, features: Singles) -> Floats:
        """In rows, as for the terms of the dictionary."""
        return np.minimum(np.square(features[1:]) @ self.counts, np.square(1 - features[1:]) @ self.counts)

    def _model(self, fitted: Fitted, knots: Knots) -> _KnotModel:
        """Gauss and Newton's, under a curvature that all the outputs share."""
        expansion, n_features = fitted.iterate.expansion, len(fitted.features)
        weights, root, _ = common_curvature(expansion)
        vectors = np.vstack([fitted.features, knots.derivatives(self.values)])
        products, pulls = gram(vectors, weights), correlate(vectors, expansion.gradient)
        of_features, mixed = products[:n_features, :n_features], products[:n_features, n_features:]
        regressions = np.asarray(np.linalg.solve(of_features + 1e-12 * np.eye(n_features), mixed), dtype=np.float64)
        coefs = fitted.draft.coefs[1 + knots.terms]
        slopes = ((pulls[n_features:] - regressions.T @ pulls[:n_features]) * coefs).sum(axis=1)
        hessian = (products[n_features:, n_features:] - mixed.T @ regressions) * (coefs @ root @ root.T @ coefs.T)
        by_knot = np.eye(knots.values.size)[knots.places]
        return _KnotModel(slopes @ by_knot, by_knot.T @ hessian @ by_knot, regressions)

    def _moved(self, fitted: Fitted, knots: Knots, model: _KnotModel, values: Floats, otherwise: Floats) -> Fitted:
        """A knot takes its value from ``otherwise`` if one of its terms would come to rest on too few rows."""
        least = np.minimum(self._supports(fitted.features), self.least_rows) - 1e-3
        while True:
            steps = ((values - knots.values) / (knots.rooms + 1e-300))[knots.places]
            coefs = fitted.draft.coefs - model.regressions @ (steps[:, None] * fitted.draft.coefs[1 + knots.terms])
            moved = self.fitted(replace(knots.moved_to(values), coefs=coefs))
            is_thin = (self._supports(moved.features) < least)[knots.terms]
            stays = (sum_by(knots.places, is_thin, values.size) > 0) & (values != otherwise)
            if not stays.any():
                return moved
            values = np.where(stays, otherwise, values)

    def _with_better_knots(self, fitted: Fitted) -> Fitted:
        """After one step, if any helps."""
        knots = Knots(fitted.draft, self.ranges)
        if not knots.values.size:
            return fitted
        model = self._model(fitted, knots)
        # To cross its whole room, a knot must gain a mention's price.
        hessian = model.hessian + np.diag(_DAMPING * model.hessian.diagonal() + self.price)
        low, high = ((end - knots.values) / (knots.rooms + 1e-300) for end in (knots.low, knots.high))
        step = _step_within(model.slopes, hessian, low, high)
        if -model.slopes @ step / 2 < tuning.ROUNDING_LOSS * self.price:
            return fitted
        for halvings in range(_HALVINGS):
            values = (knots.values + step * knots.rooms / 2**halvings).clip(knots.low, knots.high)
            if (moved := self._moved(fitted, knots, model, values, knots.values)).loss < fitted.loss:
                return moved
        return fitted

    def with_round_knots(self, fitted: Fitted) -> Fitted:
        knots = Knots(fitted.draft, self.ranges)
        if not knots.values.size:
            return fitted
        model, allowed = self._model(fitted, knots), tuning.ROUNDING_LOSS * self.price
        play = knots.rooms * np.sqrt(2 * allowed / np.maximum(model.hessian.diagonal(), 16 * allowed))
        *tries, finest = (knots.rounded(play / 3**halvings) for halvings in range(_HALVINGS + 1))
        for values in tries:
            rounded = self._moved(fitted, knots, model, values, finest)
            if rounded.loss < fitted.loss + 2 * allowed * knots.values.size:
                break
        return rounded

    def with_best_knots(self, fitted: Fitted) -> Fitted:
        for _ in range(_MOST_STEPS):
            last, fitted = fitted, self._with_better_knots(fitted)
            if last.loss - fitted.loss < self.price / 2:
                break
        return fitted


def _step_within(slopes: Floats, hessian: Floats, low: Floats, high: Floats) -> Floats:
    """Newton's step, in which whatever would pass its bound stays at that, and the rest follow."""
    step, is_free = np.zeros(slopes.size), np.ones(slopes.size, dtype=np.bool_)
    while True:
        step[is_free] = 0.0
        step[is_free] = -np.linalg.solve(hessian[is_free][:, is_free], (slopes + hessian @ step)[is_free])
        is_beyond = (step < low) | (step > high)
        if not is_beyond.any():
            return step
        step, is_free = step.clip(low, high), is_free & ~is_beyond
