"""From the user's frame to an encoded table with folds: which columns and rows are used for what."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from marginwise.decisions.policy import CERTIFICATION_SHARE
from marginwise.formula import Formula
from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples, Rows
from marginwise.selection.periods import ForwardSplits
from marginwise.selection.plans import Plan, make_plan, splits_among, unit_numbers
from marginwise.support.arrays import Floats, Folds, Ints, outcome_of
from marginwise.support.warning import warn_caller
from marginwise.tables.columns import Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.rare_levels import without_rare_levels
from marginwise.tables.screening import Screened, say_left_out
from marginwise.tables.subgroups import Subgroups, Times

_HOW_TO_ALLOW = "To use such a column anyway, name it in `allow` (--allow)."


@dataclass(frozen=True)
class Training:
    """The rows that the search sees. Of a tall table, the ``examples`` are a weighted sample."""

    examples: Examples
    aside: Examples | None  # for a certificate
    columns: list[Column]
    constraints: Constraints
    table: Floats
    plan: Plan
    periods: Subgroups | None  # if the plan holds out later rows
    has_units: bool  # whether some rows are not independent
    left_out: dict[str, str]
    notes: list[str]

    @property
    def rows(self) -> Rows:
        return self.examples.rows

    @property
    def least_rows(self) -> float:
        """That a term must rest on, in the units of the rows' `counts`."""
        n_all_rows = self.examples.n_all_rows
        return tuning.least_rows(n_all_rows) * self.rows.n_rows / n_all_rows

    @property
    def draws(self) -> list[int | None]:
        """None, which stands for all rows, and then the places of the plan's draws."""
        return [None, *range(len(self.plan.draws))]

    def rows_of(self, draw: int | None) -> Rows:
        """With their weights in a draw's fit, or in that on all rows."""
        if draw is None:
            return self.rows
        return self.rows._replace(weights=self.plan.draws[draw].weigh(self.rows.weights))

    def table_of(self, inputs: Sequence[Column], rows: Ints | None = None) -> Floats:
        """The encoded table of some of the columns, in some of the rows or in all."""
        places = {column.name: at for at, column in enumerate(self.columns)}
        columns = self.table.T[np.array([places[column.name] for column in inputs], dtype=np.int64)]
        return columns.T if rows is None else columns.take(rows, axis=1).T

    def inputs_of(self, formula: Formula, rows: Ints) -> Floats:
        """That of a formula's inputs."""
        return self.table_of(formula.inputs, rows)


def _without_time(frame: pd.DataFrame, time: str, options: Options) -> pd.DataFrame:
    if time in options.constraints.names:
        raise ValueError(f"The time column {time!r} is not an input, so it cannot be in keep, monotone or knots.")
    if frame.shape[1] == 1:
        raise ValueError(f"There is no column to learn from besides the time column {time!r}.")
    return frame.drop(columns=time)


def _screened(examples: Examples, options: Options) -> Screened:
    frame, time = examples.frame, examples.time_column
    frame = frame if time is None else _without_time(frame, time, options)
    screened = Screened.of(frame, [*options.allow, *options.constraints.names], options.constraints.orders(frame))
    groups = None if examples.groups is None else unit_numbers(examples.groups, len(frame))
    screened.find_units(outcome_of(examples.rows.y), groups=groups)
    return screened


def screened_quietly(examples: Examples, options: Options) -> Screened:
    """For a first look. Whatever it finds is said when the training rows themselves are screened."""
    with warnings.catch_warnings(action="ignore"):
        return _screened(examples, options)


def splits_of(examples: Examples, options: Options) -> Folds:
    """The user's own splits are of all rows, of which a sample has only some."""
    if examples.time is not None:
        return ForwardSplits.of(Times.of(examples.time), options.selection, options.cv)
    if examples.origin is None or examples.origin.whole is None or isinstance(options.cv, Integral):
        return options.cv
    whole = examples.origin.whole
    return splits_among(examples.places, options.cv, whole.frame, outcome_of(whole.rows.y), whole.groups)


def make_training(examples: Examples, strata: Ints, options: Options) -> Training:
    """``strata`` are what each fold should have its share of."""
    screened, time = _screened(examples, options), examples.time_column
    if screened.left_out:
        warn_caller(f"{say_left_out(screened.left_out)} {_HOW_TO_ALLOW}")

    table, units, aside = screened.table, screened.units, None
    if examples.origin is not None:
        aside = examples.origin.aside
    elif options.policy is not None and options.policy.max_error is not None:
        places, others = options.policy.set_aside(strata.size, CERTIFICATION_SHARE, options.random_state, units)
        examples, aside = examples.take(places), examples.take(others)
        table, strata = table[places], strata[places]
        units = None if units is None else units[places]

    (y, weights), frame, groups = examples.rows, examples.frame, examples.groups
    orders, counts = options.constraints.orders(frame), examples.rows.shares * examples.n_all_rows
    table, columns = without_rare_levels(table, screened.columns, counts, LEAST_ROWS, tuning.MOST_LEVELS, orders)
    method, cv, seed = options.selection, splits_of(examples, options), options.random_state
    return Training(
        examples=examples,
        aside=aside,
        columns=columns,
        constraints=options.constraints.on(columns, orders),
        table=table,
        plan=make_plan(method, cv, frame, strata, weights, groups, seed, y=outcome_of(y), copies=units),
        periods=cv.periods if isinstance(cv, ForwardSplits) else None,
        has_units=groups is not None or units is not None,
        left_out=({} if time is None else {time: "it orders the rows in time"}) | screened.left_out,
        notes=screened.notes,
    )
