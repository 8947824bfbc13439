"""The entries for costs, rules and calibrations."""

from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.decisions.schemes import MarginRule, Scheme, SchemeKind
from marginwise.storage.entries import Finite, Number, Plain, floats, number, require_shape, require_size


class CostsEntry(Plain):
    matrix: Annotated[list[list[Finite]], msgspec.Meta(min_length=2)]
    reject: list[Finite] | None

    @classmethod
    def of(cls, costs: Costs) -> Self:
        return cls(costs.matrix.tolist(), None if costs.reject is None else costs.reject.tolist())

    def __post_init__(self) -> None:
        require_shape("matrix", self.matrix, None, len(self.matrix))
        if self.reject is not None:
            require_size("reject", self.reject, len(self.matrix))

    def build(self) -> Costs:
        return Costs(floats(self.matrix), None if self.reject is None else floats(self.reject))


class RuleEntry(Plain):
    costs: CostsEntry
    threshold: Number
    doubt: Literal["cost", "error"]
    is_operating_point: bool

    @classmethod
    def of(cls, rule: Rule) -> Self:
        return cls(CostsEntry.of(rule.costs), number(rule.threshold), rule.doubt_is, rule.is_operating_point)

    def __post_init__(self) -> None:
        if self.is_operating_point and len(self.costs.matrix) != 2:
            raise ValueError("`is_operating_point` needs two classes")

    def build(self) -> Rule:
        return Rule(self.costs.build(), float(self.threshold), self.doubt, self.is_operating_point)


class SchemeEntry(Plain):
    kind: SchemeKind
    costs: CostsEntry

    @classmethod
    def of(cls, scheme: Scheme) -> Self:
        return cls(scheme.kind, CostsEntry.of(scheme.costs))

    def __post_init__(self) -> None:
        if self.kind == "binary" and len(self.costs.matrix) != 2:
            raise ValueError("`kind` is binary, but there are more than two classes")

    def build(self) -> Scheme:
        return Scheme(self.kind, self.costs.build())


class MarginRuleEntry(Plain):
    scheme: SchemeEntry
    present: list[bool]
    scale: Finite  # below 0 where the score speaks for the first class
    shift: Finite

    @classmethod
    def of(cls, rule: MarginRule) -> Self:
        return cls(SchemeEntry.of(rule.scheme), rule.present.tolist(), rule.scale, rule.shift)

    def __post_init__(self) -> None:
        require_size("present", self.present, len(self.scheme.costs.matrix))
        if not self.scale:
            raise ValueError("`scale` must not be 0")
        if not any(self.present):
            raise ValueError("`present` must hold for at least one class")

    def build(self) -> MarginRule:
        return MarginRule(self.scheme.build(), np.array(self.present), self.scale, self.shift)


class CalibrationEntry(Plain):
    slopes: Annotated[list[Finite], msgspec.Meta(min_length=1, max_length=2)]
    biases: list[Finite]

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        return cls(calibration.slopes.tolist(), calibration.biases.tolist())

    def build(self) -> Calibration:
        return Calibration(floats(self.slopes), floats(self.biases))
