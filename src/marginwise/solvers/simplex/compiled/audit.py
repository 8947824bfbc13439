"""The passes over all rows and all columns that a certificate needs. `certificate` says what they prove."""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner, kernel, step
from marginwise.solvers.simplex.compiled.matrix import Z, take
from marginwise.solvers.simplex.compiled.products import Places, clear, list_flags
from marginwise.solvers.simplex.compiled.state import ON_KINK, Records, Sides
from marginwise.support.arrays import Floats, Ints, Mask

#: A dual constraint may be exceeded by this share of the size of its two sides.
ROUNDING = 1e-11
#: A dual counts as lying on a line if it does to this relative precision, far inside that share.
_STRAIGHT = 1e-13
#: No entry of Z is larger.
LARGEST_ENTRY = 2.0**15

# Columns of `Sheet.totals`.
N_TOTALS = 5
ALPHA, LOSS, BUDGET, BOUND, MASS = range(N_TOTALS)

#: With fewer rows than this at their cost, their correlations are summed afresh for every batch.
_FEW_AT_COST = 512
#: ... and otherwise updated, until this many times their number have come or gone.
_TURNOVER = 8
SUSPECT_ROWS = 32


class Sheet(Bundle):
    """Findings about a batch of candidates. Each dual is split into a *base* that they share, and a rest."""

    residuals: Floats
    totals: Floats
    in_base: Mask  # the rows at their cost in every candidate
    was_in_base: Mask
    flags: Mask
    rows: Places  # those outside the base where some candidate's dual is not 0, and then those where the base changed
    # For each candidate that is priced:
    priced: Ints  # its number
    alphas: Floats
    parts: Floats  # its rest, on `rows`; and after the last, the change in the base
    correlations: Floats
    base_correlations: Floats
    suspect: Places  # scratch: SUSPECT_ROWS rows and one column,
    entries: Floats  # ... and their entries
    dust: float  # by which any dual constraint may be exceeded
    max_gap: float
    turnover: int = -1  # changes to the base since its correlations were summed afresh; -1 asks for that
    n_valid: int = 0  # the leading candidates that leave every folded row on its side of the kink
    n_certified: int = 0
    n_priced: int = 0
    n_rest: int = 0  # of `rows`, those of the first kind
    n_parts: int = 0  # ... and all
    first_failed: int = 0  # among the priced
    lacks_column: bool = False  # that one needs a column from outside the working set


@inner
def _lies_between(records: Records, first: int, at: int, last: int) -> bool:
    """Whether a dual lies on the line between two others, and so is feasible if they are."""
    alphas, duals = records.alphas, records.duals
    if not alphas[first] > alphas[at] > alphas[last]:
        return False
    span = alphas[first] - alphas[last]
    of_first, of_last = (alphas[at] - alphas[last]) / span, (alphas[first] - alphas[at]) / span
    for r in range(duals.shape[1]):
        between = of_first * duals[first, r] + of_last * duals[last, r]
        if not abs(between - duals[at, r]) <= _STRAIGHT * between:
            return False
    return True


@inner
def _next_to_price(records: Records, first: int, count: int) -> int:
    """The end of a straight stretch of duals from ``first`` on. Those inside it need no pricing."""
    last = first + 1
    while last + 1 < count and _lies_between(records, last - 1, last, last + 1):
        last += 1
    # A bend between two alphas that differ only by rounding looks straight from both.
    for at in range(first + 1, last):
        if not _lies_between(records, first, at, last):
            return first + 1
    return last


@inner
def _split_duals(cost: Floats, duals: Floats, sheet: Sheet) -> None:
    count, n_priced = sheet.n_valid, sheet.n_priced
    in_base, was_in_base, flags, rows, parts = sheet.in_base, sheet.was_in_base, sheet.flags, sheet.rows, sheet.parts
    for r in range(cost.size):
        was_in_base[r], in_base[r], flags[r] = in_base[r], True, False
    for at in range(count):
        for r in range(cost.size):
            in_base[r] &= duals[at, r] == cost[r]
            flags[r] |= duals[at, r] != 0.0
    for r in range(cost.size):
        flags[r] &= not in_base[r]
    n_rest = list_flags(flags, cost.size, rows)

    n_in_base, n_changed = 0, 0
    for r in range(cost.size):
        n_in_base += in_base[r]
        n_changed += in_base[r] != was_in_base[r]
    turnover = sheet.turnover + n_changed
    is_fresh = sheet.turnover < 0 or n_in_base < max(_FEW_AT_COST, n_changed) or turnover > _TURNOVER * n_in_base
    sheet.turnover = 0 if is_fresh else turnover
    for j in range(sheet.base_correlations.size if is_fresh else 0):
        sheet.base_correlations[j] = 0.0
    for r in range(cost.size):
        flags[r] = in_base[r] != (was_in_base[r] & (not is_fresh))
    n_parts = n_rest + list_flags(flags, cost.size, rows[n_rest:])
    for line in range(n_priced):
        for i in range(n_rest):
            parts[line, i] = duals[sheet.priced[line], rows[i]]
        clear(parts[line], n_rest, n_parts)
    clear(parts[n_priced], 0, n_rest)
    for i in range(n_rest, n_parts):
        parts[n_priced, i] = cost[rows[i]] if in_base[rows[i]] else -cost[rows[i]]
    sheet.n_rest, sheet.n_parts = n_rest, n_parts


