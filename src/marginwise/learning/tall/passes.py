"""What a formula's loss is on a block of rows, as sums that add up over the blocks."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from marginwise.learning.data.rows import Examples, Rows
from marginwise.learning.data.tall import TallTable
from marginwise.learning.finish.drafts import ROWS_AT_ONCE, Draft, Sample, sides_of
from marginwise.learning.targets.base import Target
from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Floats, Ints
from marginwise.support.partitions import add
from marginwise.tables.columns import Column
from marginwise.tables.frames import encode

Total = TypeVar("Total")


class Sums(NamedTuple):
    """Over some rows, each times its weight."""

    weight: float
    loss: float
    slopes: Floats  # (1 + terms, outputs)
    sides: Ints  # (2, terms): the rows in which each term is not 0, and not 1


def weighted_expansion(target: Target, scores: Floats, rows: Rows) -> Expansion:
    """Of the sum of the rows' weighted losses, and not of their mean."""
    total = rows.weights.sum()
    value, gradient, curvature, coupling = target.smooth_loss(rows).expand(scores)
    coupling = None if coupling is None else np.sqrt(total) * coupling
    return Expansion(total * value, total * gradient, total * curvature, coupling)


def sums_of(draft: Draft, target: Target, block: Sample) -> tuple[Sums, Floats, Floats]:
    """And each row's gradient and curvature, (outputs, rows)."""
    total, gradients, curvatures = None, [], []
    for start in range(0, len(block.table), ROWS_AT_ONCE):
        table, rows = block.take(slice(start, start + ROWS_AT_ONCE))
        features = draft.features(table)
        expansion = weighted_expansion(target, draft.coefs.T @ features, rows)
        slopes = features @ expansion.gradient.T
        total = add(total, Sums(rows.weights.sum(), expansion.value, slopes, sides_of(features[1:])))
        gradients.append(expansion.gradient)
        curvatures.append(np.broadcast_to(expansion.own_curvature, expansion.gradient.shape))
    assert total is not None
    return total, np.hstack(gradients), np.hstack(curvatures)


def over_all_rows(table: TallTable, columns: list[Column], function: Callable[[Sample], Total], stage: str) -> Total:
    """The sum of a function of each block's encoded ``columns``."""

    def of_block(block: Examples) -> Total:
        return function(Sample(encode(block.frame, columns), block.rows))

    return table.blocks.sum(of_block, stage)
