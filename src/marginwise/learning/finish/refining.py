"""From the terms that shortening found on the bins to the best and plainest ones on the columns' own values."""

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.finish.blend import blend
from marginwise.learning.finish.drafts import Draft, Sample
from marginwise.learning.finish.knots import Range
from marginwise.learning.finish.polishing import Polisher
from marginwise.learning.finish.simplifying import simplified
from marginwise.learning.finish.tidying import with_mean_fallbacks
from marginwise.learning.finish.values import KnownValues
from marginwise.learning.reference.model import Model
from marginwise.learning.shorten.frontier import Frontier
from marginwise.learning.terms.conversion import factors_of
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.terms import Terms
from marginwise.support.arrays import Floats, Ints

#: The noise that a draft leaves sets the price of its terms. While it keeps falling, the draft is refined again.
_MOST_ROUNDS = 4


def _ranges(dictionary: Dictionary, draft: Draft) -> dict[str, Range]:
    """Knots move between their column's outer ones, unless they are the user's or those of a kept column."""
    table, shapes, constraints, ranges = dictionary.table, dictionary.shapes, dictionary.constraints, {}
    names = {factor.column.name for term in draft.terms for factor in term.factors}
    is_fixed, is_ramp = constraints.is_kept | constraints.has_knots, shapes.top > shapes.start
    is_step = ~is_ramp & (shapes.stop > 0) & ~dictionary.is_code & dictionary.is_supported
    is_line = is_ramp & (dictionary.log_ways <= np.log(4)) & dictionary.is_supported
    for at, column in enumerate(table.columns):
        bins = table.bins_of(at)
        if column.name in names and not is_fixed[at] and (knots := table.cuts[bins][table.is_knot[bins]]).size:
            own = slice(*shapes.column.searchsorted([at, at + 1]))
            is_whole = table.is_one_number[bins][:-1][table.counts[bins][:-1] > 0].mean() > 0.5
            cuts = table.cuts[bins][shapes.top[own][is_step[own]] - 1]
            lines = factors_of(dictionary, Terms.singles(own.start + np.flatnonzero(is_line[own])))
            ranges[column.name] = Range(knots[0], knots[-1], is_whole, cuts, [line for (line,) in lines])
    return ranges


def has_rows_to_spare(draft: Draft, table: Floats) -> bool:
    """With a coefficient or a knot for each distinct row, a formula can fit them all, and they tell nothing of it."""
    n_knots = sum(len(factor.knots) for term in draft.terms for factor in term.factors)
    distinct = np.unique(np.nan_to_num(table, nan=np.pi) @ np.sqrt(2 + np.arange(table.shape[1])))
    return not n_knots or distinct.size > len(draft.terms) + n_knots


def refined(
    frontier: Frontier, reference: Model, draft: Draft, sample: Sample, places: Ints, *, is_shown: bool
) -> Draft:
    """The ``sample`` has the rows at these ``places`` of the training table. A fold's knots are not rounded."""
    dictionary, options, (table, rows) = frontier.dictionary, frontier.path.problem.options, sample
    weights = rows.shares * reference.target.exposures(rows)
    projection, _ = reference.target.projection(reference.scores(dictionary.take(places)), weights, 1.0)
    target, _ = reference.target.projected(reference.calibration)
    ranges, values = _ranges(dictionary, draft), KnownValues(draft.inputs, table)

    def polisher_for(draft: Draft) -> Polisher:
        features = values.features(draft.terms)
        loss, own_loss, dispersion = blend(projection, target, rows, features, draft.coefs.T @ features)
        # Shortening saw only the bins, whose errors it took for noise.
        price = tuning.price_of_a_mention(dispersion, dispersion, rows.n_rows, is_capped=options.max_terms != "auto")
        return Polisher(
            loss=loss,
            own_loss=own_loss,
            values=values,
            counts=rows.counts.astype(np.float32),
            price=min(price, frontier.price),
            nat=dispersion / rows.n_rows,
            least_rows=dictionary.least_rows,
            ranges=ranges,
            monotone=options.constraints.monotone,
            kept=options.constraints.kept,
            has_log_link=target.description.get("link") == "log",
        )

    polisher = polisher_for(draft)
    for _ in range(_MOST_ROUNDS):
        draft = simplified(polisher, polisher.with_best_knots(polisher.fitted(draft)), is_thorough=is_shown).draft
        last, polisher = polisher, polisher_for(draft)
        if polisher.nat > last.nat / 2:
            break
    fitted = polisher.with_best_knots(polisher.fitted(draft))
    if not is_shown:
        return fitted.draft
    return polisher.fitted(with_mean_fallbacks(polisher.with_round_knots(fitted).draft, table, rows.shares)).draft
