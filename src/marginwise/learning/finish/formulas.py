"""From the chosen model on the binned table to a `Formula` with round coefficients, on all rows and on each draw."""

from dataclasses import dataclass, replace

import numpy as np

from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.formula import Formula, Log, Term
from marginwise.learning.finish.all_rows import Partition, refitted_on_all_rows
from marginwise.learning.finish.card_terms import card_sum
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.profiles import with_profiles
from marginwise.learning.finish.refining import has_rows_to_spare, refined
from marginwise.learning.finish.tidying import tidied, with_whole_effects_of_missing
from marginwise.learning.prepare import Problem
from marginwise.learning.shorten.frontier import Frontier
from marginwise.learning.targets.base import Linked, Target
from marginwise.learning.terms.conversion import factors_of
from marginwise.support.arrays import Floats, Ints
from marginwise.support.parallel import run_all
from marginwise.support.sampling import at_most
from marginwise.tables.frames import encode

#: A formula is finished on a sample of about this many of its training rows.
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Finished:
    """The formulas still have the Bayes rule for plain errors, or no intervals."""

    frontier: Frontier
    formula: Formula
    table: Floats  # the encoded one of its inputs, for all the examples
    by_draw: list[Formula]  # the counterparts, which have no profiles


def _from_the_middle(coefs: Floats) -> Floats:
    """Only differences between the scores matter, so one score of each term can have 0."""
    return np.asarray(coefs - np.quantile(coefs, 0.5, axis=-1, keepdims=True, method="lower"))


def _rounded(draft: Draft, linked: Linked, target: Target, own: Partition, decimals: int) -> Draft:
    """On the formula's scale. The intercepts come last, and are the best for the rounded coefficients on these rows."""
    coefs = linked.unit * draft.coefs
    if linked.is_relative:
        coefs = _from_the_middle(coefs)
    coefs[1:] = coefs[1:].round(decimals)
    if linked.is_refittable:
        scores = replace(draft, coefs=coefs / linked.unit).scores(own.table)
        coefs[0] += linked.unit * target.best_intercepts(scores, own.rows)
    else:
        coefs[0] += (linked.unit * draft.coefs[1:] - coefs[1:]).T @ (draft.features(own.table)[1:] @ own.rows.shares)
    intercepts = linked.origin + (_from_the_middle(coefs[0]) if linked.is_relative else coefs[0])
    is_exact = not draft.terms and linked.classes.size  # The intercepts alone give the exact class shares.
    coefs[0] = intercepts if is_exact else intercepts.round(decimals)
    if isinstance(linked.link, Log):  # It is shown as the prediction that the terms multiply.
        coefs[0] = np.log(float(f"{np.exp(intercepts.item()):.{decimals + 2}g}"))
    return replace(draft, coefs=coefs + 0.0)


def _remaining(draft: Draft, must_stay: list[str]) -> Ints:
    """The terms that rounding has left a coefficient. A kept column stays even with none, which says as much."""
    remains = np.asarray(draft.coefs[1:].any(axis=1))
    for name in must_stay:
        own = [at for at, term in enumerate(draft.terms) if term.columns == (name,)]
        remains[own[:1]] |= not remains[own].any()
    return np.flatnonzero(remains)


def _formula(
    problem: Problem, target: Target, draft: Draft, linked: Linked, sample: Partition, own: Partition
) -> Formula:
    """For a draft that is on the formula's scale. The ``sample`` is of its ``own`` rows."""
    values = draft.features(sample.table)[1:]
    means = values @ sample.rows.shares
    deviations = np.sqrt((values - means[:, None]) ** 2 @ sample.rows.shares)
    kept = _remaining(draft, problem.options.constraints.kept)
    is_used = own.rows.weights > 0
    n_rows = draft.rows_of_terms(own.table if is_used.all() else own.table[is_used]).tolist()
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


def _finished(frontier: Frontier, draw: int | None) -> Formula:
    problem, task = frontier.path.problem, 0 if draw is None else draw + 1
    training, options, model = (
        problem.training,
        problem.options,
        [frontier.models, *frontier.by_draw][task][frontier.chosen],
    )
    (fit,), rows = model.fits, training.rows_of(draw)
    dictionary = frontier.dictionary.for_terms_of(fit.groupings)
    read, places = model.columns(dictionary), at_most(np.flatnonzero(rows.weights > 0), _SAMPLE_ROWS)
    inputs, factors = [training.columns[at] for at in read], factors_of(dictionary, fit.terms)
    sample = own = Partition(np.asfortranarray(training.table[np.ix_(places, read)]), rows.take(places))
    if draw is None and places.size < np.count_nonzero(training.examples.rows.weights):
        own = Partition(encode(training.examples.frame, inputs), training.examples.rows)
    linked = model.target.link(fit.coefs, fit.intercepts, model.calibration)
    if options.scale is not None:  # Whole points are coarser than what more rows could add.
        total, points = card_sum(fit, factors, options.constraints.kept, options.scale, positive=int(linked.unit > 0))
        return _formula(problem, model.target, total.draft(inputs), linked._replace(link=points), sample, own)

    draft = Draft(inputs, list(map(Term, factors)), np.vstack([linked.intercepts, linked.coefs]))
    draft = tidied(draft, sample.table, sample.rows.shares, options.constraints.monotone)
    if frontier.references is not None and linked.is_refittable and has_rows_to_spare(draft, sample.table):
        draft = refined(frontier, frontier.references[task], draft, sample, places)
    scores = draft.scores(sample.table)
    if draw is None and training.is_sample:
        target, signs = model.target.near(scores, sample.rows), draft.signs(options.constraints.monotone)
        draft = refitted_on_all_rows(draft, target, signs, sample, own)
    # An l1 fit has many small coefficients.
    decimals = model.target.decimals(scores, sample.rows) + (0 if options.is_shortened else 2)
    draft = _rounded(with_whole_effects_of_missing(draft), linked, model.target, own, decimals)
    return _formula(problem, model.target, draft, linked, sample, own)


def count_inputs(frontier: Frontier) -> int:
    return len(_finished(frontier, None).inputs)


def finish(frontier: Frontier) -> Finished:
    problem, training = frontier.path.problem, frontier.path.problem.training
    formula, *by_draw = run_all(_finished, [(frontier, draw) for draw in training.draws], problem.n_jobs, local=True)
    table = training.all_inputs_of(formula)
    return Finished(frontier, with_profiles(formula, table, training.examples.rows), table, by_draw)
