"""Models of every size, on all rows and on each draw, from the reference that was chosen.

Each draw repeats the shortening from its own fit alone, so its held-out rows judge all of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.options import PointScale
from marginwise.learning.prepare import Problem
from marginwise.learning.reference.candidates import Candidates
from marginwise.learning.reference.cv_path import CvPath
from marginwise.learning.reference.early_stopping import early_stop, started
from marginwise.learning.reference.model import Model
from marginwise.learning.shorten.cards import CardShortening, scale_for
from marginwise.learning.shorten.pool import Limits
from marginwise.learning.shorten.projection import Reference
from marginwise.learning.shorten.search import QUICK, THOROUGH, Shortening, best_place
from marginwise.learning.terms.dictionary import Dictionary, Fit, first_of_each
from marginwise.learning.terms.tasks import run_on, without_rows
from marginwise.learning.terms.terms import Terms
from marginwise.support.progress import report_progress


@dataclass(frozen=True)
class Frontier:
    dictionary: Dictionary
    models: list[Model]  # on all rows, the shortest first
    by_draw: list[list[Model]]  # for each draw, the counterpart of each of those
    chosen: int
    path: CvPath
    at: int | None  # the point of that path that the chosen model comes from, unless it is empty
    #: If the models were shortened: from what, on all rows and then on each draw, and at what price for a mention.
    references: list[Model] | None = None
    price: float = 0.0


#: How many columns the chosen model reads once it is finished.
CountInputs = Callable[[Frontier], int]


class _Card(NamedTuple):
    conditions: Dictionary
    scale: PointScale


class _Shortened(NamedTuple):
    models: list[Model]  # the shortest first
    chosen: int

    @property
    def term_counts(self) -> list[int]:
        return [len(model.fits[0].terms) for model in self.models]


def _shorten(
    dictionary: Dictionary,
    reference: Reference,
    limits: Limits,
    card: _Card | None,
    like: list[int] | None,
    chosen: int,
) -> _Shortened:
    """A model of each size, or for a draw the counterparts of models that have these numbers of terms.

    A draw gets less effort, so if anything the formula looks worse than it is.
    """
    task = dictionary, reference, limits, THOROUGH if like is None else QUICK
    shortening = Shortening(*task) if card is None else CardShortening(*task, *card)
    if like is None:
        frontier = shortening.frontier()
        # A signal has been found, so the formula has at least one term.
        first = 0 if len(frontier[0].fit.terms) else 1
        chosen = min(max(best_place(frontier), first), len(frontier) - 1)
    else:
        own = shortening.frontier([like[chosen], like[-1]])
        places = np.searchsorted([len(short.fit.terms) for short in own], like).clip(max=len(own) - 1)
        frontier = [own[place] for place in places]
        # Its quicker search may need a term more for the same effects, which finishing will merge.
        frontier[chosen] = own[places[chosen] + best_place(own[places[chosen] :])]
    frontier[chosen] = shortening.polish(frontier[chosen])
    return _Shortened([reference.model.shortened_to(short.fit, reference.temperature) for short in frontier], chosen)


def _price(candidates: Candidates) -> float:
    """Of a mention. Without end to the rows, only that of brevity would be left."""
    problem, (path, at) = candidates.problem, candidates.locate(candidates.choice)
    loss, is_capped = path.points[at].loss, isinstance(problem.options.max_terms, int)
    whole, of_brevity = (path.target.price_of_a_mention(loss, n, is_capped=is_capped) for n in (problem.n_rows, np.inf))
    explained = 1 - loss / max(candidates.scores.criterion[0], 1e-300)
    return whole - (1 - tuning.brevity_share(explained, problem.training.examples.n_all_rows)) * of_brevity


def _limits(path: CvPath, price: float) -> Limits:
    """All but that on the columns."""
    problem, max_terms = path.problem, path.problem.options.max_terms
    if isinstance(max_terms, int):
        return Limits(price, max_terms)
    return Limits(price, max_size=problem.training.constraints.kept.size + tuning.MOST_SIZE * path.target.n_scores)


def most_columns(problem: Problem) -> int:
    max_features = problem.options.max_features
    return len(problem.table.columns) if max_features is None else problem.training.constraints.kept.size + max_features


def _shortened(path: CvPath, at: int, price: float, count_inputs: CountInputs | None = None) -> Frontier:
    path = path.certified(at, on_draws=False)
    problem, point, dictionary = path.problem, path.points[at], path.dictionary
    offered, card = dictionary, None
    if problem.options.scale is not None:
        offered, card = problem.conditions, _Card(without_rows(problem.conditions), scale_for(problem))
    limits, temperature = _limits(path, price), 1.0
    # A formula that the user holds short is far from the reference, and only true probabilities calibrate it.
    if problem.options.max_terms == "auto" and card is None:
        temperature = path.target.temperature(problem.crowding)
        # Distances shrink with the log-odds, and where the classes are all but separated with their square.
        limits = limits._replace(price=limits.price / temperature ** (1 + problem.crowding))

    report_progress("Selecting the terms")
    # The mean of the fits on all rows and on the draws varies less than any one of them.
    reference = Reference(Model(point.fits, path.target, point.calibration), problem.training.rows, temperature)
    short = _shorten(dictionary, reference, limits, card, None, 0)
    most = most_columns(problem)
    unlimited = Frontier(offered, short.models, [], short.chosen, path, at, [reference.model], price)
    # Only a limit that binds changes anything, and finishing may yet drop a column.
    if short.models[short.chosen].columns(offered).size > most and (not count_inputs or count_inputs(unlimited) > most):
        limits, reference = _limits(path, price)._replace(max_columns=most), reference._replace(temperature=1.0)
        short = _shorten(dictionary, reference, limits, card, None, 0)

    references = [reference.model, *path.models_of_draws(at)]
    tasks = [
        (Reference(model, task.rows, reference.temperature), limits, card, short.term_counts, short.chosen)
        for model, task in zip(references[1:], path.tasks[1:], strict=True)
    ]
    by_draw = run_on(dictionary, _shorten, tasks, problem.n_jobs, "Selecting the terms on the folds")
    models_by_draw = [own.models for own in by_draw]
    return Frontier(offered, short.models, models_by_draw, short.chosen, path, at, references, price)


def _with_kept(dictionary: Dictionary, fit: Fit) -> Fit:
    """A kept column that a monotonic constraint or a hinge has left no coefficient gets a term at 0."""
    read = dictionary.for_terms_of(fit.groupings).columns_of(fit.terms)
    anchors = np.flatnonzero(dictionary.is_anchor & ~np.isin(dictionary.sources, read))
    terms = Terms.singles(anchors[first_of_each(dictionary.sources[anchors], dictionary.log_ways[anchors].argsort())])
    zeros = np.zeros((len(terms), fit.intercepts.size))
    return fit._replace(terms=Terms.concat([fit.terms, terms]), coefs=np.vstack([fit.coefs, zeros]))


def _as_fitted(path: CvPath, at: int) -> Frontier:
    """The points of the path, one for each size that it passes."""
    # The draws calibrate and judge the fit on all rows, so they must have its very loss.
    path = path.certified(at, on_draws=path.target.has_stand_in)
    fits = [point.fits[0] for point in path.points]
    fits[at] = _with_kept(path.dictionary, fits[at])
    by_size = {len(fit.terms): place for place, fit in enumerate(fits)}
    by_size[len(fits[at].terms)] = at
    places = [by_size[size] for size in sorted(by_size)]
    models = [Model([fits[place]], path.target, path.points[place].calibration) for place in places]
    by_draw = [list(own) for own in zip(*map(path.models_of_draws, places), strict=True)]
    return Frontier(path.dictionary, models, by_draw, places.index(at), path, at)


def _on_best_columns(path: CvPath, at: int, price: float) -> Frontier:
    """The l1 fit again, on just the columns that shortening finds. Each draw finds its own."""
    short = _shortened(path, at, price)
    panels = [models[short.chosen].columns(short.dictionary) for models in (short.models, *short.by_draw)]
    (path,) = early_stop([started(path.on_panels(panels))])
    return _as_fitted(path, int(np.argmin(path.losses)))


def _empty(candidates: Candidates) -> Frontier:
    training, path = candidates.problem.training, candidates.paths[0]
    empty, *by_draw = ([Model.empty(path.target, training.rows_of(draw))] for draw in training.draws)
    return Frontier(path.dictionary, empty, by_draw, 0, path, None)


def shorten(candidates: Candidates, count_inputs: CountInputs) -> Frontier:
    options = candidates.problem.options
    if not candidates.choice:
        return _empty(candidates)
    path, at = candidates.locate(candidates.choice)
    if options.is_shortened:
        return _shortened(path, at, _price(candidates), count_inputs)
    frontier = _as_fitted(path, at)
    is_within_limit = frontier.models[frontier.chosen].columns(path.dictionary).size <= most_columns(path.problem)
    return frontier if is_within_limit else _on_best_columns(path, at, _price(candidates))
