"""What the entries of a model file have in common.

An entry is a record whose fields are the file's keys. It is checked as it is read, and an error that its
``__post_init__`` raises is reported with the entry's place in the file.
"""

from collections.abc import Sequence, Sized
from typing import Annotated, Any, Literal, Self, TypeAlias, cast, get_args

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Labels

_LARGEST = float(np.finfo(np.float64).max)

Finite: TypeAlias = Annotated[float, msgspec.Meta(ge=-_LARGEST, le=_LARGEST)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=_LARGEST)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
#: JSON has no infinity and no NaN, so they are written as words.
NonFinite: TypeAlias = Literal["inf", "-inf", "nan"]
Number: TypeAlias = float | NonFinite
Matrix: TypeAlias = list[list[Finite]]
Scalar: TypeAlias = bool | int | float | str | None
Dtype: TypeAlias = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "str", "object",
]  # fmt: skip


class Entry(msgspec.Struct, forbid_unknown_fields=True, tag_field="type"):
    """An entry with a ``tag`` has the key "type", which distinguishes it from others that can stand in its place."""


class Plain(msgspec.Struct, forbid_unknown_fields=True):
    """An entry that is the only one for its place."""


def non_finite(value: float) -> NonFinite:
    if np.isnan(value):
        return "nan"
    return "inf" if value > 0 else "-inf"


def number(value: float) -> Number:
    return float(value) if np.isfinite(value) else non_finite(value)


def numbers(values: ArrayLike) -> list[Any]:
    """An array as lists of `Number`, nested as deeply as it has axes."""
    array = np.asarray(values, dtype=np.float64)
    if np.isfinite(array).all():
        return array.tolist()
    return np.vectorize(number, otypes=[object])(array).tolist()


def floats(values: Sequence[object], *shape: int) -> Floats:
    array = np.array(values, dtype=np.float64)
    return array.reshape(shape) if shape else array


def objective(values: list[float]) -> float | Floats:
    """An SVM's ``objective_``: a number if it solved one problem, and else one for each."""
    return values[0] if len(values) == 1 else floats(values)


def dtype_name(array: Labels) -> Dtype:
    name = "str" if array.dtype.kind == "U" else array.dtype.name
    if name not in get_args(Dtype):
        raise ValueError(f"Cannot save labels or arrays of the type {name}. Give them as text or numbers.")
    return cast(Dtype, name)


def require_size(field: str, values: Sized, size: int) -> None:
    if len(values) != size:
        raise ValueError(f"`{field}` must have {size} entries, and has {len(values)}")


def require_shape(field: str, rows: Sequence[Sized], n_rows: int | None, n_columns: int) -> None:
    require_size(field, rows, len(rows) if n_rows is None else n_rows)
    for at, row in enumerate(rows):
        require_size(f"{field}[{at}]", row, n_columns)


def require_places(field: str, places: Sequence[int], size: int, least: int = 0) -> None:
    for place in places:
        if not least <= place < size:
            raise ValueError(f"`{field}` has the index {place}, which is out of range")


def require_distinct(field: str, values: Sequence[object]) -> None:
    if len(set(values)) != len(values):
        raise ValueError(f"`{field}` has an entry more than once")


class Classes(Plain):
    values: Annotated[list[bool | int | float | str], msgspec.Meta(min_length=1)]
    dtype: Dtype

    @classmethod
    def of(cls, classes: Labels) -> Self:
        return cls([value.item() if isinstance(value, np.generic) else value for value in classes], dtype_name(classes))

    def __post_init__(self) -> None:
        require_distinct("values", self.values)
        try:
            is_same = self.build().tolist() == self.values and len(set(map(type, self.values))) == 1
        except (ValueError, OverflowError):
            is_same = False
        if not is_same:
            raise ValueError("`values` must all be of the `dtype`")

    def __len__(self) -> int:
        return len(self.values)

    def build(self) -> Labels:
        return np.array(self.values, dtype=self.dtype)
