"""A card's points as it shows them, which on a credit scale include each column's share of the intercept."""

from collections.abc import Mapping
from dataclasses import replace

from marginwise.formula import Formula, Missing
from marginwise.formula.cards import Bands, Card
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.learning.revise.bench import Bench, Changed, formula_of, names_of
from marginwise.learning.revise.cards import band_factor, fixed_names, has_missing_term, hold, points_of, write
from marginwise.learning.revise.editing import Editor, checked_coefficients
from marginwise.learning.revise.monotone import require_monotone
from marginwise.support.names import require_among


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


def _fix_bands(editor: Editor, values: Mapping[tuple[object, object], object], max_points: int | None) -> None:
    """Give bands these points, as the card shows them. All other bands keep theirs."""
    questions = {question.bands.column.name: question for question in Card(editor.formula).questions}
    # Each column shows its share of the intercept on top of its terms.
    bases = {name: own.points[0] - points_of(editor, own.bands.column)[1][0] for name, own in questions.items()}
    for (name, band_name), value in values.items():
        bands, shown = questions[require_among("fix", name, questions, "column of the scorecard")]
        column, band = bands.column, _band_of(bands, band_name)
        (wanted,) = checked_coefficients(band_name, value, 1, are_points=True)
        if max_points is not None and not 0 <= wanted <= max_points:
            raise ValueError(f"fix must give from 0 to {max_points} points for {band_name!r}; got {value!r}.")
        is_unknown, fixed = band == len(bands.names) - 1, fixed_names(editor, column)
        shown[band] = wanted
        with_missing_term = is_unknown or has_missing_term(editor, column)
        write(editor, bands, shown - bases[column.name], with_missing_term=with_missing_term)
        hold(editor, column, {*fixed, (Missing(column) if is_unknown else band_factor(bands, band, 0.0)).name})
        editor.changes.append(f"Fixed the points of {column.name}: {bands.names[band]} at {wanted:g}.")


def _with_shares_of(old: Formula, new: Formula) -> Formula:
    """For two cards with the same inputs and intercept.

    The points that are left over go to the most important columns. If those would be others, the old importances stay.
    """
    left_over = round(new.intercepts.item()) % max(len(new.inputs), 1)
    before, after = (set(own.importances.index[:left_over]) for own in (old, new))
    return new if before == after else replace(new, profiles=old.profiles)


def _editor_of(changed: Changed, bench: Bench) -> Editor:
    return Editor.of(changed.formula, bench.table_of(changed.formula), bench.rows.weights, changed.fixed)


def with_fixed_bands(changed: Changed, bench: Bench, values: Mapping[tuple[object, object], object]) -> Changed:
    editor = _editor_of(changed, bench)
    _fix_bands(editor, values, bench.scoring.max_points)
    require_monotone(editor, bench.directions)
    formula = _with_shares_of(changed.formula, formula_of(editor, bench))
    return changed._replace(formula=formula, sentences=changed.sentences + editor.changes, fixed=names_of(editor.fixed))


def with_other_columns_as_shown(changed: Changed, bench: Bench) -> Changed:
    """An edited column takes the whole change of the intercept, so that no other band's points move.

    That cannot be if a column was dropped, or if each edited one has a coefficient that was fixed.
    """
    old, new, editor = bench.formula, changed.formula, _editor_of(changed, bench)
    names = {name for term in set(old.terms) ^ set(new.terms) for name in term.columns}
    edited = [column for column in new.inputs if column.name in names and not fixed_names(editor, column)]
    if new.inputs != old.inputs or not edited:
        return changed
    if shift := (new.intercepts - old.intercepts).item():
        bands, points = points_of(editor, edited[0])
        write(editor, bands, points.round() + shift, with_missing_term=has_missing_term(editor, edited[0]))
        editor.total.intercepts = old.intercepts
        new = formula_of(editor, bench)
    fitted = changed.fitted | {term.name for term in set(new.terms) - set(changed.formula.terms)}
    return changed._replace(formula=_with_shares_of(old, new), fitted=fitted)
