"""What all rows say of the formula that the sample gave: which terms it lacks, and which were the sample's chance."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Term
from marginwise.learning import tuning
from marginwise.learning.data.tall import TallTable
from marginwise.learning.finish.drafts import Draft, Sample, sides_of
from marginwise.learning.finish.formulas import Drafted
from marginwise.learning.reference.candidates import Candidates
from marginwise.learning.tall.choice import nats_by_blocks, paying_offers
from marginwise.learning.tall.draws import Guide, Wanted
from marginwise.learning.tall.histograms import Grid, Histograms
from marginwise.learning.tall.offers import Offers, Prices, best_offers, row_vectors
from marginwise.learning.tall.passes import Sums, over_all_rows, sums_of
from marginwise.learning.tall.refitting import Refitter
from marginwise.learning.targets.base import Scores, Target
from marginwise.support.arrays import Floats
from marginwise.tables.columns import Column

#: The histograms of pairs take at most so many additions for each row, which with one output is 24 columns.
_PAIR_WORK = 1150


class _Pass(NamedTuple):
    sums: Sums
    histograms: Histograms


@dataclass(frozen=True)
class Review:
    target: Target  # of the draft's scores, and near them
    sums: Sums  # at the draft
    lacking: list[Term]
    by_chance: list[Term]
    #: For another draw, if the sample has too few of the rows of some term that would pay.
    guide: Guide | None


def inputs_for(terms: list[Term], columns: list[Column]) -> list[Column]:
    names = {name for term in terms for name in term.columns}
    return [column for column in columns if column.name in names]


def _grid(drafted: Drafted) -> Grid:
    """The formula's own columns are the first to be paired."""
    problem, draft = drafted.frontier.path.problem, drafted.drafts[0]
    columns, paired = problem.training.columns, []
    if "pairwise" in problem.dictionaries:
        n_paired = int(np.sqrt(2 * _PAIR_WORK / (3 * draft.coefs.shape[1] + 1)) + 0.5)
        read = {column.name for column in draft.inputs}
        paired = sorted(range(len(columns)), key=lambda at: columns[at].name not in read)[:n_paired]
    return Grid.of(problem.table, paired)


def _one_pass(table: TallTable, draft: Draft, target: Target, columns: list[Column], grid: Grid) -> _Pass:
    places = [columns.index(column) for column in draft.inputs]

    def of_block(block: Sample) -> _Pass:
        sums, gradient, curvature = sums_of(draft, target, Sample(block.table.T[places].T, block.rows))
        return _Pass(sums, grid.count(block.table, row_vectors(gradient, curvature)))

    return over_all_rows(table, columns, of_block, "Checking every term on all rows")


def _prices(candidates: Candidates, drafted: Drafted, refitter: Refitter, weight: float) -> Prices:
    """The search's prices are distances from the reference, and these are in the rows' own loss."""
    frontier, draft, (table, rows) = drafted.frontier, drafted.drafts[0], refitter.sample
    model = frontier.models[frontier.chosen]
    weights = rows.shares * model.target.exposures(rows)
    projection, scores = model.target.projection(Scores(draft.scores(table), model.calibration), weights, 1.0)
    unit = weight * refitter.expansion(draft).curvature.sum() / projection.expand(scores).curvature.sum()
    loss = candidates.scores.mean("loss")[candidates.choice]
    of_brevity = frontier.path.target.price_of_a_mention(loss, np.inf, is_capped=False)
    return Prices(unit * frontier.price, unit * of_brevity * tuning.RARE_GAIN / tuning.BREVITY / refitter.table.n_rows)


def _by_chance(draft: Draft, sums: Sums, refitter: Refitter, kept: list[str]) -> list[Term]:
    """The terms of which all rows leave less than half, and no more than chance would give them."""
    if not draft.terms:
        return []
    old, new = (own.coefs[1:] for own in (draft, refitter.stepped(draft, sums)[0]))
    if old.shape[1] > 1:
        old, new = (own - own.mean(axis=1, keepdims=True) for own in (old, new))
    features, curved = draft.features(refitter.sample.table), refitter.expansion(draft)
    gram = (features * curved.own_curvature.mean(axis=0)) @ features.T
    variances = np.linalg.pinv(gram, hermitian=True).diagonal()[1:] / refitter.table.n_rows
    nats = (new**2).sum(axis=1) / (2 * variances * refitter.target.dispersion(curved, refitter.sample.rows) + 1e-300)
    is_chance = (nats < tuning.chance_nats(np.zeros(1))) & ((new * old).sum(axis=1) < (old**2).sum(axis=1) / 2)
    return [term for term, own in zip(draft.terms, is_chance, strict=True) if own and not set(term.columns) & set(kept)]


def _wanted(offers: Offers, taken: list[int], values: Floats) -> list[Wanted]:
    """For the terms that the sample has too few rows of. ``values`` are those of all the offers in it."""
    wanted = []
    for at in taken:
        n_above, n_below = sides_of(values[at : at + 1])[:, 0]
        quota = min(offers.evidence.reach[at], tuning.RARE_ROWS)
        if min(n_above, n_below) < min(quota / 2, tuning.ENOUGH_ROWS):
            wanted.append(
                Wanted(offers.terms[at], n_below < n_above, float(np.float32(quota / offers.evidence.reach[at])))
            )
    return wanted


def review(table: TallTable, candidates: Candidates, drafted: Drafted) -> Review:
    """One pass."""
    problem, draft, frontier = candidates.problem, drafted.drafts[0], drafted.frontier
    training, options = problem.training, problem.options
    sample = Sample(training.table_of(draft.inputs), training.rows)
    target = frontier.models[frontier.chosen].target.near(draft.scores(sample.table), sample.rows)
    refitter, grid = Refitter(table, target, sample, dict(options.constraints.monotone)), _grid(drafted)
    sums, histograms = _one_pass(table, draft, target, training.columns, grid)
    by_chance = _by_chance(draft, sums, refitter, options.constraints.kept)

    prices = _prices(candidates, drafted, refitter, sums.weight)
    dictionary = problem.linear if problem.dictionaries == ["linear"] else problem.additive
    offers = best_offers(dictionary, grid, histograms, prices)
    if offers is None:
        return Review(target, sums, [], by_chance, None)
    inputs = inputs_for([*draft.terms, *offers.terms], training.columns)
    features = Draft(inputs, [*draft.terms, *offers.terms], draft.coefs).features(training.table_of(inputs))
    own, values = np.split(features, [len(draft.coefs)])
    curved = refitter.expansion(draft)
    weights = curved.own_curvature.sum(axis=0)
    taken = paying_offers(draft, sums.slopes, offers, features, weights, prices, options, problem.target.n_scores)

    wanted = _wanted(offers, taken, values)
    guide = Guide(replace(draft, inputs=inputs), target, wanted) if wanted else None
    taken = [at for at in taken if offers.terms[at] not in [one.term for one in wanted]]
    if training.has_units and taken:  # The pass took the rows to be independent.
        nats = nats_by_blocks(values[taken], own, curved, training.plan.blocks)
        taken = np.array(taken)[nats > offers.evidence.nats[taken]].tolist()
    return Review(target, sums, [offers.terms[at] for at in taken], by_chance, guide)
