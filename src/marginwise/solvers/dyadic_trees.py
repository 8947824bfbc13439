"""The cheapest dyadic tree with at most k leaves, for every k, by one dynamic programme.

A dyadic box is one interval on each axis. Intervals are numbered as in a heap: 0 is the whole axis, and
``i`` has the halves ``2i + 1`` and ``2i + 2``. A box's number has these as its digits, so both halves of a
box have larger numbers than it, and one backward sweep meets every box after its parts.
"""

from typing import NamedTuple

import numpy as np

from marginwise.solvers.tree import Tree
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

#: Compiled code cannot see Ctrl-C, so it returns after this many boxes.
_BOXES_PER_CALL = 20_000
#: Costs that differ by less than this share of their total differ by rounding, and are tied.
_TIE = 1e-13


class Tables(NamedTuple):
    strides: Ints  # of each axis's digit in a box's number
    n_intervals: int  # on each axis
    totals: Floats  # (boxes, actions): the cost of each action on the box's rows
    starts: Ints  # where each box's entries begin in `least`
    lengths: Ints  # how many it has: beyond them, more leaves gain nothing
    least: Floats  # for each box, the least cost with at most 1, 2, ... leaves


class Nodes(NamedTuple):
    box: Ints
    max_leaves: Ints
    axis: Ints
    child: Ints
    action: Ints
    label: Ints


@compiled
def _halves(box: int, stride: int, n_intervals: int) -> tuple[int, int]:
    """The two halves along the axis with this stride, or -1 at the finest level."""
    interval = box // stride % n_intervals
    if 2 * interval + 2 >= n_intervals:
        return -1, -1
    return box + (interval + 1) * stride, box + (interval + 2) * stride


@compiled
def _sweep(tables: Tables, first: int, last: int, max_leaves: int, tolerance: float) -> None:
    """Fill in the tables for the boxes from ``first`` up to ``last``. All later ones must be done."""
    totals = tables.totals
    starts = tables.starts
    lengths = tables.lengths
    least = tables.least
    for box in range(last - 1, first - 1, -1):
        start = starts[box]
        capacity = min(starts[box + 1] - start, max_leaves)
        length = 1
        has_totals = False
        for stride in tables.strides:
            low, high = _halves(box, stride, tables.n_intervals)
            if low < 0:
                continue
            if not has_totals:
                has_totals = True
                for action in range(totals.shape[1]):
                    totals[box, action] = totals[low, action] + totals[high, action]
            while length < min(lengths[low] + lengths[high], capacity):
                least[start + length] = np.inf
                length += 1
            # Try i + 1 leaves in the low half with j + 1 in the high. Unsigned indices let the loop vectorise.
            high_start = np.uint64(starts[high])
            for i in range(min(lengths[low], capacity - 1)):
                low_cost = least[starts[low] + i]
                target = np.uint64(start + i + 1)
                for j in range(np.uint64(min(lengths[high], capacity - 1 - i))):
                    split_cost = low_cost + least[high_start + j]
                    best = least[target + j]
                    least[target + j] = split_cost if split_cost < best else best

        least[start] = totals[box, 0]
        for action in range(totals.shape[1]):
            least[start] = min(least[start], totals[box, action])
        # From exactly k + 1 leaves to at most that many. A tie copies the cost, so that `==` can find it.
        lengths[box] = 1
        for k in range(1, length):
            if least[start + k] < least[start + k - 1] - tolerance:
                lengths[box] = k + 1
            else:
                least[start + k] = least[start + k - 1]


@compiled
def _backtrack(tables: Tables, max_leaves: int, n_classes: int, nodes: Nodes, tolerance: float) -> int:
    """Write the cheapest tree into ``nodes``, which start as zeros, breadth first. Returns their number."""
    totals = tables.totals
    starts = tables.starts
    lengths = tables.lengths
    least = tables.least
    nodes.max_leaves[0] = max_leaves
    n_nodes = 1
    for node in range(nodes.box.size):
        if node == n_nodes:
            break
        box = nodes.box[node]
        # A node starts with its parent's action, so that is what a tie or an empty box keeps.
        for action in range(totals.shape[1]):
            if totals[box, action] < totals[box, nodes.action[node]] - tolerance:
                nodes.action[node] = action
            if action < n_classes and totals[box, action] < totals[box, nodes.label[node]] - tolerance:
                nodes.label[node] = action

        n_leaves = min(nodes.max_leaves[node], lengths[box])
        while n_leaves > 1 and least[starts[box] + n_leaves - 2] == least[starts[box] + n_leaves - 1]:
            n_leaves -= 1
        nodes.axis[node] = -1
        if n_leaves == 1:
            continue
        best = np.inf
        for axis in range(tables.strides.size):
            low, high = _halves(box, tables.strides[axis], tables.n_intervals)
            if low < 0:
                continue
            for n_low in range(1, min(lengths[low], n_leaves - 1) + 1):
                n_high = n_leaves - n_low
                split_cost = least[starts[low] + n_low - 1] + least[starts[high] + min(n_high, lengths[high]) - 1]
                if split_cost < best - tolerance:
                    best = split_cost
                    nodes.axis[node] = axis
                    nodes.child[node] = n_nodes
                    nodes.box[n_nodes] = low
                    nodes.box[n_nodes + 1] = high
                    nodes.max_leaves[n_nodes] = n_low
                    nodes.max_leaves[n_nodes + 1] = n_high
        if nodes.axis[node] >= 0:
            for child in range(n_nodes, n_nodes + 2):
                nodes.action[child] = nodes.action[node]
                nodes.label[child] = nodes.label[node]
            n_nodes += 2
    return n_nodes


