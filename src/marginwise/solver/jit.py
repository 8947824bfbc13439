"""The one way in which kernels are compiled, and memory laid out for them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from marginwise.arrays import Floats

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile ``function`` on first use, free of the GIL, and cache it on disk where that is possible.

    Numba's cache watches only a kernel's own file, so a kernel must not call one in another file.
    """
    # Kernels allocate nothing, so Numba's reference counting (_nrt) would only slow their calls.
    options = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, numba.njit(**options)(function))


def aligned(height: int, width: int) -> Floats:
    """An array at least this wide whose rows start on cache lines, an odd number apart so as not to clash."""
    stride = 8 * (-(-width // 8) | 1)
    memory = np.empty(height * stride + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + height * stride].reshape(height, stride)
