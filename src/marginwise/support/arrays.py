"""Names for the array types that pass between the layers, and grouped sums."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
#: A two-dimensional NumPy array or a SciPy sparse matrix.
Matrix: TypeAlias = Any


def sum_by(groups: Ints, values: Any, size: int = 0) -> Floats:
    """The sum of ``values`` in each group, for at least ``size`` groups."""
    return np.asarray(np.bincount(groups, values, size), dtype=np.float64)
