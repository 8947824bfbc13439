"""Sentinels: numbers such as -999 that stand for a missing value, though nobody has said so.

A sentinel is repeated, and lies at an end of its column, far from all other values. A zero is never one, and a cap is
none because values come close to it. The more a number looks like a code, the less far it needs to be.
"""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import TypeAlias

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.text import counted, number_text
from marginwise.tables.precision import as_doubles

#: A column's sentinels, and how many rows have each.
Sentinels: TypeAlias = dict[float, int]

#: How codes are customarily chosen: 99, 998, 999.9 and 7777, with either sign, or -1, -9, -200 and -999.25.
_CUSTOMARY = re.compile(r"-?(?:9+[6-9](?:\.9+)?|77+|88+)|-[1-9]0*|-9+\.\d\d?")
#: A column may have several at one end, such as 997, 998 and 999.
_MOST_AT_AN_END = 3
#: The least distance from the other values, as a multiple of their range: of a customary code, and of any number.
_FAR_FOR_A_CODE, _FAR_FOR_ANY = 2, 5
#: The least distance of the only negative values, as a multiple of the step between the lowest others.
_FAR_IN_STEPS = 5
#: Any other number needs more rows than one person has, beside so many values that a repeat is unusual.
_LEAST_ROWS, _LEAST_VALUES = 5, 10
#: A tail is fitted to so many of the largest rows, and must reach a code less often than this.
_TAIL_ROWS, _TAIL_LEVEL = 11, 0.01
#: A first look at a column takes this many rows.
_FIRST_ROWS = 2000
#: The key in ``attrs`` that lists, as JSON text, the columns whose values are all real.
_KEPT = "marginwise.keep_sentinels"


def _are_customary(values: Floats) -> Mask:
    distinct = set(values.ravel().tolist())
    return np.isin(values, [value for value in distinct if _CUSTOMARY.fullmatch(number_text(value))])


def _could_be_codes(values: Floats, counts: Ints) -> Mask:
    """Repeated whole numbers, but for the 0, 1 and 2 of flags and counts."""
    return (counts >= _LEAST_ROWS) & (values == np.floor(values)) & (np.abs(values) > 2)


def _is_beyond_the_tail(code: float, others: Floats, counts: Ints) -> bool:
    """Whether a Pareto tail, fitted to the largest rows by Hill's estimator, would seldom reach it.

    Values are counted from the column's other end. The spacings of such a tail on the log scale are exponential, so
    the chance allows for how few the rows are.
    """
    largest = np.repeat(others[-_TAIL_ROWS:], counts[-_TAIL_ROWS:].clip(max=_TAIL_ROWS))[-_TAIL_ROWS:]
    logs = np.log(largest[largest > 0])
    if logs.size < 2:
        return True
    excess = (logs - logs[0]).sum()
    return bool((excess / (excess + np.log(code) - logs[-1])) ** (logs.size - 1) < _TAIL_LEVEL)


def _is_far(codes: Floats, others: Floats, counts: Ints, ranges: float) -> bool:
    """Whether they are so many ``ranges`` from the sorted ``others``, and beyond what a heavy tail would reach."""
    if codes[0] < others[0]:
        return _is_far(-codes[::-1], -others[::-1], counts[::-1], ranges)
    is_apart = codes[0] - others[-1] > ranges * (others[-1] - others[0])
    return bool(is_apart) and _is_beyond_the_tail(codes[0] - others[0], others - others[0], counts)


def _are_lone_negatives(codes: Floats, others: Floats) -> bool:
    """-999 is near an income of 0 by the incomes' range, and is still no income. -1 beside 0, 1 and 2 may be real."""
    step = np.median(np.diff(others[:_LEAST_VALUES]))
    return codes[-1] < 0 <= others[0] and others[0] - codes[-1] > _FAR_IN_STEPS * step


def _are_sentinels(codes: Floats, counts: Ints, others: Floats, other_counts: Ints) -> bool:
    """For the values at one end of a column, and its ``others``. Both are sorted and distinct."""
    is_outward = codes[-1] < 0 or codes[0] > others[-1]  # A 99 below the others is just a number.
    if counts.max() > 1 and is_outward and _are_customary(codes).all():
        # A sign is weak evidence: a few negative rows may be chance, and a majority the floor of a scale.
        is_minority = counts.max() >= _LEAST_ROWS and counts.sum() < other_counts.sum()
        return _is_far(codes, others, other_counts, _FAR_FOR_A_CODE) or (
            is_minority and _are_lone_negatives(codes, others)
        )
    is_unusual = others.size >= _LEAST_VALUES and _could_be_codes(codes, counts).all()
    return bool(is_unusual) and _is_far(codes, others, other_counts, _FAR_FOR_ANY)


