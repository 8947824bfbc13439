"""Ctrl-C where Python cannot raise it: in a call back from the compiler, or in an object's finalizer."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

#: Seconds until it is tried again, by which time that call has returned.
_DELAY = 0.05


@contextmanager
def no_lost_interrupts() -> Iterator[None]:
    """Python prints an exception from such a place, and goes on. In here, an interrupt is sent again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual_hook = sys.unraisablehook

    def hook(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(_DELAY, _thread.interrupt_main).start()
        else:
            usual_hook(lost)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
