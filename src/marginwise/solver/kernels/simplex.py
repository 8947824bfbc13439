"""Simplex pivots. One follows an edge until a free term reaches its kink, and exchanges the two.

Rows and columns differ only in the slopes on either side of the kink, so there is one kind of pivot, and
every vertex is feasible.
"""

import numpy as np

from marginwise.arrays import Floats
from marginwise.solver.kernels import delayed
from marginwise.solver.kernels.bundle import Bundle
from marginwise.solver.kernels.delayed import Delayed
from marginwise.solver.kernels.jit import inner, kernel
from marginwise.solver.kernels.lanes import as_bits
from marginwise.solver.kernels.line_search import Kinks, beyond_stop, nearest_kinks, time_kinks
from marginwise.solver.kernels.products import pad
from marginwise.solver.kernels.state import N_ACTIVE, N_EDGES, N_FREE, ON_KINK, Edges, Free, Records, State

#: In place of a floor: solve at given alphas.
GRID = -1.0
#: In place of the edge of a ray: the walk is over, or is to be continued.
FINISHED, PAUSED = -1, -2

#: Tableau entries touched in one call, about 50 ms of work, after which Python can see Ctrl-C.
_WORK_PER_CALL = 5e8
_NOISE = 1e-13
#: The rounding error of a slope grows with its edge's length. Beyond the inverse of this, so does its tolerance.
_LONG_EDGE = 1e-2
#: An edge is priced again if its squared length proves to be this many times the estimate.
_UNDERESTIMATE = 2.0
#: The low bits of a score, which hold the number of its edge.
_EDGE_BITS = (1 << 26) - 1


class Walker(Bundle):
    """What a walk needs beside the state."""

    alpha: Floats  # one entry: the penalty that `Edges.slope` refers to
    squares: Floats  # of each edge's moves, summed; an estimate while updates are held back
    kinks: Kinks
    tableau: Delayed
    cost: Floats
    jitter: Floats  # numbers in [1/2, 1), to break ties with


@inner
def _set_alpha(edges: Edges, n_edges: int, current: Floats, alpha: float) -> None:
    change = alpha - current[0]
    for e in range(n_edges if change else 0):
        edges.slope[e] += change * edges.rate[e]
    current[0] = alpha


@inner
def _own_slope(edges: Edges, edge: int, direction: float, alpha: float) -> tuple[float, float]:
    """The slope of an edge's own term on one side of its kink, and the derivative of that in alpha."""
    weight = edges.weight[edge]
    if edges.term[edge] >= 0:
        return (weight if direction > 0 else 0.0), 0.0
    return alpha * direction * weight, direction * weight


@inner
def _descents(edges: Edges, edge: int, alpha: float) -> tuple[float, float]:
    """How fast the objective falls as an edge's term goes up, and as it goes down."""
    is_row, slope, weight = edges.term[edge] >= 0, edges.slope[edge], edges.weight[edge]
    return -slope - weight * (1.0 if is_row else alpha), slope - weight * (0.0 if is_row else alpha)


