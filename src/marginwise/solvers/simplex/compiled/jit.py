"""The decorators that compile the simplex."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.extending import overload, register_jitable

from marginwise.support.compiling import OPTIONS, compile_with

F = TypeVar("F", bound=Callable[..., object])
T = TypeVar("T")

# This code allocates nothing, so Numba's reference counting (_nrt) would only slow its calls.
_OPTIONS = {**OPTIONS, "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def entry_point(function: F) -> F:
    """A function that Python calls. It is compiled on first use, runs free of the GIL, and is cached on disk.

    It may call code in its own file and in this folder. Numba watches only the former, so the name under
    which it is cached includes a digest of the latter.
    """
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Like compiled code, it wraps around and divides by 0 silently.
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:8]}"
    dispatcher = compile_with(function, _OPTIONS)
    vars(dispatcher)["compile"] = partial(_on_a_deep_stack, cast(Dispatcher, dispatcher).compile)
    return dispatcher


def _on_a_deep_stack(function: Callable[[object], T], argument: object) -> T:
    """Call under one large frame, which leaves as much stack again for the calls below.

    CPython otherwise maps and frees a small piece of stack at each call that crosses into it, which costs
    Numba's deep recursion several seconds.
    """
    return function(argument)


_on_a_deep_stack.__code__ = _on_a_deep_stack.__code__.replace(co_stacksize=1 << 15)


def inner(function: F) -> F:
    """A function that is compiled only as part of an entry point that calls it. To Python it stays plain Python."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: F) -> F:
    """The same for one that calls much other code. It is merged into its caller, so that code is not compiled again."""
    # Numba merges whatever looks like a compiled function with this option. Python can still call it as it is.
    vars(function).update(targetoptions={"inline": "always"}, py_func=function)
    return inner(function)


def by_class(versions: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """A function that runs the version for the class of its first argument, a struct. No other is compiled."""

    def generic(first: object, *others: object) -> None:
        versions[type(first)](first, *others)

    overload(generic, jit_options=_OPTIONS, strict=False)(lambda *kinds: versions[kinds[0].python_class])
    return generic
