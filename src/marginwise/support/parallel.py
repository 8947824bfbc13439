"""How work runs: in parallel, on one BLAS thread each, with the caller's configuration, and stoppable.

joblib and scikit-learn are imported only when there are tasks to run, so that predicting starts fast.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

from marginwise.support.progress import report_progress

if TYPE_CHECKING:
    from joblib.parallel import ThreadingBackend

T = TypeVar("T")

#: How often tasks are sent to a cluster that keeps losing workers.
_ATTEMPTS = 3
#: On Windows, Ctrl-C cannot end a wait, so none lasts more seconds than this.
_LONGEST_WAIT = 0.2


class _Stop(threading.Event):
    """Asks the threads of this process to stop. Other processes are stopped by joblib."""

    def __reduce__(self) -> tuple[type["_Stop"], tuple[()]]:
        return _Stop, ()


_stop: ContextVar[_Stop | None] = ContextVar("stop", default=None)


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
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


one_blas_thread = _OneBlasThread()


def cluster_client() -> Any:
    """That of the Dask cluster which is joblib's backend, if one is."""
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def sharing(data: object) -> AbstractContextManager[object]:
    """On a Dask cluster, send ``data`` to each worker once for all the tasks in the block that take it."""
    from joblib import parallel_config

    client = cluster_client()
    return nullcontext() if client is None else parallel_config("dask", client=client, scatter=[data])


def without_threads(n_jobs: int | None) -> int | None:
    """For work in many small steps, where threads would fight over the interpreter. Other backends still get it."""
    from joblib.parallel import ThreadingBackend, get_active_backend

    return 1 if type(get_active_backend(prefer="threads")[0]) is ThreadingBackend else n_jobs


def _run_task(stop: _Stop, config: dict[str, object], function: Callable[..., T], *arguments: object) -> T:
    """``config`` is the caller's scikit-learn configuration, which no other thread or process inherits."""
    from sklearn import config_context

    token = _stop.set(stop)
    try:
        with one_blas_thread, config_context(**config):
            return function(*arguments)
    finally:
        _stop.reset(token)


def _on_threads(calls: list[partial[T]], backend: "ThreadingBackend", n_threads: int) -> Iterator[T]:
    """What joblib's threading backend does, without its polling for results every 10 ms.

    For 6 tasks on 2 threads, joblib adds 6.6 ms to tasks of 2 ms and 3.4 ms to tasks of 20 ms, where this adds
    1.3 and 1.8 ms. A fit of 0.1 s makes about ten such calls.
    """
    from joblib import parallel_config

    def run(call: partial[T]) -> T:
        with parallel_config(backend.get_nested_backend()[0], n_jobs=1):
            return call()

    pool = ThreadPoolExecutor(n_threads)
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    try:
        futures = [pool.submit(run, call) for call in calls]
        for future in futures:
            future.add_done_callback(finished.put)
        for future in futures:
            while not future.done():
                with suppress(Empty):
                    failure = finished.get(timeout=_LONGEST_WAIT).exception()
                    if failure is not None:  # It need not wait for the tasks before it.
                        raise failure
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_multiprocessing(calls: list[partial[T]], n_jobs: int | None) -> Iterator[T]:
    """This backend returns all results at once, and its plain pickle refuses a closure as a task or a result."""
    from joblib import Parallel, delayed, wrap_non_picklable_objects

    def run(call: partial[T]) -> Callable[[], T]:
        result = call()
        return wrap_non_picklable_objects(lambda: result)

    getters = Parallel(n_jobs)(delayed(wrap_non_picklable_objects(partial(run, call)))() for call in calls)
    return (get_result() for get_result in getters)


def _results(calls: list[partial[T]], n_jobs: int | None, local: bool) -> Iterator[T]:
    """The calls' results, in order, each as soon as the backend gives it."""
    from joblib.parallel import MultiprocessingBackend, Parallel, ThreadingBackend, delayed, get_active_backend

    if local:
        backend = ThreadingBackend(nesting_level=0)
    else:
        backend, configured_jobs = get_active_backend(prefer="threads")
        n_jobs = configured_jobs if n_jobs is None else n_jobs
    if len(calls) < 2 or n_jobs == 1:
        return (call() for call in calls)
    if type(backend) is ThreadingBackend:
        n_threads = backend.effective_n_jobs(n_jobs)
        return _on_threads(calls, backend, n_threads) if n_threads > 1 else (call() for call in calls)
    if isinstance(backend, MultiprocessingBackend):
        return _on_multiprocessing(calls, n_jobs)
    # Each argument stands alone, so that joblib can map a large array into memory, or find it on a cluster.
    return_as = "generator" if backend.supports_return_generator else "list"
    return iter(Parallel(n_jobs, return_as=return_as)(delayed(call.func)(*call.args) for call in calls))


def run_all(
    function: Callable[..., T],
    tasks: Sequence[tuple[object, ...]],
    n_jobs: int | None,
    stage: str = "",
    *,
    local: bool = False,
) -> list[T]:
    """Call ``function(*task)`` for each task: on the joblib backend that the user chose, or else on threads.

    ``local`` tasks always run on threads: they are too light to be worth sending anywhere.
    """
    from sklearn import get_config

    stop = _stop.get() or _Stop()
    config = get_config()
    calls = [partial(_run_task, stop, config, function, *task) for task in tasks]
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
