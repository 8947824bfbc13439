"""The effect of one value of a column against another, as a ratio or a difference, with its confidence interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.formula.effects import average_effects
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.formula.links import Hazards, Identity, Log, Margins
from marginwise.formula.model import Formula
from marginwise.metrics.estimates import Estimate
from marginwise.support.arrays import Floats
from marginwise.support.names import require_among
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.single_row import encode_row
from marginwise.tables.spellings import level_text
from marginwise.tables.value_text import value_text

#: Of a category, only so many of the most common levels have intervals, and lines in the table.
MOST_LEVELS = 40
#: For each kind of interval, what a reader must know of it.
CONTRAST_LEGEND = {
    "kept": (
        "For a column that was forced in (keep), the estimate and 95% CI are from an unpenalized fit that adjusts for "
        "the formula's other terms, and for any column that predicts this one or the target (post-double selection)."
    ),
    "chosen": (
        "For a selected column, the estimate is from an unpenalized fit that adjusts for the formula's other terms, "
        "and for any column that predicts this one or the target. Its interval is widened for selection, so that on "
        "average 95% of the selected columns' intervals cover the true value."
    ),
    "": (
        "Where there is no interval, the value is the formula's own, which is shrunk and was selected on the same rows."
    ),
}
_TABLE_COLUMNS = ["column", "at", "against", "formula", "estimate", "low", "high", "interval", "measure"]


@dataclass(frozen=True)
class AdjustedEffect:
    """A column's effect in an unpenalized model, ``basis @ coefs``, on the scale of the logarithm of a ratio."""

    values: Floats  # encoded and rising, with any missing value last. Between two numbers the basis is straight.
    basis: Floats  # (values, features)
    coefs: Floats  # (features, scores)
    covariance: Floats  # of the flattened coefficients
    critical_value: float  # the interval's half width, in standard errors
    is_kept: bool

    def _basis_at(self, column: Column, x: float) -> Floats | None:
        is_known = ~np.isnan(self.values)
        if column.kind != "category" and not math.isnan(x):
            return np.array([np.interp(x, self.values[is_known], own[is_known]) for own in self.basis.T])
        places = np.flatnonzero(~is_known if math.isnan(x) else self.values == x)
        return self.basis[places[0]] if places.size else None

    def between(self, column: Column, x: Floats, of_scores: Floats) -> Estimate | None:
        """Of the first of two encoded values against the second, on this combination of the scores."""
        first, second = (self._basis_at(column, one) for one in x.tolist())
        if first is None or second is None:
            return None
        direction = np.outer(first - second, of_scores).ravel()
        value = float(direction @ self.coefs.ravel())
        reach = self.critical_value * math.sqrt(max(float(direction @ self.covariance @ direction), 0.0))
        return Estimate(value, value - reach, value + reach)


def has_contrasts(formula: Formula) -> bool:
    """The margins of several hinges are on no scale on which a column has one effect."""
    return not isinstance(formula.link, Margins)


def contrast_measure(formula: Formula) -> str:
    if isinstance(formula.link, Identity):
        return "difference"
    if isinstance(formula.link, Log):
        return "rate ratio" if formula.exposure else "ratio"
    return "hazard ratio" if isinstance(formula.link, Hazards) else "odds ratio"


class _Contrast(NamedTuple):
    own: float  # the formula's
    adjusted: Estimate | None


def _contrast(formula: Formula, effect: AdjustedEffect | None, at: int, x: Floats, of_scores: Floats) -> _Contrast:
    first, second = average_effects(formula, at, x) @ of_scores
    own = float(first - second) * (formula.per_point or 1.0)
    adjusted = effect.between(formula.inputs[at], x, of_scores) if effect else None
    if isinstance(formula.link, Identity):
        return _Contrast(own, adjusted)
    with np.errstate(over="ignore"):
        ends = None if adjusted is None else np.exp([adjusted.value, adjusted.low, adjusted.high]).tolist()
    return _Contrast(float(np.exp(own)), None if ends is None else Estimate(*ends))


def _encoded(column: Column, value: object) -> float:
    code = encode_row({column.name: None if value is MISSING_LEVEL else value}, [column]).item()
    if column.kind == "category" and code == UNKNOWN:
        require_among("contrast", level_text(value), column.levels, f"level of {column.name!r} in the model")
    return float(code)


