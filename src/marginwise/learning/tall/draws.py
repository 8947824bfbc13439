"""The sample on which a tall table is searched. It is drawn for information, with weights that undo the draw.

A row's chance grows with the size of its gradient, which for a rare event makes it a case-control sample. Rows with a
rare value are drawn too, and so are the rows of any term that the last search lacked the rows to find.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Term
from marginwise.formula.terms import term_values
from marginwise.learning import tuning
from marginwise.learning.data.census import FEW_VALUES, Rarity
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples, Origin, Rows
from marginwise.learning.data.tall import TallTable
from marginwise.learning.data.training import screened_quietly
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.tall.passes import weighted_expansion
from marginwise.learning.targets.base import Target
from marginwise.support.arrays import Floats
from marginwise.support.checks import MOST_REPEATS
from marginwise.support.sampling import lots
from marginwise.tables.frames import encode

#: Sums over the blocks differ in their last digits with the partitioning, so only this many are used.
_DIGITS = 9
_BISECTIONS = 30


class Wanted(NamedTuple):
    """The rows on one side of a term."""

    term: Term
    is_low_side: bool  # whether they are those in which it is not 1. Otherwise they are those in which it is not 0.
    chance: float


class Guide(NamedTuple):
    """A formula, whose residuals say which rows are informative."""

    draft: Draft
    target: Target
    wanted: Sequence[Wanted] = ()  # its inputs have their columns too

    def gradients(self, examples: Examples) -> Floats:
        scores = self.draft.scores(encode(examples.frame, self.draft.inputs))
        return weighted_expansion(self.target, scores, examples.rows).gradient

    def chances_of_wanted(self, examples: Examples) -> Floats:
        chances = np.zeros(len(examples.frame))
        if self.wanted:
            table = encode(examples.frame, self.draft.inputs)
            values = term_values([own.term for own in self.wanted], self.draft.inputs, table)
            for own, x in zip(self.wanted, values, strict=True):
                chances = np.maximum(chances, own.chance * (x < 1 if own.is_low_side else x > 0))
        return chances


@dataclass(frozen=True)
class _Design:
    """Part of each row's chance follows its weight alone, which bounds the weight that undoes it."""

    guide: Guide
    mean_sizes: Floats  # of each output's gradient, so that a rare class counts as much as a common one
    mean_weight: float
    rate: float = 1.0

    @classmethod
    def of(cls, guide: Guide, table: TallTable) -> "_Design":
        """With the rate that gives the sample its size."""
        pilot, lifts = table.pilot, 1 / table.pilot_chances
        gradients = guide.gradients(pilot)
        mean_sizes = np.maximum(np.abs(gradients) @ lifts / lifts.sum(), 1e-300)
        design = cls(guide, mean_sizes, pilot.rows.weights @ lifts / lifts.sum())
        sizes = design.sizes(gradients, pilot.rows)
        low, high = 0.0, 1 / tuning.EVEN_SHARE
        for _ in range(_BISECTIONS):
            rate = (low + high) / 2
            low, high = (rate, high) if np.minimum(rate * sizes, 1) @ lifts < tuning.SEARCH_ROWS else (low, rate)
        return replace(design, rate=high)

    def sizes(self, gradients: Floats, rows: Rows) -> Floats:
        """Their mean is about 1."""
        informative = (np.abs(gradients) / self.mean_sizes[:, None]).mean(axis=0)
        return np.asarray((1 - tuning.EVEN_SHARE) * informative + tuning.EVEN_SHARE * rows.weights / self.mean_weight)

    def chances(self, examples: Examples, gradients: Floats) -> Floats:
        chances = np.maximum(self.rate * self.sizes(gradients, examples.rows), self.guide.chances_of_wanted(examples))
        return np.minimum(chances, 1.0)


class _Drawn(NamedTuple):
    parts: list[Examples]
    weight: float
    gradient: Floats  # of the empty model, in its intercepts


def _empty_model(table: TallTable, target: Target, options: Options) -> Guide:
    rows = Rows(table.pilot.rows.y, table.pilot.rows.weights / table.pilot_chances)
    target, _, intercepts = target.fitted_to(rows, options).empty(rows)
    draft = Draft([], [], intercepts[None])
    return Guide(draft, target.near(draft.scores(np.empty((rows.y.size, 0))), rows))


def _rarity(table: TallTable, options: Options) -> Rarity:
    """Without the columns of many values that turn out to be no categories, such as dates and subjects' codes."""
    doubtful = {name for name, tally in table.census.inputs.items() if len(tally.counts) > FEW_VALUES}
    if doubtful:
        doubtful -= {own.name for own in screened_quietly(table.pilot, options).columns if own.kind == "category"}
    # Only the pilot's rows are drawn for their rarity, so the quota cannot grow.
    return table.census.rarity()._replace(census=table.census.without(doubtful))


def _calibrated(weights: Floats, chances: Floats, values: Floats, means: Floats) -> Floats:
    """Shares under which the ``values`` (kinds, rows) have the ``means`` of all rows: Deville and Sarndal's weights.

    Classes then have exactly their shares. A row that was sure to be drawn keeps its weight.
    """
    plays = weights * (1 - chances)
    multipliers = np.linalg.lstsq((values * plays) @ values.T, means - values @ weights, rcond=1e-10)[0]
    return np.asarray(np.maximum(weights + plays * (multipliers @ values), weights / 2))


def draw(table: TallTable, target: Target, options: Options, guide: Guide | None = None) -> Examples:
    """One pass. The weights add up to the size of an even sample that would be as informative.

    With no ``guide``, the residuals are those of the empty model.
    """
    empty = _empty_model(table, target, options)
    design, rarity = _Design.of(guide or empty, table), _rarity(table, options)

    def drawn(block: Examples) -> _Drawn:
        of_empty = empty.gradients(block)
        chances = design.chances(block, of_empty if guide is None else guide.gradients(block))
        rows = block.take(np.flatnonzero(lots(block.places) < chances))
        return _Drawn([rows], block.rows.weights.sum(), of_empty.sum(axis=1))

    informative, total_weight, total_gradient = table.blocks.sum(drawn, "Drawing the informative rows")
    pilot, own_lots = table.pilot, lots(table.pilot.places)
    is_rare = (own_lots < rarity.chances(pilot)) & (own_lots >= design.chances(pilot, design.guide.gradients(pilot)))
    sample = Examples.concat([*informative, pilot.take(np.flatnonzero(is_rare))])
    sample = sample.take(np.unique(sample.places, return_index=True)[1])

    gradients = design.guide.gradients(sample)
    chances = np.maximum(design.chances(sample, gradients), rarity.chances(sample))
    values = np.vstack([np.ones(chances.size), empty.gradients(sample) / sample.rows.weights])
    means = np.append(1.0, total_gradient / total_weight).round(_DIGITS)
    weights = sample.rows.weights / chances / float(f"{total_weight:.{_DIGITS}g}")
    squares = (gradients**2).sum(axis=0) + 1e-300
    efficiency = (squares / chances).sum() / (squares / chances**2).sum()
    n_informative = np.clip(efficiency * table.n_rows, chances.size, MOST_REPEATS * chances.size)
    weights = _calibrated(weights, chances, values, means)
    rows = Rows(sample.rows.y, weights * (n_informative / weights.sum()))
    return replace(sample, rows=rows, origin=Origin(table.n_rows, table.whole, table.aside))
