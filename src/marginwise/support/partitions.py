"""A table in partitions, of which only sums are ever brought together.

Memory, files and Dask differ only in what a partition's *source* is and how it is read. A pass over the table is one
call of `Partitions.sum`, which runs on threads, or on Dask, which then does the scheduling and the retries.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from marginwise.support.parallel import checkpoint, cluster_client, one_blas_thread, run_all
from marginwise.support.progress import report_progress

Block = TypeVar("Block")
Other = TypeVar("Other")
Total = TypeVar("Total")

#: On threads, the partitions are dealt to at most so many tasks, whose totals are all held until the end.
_MOST_TASKS = 24
#: On Dask, a task adds up so many totals.
_FAN_IN = 4
#: Seconds between two looks at a cluster's progress.
_POLL = 0.05


def add(first: Any, second: Any) -> Any:
    """``first + second``, field by field for named tuples. None is the sum of nothing."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return type(first)(*map(add, first, second))
    return first + second


def _add_all(*totals: Any) -> Any:
    return reduce(add, totals, None)


def _total(read: Callable[[int, Any], Iterable[Any]], function: Callable[[Any], Any], at: int, source: object) -> Any:
    total = None
    with one_blas_thread:
        for block in read(at, source):
            checkpoint()
            total = add(total, function(block))
    return total


def _total_of_several(total: Callable[[int, object], Any], sources: dict[int, object]) -> Any:
    return reduce(add, (total(at, source) for at, source in sources.items()), None)


def _nothing(_: object) -> None:
    """As a task, it says that another has finished, and sends none of its result to the client."""


@dataclass(frozen=True)
class Partitions(Generic[Block]):
    """``read(at, source)`` gives the blocks of the partition at that place, in order. Each has a few rows only."""

    sources: Sequence[Any]  # anything, or Dask's delayed values, which ``read`` then gets computed
    read: Callable[[int, Any], Iterable[Block]]
    is_portable: bool = False  # whether a worker on another machine can read them
    n_jobs: int | None = -1

    def through(self, change: Callable[[int, Iterable[Block]], Iterable[Other]]) -> "Partitions[Other]":
        """With each partition's blocks changed whenever they are read. ``change`` gets the partition's place too."""
        read = self.read
        return Partitions(self.sources, lambda at, source: change(at, read(at, source)), self.is_portable, self.n_jobs)

    def map(self, change: Callable[[Block], Other]) -> "Partitions[Other]":
        return self.through(lambda _, blocks: map(change, blocks))

    def sum(self, function: Callable[[Block], Total], stage: str) -> Total:
        """One pass: the function's results for all blocks, added in their order. Lists are thereby joined."""
        total, client = partial(_total, self.read, function), cluster_client()
        if any(hasattr(source, "dask") for source in self.sources) or (self.is_portable and client is not None):
            result: Total = self._sum_on_dask(total, client, stage)
        else:
            runs = np.array_split(np.arange(len(self.sources)), min(len(self.sources), _MOST_TASKS))
            tasks = [(total, {at: self.sources[at] for at in run.tolist()}) for run in runs]
            result = _add_all(*run_all(_total_of_several, tasks, self.n_jobs, stage, local=True))
        if result is None:
            raise ValueError("X has no rows.")
        return result

    def _sum_on_dask(self, total: Callable[[int, Any], Any], client: Any, stage: str) -> Any:
        from dask import compute, delayed

        shared = delayed(total, name=f"marginwise-{np.random.default_rng().bytes(12).hex()}", traverse=False)
        totals = leaves = [delayed(partial.__call__)(shared, at, source) for at, source in enumerate(self.sources)]
        while len(totals) > 1:
            totals = [delayed(_add_all)(*totals[at : at + _FAN_IN]) for at in range(0, len(totals), _FAN_IN)]
        if client is None:
            return compute(totals[0])[0]
        root, *marks = futures = client.compute([totals[0], *map(delayed(_nothing), leaves)])
        try:
            while not root.done():
                report_progress(stage, sum(mark.done() for mark in marks), len(marks))
                try:
                    root.exception(_POLL)
                except TimeoutError:
                    checkpoint()
            return root.result()
        finally:
            client.cancel(futures)
