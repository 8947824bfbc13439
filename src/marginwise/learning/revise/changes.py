"""From a formula and what the user asks of it to the changed formula. Nothing else in it moves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Formula, Term
from marginwise.learning.data.rows import Rows
from marginwise.learning.finish.drafts import sides_of
from marginwise.learning.finish.formulas import from_the_middle
from marginwise.learning.finish.profiles import with_importances
from marginwise.learning.revise import cards, levels
from marginwise.learning.revise.cuts import move_knots
from marginwise.learning.revise.editing import Editor, Factors, drop, fix
from marginwise.learning.revise.merging import merge_levels
from marginwise.learning.revise.monotone import require_monotone
from marginwise.learning.revise.scoring import Offset, Scoring, best_coefs
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats
from marginwise.support.text import counted
from marginwise.tables.disclosure import LEAST_ROWS


@dataclass(frozen=True)
class Edits:
    drop: Collection[object]
    knots: Mapping[object, object]
    merge: Mapping[object, object]
    fix: Mapping[object, object]
    refit: bool


class Changed(NamedTuple):
    formula: Formula
    sentences: list[str]
    fitted: set[str]  # the names of the terms whose coefficients came from these rows
    fixed: set[str]  # ... and of those that have been set by hand


@dataclass(frozen=True)
class Bench:
    """A formula, with rows of positive weight to change it on."""

    formula: Formula
    fixed: Collection[str]
    scoring: Scoring
    table: Floats
    rows: Rows

    def table_of(self, formula: Formula) -> Floats:
        """A changed formula reads no other columns."""
        return self.table[:, [self.formula.input_names.index(name) for name in formula.input_names]]

    @property
    def directions(self) -> dict[str, int]:
        """The monotonic constraints, for the formula's own score."""
        sign = 1 if self.scoring.unit(self.formula) > 0 else -1
        return {name: sign * own for name, own in self.scoring.options.constraints.monotone.items()}


def _free_all(editor: Editor) -> None:
    """But for the terms that were fixed, and those of which these rows say too little."""
    draft = editor.draft()
    is_rare = sides_of(draft.features(editor.table)[1:]).min(axis=0) < LEAST_ROWS
    rare = [term for term, own in zip(draft.terms, is_rare, strict=True) if own and term.factors not in editor.free]
    editor.free |= set(editor.total.terms) - editor.fixed - {term.factors for term in rare}
    held = [term.name for term in draft.terms if term.factors not in editor.free]
    editor.changes.append(f"Refitted the coefficients{', but for those of ' * bool(held)}{' and '.join(held)}.")


def _fit_free_terms(editor: Editor, bench: Bench, scores: Floats, decimals: int) -> None:
    """The other terms are an offset. ``scores`` are the target's, of the formula as it was."""
    scoring, rows, draft = bench.scoring, bench.rows, editor.draft()
    unit, features = scoring.unit(bench.formula), draft.features(bench.table)
    is_free = np.array([True, *(term.factors in editor.free for term in draft.terms)])
    coefs = draft.coefs / unit
    coefs[0] += (scores - coefs.T @ features) @ rows.shares
    loss = Offset(scoring.loss(bench.formula, scores, rows), coefs[~is_free].T @ features[~is_free])
    monotone, signs = scoring.options.constraints.monotone, None
    if monotone and not bench.formula.is_card:  # The signs of bands say nothing of their order.
        signs = Signs(*(bounds[is_free] for bounds in draft.signs(monotone)))
    fitted = unit * best_coefs(loss, features[is_free], coefs[is_free], signs, rows)[1:]
    if scoring.linked.is_relative and bench.formula.intercepts.size > 1:
        fitted = from_the_middle(fitted)
    free = [term.factors for term in draft.terms if term.factors in editor.free]
    editor.total.terms.update(zip(free, fitted if bench.formula.is_card else fitted.round(decimals) + 0.0, strict=True))


def _rewrite_card(editor: Editor, bench: Bench) -> None:
    """The columns whose terms have changed get whole points again."""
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


