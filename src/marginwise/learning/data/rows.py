"""Labelled rows, as the user gave them and as a loss sees them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import effective_count
from marginwise.tables.headers import Header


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


@dataclass(frozen=True)
class Examples:
    """A frame with its rows' targets and weights."""

    frame: pd.DataFrame
    header: Header
    rows: Rows
    groups: ArrayLike | None = None  # rows that share a value are held out together
    time_column: str | None = None  # it orders the rows, and is no input

    def take(self, places: Ints) -> "Examples":
        """For rows that have no groups."""
        return replace(self, frame=self.frame.iloc[places], rows=self.rows.take(places))
