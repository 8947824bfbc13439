"""Simplex pivots. One follows an edge until a free term reaches its kink, and exchanges the two.

Rows and columns differ only in the slopes on either side of the kink, so there is one kind of pivot, and
every vertex is feasible.
"""

import numpy as np

from marginwise.solvers.simplex.compiled import delayed
from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.delayed import Delayed
from marginwise.solvers.simplex.compiled.jit import inner, kernel, step
from marginwise.solvers.simplex.compiled.lanes import as_bits
from marginwise.solvers.simplex.compiled.line_search import Kinks, beyond_stop, nearest_kinks, time_kinks
from marginwise.solvers.simplex.compiled.products import pad
from marginwise.solvers.simplex.compiled.state import ON_KINK, Compressed, Edges, Records, State
from marginwise.support.arrays import Floats

#: In place of a floor: solve at given alphas.
GRID = -1.0
#: In place of the edge of a ray: every record is made; or there were far more pivots than can be needed.
FINISHED, CYCLING = -1, -2

#: In the units of `pivot_work`, about 50 ms. After that Python must have its turn, to see Ctrl-C.
MOST_WORK = 5e8
#: For each term and record.
_MOST_TURNS = 50
_NOISE = 1e-13
#: The rounding error of a slope grows with its edge's length. Beyond the inverse of this, so does its tolerance.
_LONG_EDGE = 1e-2
#: An edge is priced again if its squared length proves to be this many times the estimate.
_UNDERESTIMATE = 2.0
#: The low bits of a score, which hold the number of its edge.
_EDGE_BITS = (1 << 26) - 1


class Walker(Bundle):
    """What a walk needs beside the state."""

    squares: Floats  # of each edge's moves, summed; an estimate while updates are held back
    kinks: Kinks
    tableau: Delayed
    cost: Floats
    jitter: Floats  # numbers in [1/2, 1), to break ties with
    nudge: float  # the size of those perturbations
    tolerance: float  # a slope this small counts as 0
    enough: float = np.inf  # after this many pivots, a walk on a grid ends with its next record
    # About the last walk:
    n_records: int = 0
    n_pivots: int = 0
    n_turns: int = 0  # of its loop, with or without a pivot
    direction: float = 0.0  # of its ray
    is_paused: bool = False


@inner
def pivot_work(state: State) -> float:
    return (state.n_free + 256.0) * (state.n_edges + 256.0)


@inner
def _set_alpha(state: State, alpha: float) -> None:
    slope, rate, change = state.edges.slope, state.edges.rate, alpha - state.alpha
    for e in range(state.n_edges if change else 0):
        slope[e] += change * rate[e]
    state.alpha = alpha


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
def _pass_kinks(state: State, walker: Walker, held: int, n_kinks: int) -> None:
    """Flip the terms that a step passes to their other side: the heap but for its root."""
    free, edges, n_edges = state.free, state.edges, state.n_edges
    passed, changes = walker.kinks.heap[1:n_kinks], walker.kinks.jumps
    for at in range(passed.size):
        f = passed[at]
        free.side[f] = -free.side[f]
        changes[at] = free.side[f] * free.weight[f] * (1.0 if free.term[f] >= 0 else 2.0 * state.alpha)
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
    free, edges, tableau, kinks, alpha = state.free, state.edges, walker.tableau, walker.kinks, state.alpha
    n_edges, n_free, stop = state.n_edges, state.n_free, kinks.heap[0]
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
    state.n_active += int(term < 0) - int(not is_row)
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


@kernel
def vertex_duals(state: State, cost: Floats, duals: Floats) -> None:
    """Write the duals of all rows, whether or not they are within their bounds."""
    free, edges, sides = state.free, state.edges, state.sides
    for r in range(sides.size):
        duals[r] = cost[r] * (sides[r] > 0)
    for f in range(state.n_free):
        if free.term[f] >= 0:
            duals[free.term[f]] = free.weight[f] * (free.side[f] > 0)
    for e in range(state.n_edges):
        if edges.term[e] >= 0:
            duals[edges.term[e]] = -edges.slope[e]


@inner
def _write_coefs(state: State, values: Floats, scale: float, least: float, coefs: Compressed, line: int) -> None:
    """Write the entries of ``values`` that belong to active columns, and are larger than ``least``, as a line."""
    size, terms = coefs.starts[line], state.free.term
    for f in range(state.n_free):
        if terms[f] < 0 and abs(values[f]) > least:
            coefs.places[size], coefs.values[size] = ~terms[f], scale * values[f]
            size += 1
    coefs.starts[line + 1] = size


@kernel
def write_ray(state: State, edge: int, direction: float, coefs: Compressed) -> None:
    """Write how the coefficients change along an edge, as the first line."""
    _write_coefs(state, state.moves[edge], direction, 0.0, coefs, 0)
    if state.edges.term[edge] < 0:
        coefs.places[coefs.starts[1]], coefs.values[coefs.starts[1]] = ~state.edges.term[edge], direction
        coefs.starts[1] += 1


