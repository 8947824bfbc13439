"""The values of parameters that hold plain data: arrays, tables and the state of a random generator."""

import math
from typing import Self

import numpy as np
import pandas as pd

from marginwise.storage.entries import (
    Count,
    Dtype,
    Entry,
    Finite,
    NonFinite,
    Scalar,
    require_places,
    require_size,
)

#: The 32-bit words in the state of NumPy's Mersenne twister.
_TWISTER_WORDS = 624


class FloatValue(Entry, tag="float"):
    value: NonFinite

    def build(self) -> float:
        return float(self.value)


class ArrayValue(Entry, tag="array"):
    dtype: Dtype
    shape: list[Count]
    items: list[Scalar | FloatValue]

    def __post_init__(self) -> None:
        require_size("items", self.items, math.prod(self.shape))
        is_numeric = all(isinstance(item, int | float | FloatValue) for item in self.items)
        if self.dtype not in ("object", "str") and not is_numeric:
            raise ValueError("`items` must be numbers, as the `dtype` says")

    def build(self) -> np.ndarray:
        items = [item.build() if isinstance(item, FloatValue) else item for item in self.items]
        try:
            return np.array(items, self.dtype).reshape(self.shape)
        except (ValueError, OverflowError):
            raise ValueError("the `items` of an array do not fit its `dtype` and `shape`") from None


class SeriesValue(Entry, tag="series"):
    index: list[Scalar]
    values: ArrayValue

    def __post_init__(self) -> None:
        require_size("values.shape", self.values.shape, 1)
        require_size("index", self.index, self.values.shape[0])

    def build(self) -> pd.Series:
        return pd.Series(self.values.build(), self.index)


class FrameValue(Entry, tag="frame"):
    index: list[Scalar]
    index_name: Scalar
    names: list[Scalar]
    columns: list[ArrayValue]

    def __post_init__(self) -> None:
        require_size("names", self.names, len(self.columns))
        if any(column.shape != [len(self.index)] for column in self.columns):
            raise ValueError("`columns` must each have an entry for every one of the `index`")

    def build(self) -> pd.DataFrame:
        columns = {at: column.build() for at, column in enumerate(self.columns)}
        return pd.DataFrame(columns, pd.Index(self.index, name=self.index_name)).set_axis(self.names, axis=1)


class RandomStateValue(Entry, tag="random_state"):
    key: list[int]
    position: int
    gaussian: Finite | None

    @classmethod
    def of(cls, generator: np.random.RandomState) -> Self:
        state = generator.get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            raise ValueError("Cannot save a RandomState that is not a Mersenne twister. Give a number as the seed.")
        return cls(
            state["state"]["key"].tolist(), state["state"]["pos"], state["gauss"] if state["has_gauss"] else None
        )

    def __post_init__(self) -> None:
        require_size("key", self.key, _TWISTER_WORDS)
        require_places("key", self.key, 2**32)
        require_places("position", [self.position], _TWISTER_WORDS + 1)

    def build(self) -> np.random.RandomState:
        generator = np.random.RandomState()
        key = np.array(self.key, dtype=np.uint32)
        generator.set_state(("MT19937", key, self.position, int(self.gaussian is not None), self.gaussian or 0.0))
        return generator
