"""What `fit` and `evaluate` are given for each row, read and checked."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from marginwise.estimators.arguments import Arguments
from marginwise.learning.data.rows import Examples, Rows
from marginwise.support.arrays import Labels
from marginwise.support.checks import sample_weights
from marginwise.tables.counts import Observations, WeightKind
from marginwise.tables.headers import Header
from marginwise.tables.subgroups import Subgroups, by_values, read_subgroups, time_values


@dataclass(frozen=True)
class Given:
    """A table of counts has been expanded into its observations."""

    frame: pd.DataFrame
    rows: Rows
    groups: ArrayLike | None
    time: pd.DataFrame | None
    time_column: str | None
    by: pd.DataFrame | None
    observations: Observations

    @classmethod
    def of(cls, frame: pd.DataFrame, y: Labels, arguments: Arguments, weight_kind: WeightKind) -> Self:
        """``frame`` and ``y`` are those of the ``arguments``, once they have been read."""
        _, _, sample_weight, groups, time, by, _ = arguments
        observations = Observations.of(frame, y, sample_weights(sample_weight, len(frame)), weight_kind)
        repeat, weights = observations.repeat, observations.weights
        frame = repeat(frame)
        return cls(
            frame=frame,
            rows=Rows(repeat(y), weights),
            groups=repeat(groups),
            time=time_values(repeat(time), frame),
            time_column=time if isinstance(time, str) else None,
            by=by_values(repeat(by), frame),
            observations=observations,
        )

    @property
    def subgroups(self) -> list[Subgroups]:
        return read_subgroups(self.by, self.rows.weights)

    def examples(self, header: Header) -> Examples:
        return Examples(self.frame, header, self.rows, self.groups, self.time_column, self.time, self.by)
