"""From the chosen model on the binned table to a `Formula` with round coefficients, on all rows and on each draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.formula import Formula, Link, Log, Term
from marginwise.learning.finish.card_terms import card_sum
from marginwise.learning.finish.class_ties import from_the_middle, with_ties
from marginwise.learning.finish.drafts import Draft, Sample, sides_of
from marginwise.learning.finish.orientation import oriented
from marginwise.learning.finish.profiles import with_profiles
from marginwise.learning.finish.refining import has_rows_to_spare, refined
from marginwise.learning.finish.tidying import tidied, with_plain_steps, with_whole_effects_of_missing
from marginwise.learning.prepare import Problem
from marginwise.learning.reference.model import Model
from marginwise.learning.shorten.frontier import Frontier
from marginwise.learning.targets.base import Linked, Target
from marginwise.learning.terms.conversion import factors_of
from marginwise.support.arrays import Floats, Ints
from marginwise.support.parallel import run_all
from marginwise.support.sampling import at_most
from marginwise.tables.columns import Column

#: A fold's formula is finished on a sample of about this many of its training rows.
_SAMPLE_ROWS = 50_000


class AllRows(NamedTuple):
    """What a tall table adds to its sample."""

    #: For a draft with the intercepts that suit the sample, those that suit all rows.
    intercepts: Callable[[Draft], Floats]
    rows_of_terms: Callable[[Draft], Ints]
    #: One more pass: the sum of a function of the blocks of some columns.
    sum: Callable[[list[Column], Callable[[Sample], Any]], Any]


@dataclass(frozen=True)
class Drafted:
    frontier: Frontier
    drafts: list[Draft]  # of the chosen model, on all rows and then on each draw
    all_rows: AllRows | None = None


@dataclass(frozen=True)
class Finished:
    """The formulas still have the Bayes rule for plain errors, or no intervals."""

    frontier: Frontier
    formula: Formula
    table: Floats  # the encoded one of its inputs, for all the examples
    by_draw: list[Formula]  # the counterparts, which have no profiles
    all_rows: AllRows | None = None


def rounded_intercepts(intercepts: Floats, link: Link, decimals: int) -> Floats:
    if isinstance(link, Log):  # It is shown as the prediction that the terms multiply.
        return np.log([float(f"{np.exp(intercepts.item()):.{decimals + 2}g}")])
    return intercepts.round(decimals) + 0.0


def _rounded(
    draft: Draft, linked: Linked, target: Target, own: Sample, decimals: int, all_rows: AllRows | None
) -> Draft:
    """On the formula's scale. The intercepts come last, and are the best for the rounded coefficients."""
    coefs = linked.unit * draft.coefs
    if linked.is_relative:
        coefs = from_the_middle(coefs)
    coefs[1:] = coefs[1:].round(decimals)
    if linked.is_refittable:
        scores = replace(draft, coefs=coefs / linked.unit).scores(own.table)
        coefs[0] += linked.unit * target.best_intercepts(scores, own.rows)
        if all_rows is not None:
            coefs[0] = linked.unit * all_rows.intercepts(replace(draft, coefs=coefs / linked.unit))
    else:
        coefs[0] += (linked.unit * draft.coefs[1:] - coefs[1:]).T @ (draft.features(own.table)[1:] @ own.rows.shares)
    intercepts = linked.origin + (from_the_middle(coefs[0]) if linked.is_relative else coefs[0])
    is_exact = not draft.terms and linked.classes.size  # The intercepts alone give the exact class shares.
    coefs[0] = intercepts if is_exact else rounded_intercepts(intercepts, linked.link, decimals)
    return replace(draft, coefs=coefs + 0.0)


def _remaining(draft: Draft, must_stay: list[str]) -> Ints:
    """The terms that rounding has left a coefficient. A kept column stays even with none, which says as much."""
    remains = np.asarray(draft.coefs[1:].any(axis=1))
    for name in must_stay:
        own = [at for at, term in enumerate(draft.terms) if term.columns == (name,)]
        remains[own[:1]] |= not remains[own].any()
    return np.flatnonzero(remains)


def _formula(
    problem: Problem, target: Target, draft: Draft, linked: Linked, own: Sample, all_rows: AllRows | None
) -> Formula:
    """For a draft that is on the formula's scale, and its ``own`` rows."""
    values = draft.features(own.table)[1:]
    means = values @ own.rows.shares
    deviations = np.sqrt((values - means[:, None]) ** 2 @ own.rows.shares)
    kept = _remaining(draft, problem.options.constraints.kept)
    n_rows = (sides_of(values).min(axis=0) if all_rows is None else all_rows.rows_of_terms(draft)).tolist()
    terms = tuple(Term(draft.terms[at].factors, float(means[at]), float(deviations[at]), n_rows[at]) for at in kept)
    names = {name for term in terms for name in term.columns}
    return Formula(
        classes=linked.classes,
        header=problem.training.examples.header,
        inputs=tuple(column for column in draft.inputs if column.name in names),
        profiles=(),
        terms=terms,
        coefficients=draft.coefs[1 + kept],
        intercepts=draft.coefs[0],
        link=target.fitted_link(linked.link, draft.scores(own.table), own.rows),
        rule=Rule(Costs(1.0 - np.eye(linked.classes.size))),
        margin_rule=linked.margin_rule,
    )


