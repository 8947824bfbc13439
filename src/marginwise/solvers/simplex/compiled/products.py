"""The innermost loops: matrix products for data in cache and for data from memory, and small vector steps."""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import (
    FLAGS,
    LANES,
    flag_bits,
    load,
    lowest_bit,
    minus,
    multiply_add,
    repeat,
    store,
    total,
)
from marginwise.support.arrays import Floats, Mask

#: Unsigned, so that indexing with them needs no test for a negative index.
Indices = NDArray[np.uint32]

#: A product takes this many rows of this width at a time, which stay in the first cache.
DEPTH = 16
PANEL = 256
#: The same width for `stream_product`, which takes four rows at a time.
_STREAM_PANEL = 1024


@inner
def clear(vector: Floats, first: int, last: int) -> None:
    for at in range(np.uint64(first), np.uint64(last)):
        vector[at] = 0.0


@inner
def copy(source: Floats, target: Floats) -> None:
    for at in range(source.size):
        target[at] = source[at]


@inner
def pad(vector: Floats, size: int) -> None:
    """Follow the first ``size`` entries by zeros, so that they can be read in whole lanes."""
    store(vector, size, repeat(0.0))


def new_flags(size: int) -> Mask:
    """Flags with the padding that `list_flags` reads."""
    return np.zeros(size + FLAGS, dtype=np.bool_)


@inner
def list_flags(flags: Mask, size: int, out: Indices) -> int:
    """Write the indices of the flags that are set among the first ``size``, and return their number."""
    count = 0
    for start in range(0, size, FLAGS):
        bits = flag_bits(flags, start)
        if size - start < FLAGS:
            bits &= (1 << (size - start)) - 1
        while bits:
            out[np.uint64(count)] = start + lowest_bit(bits)
            count += 1
            bits &= bits - 1  # clears the lowest
    return count


@inner
def add_panel(out: Floats, weights: Floats, rows: Floats, start: int, stop: int, squares: Floats) -> None:
    """``out[:, start:stop] += weights @ rows[:, start:stop]``, in whole lanes, for up to DEPTH rows.

    Two lines of ``out`` share each load, and skip the rows for which both have the weight 0. If ``squares`` is
    not empty, each line that changes sets its entry, or adds to it if ``start`` is not 0.
    """
    n_lines, depth = weights.shape
    for line in range(0, n_lines, 2):
        other = min(line + 1, n_lines - 1)  # An odd last line is paired with itself.
        one = out[line]
        two = out[other]
        of_one = weights[line]
        of_two = weights[other]
        used = 0  # a bit for each row
        for at in range(depth):
            used |= int((of_one[at] != 0.0) | (of_two[at] != 0.0)) << at
        if not used:
            continue
        squares_one = repeat(0.0)
        squares_two = repeat(0.0)
        for tile in range(start, stop, LANES):
            sums_one = load(one, tile)
            sums_two = load(two, tile)
            left = used
            while left:
                row = np.uint64(lowest_bit(left))
                left &= left - 1
                entries = load(rows[row], tile)
                sums_one = multiply_add(repeat(of_one[row]), entries, sums_one)
                sums_two = multiply_add(repeat(of_two[row]), entries, sums_two)
            store(one, tile, sums_one)
            store(two, tile, sums_two)
            if squares.size:
                squares_one = multiply_add(sums_one, sums_one, squares_one)
                squares_two = multiply_add(sums_two, sums_two, squares_two)
        if squares.size:
            before_one = squares[line] if start else 0.0
            before_two = squares[other] if start else 0.0
            squares[other] = before_two + total(squares_two)
            squares[line] = before_one + total(squares_one)


@inner
def add_product(out: Floats, weights: Floats, rows: Floats, width: int) -> None:
    """``out[:, :width] += weights @ rows``, in whole lanes."""
    no_squares = rows[0, :0]
    for start in range(0, width, PANEL):
        for first in range(0, weights.shape[1], DEPTH):
            part = weights[:, first : first + DEPTH]
            add_panel(out, part, rows[first:], start, min(start + PANEL, width), no_squares)


@inner
def stream_product(
    out: Floats, weights: Floats, rows: Floats, picks: Indices, width: int, shift: Floats | None
) -> None:
    """``out[:, :width] = weights @ (rows[picks] - shift)``, for rows that come from memory and need no padding.

    Each of four rows has an instruction of its own, from which the processor learns to read ahead.
    """
    last = picks.size - 1
    for start in range(0, width, _STREAM_PANEL):
        stop = min(start + _STREAM_PANEL, width)
        for line in range(len(weights)):
            clear(out[line], start, stop)
        for at in range(0, picks.size, 4):
            a = rows[picks[at]]
            b = rows[picks[min(at + 1, last)]]
            c = rows[picks[min(at + 2, last)]]
            d = rows[picks[min(at + 3, last)]]
            for line in range(len(weights)):
                sums = out[line]
                wa, wb, wc, wd = four_weights(weights[line], at, last)
                if not (wa or wb or wc or wd):
                    continue
                for j in range(np.uint64(start), np.uint64(stop)):
                    if shift is None:
                        sums[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
                    else:
                        s = shift[j]
                        sums[j] += wa * minus(a[j], s) + wb * minus(b[j], s) + wc * minus(c[j], s) + wd * minus(d[j], s)


@inner
def four_weights(weights: Floats, at: int, last: int) -> tuple[float, float, float, float]:
    """Four entries from ``at`` on, with 0 for those beyond ``last``."""
    second = weights[at + 1] if at + 1 <= last else 0.0
    third = weights[at + 2] if at + 2 <= last else 0.0
    fourth = weights[at + 3] if at + 3 <= last else 0.0
    return weights[at], second, third, fourth
