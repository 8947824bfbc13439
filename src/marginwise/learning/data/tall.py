"""A table with too many rows to search, wherever they are: its census, and a first sample by which to know it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from marginwise.decisions.policy import CERTIFICATION_SHARE
from marginwise.learning import tuning
from marginwise.learning.data.census import Census
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples
from marginwise.learning.data.training import screened_quietly
from marginwise.support.arrays import Floats, sum_by
from marginwise.support.partitions import Partitions
from marginwise.support.sampling import lots

#: A block has about so many cells, and so many rows at most.
_BLOCK_CELLS, _BLOCK_ROWS = 1 << 22, 1 << 17


class _Counted(NamedTuple):
    census: Census | None
    sizes: list[tuple[int, int]]  # for each block, its partition and its rows


def _slices(examples: Examples) -> list[slice]:
    n_rows, n_columns = examples.frame.shape
    size = min(1 + _BLOCK_CELLS // max(n_columns, 1), _BLOCK_ROWS)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _in_blocks(_: int, parts: Iterable[Examples]) -> Iterator[Examples]:
    return (part.take(rows) for part in parts for rows in _slices(part))


def _counted(placed: tuple[int, Examples]) -> _Counted:
    at, block = placed
    used = block.with_weight()
    return _Counted(Census.of(used) if len(used.frame) else None, [(at, len(block.frame))])


def _numbered(blocks: Iterable[Examples], start: int, end: int) -> Iterator[Examples]:
    """Their rows of positive weight, which know their places in the whole table."""
    for block in blocks:
        numbered = block.numbered(np.arange(start, start + len(block.frame))).with_weight()
        start += len(block.frame)
        if len(numbered.frame):
            yield numbered
    if start != end:
        raise ValueError("A partition has changed its number of rows between two passes. Save the table, and fit that.")


def is_tall(n_rows: float) -> bool:
    """Whether a sample would be much smaller."""
    return 0.8 * n_rows > tuning.SEARCH_ROWS


@dataclass(frozen=True)
class TallTable:
    """A row's place decides whether it is drawn, so no sample depends on how the rows are partitioned.

    The ``pilot`` is an even sample, with every rare value too. Its rows keep their own weights.
    """

    blocks: Partitions[Examples]  # of the rows of positive weight
    census: Census
    pilot: Examples
    pilot_chances: Floats
    whole: Examples | None = None  # if it is in memory
    aside: Examples | None = None  # for a certificate. Its rows are in no block.

    @classmethod
    def of(cls, partitions: Partitions[Examples]) -> "TallTable":
        """It takes two passes. The pilot of a table that is not tall after all has every row."""
        blocks = partitions.through(_in_blocks)
        placed = blocks.through(lambda at, own: ((at, block) for block in own))
        census, sizes = placed.sum(_counted, "Counting the rows")
        if census is None:
            raise ValueError("Every sample weight is zero: sample_weight needs at least one non-zero entry.")
        owners, n_rows = np.transpose(sizes)
        by_partition = sum_by(owners, n_rows, len(blocks.sources)).astype(np.int64)
        borders = list(accumulate(by_partition.tolist(), initial=0))
        numbered = blocks.through(lambda at, own: _numbered(own, borders[at], borders[at + 1]))
        if not is_tall(census.n_rows):
            pilot = Examples.concat(blocks.sum(lambda block: [block], "Reading the rows"))
            return cls(numbered, census, pilot, np.ones(len(pilot.frame)))
        rarity, rate = census.rarity(), tuning.SEARCH_ROWS / census.n_rows

        def chances(rows: Examples) -> Floats:
            return np.maximum(rarity.chances(rows), rate)

        def drawn(block: Examples) -> list[Examples]:
            return [block.take(np.flatnonzero(lots(block.places) < chances(block)))]

        pilot = Examples.concat(numbered.sum(drawn, "Drawing a first sample"))
        return cls(numbered, census, pilot, chances(pilot))

    @property
    def n_rows(self) -> int:
        return self.census.n_rows


def tall_table_of(data: Examples | TallTable, options: Options, *, may_sample: bool) -> TallTable | None:
    """None if the search is to have all the rows."""
    if isinstance(data, TallTable):
        return data
    has_certificate = options.policy is not None and options.policy.max_error is not None
    if not (may_sample and is_tall(np.count_nonzero(data.rows.weights) * (1 - CERTIFICATION_SHARE * has_certificate))):
        return None
    examples, aside = data, None
    if options.policy is not None and has_certificate:
        units = screened_quietly(data, options).units
        sides = options.policy.set_aside(len(data.frame), CERTIFICATION_SHARE, options.random_state, units)
        examples, aside = map(data.take, sides)
    partitions = Partitions(_slices(examples), lambda _, rows: [examples.take(rows)], n_jobs=options.n_jobs)
    return replace(TallTable.of(partitions), whole=examples, aside=aside)
