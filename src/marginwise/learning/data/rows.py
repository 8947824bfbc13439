"""Labelled rows, as the user gave them and as a loss sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import effective_count
from marginwise.tables.headers import Header
from marginwise.tables.parts import row_places, stacked, with_row_places


class Rows(NamedTuple):
    """The targets and the weights of some rows. A fold is the same rows with other weights."""

    y: Labels  # places among the classes, numbers, or records whose fields only the `Target` reads
    weights: Floats

    @property
    def n_rows(self) -> float:
        """How many rows they stand for."""
        return effective_count(self.weights)

    @property
    def shares(self) -> Floats:
        """Weights that add up to 1."""
        return self.weights / self.weights.sum()

    @property
    def counts(self) -> Floats:
        """Weights that add up to `n_rows`."""
        return self.weights * (self.n_rows / self.weights.sum())

    def take(self, places: Ints | slice) -> "Rows":
        return Rows(self.y[places], self.weights[places])


class Origin(NamedTuple):
    """What a sample knows of the tall table that it was drawn from."""

    n_rows: int
    whole: "Examples | None"  # if that is in memory
    aside: "Examples | None"  # the rows that were set aside for a certificate before the draw


@dataclass(frozen=True)
class Examples:
    """A frame with its rows' targets and weights, and whatever else the user gave for each row."""

    frame: pd.DataFrame
    header: Header
    rows: Rows
    groups: ArrayLike | None = None  # rows that share a value are held out together
    time_column: str | None = None  # it orders the rows, and is not an input
    time: pd.DataFrame | None = None  # the values of that column, or those that were given
    by: pd.DataFrame | None = None  # the values that divide the rows into subgroups
    origin: Origin | None = None
    # In partitions, rows are counted and drawn before their targets are read:
    given_y: pd.DataFrame | None = None
    form: Any = None  # the arguments as they were given, without their rows

    @property
    def places(self) -> Ints:
        """Of its rows among all that were given."""
        return row_places(self.frame)

    @property
    def n_all_rows(self) -> float:
        """How many rows they stand for, which for a sample is those of the whole table."""
        return self.rows.n_rows if self.origin is None else self.origin.n_rows

    def numbered(self, places: Ints) -> "Examples":
        return replace(self, frame=with_row_places(self.frame, places))

    def take(self, places: Ints | slice) -> "Examples":
        return replace(
            self,
            frame=self.frame.iloc[places],
            rows=self.rows.take(places),
            groups=None if self.groups is None else np.asarray(self.groups)[places],
            time=None if self.time is None else self.time.iloc[places],
            by=None if self.by is None else self.by.iloc[places],
            given_y=None if self.given_y is None else self.given_y.iloc[places],
        )

    def with_weight(self) -> "Examples":
        """Just the rows of positive weight."""
        return self if self.rows.weights.all() else self.take(np.flatnonzero(self.rows.weights))

    @classmethod
    def concat(cls, parts: Sequence["Examples"]) -> "Examples":
        """For parts of one table."""
        first = parts[0]

        def joined(name: str) -> Any:
            return None if getattr(first, name) is None else stacked([getattr(part, name) for part in parts])

        return replace(
            first,
            rows=Rows(*map(np.concatenate, zip(*(part.rows for part in parts), strict=True))),
            groups=None if first.groups is None else np.concatenate([np.asarray(part.groups) for part in parts]),
            **{name: joined(name) for name in ("frame", "time", "by", "given_y")},
        )
