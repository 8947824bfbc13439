"""``--scheduler``: running the fits on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

_CONNECT_SECONDS = 5


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install distributed.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TimeoutError):
        raise ValueError(f"No Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
        except TimeoutError:
            raise ValueError(f"The Dask scheduler at {address} has no workers.") from None
        with parallel_config(backend="dask"):
            yield
