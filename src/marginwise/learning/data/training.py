"""From the user's frame to an encoded table with folds: which columns and rows are used for what."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from marginwise.decisions.policy import CERTIFICATION_SHARE
from marginwise.formula import Formula
from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples, Rows
from marginwise.selection.plans import Plan, make_plan, unit_numbers
from marginwise.support.arrays import Floats, Ints, outcome_of, sum_by
from marginwise.support.sampling import drawn_rows
from marginwise.support.warning import warn_caller
from marginwise.tables.columns import Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.frames import encode
from marginwise.tables.rare_levels import without_rare_levels
from marginwise.tables.screening import Screened, say_left_out

_HOW_TO_ALLOW = "To learn from such a column all the same, name it in `allow` (--allow)."


@dataclass(frozen=True)
class Training:
    """The rows that the search sees. They are all the ``examples``, or a sample if those are many."""

    examples: Examples
    aside: Examples | None  # for a certificate
    columns: list[Column]
    constraints: Constraints
    table: Floats
    rows: Rows
    plan: Plan
    places: Ints  # of each row among those that were given
    has_units: bool  # whether some rows are not independent
    left_out: dict[str, str]
    notes: list[str]

    @property
    def is_sample(self) -> bool:
        return len(self.table) < len(self.examples.frame)

    @property
    def draws(self) -> list[int | None]:
        """None, which stands for all rows, and then the places of the plan's draws."""
        return [None, *range(len(self.plan.draws))]

    def rows_of(self, draw: int | None) -> Rows:
        """With their weights in a draw's fit, or in that on all rows."""
        if draw is None:
            return self.rows
        return self.rows._replace(weights=self.plan.draws[draw].weigh(self.rows.weights))

    def inputs_of(self, formula: Formula, rows: Ints) -> Floats:
        """The encoded table of the formula's inputs, in some of the rows."""
        places = {column.name: at for at, column in enumerate(self.columns)}
        return self.table[np.ix_(rows, np.array([places[name] for name in formula.input_names], dtype=np.int64))]

    def all_inputs_of(self, formula: Formula) -> Floats:
        """... and in all the examples."""
        if self.is_sample:
            return encode(self.examples.frame, formula.inputs)
        return self.inputs_of(formula, np.arange(len(self.table)))


def _without_time(frame: pd.DataFrame, time: str, options: Options) -> pd.DataFrame:
    if time in options.constraints.names:
        raise ValueError(f"The time column {time!r} is no input, so it cannot be kept, or have a direction or knots.")
    if frame.shape[1] == 1:
        raise ValueError(f"There is no column to learn from beside the time column {time!r}.")
    return frame.drop(columns=time)


def make_training(examples: Examples, strata: Ints, options: Options) -> Training:
    """``strata`` are what each fold should have its share of."""
    left_out = {}
    if (time := examples.time_column) is not None:
        examples = replace(examples, frame=_without_time(examples.frame, time, options))
        left_out[time] = "it orders the rows in time"
    orders = options.constraints.orders(examples.frame)
    screened = Screened.of(examples.frame, [*options.allow, *options.constraints.names], orders)
    group_numbers = None if examples.groups is None else unit_numbers(examples.groups, strata.size)
    screened.find_units(outcome_of(examples.rows.y), groups=group_numbers)
    if screened.left_out:
        warn_caller(f"{say_left_out(screened.left_out)} {_HOW_TO_ALLOW}")

    table, units, places, aside = screened.table, screened.units, np.arange(strata.size), None
    if options.policy is not None and options.policy.max_error is not None:
        places, others = options.policy.set_aside(strata.size, CERTIFICATION_SHARE, options.random_state, units)
        examples, aside = examples.take(places), examples.take(others)
        table, strata = table[places], strata[places]
        units = None if units is None else units[places]

    (y, weights), frame, groups = examples.rows, examples.frame, examples.groups
    table, columns = without_rare_levels(table, screened.columns, weights, LEAST_ROWS, tuning.MOST_LEVELS, orders)
    plan = make_plan(
        options.selection,
        options.cv,
        frame,
        strata,
        weights,
        groups,
        options.random_state,
        y=outcome_of(y),
        copies=units,
    )
    return Training(
        examples=examples,
        aside=aside,
        columns=columns,
        constraints=options.constraints.on(columns, orders),
        table=table,
        rows=examples.rows,
        plan=plan,
        places=places,
        has_units=groups is not None or units is not None,
        left_out=left_out | screened.left_out,
        notes=screened.notes,
    )


def sampled_if_tall(training: Training, strata: Ints) -> Training:
    """A sample is enough to choose the terms. A rare stratum keeps more of its rows, and the weights make up for that.

    ``strata`` are those of all the rows that were given.
    """
    strata, weights = strata[training.places], training.rows.weights
    size = tuning.search_rows(max(len(column.levels) for column in training.columns))
    counts = sum_by(strata, weights > 0)
    rates = np.minimum(np.maximum(size / counts.sum(), tuning.CLASS_ROWS / np.maximum(counts, 1)), 1.0)
    if rates @ counts > 0.8 * counts.sum():
        return training
    drawn = drawn_rows(np.where(weights > 0, rates[strata], 0.0))
    lifts = rates[counts > 0].max() / rates[strata[drawn]]
    plan = training.plan.on(drawn, weights[drawn] * lifts)
    if len(plan.draws) < len(training.plan.draws):
        return training
    rows = Rows(training.rows.y[drawn], plan.weights)
    return replace(training, table=training.table[drawn], rows=rows, plan=plan, places=training.places[drawn])
