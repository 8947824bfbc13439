"""Refusing an array that would not fit, before it is built, and keeping freed memory at hand."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import psutil

#: Working with an array takes copies of it, so one may fill only this share of the memory.
_SHARE = 0.4
#: An array of fewer bytes than this fits anywhere, and is not worth asking the system about.
_SMALL = 1e6
#: A little below the largest block from which glibc learns how much freed memory to keep.
_LARGE_BLOCK = 31_000_000
#: Where Linux lists the control groups of this process, and where it shows their settings.
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUP_ROOT = Path("/sys/fs/cgroup")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape").strip()
    except OSError:
        return ""


def _limit_files() -> Iterator[Path]:
    """The files that may hold a memory limit for this process, under cgroup v2 and v1.

    A limit on any group above it applies too. The root matters most: a container sees its own group there,
    even where the listed path is the host's.
    """
    for line in _read(_OWN_GROUPS).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield _GROUP_ROOT / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUP_ROOT / controllers / folder / "memory.limit_in_bytes"


def total_memory() -> int:
    """The bytes that this process may use: the machine's, or its container's if that is less."""
    # With no limit, v2 has the word "max" and v1 a huge number.
    limits = [int(text) for text in map(_read, _limit_files()) if text.isdecimal()]
    return min([int(psutil.virtual_memory().total), *limits])


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes < _SMALL or n_bytes <= _SHARE * total_memory()


class TooLargeError(MemoryError, ValueError):
    """The input asks for more memory than this machine or container has."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    if not fits_in_memory(n_bytes):
        raise TooLargeError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, too much for the {total_memory() / 1e9:.1f} GB of memory "
            f"here. {advice}"
        )


def reuse_freed_memory() -> None:
    """For work that makes and drops arrays of a few megabytes again and again.

    glibc hands freed memory back to the system, and pays for each page anew, beyond twice the largest block that it
    has seen freed. So it is shown a large one, which is never written and costs nothing.
    """
    np.empty(_LARGE_BLOCK, np.uint8)
