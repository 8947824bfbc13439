"""The one way in which kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so Numba's reference counting (_nrt) would only slow their calls.
_OPTIONS = {
    "_nrt": False,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: F) -> F:
    """Compile ``function`` on first use, free of the GIL, and cache it on disk where that is possible.

    It may call code in its own file and in this folder. Numba watches only the former, so the name under
    which it is cached includes a digest of the latter.
    """
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:8]}"
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, numba.njit(**_OPTIONS)(function))


def inner(function: F) -> F:
    """A function that only kernels call."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def by_class(versions: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """For kernels to call: the version for the class of the first argument, a bundle. No other is compiled."""

    def generic(first: Any, *others: Any) -> None:
        versions[type(first)](first, *others)

    overload(generic, jit_options=_OPTIONS, strict=False)(lambda *kinds: versions[kinds[0].bundle])
    return generic
