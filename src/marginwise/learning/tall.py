"""Tall tables: a sample is enough to choose the terms, and all rows then fix their coefficients."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Formula
from marginwise.formula.factors import LARGEST
from marginwise.formula.terms import term_values
from marginwise.learning import defaults
from marginwise.learning.formulas import rounded
from marginwise.learning.numeric import NumericScheme
from marginwise.learning.responses import indicators
from marginwise.selection.plans import Plan
from marginwise.solvers.newton.hessians import correlate
from marginwise.solvers.newton.losses import Expansion, SmoothLoss, cross_entropy
from marginwise.solvers.newton.ridge import newton_step
from marginwise.solvers.newton.signs import Signs, within
from marginwise.support.arrays import Floats, Ints, Labels, Singles, sum_by
from marginwise.support.parallel import checkpoint
from marginwise.support.progress import report_progress
from marginwise.tables.columns import Column

_ROWS_AT_ONCE = 1 << 14
#: With a seed that people use, a simulated column could be the very numbers that draw the sample.
_SEED = 0x5A3F_91C7_E2D8_4B60
#: The sample's coefficients are near the optimum, so this many passes over all rows reach it.
_MOST_PASSES = 4
#: A step that promises less than this share of the loss is not taken.
_NO_GAIN = 2e-5


class Piece(NamedTuple):
    """Some labelled rows of the encoded table of a formula's inputs."""

    table: Floats
    labels: Labels
    weights: Floats


#: From some rows' labels and weights to the loss of their scores.
_LossOn = Callable[[Labels, Floats], SmoothLoss]


def search_sample(plan: Plan, labels: Ints, columns: list[Column]) -> tuple[Ints, Plan] | None:
    """The rows to search on and the plan for them, or None if the table is not tall.

    A rare class keeps more of its rows, and the weights of the others make up for that.
    """
    size = defaults.search_rows(max(len(column.levels) for column in columns))
    counts = sum_by(labels, plan.weights > 0)
    rates = np.minimum(np.maximum(size / counts.sum(), defaults.CLASS_ROWS / np.maximum(counts, 1)), 1.0)
    if rates @ counts > 0.8 * counts.sum():
        return None
    rng, stretches = np.random.default_rng(_SEED), np.array_split(labels, 1 + labels.size // _ROWS_AT_ONCE)
    is_drawn = np.concatenate([rng.random(own.size) < rates[own] for own in stretches])
    rows = np.flatnonzero(is_drawn & (plan.weights > 0))
    factors = (rates[counts > 0].max() / rates)[labels[rows]]
    on_sample = plan.on(rows, plan.weights[rows] * factors)
    return (rows, on_sample) if len(on_sample.draws) == len(plan.draws) else None


def _pieces(whole: Piece) -> Iterator[Piece]:
    for start in range(0, whole.labels.size, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield Piece(whole.table[rows], whole.labels[rows], whole.weights[rows])


def _expanded(formula: Formula, coefs: Floats, piece: Piece, loss_on: _LossOn) -> tuple[Singles, Expansion]:
    """The features, of which the first is the constant, and the weighted sum of the losses."""
    values = np.ones((len(coefs), piece.labels.size), dtype=np.float32)
    values[1:] = term_values(formula.terms, formula.inputs, piece.table)
    return values, loss_on(piece.labels, piece.weights).expand(coefs.T @ values)


def _one_pass(formula: Formula, coefs: Floats, whole: Piece, loss_on: _LossOn) -> tuple[float, Floats]:
    """The mean loss, and its slopes in the coefficients."""
    total, weight, slopes = 0.0, 0.0, np.zeros(coefs.shape)
    for piece in _pieces(whole):
        checkpoint()
        values, expansion = _expanded(formula, coefs, piece, loss_on)
        total += expansion.value
        weight += piece.weights.sum()
        slopes += correlate(values, expansion.gradient)
    return total / weight, slopes / weight


def with_whole_ranges(formula: Formula, whole: Piece) -> Formula:
    least, most = np.reshape([(profile.least, profile.most) for profile in formula.profiles], (-1, 2)).T
    for piece in _pieces(whole):
        known = piece.table[piece.weights > 0]
        least = np.fmin(least, np.fmin.reduce(known, initial=np.nan))
        most = np.fmax(most, np.fmax.reduce(known, initial=np.nan))
    profiles = [
        profile if column.kind == "category" else profile._replace(least=float(low), most=float(high))
        for column, profile, low, high in zip(formula.inputs, formula.profiles, least, most, strict=True)
    ]
    return replace(formula, profiles=tuple(profiles))


def _signs(formula: Formula, directions: Mapping[str, int]) -> Signs:
    """Those that keep each column's direction. A factor's own shows at the two ends of its column."""
    signs = Signs.free(len(formula.terms))
    for at, term in enumerate(formula.terms):
        for factor in term.factors:
            column = factor.column
            ends = [0, len(column.levels) - 1] if column.kind == "category" else [-LARGEST, LARGEST]
            needed = directions[column.name] * np.diff(factor.values(np.array(ends, dtype=np.float64))).item()
            if needed:
                (signs.low if needed > 0 else signs.high)[at] = 0.0
    return signs.after_intercept()


def refitted(
    formula: Formula,
    sample: Piece,
    whole: Piece,
    directions: Mapping[str, int],
    decimals: int,
    scheme: NumericScheme | None,
) -> Formula:
    """The same terms, with the coefficients that suit all the rows and keep the ``directions`` of the columns.

    These are Newton's steps with the slopes of all rows and the Hessian of the sample. A number has a ``scheme``.
    """

    def loss_on(labels: Labels, weights: Floats) -> SmoothLoss:
        if scheme is None:
            return cross_entropy(indicators(labels, formula.classes.size), weights)
        return scheme.smooth_loss(scheme.standardized(labels), np.maximum(weights, 1e-100))

    centre, scale = (0.0, 1.0) if scheme is None else (scheme.centre, scheme.scale)
    coefs = np.vstack([formula.intercepts - centre, formula.coefficients]) / scale
    ridge = np.full(len(coefs), 1 / sample.labels.size)  # It damps the step of a term that the sample hardly has.
    values, curved = _expanded(formula, coefs, sample._replace(weights=sample.weights / sample.weights.sum()), loss_on)
    signs = _signs(formula, directions)
    least_loss, step = np.inf, np.zeros(coefs.shape)
    for n_passes in range(_MOST_PASSES):
        report_progress("Refitting on all rows", n_passes, _MOST_PASSES)
        loss, slopes = _one_pass(formula, coefs + step, whole, loss_on)
        if loss > least_loss:
            step /= 2
            continue
        coefs, least_loss = coefs + step, loss
        step = within(signs, coefs + newton_step(values, ridge, curved, slopes)) - coefs
        if -np.vdot(slopes, step) / 2 < _NO_GAIN * loss:
            break
    means = np.array([term.mean for term in formula.terms])
    coefficients, intercepts = rounded(scale * coefs[1:], centre + scale * coefs[0], means, formula.link, decimals)
    return replace(formula, coefficients=coefficients, intercepts=intercepts)
