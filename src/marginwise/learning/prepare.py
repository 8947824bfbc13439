"""The first step: from the user's rows to a binned table with folds, on which every later step works."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.options import DICTIONARIES, DictionaryName, Options
from marginwise.learning.data.rows import Examples
from marginwise.learning.data.training import Training, make_training
from marginwise.learning.targets.base import Target
from marginwise.learning.terms.combinations import Proposal
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.factors import Form
from marginwise.support.parallel import without_threads
from marginwise.tables.binning import BinnedTable, bin_table
from marginwise.tables.columns import Column

#: Below this many rows times columns times scores, a smooth loss is fitted quicker on one thread than on several.
#: The work on each row that does not depend on the columns counts as some more of them.
_CELLS_FOR_THREADS, _COLUMNS_OF_OVERHEAD = 400_000, 10


@dataclass(frozen=True)
class Problem:
    training: Training
    target: Target
    options: Options
    table: BinnedTable
    dictionaries: list[DictionaryName]  # those to try, the simplest first

    @cached_property
    def n_rows(self) -> float:
        return self.training.rows.n_rows

    @cached_property
    def crowding(self) -> float:
        return tuning.crowding(len(self.table.columns) * self.target.n_scores, self.n_rows)

    @cached_property
    def n_jobs(self) -> int | None:
        n_cells = self.table.n_rows * (len(self.table.columns) + _COLUMNS_OF_OVERHEAD) * self.target.n_scores
        gains_from_threads = n_cells >= _CELLS_FOR_THREADS or self.target.needs_simplex
        return self.options.n_jobs if gains_from_threads else without_threads(self.options.n_jobs)

    def _dictionary(self, form: Form) -> Dictionary:
        constraints, weights = self.training.constraints, self.training.rows.weights
        dictionary = Dictionary.of(self.table, weights, form, constraints, least_rows=self.training.least_rows)
        for column in np.setdiff1d(constraints.kept, dictionary.sources[dictionary.is_anchor]):
            raise ValueError(
                f"{self.table.columns[column].name!r} cannot be kept: nearly all rows have the same value in it, or "
                "lie on one side of its knots."
            )
        return dictionary

    @cached_property
    def linear(self) -> Dictionary:
        return self._dictionary("linear")

    @cached_property
    def additive(self) -> Dictionary:
        return self._dictionary("additive")

    @cached_property
    def conditions(self) -> Dictionary:
        """For a card."""
        return self._dictionary("conditions")

    def with_combinations(self, proposals: list[Proposal]) -> Dictionary:
        """The additive dictionary, whose factors keep their numbers, and then the factors of these combinations."""
        if not proposals:
            return self.additive
        training, least_rows = self.training, self.training.least_rows
        values = np.column_stack([proposal.values(training.table) for proposal in proposals])
        # A ratio with a denominator of 0 is beyond every knot, but has no say in where they lie.
        values = np.minimum(values, np.max(values, axis=0, where=np.isfinite(values), initial=-np.inf))
        columns: list[Column] = [proposal.column(self.table) for proposal in proposals]
        n_knots, n_bins = tuning.n_knots(self.n_rows), tuning.n_bins(self.n_rows)
        binned = bin_table(
            values, columns, training.rows.weights, n_knots=n_knots, n_bins=n_bins, least_rows=least_rows
        )
        constraints = training.constraints.followed_by([sum(own.signs(training.constraints)) for own in proposals])
        table = self.table.with_combinations(binned)
        return Dictionary.of(table, training.rows.weights, "additive", constraints, least_rows=least_rows)


def _dictionaries(options: Options, n_columns: int, n_rows: float) -> list[DictionaryName]:
    if options.dictionary != "auto":
        return [options.dictionary]
    if n_columns > min(tuning.WIDE, n_rows / 2):
        return ["linear"]
    return list(DICTIONARIES) if options.scale is None else ["linear", "additive"]


def prepare(examples: Examples, target: Target, options: Options) -> Problem:
    training = make_training(examples, target.strata(examples.rows.y), options)
    target = target.fitted_to(training.rows, options)
    n_rows = training.rows.n_rows
    dictionaries = _dictionaries(options, len(training.columns), n_rows)
    table = bin_table(
        training.table,
        training.columns,
        training.rows.weights,
        n_knots=2 if dictionaries == ["linear"] else tuning.n_knots(n_rows),
        n_bins=tuning.n_bins(n_rows),
        least_rows=training.least_rows,
        knots=training.constraints.knots,
        with_tails=len(training.columns) <= tuning.WIDE,
    )
    return Problem(training, target, options, table, dictionaries)