def _chosen(frontier: Frontier, draw: int | None) -> Model:
    return (frontier.models if draw is None else frontier.by_draw[draw])[frontier.chosen]


def _sample(problem: Problem, draw: int | None, inputs: list[Column]) -> tuple[Sample, Ints]:
    """A draw's training rows, and their places. The rare rows of a tall table's sample all stay."""
    training, rows = problem.training, problem.training.rows_of(draw)
    places = np.flatnonzero(rows.weights > 0)
    if draw is not None and training.examples.origin is None:
        places = at_most(places, _SAMPLE_ROWS)
    return Sample(training.table_of(inputs, places), rows.take(places)), places


def _draft(frontier: Frontier, draw: int | None) -> Draft:
    """A card's conditions stay as they are."""
    problem, model = frontier.path.problem, _chosen(frontier, draw)
    (fit,), options = model.fits, problem.options
    dictionary = frontier.dictionary.for_terms_of(fit.groupings)
    inputs = [problem.training.columns[at] for at in model.columns(dictionary)]
    linked = model.target.link(fit.coefs, fit.intercepts, model.calibration)
    draft = Draft(
        inputs, list(map(Term, factors_of(dictionary, fit.terms))), np.vstack([linked.intercepts, linked.coefs])
    )
    if options.scale is not None:
        return draft
    sample, places = _sample(problem, draw, inputs)
    draft = tidied(draft, sample.table, sample.rows.shares, options.constraints.monotone)
    if frontier.references is not None and linked.is_refittable and has_rows_to_spare(draft, sample.table):
        draft = refined(
            frontier, frontier.references[0 if draw is None else draw + 1], draft, sample, places, is_shown=draw is None
        )
    if options.is_shortened and draw is None:
        draft = oriented(draft, sample, options.constraints.monotone, dictionary.least_rows)
    if options.is_shortened:
        is_whole = np.asarray(~(np.floor(sample.table) < sample.table).any(axis=0))
        draft = with_plain_steps(draft, [column.name for column, own in zip(inputs, is_whole, strict=True) if own])
    if draw is None and problem.training.examples.origin is not None:  # All rows will price terms beside this one.
        intercepts = draft.coefs[0] + model.target.best_intercepts(draft.scores(sample.table), sample.rows)
        draft = replace(draft, coefs=np.vstack([intercepts, draft.coefs[1:]]))
    return with_whole_effects_of_missing(draft)


def _finished(frontier: Frontier, draw: int | None, draft: Draft, all_rows: AllRows | None) -> Formula:
    problem, model = frontier.path.problem, _chosen(frontier, draw)
    (fit,), options, (own, _) = model.fits, problem.options, _sample(problem, draw, draft.inputs)
    linked = model.target.link(fit.coefs, fit.intercepts, model.calibration)
    if options.scale is not None:
        if all_rows is None:  # Otherwise they have set the intercept already.
            shift = model.target.best_intercepts(draft.scores(own.table), own.rows)
            fit = fit._replace(intercepts=fit.intercepts + shift)
        factors = [term.factors for term in draft.terms]
        total, points = card_sum(fit, factors, options.constraints.kept, options.scale, positive=int(linked.unit > 0))
        return _formula(problem, model.target, total.draft(draft.inputs), linked._replace(link=points), own, all_rows)
    if linked.is_relative and options.is_shortened:
        loss, n_rows = model.target.smooth_loss(own.rows), problem.training.examples.n_all_rows
        draft = replace(draft, coefs=with_ties(from_the_middle(draft.coefs), draft.features(own.table), loss, n_rows))
    # An l1 fit has many small coefficients.
    decimals = model.target.decimals(draft.scores(own.table), own.rows) + (0 if options.is_shortened else 2)
    return _formula(
        problem, model.target, _rounded(draft, linked, model.target, own, decimals, all_rows), linked, own, all_rows
    )


def count_inputs(frontier: Frontier) -> int:
    return len(_finished(frontier, None, _draft(frontier, None), None).inputs)


def draft_all(frontier: Frontier) -> Drafted:
    problem = frontier.path.problem
    tasks = [(frontier, draw) for draw in problem.training.draws]
    return Drafted(frontier, run_all(_draft, tasks, problem.n_jobs, "Moving the knots", local=True))


def finish(drafted: Drafted) -> Finished:
    frontier, (draft, *of_draws) = drafted.frontier, drafted.drafts
    training = frontier.path.problem.training
    formula = _finished(frontier, None, draft, drafted.all_rows)
    by_draw = [_finished(frontier, draw, own, None) for draw, own in enumerate(of_draws)]
    table = training.table_of(formula.inputs)
    return Finished(frontier, with_profiles(formula, table, training.rows), table, by_draw, drafted.all_rows)
