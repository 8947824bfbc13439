"""From a formula and what the user asks of it to the changed formula. Nothing else in it moves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from marginwise.formula.terms import term_values
from marginwise.learning.finish.class_ties import from_the_middle
from marginwise.learning.finish.drafts import Sample, sides_of
from marginwise.learning.revise import cards, levels
from marginwise.learning.revise.bench import Bench, Changed, formula_of, names_of
from marginwise.learning.revise.cuts import move_knots
from marginwise.learning.revise.editing import Editor, drop, fix
from marginwise.learning.revise.merging import merge_levels
from marginwise.learning.revise.monotone import require_monotone
from marginwise.learning.revise.scoring import Offset, best_coefs
from marginwise.learning.revise.shown_points import band_key, with_fixed_bands, with_other_columns_as_shown
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats
from marginwise.tables.disclosure import LEAST_ROWS


@dataclass(frozen=True)
class Edits:
    drop: Collection[object]
    knots: Mapping[object, object]
    merge: Mapping[object, object]
    fix: Mapping[object, object]
    refit: bool


def _free_all(editor: Editor, bench: Bench) -> None:
    """But for the terms that were fixed, and those of which these rows say too little."""
    draft = editor.draft()
    rare = [term for term in draft.terms if term.factors not in editor.free]
    for table in bench.sample.table, bench.table:  # The sample clears most of them.
        n_rows = sides_of(term_values(rare, draft.inputs, table)).min(axis=0)
        rare = [term for term, own in zip(rare, n_rows, strict=True) if own < LEAST_ROWS]
    editor.free |= set(editor.total.terms) - editor.fixed - {term.factors for term in rare}
    held = [term.name for term in draft.terms if term.factors not in editor.free]
    editor.changes.append(f"Refitted the coefficients{', but for those of ' * bool(held)}{' and '.join(held)}.")


def _fit_free_terms(editor: Editor, bench: Bench, old_scores: Floats, decimals: int) -> None:
    """The other terms are an offset. ``old_scores`` are the target's on the sample, of the formula as it was."""
    scoring, rows, draft = bench.scoring, bench.rows, editor.draft()
    unit, features = scoring.unit(bench.formula), draft.features(bench.table)
    is_free = np.array([True, *(term.factors in editor.free for term in draft.terms)])
    coefs = draft.coefs / unit
    coefs[0] += old_scores @ bench.sample.rows.shares - coefs.T @ (features @ rows.shares)
    own_loss = scoring.loss(bench.formula, lambda: scoring.scores(bench.formula, bench.table), rows)
    loss = Offset(own_loss, coefs[~is_free].T @ features[~is_free])
    monotone, signs = scoring.options.constraints.monotone, None
    if monotone and not bench.formula.is_card:  # The signs of bands say nothing of their order.
        signs = Signs(*(bounds[is_free] for bounds in draft.signs(monotone)))
    fitted = unit * best_coefs(loss, features if is_free.all() else features[is_free], coefs[is_free], signs, rows)[1:]
    if scoring.linked.is_relative and bench.formula.intercepts.size > 1:
        fitted = from_the_middle(fitted)
    free = [term.factors for term in draft.terms if term.factors in editor.free]
    editor.total.terms.update(zip(free, fitted if bench.formula.is_card else fitted.round(decimals) + 0.0, strict=True))


def _rewrite_card(editor: Editor, bench: Bench) -> None:
    """The columns whose terms have changed get integer points again."""
    formula, scoring = bench.formula, bench.scoring
    before = dict(zip((term.factors for term in formula.terms), formula.coefficients[:, 0], strict=True))
    after = {factors: coefs.item() for factors, coefs in editor.total.terms.items()}
    changed = {factors[0].column.name for factors, _ in before.items() ^ after.items()}
    for name, column in editor.columns().items():
        if name in changed:
            is_kept = name in scoring.options.constraints.kept
            cards.rewrite(editor, column, bench.directions.get(name, 0), scoring.max_points, is_kept=is_kept)
    if scoring.max_points is not None:
        editor.total.intercepts = np.zeros(1)


def _with_edited_terms(bench: Bench, edits: Edits) -> Changed:
    old, scoring, rows = bench.formula, bench.scoring, bench.rows
    editor = Editor.of(old, bench.table, rows.weights, bench.fixed)
    drop(editor, edits.drop)
    for name, knots in edits.knots.items():
        move_knots(editor, name, knots)
    for name, groups in edits.merge.items():
        merge_levels(editor, name, groups, is_monotone=name in bench.directions)
    fix(editor, edits.fix, are_points=old.is_card)
    if edits.refit:
        _free_all(editor, bench)
    if not editor.changes:
        return Changed(old, [], set(), set(bench.fixed))

    scores = scoring.scores(old, bench.sample.table)
    decimals, fitted = scoring.decimals(scores, bench.sample.rows), names_of(editor.free)
    if editor.free:
        _fit_free_terms(editor, bench, scores, decimals)
    if old.is_card:
        if edits.refit and scoring.max_points and not editor.fixed:  # A point may come to be worth more.
            stretch = max(cards.widest_column(editor) / scoring.max_points, 1.0)
            editor.total.terms = {factors: coefs / stretch for factors, coefs in editor.total.terms.items()}
        columns = {factors[0].column.name for factors in editor.free}
        _rewrite_card(editor, bench)
        fitted = names_of([own for own in editor.total.terms if own[0].column.name in columns])
    require_monotone(editor, bench.directions)

    new = formula_of(editor, bench)
    new = levels.with_level_of(scores, scoring, new, Sample(bench.sample_of(new), bench.sample.rows), decimals)
    if edits.refit:
        table = bench.table_of(new)
        new = levels.with_best_link(scoring, new, table, rows) or new
        new = levels.with_best_level(scoring, new, table, rows, decimals)
    return Changed(new, editor.changes, fitted, names_of(editor.fixed), edits.refit)


def edited(bench: Bench, edits: Edits) -> Changed:
    """A card's bands are fixed last, since their points as shown depend on all the rest."""
    keys = {key: band_key(bench.formula, key) if bench.formula.is_card else None for key in edits.fix}
    of_terms = {key: value for key, value in edits.fix.items() if keys[key] is None}
    of_bands = {band: edits.fix[key] for key, band in keys.items() if band is not None}
    changed = _with_edited_terms(bench, replace(edits, fix=of_terms))
    if bench.formula.is_card and bench.scoring.max_points is None and not edits.refit:
        changed = with_other_columns_as_shown(changed, bench)
    return with_fixed_bands(changed, bench, of_bands) if of_bands else changed


def recalibrated(bench: Bench, *, with_slope: bool) -> Changed:
    formula, scoring, table, rows = bench.formula, bench.scoring, bench.table, bench.rows
    decimals = levels.fine_decimals(formula)
    sentences = ["Recalibrated the intercept."]
    if with_slope:
        slope = levels.best_slope(scoring, formula, table, rows)
        sentences = [f"Recalibrated the intercept and the slope, with a slope of {slope:.3g}."]
        if linked := levels.with_best_link(scoring, formula, table, rows):
            formula = linked
        else:
            editor = Editor.of(formula, table, rows.weights, bench.fixed)
            editor.total.terms = {
                own: (slope * coefs).round(decimals) + 0.0 for own, coefs in editor.total.terms.items()
            }
            if formula.is_card:
                _rewrite_card(editor, bench)
            formula = formula_of(editor, bench)
    formula = levels.with_best_level(scoring, formula, bench.table_of(formula), rows, decimals)
    return Changed(formula, sentences, set(), set(bench.fixed), is_level_fitted=True)
