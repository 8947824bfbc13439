"""Reporting progress to a watcher, such as a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

#: It is told a stage, how many of its tasks have finished, and their total if that is known.
Watcher = Callable[[str, int, int | None], None]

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


def silently() -> AbstractContextManager[None]:
    """For a step of a stage that reports its own progress."""
    return watching(lambda *_: None)
