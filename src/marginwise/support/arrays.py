"""Names for the types that pass between the layers, and small operations on arrays."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.uint16]
#: Text, whole numbers or truth values.
Labels: TypeAlias = NDArray[Any]
#: Checked numbers in two dimensions. ``isinstance(X, np.ndarray)`` tells which form, to mypy too.
Matrix: TypeAlias = Union[Floats, "sparse.csr_array"]

# What users may pass.
Table: TypeAlias = Union["pd.DataFrame", ArrayLike, "sparse.sparray", "sparse.spmatrix"]
Seed: TypeAlias = int | np.random.RandomState | None
CostMatrix: TypeAlias = "pd.DataFrame | ArrayLike | None"
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None
RejectCost: TypeAlias = "ArrayLike | Mapping[Any, float] | pd.Series | None"


class Splitter(Protocol):
    """As scikit-learn's ``KFold``."""

    def split(self, X: Table, y: ArrayLike, groups: ArrayLike | None) -> Iterable[tuple[Ints, Ints]]: ...


Folds: TypeAlias = int | Splitter | Iterable[tuple[Sequence[int] | Ints, Sequence[int] | Ints]]

Entry = TypeVar("Entry", bound=np.generic)


def count_rows(X: Table) -> int:
    if shape := getattr(X, "shape", ()):  # A sparse matrix has no length.
        return int(shape[0])
    if not isinstance(X, Sized):
        raise TypeError(f"X must be a table of rows; got {type(X).__name__}.")
    return len(X)


def sum_by(groups: NDArray[np.integer], values: Floats | Mask, size: int = 0) -> Floats:
    """The sum of ``values`` in each group, for at least ``size`` groups."""
    return np.asarray(np.bincount(groups, values, size), dtype=np.float64)


def records(**fields: Labels) -> Labels:
    """A target of several parts, as one structured array. The outcome itself comes first."""
    joined = np.empty(len(next(iter(fields.values()))), [(name, own.dtype) for name, own in fields.items()])
    for name, own in fields.items():
        joined[name] = own
    return joined


def outcome_of(y: Labels) -> Labels:
    """The first part of such a target, or else all of it."""
    return y[y.dtype.names[0]] if y.dtype.names else y


def trial_count(weights: Floats) -> float:
    """How many equally weighted rows would be as informative."""
    return float(weights.sum() ** 2 / (weights @ weights))


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """The least value with at least this share of the weight at or below it. Rounding does not move it to the next."""
    return float(np.quantile(values, max(level - 1e-12, 1e-300), weights=weights, method="inverted_cdf"))


def read_only(array: NDArray[Entry]) -> NDArray[Entry]:
    """A copy that cannot be written to."""
    copy = np.array(array)
    copy.flags.writeable = False
    return copy
