"""The compiled passes over a binned table. They price and evaluate factors that are never stored as columns."""

from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Codes, Floats, Ints, Singles
from marginwise.support.compiling import compiled


class Shapes(NamedTuple):
    """Factors as functions of a column's bins, with an entry for each factor.

    A factor is 0 below the bin ``start``, and rises as ``slope * (position - origin)`` from there. It is 1 from
    the bin ``top`` to just below ``stop``, and 0 again after that. In the column's last bin it is ``fallback``.
    """

    column: Ints
    start: Ints
    top: Ints
    stop: Ints
    slope: Floats
    origin: Floats
    fallback: Floats


@compiled
def sum_factors(
    codes: Codes,
    starts: Ints,
    positions: Floats,
    shapes: Shapes,
    factors: Ints,
    vectors: Floats,
    power: int,
    out: Floats,
) -> None:
    """``out = (values of the factors) ** power @ vectors``, for a power of 1 or 2. Factors are sorted by column."""
    n_vectors = vectors.shape[1]
    most_bins = 0
    for factor in factors:
        most_bins = max(most_bins, starts[shapes.column[factor] + 1] - starts[shapes.column[factor]])
    width = max(n_vectors, 4)
    histogram = np.empty((most_bins, width))
    # The sums over all lower bins of the histogram, times the position to the power 0, 1 and 2.
    below = np.empty((3, most_bins, n_vectors))
    column, last = -1, 0
    for at in range(factors.size):
        factor = factors[at]
        if shapes.column[factor] != column:
            column = shapes.column[factor]
            last = starts[column + 1] - starts[column] - 1
            for b in range(last + 1):
                for v in range(width):
                    histogram[b, v] = 0.0
            if n_vectors == 1:
                # Rows in one bin would each wait for the last. Four sums in turn do not.
                for row in range(codes.shape[1]):
                    histogram[codes[column, row], row & 3] += vectors[row, 0]
                for b in range(last + 1):
                    histogram[b, 0] += histogram[b, 1] + histogram[b, 2] + histogram[b, 3]
            else:
                for row in range(codes.shape[1]):
                    code = codes[column, row]
                    for v in range(n_vectors):
                        histogram[code, v] += vectors[row, v]
            for v in range(n_vectors):
                plain = linear = square = 0.0
                for b in range(last + 1):
                    below[0, b, v], below[1, b, v], below[2, b, v] = plain, linear, square
                    position = positions[starts[column] + b]
                    plain += histogram[b, v]
                    linear += histogram[b, v] * position
                    square += histogram[b, v] * position * position
        start, top, stop = (
            np.uint64(shapes.start[factor]),
            np.uint64(shapes.top[factor]),
            np.uint64(shapes.stop[factor]),
        )
        slope, origin, fallback = shapes.slope[factor], shapes.origin[factor], shapes.fallback[factor]
        for v in range(n_vectors):
            plain = below[0, top, v] - below[0, start, v]
            linear = below[1, top, v] - below[1, start, v]
            ones = below[0, stop, v] - below[0, top, v]
            if power == 1:
                out[at, v] = slope * (linear - origin * plain) + ones + fallback * histogram[last, v]
            else:
                square = below[2, top, v] - below[2, start, v] - origin * (2 * linear - origin * plain)
                out[at, v] = slope * slope * square + ones + fallback * fallback * histogram[last, v]


@compiled
def evaluate_terms(codes: Codes, starts: Ints, positions: Floats, shapes: Shapes, terms: Ints, out: Singles) -> None:
    """Write the values (terms, rows). ``terms`` is as in `Dictionary`."""
    for at in range(len(terms)):
        for side in range(2):
            if terms[at, side] < 0:
                continue
            factor = terms[at, side] >> 1
            column = shapes.column[factor]
            by_bin = np.empty(starts[column + 1] - starts[column], dtype=np.float32)
            for b in range(by_bin.size):
                value = 0.0
                if b == by_bin.size - 1:
                    value = shapes.fallback[factor]
                elif shapes.start[factor] <= b < shapes.top[factor]:
                    value = shapes.slope[factor] * (positions[starts[column] + b] - shapes.origin[factor])
                elif shapes.top[factor] <= b < shapes.stop[factor]:
                    value = 1.0
                by_bin[b] = 1.0 - value if terms[at, side] & 1 else value
            if side == 0:
                for row in range(codes.shape[1]):
                    out[at, row] = by_bin[codes[column, row]]
            else:
                for row in range(codes.shape[1]):
                    out[at, row] *= by_bin[codes[column, row]]
