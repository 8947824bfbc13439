"""From the user's frame to a formula: which columns and rows are used for what."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
from numpy.typing import ArrayLike

from marginwise.decisions.policy import CERTIFICATION_SHARE, Policy
from marginwise.learning import defaults
from marginwise.learning.constraints import Knowledge
from marginwise.learning.formulas import for_class
from marginwise.learning.learner import Learned, learn
from marginwise.learning.search import Options
from marginwise.learning.tall import Piece, refitted, search_sample, with_whole_ranges
from marginwise.selection.plans import Method, Plan, make_plan, warn_of_lone_classes
from marginwise.support.arrays import Floats, Folds, Ints, Labels, Seed
from marginwise.tables.columns import Column
from marginwise.tables.frames import encode
from marginwise.tables.headers import Header
from marginwise.tables.screening import Screened, say_left_out, without_rare_levels

_HOW_TO_ALLOW = "To learn from such a column all the same, name it in `allow` (--allow)."


@dataclass(frozen=True)
class Examples:
    """Labelled rows as the user gave them."""

    frame: pd.DataFrame
    header: Header
    classes: Labels
    labels: Ints
    weights: Floats

    def take(self, rows: Ints) -> "Examples":
        return replace(self, frame=self.frame.iloc[rows], labels=self.labels[rows], weights=self.weights[rows])


class Training:
    """The rows to learn from, as an encoded table with its folds, and those set ``aside`` for a certificate."""

    def __init__(
        self,
        examples: Examples,
        groups: ArrayLike | None,
        knowledge: Knowledge,
        policy: Policy,
        *,
        allow: Collection[str],
        selection: Method,
        cv: Folds,
        random_state: Seed,
    ) -> None:
        self.orders = knowledge.orders(examples.frame)
        screened = Screened.of(examples.frame, [*allow, *knowledge.names], self.orders)
        screened.find_units(examples.labels, has_groups=groups is not None)
        self.left_out, self.notes = screened.left_out, screened.notes
        if screened.left_out:
            warnings.warn(f"{say_left_out(screened.left_out)} {_HOW_TO_ALLOW}", stacklevel=3)
        table, units = screened.table, screened.units
        learning, aside = policy.set_aside(len(table), CERTIFICATION_SHARE, random_state, units)
        self.aside = examples.take(aside) if aside.size else None
        if aside.size:
            examples, table, units = (
                examples.take(learning),
                table[learning],
                None if units is None else units[learning],
            )
        self.examples = examples
        labels, weights = examples.labels, examples.weights
        warn_of_lone_classes(examples.classes, labels, weights)
        self._plan: Plan = make_plan(selection, cv, examples.frame, labels, weights, groups, random_state, copies=units)
        self.columns: list[Column]
        self._table, self.columns = without_rare_levels(
            table, screened.columns, weights, defaults.LEAST_ROWS, defaults.MOST_LEVELS, self.orders
        )
        self._labels = labels

    def _keep_a_sample(self) -> bool:
        """Of a tall table only the sample is kept, so that the search can have the rest's memory."""
        sample = search_sample(self._plan, self._labels, self.columns)
        if sample is not None:
            rows, self._plan = sample
            self._table, self._labels = self._table[rows], self._labels[rows]
        return sample is not None

    def learn(self, options: Options) -> Learned:
        examples = self.examples
        is_tall = options.may_sample and self._keep_a_sample()
        learned = learn(self._table, self.columns, examples.header, examples.classes, self._labels, self._plan, options)
        formula = learned.formula
        if is_tall:
            names = [column.name for column in self.columns]
            read = [names.index(name) for name in formula.input_names]
            sample = Piece(self._table[:, read], self._labels, self._plan.weights)
            whole = Piece(encode(examples.frame, formula.inputs), examples.labels, examples.weights)
            if options.scale is None:  # Whole points are coarser than what more rows could add.
                directions = dict(zip(names, options.constraints.directions.tolist(), strict=True))
                formula = refitted(formula, sample, whole, directions)
            formula = with_whole_ranges(formula, whole)
        return replace(learned, formula=for_class(formula, options.positive))
