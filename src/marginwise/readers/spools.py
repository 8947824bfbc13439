"""Text is slow to parse, and a pipe can be read only once. So what one pass has read is kept on disk for the next."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")


def spooled(path: Path, read: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """What ``read`` gives, from the file if it has been read to its end before. The folder must be private."""
    if path.exists():
        with path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
        return
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        for item in read():
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
            yield item
    draft.replace(path)
