"""The drafts after the review: with the terms that they lacked, and the coefficients of all rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from marginwise.formula import Term
from marginwise.formula.terms import term_values
from marginwise.learning import tuning
from marginwise.learning.data.tall import TallTable
from marginwise.learning.finish.drafts import Draft, Sample, sides_of
from marginwise.learning.finish.formulas import AllRows, Drafted
from marginwise.learning.finish.tidying import tidied, with_whole_effects_of_missing
from marginwise.learning.prepare import Problem
from marginwise.learning.shorten.cards import conditions_of
from marginwise.learning.shorten.points import points_at_any_unit, points_at_unit
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.tall.choice import nats_by_blocks
from marginwise.learning.tall.passes import over_all_rows
from marginwise.learning.tall.refitting import Refitted, Refitter
from marginwise.learning.tall.review import Review, inputs_for
from marginwise.learning.targets.base import Target
from marginwise.support.arrays import Ints


def _sample_of(problem: Problem, draft: Draft, draw: int | None) -> tuple[Sample, Ints]:
    """The rows that a draw learns from, and their blocks."""
    training, rows = problem.training, problem.training.rows_of(draw)
    used = np.flatnonzero(rows.weights > 0)
    return Sample(training.table_of(draft.inputs, used), rows.take(used)), training.plan.blocks[used]


def _with_terms(problem: Problem, target: Target, draft: Draft, terms: list[Term], draw: int | None) -> Draft:
    """These terms in place of its own, fitted on the sample."""
    known = dict(zip(draft.terms, draft.coefs[1:], strict=True))
    start = np.vstack([draft.coefs[0], *(known.get(term, 0 * draft.coefs[0]) for term in terms)])
    draft = Draft(inputs_for(terms, problem.training.columns), terms, start)
    (table, rows), _ = _sample_of(problem, draft, draw)
    monotone, n_rows = problem.options.constraints.monotone, problem.training.examples.n_all_rows
    signs = draft.signs(monotone) if monotone else None
    coefs = refit(target.smooth_loss(rows), draft.features(table), start, signs, n_rows, 1e-3 / n_rows).coefs
    return with_whole_effects_of_missing(tidied(replace(draft, coefs=coefs), table, rows.shares, monotone))


def _amended_on_draw(problem: Problem, review: Review, draft: Draft, draw: int) -> Draft:
    """A draw's formula gets only those of the terms that its own rows speak for."""
    wider = replace(draft, inputs=inputs_for([*draft.terms, *review.lacking], problem.training.columns))
    (table, rows), blocks = _sample_of(problem, wider, draw)
    features, values = wider.features(table), term_values(review.lacking, wider.inputs, table)
    nats = nats_by_blocks(values, features, review.target.smooth_loss(rows).expand(draft.coefs.T @ features), blocks)
    new = [term for term, own in zip(review.lacking, nats, strict=True) if own > tuning.FOLD_NATS]
    new = [term for term in new if term not in draft.terms]
    return _with_terms(problem, review.target, draft, [*draft.terms, *new], draw) if new else draft


def _refitter(table: TallTable, problem: Problem, target: Target, draft: Draft) -> Refitter:
    return Refitter(table, target, _sample_of(problem, draft, None)[0], dict(problem.options.constraints.monotone))


def _all_rows(refitter: Refitter, refitted: Refitted) -> AllRows:
    table, (draft, sums) = refitter.table, refitted

    def rows_of_terms(final: Draft) -> Ints:
        """Only a card's terms have changed since the last pass, and take one more."""
        if final.terms == draft.terms:
            return np.asarray(sums.sides.min(axis=0))
        sides = over_all_rows(table, final.inputs, lambda block: sides_of(final.features(block.table)[1:]), "Counting")
        return np.asarray(sides.min(axis=0))

    return AllRows(
        partial(refitter.intercepts, draft),
        rows_of_terms,
        lambda columns, function: over_all_rows(table, columns, function, "Counting"),
    )


def amended(table: TallTable, drafted: Drafted, review: Review, most_passes: int) -> Drafted:
    problem, (draft, *by_draw) = drafted.frontier.path.problem, drafted.drafts
    is_changed = bool(review.lacking or review.by_chance)
    if is_changed:
        terms = [term for term in draft.terms if term not in review.by_chance] + review.lacking
        draft = _with_terms(problem, review.target, draft, terms, None)
    if review.lacking:
        by_draw = [_amended_on_draw(problem, review, own, draw) for draw, own in enumerate(by_draw)]
    refitter = _refitter(table, problem, review.target, draft)
    refitted = refitter.refitted(draft, most_passes, None if is_changed else review.sums)
    return replace(drafted, drafts=[refitted.draft, *by_draw], all_rows=_all_rows(refitter, refitted))


def with_points_of_all_rows(table: TallTable, drafted: Drafted, most_passes: int) -> Drafted:
    """A card's bands are too wide for the sample to miss one. Their coefficients are refitted, and rounded again."""
    frontier, draft = drafted.frontier, drafted.drafts[0]
    problem, model = frontier.path.problem, frontier.models[frontier.chosen]
    (fit,), scale, sample = model.fits, problem.options.scale, _sample_of(problem, draft, None)[0]
    assert scale is not None
    refitter = _refitter(table, problem, model.target.near(draft.scores(sample.table), sample.rows), draft)
    refitted = refitter.refitted(draft, most_passes)
    intercepts, coefs, unit = refitted.draft.coefs[0], refitted.draft.coefs[1:, 0], fit.unit
    points = np.zeros(0)
    if draft.terms:
        values, curvature = draft.features(sample.table)[1:], refitter.expansion(refitted.draft).curvature[0]
        means = values @ curvature / curvature.sum()
        hessian = np.atleast_2d(np.cov(values, aweights=curvature, ddof=0))
        conditions = conditions_of(frontier.dictionary.for_terms_of(fit.groupings), fit.terms, scale)
        if scale.max_points is None:
            points = points_at_unit(hessian, coefs, conditions, unit)
        else:
            (points, unit), *_ = points_at_any_unit(hessian, coefs, conditions) or [(np.zeros(coefs.size), 1.0)]
        intercepts = intercepts + means @ (coefs - unit * points)
    fit = fit._replace(coefs=(unit * points)[:, None], intercepts=intercepts, unit=unit)
    models = [replace(model, fits=[fit]) if at == frontier.chosen else own for at, own in enumerate(frontier.models)]
    return Drafted(replace(frontier, models=models), drafted.drafts, _all_rows(refitter, refitted))
