"""The files of a table that is given as one file, a folder or a pattern."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from marginwise.support.warning import warn_caller

Item = TypeVar("Item")

#: In a folder, files with these endings are no part of its table. Nor are those whose names start with _ or a dot.
_NO_TABLES = (".json", ".html", ".md", ".pdf", ".log", ".crc", ".sql", ".py", ".onnx")
#: How Hive, Spark and Arrow name the folder of a missing value.
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"


class NoRows(ValueError):
    """A file is empty, which among several files is no fault."""


class TablePath(str):
    """A file that holds part of a table."""

    #: The values of the columns that its folders' names give, as in ``year=2024/``.
    keys: dict[str, str]
    #: If only some row groups of a Parquet file are meant.
    row_groups: range | None = None


def _natural_order(path: str) -> list[tuple[str, int]]:
    """Dask writes part.10 after part.9."""
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d{0,18})", path)]


def _with_keys(path: str, root: str) -> TablePath:
    part = TablePath(path)
    pairs = (folder.split("=", 1) for folder in Path(os.path.relpath(path, root or ".")).parent.parts if "=" in folder)
    part.keys = {unquote(name): "" if value == _MISSING_KEY else unquote(value) for name, value in pairs}
    return part


def is_several(path: str) -> bool:
    """A file whose name happens to look like a pattern is that file."""
    return os.path.isdir(path) or (not os.path.exists(path) and re.search(r"[*?[]", path) is not None)


def table_paths(path: str) -> list[str]:
    """In the order of their rows."""
    if not is_several(path):
        return [path]
    if os.path.isdir(path):
        root, found = path, glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
        found = [own for own in found if not own.lower().endswith(_NO_TABLES)]
    else:
        root, found = os.path.dirname(re.split(r"[*?[]", path)[0]), glob.glob(path, recursive=True)
    is_hidden = re.compile(r"(^|[\\/])_[^\\/=]*($|[\\/])").search
    found = [own for own in found if os.path.isfile(own) and not is_hidden(os.path.relpath(own, root or "."))]
    if not found:
        raise ValueError(f"{path} has no files." if os.path.isdir(path) else f"No file matches {path}.")
    return [_with_keys(own, root) for own in sorted(found, key=_natural_order)]


def empty_file_notes(paths: list[str]) -> list[str]:
    """An empty partition is normal, but a failed export leaves an empty file too."""
    return [f"Files with no rows, left out: {len(paths):,}, the first being {paths[0]}."] if paths else []


def from_each_file(path: str, read: Callable[[str], Iterator[Item]]) -> Iterator[Item]:
    """What one file after another gives."""
    if not is_several(path):
        yield from read(path)
        return
    paths, empty = table_paths(path), []
    for own in paths:
        try:
            yield from read(own)
        except NoRows:
            empty.append(own)
    if len(empty) == len(paths):
        raise NoRows(f"{path} has no rows.")
    for note in empty_file_notes(empty):
        warn_caller(note)
