"""The passes over all rows and all columns that a certificate needs. `certificate` says what they prove.

To *price* a dual is to compute its correlation with every column. On tall data most of its entries equal their
row's cost, and stay so from one candidate to the next. So each dual is split into a *base* of such rows, whose
correlations are kept and updated, and a short *rest*.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.jit import entry_point, inlined, inner
from marginwise.solvers.simplex.compiled.matrix import Z, take
from marginwise.solvers.simplex.compiled.products import Indices, clear, list_flags
from marginwise.solvers.simplex.compiled.state import ON_KINK, Candidates, Sides
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Ints, Mask

#: A dual constraint may be exceeded by this share of the size of its two sides.
RELATIVE_TOLERANCE = 1e-11
#: A dual counts as lying on a line if it does to this relative precision, far inside that share.
_STRAIGHT = 1e-13
#: No entry of Z is larger.
LARGEST_ENTRY = 2.0**15

# Columns of `CertificateCheck.totals`.
N_TOTALS = 5
ALPHA, LOSS, BUDGET, BOUND, DUAL_SUM = range(N_TOTALS)

#: With fewer rows than this in the base, its correlations are summed afresh for every batch.
_SMALL_BASE = 512
#: Otherwise they are updated, until this many times its rows have come or gone and rounding could build up.
_MAX_TURNOVER = 8
#: In place of `CertificateCheck.n_base_changes`: do not trust the base's correlations.
STALE_BASE = -1
#: The rows of a column that are read at a time, to see whether rounding explains its excess.
SUSPECT_ROWS = 32


class CertificateCheck(Struct):
    """Findings about a batch of candidates."""

    residuals: Floats
    totals: Floats
    in_base: Mask  # the rows at their cost in every candidate
    was_in_base: Mask
    flags: Mask  # scratch
    rows: Indices  # those outside the base where some candidate's dual is not 0, and then those where the base changed
    # For each candidate that is priced:
    priced: Ints  # its number
    alphas: Floats
    parts: Floats  # its rest, on `rows`; and after the last, the change in the base
    correlations: Floats
    base_correlations: Floats
    # Scratch for one column that exceeds its constraint:
    suspect_column: Indices
    suspect_rows: Indices
    suspect_entries: Floats
    absolute_tolerance: float  # by which any dual constraint may be exceeded
    max_gap: float
    n_base_changes: int = STALE_BASE  # since its correlations were summed afresh
    n_valid: int = 0  # the leading candidates that leave every fixed row on its side of the kink
    n_certified: int = 0
    n_priced: int = 0
    n_rest: int = 0  # of `rows`, those of the first kind
    n_parts: int = 0  # ... and all
    first_failed: int = 0  # among the priced
    lacks_column: bool = False  # that one needs a column from outside the working set


@inner
def _lies_between(candidates: Candidates, first: int, middle: int, last: int) -> bool:
    """Whether a dual lies on the line between two others, and so is feasible if they are."""
    alphas = candidates.alphas
    duals = candidates.duals
    if not alphas[first] > alphas[middle] > alphas[last]:
        return False
    span = alphas[first] - alphas[last]
    of_first = (alphas[middle] - alphas[last]) / span
    of_last = (alphas[first] - alphas[middle]) / span
    for r in range(duals.shape[1]):
        between = of_first * duals[first, r] + of_last * duals[last, r]
        if not abs(between - duals[middle, r]) <= _STRAIGHT * between:
            return False
    return True


@inner
def _next_to_price(candidates: Candidates, first: int, count: int) -> int:
    """The end of a straight stretch of duals from ``first`` on. Those inside it need no pricing."""
    last = first + 1
    while last + 1 < count and _lies_between(candidates, last - 1, last, last + 1):
        last += 1
    # A bend between two alphas that differ only by rounding looks straight from both.
    for middle in range(first + 1, last):
        if not _lies_between(candidates, first, middle, last):
            return first + 1
    return last


@inner
def _split_duals(cost: Floats, duals: Floats, check: CertificateCheck) -> None:
    """Find the base of the valid candidates, and write `rows` and `parts`."""
    in_base = check.in_base
    was_in_base = check.was_in_base
    flags = check.flags
    rows = check.rows
    parts = check.parts
    for r in range(cost.size):
        was_in_base[r] = in_base[r]
        in_base[r] = True
        flags[r] = False
    for candidate in range(check.n_valid):
        for r in range(cost.size):
            in_base[r] &= duals[candidate, r] == cost[r]
            flags[r] |= duals[candidate, r] != 0.0
    for r in range(cost.size):
        flags[r] &= not in_base[r]
    n_rest = list_flags(flags, cost.size, rows)

    n_in_base = 0
    n_changed = 0
    for r in range(cost.size):
        n_in_base += in_base[r]
        n_changed += in_base[r] != was_in_base[r]
    is_stale = check.n_base_changes == STALE_BASE
    check.n_base_changes += n_changed
    if is_stale or n_in_base < max(_SMALL_BASE, n_changed) or check.n_base_changes > _MAX_TURNOVER * n_in_base:
        # Summing afresh is an update from an empty base.
        check.n_base_changes = 0
        clear(check.base_correlations, 0, check.base_correlations.size)
        for r in range(cost.size):
            was_in_base[r] = False
    for r in range(cost.size):
        flags[r] = in_base[r] != was_in_base[r]
    n_parts = n_rest + list_flags(flags, cost.size, rows[n_rest:])

    for line in range(check.n_priced):
        for i in range(n_rest):
            parts[line, i] = duals[check.priced[line], rows[i]]
        clear(parts[line], n_rest, n_parts)
    base_change = parts[check.n_priced]
    clear(base_change, 0, n_rest)
    for i in range(n_rest, n_parts):
        base_change[i] = cost[rows[i]] if in_base[rows[i]] else -cost[rows[i]]
    check.n_rest = n_rest
    check.n_parts = n_parts


@entry_point
def load_vector(check: CertificateCheck, vector: Floats) -> int:
    """Put the nonzero entries of a vector on all rows in `rows` and ``parts[0]``, and return their number."""
    flags = check.flags
    rows = check.rows
    for r in range(vector.size):
        flags[r] = vector[r] != 0.0
    count = list_flags(flags, vector.size, rows)
    for i in range(count):
        check.parts[0, i] = vector[rows[i]]
    return count


@entry_point
def check_rows(z: Z, sides: Sides, candidates: Candidates, count: int, check: CertificateCheck) -> None:
    """Total up the valid candidates, given their residuals, and prepare their pricing."""
    coefs = candidates.coefs
    cost = z.cost
    offset = z.offset
    n_valid = 0
    for candidate in range(count):
        residuals = check.residuals[candidate]
        loss = 0.0
        n_crossed = 0
        for r in range(cost.size):
            loss += cost[r] * (0.0 if residuals[r] < 0.0 else residuals[r])
            n_crossed += residuals[r] * sides[r] < -ON_KINK
        if n_crossed:
            break
        n_valid += 1

        duals = candidates.duals[candidate]
        bound = 0.0
        dual_sum = 0.0
        n_out_of_bounds = 0
        for r in range(cost.size):
            bound += duals[r] * offset[r]
            dual_sum += duals[r]
            n_out_of_bounds += (duals[r] < 0.0) | (duals[r] > cost[r])
        budget = 0.0
        for entry in range(coefs.starts[candidate], coefs.starts[candidate + 1]):
            budget += abs(coefs.values[entry]) * z.penalty[coefs.indices[entry]]
        totals = check.totals[candidate]
        totals[ALPHA] = candidates.alphas[candidate]
        totals[LOSS] = loss
        totals[BUDGET] = budget
        totals[BOUND] = -np.inf if n_out_of_bounds else bound
        totals[DUAL_SUM] = dual_sum

    check.n_valid = n_valid
    check.n_certified = 0
    check.n_priced = 0
    check.lacks_column = False
    to_price = 0
    while to_price < n_valid:
        check.priced[check.n_priced] = to_price
        check.alphas[check.n_priced] = candidates.alphas[to_price]
        check.n_priced += 1
        to_price = _next_to_price(candidates, to_price, n_valid)
    if n_valid:
        _split_duals(cost, candidates.duals, check)


@inlined
def _is_rounding(z: Z, dual: Floats, dual_sum: float, column: int, excess: float, check: CertificateCheck) -> bool:
    """Whether the terms of a column's correlation are large enough for their rounding to explain its excess."""
    is_intercept = z.feature[column] == z.n_features - 1
    if is_intercept:
        return excess <= RELATIVE_TOLERANCE * dual_sum
    if not excess <= RELATIVE_TOLERANCE * LARGEST_ENTRY * dual_sum:
        return False
    check.suspect_column[0] = column
    rows = check.suspect_rows
    size = 0.0
    count = 0
    for r in range(dual.size):
        rows[count] = r
        count += dual[r] != 0.0
        if count == SUSPECT_ROWS or r == dual.size - 1:
            take(z, rows[:count], check.suspect_column, check.suspect_entries)
            for i in range(count):
                size += dual[rows[i]] * abs(check.suspect_entries[i, 0])
            if excess <= RELATIVE_TOLERANCE * size:  # The first rows are nearly always enough.
                return True
            count = 0
    return False


