"""How work runs: in parallel, on one BLAS thread each, with progress, and stoppable."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from typing import Any, Protocol, TypeVar, cast

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_ATTEMPTS = 3


class Watcher(Protocol):
    """Told how many tasks of a stage have finished."""

    def __call__(self, stage: str, done: int, total: int | None) -> None: ...


class _Stop(threading.Event):
    """Asks the threads of this process to stop. Other processes are stopped by joblib."""

    def __reduce__(self) -> tuple[type["_Stop"], tuple[()]]:
        return _Stop, ()


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_stop: ContextVar[_Stop | None] = ContextVar("stop", default=None)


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


def checkpoint() -> None:
    """End the current task if its caller has given up. Ctrl-C reaches only the main thread."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt


class _OneBlasThread:
    """Holds BLAS to one thread while any caller is inside, and then restores the user's setting.

    The products here are too small to gain from threads, and one thread keeps their rounding the
    same for every ``n_jobs``. The setting is global, so overlapping callers are counted.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


one_blas_thread = _OneBlasThread()


def sharing(data: Any) -> AbstractContextManager[Any]:
    """On a Dask cluster, send ``data`` to each worker once for all the tasks in the block that take it."""
    client = getattr(get_active_backend()[0], "client", None)
    return nullcontext() if client is None else parallel_config("dask", client=client, scatter=[data])


def _run_task(stop: _Stop, function: Callable[..., T], *arguments: Any) -> T:
    token = _stop.set(stop)
    try:
        with one_blas_thread:
            return function(*arguments)
    finally:
        _stop.reset(token)


def _on_threads(calls: list[partial[T]], backend: Any, n_threads: int) -> Iterator[T]:
    """The pool that joblib would use. It would also poll for results every 10 ms, which short fits notice."""

    def attempt(at: int) -> tuple[int, Any, BaseException | None]:
        try:
            with parallel_config(backend.get_nested_backend()[0], n_jobs=1):
                return at, calls[at](), None
        except BaseException as error:  # The pool itself would pass on only an Exception.
            return at, None, error

    with ThreadPool(min(n_threads, len(calls))) as pool:
        outcomes, ready = pool.imap_unordered(attempt, range(len(calls))), {}
        for at in range(len(calls)):
            while at not in ready:
                try:
                    place, result, failure = outcomes.next(0.2)  # On Windows, Ctrl-C cannot end a wait.
                except multiprocessing.TimeoutError:
                    continue
                if failure is not None:
                    raise failure
                ready[place] = result
            yield ready.pop(at)


def _results(calls: list[partial[T]], n_jobs: int | None, local: bool) -> Iterator[T]:
    backend, usual_jobs = (ThreadingBackend(nesting_level=0), 1) if local else get_active_backend(prefer="threads")
    n_jobs = 1 if len(calls) < 2 else usual_jobs if n_jobs is None else n_jobs
    if type(backend) is ThreadingBackend:
        n_threads = backend.effective_n_jobs(n_jobs)
        return _on_threads(calls, backend, n_threads) if n_threads > 1 else (call() for call in calls)
    return cast(Iterator[T], Parallel(n_jobs, return_as="generator")(delayed(call.func)(*call.args) for call in calls))


def run_all(
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    stage: str = "",
    *,
    local: bool = False,
) -> list[T]:
    """Call ``function(*task)`` for each task: on the joblib backend that the user chose, or else on threads.

    ``local`` tasks always run on threads: they are too light to be worth sending anywhere.
    """
    stop = _stop.get() or _Stop()
    calls = [partial(_run_task, stop, function, *task) for task in tasks]
    results: list[T] = []
    try:
        report_progress(stage, 0, len(tasks))
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                for result in _results(calls[len(results) :], n_jobs, local):
                    results.append(result)
                    report_progress(stage, len(results), len(tasks))
                break
            except CancelledError:
                # Dask cancels the tasks whose arguments were lost with a worker. They are sent again.
                if not attempts_left:
                    raise
    except BaseException:
        stop.set()
        raise
    return results
