"""The first pass over a tall table: how often each value comes, from which follows which rows are rare."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.learning import tuning
from marginwise.learning.data.rows import Examples
from marginwise.support.arrays import Floats
from marginwise.tables.disclosure import LEAST_ROWS

#: A column with up to so many values is discrete. Of one with more numbers, only the extremes are counted.
FEW_VALUES = 256
#: So many rows mostly show that a column has more.
_FIRST_ROWS = 1024
_NONE = pd.Series([], dtype=np.int64)


def _is_number(values: pd.Series | pd.Index) -> bool:
    return values.dtype.kind in "biuf"


def _extremes(counts: pd.Series) -> pd.Series:
    return counts[counts.index.isin([counts.index.min(), counts.index.max()])]


@dataclass(frozen=True)
class Tally:
    """The rows of each value of a column. It does not depend on how the rows are partitioned."""

    counts: pd.Series
    n_missing: int
    is_complete: bool  # otherwise it has just the least and the largest number, or nothing

    @classmethod
    def of(cls, column: pd.Series) -> "Tally":
        n_missing = int(column.isna().sum())
        if _is_number(column) and column.iloc[:_FIRST_ROWS].nunique() > FEW_VALUES:
            ends = [column.min(), column.max()]
            return cls(pd.Series([int((column == end).sum()) for end in ends], ends), n_missing, False)
        try:
            counts = column.value_counts(sort=False)
        except TypeError:  # Its cells are lists.
            return cls(_NONE, n_missing, False)
        counts = counts[counts > 0].astype(np.int64)
        if isinstance(column.dtype, pd.CategoricalDtype):
            counts.index = counts.index.astype(object)
        return cls(counts, n_missing, True)._within_limit()

    def _within_limit(self) -> "Tally":
        values = self.counts.index
        most = FEW_VALUES if values.dtype.kind in "biufmM" else tuning.MOST_LEVELS
        if self.is_complete and values.size <= most:
            return self
        return Tally(_extremes(self.counts) if _is_number(values) else _NONE, self.n_missing, False)

    def __add__(self, other: "Tally") -> "Tally":
        parts = [own.counts for own in (self, other) if own.counts.size]
        counts = pd.concat(parts).groupby(level=0, sort=False).sum() if parts else _NONE
        return Tally(counts, self.n_missing + other.n_missing, self.is_complete and other.is_complete)._within_limit()

    @property
    def wanted(self) -> pd.Series:
        """The counts of the values that a sample should have. Among many, the rarest will not be levels anyway."""
        return self.counts if self.counts.size <= FEW_VALUES else self.counts[self.counts >= LEAST_ROWS]

    def peers(self, column: pd.Series, most: float) -> Floats:
        """For each row, how many share its value, if that is wanted and they are fewer than ``most``. Else infinity."""
        rare, peers = self.wanted[self.wanted < most], np.full(len(column), np.inf)
        if rare.size:
            peers = np.append(rare.to_numpy(np.float64), np.inf)[rare.index.get_indexer(pd.Index(column))]
        if 0 < self.n_missing < most:
            peers[column.isna().to_numpy()] = self.n_missing
        return peers


class Tallies(dict[str, Tally]):
    """By column."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Tallies":
        return cls({str(name): Tally.of(column) for name, column in frame.items()})

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies({name: tally + other[name] for name, tally in self.items()})

    def least_peers(self, frame: pd.DataFrame, most: float) -> Floats:
        peers = np.full(len(frame), np.inf)
        for name, tally in self.items():
            peers = np.minimum(peers, tally.peers(frame[name], most))
        return peers


def _fields(examples: Examples) -> pd.DataFrame:
    y = examples.rows.y
    return pd.DataFrame(y if y.dtype.names else {"y": y}) if examples.given_y is None else examples.given_y


class Census(NamedTuple):
    """Of the rows of positive weight."""

    n_rows: int
    inputs: Tallies
    targets: Tallies  # by field

    @classmethod
    def of(cls, examples: Examples) -> "Census":
        inputs = examples.frame.drop(columns=[examples.time_column] if examples.time_column else [])
        return cls(len(inputs), Tallies.of(inputs), Tallies.of(_fields(examples)))

    def without(self, names: Collection[str]) -> "Census":
        return self._replace(inputs=Tallies({name: own for name, own in self.inputs.items() if name not in names}))

    def rarity(self) -> "Rarity":
        """With the largest quota whose rows are not too many."""
        tallies = [*self.inputs.values(), *self.targets.values()]
        counts = np.concatenate([np.append(own.wanted.to_numpy(), own.n_missing) for own in tallies])
        rate, quota = tuning.SEARCH_ROWS / self.n_rows, tuning.RARE_ROWS
        most_rows = tuning.most_rare_rows(len(self.inputs))
        while quota > 1 and np.maximum(np.minimum(counts, quota) - rate * counts, 0).sum() > most_rows:
            quota = quota * 4 // 5
        return Rarity(self, quota)


class Rarity(NamedTuple):
    """Each value gets a ``quota`` of rows in a sample, or all of its own."""

    census: Census
    quota: int

    def chances(self, examples: Examples) -> Floats:
        """Each row's chance to be drawn for that, or 0 where an even sample would have enough."""
        most = self.quota * self.census.n_rows / tuning.SEARCH_ROWS
        of_inputs = self.census.inputs.least_peers(examples.frame, most)
        of_targets = self.census.targets.least_peers(_fields(examples), most)
        return np.minimum(self.quota / np.minimum(of_inputs, of_targets), 1.0)
