"""Reading the values of format 1. What JSON lacks is an object with one key, which starts with ``$``."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from marginwise.storage.entries import number, numbers

Json: TypeAlias = Any


class Node:
    """A value and its place in the file, which every complaint about it names."""

    def __init__(self, value: Json, place: str) -> None:
        self.place = place
        self.tag = ""
        self.content = value
        if isinstance(value, dict):
            if len(value) != 1:
                raise self.wrong("an object with one key")
            ((tag, self.content),) = value.items()
            self.tag = tag.removeprefix("$")

    def wrong(self, expected: str) -> ValueError:
        return ValueError(f"`{self.place}` must be {expected}")

    @property
    def is_null(self) -> bool:
        return not self.tag and self.content is None

    def fields(self) -> dict[str, "Node"]:
        if not isinstance(self.content, dict):
            raise self.wrong("a record")
        return {name: Node(value, f"{self.place}.{name}") for name, value in self.content.items()}

    def has(self, name: str) -> bool:
        return isinstance(self.content, dict) and name in self.content

    def __getitem__(self, name: str) -> "Node":
        if not isinstance(self.content, dict):
            raise self.wrong("a record")
        if name not in self.content:
            raise ValueError(f"`{self.place}.{name}` is missing")
        return Node(self.content[name], f"{self.place}.{name}")

    def __iter__(self) -> Iterator["Node"]:
        if not isinstance(self.content, list):
            raise self.wrong("a list")
        return (Node(item, f"{self.place}[{at}]") for at, item in enumerate(self.content))

    def parts(self, tag: str, count: int) -> list["Node"]:
        parts = list(self)
        if self.tag != tag or len(parts) != count:
            raise self.wrong(f"a ${tag} of {count} parts" if tag else f"a list of {count} parts")
        return parts

    def pairs(self) -> list[tuple[Json, "Node"]]:
        if self.tag != "dict":
            raise self.wrong("a $dict")
        return [(key.scalar(), item) for key, item in (pair.parts("", 2) for pair in self)]

    def scalar(self, *types: type) -> Json:
        value = float(self.content) if self.tag == "float" and self.content in ("inf", "-inf", "nan") else self.content
        if isinstance(value, list | dict) or (types and not isinstance(value, types)):
            raise self.wrong(" or ".join(kind.__name__ for kind in types) or "a plain value")
        return value

    def number(self) -> Json:
        return number(self.scalar(float, int))

    def array(self, n_axes: int, dtype: type = np.float64) -> np.ndarray:
        _, shape, entries = self.parts("array", 3)
        try:
            array: np.ndarray = np.array([entry.scalar() for entry in entries], dtype).reshape(shape.content)
        except (TypeError, ValueError, OverflowError):
            raise self.wrong("an array whose entries fit its type and shape") from None
        if array.ndim != n_axes:
            raise self.wrong(f"an array with {n_axes} axes")
        return array

    def numbers(self, n_axes: int) -> Json:
        return numbers(self.array(n_axes))

    def places(self, size: int, least: int = 0, n_axes: int = 1) -> np.ndarray:
        """An array of indices."""
        array = self.array(n_axes, np.int64)
        if ((array < least) | (array >= size)).any():
            raise ValueError(f"`{self.place}` has an index that is out of range")
        return array

    def sized(self, *shape: int) -> np.ndarray:
        array = self.array(len(shape))
        if array.shape != shape:
            raise self.wrong(f"an array of the shape {shape}")
        return array
