"""The long step of Barrodale and Roberts: along an edge, pass every kink while the slope is still negative."""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import as_bits, from_bits
from marginwise.solvers.simplex.compiled.products import Places, list_flags
from marginwise.solvers.simplex.compiled.state import Free
from marginwise.support.arrays import Floats, Mask

#: Moves smaller than this are taken for rounding error, and never become a pivot element.
_SMALLEST_PIVOT = 1e-10


class Kinks(Bundle):
    """An entry for each free term."""

    nudged: Floats  # its value after a perturbation that breaks ties; this alone steers the pivots
    times: Floats  # when it reaches its kink
    jumps: Floats  # by how much the slope rises there
    is_near: Mask
    heap: Places


@inner
def time_kinks(along: Floats, free: Free, kinks: Kinks, direction: float, alpha: float) -> tuple[float, float]:
    """Fill in the times and jumps for the moves ``along`` an edge. Returns the first time and the total jump."""
    total, earliest = 0.0, as_bits(np.inf)
    for f in range(along.size):
        speed = -direction * free.side[f] * along[f]
        jump = speed * free.weight[f] * (1.0 if free.term[f] >= 0 else 2.0 * alpha)
        counts = (speed >= _SMALLEST_PIVOT) & (jump > 0.0)
        distance = free.side[f] * kinks.nudged[f]
        kinks.times[f] = (distance if distance > 0.0 else 0.0) / speed if counts else np.inf
        kinks.jumps[f] = jump if counts else 0.0
    for f in range(along.size):
        total += kinks.jumps[f]
        earliest = min(earliest, as_bits(kinks.times[f]))
    return from_bits(earliest), total


@inner
def beyond_stop(kinks: Kinks, count: int, descent: float, reach: float) -> float:
    """A time from ``reach`` on by which the slope has turned. The sums vectorise, and spare the heap most terms."""
    while reach < np.inf:
        passed = 0.0
        for f in range(count):
            jump = kinks.jumps[f]
            passed += jump if kinks.times[f] < reach else 0.0
        if passed >= descent:
            break
        reach *= 3.0
    return reach


@inner
def nearest_kinks(kinks: Kinks, count: int, descent: float, reach: float) -> tuple[int, float]:
    """Find the nearest kinks before ``reach`` whose jumps add up to ``descent``.

    They are left in a max-heap by time, so its root is where the step ends and the rest are passed.
    Returns their number and the descent that is left, which is positive if the edge never turns upward.
    """
    times, jumps, is_near, heap = kinks.times, kinks.jumps, kinks.is_near, kinks.heap
    size = 0
    for f in range(count):
        is_near[f] = times[f] < reach
    for at in range(list_flags(is_near, count, heap)):
        near = heap[at]
        if times[near] >= reach:
            continue
        descent -= jumps[near]
        hole = size
        size += 1
        while hole > 0 and times[heap[(hole - 1) >> 1]] < times[near]:
            heap[hole] = heap[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        heap[hole] = near
        while size > 1 and descent + jumps[heap[0]] <= 0.0:
            descent += jumps[heap[0]]
            size -= 1
            hole, last = 0, heap[size]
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
