"""Simplex pivots for ``min sum_r c_r (b_r - z_r . t)_+ + alpha sum_j omega_j |t_j|``.

The objective is a sum of *terms*, each with one kink: a row, whose value is its residual, or a column,
whose value is its coefficient. At a vertex as many terms sit at their kink as there are columns. Moving
one of them off its kink, while the others stay, is an *edge*. The remaining terms are *free*, and
``moves[e, f]`` is how fast free term ``f`` changes along edge ``e``. A pivot follows an edge until a free
term reaches its kink, and exchanges the two. Rows and columns differ only in the slopes on either side
of the kink, so there is one kind of pivot, and every vertex is feasible.

Terms are numbered ``r`` for row ``r`` and ``~j`` (negative) for the ``j``-th working column.
"""

from typing import NamedTuple

import numpy as np

from marginwise.arrays import Floats, Ints
from marginwise.solver.jit import kernel

#: In place of a floor: solve at given alphas.
GRID = -1.0

# Why a kernel returned.
FINISHED, PAUSED, RAY = 0, 1, 2

# Entries of `Cursor.counts`.
RECORDED, PIVOTS, RAY_EDGE, RAY_DIRECTION = 0, 1, 2, 3

#: Tableau entries touched in one call, about 50 ms of work, after which Python can see Ctrl-C.
_WORK_PER_CALL = 2e8
#: Moves smaller than this are taken for rounding error, and never become a pivot element.
_SMALLEST_PIVOT = 1e-10
_NOISE = 1e-13
#: Loops over a multiple of this many entries have no scalar remainder.
LANES = 32
#: The rounding error of a slope grows with its edge's length. Beyond the inverse of this, so does its tolerance.
_LONG_EDGE = 1e-2
#: A term this close to its kink is on it.
ON_KINK = 1e-11


class Free(NamedTuple):
    """The terms that are off their kink, or on it only by a tie."""

    term: Floats
    weight: Floats  # c_r or omega_j
    side: Floats  # +1 or -1: the side of the kink whose slope applies
    value: Floats
    nudged: Floats  # the value after a perturbation that breaks ties; it alone steers the pivots


class Edges(NamedTuple):
    """The terms that are held at their kink."""

    term: Floats
    weight: Floats
    slope: Floats  # of all other terms along the edge; for a row, minus its dual
    rate: Floats  # d slope / d alpha
    norm: Floats  # squared length of the edge, for steepest-edge pricing


class Cursor(NamedTuple):
    """What a kernel keeps between calls, and its scratch space."""

    alpha: Floats  # one entry: the penalty that `Edges.slope` refers to
    counts: Ints
    heap: Ints
    times: Floats
    spare: Floats  # padded with zeros to a multiple of LANES, as the rows of the tableau are
    factors: Floats


class Records(NamedTuple):
    """The vertices that a kernel found, one per first index."""

    alphas: Floats
    coefs: Floats  # on the working columns
    duals: Floats  # on all rows; a kernel writes only the working rows


@kernel
def _set_alpha(edges: Edges, cursor: Cursor, alpha: float) -> None:
    change = alpha - cursor.alpha[0]
    for e in range(edges.term.size):
        edges.slope[e] += change * edges.rate[e]
    cursor.alpha[0] = alpha


@kernel
def _own_slope(edges: Edges, edge: int, direction: float, alpha: float) -> tuple[float, float]:
    """The slope of an edge's own term on one side of its kink, and the derivative of that in alpha."""
    weight = edges.weight[edge]
    if edges.term[edge] >= 0:
        return (weight if direction > 0 else 0.0), 0.0
    return alpha * direction * weight, direction * weight


