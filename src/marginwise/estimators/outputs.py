"""A formula's outputs for labelled rows, wherever they are. Of a table in partitions, only those are gathered."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.estimators.arguments import Arguments
from marginwise.estimators.partitioned import (
    as_arguments,
    as_examples,
    in_partitions,
    is_partitioned,
    naming_the_partition,
)
from marginwise.formula import Formula
from marginwise.learning.data.rows import Examples
from marginwise.support.arrays import Floats
from marginwise.support.sampling import lots
from marginwise.support.warning import warn_caller
from marginwise.tables.frames import encode
from marginwise.tables.surprises import surprise_note, surprises

#: Ranks and intervals need their rows at once. Beyond so many outputs, the measures get a random sample of the rows.
MOST_OUTPUTS = 4_000_000
#: A row's lot is drawn from its place in its partition, and the partition's place shifted by so many bits.
_PLACE_BITS = 40


class Outputs(NamedTuple):
    values: Floats  # (rows, kinds)
    arguments: Arguments  # for the same rows


@dataclass(frozen=True)
class _Gathered:
    """A row stays while its lot is below a limit, which is halved whenever too many stay."""

    parts: list[Examples]  # whose frames hold the outputs
    n_rows: int
    unseen: Counter[str]
    limit: float = 1.0

    def _below(self, limit: float) -> list[Examples]:
        if limit == self.limit:
            return self.parts
        return [part.take(np.flatnonzero(lots(part.places) < limit)) for part in self.parts]

    def __add__(self, other: "_Gathered") -> "_Gathered":
        limit = min(self.limit, other.limit)
        parts = self._below(limit) + other._below(limit)
        total = _Gathered(parts, self.n_rows + other.n_rows, self.unseen + other.unseen, limit)
        while sum(part.frame.size for part in total.parts) > MOST_OUTPUTS:
            total = replace(total, parts=total._below(total.limit / 2), limit=total.limit / 2)
        return total


def _gathered(formula: Formula, arguments: Arguments, compute: Callable[[Floats], Floats]) -> Outputs:
    def of_block(block: Arguments) -> tuple[Examples, Counter[str]]:
        if isinstance(block.exposure, str) and block.exposure in getattr(block.X, "columns", ()):
            block = block._replace(exposure=block.X[block.exposure])  # type: ignore[index]
        block = block._replace(X=formula.header.match(block.X, formula.input_names))
        examples = as_examples(block)
        table = encode(examples.frame, formula.inputs)
        outputs = replace(examples, frame=pd.DataFrame(compute(table)), time_column=None)
        return outputs, Counter(surprises(table, formula.inputs))

    def of_partition(at: int, blocks: Iterable[Arguments]) -> Iterator[_Gathered]:
        start = at << _PLACE_BITS
        for outputs, unseen in naming_the_partition(at, blocks, of_block):
            size = len(outputs.frame)
            yield _Gathered([outputs.numbered(np.arange(start, start + size))], size, unseen)
            start += size

    total = in_partitions(arguments, -1).through(of_partition).sum(lambda own: own, "Evaluating the model")
    examples = Examples.concat(total.parts)
    if total.unseen:
        warn_caller(surprise_note(total.unseen))
    if total.limit < 1:
        warn_caller(f"The metrics are computed on a random sample of {len(examples.frame):,} of {total.n_rows:,} rows.")
    no_columns = replace(examples, frame=pd.DataFrame(index=range(len(examples.frame))))
    return Outputs(examples.frame.to_numpy(), as_arguments(no_columns))


def outputs_of(formula: Formula, arguments: Arguments, compute: Callable[[Floats], Floats]) -> Outputs:
    """``compute`` takes the encoded table of the formula's inputs.

    The new X has the columns that the other arguments may name, and that show what weights are, or else none.
    """
    if is_partitioned(arguments.X):
        return _gathered(formula, arguments, compute)
    arguments.require_aligned()
    values = compute(formula.read(arguments.X))
    uses = arguments.sample_weight, arguments.time, arguments.by, arguments.exposure
    if any(use is not None for use in uses):
        return Outputs(values, arguments._replace(X=formula.header.match(arguments.X, formula.input_names)))
    return Outputs(values, arguments._replace(X=pd.DataFrame(index=range(len(values)))))
