"""The long step of Barrodale and Roberts: along an edge, pass every kink while the slope is still negative.

The *time* of a kink is the length of the step that reaches it.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import as_bits, from_bits
from marginwise.solvers.simplex.compiled.products import Indices, list_flags
from marginwise.solvers.simplex.compiled.state import Free
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Mask

#: Moves smaller than this are taken for rounding error, and never become a pivot element.
_SMALLEST_PIVOT = 1e-10
#: A trial step that is too short grows by this factor.
_STEP_GROWTH = 3.0


class Kinks(Struct):
    """An entry for each free term."""

    perturbed: Floats  # its value after a perturbation that breaks ties; this alone steers the pivots
    times: Floats  # when it reaches its kink
    jumps: Floats  # by how much the slope rises there
    is_near: Mask
    heap: Indices


@inner
def time_kinks(pivot_row: Floats, free: Free, kinks: Kinks, direction: float, alpha: float) -> tuple[float, float]:
    """Fill in the times and jumps along an edge with these moves. Returns the first time and the total jump."""
    total = 0.0
    earliest = as_bits(np.inf)
    for f in range(pivot_row.size):
        speed = -direction * free.side[f] * pivot_row[f]
        jump = speed * free.weight[f] * (1.0 if free.term[f] >= 0 else 2.0 * alpha)
        blocks = (speed >= _SMALLEST_PIVOT) & (jump > 0.0)
        distance = free.side[f] * kinks.perturbed[f]
        kinks.times[f] = (distance if distance > 0.0 else 0.0) / speed if blocks else np.inf
        kinks.jumps[f] = jump if blocks else 0.0
    for f in range(pivot_row.size):
        total += kinks.jumps[f]
        earliest = min(earliest, as_bits(kinks.times[f]))
    return from_bits(earliest), total


@inner
def bound_step(kinks: Kinks, count: int, descent: float, reach: float) -> float:
    """A time from ``reach`` on by which the slope has turned. The sums vectorise, and spare the heap most terms."""
    while reach < np.inf:
        passed = 0.0
        for f in range(count):
            jump = kinks.jumps[f]
            passed += jump if kinks.times[f] < reach else 0.0
        if passed >= descent:
            break
        reach *= _STEP_GROWTH
    return reach


@inner
def nearest_kinks(kinks: Kinks, count: int, descent: float, reach: float) -> tuple[int, float]:
    """Find the nearest kinks before ``reach`` whose jumps add up to ``descent``.

    They are left in a max-heap by time, so its root is where the step ends and the rest are passed.
    Returns their number and the descent that is left, which is positive if the edge never turns upward.
    """
    times = kinks.times
    jumps = kinks.jumps
    is_near = kinks.is_near
    heap = kinks.heap
    size = 0
    for f in range(count):
        is_near[f] = times[f] < reach
    for at in range(list_flags(is_near, count, heap)):
        near = heap[at]
        if times[near] >= reach:
            continue
        descent -= jumps[near]
        # Push it. The heap grows over the entries of the list that have been read.
        hole = size
        size += 1
        while hole > 0 and times[heap[(hole - 1) >> 1]] < times[near]:
            heap[hole] = heap[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        heap[hole] = near
        # Pop the latest kinks while the others are enough.
        while size > 1 and descent + jumps[heap[0]] <= 0.0:
            descent += jumps[heap[0]]
            size -= 1
            hole = 0
            last = heap[size]
            while 2 * hole + 1 < size:
                child = 2 * hole + 1
                child += times[heap[min(child + 1, size - 1)]] > times[heap[child]]
                if times[heap[child]] <= times[last]:
                    break
                heap[hole] = heap[child]
                hole = child
            heap[hole] = last
        if descent <= 0.0:
            reach = times[heap[0]]
    return size, descent
