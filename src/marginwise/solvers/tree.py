"""A fitted dyadic tree. `dyadic_trees` finds it; using it needs no Numba."""

from dataclasses import dataclass

import numpy as np

from marginwise.support.arrays import Ints


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A row goes to ``children + 1`` if its cell on the node's axis is at least the cut."""

    axes: Ints  # -1 at a leaf
    cuts: Ints
    children: Ints
    actions: Ints
    labels: Ints  # the best action other than rejection

    def __post_init__(self) -> None:
        # A tree may come from a file. If every child comes after its parent, every descent ends.
        inner = np.flatnonzero(self.axes >= 0)
        is_inside = np.all((self.children[inner] > inner) & (self.children[inner] + 1 < self.axes.size))
        if not (self.axes.size and is_inside and self.cuts.shape == self.axes.shape):
            raise ValueError("a tree's nodes do not fit together")

    def leaves(self, cells: Ints) -> Ints:
        """The leaf of each row of finest cells (rows, axes)."""
        if cells.shape[1] <= self.axes.max():
            raise ValueError(f"The tree reads more than {cells.shape[1]} columns.")
        nodes = np.zeros(len(cells), dtype=np.int64)
        rows = np.arange(len(cells))
        while (rows := rows[self.axes[nodes[rows]] >= 0]).size:
            parents = nodes[rows]
            goes_high = cells[rows, self.axes[parents]] >= self.cuts[parents]
            nodes[rows] = self.children[parents] + goes_high
        return nodes