@kernel
def _steepest_edge(edges: Edges, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The edge of fastest descent per unit length, its direction and its rate of descent; -1 if none."""
    best, best_direction, best_descent, best_score = -1, 0.0, 0.0, (_LONG_EDGE * tolerance) ** 2
    for e in range(edges.term.size):
        is_row = edges.term[e] >= 0
        upward = -edges.slope[e] - edges.weight[e] * (1.0 if is_row else alpha)
        downward = edges.slope[e] - edges.weight[e] * (0.0 if is_row else alpha)
        descent = max(upward, downward)
        if descent * abs(descent) > best_score * edges.norm[e] + tolerance * tolerance:
            best, best_descent, best_score = e, descent, descent * descent / edges.norm[e]
            best_direction = 1.0 if upward > downward else -1.0
    return best, best_direction, best_descent


@kernel
def _next_joint(edges: Edges, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The first edge to start descending as alpha falls, its direction, and the alpha at which it does."""
    best, best_direction, best_alpha = -1, 0.0, 0.0
    for e in range(edges.term.size):
        for direction in (1.0, -1.0):
            own_slope, own_rate = _own_slope(edges, e, direction, alpha)
            slope = max(direction * (edges.slope[e] + own_slope), 0.0)
            rate = direction * (edges.rate[e] + own_rate)
            # Only an edge that truly descends by alpha = 0 counts; the others are ties.
            if alpha * rate - slope > tolerance and alpha - slope / rate > best_alpha:
                best, best_direction, best_alpha = e, direction, alpha - slope / rate
    return best, best_direction, best_alpha


@kernel
def _time_kinks(moves: Floats, free: Free, cursor: Cursor, edge: int, direction: float, descent: float) -> float:
    """Fill in when each term reaches its kink and how the slope jumps there. Return a time beyond the stop.

    These loops have no branches and vectorise, which leaves few terms for the heap.
    """
    times, jumps = cursor.times, cursor.spare
    column_jump = 2.0 * cursor.alpha[0]
    for f in range(free.term.size):
        speed = -direction * free.side[f] * moves[edge, f]
        jump = speed * free.weight[f] * (1.0 if free.term[f] >= 0 else column_jump)
        counts = (speed >= _SMALLEST_PIVOT) & (jump > 0.0)
        distance = free.side[f] * free.nudged[f]
        times[f] = (distance if distance > 0.0 else 0.0) / speed if counts else np.inf
        jumps[f] = jump if counts else 0.0
    total, earliest = 0.0, np.float64(np.inf).view(np.int64)
    for f in range(free.term.size):
        total += jumps[f]
        earliest = min(earliest, np.float64(times[f]).view(np.int64))  # such bits order as the numbers do
    if total <= descent * (1.0 + 1e-9):
        return np.inf
    reach, passed = max(np.int64(earliest).view(np.float64), 1e-14), -np.inf
    while passed < descent and reach < np.inf:
        reach, passed = 3.0 * reach, 0.0
        for f in range(free.term.size):
            jump = jumps[f]
            passed += jump if times[f] < reach else 0.0
    return reach


@kernel
def _line_search(
    moves: Floats, free: Free, cursor: Cursor, edge: int, direction: float, descent: float
) -> tuple[int, float]:
    """Find the nearest kinks along an edge whose jumps in slope add up to ``descent``.

    They are left in a max-heap by time, so its root is where the step ends and the rest are passed.
    Returns their number and the descent that is left, which is positive if the edge never turns upward.
    """
    heap, times, jumps = cursor.heap, cursor.times, cursor.spare
    size, reach = 0, _time_kinks(moves, free, cursor, edge, direction, descent)
    for f in range(free.term.size):
        if times[f] >= reach:
            continue
        descent -= jumps[f]
        hole = size
        size += 1
        while hole > 0 and times[heap[(hole - 1) // 2]] < times[f]:
            heap[hole] = heap[(hole - 1) // 2]
            hole = (hole - 1) // 2
        heap[hole] = f
        while size > 1 and descent + jumps[heap[0]] <= 0.0:
            descent += jumps[heap[0]]
            size -= 1
            hole, last = 0, heap[size]
            while 2 * hole + 1 < size:
                child = 2 * hole + 1
                if child + 1 < size and times[heap[child + 1]] > times[heap[child]]:
                    child += 1
                if times[heap[child]] <= times[last]:
                    break
                heap[hole] = heap[child]
                hole = child
            heap[hole] = last
        if descent <= 0.0:
            reach = times[heap[0]]
    return size, descent


@kernel
def _pass_kinks(moves: Floats, free: Free, edges: Edges, cursor: Cursor, size: int) -> None:
    """Flip the passed terms to their other side, and take the slope of the stopping term out."""
    for h in range(size):
        f = np.uint64(cursor.heap[h])
        change = -free.side[f] * free.weight[f]
        if free.term[f] >= 0:
            change = min(change, 0.0) if h == 0 else change
        else:
            change *= 1.0 if h == 0 else 2.0
            for e in range(edges.term.size):
                edges.rate[e] += change * moves[e, f]
            change *= cursor.alpha[0]
        free.side[f] = -free.side[f]
        for e in range(edges.term.size):
            edges.slope[e] += change * moves[e, f]


@kernel
def _exchange(moves: Floats, free: Free, edges: Edges, cursor: Cursor, edge: int, direction: float) -> None:
    """Step along ``edge`` to the kink at the root of the heap, and exchange the two terms."""
    stop = np.uint64(cursor.heap[0])
    count = free.term.size
    pivot = moves[edge, stop]
    step = -free.value[stop] / pivot
    nudged_step = direction * cursor.times[stop]
    new_edge = cursor.spare
    for f in range(count):
        free.value[f] += step * moves[edge, f]
        free.nudged[f] += nudged_step * moves[edge, f]
        new_edge[f] = moves[edge, f] / pivot
    new_edge[stop] = 1.0 / pivot

    term, weight = edges.term[edge], edges.weight[edge]
    own_slope, own_rate = _own_slope(edges, edge, direction, cursor.alpha[0])
    slope = (edges.slope[edge] + own_slope) / pivot
    rate = (edges.rate[edge] + own_rate) / pivot
    edges.term[edge], edges.weight[edge] = free.term[stop], free.weight[stop]
    free.term[stop], free.weight[stop], free.side[stop] = term, weight, direction
    free.value[stop], free.nudged[stop] = step, nudged_step

    # Emptied like this, the pivot's own edge is rebuilt by the same update as every other.
    for f in range(count):
        moves[edge, f] = 0.0
    moves[edge, stop], edges.slope[edge], edges.rate[edge] = -1.0, 0.0, 0.0
    factors = cursor.factors
    for e in range(edges.term.size):
        factors[e], moves[e, stop] = moves[e, stop], 0.0
    for e in range(edges.term.size):
        factor = factors[e]
        if abs(factor) > _NOISE:
            norm = 1.0
            for f in range(new_edge.size):
                move = moves[e, f] - factor * new_edge[f]
                moves[e, f] = move
                norm += move * move
            edges.norm[e] = norm
            edges.slope[e] -= factor * slope
            edges.rate[e] -= factor * rate
    cursor.counts[PIVOTS] += 1


@kernel
def _record(free: Free, edges: Edges, cursor: Cursor, records: Records) -> None:
    at = cursor.counts[RECORDED]
    records.alphas[at] = cursor.alpha[0]
    for f in range(free.term.size):
        term = int(free.term[f])
        if term >= 0:
            records.duals[at, term] = free.weight[f] if free.side[f] > 0 else 0.0
        elif abs(free.value[f]) > ON_KINK:
            records.coefs[at, ~term] = free.value[f]
    for e in range(edges.term.size):
        term = int(edges.term[e])
        if term >= 0:
            records.duals[at, term] = min(max(-edges.slope[e], 0.0), edges.weight[e])
    cursor.counts[RECORDED] += 1


@kernel
def walk(
    moves: Floats,
    free: Free,
    edges: Edges,
    cursor: Cursor,
    records: Records,
    alphas: Floats,
    floor: float,
    tolerance: float,
) -> int:
    """Pivot until ``records`` is full, and return why the walk ended.

    With ``floor=GRID``, record the optimum at each of ``alphas``, reached by long steps that pass
    every kink while the slope is negative (Barrodale and Roberts). Otherwise optimise at ``alphas[0]``,
    and from there record each joint of the exact path at the least alpha for which it is optimal, down
    to ``floor``. After `PAUSED`, call again with the same arguments.
    """
    tracing = floor != GRID
    for _ in range(1 + int(_WORK_PER_CALL / ((free.term.size + 256.0) * (edges.term.size + 256.0)))):
        recorded = cursor.counts[RECORDED]
        if recorded == records.alphas.size:
            return FINISHED
        _set_alpha(edges, cursor, alphas[0 if tracing else recorded])
        edge, direction, descent = _steepest_edge(edges, cursor.alpha[0], tolerance)
        at_joint = edge < 0
        if at_joint:
            if tracing:
                edge, direction, joint = _next_joint(edges, cursor.alpha[0], tolerance)
                alphas[0] = max(joint, floor)
                _set_alpha(edges, cursor, alphas[0])
            if not tracing or alphas[0] == floor:
                _record(free, edges, cursor, records)
                if tracing:
                    return FINISHED
                continue

        size, left = _line_search(moves, free, cursor, edge, direction, descent - 0.5 * tolerance)
        if size == 0 and 0.0 < descent < 1e3 * tolerance:
            # Nothing changes along this edge, as with a repeated unpenalized column: its slope is noise.
            edges.slope[edge] += direction * descent
            continue
        if size == 0 or left > 1e3 * tolerance:
            cursor.counts[RAY_EDGE], cursor.counts[RAY_DIRECTION] = edge, int(direction)
            return RAY
        if at_joint and abs(free.value[cursor.heap[0]]) > ON_KINK:
            _record(free, edges, cursor, records)
        if at_joint:
            # The edge is exactly flat here. A small pivot would blow its rounding error up into a descent.
            edges.slope[edge] = -_own_slope(edges, edge, direction, cursor.alpha[0])[0]
        _pass_kinks(moves, free, edges, cursor, size)
        _exchange(moves, free, edges, cursor, edge, direction)
    return PAUSED


@kernel
def prepare(moves: Floats, free: Free, edges: Edges, spare: Floats, nudge: float, jitter: Floats) -> None:
    """Make a tableau whose rows or columns have changed ready for `walk`."""
    count = free.term.size
    for f in range(count):
        # Pushing each term a little further to its own side breaks ties, and keeps an optimum optimal.
        free.nudged[f] = free.value[f] + nudge * free.side[f] * jitter[f]
    for f in range(count, spare.size):
        spare[f] = 0.0
    for e in range(edges.term.size):
        for f in range(count, spare.size):
            moves[e, f] = 0.0
        norm = 1.0
        for f in range(count):
            norm += moves[e, f] * moves[e, f]
        edges.norm[e] = norm


@kernel
def move_entries(table: Floats, height: int, holes: Ints, fillers: Ints) -> None:
    """``table[:height, holes] = table[:height, fillers]``."""
    for e in range(height):
        for at in range(holes.size):
            table[e, np.uint64(holes[at])] = table[e, np.uint64(fillers[at])]
