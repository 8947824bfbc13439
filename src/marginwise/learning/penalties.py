"""Each term's weight in the l1 penalty."""

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary
from marginwise.support.arrays import Floats, Ints, Mask


def deviations(variances: Floats, n_rows: float) -> Floats:
    """Standard deviations, raised for a term that few rows have: those rows' labels can agree by chance."""
    return np.sqrt(variances + defaults.VARIANCE_FLOOR_ROWS / n_rows)


def _surcharges(log_ways: Floats, is_product: Mask | bool, is_unpenalized: Mask) -> Floats:
    factors = 1 + defaults.PER_LOG_CHOICE * log_ways + defaults.PRODUCT_SURCHARGE * is_product
    return np.where(is_unpenalized, defaults.KEPT_PENALTY, factors)


def surcharges(dictionary: Dictionary, terms: Ints) -> Floats:
    """The factor on each term's deviation. Among many alternatives, the best looks good by chance."""
    return _surcharges(dictionary.log_ways_of(terms), terms[:, 1] != NONE, dictionary.are_unpenalized(terms))


def single_surcharges(dictionary: Dictionary) -> Floats:
    """The same for every factor as a term of its own."""
    return _surcharges(dictionary.log_ways, False, dictionary.is_unpenalized)
