"""Post-double selection (Belloni, Chernozhukov and Wei).

A search for a short formula leaves out a confounder whose own effect is weak, and the column that it confounds then
takes up that effect. So the column's effect is estimated again with no penalty, beside the formula's other terms and
beside whatever predicts either the target or the column itself. What is still left out predicts both weakly, and its
bias is the product of the two.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, stdtrit

from marginwise.formula import Factor, Formula, Levels, Missing, Ramp, Term
from marginwise.formula.contrasts import AdjustedEffect, has_contrasts
from marginwise.formula.effects import marginals_of, partial_dependence, values_of
from marginwise.formula.spreads import knots_of
from marginwise.formula.terms import term_values
from marginwise.learning import tuning
from marginwise.learning.data.training import Training
from marginwise.learning.effects.controls import (
    common_levels,
    controls_of,
    forward_selection,
    most_controls,
    standardized,
)
from marginwise.learning.effects.sandwich import covariance
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.targets.base import Target
from marginwise.metrics.estimates import TAILS
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.support.arrays import Floats
from marginwise.support.progress import report_progress
from marginwise.support.sampling import LEAST_SAMPLED, at_most
from marginwise.tables.columns import Column
from marginwise.tables.disclosure import LEAST_ROWS, round_quantiles
from marginwise.tables.frames import encode

#: The controls take at most about this many cells. A larger table is sampled.
_MOST_CELLS = 20_000_000
#: In nats, what the last step of a fit may promise.
_LAST_GAIN = 1e-5


def _level_factors(column: Column, x: Floats) -> tuple[list[Factor], Floats]:
    """One for each level but the most common, and the codes of the levels that are told apart."""
    codes = [code for code in common_levels(x).tolist() if np.count_nonzero(x == code) >= LEAST_ROWS]
    common = [column.levels[code] for code in codes]
    others = Levels(column, tuple(level for level in column.levels if level not in common), False, 1.0)
    factors: list[Factor] = [Levels(column, (level,), False, 0.0) for level in common[1:]]
    return [*factors, others, Levels(column, (), True, 0.0)], np.sort(codes).astype(np.float64)


def _number_factors(formula: Formula, at: int, x: Floats, *, is_kept: bool) -> tuple[list[Factor], Floats]:
    """A line, or for a chosen column a linear spline, and the values between which the effect is straight."""
    column, profile, known = formula.inputs[at], formula.profiles[at], np.sort(x[~np.isnan(x)])
    knots = [profile.least, profile.most]
    if not is_kept and known.size:
        inner = round_quantiles(known, np.array(tuning.SPLINE_KNOTS), is_date=column.kind == "date")
        knots += inner.clip(profile.least, profile.most).tolist()
    ramps: list[Factor] = [Ramp(column, start, end, 0.0) for start, end in pairwise(np.unique(knots).tolist())]
    values = np.unique([*knots, *values_of(formula, at), *knots_of(formula.factors_of(at))])
    return [*ramps, Missing(column)], values[~np.isnan(values)]


class _Adjuster:
    """What the columns of one formula share: its rows, and the controls on them."""

    def __init__(self, formula: Formula, target: Target, training: Training) -> None:
        n_controls = sum(most_controls(column, len(training.columns)) for column in training.columns)
        used = at_most(np.flatnonzero(training.rows.weights > 0), max(_MOST_CELLS // n_controls, LEAST_SAMPLED))
        self.formula, self.rows = formula, training.rows.take(used)
        # Other rows than the formula's own may have other levels, so its inputs are read in its own way.
        self.table = encode(training.examples.frame, formula.inputs)[used]
        self.units = training.plan.blocks[used] if training.has_units else np.arange(used.size)
        self.names = np.array([column.name for column in training.columns])
        self.controls = controls_of(training.columns, training.table[used])
        self.target, calibration, self.intercepts = target.empty(self.rows)
        self.linked = self.target.link(np.empty((0, self.intercepts.size)), self.intercepts, calibration)

    def _values(self, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        return standardized(term_values(terms, self.formula.inputs, self.table))

    def _fit(self, target: Target, features: Floats) -> Iterate:
        start = np.vstack([self.intercepts, np.zeros((len(features) - 1, self.intercepts.size))])
        n_rows = self.rows.n_rows
        return refit(target.smooth_loss(self.rows), features, start, None, n_rows, _LAST_GAIN / n_rows)

    def _own_terms(self, at: int, *, is_kept: bool) -> tuple[list[Term], Floats]:
        """A shape that the target had no say in, and the encoded values at which it is known."""
        column, x = self.formula.inputs[at], self.table[:, at]
        if column.kind == "category":
            factors, values = _level_factors(column, x)
        else:
            factors, values = _number_factors(self.formula, at, x, is_kept=is_kept)
        has_missing = int(np.isnan(x).sum()) >= LEAST_ROWS
        terms = [Term((factor,)) for factor in factors if np.ptp(factor.values(x))]
        return terms, np.append(values, [np.nan] * has_missing)

    def _with_lines(self, chosen: list[int], name: str) -> Floats:
        """Those controls, and the line of each of their columns and of the formula's other inputs."""
        values, columns, is_line = self.controls
        is_read = np.isin(self.names[columns], [other for other in self.formula.input_names if other != name])
        is_taken = is_line & (is_read | np.isin(columns, columns[chosen]))
        is_taken[chosen] = True
        return values[is_taken]

    def effect(self, name: str, tail: float, *, is_kept: bool) -> AdjustedEffect | None:
        """With an interval that leaves this probability in each ``tail``. None if the column is constant here."""
        formula, constant = self.formula, np.ones((1, len(self.table)))
        own, values = self._own_terms(formula.input_names.index(name), is_kept=is_kept)
        if not own:
            return None
        others = np.vstack([constant, self._values([term for term in formula.terms if name not in term.columns])[0]])
        base = np.vstack([others, self._with_lines([], name)])

        # A first fit gives each row its weight, and the residual that is still to be predicted.
        first = self._fit(self.target, np.vstack([base, self._values(own)[0]]))
        weights = np.maximum(first.expansion.own_curvature.sum(axis=0), 1e-12 * self.rows.shares)
        residuals = first.expansion.gradient / weights

        # The formula's own terms in the column join only where the rows reject the shape that was set beforehand.
        shaped = [term for term in formula.terms if name in term.columns]
        known, level = np.vstack([base, self._values(own)[0]]), 2 * float(ndtr(-tuning.SIGNAL))
        everyone = np.ones(len(shaped), dtype=np.bool_)
        own += [
            shaped[at] for at in forward_selection(self._values(shaped)[0], everyone, residuals, known, weights, level)
        ]
        own_values, scales = self._values(own)

        # The two selections.
        candidates, is_other = self.controls.values, self.names[self.controls.columns] != name
        level = tuning.control_level(int(is_other.sum()))
        # The bias is that of the fit's own weights, but uneven ones lose power. So even ones have the first turn.
        chosen: list[int] = []
        for own_weights in self.rows.shares, weights:
            known = np.vstack([others, self._with_lines(chosen, name)])
            chosen += forward_selection(candidates, is_other, own_values, known, own_weights, level)
        known = np.vstack([others, self._with_lines(chosen, name), own_values])
        chosen += forward_selection(candidates, is_other, residuals, known, weights, level)

        features = np.vstack([others, self._with_lines(chosen, name), own_values])
        target = self.target.near(first.scores, self.rows) if self.target.has_stand_in else self.target
        fit = self._fit(target, features)
        degrees = min(np.unique(self.units).size - 1, self.units.size - len(features))
        basis = np.array([partial_dependence(term, name, values, marginals_of(formula)) for term in own]).T
        return AdjustedEffect(
            values=values,
            basis=self.linked.unit * basis / scales,
            coefs=fit.coefs[-len(own) :],
            covariance=covariance(target, self.rows, features, fit, len(own), self.units),
            critical_value=float(-stdtrit(max(degrees, 1), tail)),
            is_kept=is_kept,
        )


def adjusted_effects(
    formula: Formula, target: Target, training: Training, names: Collection[str]
) -> dict[str, AdjustedEffect]:
    """For these inputs of the formula.

    The intervals of chosen columns have Benjamini and Yekutieli's level, which is 5% times the share of the columns
    that were chosen. On average at most 5% of them then miss.
    """
    if not names or not has_contrasts(formula):
        return {}
    report_progress("Estimating the intervals of effects")
    kept = {training.columns[at].name for at in training.constraints.kept}
    chosen_share = len(set(formula.input_names) - kept) / max(len(training.columns) - len(kept), 1)
    adjuster, effects = _Adjuster(formula, target, training), {}
    for name in names:
        tail = TAILS[0] * (1.0 if name in kept else chosen_share)
        if effect := adjuster.effect(name, tail, is_kept=name in kept):
            effects[name] = effect
    return effects