@kernel
def list_part(sheet: Sheet, duals: Floats) -> int:
    """Make the nonzero entries of a vector on all rows the first part, and return their number."""
    flags, rows = sheet.flags, sheet.rows
    for r in range(duals.size):
        flags[r] = duals[r] != 0.0
    count = list_flags(flags, duals.size, rows)
    for i in range(count):
        sheet.parts[0, i] = duals[rows[i]]
    return count


@kernel
def check_rows(z: Z, sides: Sides, records: Records, count: int, sheet: Sheet) -> None:
    """Total up the valid candidates, given their residuals, and prepare their pricing."""
    coefs, cost, offset, penalty = records.coefs, z.cost, z.offset, z.penalty
    for at in range(count):
        residuals, duals = sheet.residuals[at], records.duals[at]
        loss, budget, bound, mass, crossings, out_of_bounds = 0.0, 0.0, 0.0, 0.0, 0, 0
        for r in range(cost.size):
            loss += cost[r] * (0.0 if residuals[r] < 0.0 else residuals[r])
            crossings += residuals[r] * sides[r] < -ON_KINK
        if crossings:
            count = at
            break
        for r in range(cost.size):
            bound += duals[r] * offset[r]
            mass += duals[r]
            out_of_bounds += (duals[r] < 0.0) | (duals[r] > cost[r])
        for entry in range(coefs.starts[at], coefs.starts[at + 1]):
            budget += abs(coefs.values[entry]) * penalty[coefs.places[entry]]
        totals = sheet.totals[at]
        totals[ALPHA], totals[LOSS], totals[BUDGET], totals[MASS] = records.alphas[at], loss, budget, mass
        totals[BOUND] = -np.inf if out_of_bounds else bound
    n_priced, at = 0, 0
    while at < count:
        sheet.priced[n_priced], sheet.alphas[n_priced] = at, records.alphas[at]
        n_priced, at = n_priced + 1, _next_to_price(records, at, count)
    sheet.n_valid, sheet.n_priced, sheet.n_certified, sheet.lacks_column = count, n_priced, 0, False
    if count:
        _split_duals(cost, records.duals, sheet)


@step
def _is_rounding(z: Z, dual: Floats, mass: float, column: int, excess: float, sheet: Sheet) -> bool:
    """Whether the terms of a column's correlation are large enough for their rounding to explain its excess."""
    is_intercept = z.feature[column] == z.n_features - 1
    if is_intercept or not excess <= ROUNDING * LARGEST_ENTRY * mass:
        return excess <= ROUNDING * mass and is_intercept
    rows, columns, size, count = sheet.suspect[:SUSPECT_ROWS], sheet.suspect[SUSPECT_ROWS:], 0.0, 0
    columns[0] = column
    for r in range(dual.size):
        rows[count] = r
        count += dual[r] != 0.0
        if count == SUSPECT_ROWS or r == dual.size - 1:
            take(z, rows[:count], columns, sheet.entries)
            for i in range(count):
                size += dual[rows[i]] * abs(sheet.entries[i, 0])
            if excess <= ROUNDING * size:  # The first rows are nearly always enough.
                return True
            count = 0
    return False


@step
def _is_feasible(z: Z, has_column: Mask, records: Records, line: int, sheet: Sheet) -> bool:
    """Whether a priced dual meets every column's constraint. If not, note whether a column is lacking."""
    at, correlations, penalty, dust = sheet.priced[line], sheet.correlations[line], z.penalty, sheet.dust
    limit, n_over, n_outside = sheet.alphas[line] * (1.0 + ROUNDING), 0, 0
    for j in range(penalty.size):
        is_over = not abs(correlations[j]) - (limit * penalty[j] + dust) <= 0.0
        n_over += is_over
        n_outside += is_over & (not has_column[j])
    for j in range(penalty.size if n_over else 0):
        excess = abs(correlations[j]) - (limit * penalty[j] + dust)
        if not excess <= 0.0 and not _is_rounding(z, records.duals[at], sheet.totals[at, MASS], j, excess, sheet):
            sheet.first_failed, sheet.lacks_column = line, n_outside > 0
            return False
    return True


@kernel
def check_columns(z: Z, has_column: Mask, records: Records, sheet: Sheet) -> None:
    """Complete the correlations of the priced candidates, and count the leading candidates that are certified."""
    base, correlations, n_priced = sheet.base_correlations, sheet.correlations, sheet.n_priced
    for j in range(base.size):
        base[j] += correlations[n_priced, j]
    for line in range(n_priced):
        for j in range(base.size):
            correlations[line, j] += base[j]
    for line in range(n_priced):
        if not _is_feasible(z, has_column, records, line, sheet):
            return
        # The candidates that were not priced lie between this one and the last.
        for at in range(sheet.n_certified, sheet.priced[line] + 1):
            totals = sheet.totals[at]
            if not abs(totals[LOSS] + totals[ALPHA] * totals[BUDGET] - totals[BOUND]) <= sheet.max_gap:
                return
            sheet.n_certified += 1
