"""Edits of a card, whose bands have integer points and whose columns each start from 0."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from marginwise.formula import Factor, Interval, Levels, Missing
from marginwise.formula.cards import Bands
from marginwise.learning.finish.card_terms import as_bands
from marginwise.learning.revise.editing import Editor
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.tables.columns import Column


def band_factor(bands: Bands, band: int, fallback: float) -> Factor:
    """Whether a value is in this band, which is not the last, that of unknown values."""
    column = bands.column
    if column.kind != "category":
        ends = [-np.inf, *bands.cuts.tolist(), np.inf]
        if not bands.cuts.size:
            return Missing(column, is_negated=True)
        return Interval(column, ends[band], ends[band + 1], fallback)
    *of_levels, of_missing, of_unknown = bands.by_code.tolist()
    levels = tuple(level for level, own in zip(column.levels, of_levels, strict=True) if own == band)
    return Levels(column, levels, None if of_missing == of_unknown else of_missing == band, fallback)


def points_of(editor: Editor, column: Column) -> tuple[Bands, Floats]:
    factors = editor.singles(column)
    bands = Bands.of(column, factors)
    return bands, np.asarray(sum(editor.total.terms[own,] * own.values(bands.examples) for own in factors))


def widest_column(editor: Editor) -> float:
    """In points, from its lowest band to its highest."""
    return max((float(np.ptp(points_of(editor, own)[1])) for own in editor.columns().values()), default=0.0)


def _in_order(bands: Bands) -> Ints:
    """The bands of known values, from the column's lowest."""
    if bands.column.kind != "category":
        return np.arange(bands.cuts.size + 1)
    return np.array(list(dict.fromkeys(bands.by_code[:-2].tolist())))


def has_missing_term(editor: Editor, column: Column) -> bool:
    return any(isinstance(factor, Missing) for factor in editor.singles(column))


def write(editor: Editor, bands: Bands, points: Floats, *, with_missing_term: bool) -> None:
    """A term for each band with points, in place of the column's. A share of the strongest gives an unknown value's."""
    for factor in editor.singles(bands.column):
        editor.remove((factor,))
    strongest = int(np.abs(points[:-1]).argmax())
    for band, own in enumerate(points[:-1].tolist()):
        carries_unknown = band == strongest and own and not with_missing_term
        if own or band == strongest:
            editor.total.add((band_factor(bands, band, points[-1] / own if carries_unknown else 0.0),), np.array([own]))
    if with_missing_term:
        editor.total.add((Missing(bands.column),), points[-1:])


def fixed_names(editor: Editor, column: Column) -> set[str]:
    return {factor.name for factor in editor.singles(column) if (factor,) in editor.fixed}


def hold(editor: Editor, column: Column, names: set[str]) -> None:
    editor.fixed |= {(factor,) for factor in editor.singles(column) if factor.name in names}


def rewrite(editor: Editor, column: Column, direction: int, max_points: int | None, *, is_kept: bool) -> None:
    """One column's terms, as bands of integer points. Fitted ones keep to the ``direction``, and to ``max_points``.

    An unknown value gets the column's mean points, unless missing values have a term.
    """
    (bands, points), fixed = points_of(editor, column), fixed_names(editor, column)
    counts = sum_by(bands.locate(editor.values_of(column)), editor.weights, points.size) + 1e-9 * editor.weights.sum()
    is_fitted = any((factor,) in editor.free for factor in editor.singles(column))
    by_hand = [editor.total.terms[own,].item() for own in editor.singles(column) if (own,) in editor.fixed]
    if direction and is_fitted and not fixed:
        order = _in_order(bands)
        points[order] = isotonic_regression(points[order], sample_weight=counts[order], increasing=direction > 0)
    with_missing_term = has_missing_term(editor, column)
    if not with_missing_term:
        points[-1] = np.average(points[:-1], weights=counts[:-1])
    lowest = points.round().min()
    points = points.round() - lowest
    if max_points is not None and fixed and (np.ptp([0.0, *by_hand]) if is_fitted else points.max()) > max_points:
        raise ValueError(
            f"fix would give {column.name!r} up to {points.max():g} points, and max_points is {max_points}."
        )
    editor.total.intercepts = editor.total.intercepts + lowest
    write(editor, bands, points.clip(max=max_points or np.inf), with_missing_term=with_missing_term)
    as_bands(editor.total, column, is_kept=is_kept)
    hold(editor, column, fixed)