@compiled
def _find_leaves(axes: Ints, cuts: Ints, children: Ints, cells: Ints, leaves: Ints) -> None:
    """`Tree.leaves`, compiled: a fit needs it for thousands of trees, one of each size in each fold."""
    for i in range(cells.shape[0]):
        node = 0
        while axes[node] >= 0:
            goes_high = cells[i, axes[node]] >= cuts[node]
            node = children[node] + goes_high
        leaves[i] = node


def count_boxes(n_axes: int, depth: int) -> int:
    return int((2 ** (depth + 1) - 1) ** n_axes)


class Lattice:
    """All dyadic boxes down to ``depth`` halvings of each axis, with the rows in their finest cells."""

    def __init__(self, cells: Ints, depth: int, max_leaves: int) -> None:
        self.depth = depth
        self.max_leaves = max_leaves
        self.n_intervals = 2 ** (depth + 1) - 1
        self.strides = self.n_intervals ** np.arange(cells.shape[1])
        boxes = (cells + 2**depth - 1) @ self.strides
        #: The finest boxes that hold a row, and for each row the place of its box among them.
        self.occupied, first, self.place = np.unique(boxes, return_index=True, return_inverse=True)
        self.cells = cells[first]
        # A box can have no more leaves than finest cells.
        cells_per_interval = np.repeat(2 ** np.arange(depth, -1, -1), 2 ** np.arange(depth + 1))
        capacities = np.ones(1, dtype=np.int64)
        for _ in self.strides:
            capacities = np.minimum(np.multiply.outer(cells_per_interval, capacities).ravel(), max_leaves)
        self.starts = np.r_[0, capacities.cumsum()]


class Solution:
    """The cheapest trees for costs (rows, actions)."""

    def __init__(self, lattice: Lattice, costs: Floats, max_leaves: int) -> None:
        self._lattice = lattice
        self._max_leaves = max_leaves
        self._tolerance = _TIE * np.abs(costs).sum()
        n_boxes = lattice.starts.size - 1
        totals = np.zeros((n_boxes, costs.shape[1]))
        totals[lattice.occupied] = np.column_stack([sum_by(lattice.place, column) for column in costs.T])
        lengths = np.empty(n_boxes, dtype=np.int64)
        least = np.empty(lattice.starts[-1])
        self._tables = Tables(lattice.strides, lattice.n_intervals, totals, lattice.starts, lengths, least)
        for last in range(n_boxes, 0, -_BOXES_PER_CALL):
            checkpoint()
            _sweep(self._tables, max(last - _BOXES_PER_CALL, 0), last, max_leaves, self._tolerance)

    def costs(self) -> Floats:
        """The least total cost with at most 1, 2, ... leaves."""
        return self._tables.least[np.arange(self._max_leaves).clip(max=self._tables.lengths[0] - 1)]

    def tree(self, max_leaves: int, n_classes: int) -> Tree:
        """The cheapest tree with at most this many leaves, and of those the smallest."""
        lattice = self._lattice
        table = np.zeros((len(Nodes._fields), 2 * max_leaves + 1), dtype=np.int64)
        n_nodes = _backtrack(self._tables, max_leaves, n_classes, Nodes(*table), self._tolerance)
        nodes = Nodes(*table[:, :n_nodes])
        # Interval i of level l is cut at (2 (i + 1 - 2^l) + 1) / 2^(l + 1) of the axis.
        number = nodes.box // lattice.strides[nodes.axis] % lattice.n_intervals + 1
        level = np.frexp(number)[1].astype(np.int64) - 1
        cuts = (2 * (number - 2**level) + 1) * 2**lattice.depth >> (level + 1)
        return Tree(nodes.axis, np.where(nodes.axis >= 0, cuts, 0), nodes.child, nodes.action, nodes.label)

    def cell_actions(self, max_leaves: int) -> Ints:
        """That tree's action in each occupied cell."""
        tree = self.tree(max_leaves, 0)
        leaves = np.empty(len(self._lattice.cells), dtype=np.int64)
        _find_leaves(tree.axes, tree.cuts, tree.children, self._lattice.cells, leaves)
        return tree.actions[leaves]

    def actions(self, max_leaves: int) -> Ints:
        """Its action on each row."""
        return self.cell_actions(max_leaves)[self._lattice.place]
