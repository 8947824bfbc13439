"""Dyadic cells of a box, shared by the Haar basis, histograms and dyadic trees."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Ints

#: ``(low, high)``, each a number or one for each column.
Bounds: TypeAlias = Sequence[ArrayLike] | Floats


def bounding_box(X: Floats, bounds: Bounds | None = None) -> Floats:
    """(2, columns): the given ``(low, high)``, or else each column's range."""
    if bounds is None:
        low = X.min(axis=0)
        high = X.max(axis=0)
        return np.stack([low, np.where(high > low, high, low + np.maximum(1.0, np.abs(low)))])
    try:
        box = np.stack([np.broadcast_to(np.asarray(side, dtype=np.float64), X.shape[1]) for side in bounds])
    except (TypeError, ValueError):
        box = np.empty(0)
    if len(box) != 2 or not (np.isfinite(box).all() and (box[0] < box[1]).all()):
        raise ValueError(
            f"bounds must be (low, high), each a number or one per column, with low < high; got {bounds!r}."
        )
    return box


def edges(box: Floats, n_cells: int) -> Floats:
    """(columns, n_cells + 1): the borders of equal cells along each axis."""
    return box[0][:, None] + (box[1] - box[0])[:, None] * (np.arange(n_cells + 1) / n_cells)


def cells(X: Floats, borders: Floats) -> Ints:
    """Each row's cell along each axis. Cells include their left border; the outer ones have no outer border."""
    return np.column_stack([np.searchsorted(cuts[1:-1], x, side="right") for cuts, x in zip(borders, X.T, strict=True)])
