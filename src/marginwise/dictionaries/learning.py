"""Learning a dictionary from weighted rows: fills, levels, knots, and the products worth trying.

A weight of 2 gives the same dictionary as a repeated row.
"""

import numpy as np

from marginwise.dictionaries.terms import ABOVE, BELOW, GAP, LEVEL, LINEAR, NONE, STEP, Dictionary
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.checks import effective_count
from marginwise.tables.frames import RARE, Column

Factors = list[tuple[int, float]]

#: A level or a gap gets a term of its own with this many rows, or with `_COMMON_SHARE` of a small table.
_COMMON_ROWS = 10
_COMMON_SHARE = 0.02
_MOST_LEVELS = 200
#: Knots are thinned to keep the additive terms to about this many.
_MOST_TERMS = 2000
_MOST_SCREENED = 300


def default_knots(n_rows: float, n_columns: int) -> int:
    return int(max(1, min(0.45 * n_rows ** (1 / 3), 24, _MOST_TERMS / (3 * n_columns))))


def learn_dictionary(table: Floats, columns: list[Column], weights: Floats, n_knots: int) -> Dictionary:
    """With no knots it is linear: each number, each common level, and indicators of gaps."""
    rows = np.flatnonzero(weights > 0)
    count, shares = effective_count(weights), weights[rows] / weights.sum()
    common = min(_COMMON_ROWS / count, _COMMON_SHARE) * (1 - 1e-9)
    fills, recodes = np.empty(len(columns)), {}
    factors: list[tuple[int, int, float]] = []
    is_simple = np.array([c.kind != "category" and not c.has_gaps and not n_knots for c in columns], dtype=np.bool_)
    for part in np.array_split(np.flatnonzero(is_simple), 1 + int(is_simple.sum()) * rows.size // 2**22):
        fills[part] = _medians(table[np.ix_(rows, part)], shares)
    for at, column in enumerate(columns):
        if is_simple[at]:
            own = [(LINEAR, 0.0)]
        elif column.kind == "category":
            own, fills[at], recodes[at] = _level_factors(table[rows, at], shares, len(column.levels), common)
        else:
            own, fills[at] = _number_factors(table[rows, at], shares, n_knots, common)
        factors += [(at, kind, knot) for kind, knot in own]
    owners, kinds, knots = np.array(factors).reshape(-1, 3).T.copy()
    terms = np.column_stack([np.arange(kinds.size), np.full(kinds.size, NONE)])
    return Dictionary(owners.astype(np.int64), kinds.astype(np.int64), knots, terms, fills, recodes)


def _medians(values: Floats, shares: Floats) -> Floats:
    """Of each column. They only stand in for gaps that training never saw, so a thinned sample serves."""
    step = 1 + len(values) // 5000
    values, shares = values[::step], shares[::step]
    order = values.argsort(axis=0)
    middle = (shares[order].cumsum(axis=0) < (0.5 - 1e-9) * shares.sum()).sum(axis=0)
    across = np.arange(values.shape[1])
    return np.asarray(values[order[middle, across], across])


def _level_factors(codes: Floats, shares: Floats, n_levels: int, common: float) -> tuple[Factors, float, Floats]:
    """Indicators of the common levels, of the pooled rare ones, and of a gap; the fill; the recoding."""
    masses = sum_by(np.nan_to_num(codes, nan=n_levels).astype(np.int64), shares, n_levels + 1).round(12)
    masses, gap_mass = masses[:-1], masses[-1]
    is_common = masses >= common
    is_common[np.argsort(-masses, kind="stable")[_MOST_LEVELS:]] = False
    factors = [(LEVEL, float(code)) for code in np.flatnonzero(is_common)]
    has_pool = masses[~is_common].sum() >= common
    other = RARE if has_pool or not factors else float(masses.argmax())
    factors += [(LEVEL, RARE)] * int(has_pool) + [(GAP, 0.0)] * int(gap_mass >= common)
    recode = np.append(np.where(is_common, np.arange(n_levels), other), other)
    # Of two alternatives, one indicator says it all.
    return factors[1:] if len(factors) <= 2 else factors, np.nan if gap_mass >= common else other, recode


def _number_factors(values: Floats, shares: Floats, n_knots: int, common: float) -> tuple[Factors, float]:
    is_gap = np.isnan(values)
    factors = [(GAP, 0.0)] * int(common <= shares[is_gap].sum() and not is_gap.all())
    distinct, position = np.unique(values[~is_gap], return_inverse=True)
    if not distinct.size:
        return factors, 0.0
    masses = sum_by(position, shares[~is_gap])
    median = float(distinct[_quantile_positions(masses, np.array([0.5]))[0]])
    factors.insert(0, (LINEAR, 0.0))
    if distinct.size > 2 and n_knots:
        for knot in _knots(distinct, masses, n_knots, common):
            factors.append((STEP, knot))
            if knot > distinct[0]:
                factors += [(ABOVE, knot), (BELOW, knot)]
    return factors, median


def _quantile_positions(masses: Floats, levels: Floats) -> Ints:
    return np.searchsorted(masses.cumsum(), (levels - 1e-9) * masses.sum())


def _knots(distinct: Floats, masses: Floats, n_knots: int, common: float) -> list[float]:
    """Quantiles. A value that holds many rows, such as 0, counts for few, so the rest get their knots too."""
    is_heavy = masses > masses.sum() / (n_knots + 1) + 1e-9
    rest = masses[~is_heavy].sum()
    capped = np.where(is_heavy, max(rest, 1e-9) / n_knots, masses)
    n_light = int(np.clip(rest / (2 * common), 1, n_knots))
    spots = _quantile_positions(capped, np.arange(1, n_light + 1) / (n_light + 1))
    spots = np.union1d(spots, np.flatnonzero(is_heavy))
    spots = spots[spots < distinct.size - 1]
    # A knot may move a little, to a short number, but a heavy value stays where it is.
    room = np.minimum(np.diff(distinct[np.r_[0, spots]]), np.diff(distinct[np.r_[spots, -1]])) / 8
    room[is_heavy[spots]] = 0.0
    return sorted({_shortest(distinct[at], distinct[at + 1], some) for at, some in zip(spots, room, strict=True)})


def _shortest(value: float, following: float, room: float) -> float:
    """A number of few digits within ``room`` of ``value``, or else just above it."""
    for digits in range(17):
        short = float(f"{value:.{digits}e}")
        if -room <= short - value <= max(room, 1e-3 * (following - value)):
            return short
    return float(value)


def screen_products(
    values: Floats, owners: Ints, weights: Floats, residuals: Floats, strengths: Floats, count: int
) -> Ints:
    """The ``count`` pairs of terms whose products correlate most with what the additive fit left over.

    ``values`` is (rows, terms), ``owners`` each term's column, and ``residuals`` (problems, rows) the signed
    duals. One matrix product per problem scores all pairs. Only the strongest terms of a large dictionary
    take part, and no pair of columns gets more than its share.
    """
    candidates = np.sort(np.argsort(-strengths, kind="stable")[:_MOST_SCREENED])
    rows = np.flatnonzero(weights > 0)
    values, owners, shares = values[np.ix_(rows, candidates)], owners[candidates], weights[rows] / weights.sum()
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)
    squares = values**2
    variance = squares.T @ (squares * shares[:, None]) - (values.T @ (values * shares[:, None])) ** 2
    scores = np.zeros(variance.shape)
    for residual in residuals[:, rows]:
        part = values[residual != 0]
        scores += (part.T @ (part * residual[residual != 0, None])) ** 2
    first, second = np.nonzero((owners[:, None] < owners) & (variance > 1e-14))
    order = np.argsort(-scores[first, second] / variance[first, second], kind="stable")
    first, second = first[order], second[order]
    _, couple, sizes = np.unique(
        owners[first] * (owners.max() + 1) + owners[second], return_inverse=True, return_counts=True
    )
    rank = np.empty(couple.size, dtype=np.int64)
    rank[couple.argsort(kind="stable")] = np.arange(couple.size) - np.repeat(sizes.cumsum() - sizes, sizes)
    kept = np.flatnonzero(rank < max(4, 2 * count // max(sizes.size, 1)))[:count]
    return candidates[np.column_stack([first[kept], second[kept]])]