def _of_scores(formula: Formula, classes: tuple[object, object] | None) -> Floats:
    """The combination of the scores that a contrast is of."""
    n_scores, known = formula.intercepts.size, [level_text(label) for label in formula.classes.tolist()]
    if n_scores == 1:
        if classes is not None:
            raise ValueError("classes is only for a model with a score for each class, and this one has one score.")
        return np.ones(1)
    if not isinstance(classes, tuple | list) or len(classes) != 2:
        raise ValueError(
            f"Odds are of one class against another. Name the two, as in classes={tuple(formula.classes[:2].tolist())}."
        )
    first, second = (known.index(require_among("classes", level_text(one), known, "class")) for one in classes)
    return np.asarray(np.eye(n_scores)[first] - np.eye(n_scores)[second])


def contrast(
    formula: Formula,
    effects: Mapping[str, AdjustedEffect],
    column: str,
    values: tuple[object, object],
    classes: tuple[object, object] | None,
) -> Estimate:
    """With no adjusted effect, it is the formula's own value between two NaN."""
    if not has_contrasts(formula):
        raise ValueError("A contrast needs scores that are log-odds, but this model was fitted with the hinge loss.")
    at = formula.input_names.index(require_among("contrast", column, formula.input_names, "column of the formula"))
    x = np.array([_encoded(formula.inputs[at], value) for value in values])
    own, adjusted = _contrast(formula, effects.get(column), at, x, _of_scores(formula, classes))
    return Estimate(own, np.nan, np.nan) if adjusted is None else adjusted


def _usual_pairs(formula: Formula, at: int) -> list[tuple[float, float]]:
    """Each level against the most common, or a number's upper quartile against its lower. The target has no say."""
    column, profile = formula.inputs[at], formula.profiles[at]
    if column.kind == "category":
        codes = np.arange(len(column.levels), dtype=np.float64)
        if profile.marginal is not None:
            codes = np.array(profile.marginal.values)[np.argsort(profile.marginal.shares)[::-1]]
        codes = np.sort(codes[codes != UNKNOWN][:MOST_LEVELS])
        return [(code, profile.typical) for code in codes.tolist() if code != profile.typical]
    ends = [(profile.high, profile.low), (profile.most, profile.least)]
    if profile.marginal is not None:
        values, shares = map(np.array, profile.marginal)
        is_known = ~np.isnan(values)
        upper, lower = np.quantile(values[is_known], [0.75, 0.25], weights=shares[is_known], method="inverted_cdf")
        ends.insert(0, (float(upper), float(lower)))
    pairs = [(high, low) for high, low in ends if high > low][:1]
    return [*pairs, (np.nan, profile.typical)] if column.has_gaps else pairs


def _label(column: Column, x: float) -> str:
    if np.isnan(x):
        return MISSING_LEVEL
    return column.levels[int(x)] if column.kind == "category" else value_text(float(f"{x:.12g}"), column)


def contrast_table(formula: Formula, effects: Mapping[str, AdjustedEffect]) -> pd.DataFrame:
    """The usual contrasts of each input, the strongest first. Several classes are each set against the first."""
    scores, lines = np.eye(formula.intercepts.size), []
    by_class = {"": scores[0]}
    if len(scores) > 1:
        (first, *others), names = formula.class_order, formula.classes
        by_class = {f"{names[other]} vs {names[first]}": scores[other] - scores[first] for other in others}
    for name in formula.importances.index if has_contrasts(formula) else ():
        at, effect = formula.input_names.index(name), effects.get(name)
        for pair in _usual_pairs(formula, at):
            labels = [_label(formula.inputs[at], x) for x in pair]
            for classes, of_scores in by_class.items():
                own, adjusted = _contrast(formula, effect, at, np.array(pair), of_scores)
                ends, kind = [np.nan] * 3, ""
                if effect and adjusted:
                    ends, kind = [adjusted.value, adjusted.low, adjusted.high], "kept" if effect.is_kept else "chosen"
                lines.append([name, *labels, own, *ends, kind, contrast_measure(formula), classes])
    table = pd.DataFrame(lines, columns=[*_TABLE_COLUMNS, "class"])
    return table if len(scores) > 1 else table[_TABLE_COLUMNS]
