"""The entries for the log of revisions, and for the adjusted effects behind the intervals of contrasts."""

from typing import Annotated, Self

import msgspec
import numpy as np

from marginwise.formula.contrasts import AdjustedEffect
from marginwise.formula.revisions import Revision
from marginwise.storage.entries import (
    Count,
    Finite,
    Matrix,
    Number,
    Positive,
    Share,
    floats,
    require_places,
    require_shape,
)
from marginwise.storage.formula_entry import FormulaEntry
from marginwise.storage.records import Record, derived
from marginwise.storage.result_entries import EstimateEntry


@derived(Revision)
class RevisionEntry(Record):
    loss: Finite | None
    loss_change: EstimateEntry | None
    flipped: Share | None


class AdjustedEffectEntry(Record):
    input: Count
    values: Annotated[list[Number], msgspec.Meta(min_length=1)]
    basis: Matrix
    coefs: Annotated[Matrix, msgspec.Meta(min_length=1)] = msgspec.field(name="coefficients")
    covariance: Matrix
    critical_value: Positive
    is_kept: bool

    @classmethod
    def of(cls, source: tuple[int, AdjustedEffect]) -> Self:
        return cls.mirroring(source[1], input=source[0])

    def check(self, field: str, formula: FormulaEntry) -> None:
        size, values = len(self.coefs) * len(formula.intercepts), floats(self.values)
        require_places(f"{field}.input", [self.input], len(formula.inputs))
        require_shape(f"{field}.basis", self.basis, values.size, len(self.coefs))
        require_shape(f"{field}.coefficients", self.coefs, None, len(formula.intercepts))
        require_shape(f"{field}.covariance", self.covariance, size, size)
        known = values[:-1] if np.isnan(values[-1]) else values
        if not (known.size and np.isfinite(known).all() and (np.diff(known) > 0).all()):
            raise ValueError(f"`{field}.values` must rise")

    def build(self) -> AdjustedEffect:
        return AdjustedEffect(**self.attributes("input"))
