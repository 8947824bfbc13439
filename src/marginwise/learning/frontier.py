"""Models of every size, on all rows and on each draw, from the reference that the search chose.

Each draw repeats the shortening from its own fit alone, so its held-out rows judge all of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.card_shortening import CardShortening
from marginwise.learning.descents import Descent, race
from marginwise.learning.dictionary import Dictionary, Fit, first_of_each, single_terms
from marginwise.learning.families import EMPTY_ALPHA, Family
from marginwise.learning.points import Scale
from marginwise.learning.reference import Model
from marginwise.learning.search import Search
from marginwise.learning.shortening import QUICK, THOROUGH, Effort, Shortening, best_size
from marginwise.learning.subsets import Limits
from marginwise.learning.tasks import run_on, without_rows
from marginwise.support.arrays import Floats
from marginwise.support.progress import report_progress


@dataclass(frozen=True)
class Frontier:
    dictionary: Dictionary
    models: list[Model]  # on all rows, the shortest first
    by_draw: list[list[Model]]  # for each draw, the counterpart of each of those
    chosen: int
    #: The l1 fit on all rows that the chosen model comes from:
    family: Family
    alpha: float
    gap: float


class _Goal(NamedTuple):
    limits: Limits
    card: tuple[Dictionary, Scale] | None  # its conditions, and its points


def _shortening(dictionary: Dictionary, reference: Model, weights: Floats, goal: _Goal, effort: Effort) -> Shortening:
    task = dictionary, reference, weights, goal.limits, effort
    return Shortening(*task) if goal.card is None else CardShortening(*task, *goal.card)


def _shorten(dictionary: Dictionary, reference: Model, weights: Floats, goal: _Goal) -> tuple[list[Model], int]:
    """A model of each size, and the place of the one chosen."""
    shortening = _shortening(dictionary, reference, weights, goal, THOROUGH)
    frontier = shortening.frontier()
    # The search has found a signal, so the formula has at least one term.
    first = 0 if len(frontier[0].fit.terms) else 1
    chosen = min(max(best_size(frontier), first), len(frontier) - 1)
    frontier[chosen] = shortening.polish(frontier[chosen])
    return [reference.shortened_to(short.fit) for short in frontier], chosen


def _shorten_on_draw(
    dictionary: Dictionary, reference: Model, weights: Floats, goal: _Goal, chosen: int, last: int
) -> list[Model]:
    """The counterparts of those models. They get less care, so if anything the formula looks worse than it is."""
    shortening = _shortening(dictionary, reference, weights, goal, QUICK)
    frontier = shortening.frontier_through(chosen, last)
    chosen = min(chosen, len(frontier) - 1)
    frontier[chosen] = shortening.polish(frontier[chosen])
    frontier += [frontier[-1]] * (last + 1 - len(frontier))
    return [reference.shortened_to(short.fit) for short in frontier]


def _limits(search: Search, loss: float) -> Limits:
    max_terms, n_scores = search.options.max_terms, max(search.present.size - 1, 1)
    n_kept, max_features = search.options.constraints.kept.size, search.options.max_features
    most = max_terms if isinstance(max_terms, int) else n_kept + defaults.MOST_TERMS * n_scores
    return Limits(search.price_of_a_term(loss), most, None if max_features is None else n_kept + max_features)


def _shortened(search: Search, family: Family, at: int) -> Frontier:
    dictionary, scheme, present = family.dictionary, family.setting.scheme, search.present
    family.make_exact(at, 1, search.n_jobs)
    limits, gap = _limits(search, family.losses[at]), family.paths[0][at].gap
    temperature, discount = (1.0, 1.0) if scheme.rejects else search.softening()
    scale = search.options.scale
    offered = dictionary if scale is None else search.dictionary_of("conditions")
    goal = _Goal(limits._replace(price=limits.price / discount), scale and (without_rows(offered), scale))
    # The mean of the fits on all rows and on the draws varies less than any one of them.
    reference = Model([path[at] for path in family.paths], scheme, family.calibrations[at], present, temperature)
    report_progress("Shortening the formula")
    models, chosen = _shorten(dictionary, reference, search.plan.weights, goal)
    tasks = []
    for draw, calibration in enumerate(family.calibrations_without_draws(at), 1):
        own = Model([family.paths[draw][at]], scheme, calibration, present, temperature)
        tasks.append((own, family.tasks[draw].rows.weights, goal, chosen, len(models) - 1))
    by_draw = run_on(dictionary, _shorten_on_draw, tasks, search.n_jobs, "Shortening on the folds")
    return Frontier(offered, models, by_draw, chosen, family, family.alphas[at], gap)


def _with_kept(dictionary: Dictionary, fit: Fit) -> Fit:
    """A kept column that a direction or a hinge has left no coefficient gets a term at 0."""
    read = dictionary.for_terms_of(fit.groupings).columns_of(fit.terms)
    anchors = np.flatnonzero(dictionary.is_anchor & ~np.isin(dictionary.sources, read))
    terms = single_terms(anchors[first_of_each(dictionary.sources[anchors], dictionary.log_ways[anchors].argsort())])
    zeros = np.zeros((len(terms), fit.intercepts.size))
    return fit._replace(terms=np.concatenate([fit.terms, terms]), coefs=np.vstack([fit.coefs, zeros]))


def _as_fitted(search: Search, family: Family, at: int) -> Frontier:
    """The points of the path, one for each size that it passes."""
    # The draws calibrate and judge the fit on all rows, so they must have its very loss.
    family.make_exact(at, len(family.paths) if family.setting.is_softened else 1, search.n_jobs)
    gap = family.paths[0][at].gap
    family.paths[0][at] = _with_kept(family.dictionary, family.paths[0][at])
    by_size = {len(fit.terms): place for place, fit in enumerate(family.paths[0])}
    by_size[len(family.paths[0][at].terms)] = at
    places = [by_size[size] for size in sorted(by_size)]
    calibrations = [[family.calibrations[place], *family.calibrations_without_draws(place)] for place in places]
    models, *by_draw = (
        [
            Model([path[place]], family.setting.scheme, own[draw], search.present)
            for place, own in zip(places, calibrations, strict=True)
        ]
        for draw, path in enumerate(family.paths)
    )
    return Frontier(family.dictionary, models, by_draw, places.index(at), family, family.alphas[at], gap)


def _on_best_columns(search: Search, family: Family, at: int) -> Frontier:
    """The l1 fit again, on just the columns that shortening finds. Each draw finds its own."""
    short = _shortened(search, family, at)
    panels = [models[short.chosen].columns(short.dictionary) for models in (short.models, *short.by_draw)]
    refitted = Family(family.rung, family.setting, family.dictionary, search.labels, search.plan, panels)
    race([Descent(refitted, search.alpha_grid(family.rung), search.n_jobs)])
    return _as_fitted(search, refitted, int(np.argmin(refitted.losses)))


def make_frontier(search: Search) -> Frontier:
    if not search.choice:
        draws = [None, *range(len(search.plan.draws))]
        empty, *by_draw = ([search.empty_model(search.weights_of(draw))] for draw in draws)
        family = search.families[0]
        return Frontier(family.dictionary, empty, by_draw, 0, family, EMPTY_ALPHA, 0.0)
    family, at = search.locate(search.choice)
    if search.options.max_terms is not None:
        return _shortened(search, family, at)
    if search.options.max_features is not None:
        return _on_best_columns(search, family, at)
    return _as_fitted(search, family, at)
