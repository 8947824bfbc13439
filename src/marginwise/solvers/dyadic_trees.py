"""The cheapest dyadic tree with at most k leaves, for every k, by one dynamic programme.

A dyadic box is one interval on each axis. Intervals are numbered as in a heap: 0 is the whole axis, and
``i`` has the halves ``2i + 1`` and ``2i + 2``. A box's number has these as its digits, so both halves of a
box have larger numbers than it, and one backward sweep meets every box after its parts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginwise.solvers.simplex.compiled.jit import kernel
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.parallel import checkpoint

_BOXES_PER_CALL = 20_000


class Tables(NamedTuple):
    strides: Ints  # of each axis's digit in a box's number
    n_intervals: int  # on each axis
    totals: Floats  # (boxes, actions): the cost of each action on the box's rows
    starts: Ints  # where each box's entries begin in `least`
    lengths: Ints  # how many it has: beyond them, more leaves gain nothing
    least: Floats  # for each box, the least cost with at most 1, 2, ... leaves


class Nodes(NamedTuple):
    box: Ints
    allowed: Ints  # leaves
    axis: Ints
    child: Ints
    action: Ints
    label: Ints


@kernel
def _halves(tables: Tables, box: int, axis: int) -> tuple[int, int]:
    """The two halves along an axis, or -1 at the finest level."""
    stride = tables.strides[axis]
    interval = box // stride % tables.n_intervals
    if 2 * interval + 2 >= tables.n_intervals:
        return -1, -1
    return box + (interval + 1) * stride, box + (interval + 2) * stride


@kernel
def _sweep(tables: Tables, first: int, last: int, max_leaves: int, noise: float) -> None:
    totals, least = tables.totals, tables.least
    for box in range(last - 1, first - 1, -1):
        own, length, is_summed = tables.starts[box], 1, False
        room = min(tables.starts[box + 1] - own, max_leaves)
        for axis in range(tables.strides.size):
            low, high = _halves(tables, box, axis)
            if low < 0:
                continue
            if not is_summed:
                is_summed = True
                for action in range(totals.shape[1]):
                    totals[box, action] = totals[low, action] + totals[high, action]
            while length < min(tables.lengths[low] + tables.lengths[high], room):
                least[own + length] = np.inf
                length += 1
            for i in range(min(tables.lengths[low], room - 1)):
                part, into, other = (
                    least[tables.starts[low] + i],
                    np.uint64(own + i + 1),
                    np.uint64(tables.starts[high]),
                )
                for j in range(np.uint64(min(tables.lengths[high], room - 1 - i))):
                    both, known = part + least[other + j], least[into + j]
                    least[into + j] = both if both < known else known
        least[own] = totals[box, 0]
        for action in range(totals.shape[1]):
            least[own] = min(least[own], totals[box, action])
        tables.lengths[box] = 1
        for k in range(1, length):
            if least[own + k] < least[own + k - 1] - noise:
                tables.lengths[box] = k + 1
            else:
                least[own + k] = least[own + k - 1]


@kernel
def _unfold(tables: Tables, max_leaves: int, n_classes: int, nodes: Nodes, noise: float) -> int:
    """Write the cheapest tree into ``nodes``, breadth first, and return their number."""
    least, starts, totals = tables.least, tables.starts, tables.totals
    nodes.box[0], nodes.allowed[0], nodes.action[0], nodes.label[0] = 0, max_leaves, 0, 0
    count, at = 1, 0
    while at < count:
        box, k = nodes.box[at], min(nodes.allowed[at], tables.lengths[nodes.box[at]])
        while k > 1 and least[starts[box] + k - 2] == least[starts[box] + k - 1]:
            k -= 1
        # A node starts with its parent's action, so that is what a tie or an empty box keeps.
        for action in range(totals.shape[1]):
            if totals[box, action] < totals[box, nodes.action[at]] - noise:
                nodes.action[at] = action
            if action < n_classes and totals[box, action] < totals[box, nodes.label[at]] - noise:
                nodes.label[at] = action
        nodes.axis[at], best = -1, np.inf
        for axis in range(tables.strides.size if k > 1 else 0):
            low, high = _halves(tables, box, axis)
            for i in range(min(tables.lengths[low], k - 1) if low >= 0 else 0):
                both = least[starts[low] + i] + least[starts[high] + min(k - 1 - i, tables.lengths[high]) - 1]
                if both < best - noise:
                    best, nodes.axis[at], nodes.child[at] = both, axis, count
                    nodes.box[count], nodes.allowed[count] = low, i + 1
                    nodes.box[count + 1], nodes.allowed[count + 1] = high, k - 1 - i
        if nodes.axis[at] >= 0:
            for child in range(count, count + 2):
                nodes.action[child], nodes.label[child] = nodes.action[at], nodes.label[at]
            count += 2
        at += 1
    return count


@kernel
def _descend(axes: Ints, cuts: Ints, children: Ints, cells: Ints, leaves: Ints) -> None:
    for i in range(cells.shape[0]):
        node = 0
        while axes[node] >= 0:
            node = children[node] + (cells[i, axes[node]] >= cuts[node])
        leaves[i] = node


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A row goes to ``children + 1`` if its cell on the node's axis is at least the cut."""

    axes: Ints  # -1 at a leaf
    cuts: Ints
    children: Ints
    actions: Ints
    labels: Ints  # the best action other than rejection

    def __post_init__(self) -> None:
        # The kernel does not check its indices, and a tree may come from a file.
        inner = np.flatnonzero(self.axes >= 0)
        is_inside = np.all((self.children[inner] > inner) & (self.children[inner] + 1 < self.axes.size))
        if not (self.axes.size and is_inside and self.cuts.shape == self.axes.shape):
            raise ValueError("a tree's nodes do not fit together")

    def leaves(self, cells: Ints) -> Ints:
        """The leaf of each row of finest cells (rows, axes)."""
        if cells.shape[1] <= self.axes.max():
            raise ValueError(f"The tree reads more than {cells.shape[1]} columns.")
        leaves = np.empty(len(cells), dtype=np.int64)
        _descend(self.axes, self.cuts, self.children, cells, leaves)
        return leaves


