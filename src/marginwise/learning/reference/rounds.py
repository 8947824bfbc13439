"""The compiled steps of a path's round: choosing the factors that join, and centring the terms' values."""

import numpy as np

from marginwise.learning.terms.histograms import Shapes
from marginwise.solvers.newton.hessians import Values
from marginwise.support.arrays import Floats, Ints, Mask, Singles
from marginwise.support.compiling import compiled


@compiled
def strongest_of_each_form(
    kkt_ratios: Floats, least: float, slopes: Floats, shapes: Shapes, is_by_output: bool, best: Ints
) -> None:
    """Write the factor with the highest ratio above the ``least`` into ``best``, which starts as -1.

    That has a place for each column, direction of the slope, output, and for ramps and the rest.
    """
    for factor in range(kkt_ratios.size):
        if kkt_ratios[factor] > least:
            steepest = 0
            for output in range(slopes.shape[1]):
                if abs(slopes[factor, output]) > abs(slopes[factor, steepest]):
                    steepest = output
            rises, is_ramp = slopes[factor, steepest] > 0, shapes.top[factor] > shapes.start[factor]
            form = shapes.column[factor], np.int64(rises), steepest * is_by_output, np.int64(is_ramp)
            if best[form] < 0 or kkt_ratios[factor] > kkt_ratios[best[form]]:
                best[form] = factor


@compiled
def centre(values: Values, shares: Singles, is_unknown: Mask, means: Floats, variances: Floats) -> None:
    """Take each term's mean off its values. Where a mean and a variance are unknown, they are written first."""
    for at in range(len(values)):
        if is_unknown[at]:
            mean = square = np.float32(0.0)
            for row in range(shares.size):
                mean += shares[row] * values[at, row]
                square += shares[row] * values[at, row] * values[at, row]
            means[at], variances[at] = mean, max(square - np.float64(mean) ** 2, 0.0)
        own_mean = means[at]
        for row in range(shares.size):
            values[at, row] -= own_mean