def _formula_of(editor: Editor, rows: Rows) -> Formula:
    """What it says of its training rows stays, wherever that still applies."""
    old, draft = editor.formula, editor.draft()
    known: dict[Factors, Term] = {term.factors: term for term in old.terms}
    new = replace(draft, terms=[term for term in draft.terms if term.factors not in known])
    values = new.features(editor.table)[1:]
    means = values @ rows.shares
    deviations = np.sqrt((values - means[:, None]) ** 2 @ rows.shares)
    for term, mean, deviation, n_rows in zip(new.terms, means, deviations, sides_of(values).min(axis=0), strict=True):
        known[term.factors] = Term(term.factors, float(mean), float(deviation), int(n_rows))
    read = editor.columns()
    places = [at for at, name in enumerate(old.input_names) if name in read]
    formula = replace(
        old,
        inputs=tuple(old.inputs[at] for at in places),
        terms=tuple(known[term.factors] for term in draft.terms),
        coefficients=draft.coefs[1:],
        intercepts=draft.coefs[0],
        profiles=tuple(old.profiles[at] for at in places),
    )
    return with_importances(formula, editor.table[:, places], rows)


def _names(terms: Collection[Factors]) -> set[str]:
    return {Term(factors).name for factors in terms}


def _with_fixed_bands(changed: Changed, bench: Bench, values: Mapping[tuple[object, object], object]) -> Changed:
    editor = Editor.of(changed.formula, bench.table_of(changed.formula), bench.rows.weights, changed.fixed)
    cards.fix_bands(editor, values, bench.scoring.max_points)
    require_monotone(editor, bench.directions)
    # The columns keep their importances, by which the intercept is shared out among them.
    formula = replace(_formula_of(editor, bench.rows), profiles=changed.formula.profiles)
    return Changed(formula, changed.sentences + editor.changes, changed.fitted, _names(editor.fixed))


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
        _free_all(editor)
    if not editor.changes:
        return Changed(old, [], set(), set(bench.fixed))

    scores = scoring.scores(old, bench.table)
    decimals, fitted = scoring.decimals(scores, rows), _names(editor.free)
    if editor.free:
        _fit_free_terms(editor, bench, scores, decimals)
    if old.is_card:
        if edits.refit and scoring.max_points and not editor.fixed:  # A point may come to be worth more.
            stretch = max(cards.widest_column(editor) / scoring.max_points, 1.0)
            editor.total.terms = {factors: coefs / stretch for factors, coefs in editor.total.terms.items()}
        columns = {factors[0].column.name for factors in editor.free}
        _rewrite_card(editor, bench)
        fitted = _names([own for own in editor.total.terms if own[0].column.name in columns])
    require_monotone(editor, bench.directions)

    new = _formula_of(editor, rows)
    table = bench.table_of(new)
    new = levels.with_level_of(old, scoring, new, (bench.table, table), rows, decimals)
    if edits.refit:
        new = levels.with_best_link(scoring, new, table, rows) or new
        new = levels.with_best_level(scoring, new, table, rows, decimals)
    return Changed(new, editor.changes, fitted, _names(editor.fixed))


def edited(bench: Bench, edits: Edits) -> Changed:
    """A card's bands are fixed last, since their points as shown depend on all the rest."""
    keys = {key: cards.band_key(bench.formula, key) if bench.formula.is_card else None for key in edits.fix}
    of_terms = {key: value for key, value in edits.fix.items() if keys[key] is None}
    of_bands = {band: edits.fix[key] for key, band in keys.items() if band is not None}
    changed = _with_edited_terms(bench, replace(edits, fix=of_terms))
    return _with_fixed_bands(changed, bench, of_bands) if of_bands else changed


def recalibrated(bench: Bench, *, with_slope: bool) -> Changed:
    formula, scoring, table, rows = bench.formula, bench.scoring, bench.table, bench.rows
    decimals, what = levels.fine_decimals(formula), f"to {counted(rows.y.size, 'row')}"
    sentences = [f"Recalibrated the level of the predictions {what}."]
    if with_slope:
        slope = levels.best_slope(scoring, formula, table, rows)
        sentences = [f"Recalibrated the level and the slope of the predictions {what}, with a slope of {slope:.3g}."]
        if linked := levels.with_best_link(scoring, formula, table, rows):
            formula = linked
        else:
            editor = Editor.of(formula, table, rows.weights, bench.fixed)
            editor.total.terms = {
                own: (slope * coefs).round(decimals) + 0.0 for own, coefs in editor.total.terms.items()
            }
            if formula.is_card:
                _rewrite_card(editor, bench)
            formula = _formula_of(editor, rows)
    formula = levels.with_best_level(scoring, formula, bench.table_of(formula), rows, decimals)
    return Changed(formula, sentences, set(), set(bench.fixed))
