"""The one way in which kernels are compiled."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.extending import overload, register_jitable

from marginwise.support.compiling import OPTIONS, compile_with

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so Numba's reference counting (_nrt) would only slow their calls.
_OPTIONS = {**OPTIONS, "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: F) -> F:
    """Compile ``function`` on first use, free of the GIL, and cache it on disk where that is possible.

    It may call code in its own file and in this folder. Numba watches only the former, so the name under
    which it is cached includes a digest of the latter.
    """
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:8]}"
    compiled: Any = compile_with(function, _OPTIONS)
    compiled.compile = partial(_on_a_deep_stack, compiled.compile)
    return cast(F, compiled)


def _on_a_deep_stack(function: Callable[[Any], Any], argument: Any) -> Any:
    """Call under one large frame, which leaves as much stack again for the calls below.

    CPython otherwise maps and frees a small piece of stack at each call that crosses into it, which costs
    Numba's deep recursion several seconds.
    """
    return function(argument)


_on_a_deep_stack.__code__ = _on_a_deep_stack.__code__.replace(co_stacksize=1 << 15)


def inner(function: F) -> F:
    """A function that is compiled only as part of a kernel that calls it."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def step(function: F) -> F:
    """The same for one that calls much other code. It is merged into its caller, so that code is not compiled again."""
    # Numba merges whatever looks like a compiled function with this option. Python can still call it as it is.
    vars(function).update(targetoptions={"inline": "always"}, py_func=function)
    return inner(function)


def by_class(versions: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """For kernels to call: the version for the class of the first argument, a bundle. No other is compiled."""

    def generic(first: Any, *others: Any) -> None:
        versions[type(first)](first, *others)

    overload(generic, jit_options=_OPTIONS, strict=False)(lambda *kinds: versions[kinds[0].bundle])
    return generic
