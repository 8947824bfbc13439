"""Simplex pivots. One follows an edge until a free term reaches its kink, and exchanges the two.

Rows and columns differ only in the slopes on either side of the kink, so there is one kind of pivot, and
every vertex is feasible. A row's slopes are 0 and its weight, and a column's are ``-+ alpha * weight``.
"""

import numpy as np

from marginwise.solvers.simplex.compiled import delayed
from marginwise.solvers.simplex.compiled.delayed import Delayed
from marginwise.solvers.simplex.compiled.jit import entry_point, inlined, inner
from marginwise.solvers.simplex.compiled.lanes import as_bits
from marginwise.solvers.simplex.compiled.line_search import Kinks, bound_step, nearest_kinks, time_kinks
from marginwise.solvers.simplex.compiled.products import pad
from marginwise.solvers.simplex.compiled.state import ON_KINK, Candidates, Compressed, Edges, State
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

#: In place of a floor: solve at given alphas.
GRID = -1.0
#: In place of the edge of a ray: every candidate is found; or there were far more pivots than can be needed.
FINISHED = -1
CYCLING = -2

#: In the units of `pivot_work`, about 50 ms. After that Python must have its turn, to see Ctrl-C.
MAX_WORK = 5e8
#: A pivot's other steps cost as much as if the tableau had this many more rows and columns.
_PIVOT_OVERHEAD = 256.0
#: More iterations than this for each term and candidate are taken for cycling.
_MAX_ITERATIONS = 50
#: An entry of the pivot column smaller than this is rounding error. As 0, it lets the update skip a row.
_DROP_TOLERANCE = 1e-13
#: The rounding error of a slope grows with its edge's length. Beyond the inverse of this, so does its tolerance.
_LONG_EDGE = 1e-2
#: An edge that nothing blocks is a ray only if it descends by this many tolerances.
_RAY_MARGIN = 1e3
#: An edge is priced again if its squared length proves to be this many times the estimate.
_UNDERESTIMATE = 2.0
#: The search for a step's length starts no lower than this, since it grows by a factor.
_SHORTEST_STEP = 1e-14
#: A sum of jumps in another order may differ by this factor.
_SUM_ROUNDING = 1.0 + 1e-9
#: The low bits of a score, which hold the number of its edge. One vectorised maximum then finds both.
_EDGE_BITS = (1 << 26) - 1


class Pivoting(Struct):
    """What `optimize` needs beside the state."""

    squares: Floats  # of each edge's moves, summed: the steepest-edge weights; an estimate while updates are delayed
    kinks: Kinks
    tableau: Delayed
    cost: Floats
    tie_breakers: Floats  # random numbers in [1/2, 1)
    perturbation: float  # times those, how far each free term is moved off a tie
    tolerance: float  # a slope this small counts as 0
    pivot_limit: float = np.inf  # after this many pivots, a batch on a grid ends with its next candidate
    # About the last batch:
    n_candidates: int = 0
    n_pivots: int = 0
    n_iterations: int = 0  # with or without a pivot
    ray_direction: float = 0.0
    is_paused: bool = False


@inner
def pivot_work(state: State) -> float:
    return (state.n_free + _PIVOT_OVERHEAD) * (state.n_edges + _PIVOT_OVERHEAD)


@inner
def _set_alpha(state: State, alpha: float) -> None:
    slope = state.edges.slope
    rate = state.edges.rate
    change = alpha - state.alpha
    if change:
        for e in range(state.n_edges):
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
    is_row = edges.term[edge] >= 0
    slope = edges.slope[edge]
    weight = edges.weight[edge]
    upward = -slope - weight * (1.0 if is_row else alpha)
    downward = slope - weight * (0.0 if is_row else alpha)
    return upward, downward


