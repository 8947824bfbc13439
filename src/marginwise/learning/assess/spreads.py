"""Each input's effect in the folds' own formulas, beside its effect in the final one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from marginwise.formula import Formula, Margins, Softmax, Term
from marginwise.formula.effects import is_curved, partial_dependence
from marginwise.formula.factors import Numbers
from marginwise.formula.profiles import Marginal
from marginwise.formula.spreads import Spread, common_values, corners, knots_of
from marginwise.learning.finish.formulas import Finished
from marginwise.support.arrays import Floats
from marginwise.tables.binning import BinnedTable
from marginwise.tables.columns import UNKNOWN

#: These bound what a model file holds. More would not show in a picture.
_MOST_FITS, _MOST_CLASSES, _MOST_INPUTS = 10, 6, 60
#: Spreads are kept to about so many digits of the largest coefficient.
_DIGITS = 4


class _Marginals(dict[str, Marginal]):
    """By column, from its bins, since a fold may read a column that the formula has no profile of."""

    def __init__(self, table: BinnedTable, places: Mapping[str, int]) -> None:
        self._table, self._places = table, places

    def __missing__(self, name: str) -> Marginal:
        values, counts = _bins(self._table, self._places[name])
        self[name] = Marginal(tuple(values[counts > 0].tolist()), tuple(counts[counts > 0].tolist()))
        return self[name]


class _Effects:
    """A sum of terms, by the columns that they read."""

    def __init__(self, terms: Iterable[Term], coefs: Floats) -> None:
        self._n_scores = coefs.shape[1]
        self._by_column: dict[str, list[tuple[Term, Floats]]] = defaultdict(list)
        for term, own in zip(terms, coefs, strict=True):
            for name in term.columns:
                self._by_column[name].append((term, own))

    def terms(self, name: str) -> list[Term]:
        return [term for term, _ in self._by_column[name]]

    def along(self, name: str, x: Floats, marginals: Mapping[str, Marginal]) -> Floats:
        """(scores, values): the column's average effect, up to a constant."""
        scores = np.zeros((self._n_scores, x.size))
        for term, coefs in self._by_column[name]:
            scores += np.outer(coefs, partial_dependence(term, name, x, marginals))
        return scores


def _bins(table: BinnedTable, column: int) -> tuple[Floats, Floats]:
    """An encoded value for each bin of a column, and the bins' counts."""
    bins = table.bins_of(column)
    if table.columns[column].kind == "category":
        levels = np.arange(len(table.columns[column].levels))
        return np.append(levels, [np.nan, UNKNOWN]), table.counts[bins]
    return np.append(table.centres[bins][:-1], np.nan), table.counts[bins]


def _effects(fold: Formula, final: Formula) -> _Effects:
    """In the scores of the final formula. Two clinical scores may differ in the worth of a point."""
    worth = (fold.per_point or 1.0) / (final.per_point or 1.0)
    return _Effects(fold.terms, worth * fold.coefficients)


def _kept_values(formula: Formula, at: int, folds: list[_Effects], counts: Floats) -> Floats:
    """A category's levels, the most common first. Or a number's values between which effects are nearly straight."""
    column, values = formula.inputs[at], corners(formula, at)
    if column.kind == "category":
        bins = np.nan_to_num(values, nan=len(column.levels)).astype(np.int64)
        return values[np.argsort(-counts[bins], kind="stable")]
    terms = [term for fold in folds for term in fold.terms(column.name)]
    if is_curved(terms, column.name):
        values = np.append(values, common_values(formula, at))
    factors = [factor for term in terms for factor in term.factors if factor.column.name == column.name]
    codes = [code for factor in factors if isinstance(factor, Numbers) for code in factor.numbers]
    codes += [code for factor in formula.factors_of(at) if isinstance(factor, Numbers) for code in factor.numbers]
    return np.unique(np.concatenate([values, knots_of(factors), np.nextafter(codes, -np.inf)]))


def effect_spreads(finished: Finished) -> dict[str, Spread]:
    formula, table = finished.formula, finished.frontier.path.problem.table
    if isinstance(formula.link, Margins) or formula.classes.size > _MOST_CLASSES:
        return {}
    final, *folds = (_effects(own, formula) for own in [formula, *finished.by_draw[:_MOST_FITS]])
    places = {column.name: at for at, column in enumerate(table.columns)}
    marginals = _Marginals(table, places)

    spreads = {}
    decimals = _DIGITS - int(np.log10(np.abs(formula.coefficients).max(initial=1e-300)))
    importances = np.array([profile.importance for profile in formula.profiles])
    for at in np.argsort(-importances, kind="stable")[:_MOST_INPUTS].tolist():
        name = formula.inputs[at].name
        centres, counts = _bins(table, places[name])
        values = _kept_values(formula, at, folds, counts)
        x = np.concatenate([values, centres])
        differences = np.array([fold.along(name, x, marginals) for fold in folds]) - final.along(name, x, marginals)
        if isinstance(formula.link, Softmax):  # What all classes share has no effect.
            differences -= differences.mean(axis=1, keepdims=True)
        means = differences[..., values.size :] @ counts / counts.sum()
        deviations = differences[..., : values.size] - means[..., None]
        spreads[name] = Spread(values, deviations.round(decimals) + 0.0)
    return spreads
