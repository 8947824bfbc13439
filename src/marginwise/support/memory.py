"""Refusing an array that would not fit, before it is built."""

import psutil

#: Working with an array takes copies of it, so one may fill only this share of the memory.
_SHARE = 0.4


def total_memory() -> int:
    return int(psutil.virtual_memory().total)


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes < 1e6 or n_bytes <= _SHARE * total_memory()


class TooLargeError(MemoryError, ValueError):
    """The input asks for more memory than this machine has."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    if not fits_in_memory(n_bytes):
        raise TooLargeError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, too much for the {total_memory() / 1e9:.1f} GB of memory "
            f"here. {advice}"
        )