@inner
def _steepest_edge(edges: Edges, squares: Floats, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The edge of fastest descent per unit length, its direction and its rate of descent; -1 if none."""
    best = -1
    for e in range(squares.size):
        upward, downward = _descents(edges, e, alpha)
        descent = upward if upward > downward else downward
        descends = descent * abs(descent) > tolerance * tolerance * (1.0 + _LONG_EDGE * _LONG_EDGE * squares[e])
        score = as_bits(descent * descent / (1.0 + squares[e]))
        best = max(best, (score & ~_EDGE_BITS) | e if descends else -1)
    if best < 0:
        return -1, 0.0, 0.0
    edge = best & _EDGE_BITS
    upward, downward = _descents(edges, edge, alpha)
    return edge, 1.0 if upward > downward else -1.0, max(upward, downward)


@inner
def _next_joint(edges: Edges, n_edges: int, alpha: float, tolerance: float) -> tuple[int, float, float]:
    """The first edge to start descending as alpha falls, its direction, and the alpha at which it does."""
    best_edge = -1
    best_direction = 0.0
    best_alpha = 0.0
    for e in range(n_edges):
        for direction in (1.0, -1.0):
            own_slope, own_rate = _own_slope(edges, e, direction, alpha)
            slope = max(direction * (edges.slope[e] + own_slope), 0.0)
            rate = direction * (edges.rate[e] + own_rate)
            # Only an edge that truly descends by alpha = 0 counts; the others are ties.
            if (alpha * rate - slope > tolerance) & (alpha - slope / rate > best_alpha):
                best_edge = e
                best_direction = direction
                best_alpha = alpha - slope / rate
    return best_edge, best_direction, best_alpha


@inner
def _flip_passed_terms(state: State, pivoting: Pivoting, n_delayed: int, n_kinks: int) -> None:
    """Flip the terms whose kinks a step passes to their other side: the heap but for its root."""
    free = state.free
    edges = state.edges
    passed = pivoting.kinks.heap[1:n_kinks]
    changes = pivoting.kinks.jumps  # The line search is done with them.
    for i in range(passed.size):
        f = passed[i]
        free.side[f] = -free.side[f]
        changes[i] = free.side[f] * free.weight[f] * (1.0 if free.term[f] >= 0 else 2.0 * state.alpha)
    if passed.size:
        delayed.sum_columns(pivoting.tableau, n_delayed, passed, changes, edges.slope[: state.n_edges])
    # Only the columns' slopes depend on alpha.
    n_columns = 0
    for f in passed:
        if free.term[f] < 0:
            passed[n_columns] = f
            changes[n_columns] = 2.0 * free.side[f] * free.weight[f]
            n_columns += 1
    if n_columns:
        delayed.sum_columns(pivoting.tableau, n_delayed, passed[:n_columns], changes, edges.rate[: state.n_edges])


@inner
def _exchange(state: State, pivoting: Pivoting, n_delayed: int, edge: int, direction: float) -> None:
    """Step along ``edge`` to the kink at the root of the heap, exchange the two terms, and delay the update."""
    free = state.free
    edges = state.edges
    n_free = state.n_free
    n_edges = state.n_edges
    alpha = state.alpha
    tableau = pivoting.tableau
    kinks = pivoting.kinks
    squares = pivoting.squares
    leaving = kinks.heap[0]
    pivot_row = tableau.rows[n_delayed]
    pivot_column = tableau.columns[n_delayed]

    pivot = pivot_row[leaving]
    step = -free.value[leaving] / pivot
    perturbed_step = direction * kinks.times[leaving]
    scale = -1.0 / pivot
    for f in range(n_free):
        free.value[f] += step * pivot_row[f]
        kinks.perturbed[f] += perturbed_step * pivot_row[f]
        pivot_row[f] *= scale
    pivot_row[leaving] = scale

    # The leaving term's slope leaves every edge, and that of the edge's own term joins it.
    signed_weight = free.side[leaving] * free.weight[leaving]
    if free.term[leaving] >= 0:
        lost_slope = max(signed_weight, 0.0)
        lost_rate = 0.0
    else:
        lost_slope = alpha * signed_weight
        lost_rate = signed_weight
        state.n_active -= 1
    own_slope, own_rate = _own_slope(edges, edge, direction, alpha)
    slope = (edges.slope[edge] + own_slope) * scale
    rate = (edges.rate[edge] + own_rate) * scale
    squared_length = (1.0 + squares[edge]) * scale * scale

    entering_term = edges.term[edge]
    entering_weight = edges.weight[edge]
    if entering_term < 0:
        state.n_active += 1
    edges.term[edge] = free.term[leaving]
    edges.weight[edge] = free.weight[leaving]
    free.term[leaving] = entering_term
    free.weight[leaving] = entering_weight
    free.side[leaving] = direction
    free.value[leaving] = step
    kinks.perturbed[leaving] = perturbed_step

    # Emptied like this, the pivot's own edge is rebuilt by the same update as every other.
    delayed.take_column(tableau, n_delayed, leaving, n_edges)
    delayed.clear_row(tableau, n_delayed, edge, n_free)
    for e in range(n_edges):
        factor = pivot_column[e] if abs(pivot_column[e]) > _DROP_TOLERANCE else 0.0
        pivot_column[e] = factor
        edges.slope[e] += factor * slope
        edges.rate[e] += factor * rate
    for e in range(n_edges):  # The Devex estimate, until the update is applied.
        estimate = pivot_column[e] * pivot_column[e] * squared_length
        squares[e] = estimate if estimate > squares[e] else squares[e]
    pivot_column[edge] = -1.0
    squares[edge] = max(squared_length - 1.0, 0.0)
    edges.slope[edge] = -slope - lost_slope
    edges.rate[edge] = -rate - lost_rate


@entry_point
def vertex_duals(state: State, cost: Floats, duals: Floats) -> None:
    """Write the duals of all rows, whether or not they are within their bounds."""
    free = state.free
    edges = state.edges
    sides = state.sides
    # These two loops multiply by a condition, because a branch on the side would be mispredicted half the time.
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
    terms = state.free.term
    size = coefs.starts[line]
    for f in range(state.n_free):
        if terms[f] < 0 and abs(values[f]) > least:
            coefs.indices[size] = ~terms[f]
            coefs.values[size] = scale * values[f]
            size += 1
    coefs.starts[line + 1] = size


@entry_point
def write_ray(state: State, edge: int, direction: float, coefs: Compressed) -> None:
    """Write how the coefficients change along an edge, as the first line."""
    _write_coefs(state, state.moves[edge], direction, 0.0, coefs, 0)
    if state.edges.term[edge] < 0:
        size = coefs.starts[1]
        coefs.indices[size] = ~state.edges.term[edge]
        coefs.values[size] = direction
        coefs.starts[1] = size + 1


@inner
def _add_candidate(state: State, pivoting: Pivoting, candidates: Candidates) -> None:
    """Record the vertex, with its duals clipped to their bounds."""
    edges = state.edges
    candidate = pivoting.n_candidates
    candidates.alphas[candidate] = state.alpha
    _write_coefs(state, state.free.value, 1.0, ON_KINK, candidates.coefs, candidate)
    duals = candidates.duals[candidate]
    vertex_duals(state, pivoting.cost, duals)
    for e in range(state.n_edges):
        if edges.term[e] >= 0:
            duals[edges.term[e]] = min(max(duals[edges.term[e]], 0.0), edges.weight[e])
    pivoting.n_candidates += 1


@inner
def _prepare(state: State, pivoting: Pivoting) -> None:
    """Make a tableau whose rows or columns have changed ready for pivots."""
    free = state.free
    n_free = state.n_free
    n_edges = state.n_edges
    for f in range(n_free):
        # Pushing each term a little further to its own side breaks ties, and keeps an optimum optimal.
        pivoting.kinks.perturbed[f] = free.value[f] + pivoting.perturbation * free.side[f] * pivoting.tie_breakers[f]
    for update in range(delayed.MAX_DELAYED):
        pad(pivoting.tableau.rows[update], n_free)
        pad(pivoting.tableau.columns[update], n_edges)
    for e in range(n_edges):
        squares = 0.0
        for f in range(n_free):
            squares += state.moves[e, f] * state.moves[e, f]
        pivoting.squares[e] = squares
        pad(state.moves[e], n_free)


@inlined
def _line_search(
    state: State, pivoting: Pivoting, n_delayed: int, direction: float, descent: float
) -> tuple[int, float]:
    """The ratio test along the edge whose row was just read. Returns as `nearest_kinks`."""
    kinks = pivoting.kinks
    n_free = state.n_free
    needed = descent - 0.5 * pivoting.tolerance
    pivot_row = pivoting.tableau.rows[n_delayed, :n_free]
    earliest, total_jump = time_kinks(pivot_row, state.free, kinks, direction, state.alpha)
    reach = max(2.0 * earliest, _SHORTEST_STEP) if total_jump > needed * _SUM_ROUNDING else np.inf
    return nearest_kinks(kinks, n_free, needed, bound_step(kinks, n_free, needed, reach))


@entry_point
def optimize(state: State, pivoting: Pivoting, candidates: Candidates, alphas: Floats, count: int, floor: float) -> int:
    """Pivot until there are ``count`` candidates. Returns FINISHED, CYCLING, or the edge of an unbounded ray.

    With ``floor=GRID``, they are the optima at the alphas. Otherwise optimise at ``alphas[0]``, and from there
    trace the exact path down to ``floor``, with each joint at the least alpha for which it is optimal.
    If ``pivoting.is_paused`` afterwards, call again with the same arguments.
    """
    edges = state.edges
    tolerance = pivoting.tolerance
    squares = pivoting.squares[: state.n_edges]
    is_tracing = floor != GRID
    max_delayed = delayed.updates_at_once(state.n_edges)
    if not pivoting.is_paused:
        pivoting.n_candidates = 0
        pivoting.n_pivots = 0
        pivoting.n_iterations = 0
        _prepare(state, pivoting)
        _set_alpha(state, alphas[0])
    pause_at = pivoting.n_iterations + 1 + int(MAX_WORK / pivot_work(state))
    outcome = FINISHED
    n_delayed = 0
    is_done = False
    needs_true_lengths = False
    while True:
        # The only exit is here, so that no update is still delayed when the caller reads the tableau.
        must_return = is_done or pivoting.n_iterations == pause_at
        if n_delayed and (n_delayed == max_delayed or needs_true_lengths or must_return):
            delayed.apply(pivoting.tableau, n_delayed, state.n_free, squares)
            n_delayed = 0
            needs_true_lengths = False
        if must_return:
            break
        pivoting.n_iterations += 1

        # Pricing: find an edge that descends, or when tracing, one that starts to as alpha falls.
        if not is_tracing:
            _set_alpha(state, alphas[pivoting.n_candidates])
        edge, direction, descent = _steepest_edge(edges, squares, state.alpha, tolerance)
        is_optimal = edge < 0
        if is_optimal and is_tracing:
            edge, direction, joint_alpha = _next_joint(edges, state.n_edges, state.alpha, tolerance)
            _set_alpha(state, max(joint_alpha, floor))
        elif is_optimal and n_delayed:
            needs_true_lengths = True  # The tolerance for an optimum depends on them.
            continue
        if is_optimal and (not is_tracing or state.alpha == floor):
            _add_candidate(state, pivoting, candidates)
            is_done = is_tracing or pivoting.n_candidates == count or pivoting.n_pivots >= pivoting.pivot_limit
            continue
        estimate = 1.0 + squares[edge]
        delayed.read_row(pivoting.tableau, n_delayed, edge, state.n_free, squares)
        if not is_optimal and squares[edge] > _UNDERESTIMATE * estimate:
            continue

        # The ratio test: find the kink at which the descent ends.
        n_kinks, descent_left = _line_search(state, pivoting, n_delayed, direction, descent)
        if n_kinks == 0 and 0.0 < descent < _RAY_MARGIN * tolerance:
            # Nothing changes along this edge, as with a repeated unpenalized column: its slope is noise.
            edges.slope[edge] += direction * descent
            continue
        if n_kinks == 0 or descent_left > _RAY_MARGIN * tolerance:
            outcome = edge
            pivoting.ray_direction = direction
            is_done = True
            continue
        if is_optimal:
            # The path leaves this vertex here, unless the pivot is degenerate.
            if abs(state.free.value[pivoting.kinks.heap[0]]) > ON_KINK:
                _add_candidate(state, pivoting, candidates)
                is_done = pivoting.n_candidates == count
            # The edge is exactly flat here. A small pivot would blow its rounding error up into a descent.
            edges.slope[edge] = -_own_slope(edges, edge, direction, state.alpha)[0]

        _flip_passed_terms(state, pivoting, n_delayed, n_kinks)
        _exchange(state, pivoting, n_delayed, edge, direction)
        n_delayed += 1
        pivoting.n_pivots += 1
    is_cycling = not is_done and pivoting.n_iterations > _MAX_ITERATIONS * (state.n_free + state.n_edges + count)
    pivoting.is_paused = not is_done and not is_cycling
    return CYCLING if is_cycling else outcome
