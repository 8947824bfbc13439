"""Average effects: the partial dependence of the scores on one input, and what a pair of inputs adds.

A term reads at most two columns. So its mean over the training rows, with one column set to a value, needs only the
other column's own distribution, which the profiles keep.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.factors import MISSING_LEVEL, Factor, Levels, LogRamp, Numbers
from marginwise.formula.profiles import Marginal
from marginwise.formula.terms import Term
from marginwise.support.arrays import Floats
from marginwise.tables.columns import SECONDS_PER_DAY, UNKNOWN, Column
from marginwise.tables.combinations import Combination

RARE_LEVEL = "(rare)"
#: A curve is taken at this many values.
_CURVE_POINTS = 40
#: The axis of a combination goes beyond its outer knots by this share of their distance.
_BEYOND_KNOTS = 0.25


def partial_dependence(term: Term, name: str, x: Floats, marginals: Mapping[str, Marginal]) -> Floats:
    """The term's mean over the training rows, with the column of this ``name`` set to each of the values ``x``."""
    means = np.ones(x.size)
    for factor in term.factors:
        by_name, shares = {name: x[:, None]}, np.ones(1)
        for source in factor.column.sources:
            if source.name != name:
                values, shares = map(np.array, marginals[source.name])
                by_name[source.name] = values[None, :]
        means *= factor.values(factor.column.values_in(by_name)) @ shares / shares.sum()
    return means


def marginals_of(formula: EncodedFormula) -> dict[str, Marginal]:
    """An input with no marginal counts as having its typical value in every row."""
    return {
        name: profile.marginal or Marginal((profile.typical,), (1.0,))
        for name, profile in zip(formula.input_names, formula.profiles, strict=True)
    }


def average_effects(formula: EncodedFormula, at: int, x: Floats) -> Floats:
    """(values, scores): how far the mean scores move if the input at this place has that value in every row."""
    name, marginals = formula.inputs[at].name, marginals_of(formula)
    effects = np.zeros((x.size, formula.intercepts.size))
    for term, coefficients in zip(formula.terms, formula.coefficients, strict=True):
        if name in term.columns:
            effects += np.outer(partial_dependence(term, name, x, marginals) - term.mean, coefficients)
    return effects


def shown_effects(formula: EncodedFormula, at: int, x: Floats) -> Floats:
    """The `average_effects`. A model of format 1 or 2 has no marginals, and shows its shares of a typical row."""
    if formula.profiles[at].marginal is not None:
        return average_effects(formula, at, x)
    rows = np.tile([profile.typical for profile in formula.profiles], (x.size, 1))
    rows[:, at] = x
    return formula.shares_of(rows, centered=True)[:, :, at]


def is_curved(terms: Iterable[Term], name: str) -> bool:
    """Whether the average effect of the column with this name bends between its own knots."""
    return any(
        isinstance(factor, LogRamp) or isinstance(factor.column, Combination)
        for term in terms
        for factor in term.factors
        if any(source.name == name for source in factor.column.sources)
    )


def _level_codes(column: Column, factors: Sequence[Factor]) -> Floats:
    has_missing = any(isinstance(factor, Levels) and factor.with_gaps is not None for factor in factors)
    return np.array([*[UNKNOWN] * column.has_rare_levels, *range(len(column.levels)), *[np.nan] * has_missing], float)


def _numbers(factors: Sequence[Factor], low: float, high: float) -> Floats:
    """At least from low to high. Between two of them each factor is straight, or as good as straight."""
    knots = np.array([knot for factor in factors for knot in factor.knots])
    low, high = np.min(knots, initial=low), np.max(knots, initial=high)
    high = high if high > low else low + 1.0
    # A step has its other value just beyond its knot, and a code on either side.
    codes = np.array([number for factor in factors if isinstance(factor, Numbers) for number in factor.numbers])
    near = 1e-6 * (high - low)
    curves = [np.geomspace(*factor.knots, _CURVE_POINTS) for factor in factors if isinstance(factor, LogRamp)]
    return np.unique(np.concatenate([[low, high], knots, knots + near, codes - near, *curves]))


def values_of(formula: EncodedFormula, at: int) -> Floats:
    """The encoded values at which the effect of the input at this place is shown."""
    column, profile, factors = formula.inputs[at], formula.profiles[at], formula.factors_of(at)
    if column.kind == "category":
        return _level_codes(column, factors)
    values = _numbers(factors, profile.low, profile.high)
    if any(column.name in [source.name for source in own.sources] for own in formula.combinations):
        # It may act at any value, and most of all where the rows lie.
        common = np.array(profile.marginal.values if profile.marginal else ())
        common = common[(values[0] < common) & (common < values[-1])]
        values = np.unique(np.concatenate([values, common, np.linspace(values[0], values[-1], _CURVE_POINTS)]))
    return values


def value_index(column: Column, values: Floats) -> pd.Index:
    """Encoded values as a user knows them."""
    if column.kind == "category":
        names = dict(enumerate(column.levels)) | {int(UNKNOWN): RARE_LEVEL}
        return pd.Index([MISSING_LEVEL if np.isnan(code) else names[int(code)] for code in values], name=column.name)
    shown = (SECONDS_PER_DAY * values).astype("datetime64[s]") if column.kind == "date" else values
    return pd.Index(shown, name=column.name)


def _places_of(formula: EncodedFormula, combination: Combination) -> list[int]:
    return [at for at, term in enumerate(formula.terms) if term.factors[0].column == combination]


def combination_values(formula: EncodedFormula, combination: Combination) -> Floats:
    """The values at which its effect is shown. They lie around its knots."""
    factors = [formula.terms[at].factors[0] for at in _places_of(formula, combination)]
    knots = [knot for factor in factors for knot in factor.knots]
    beyond = _BEYOND_KNOTS * (max(knots) - min(knots) or abs(knots[0]) or 1.0)
    least = 0.0 if combination.operation == "/" else -np.inf
    return _numbers(factors, max(min(knots) - beyond, least), max(knots) + beyond)


def combination_effects(formula: EncodedFormula, combination: Combination, x: Floats) -> Floats:
    """(values, scores): the sum of its terms at each of its own values, less their mean in training."""
    places = _places_of(formula, combination)
    values = [formula.terms[at].factors[0].values(x) - formula.terms[at].mean for at in places]
    return np.transpose(values) @ formula.coefficients[places]


def product_effects(formula: EncodedFormula, by_name: Mapping[str, Floats]) -> Floats:
    """The sum of the products of two inputs, on the grid of their values: (first's values, second's values, scores)."""
    (first, down), (second, across) = by_name.items()
    grid = {first: down[:, None], second: across[None, :]}
    effects = np.zeros((down.size, across.size, formula.intercepts.size))
    for term, coefficients in zip(formula.terms, formula.coefficients, strict=True):
        if len(term.factors) > 1 and set(term.columns) == {first, second}:
            one, other = (factor.values(factor.column.values_in(grid)) for factor in term.factors)
            effects += (one * other)[..., None] * coefficients
    return effects
