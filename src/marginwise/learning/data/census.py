"""The first pass over a tall table: how often each value comes, from which follows which rows are rare."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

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


@dataclass(frozen=True)
class Tally:
    """The rows of each value of a column. It does not depend on how the rows are partitioned."""

    counts: dict[Any, int]
    n_missing: int
    kind: str  # NumPy's code for the type of its values, or "" while it has none
    is_complete: bool = True  # otherwise it has just the least and the largest number, or nothing

    @classmethod
    def of(cls, column: pd.Series) -> "Tally":
        kind = column.dtype.kind
        if kind in "iuf" and isinstance(column.dtype, np.dtype):
            x = column.to_numpy()
            if np.unique(x[:_FIRST_ROWS]).size > FEW_VALUES + 1:
                ends = np.fmin.reduce(x).item(), np.fmax.reduce(x).item()
                return cls({end: int((x == end).sum()) for end in ends}, int((x != x).sum()), kind, False)
        try:
            counts = column.value_counts(sort=False)
        except TypeError:  # Its cells are lists.
            return cls({}, 0, kind, False)
        sizes, n_missing = counts.to_numpy(np.int64), len(column) - int(counts.sum())
        if sizes.size > (FEW_VALUES if kind in "mM" else tuning.MOST_LEVELS) and kind not in "iuf" and sizes.all():
            return cls({}, n_missing, kind, False)
        by_value = dict(zip(counts.index[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True))
        return cls(by_value, n_missing, kind if by_value else "")._within_limit()

    def _within_limit(self) -> "Tally":
        if self.is_complete and len(self.counts) <= (tuning.MOST_LEVELS if self.kind in "OUS" else FEW_VALUES):
            return self
        ends = (min(self.counts), max(self.counts)) if self.kind in "iuf" else ()
        return replace(self, counts={end: self.counts[end] for end in ends}, is_complete=False)

    def __add__(self, other: "Tally") -> "Tally":
        counts = self.counts | {value: size + self.counts.get(value, 0) for value, size in other.counts.items()}
        is_complete = self.is_complete and other.is_complete
        return Tally(counts, self.n_missing + other.n_missing, self.kind or other.kind, is_complete)._within_limit()

    @cached_property
    def wanted(self) -> pd.Series:
        """The counts of the values that a sample should have. Among many, the rarest will not be levels anyway."""
        counts = pd.Series(list(self.counts.values()), pd.Index(list(self.counts), dtype=object), np.float64)
        return counts if counts.size <= FEW_VALUES else counts[counts >= LEAST_ROWS]

    def lower_peers(self, peers: Floats, column: pd.Series, most: float) -> None:
        """To how many rows share each row's value, where that is wanted and they are fewer than ``most``."""
        if 0 < self.n_missing < most:
            np.minimum(peers, self.n_missing, out=peers, where=column.isna().to_numpy())
        if not (self.wanted.to_numpy() < most).any():
            return
        if self.is_complete:
            codes, values = column.factorize()
            sizes = self.wanted.reindex(values.astype(object), fill_value=np.inf).to_numpy()
            np.minimum(peers, np.append(np.where(sizes < most, sizes, np.inf), np.inf)[codes], out=peers)
            return
        x = column.to_numpy(na_value=np.nan, dtype=np.float64)
        for end, size in self.counts.items():
            if size < most:
                np.minimum(peers, size, out=peers, where=x == end)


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
            tally.lower_peers(peers, frame[name], most)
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
