"""How far each effect moves when the model is fitted again on parts of the data.

This is a spread and no confidence interval. The fits share most of their rows, and no classical interval is valid
for terms that the data have chosen.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from marginwise.formula.effects import average_effects, is_curved
from marginwise.formula.factors import MISSING_LEVEL, Factor
from marginwise.formula.links import Logit, Points
from marginwise.formula.model import Formula
from marginwise.support.arrays import Floats, Mask
from marginwise.tables.columns import Column
from marginwise.tables.value_text import value_text

#: The spread of a category is kept for at most this many levels.
_MOST_LEVELS = 40
#: Log-odds that differ by less than this differ by rounding.
_TIE = 1e-9
#: A fold's effect with less than this share of the formula's variance is rounding noise, and has no shape.
_NO_EFFECT = 0.01


@dataclass(frozen=True)
class Spread:
    """Of one input's average effect."""

    values: Floats  # encoded: levels with the most common first, or rising numbers and then any missing value
    deviations: Floats  # (fits, scores, values): each fit's centred effect, less the formula's

    def at(self, values: Floats, column: Column) -> Floats:
        """The deviations at other values. They are straight between numbers, and 0 at a level that was not kept."""
        is_same = (self.values[:, None] == values) | (np.isnan(self.values)[:, None] & np.isnan(values))
        deviations = self.deviations @ is_same
        if column.kind != "category":
            is_kept, is_known = ~np.isnan(self.values), ~np.isnan(values)
            for place in np.ndindex(deviations.shape[:2]):
                own = self.deviations[place][is_kept]
                deviations[place][is_known] = np.interp(values[is_known], self.values[is_kept], own)
        return deviations


def knots_of(factors: Iterable[Factor]) -> list[float]:
    """Where they bend or jump. A jump also has the next number above, at which it has its other value."""
    knots: list[float] = []
    for factor in factors:
        knots += factor.knots
        if factor.is_condition:
            knots += [math.nextafter(knot, math.inf) for knot in factor.knots]
    return knots


def _level_codes(formula: Formula, at: int) -> Floats:
    """Of many levels, those with the strongest effects."""
    codes = np.arange(len(formula.inputs[at].levels), dtype=np.float64)
    if codes.size <= _MOST_LEVELS:
        return codes
    effects = average_effects(formula, at, codes).T
    sizes = np.abs(effects - np.median(effects, axis=1, keepdims=True)).max(axis=0)
    strongest = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    return codes[np.union1d(strongest, [effects[0].argmin(), effects[0].argmax()])]


def common_values(formula: Formula, at: int) -> list[float]:
    """Round values of a number at which a curved effect is taken, since it may turn between its knots."""
    marginal = formula.profiles[at].marginal
    return [] if marginal is None else [value for value in marginal.values if not math.isnan(value)]


def is_indicator(formula: Formula, at: int) -> bool:
    """Whether a number was just two neighbouring whole numbers in training, so that nothing lies between them."""
    profile = formula.profiles[at]
    if formula.inputs[at].kind != "number" or profile.most - profile.least != 1:
        return False
    return common_values(formula, at) == [profile.least, profile.most]


def corners(formula: Formula, at: int) -> Floats:
    """The encoded values of an input at which its effect may be least or greatest."""
    column = formula.inputs[at]
    if column.kind == "category":
        values = _level_codes(formula, at)
    else:
        profile = formula.profiles[at]
        between = common_values(formula, at) if is_curved(formula.terms, column.name) else []
        values = np.unique([*knots_of(formula.factors_of(at)), *between, profile.low, profile.typical, profile.high])
    return np.union1d(values, [np.nan]) if column.has_gaps else values