@inlined
def _is_feasible(z: Z, has_column: Mask, candidates: Candidates, line: int, check: CertificateCheck) -> bool:
    """Whether a priced dual meets every column's constraint. If not, note whether a column is lacking.

    The comparisons are negated so that NaN fails them.
    """
    correlations = check.correlations[line]
    penalty = z.penalty
    tolerance = check.absolute_tolerance
    limit = check.alphas[line] * (1.0 + RELATIVE_TOLERANCE)
    n_over = 0
    n_over_outside = 0
    for j in range(penalty.size):
        is_over = not abs(correlations[j]) - (limit * penalty[j] + tolerance) <= 0.0
        n_over += is_over
        n_over_outside += is_over & (not has_column[j])
    if not n_over:
        return True
    dual = candidates.duals[check.priced[line]]
    dual_sum = check.totals[check.priced[line], DUAL_SUM]
    for j in range(penalty.size):
        excess = abs(correlations[j]) - (limit * penalty[j] + tolerance)
        if not excess <= 0.0 and not _is_rounding(z, dual, dual_sum, j, excess, check):
            check.first_failed = line
            check.lacks_column = n_over_outside > 0
            return False
    return True


@entry_point
def check_columns(z: Z, has_column: Mask, candidates: Candidates, check: CertificateCheck) -> None:
    """Given the correlations of the `parts`, complete those of the duals, and count the certified candidates."""
    base = check.base_correlations
    correlations = check.correlations
    n_priced = check.n_priced
    for j in range(base.size):
        base[j] += correlations[n_priced, j]
    for line in range(n_priced):
        for j in range(base.size):
            correlations[line, j] += base[j]
    for line in range(n_priced):
        if not _is_feasible(z, has_column, candidates, line, check):
            return
        # The candidates that were not priced lie between this one and the last.
        for candidate in range(check.n_certified, check.priced[line] + 1):
            totals = check.totals[candidate]
            gap = totals[LOSS] + totals[ALPHA] * totals[BUDGET] - totals[BOUND]
            if not abs(gap) <= check.max_gap:
                return
            check.n_certified += 1
