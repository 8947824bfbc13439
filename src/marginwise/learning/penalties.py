"""Each term's weight in the l1 penalty."""

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary
from marginwise.support.arrays import Floats, Ints


def deviations(variances: Floats, n_rows: float) -> Floats:
    """Standard deviations, raised for a term that few rows have: those rows' labels can agree by chance."""
    return np.sqrt(variances + defaults.VARIANCE_FLOOR_ROWS / n_rows)


def surcharges(dictionary: Dictionary, terms: Ints) -> Floats:
    """The factor on each term's deviation. Among many alternatives, the best looks good by chance."""
    is_product = terms[:, 1] != NONE
    log_ways = dictionary.log_ways_of(terms)
    factors = 1 + defaults.PER_LOG_CHOICE * log_ways + defaults.PRODUCT_SURCHARGE * is_product
    return np.where(dictionary.are_unpenalized(terms), defaults.KEPT_PENALTY, factors)
