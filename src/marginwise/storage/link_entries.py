"""The entries for what a formula's scores mean."""

from itertools import pairwise
from typing import Annotated, Self, TypeAlias

import msgspec

from marginwise.formula import Hazards, Identity, Link, Log, Logit, Margins, NumericLink, Ordinal, Points, Softmax
from marginwise.formula.intervals import N_COVERAGES, Intervals
from marginwise.storage.decision_entries import CalibrationEntry, SchemeEntry
from marginwise.storage.entries import (
    Entry,
    Finite,
    Number,
    Positive,
    Share,
    floats,
    numbers,
    require_shape,
    require_size,
)

#: The place of one of two classes.
Side: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=1)]


class LogitEntry(Entry, tag="logit"):
    positive: Side

    def build(self) -> Link:
        return Logit(self.positive)


class PointsEntry(Entry, tag="points"):
    positive: Side
    intercept: Finite
    slope: Finite

    def build(self) -> Link:
        return Points(self.positive, self.intercept, self.slope)


def _check_order(order: list[int]) -> None:
    if sorted(order) != list(range(len(order))):
        raise ValueError("`order` must have the place of each class once")


class SoftmaxEntry(Entry, tag="softmax"):
    order: list[int] | None

    def __post_init__(self) -> None:
        _check_order(self.order or [])

    def build(self) -> Link:
        return Softmax(None if self.order is None else tuple(self.order))


class OrdinalEntry(Entry, tag="ordinal"):
    order: Annotated[list[int], msgspec.Meta(min_length=3)]
    thresholds: list[Finite]

    def __post_init__(self) -> None:
        _check_order(self.order)
        require_size("thresholds", self.thresholds, len(self.order) - 1)
        if any(later <= earlier for earlier, later in pairwise(self.thresholds)):
            raise ValueError("`thresholds` must rise")

    def build(self) -> Link:
        return Ordinal(tuple(self.order), tuple(self.thresholds))


class MarginsEntry(Entry, tag="margins"):
    scheme: SchemeEntry
    calibration: CalibrationEntry | None

    def __post_init__(self) -> None:
        if self.calibration is not None:
            require_size("calibration.slopes", self.calibration.slopes, 2)
            require_size("calibration.biases", self.calibration.biases, len(self.scheme.costs.matrix))

    def build(self) -> Link:
        return Margins(self.scheme.build(), None if self.calibration is None else self.calibration.build())


class NumericLinkEntry(Entry):
    """What the links for a number share."""

    target: str
    statistic: str
    is_never_negative: bool
    # Of the intervals:
    cuts: list[Finite]
    lower: list[list[Number]]
    upper: list[list[Number]]
    power: Share

    @classmethod
    def of(cls, link: NumericLink, *own: str | None) -> Self:
        """With the fields that a subclass adds."""
        if link.intervals is None:
            raise ValueError("Cannot save a formula for a number that has no intervals.")
        cuts = link.intervals.cuts.tolist()
        lower, upper = ([numbers(band) for band in ends] for ends in (link.intervals.lower, link.intervals.upper))
        return cls(
            link.target, link.statistic, bool(link.is_never_negative), cuts, lower, upper, link.intervals.power, *own
        )

    def __post_init__(self) -> None:
        if self.cuts != sorted(self.cuts):
            raise ValueError("`cuts` must rise")
        require_shape("lower", self.lower, len(self.cuts) + 1, N_COVERAGES)
        require_shape("upper", self.upper, len(self.cuts) + 1, N_COVERAGES)
        if self.power and not self.is_never_negative:
            raise ValueError("`power` must be 0 unless the target `is_never_negative`")

    def _intervals(self) -> Intervals:
        return Intervals(floats(self.cuts), floats(self.lower), floats(self.upper), self.power)


class IdentityEntry(NumericLinkEntry, tag="identity"):
    def build(self) -> Link:
        return Identity(self.target, self.statistic, self._intervals(), self.is_never_negative)


class LogEntry(NumericLinkEntry, tag="log"):
    exposure: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.is_never_negative:
            raise ValueError("`is_never_negative` must hold for a link of the `type` log")

    def build(self) -> Link:
        return Log(self.target, self.statistic, self._intervals(), exposure=self.exposure)


class HazardsEntry(Entry, tag="hazards"):
    target: str
    duration: str
    horizon: Positive
    times: list[Positive]
    survival: list[Annotated[float, msgspec.Meta(gt=0, le=1)]]
    per_point: Positive | None

    @classmethod
    def of(cls, link: Hazards) -> Self:
        return cls(link.target, link.duration, link.horizon, list(link.times), list(link.survival), link.per_point)

    def __post_init__(self) -> None:
        require_size("survival", self.survival, len(self.times))
        if any(later <= earlier for earlier, later in pairwise(self.times)):
            raise ValueError("`times` must rise")
        if self.survival != sorted(self.survival, reverse=True):
            raise ValueError("`survival` must not rise")
        if self.horizon not in self.times:
            raise ValueError("`horizon` must be one of the `times`")

    def build(self) -> Link:
        return Hazards(
            self.target,
            duration=self.duration,
            horizon=self.horizon,
            times=tuple(self.times),
            survival=tuple(self.survival),
            per_point=self.per_point,
        )


LinkEntry: TypeAlias = (
    IdentityEntry | LogEntry | HazardsEntry | LogitEntry | PointsEntry | SoftmaxEntry | OrdinalEntry | MarginsEntry
)


def link_entry(link: Link) -> LinkEntry:
    if isinstance(link, Identity):
        return IdentityEntry.of(link)
    if isinstance(link, Log):
        return LogEntry.of(link, link.exposure)
    if isinstance(link, Hazards):
        return HazardsEntry.of(link)
    if isinstance(link, Margins):
        calibration = None if link.calibration is None else CalibrationEntry.of(link.calibration)
        return MarginsEntry(SchemeEntry.of(link.scheme), calibration)
    if isinstance(link, Points):
        return PointsEntry(link.positive, link.intercept, link.slope)
    if isinstance(link, Ordinal):
        return OrdinalEntry(list(link.order), list(link.thresholds))
    if isinstance(link, Softmax):
        return SoftmaxEntry(None if link.order is None else list(link.order))
    return LogitEntry(link.positive)
