"""Compiling with Numba, with a cache on disk that can save time but never cause a failure."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
from numba.core.base import BaseContext
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from marginwise.support.interrupts import no_lost_interrupts

F = TypeVar("F", bound=Callable[..., object])

#: These two fast-math flags let sums vectorise. The others would break tests for infinity and NaN.
OPTIONS: dict[str, object] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: F) -> F:
    """Compile ``function`` on first use, free of the GIL, and cache it on disk where that is possible.

    It may call compiled code of its own file only, since the cache watches no other for changes.
    """
    return compile_with(function, OPTIONS)


def compile_with(function: F, options: dict[str, object]) -> F:
    """`compiled`, with other options for ``numba.njit``."""
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(**options)(function)
    vars(dispatcher)["compile"] = no_lost_interrupts()(dispatcher.compile)
    # This is all that ``cache=True`` does, and Numba has no public way to choose the cache's class.
    with suppress(RuntimeError, OSError):  # No folder is writable.
        dispatcher._cache = _OptionalCache(function)
    return cast(F, dispatcher)


class _ChecksummedEntries(CompileResultCacheImpl):
    """Damage inside machine code would still unpickle, and then crash the process."""

    def reduce(self, result: CompileResult) -> tuple[int, bytes]:
        content = dumps(super().reduce(result))
        return zlib.crc32(content), content

    def rebuild(self, context: BaseContext, entry: tuple[int, bytes]) -> CompileResult:
        checksum, content = entry
        if zlib.crc32(content) != checksum:
            raise ValueError("The cached code is damaged.")
        return super().rebuild(context, pickle.loads(content))


class _OptionalCache(FunctionCache):
    """What cannot be read is compiled again, and what cannot be written stays in memory."""

    _impl_class = _ChecksummedEntries

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling garbage can raise anything.
            self._empty_index()  # Saving reads the index too, so a damaged one would never be replaced.
            return None

    def save_overload(self, signature: object, result: CompileResult) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:
            self._empty_index()  # It is written first, and may now name a file that holds older code.

    def _empty_index(self) -> None:
        with suppress(OSError):
            self.flush()