def _has_near_ends(some: Floats, least: float, most: float) -> bool:
    """Whether ``some`` of a column's values already show that neither end is a sentinel, which spares sorting it."""
    inner = np.unique(some[np.isfinite(some)])[_MOST_AT_AN_END:-_MOST_AT_AN_END]
    if not inner.size or least < 0 <= inner[0]:
        return False
    return max(inner[0] - least, most - inner[-1]) <= _FAR_FOR_A_CODE * (inner[-1] - inner[0])


def _column_sentinels(numbers: Floats) -> Sentinels:
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    # Both ends are tried together, since a code at one would stretch the range that judges the other.
    for n_low, n_high in sorted(product(range(_MOST_AT_AN_END + 1), repeat=2), key=sum, reverse=True):
        if values.size - n_low - n_high < 2:
            continue
        inner = slice(n_low, values.size - n_high)
        ends = [end for end in (np.arange(n_low), np.arange(-n_high, 0)) if end.size]
        if all(_are_sentinels(values[end], counts[end], values[inner], counts[inner]) for end in ends):
            return {float(values[at]): int(counts[at]) for end in ends for at in end}
    return {}


def find_sentinels(table: Labels) -> dict[int, Sentinels]:
    """Those of (rows, columns) of numbers, by the places of the columns that have any."""
    stored_ends = np.array([np.fmin.reduce(table), np.fmax.reduce(table)])
    ends, counts = as_doubles(stored_ends), np.full(stored_ends.shape, _LEAST_ROWS)
    if len(table) <= _FIRST_ROWS:  # In a short table, which may be very wide, few ends are repeated at all.
        counts = np.count_nonzero(table == stored_ends[:, None], axis=1)
    is_suspect = _are_customary(ends) | _could_be_codes(ends, counts)
    found = {}
    for at in np.flatnonzero(is_suspect.any(axis=0)).tolist():
        if not _has_near_ends(as_doubles(table[:_FIRST_ROWS, at]), *ends[:, at]):
            found[at] = _column_sentinels(as_doubles(table[:, at]))
    return {at: sentinels for at, sentinels in found.items() if sentinels}


def kept_columns(data: object) -> list[str]:
    """The columns of a frame, or of the frame of a series, in which no sentinel is looked for."""
    return list(json.loads(data.attrs.get(_KEPT, "[]"))) if isinstance(data, pd.DataFrame | pd.Series) else []


def keep_sentinels_of(data: pd.DataFrame | pd.Series, names: Iterable[str]) -> None:
    data.attrs[_KEPT] = json.dumps(list(dict.fromkeys([*kept_columns(data), *names])))


def _described(sentinels: Sentinels, are_counted: bool = True) -> str:
    """Those of a sample are not counted, since the whole table has more."""
    values = " or ".join(map(number_text, sentinels))
    return f"{values} in {counted(sum(sentinels.values()), 'row')}" if are_counted else values


def sentinel_note(found: Mapping[str, Sentinels], most: int = 10, *, are_counted: bool = True) -> str:
    listed = [f"{name!r} has {_described(sentinels, are_counted)}" for name, sentinels in found.items()]
    more = f", and {len(listed) - most:,} more columns" if len(listed) > most else ""
    return (
        f"Repeated values far from all others are read as missing values: {', '.join(listed[:most])}{more}. If they "
        "are real, use --keep-sentinels, or in Python X = marginwise.read_columns(X, keep_sentinels=True)."
    )


def require_no_sentinel(targets: Floats, title: str) -> None:
    """A row with no target must be left out, which only the user may decide."""
    if sentinels := find_sentinels(targets[:, None]).get(0):
        options = " ".join(f"--missing {number_text(code)}" for code in sentinels)
        raise ValueError(
            f"{title} has {_described(sentinels)}, far from all its other values, like a code for a missing value. "
            f"Leave those rows out, as {options} does on the command line. If the values are real, use "
            "--keep-sentinels, or in Python take y from marginwise.read_columns(table, keep_sentinels=True)."
        )