@inner
def _record(state: State, walker: Walker, records: Records) -> None:
    edges, duals = state.edges, records.duals[walker.n_records]
    records.alphas[walker.n_records] = state.alpha
    _write_coefs(state, state.free.value, 1.0, ON_KINK, records.coefs, walker.n_records)
    vertex_duals(state, walker.cost, duals)
    for e in range(state.n_edges):
        if edges.term[e] >= 0:
            duals[edges.term[e]] = min(max(duals[edges.term[e]], 0.0), edges.weight[e])
    walker.n_records += 1


@inner
def _prepare(state: State, walker: Walker) -> None:
    """Make a tableau whose rows or columns have changed ready for pivots."""
    free, n_edges, n_free, tableau = state.free, state.n_edges, state.n_free, walker.tableau
    for f in range(n_free):
        # Pushing each term a little further to its own side breaks ties, and keeps an optimum optimal.
        walker.kinks.nudged[f] = free.value[f] + walker.nudge * free.side[f] * walker.jitter[f]
    for update in range(delayed.MOST_DELAYED):
        pad(tableau.rows[update], n_free)
        pad(tableau.columns[update], n_edges)
    for e in range(n_edges):
        squares = 0.0
        for f in range(n_free):
            squares += state.moves[e, f] * state.moves[e, f]
        walker.squares[e] = squares
        pad(state.moves[e], n_free)


@step
def _search(state: State, walker: Walker, held: int, direction: float, descent: float) -> tuple[int, float]:
    """The line search along the edge that was just read. Returns as `nearest_kinks`."""
    kinks, n_free, needed = walker.kinks, state.n_free, descent - 0.5 * walker.tolerance
    earliest, total = time_kinks(walker.tableau.rows[held, :n_free], state.free, kinks, direction, state.alpha)
    reach = max(2.0 * earliest, 1e-14) if total > needed * (1.0 + 1e-9) else np.inf
    return nearest_kinks(kinks, n_free, needed, beyond_stop(kinks, n_free, needed, reach))


@kernel
def walk(state: State, walker: Walker, records: Records, alphas: Floats, count: int, floor: float) -> int:
    """Pivot until there are ``count`` records. Returns FINISHED, CYCLING, or the edge of an endless descent.

    With ``floor=GRID``, record the optimum at each alpha. Otherwise optimise at ``alphas[0]``, and from there
    record each joint of the exact path at the least alpha for which it is optimal, down to ``floor``.
    If ``walker.is_paused`` afterwards, call again with the same arguments.
    """
    edges, stop, tolerance, tracing = state.edges, walker.kinks.heap, walker.tolerance, floor != GRID
    squares, delay = walker.squares[: state.n_edges], delayed.how_many(state.n_edges)
    if not walker.is_paused:
        walker.n_records, walker.n_pivots, walker.n_turns = 0, 0, 0
        _prepare(state, walker)
        _set_alpha(state, alphas[0])
    pause = walker.n_turns + 1 + int(MOST_WORK / pivot_work(state))
    ray, held, is_over, is_due = FINISHED, 0, False, False
    while True:
        if held and (held == delay or is_due or is_over or walker.n_turns == pause):
            delayed.apply(walker.tableau, held, state.n_free, squares)
            held, is_due = 0, False
        if is_over or walker.n_turns == pause:
            break
        walker.n_turns += 1
        if not tracing:
            _set_alpha(state, alphas[walker.n_records])
        edge, direction, descent = _steepest_edge(edges, squares, state.alpha, tolerance)
        is_optimal = edge < 0
        if is_optimal and tracing:
            edge, direction, joint = _next_joint(edges, state.n_edges, state.alpha, tolerance)
            _set_alpha(state, max(joint, floor))
        elif is_optimal and held:  # The tolerance for an optimum needs the true lengths.
            is_due = True
            continue
        if is_optimal and (not tracing or state.alpha == floor):
            _record(state, walker, records)
            is_over = tracing or walker.n_records == count or walker.n_pivots >= walker.enough
            continue

        estimate = 1.0 + squares[edge]
        delayed.read_row(walker.tableau, held, edge, state.n_free, squares)
        if not is_optimal and squares[edge] > _UNDERESTIMATE * estimate:
            continue
        n_kinks, left = _search(state, walker, held, direction, descent)
        if n_kinks == 0 and 0.0 < descent < 1e3 * tolerance:
            # Nothing changes along this edge, as with a repeated unpenalized column: its slope is noise.
            edges.slope[edge] += direction * descent
            continue
        if n_kinks == 0 or left > 1e3 * tolerance:
            ray, walker.direction, is_over = edge, direction, True
            continue
        if is_optimal:
            if abs(state.free.value[stop[0]]) > ON_KINK:
                _record(state, walker, records)
                is_over = walker.n_records == count
            # The edge is exactly flat here. A small pivot would blow its rounding error up into a descent.
            edges.slope[edge] = -_own_slope(edges, edge, direction, state.alpha)[0]
        _pass_kinks(state, walker, held, n_kinks)
        _exchange(state, walker, held, edge, direction)
        held += 1
        walker.n_pivots += 1
    is_cycling = not is_over and walker.n_turns > _MOST_TURNS * (state.n_free + state.n_edges + count)
    walker.is_paused = not is_over and not is_cycling
    return CYCLING if is_cycling else ray
