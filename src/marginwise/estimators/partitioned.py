"""The arguments of `fit` in partitions: a Dask frame, or the files that the command line reads."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marginwise.estimators.arguments import Arguments
from marginwise.learning.data.census import Census
from marginwise.learning.data.rows import Examples, Rows
from marginwise.learning.data.tall import TallTable, is_tall
from marginwise.selection.plans import require_all_groups
from marginwise.support.arrays import Ints, Labels
from marginwise.support.checks import non_negative
from marginwise.support.partitions import Partitions
from marginwise.tables.backends import is_dask
from marginwise.tables.dask_frames import partitions_of
from marginwise.tables.headers import Header
from marginwise.tables.subgroups import by_values, time_values


def is_partitioned(X: object) -> bool:
    return isinstance(X, Partitions | FirstLook) or is_dask(X)


def in_partitions(arguments: Arguments, n_jobs: int | None) -> Partitions[Arguments]:
    """The command line's X has all the arguments in it."""
    X: Any = arguments.X
    if isinstance(X, Partitions):
        return replace(X, n_jobs=n_jobs)
    return partitions_of(arguments._asdict()).map(lambda own: Arguments(**own))


def as_examples(arguments: Arguments) -> Examples:
    """With the target as it was given, and no values of it yet."""
    arguments.require_aligned()
    header, frame = Header.of(arguments.X)
    given_weights = 1.0 if arguments.sample_weight is None else arguments.sample_weight
    if arguments.groups is not None:
        require_all_groups(arguments.groups)
    return Examples(
        frame=frame,
        header=header,
        rows=Rows(np.zeros(len(frame), dtype=np.bool_), non_negative(given_weights, "sample_weight", len(frame))),
        groups=arguments.groups,
        time_column=arguments.time if isinstance(arguments.time, str) else None,
        time=time_values(arguments.time, frame),
        by=by_values(arguments.by, frame),
        given_y=None if arguments.y is None else arguments.target_frame(),
        form=Arguments(*map(_without_rows, arguments)),
    )


def _without_rows(value: Any) -> Any:
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.iloc[:0].copy()
    return value[:0].copy() if isinstance(value, np.ndarray) else value


def as_arguments(examples: Examples) -> Arguments:
    """The other way, with the names that the user gave."""
    form: Arguments = examples.form
    index, X = examples.frame.index, examples.frame
    arguments = form._replace(
        X=X if examples.header.is_named else X.set_axis(pd.RangeIndex(X.shape[1]), axis=1),
        sample_weight=None if form.sample_weight is None else examples.rows.weights,
        groups=examples.groups,
        time=examples.time_column or (None if examples.time is None else examples.time.iloc[:, 0].set_axis(index)),
        by=None if examples.by is None else examples.by.set_axis(index),
    )
    return arguments if examples.given_y is None else arguments.with_targets_of(examples.given_y.set_axis(index))


def naming_the_partition(at: int, blocks: Iterable[Arguments], change: Callable[[Arguments], Any]) -> Iterator[Any]:
    """Each block changed. A message counts rows from the start of its partition, so it must say which."""
    for block in blocks:
        try:
            yield change(block)
        except ValueError as error:
            raise ValueError(f"In partition {at}: {error}") from None


@contextmanager
def naming_rows_by(places: Ints) -> Iterator[None]:
    """The checks of a target name a row by its position, which in a sample is not its place in the table."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"(?<=\brow )\d+", lambda row: str(places.take(int(row[0]), mode="clip")), str(error))
        raise ValueError(message) from None


class FirstLook(NamedTuple):
    """A table that is not tall comes whole. Of a tall one, the estimator reads the pilot as if it were all."""

    arguments: Arguments
    places: Ints
    census: Census
    table: TallTable | None

    @classmethod
    def at(cls, partitions: Partitions[Arguments]) -> "FirstLook":
        table = TallTable.of(partitions.through(lambda at, blocks: naming_the_partition(at, blocks, as_examples)))
        pilot = table.pilot
        if is_tall(table.n_rows):
            return cls(as_arguments(pilot), pilot.places, table.census, table)
        whole = replace(pilot, frame=pilot.frame.reset_index(drop=True))
        return cls(as_arguments(whole), whole.places, table.census, None)

    def table_like(self, examples: Examples, read_targets: Callable[[Arguments], Labels]) -> TallTable:
        """With the targets and the columns that the estimator has made of the pilot, which are these ``examples``."""
        assert self.table is not None
        header, names = examples.header, examples.frame.columns.tolist()

        def read(block: Examples) -> Examples:
            with naming_rows_by(block.places):
                y = read_targets(as_arguments(block))
            return replace(block, frame=block.frame[names], header=header, rows=block.rows._replace(y=y))

        table = self.table
        census = table.census.without(set(table.census.inputs) - set(names))
        return replace(table, blocks=table.blocks.map(read), census=census, pilot=read(table.pilot))
