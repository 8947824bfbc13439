"""What a path learns of the columns from its own rows, before any fit. It is small, and serves the whole path."""

from typing import NamedTuple

import numpy as np

from marginwise.learning.codes import columns_of_codes
from marginwise.learning.dictionary import Dictionary
from marginwise.learning.level_sets import RateGrouping, rate_groupings
from marginwise.learning.responses import AnyScheme, responses
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import effective_count


class Rows(NamedTuple):
    """The training rows. A fold is the same rows with other weights."""

    labels: Labels
    weights: Floats
    blocks: Ints

    def in_use(self, dictionary: Dictionary) -> tuple[Dictionary, "Rows"]:
        """Just the rows of positive weight, with weights that add up to the number of rows that they stand for."""
        used = np.flatnonzero(self.weights > 0)
        counts = self.weights[used] * (effective_count(self.weights) / self.weights.sum())
        on_used = dictionary if used.size == self.weights.size else dictionary.take(used)
        return on_used, Rows(self.labels[used], counts, self.blocks[used])


class Preparation(NamedTuple):
    rate_groupings: list[RateGrouping]
    has_codes: Mask  # for each column


def prepare(dictionary: Dictionary, scheme: AnyScheme, rows: Rows) -> Preparation:
    dictionary, (labels, counts, blocks) = rows.in_use(dictionary)
    targets = responses(scheme, labels, counts)
    groupings = rate_groupings(dictionary, targets, counts, blocks)
    return Preparation(groupings, columns_of_codes(dictionary, targets, counts))