def shape_correlations(formula: Formula, spreads: Mapping[str, Spread]) -> pd.Series:
    """For each input, the mean over the folds of the correlation between their effect and the formula's.

    It is taken over the training rows, so a cut that moves counts by the rows that it passes. A fold that left the
    input out gives 0.
    """
    correlations = {}
    for name, spread in spreads.items():
        at = formula.input_names.index(name)
        if (marginal := formula.profiles[at].marginal) is not None:
            values, shares = map(np.array, marginal)
            final = average_effects(formula, at, values).T
            effects = np.concatenate([final[None], final + spread.at(values, formula.inputs[at])])
            effects -= np.average(effects, axis=2, weights=shares, keepdims=True)
            covariances = np.einsum("asv,bsv,v->ab", effects, effects, shares)
            variances = covariances.diagonal()
            if variances[0] > 0:
                sizes = np.sqrt(variances[0] * np.maximum(variances[1:], _NO_EFFECT * variances[0]))
                correlations[name] = float(np.mean(covariances[0, 1:] / sizes))
    return pd.Series(correlations, dtype=np.float64, name="shape_correlation")


def _label(value: float, column: Column, steps: Floats) -> str:
    if np.isnan(value):
        return MISSING_LEVEL
    if column.kind == "category":
        return column.levels[int(value)]
    # The last digits of a column that was computed are rounding noise.
    text = value_text(float(f"{value:.12g}"), column)
    return f"just above {text}" if math.nextafter(value, -math.inf) in steps else text


def _widest_contrast(effects: Floats, column: Column, is_preferred: Mask) -> tuple[int, int]:
    """The places of the highest and the lowest value. Among ties, the most common levels or the nearest numbers."""
    highest, lowest = (
        np.flatnonzero(is_tied & is_preferred if (is_tied & is_preferred).any() else is_tied)
        for is_tied in (effects >= effects.max() - _TIE, effects <= effects.min() + _TIE)
    )
    if column.kind == "category":
        return int(highest[0]), int(lowest[0])
    distances = np.abs(highest[:, None] - lowest)
    high, low = np.unravel_index(distances.argmin(), distances.shape)
    return int(highest[high]), int(lowest[low])


def _odds_ratio(formula: Formula, at: int, slope: float, spread: Spread | None) -> tuple[str, str, float, float, float]:
    """``slope`` turns the score into log-odds."""
    column, values, common = formula.inputs[at], corners(formula, at), common_values(formula, at)
    if column.kind != "category":
        values = np.union1d(values, common)
    elif spread is not None:
        values = spread.values
    # Either side of a step is named by a value that rows have, such as the 1 and the 0 of an indicator.
    steps = np.array([knot for factor in formula.factors_of(at) if factor.is_condition for knot in factor.knots])
    is_at_step = np.isin(values, steps) | np.isin(np.nextafter(values, -np.inf), steps)
    log_odds = slope * average_effects(formula, at, values)[:, 0]
    high, low = _widest_contrast(log_odds, column, ~is_at_step | np.isin(values, common))
    contrast, in_fits = log_odds[high] - log_odds[low], np.array([np.nan])
    if spread is not None:
        deviations = spread.at(values[[high, low]], column)[:, 0]
        in_fits = contrast + slope * np.append(deviations[:, 0] - deviations[:, 1], 0.0)
    ratio, least, most = np.exp([contrast, in_fits.min(), in_fits.max()]).tolist()
    return _label(values[high], column, steps), _label(values[low], column, steps), ratio, least, most


def odds_ratios(formula: Formula, spreads: Mapping[str, Spread]) -> pd.DataFrame:
    """For each input, the odds ratio between the values at which its average effect is highest and lowest."""
    link = formula.link
    if formula.classes.size != 2:
        raise ValueError(f"Odds ratios need two classes, and this model has {formula.classes.size}.")
    if not isinstance(link, Logit | Points):
        raise ValueError("Odds ratios need scores that are log-odds, but this model was fitted with the hinge loss.")
    slope = link.slope if isinstance(link, Points) else 1.0
    names = formula.importances.index.rename("column")
    lines = [_odds_ratio(formula, formula.input_names.index(name), slope, spreads.get(name)) for name in names]
    return pd.DataFrame(lines, names, ["at", "against", "odds_ratio", "least", "most"])
