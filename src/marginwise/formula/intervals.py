"""Prediction intervals from the residuals of held-out rows: cross-conformal, in bands of the prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marginwise.support.arrays import Floats, read_only, trial_count
from marginwise.support.checks import require_share
from marginwise.support.warning import warn_caller
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.rounding import roundest_numbers

#: The ends are kept for each whole per cent of coverage.
N_COVERAGES = 99
#: A band has about this many rows at least, and there are at most so many bands.
_BAND_ROWS, _MOST_BANDS = 400, 10
#: With fewer, the ends at the highest coverage would be infinite.
_LEAST_BAND_ROWS = 200
#: The ends are rounded outwards to this many digits of the residuals' size, so that none is a row's own.
_DIGITS = 3
#: The most extreme may move outwards by this share of their size.
_EXTREME_PLAY = 0.1


def _cuts(predictions: Floats, weights: Floats) -> Floats:
    """Near equal steps of the quantiles. Ties may leave a band few rows, and it then joins its neighbour."""
    n_rows = trial_count(weights)
    n_bands = int(np.clip(n_rows // _BAND_ROWS, 1, _MOST_BANDS))
    levels = np.arange(1, n_bands) / n_bands
    cuts, n_in_bands = [], 0.0
    for cut in np.quantile(predictions, levels, weights=weights, method="inverted_cdf"):
        n_up_to_cut = n_rows * np.average(predictions <= cut, weights=weights)
        if min(n_up_to_cut - n_in_bands, n_rows - n_up_to_cut) >= _LEAST_BAND_ROWS:
            # Halfway to the next prediction, rounding cannot move a tie to the other side.
            cuts.append((cut + predictions[predictions > cut].min()) / 2)
            n_in_bands = n_up_to_cut
    return np.array(cuts)


def _upper_ends(held_out: Floats, fitted: Floats, weights: Floats) -> Floats:
    """For each coverage, what a new residual exceeds with at most half of the chance that is left.

    Where targets are tied, the ``fitted`` residuals show the very values that new rows will have, which those of the
    folds' formulas may miss by a hair. Otherwise the held-out ones are the larger.
    """
    wanted = (1 + np.arange(1, N_COVERAGES + 1) / 100) / 2
    levels = (wanted * (1 + 1 / trial_count(weights)) - 1e-9).clip(max=1.0)
    ends = np.max([np.quantile(own, levels, weights=weights, method="inverted_cdf") for own in (held_out, fitted)], 0)
    step = 10.0 ** (np.floor(np.log10(np.abs(held_out).mean() + 1e-300)) + 1 - _DIGITS)
    ends = np.ceil(ends / step + 1e-6) * step
    # An end beyond which few rows lie is one of those rows' own, and is rounded further.
    is_extreme = ends > np.sort(held_out)[-LEAST_ROWS:][0] + step
    ends[is_extreme] = roundest_numbers(ends, ends + _EXTREME_PLAY * np.abs(ends), ends)[is_extreme]
    is_known = wanted * (1 + 1 / weights.size) <= 1 + 1e-9
    return np.where(is_known, np.maximum.accumulate(ends), np.inf)


def _power(predictions: Floats, residuals: Floats, weights: Floats) -> float:
    """The power of a positive prediction with which its residual grows: about 1/2 for counts, and 1 for prices."""
    logs = np.log(predictions)
    logs -= np.average(logs, weights=weights)
    powers = np.arange(5) / 4
    # These are the likelihoods of Laplace's law, whose other factor is the same for all, since the logs are centred.
    return float(powers[np.argmin([weights @ (np.abs(residuals) * np.exp(-power * logs)) for power in powers])])


@dataclass(frozen=True)
class Intervals:
    """What to add to a prediction for the two ends of its interval, in units of the prediction to some ``power``."""

    cuts: Floats  # the largest prediction in each band but the last
    lower: Floats  # (bands, coverages)
    upper: Floats
    power: float = 0.0

    @classmethod
    def of(cls, held_out: Floats, fitted: Floats, targets: Floats, weights: Floats, *, are_relative: bool) -> Self:
        """From each row's prediction by a formula without it, and by the final one.

        If the errors ``are_relative``, they may grow with the prediction within a band too.
        """
        power = _power(held_out, targets - held_out, weights) if are_relative else 0.0
        residuals = np.array([(targets - own) / own**power for own in (held_out, fitted)])
        cuts = _cuts(fitted, weights)
        members = [cuts.searchsorted(fitted) == band for band in range(cuts.size + 1)]
        lower = [-_upper_ends(-residuals[0, rows], -residuals[1, rows], weights[rows]) for rows in members]
        upper = [_upper_ends(residuals[0, rows], residuals[1, rows], weights[rows]) for rows in members]
        return cls(read_only(cuts), read_only(np.array(lower)), read_only(np.array(upper)), power)

    def place_of(self, coverage: float) -> int:
        """Among the coverages that are kept. One between two whole per cents gets the larger."""
        require_share("coverage", coverage)
        at = max(int(np.ceil(100 * coverage - 1e-9)) - 1, 0)
        if at >= N_COVERAGES:
            raise ValueError(f"coverage can be at most {N_COVERAGES / 100}; got {coverage!r}.")
        return at

    def around(self, predictions: Floats, coverage: float) -> Floats:
        """(rows, 2)."""
        at = self.place_of(coverage)
        if np.isinf(self.upper[:, at]).any():
            n_needed = int(np.ceil(2 / (1 - (at + 1) / 100) - 1 - 1e-9))
            message = f"The intervals are infinite: a coverage of {at + 1}% needs at least {n_needed} held-out rows."
            warn_caller(message)
        bands, units = self.cuts.searchsorted(predictions), predictions[:, None] ** self.power
        return predictions[:, None] + units * np.column_stack([self.lower[bands, at], self.upper[bands, at]])
