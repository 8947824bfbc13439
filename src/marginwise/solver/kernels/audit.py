"""The passes over all rows and all columns that a certificate needs. `Auditor` says what they prove."""

import numpy as np

from marginwise.arrays import Floats, Ints, Mask
from marginwise.solver.kernels.bundle import Bundle
from marginwise.solver.kernels.jit import inner, kernel
from marginwise.solver.kernels.products import Places, clear, list_flags
from marginwise.solver.kernels.state import ON_KINK, Records, Sides

#: A dual constraint may be exceeded by this share of the size of its two sides.
ROUNDING = 1e-11
#: No entry of Z is larger.
LARGEST_ENTRY = 2.0**15

# Columns of `Sheet.totals`.
ALPHA, LOSS, BUDGET, BOUND, MASS = range(5)
# Whether a dual meets its constraints. Without the size of a column's terms, some cases are in doubt.
MET, IN_DOUBT, BROKEN = range(3)

#: With fewer rows than this at their cost, their correlations are summed afresh for every batch.
_FEW_AT_COST = 512
#: ... and otherwise updated, until this many times their number have come or gone.
_TURNOVER = 8


class Sheet(Bundle):
    """Findings about a batch of candidates. Each dual is split into a *base* that they share, and a rest."""

    residuals: Floats
    totals: Floats
    in_base: Mask  # the rows at their cost in every candidate
    was_in_base: Mask
    turnover: Ints  # one entry: changes to the base since its correlations were summed afresh, or -1 if never
    flags: Mask
    rows: Places  # those outside the base where some candidate's dual is not 0, and then those where the base changed
    rests: Floats  # each candidate's dual on the former
    priced: Ints  # the candidates that are priced
    parts: Floats  # on `rows`: the rest of each priced candidate, and then the change in the base
    correlations: Floats  # of those parts
    base_correlations: Floats
    verdicts: Ints  # for each priced candidate: MET, IN_DOUBT or BROKEN
    lacks_column: Mask  # ... and whether a column outside the working set exceeds its bound


@inner
def _is_corner(records: Records, at: int) -> bool:
    """False if a dual lies on the line between its neighbours, and so is feasible if they are."""
    alphas, duals = records.alphas, records.duals
    if not alphas[at - 1] > alphas[at] > alphas[at + 1]:
        return True
    part = (alphas[at - 1] - alphas[at]) / (alphas[at - 1] - alphas[at + 1])
    for r in range(duals.shape[1]):
        between = (1.0 - part) * duals[at - 1, r] + part * duals[at + 1, r]
        if not abs(between - duals[at, r]) <= 1e-14 * duals[at - 1, r]:
            return True
    return False


@inner
def _split_duals(cost: Floats, duals: Floats, count: int, n_priced: int, sheet: Sheet) -> tuple[int, int]:
    """Returns the number of rows in the rests, and that in the parts."""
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
    for at in range(count):
        for i in range(n_rest):
            sheet.rests[at, i] = duals[at, rows[i]]

    n_in_base, n_changed = 0, 0
    for r in range(cost.size):
        n_in_base += in_base[r]
        n_changed += in_base[r] != was_in_base[r]
    turnover = sheet.turnover[0] + n_changed
    is_fresh = sheet.turnover[0] < 0 or n_in_base < max(_FEW_AT_COST, n_changed) or turnover > _TURNOVER * n_in_base
    sheet.turnover[0] = 0 if is_fresh else turnover
    for j in range(sheet.base_correlations.size if is_fresh else 0):
        sheet.base_correlations[j] = 0.0
    for r in range(cost.size):
        flags[r] = in_base[r] != (was_in_base[r] & (not is_fresh))
    n_parts = n_rest + list_flags(flags, cost.size, rows[n_rest:])
    for line in range(n_priced):
        for i in range(n_rest):
            parts[line, i] = sheet.rests[sheet.priced[line], i]
        clear(parts[line], n_rest, n_parts)
    clear(parts[n_priced], 0, n_rest)
    for i in range(n_rest, n_parts):
        parts[n_priced, i] = cost[rows[i]] if in_base[rows[i]] else -cost[rows[i]]
    return n_rest, n_parts


@kernel
def check_rows(
    cost: Floats, offset: Floats, penalty: Floats, sides: Sides, records: Records, count: int, sheet: Sheet
) -> tuple[int, int, int, int]:
    """Total up the leading candidates that leave each folded row on its side, and prepare their pricing.

    Returns their number, how many of them are priced, and the numbers of rows in the rests and in the parts.
    """
    coefs = records.coefs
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
    n_priced = 0
    for at in range(count):
        sheet.priced[n_priced] = at
        n_priced += at == 0 or at == count - 1 or _is_corner(records, at)
    n_rest, n_parts = _split_duals(cost, records.duals, count, n_priced, sheet) if count else (0, 0)
    return count, n_priced, n_rest, n_parts


@kernel
def check_columns(penalty: Floats, n_features: int, has_column: Mask, dust: float, n_priced: int, sheet: Sheet) -> None:
    """Complete the correlations of the priced candidates, and judge them."""
    base = sheet.base_correlations
    for j in range(base.size):
        base[j] += sheet.correlations[n_priced, j]
    for line in range(n_priced):
        totals, correlations = sheet.totals[sheet.priced[line]], sheet.correlations[line]
        limit, most_rounding = totals[ALPHA] * (1.0 + ROUNDING), ROUNDING * LARGEST_ENTRY * totals[MASS]
        n_over, n_broken, n_outside = 0, 0, 0
        for j in range(base.size):
            correlations[j] += base[j]
            excess = abs(correlations[j]) - (limit * penalty[j] + dust)
            n_over += excess > 0.0
            n_broken += not excess <= most_rounding
            n_outside += (excess > 0.0) & (not has_column[j])
        # An intercept column is all ones, so the size of its terms is known without a look at the data.
        for j in range(n_features - 1, base.size, n_features):
            n_over -= 0.0 < abs(correlations[j]) - (limit * penalty[j] + dust) <= ROUNDING * totals[MASS]
        sheet.verdicts[line] = BROKEN if n_broken else IN_DOUBT if n_over else MET
        sheet.lacks_column[line] = n_outside > 0
