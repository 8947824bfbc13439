"""Making a draft as plain as the rows' own targets allow.

An l1 fit makes up for the shrinkage of one term with others, and rounds off each bend. A short formula copies that from
the reference, but the rows do not ask for it.
"""

from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from marginwise.formula import Factor, Interval, LogRamp, Ramp
from marginwise.learning import tuning
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.knots import Range
from marginwise.learning.finish.polishing import Fitted, Polisher
from marginwise.learning.finish.replacements import Replacement, replacements, thresholds
from marginwise.learning.shorten.subsets import common_curvature
from marginwise.solvers.newton.hessians import combine, gram
from marginwise.support.arrays import Floats, Ints, Mask, Singles

#: The search ends once the loss itself has turned down so many replacements that its quadratic model asked for.
_MOST_REFUSED = 2


class _Trial(NamedTuple):
    replacement: Replacement
    allowed: float  # the most that it may add to the rows' own loss
    excess: float  # what it adds beyond that, by the quadratic model
    coefs: Callable[[], Floats]  # for the draft's features and the new one


def _cost_of_form(polisher: Polisher, factor: Factor, span: Range) -> float:
    """Knots that were free to move must gain more than chance. So must a form that is not plain, and its price too."""
    if not isinstance(factor, Ramp):
        is_continuous = span.cuts.size > tuning.MANY_VALUES
        return is_continuous * len(factor.knots) * tuning.STEP_KNOT_NATS * polisher.nat
    n_free_knots = sum(span.low < knot < span.high for knot in factor.knots)
    # Under the log link, a log ramp is a power law, which is as plain as a line.
    is_curved = isinstance(factor, LogRamp) and not polisher.has_log_link
    goes_beyond = factor.knots[0] < span.low or factor.knots[1] > span.high
    per_form = tuning.FORM_COST * polisher.price + polisher.nat
    return n_free_knots * tuning.RAMP_KNOT_NATS * polisher.nat + (is_curved + goes_beyond / 2) * per_form


def _cost(polisher: Polisher, factors: tuple[Factor, ...]) -> float:
    """Of a term, in the units of the loss."""
    mentions = sum(len(factor.column.sources) for factor in factors)
    cost = mentions * (polisher.price + tuning.OWN_NATS * polisher.nat)
    for factor in factors:
        if span := polisher.ranges.get(factor.column.name):
            cost += _cost_of_form(polisher, factor, span)
    return cost


def _are_thin(polisher: Polisher, values: Singles) -> Mask:
    """Which terms rest on too few rows."""
    sides = (np.asarray(is_on_side, dtype=np.float32) @ polisher.counts for is_on_side in (values > 0, values < 1))
    return np.asarray(np.minimum(*sides) < polisher.least_rows * (1 - 1e-5))


def _fragile(polisher: Polisher, fitted: Fitted) -> list[int]:
    """The terms that rest on too few rows, and the products that have come to cancel a term of one of their columns."""
    terms, values, coefs = fitted.draft.terms, fitted.features[1:], fitted.draft.coefs[1:]
    is_fragile = _are_thin(polisher, values)
    products = [at for at, term in enumerate(terms) if len(term.factors) > 1]
    if products:
        counts = polisher.counts.astype(np.float64)
        covariances = gram(values - (values @ polisher.counts / polisher.counts.sum())[:, None], counts)
        deviations = np.sqrt(covariances.diagonal()) + 1e-150
        opposition = -(covariances / deviations / deviations[:, None] * np.sign(coefs @ coefs.T))[products]
        # Shortening has barred the worst. Knots that move may add a little, and groups that merge a lot.
        for row, other in np.argwhere(opposition > (1 + tuning.MOST_CORRELATION) / 2).tolist():
            is_fragile[products[row]] |= not set(terms[products[row]].columns).isdisjoint(terms[other].columns)
    return np.flatnonzero(is_fragile).tolist()


class _LeastSquares:
    """A quadratic model of the rows' own loss, in which each of some ``new`` features may join a draft's.

    It has the best coefficients with each, and Wald's test that those of some old ones are then 0.
    """

    def __init__(self, features: Singles, new: Floats, weights: Floats, pulls: Floats, coefs: Floats) -> None:
        roots = np.sqrt(weights)
        scaled, new = features * roots, new * roots
        inverse = np.linalg.inv(scaled @ scaled.T + 1e-13 * np.eye(len(scaled)))
        targets = pulls / np.maximum(roots, 1e-150)
        step, overlaps = inverse @ (scaled @ targets.T), new @ scaled.T
        regressions = overlaps @ inverse
        # The last place is for no new feature.
        variances = np.einsum("nr,nr->n", new, new) - np.einsum("nk,nk->n", overlaps, regressions)
        self._variances = np.append(np.maximum(variances, 1e-10), np.inf)
        self._own = np.vstack([new @ targets.T - overlaps @ step, 0 * step[:1]]) / self._variances[:, None]
        self._regressions = np.vstack([regressions, np.zeros(len(scaled))])
        self._inverse, self.best_coefs = inverse, coefs + step

    def _multipliers(self, gone: Ints, new: Ints) -> tuple[Floats, Floats]:
        """For trials that each drop as many features (trials, gone): their coefficients, and Lagrange's multipliers."""
        borders = self._regressions[new[:, None], gone]
        best = self.best_coefs[gone] - borders[..., None] * self._own[new, None]
        covariances = self._inverse[gone[..., None], gone[:, None]]
        covariances += borders[..., None] * borders[:, None] / self._variances[new, None, None]
        return best, np.linalg.solve(covariances, best)

    def losses(self, gone: Ints, new: Ints) -> Floats:
        best, multipliers = self._multipliers(gone, new)
        gains = (self._own[new] ** 2).sum(axis=1) * np.nan_to_num(self._variances[new], posinf=0.0)
        return np.asarray(((best * multipliers).sum(axis=(1, 2)) - gains) / 2)

    def coefs(self, gone: Ints, new: int, unit: Floats) -> Floats:
        """Of one trial, for the draft's features and the new one, times a matrix."""
        own, border = self._own[new], np.append(self._regressions[new], -1.0)
        best = np.vstack([self.best_coefs, 0 * own]) - np.outer(border, own)
        covariances = np.vstack([self._inverse[:, gone], np.zeros(gone.size)])
        covariances += np.outer(border, border[gone]) / self._variances[new]
        return np.asarray((best - covariances @ self._multipliers(gone[None], np.array([new]))[1][0]) @ unit)


