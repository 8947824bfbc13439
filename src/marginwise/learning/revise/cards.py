"""Edits of a card, whose bands have whole points and whose columns each start from 0."""

from collections.abc import Mapping

import numpy as np
from sklearn.isotonic import isotonic_regression

from marginwise.formula import Factor, Formula, Interval, Levels, Missing
from marginwise.formula.cards import Bands, Card
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.learning.finish.card_terms import as_bands
from marginwise.learning.revise.editing import Editor, checked_coefficients
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.names import require_among
from marginwise.tables.columns import Column


def _band_factor(bands: Bands, band: int, fallback: float) -> Factor:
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


def _points_of(editor: Editor, column: Column) -> tuple[Bands, Floats]:
    factors = editor.singles(column)
    bands = Bands.of(column, factors)
    return bands, np.asarray(sum(editor.total.terms[own,] * own.values(bands.examples) for own in factors))


def widest_column(editor: Editor) -> float:
    """In points, from its lowest band to its highest."""
    return max((float(np.ptp(_points_of(editor, own)[1])) for own in editor.columns().values()), default=0.0)


def _in_order(bands: Bands) -> Ints:
    """The bands of known values, from the column's lowest."""
    if bands.column.kind != "category":
        return np.arange(bands.cuts.size + 1)
    return np.array(list(dict.fromkeys(bands.by_code[:-2].tolist())))


def _has_missing_term(editor: Editor, column: Column) -> bool:
    return any(isinstance(factor, Missing) for factor in editor.singles(column))


def _write(editor: Editor, bands: Bands, points: Floats, *, with_missing_term: bool) -> None:
    """A term for each band with points, in place of the column's. A share of the strongest gives an unknown value's."""
    for factor in editor.singles(bands.column):
        editor.remove((factor,))
    strongest = int(np.abs(points[:-1]).argmax())
    for band, own in enumerate(points[:-1].tolist()):
        carries_unknown = band == strongest and own and not with_missing_term
        if own or band == strongest:
            editor.total.add(
                (_band_factor(bands, band, points[-1] / own if carries_unknown else 0.0),), np.array([own])
            )
    if with_missing_term:
        editor.total.add((Missing(bands.column),), points[-1:])


def _fixed_names(editor: Editor, column: Column) -> set[str]:
    return {factor.name for factor in editor.singles(column) if (factor,) in editor.fixed}


def _hold(editor: Editor, column: Column, names: set[str]) -> None:
    editor.fixed |= {(factor,) for factor in editor.singles(column) if factor.name in names}


def rewrite(editor: Editor, column: Column, direction: int, max_points: int | None, *, is_kept: bool) -> None:
    """One column's terms, as bands of whole points. Fitted ones keep to the ``direction``, and to ``max_points``.

    An unknown value gets the column's mean points, unless missing values have a term.
    """
    (bands, points), fixed = _points_of(editor, column), _fixed_names(editor, column)
    counts = sum_by(bands.locate(editor.values_of(column)), editor.weights, points.size) + 1e-9 * editor.weights.sum()
    if direction and not fixed and any((factor,) in editor.free for factor in editor.singles(column)):
        order = _in_order(bands)
        points[order] = isotonic_regression(points[order], sample_weight=counts[order], increasing=direction > 0)
    with_missing_term = _has_missing_term(editor, column)
    if not with_missing_term:
        points[-1] = np.average(points[:-1], weights=counts[:-1])
    lowest = points.round().min()
    points = points.round() - lowest
    if max_points is not None and fixed and points.max() > max_points:
        raise ValueError(
            f"fix would give {column.name!r} up to {points.max():g} points, and max_points is {max_points}."
        )
    editor.total.intercepts = editor.total.intercepts + lowest
    _write(editor, bands, points.clip(max=max_points or np.inf), with_missing_term=with_missing_term)
    as_bands(editor.total, column, is_kept=is_kept)
    _hold(editor, column, fixed)


def band_key(formula: Formula, key: object) -> tuple[object, object] | None:
    """A card's band is named by ``(column, band)`` or "column: band". Any other key names a term."""
    if isinstance(key, tuple) and len(key) == 2:
        return key
    if isinstance(key, str) and ": " in key and key not in [term.name for term in formula.terms]:
        column = next((name for name in formula.input_names if key.startswith(f"{name}: ")), key.partition(": ")[0])
        return column, key[len(column) + 2 :]
    return None


def _band_of(bands: Bands, name: object) -> int:
    """A category's band may also be named by any of its levels."""
    column = bands.column
    places = dict(zip(column.levels, bands.by_code.tolist(), strict=False))
    places |= {own: at for at, own in enumerate(bands.names)}
    if column.kind == "category":
        places[MISSING_LEVEL] = int(bands.by_code[-2])
    band = places[require_among("fix", name, places, f"band of {column.name!r}")]
    if column.kind == "category" and band == len(bands.names) - 1:
        raise ValueError(f"fix cannot set the points of unknown levels of {column.name!r}, which are its mean points.")
    return band


def fix_bands(editor: Editor, values: Mapping[tuple[object, object], object], max_points: int | None) -> None:
    """Give bands these points, as the card shows them. All other bands keep theirs."""
    questions = {question.bands.column.name: question for question in Card(editor.formula).questions}
    # Each column shows its share of the intercept on top of its terms.
    bases = {name: own.points[0] - _points_of(editor, own.bands.column)[1][0] for name, own in questions.items()}
    for (name, band_name), value in values.items():
        bands, shown = questions[require_among("fix", name, questions, "column of the card")]
        column, band = bands.column, _band_of(bands, band_name)
        (wanted,) = checked_coefficients(band_name, value, 1, are_points=True)
        if max_points is not None and not 0 <= wanted <= max_points:
            raise ValueError(f"fix must give from 0 to {max_points} points for {band_name!r}; got {value!r}.")
        is_unknown, fixed = band == len(bands.names) - 1, _fixed_names(editor, column)
        shown[band] = wanted
        with_missing_term = is_unknown or _has_missing_term(editor, column)
        _write(editor, bands, shown - bases[column.name], with_missing_term=with_missing_term)
        _hold(editor, column, {*fixed, (Missing(column) if is_unknown else _band_factor(bands, band, 0.0)).name})
        editor.changes.append(f"Fixed the points of {column.name}: {bands.names[band]} at {wanted:g}.")