def count_boxes(n_axes: int, depth: int) -> int:
    return int((2 ** (depth + 1) - 1) ** n_axes)


class Lattice:
    """All dyadic boxes down to ``depth`` halvings of each axis, with the rows in their finest cells."""

    def __init__(self, cells: Ints, depth: int, max_leaves: int) -> None:
        self.depth, self.max_leaves = depth, max_leaves
        self.n_intervals = 2 ** (depth + 1) - 1
        self.strides = self.n_intervals ** np.arange(cells.shape[1])
        self.occupied, first, self.place = np.unique(
            (cells + 2**depth - 1) @ self.strides, return_index=True, return_inverse=True
        )
        self.cells = cells[first]
        widths = np.repeat(2 ** np.arange(depth, -1, -1), 2 ** np.arange(depth + 1))
        sizes = np.ones(1, dtype=np.int64)
        for _ in self.strides:
            sizes = np.minimum(np.multiply.outer(widths, sizes).ravel(), max_leaves)
        self.starts = np.r_[0, sizes.cumsum()]


class Solution:
    """The cheapest trees for costs (rows, actions)."""

    def __init__(self, lattice: Lattice, costs: Floats, max_leaves: int) -> None:
        n_boxes = lattice.starts.size - 1
        totals = np.zeros((n_boxes, costs.shape[1]))
        totals[lattice.occupied] = np.column_stack([sum_by(lattice.place, column) for column in costs.T])
        lengths, least = np.empty(n_boxes, dtype=np.int64), np.empty(lattice.starts[-1])
        self._lattice, self._max_leaves, self._noise = lattice, max_leaves, 1e-13 * np.abs(costs).sum()
        self._tables = Tables(lattice.strides, lattice.n_intervals, totals, lattice.starts, lengths, least)
        for last in range(n_boxes, 0, -_BOXES_PER_CALL):
            checkpoint()
            _sweep(self._tables, max(last - _BOXES_PER_CALL, 0), last, max_leaves, self._noise)

    def costs(self) -> Floats:
        """The least total cost with at most 1, 2, ... leaves."""
        return self._tables.least[np.arange(self._max_leaves).clip(max=self._tables.lengths[0] - 1)]

    def tree(self, max_leaves: int, n_classes: int) -> Tree:
        """The cheapest tree with at most this many leaves, and of those the smallest."""
        lattice, nodes = self._lattice, Nodes(*np.zeros((6, 2 * max_leaves + 1), dtype=np.int64))
        count = _unfold(self._tables, max_leaves, n_classes, nodes, self._noise)
        box, _, axis, child, action, label = (column[:count] for column in nodes)
        # Interval i of level l is cut at (2 (i + 1 - 2^l) + 1) / 2^(l + 1) of the axis.
        number = box // lattice.strides[axis] % lattice.n_intervals + 1
        level = np.frexp(number)[1].astype(np.int64) - 1
        cuts = (2 * (number - 2**level) + 1) * 2**lattice.depth >> (level + 1)
        return Tree(axis, cuts * (axis >= 0), child * (axis >= 0), action, label)

    def cell_actions(self, max_leaves: int) -> Ints:
        """That tree's action in each occupied cell."""
        tree = self.tree(max_leaves, 0)
        return tree.actions[tree.leaves(self._lattice.cells)]

    def actions(self, max_leaves: int) -> Ints:
        """Its action on each row."""
        return self.cell_actions(max_leaves)[self._lattice.place]