def _trials(
    polisher: Polisher, fitted: Fitted, ranges: dict[str, Range], cost_of: Callable[[tuple[Factor, ...]], float]
) -> list[_Trial]:
    """Each replacement under a quadratic model of the rows' own loss. Only ``ranges`` get new factors."""
    draft, expansion = fitted.draft, polisher.own_loss.expand(fitted.iterate.scores)
    weights, root, inverse_root = common_curvature(expansion)
    coefs, pulls = draft.coefs @ root, -inverse_root.T @ expansion.gradient
    candidates = [
        *replacements(draft, ranges, polisher.kept, polisher.monotone),
        *thresholds(Draft(draft.inputs, draft.terms, coefs), ranges, polisher.values, pulls, weights),
    ]
    factors = [candidate.new for candidate in candidates if candidate.new is not None]
    values = np.array(list(map(polisher.values.of_factor, factors)), dtype=np.float64).reshape(-1, weights.size)
    model, places = _LeastSquares(fitted.features, values, weights, pulls, coefs), count()
    new = np.array([-1 if candidate.new is None else next(places) for candidate in candidates], dtype=np.int64)
    losses, sizes = np.empty(len(candidates)), np.array([len(candidate.gone) for candidate in candidates])
    for size in set(sizes.tolist()):
        alike = np.flatnonzero(sizes == size)
        losses[alike] = model.losses(1 + np.array([candidates[at].gone for at in alike]), new[alike])

    @cache
    def loss_with_ramps() -> float:
        return polisher.own_loss.expand(combine(model.best_coefs @ inverse_root.T, fitted.features)).value

    def loss_with_step(coefs: Floats, step: Floats) -> float:
        return polisher.own_loss.expand(combine(coefs[:-1], fitted.features) + np.outer(coefs[-1], step)).value

    costs, trials = [cost_of(term.factors) for term in draft.terms], []
    for at, (candidate, place) in enumerate(zip(candidates, new.tolist(), strict=True)):
        loss = float(losses[at])
        allowed = sum(costs[at] for at in candidate.gone) - candidate.nats * polisher.nat
        allowed -= 0.0 if candidate.new is None else cost_of((candidate.new,))
        best = partial(model.coefs, 1 + np.array(candidate.gone), place, inverse_root.T)
        if isinstance(candidate.new, Interval) and allowed < loss < 0:
            # A step in place of a ramp moves some scores so far that the model understates its gain.
            loss = loss_with_step(best(), values[place]) - loss_with_ramps()
        trials.append(_Trial(candidate, allowed, loss - allowed, best))
    return trials


def _next_trial(trials: list[_Trial], fragile: Collection[int], least_gain: float) -> _Trial | None:
    """A fragile term must go, whatever that loses."""
    needed = [trial for trial in trials if not set(trial.replacement.gone).isdisjoint(fragile)]
    if needed:
        return min(needed, key=lambda trial: trial.excess)._replace(allowed=np.inf)
    best = min(trials, key=lambda trial: trial.excess, default=None)
    return best if best is not None and best.excess < -least_gain else None


def simplified(polisher: Polisher, fitted: Fitted, *, is_thorough: bool) -> Fitted:
    refused: set[tuple[object, ...]] = set()

    def key(replacement: Replacement) -> tuple[object, ...]:
        return replacement.new, *(fitted.draft.terms[at] for at in replacement.gone)

    def is_usable(trial: _Trial) -> bool:
        new = trial.replacement.new
        return key(trial.replacement) not in refused and (
            new is None or not _are_thin(polisher, polisher.values.of_factor(new)[None])[0]
        )

    cost_of = cache(partial(_cost, polisher))
    least_gain, ranges = tuning.ROUNDING_LOSS * polisher.price, polisher.ranges
    for _ in range(3 * len(fitted.draft.terms)):
        fragile = _fragile(polisher, fitted)
        trials = _trials(polisher, fitted, ranges, cost_of)
        trials = [own for own in trials if (fragile or own.excess < -least_gain) and is_usable(own)]
        if is_thorough and not trials and len(ranges) < len(polisher.ranges):
            ranges = polisher.ranges
            continue
        # A column that has nothing to gain now is tried again only by a thorough search, when the others are done.
        changing = {name for own in trials for name in fitted.draft.terms[own.replacement.gone[0]].columns}
        ranges = {name: span for name, span in ranges.items() if name in changing}
        if (trial := _next_trial(trials, fragile, least_gain)) is None:
            break
        most = polisher.own_loss.expand(fitted.iterate.scores).value + trial.allowed
        for_the_rows = trial.replacement.applied_to(fitted.draft, trial.coefs())
        plainer = polisher.fitted(for_the_rows)
        both_scores = plainer.iterate.scores, combine(for_the_rows.coefs, plainer.features)
        if min(polisher.own_loss.expand(scores).value for scores in both_scores) <= most:
            fitted = plainer
            continue
        refused.add(key(trial.replacement))
        if len(refused) > _MOST_REFUSED:
            break
    return fitted
