"""What an effect may be adjusted for: simple functions of all the columns, and a forward selection among them."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from marginwise.formula.contrasts import MOST_LEVELS
from marginwise.learning import tuning
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.tables.columns import Column

#: A feature lies in the span of others if they leave less than this share of its sum of squares.
_IN_SPAN = 1e-9


class Controls(NamedTuple):
    values: Floats  # (controls, rows)
    columns: Ints  # the place of each one's column
    is_line: Mask  # whether it is a number as it stands


def common_levels(x: Floats) -> Ints:
    """The codes of a category's most common levels, the most common first."""
    counts = np.bincount(x[x >= 0].astype(np.int64))
    return np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]


def most_controls(column: Column, n_columns: int) -> int:
    """Of one column, in a table of so many."""
    if column.kind == "category":
        return min(len(column.levels), MOST_LEVELS) + column.has_gaps
    return 1 + column.has_gaps + len(tuning.CONTROL_KNOTS) * (n_columns <= tuning.WIDE)


def _of_number(x: Floats, *, may_bend: bool) -> list[Floats]:
    """The line, and then its bends."""
    known = x[~np.isnan(x)]
    if not known.size:
        return [np.zeros(x.size)]
    line = np.where(np.isnan(x), known.mean(), x)
    if not may_bend:
        return [line]
    knots = np.unique(np.quantile(known, tuning.CONTROL_KNOTS, method="lower"))
    return [line, *(np.maximum(line, knot) for knot in knots if known.min() < knot < known.max())]


def controls_of(columns: list[Column], table: Floats) -> Controls:
    values: list[Floats | Mask] = []
    places, is_line = [], []
    for at, (column, x) in enumerate(zip(columns, table.T, strict=True)):
        own: list[Floats | Mask] = [x == code for code in common_levels(x)] if column.kind == "category" else []
        if column.kind != "category":
            own += _of_number(x, may_bend=len(columns) <= tuning.WIDE)
        if np.isnan(x).any():
            own.append(np.isnan(x))
        values += own
        places += [at] * len(own)
        is_line += [rank == 0 and column.kind != "category" for rank in range(len(own))]
    return Controls(standardized(np.array(values, dtype=np.float64))[0], np.array(places), np.array(is_line))


def standardized(features: Floats) -> tuple[Floats, Floats]:
    """Features (features, rows) with the spread of a balanced indicator, and what each was divided by."""
    centred = features - features.mean(axis=1, keepdims=True)
    scales = 2 * np.sqrt(np.einsum("fr,fr->f", centred, centred) / centred.shape[1])
    scales[np.ptp(features, axis=1) == 0] = np.inf
    centred /= scales[:, None]
    return centred, scales


def orthonormal_basis(vectors: Floats) -> Floats:
    """(rank, rows): it spans these vectors (vectors, rows)."""
    sizes, directions = np.linalg.eigh(vectors @ vectors.T)
    is_own = sizes > _IN_SPAN * sizes[-1]
    return np.asarray((directions[:, is_own] / np.sqrt(sizes[is_own])).T @ vectors)


def forward_selection(
    candidates: Floats, is_offered: Mask, responses: Floats, base: Floats, weights: Floats, level: float
) -> list[int]:
    """The candidates that predict any of the responses, beyond the ``base``, by weighted least squares.

    The best one joins for as long as its chi-squared test is significant at this ``level``. The test has a sandwich
    variance, since the weights are not the responses' precisions. Uneven ones would otherwise let in many by chance.
    """
    root = np.sqrt(weights)
    basis = orthonormal_basis(base * root)
    residuals = responses * root
    floors = _IN_SPAN * (residuals**2).mean(axis=1, keepdims=True) + 1e-300  # for a response that is fitted exactly
    residuals = residuals - (residuals @ basis.T) @ basis
    squares = candidates**2
    sizes = squares @ weights
    left = sizes - ((candidates @ (basis * root).T) ** 2).sum(axis=1)
    threshold = chdtri(len(responses), level)
    chosen: list[int] = []
    while len(chosen) < tuning.most_adjusted(weights.size):
        is_new = is_offered & (left > _IN_SPAN * sizes)
        variances = squares @ ((residuals**2 + floors) * weights).T + 1e-300
        gains = ((candidates @ (residuals * root).T) ** 2 / variances).sum(axis=1)
        # Only what the base leaves of a candidate varies with the residuals.
        statistics = np.divide(gains * sizes, left, out=np.zeros(left.size), where=is_new)
        if not statistics.max(initial=0.0) > threshold:
            break
        chosen.append(int(statistics.argmax()))
        direction = candidates[chosen[-1]] * root
        direction = direction - (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        residuals = residuals - np.outer(residuals @ direction, direction)
        left = left - (candidates @ (direction * root)) ** 2
    return chosen