@inner
def _steepest_edge(edges: Edges, squares: Floats, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The edge of fastest descent per unit length, its direction and its rate of descent; -1 if none."""
    best = -1
    for e in range(squares.size):
        upward, downward = _descents(edges, e, alpha)
        descent = upward if upward > downward else downward
        counts = descent * abs(descent) > tolerance * tolerance * (1.0 + _LONG_EDGE * _LONG_EDGE * squares[e])
        score = as_bits(descent * descent / (1.0 + squares[e]))
        best = max(best, (score & ~_EDGE_BITS) | e if counts else -1)
    if best < 0:
        return -1, 0.0, 0.0
    upward, downward = _descents(edges, best & _EDGE_BITS, alpha)
    return best & _EDGE_BITS, 1.0 if upward > downward else -1.0, max(upward, downward)


@inner
def _next_joint(edges: Edges, n_edges: int, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The first edge to start descending as alpha falls, its direction, and the alpha at which it does."""
    best, best_direction, best_alpha = -1, 0.0, 0.0
    for e in range(n_edges):
        for direction in (1.0, -1.0):
            own_slope, own_rate = _own_slope(edges, e, direction, alpha)
            slope = max(direction * (edges.slope[e] + own_slope), 0.0)
            rate = direction * (edges.rate[e] + own_rate)
            # Only an edge that truly descends by alpha = 0 counts; the others are ties.
            if (alpha * rate - slope > tolerance) & (alpha - slope / rate > best_alpha):
                best, best_direction, best_alpha = e, direction, alpha - slope / rate
    return best, best_direction, best_alpha


@inner
def _pass_kinks(free: Free, edges: Edges, n_edges: int, walker: Walker, held: int, n_kinks: int) -> None:
    """Flip the terms that a step passes to their other side: the heap but for its root."""
    passed, changes = walker.kinks.heap[1:n_kinks], walker.kinks.jumps
    for at in range(passed.size):
        f = passed[at]
        free.side[f] = -free.side[f]
        changes[at] = free.side[f] * free.weight[f] * (1.0 if free.term[f] >= 0 else 2.0 * walker.alpha[0])
    if passed.size:
        delayed.sum_columns(walker.tableau, held, passed, changes, edges.slope[:n_edges])
    count = 0
    for f in passed:
        passed[count], changes[count] = f, 2.0 * free.side[f] * free.weight[f]
        count += free.term[f] < 0
    if count:
        delayed.sum_columns(walker.tableau, held, passed[:count], changes, edges.rate[:n_edges])


@inner
def _exchange(state: State, walker: Walker, held: int, edge: int, direction: float) -> None:
    """Step along ``edge`` to the kink at the root of the heap, exchange the two terms, and hold back the update."""
    free, edges, tableau, kinks, alpha = state.free, state.edges, walker.tableau, walker.kinks, walker.alpha[0]
    n_edges, n_free, stop = state.sizes[N_EDGES], state.sizes[N_FREE], kinks.heap[0]
    along, column = tableau.rows[held], tableau.columns[held]
    pivot = along[stop]
    step, nudged_step, scale = -free.value[stop] / pivot, direction * kinks.times[stop], -1.0 / pivot
    for f in range(n_free):
        free.value[f] += step * along[f]
        kinks.nudged[f] += nudged_step * along[f]
        along[f] *= scale
    along[stop] = scale

    # The stopping term's slope leaves every edge, and that of the edge's own term joins it.
    is_row, signed_weight = free.term[stop] >= 0, free.side[stop] * free.weight[stop]
    lost_slope, lost_rate = (max(signed_weight, 0.0), 0.0) if is_row else (alpha * signed_weight, signed_weight)
    own_slope, own_rate = _own_slope(edges, edge, direction, alpha)
    slope, rate = (edges.slope[edge] + own_slope) * scale, (edges.rate[edge] + own_rate) * scale
    norm = (1.0 + walker.squares[edge]) * scale * scale

    term, weight = edges.term[edge], edges.weight[edge]
    edges.term[edge], edges.weight[edge] = free.term[stop], free.weight[stop]
    free.term[stop], free.weight[stop], free.side[stop] = term, weight, direction
    free.value[stop], kinks.nudged[stop] = step, nudged_step

    # Emptied like this, the pivot's own edge is rebuilt by the same update as every other.
    delayed.take_column(tableau, held, stop, n_edges)
    delayed.clear_row(tableau, held, edge, n_free)
    for e in range(n_edges):
        factor = column[e] if abs(column[e]) > _NOISE else 0.0
        column[e] = factor
        edges.slope[e] += factor * slope
        edges.rate[e] += factor * rate
    for e in range(n_edges):
        longer = column[e] * column[e] * norm
        walker.squares[e] = longer if longer > walker.squares[e] else walker.squares[e]
    column[edge], walker.squares[edge] = -1.0, max(norm - 1.0, 0.0)
    edges.slope[edge], edges.rate[edge] = -slope - lost_slope, -rate - lost_rate


@inner
def _record(state: State, walker: Walker, records: Records, at: int) -> None:
    free, edges, duals, size = state.free, state.edges, records.duals[at], records.coefs.starts[at]
    records.alphas[at] = walker.alpha[0]
    for r in range(state.sides.size):
        duals[r] = walker.cost[r] * (state.sides[r] > 0)
    for f in range(state.sizes[N_FREE]):
        if free.term[f] >= 0:
            duals[free.term[f]] = free.weight[f] * (free.side[f] > 0)
        elif abs(free.value[f]) > ON_KINK:
            records.coefs.places[size], records.coefs.values[size] = ~free.term[f], free.value[f]
            size += 1
    records.coefs.starts[at + 1] = size
    for e in range(state.sizes[N_EDGES]):
        if edges.term[e] >= 0:
            duals[edges.term[e]] = min(max(-edges.slope[e], 0.0), edges.weight[e])


@inner
def _prepare(state: State, walker: Walker, nudge: float) -> None:
    """Make a tableau whose rows or columns have changed ready for pivots."""
    free, n_edges, n_free, tableau = state.free, state.sizes[N_EDGES], state.sizes[N_FREE], walker.tableau
    for f in range(n_free):
        # Pushing each term a little further to its own side breaks ties, and keeps an optimum optimal.
        walker.kinks.nudged[f] = free.value[f] + nudge * free.side[f] * walker.jitter[f]
    for update in range(delayed.MOST_DELAYED):
        pad(tableau.rows[update], n_free)
        pad(tableau.columns[update], n_edges)
    for e in range(n_edges):
        squares = 0.0
        for f in range(n_free):
            squares += state.moves[e, f] * state.moves[e, f]
        walker.squares[e] = squares
        pad(state.moves[e], n_free)


@kernel
def walk(
    state: State,
    walker: Walker,
    records: Records,
    alphas: Floats,
    recorded: int,
    floor: float,
    tolerance: float,
    nudge: float,
    delay: int,
) -> tuple[int, int, int, float]:
    """Pivot until there is a record for each of ``alphas``, holding back ``delay`` updates at a time.

    With ``floor=GRID``, record the optimum at each alpha. Otherwise optimise at ``alphas[0]``, and from there
    record each joint of the exact path at the least alpha for which it is optimal, down to ``floor``.

    Returns the numbers of records and of pivots, and then the edge and direction of an endless descent, or
    `FINISHED` or `PAUSED`. To continue, call again with that number of records and a ``nudge`` of 0.
    """
    free, edges, kinks, tableau = state.free, state.edges, walker.kinks, walker.tableau
    n_edges, n_free, tracing = state.sizes[N_EDGES], state.sizes[N_FREE], floor != GRID
    squares, alpha = walker.squares[:n_edges], walker.alpha
    if nudge:
        _prepare(state, walker, nudge)
    most_pivots = 1 + int(_WORK_PER_CALL / ((n_free + 256.0) * (n_edges + 256.0)))
    ray, direction, pivots, held, stride, is_due = PAUSED, 0.0, 0, 0, 0.0, False
    while True:
        is_over = ray != PAUSED or pivots == most_pivots
        if held and (held == delay or is_due or is_over):
            delayed.apply(tableau, held, n_free, squares)
            held, is_due = 0, False
        if is_over:
            break
        _set_alpha(edges, n_edges, alpha, alphas[0 if tracing else recorded])
        edge, direction, descent = _steepest_edge(edges, squares, alpha[0], tolerance)
        at_joint = edge < 0
        if at_joint and tracing:
            edge, direction, joint = _next_joint(edges, n_edges, alpha[0], tolerance)
            alphas[0] = max(joint, floor)
            _set_alpha(edges, n_edges, alpha, alphas[0])
        elif at_joint and held:  # The tolerance for an optimum needs the true lengths.
            is_due = True
            continue

        n_kinks, is_end = 0, at_joint and (not tracing or alphas[0] == floor)
        if not is_end:
            estimate = 1.0 + squares[edge]
            delayed.read_row(tableau, held, edge, n_free, squares)
            if not at_joint and squares[edge] > _UNDERESTIMATE * estimate:
                continue
            needed, length = descent - 0.5 * tolerance, np.sqrt(1.0 + squares[edge])
            earliest, total = time_kinks(tableau.rows[held, :n_free], free, kinks, direction, alpha[0])
            reach = max(2.0 * earliest, 1e-14, 0.0 if at_joint else stride / length)
            reach = beyond_stop(kinks, n_free, needed, reach if total > needed * (1.0 + 1e-9) else np.inf)
            n_kinks, left = nearest_kinks(kinks, n_free, needed, reach)
            if n_kinks == 0 and 0.0 < descent < 1e3 * tolerance:
                # Nothing changes along this edge, as with a repeated unpenalized column: its slope is noise.
                edges.slope[edge] += direction * descent
                continue
            if n_kinks == 0 or left > 1e3 * tolerance:
                ray = edge
                continue
            stride = 0.5 * (stride + kinks.times[kinks.heap[0]] * length)
        if is_end or (at_joint and abs(free.value[kinks.heap[0]]) > ON_KINK):
            _record(state, walker, records, recorded)
            recorded += 1
            ray = FINISHED if recorded == alphas.size or (is_end and tracing) else PAUSED
        if not is_end:
            if at_joint:
                # The edge is exactly flat here. A small pivot would blow its rounding error up into a descent.
                edges.slope[edge] = -_own_slope(edges, edge, direction, alpha[0])[0]
            _pass_kinks(free, edges, n_edges, walker, held, n_kinks)
            _exchange(state, walker, held, edge, direction)
            held, pivots = held + 1, pivots + 1
    state.sizes[N_ACTIVE] = 0
    for f in range(n_free):
        state.sizes[N_ACTIVE] += free.term[f] < 0
    return recorded, pivots, ray, direction
