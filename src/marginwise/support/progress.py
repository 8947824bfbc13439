"""Telling a watcher, such as a progress bar, how far the work has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Watcher(Protocol):
    """Told how many tasks of a stage have finished."""

    def __call__(self, stage: str, done: int, total: int | None) -> None: ...


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Report the progress of every named stage inside the block to ``watcher``."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report_progress(stage: str, done: int = 0, total: int | None = None) -> None:
    if stage and (watcher := _watcher.get()):
        watcher(stage, done, total)
