"""The entries for what a fit reports: estimates, certificates, tables and paths."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from marginwise.storage.entries import (
    Count,
    Entry,
    Finite,
    Number,
    Plain,
    Positive,
    Share,
    floats,
    number,
    numbers,
    require_places,
    require_size,
)

if TYPE_CHECKING:  # They are imported where they are built, since predicting needs none of them.
    from marginwise.decisions.certification import Certificate
    from marginwise.metrics.estimates import Estimate
    from marginwise.solvers.simplex.path import HingePath


class EstimateEntry(Plain):
    value: Number
    low: Number
    high: Number

    @classmethod
    def of(cls, estimate: "Estimate") -> Self:
        return cls(number(estimate.value), number(estimate.low), number(estimate.high))

    def build(self) -> "Estimate":
        from marginwise.metrics.estimates import Estimate

        return Estimate(float(self.value), float(self.low), float(self.high))


class CertificateEntry(Plain):
    certified: bool
    max_error: Share
    confidence: Share
    threshold: Number
    n_rows: Count
    n_accepted: Count
    n_errors: Count
    message: str

    @classmethod
    def of(cls, certificate: "Certificate") -> Self:
        shares = {"max_error": float(certificate.max_error), "confidence": float(certificate.confidence)}
        return cls(**{**asdict(certificate), **shares, "threshold": number(certificate.threshold)})

    def build(self) -> "Certificate":
        from marginwise.decisions.certification import Certificate

        return Certificate(**{**msgspec.structs.asdict(self), "threshold": float(self.threshold)})


class NumberColumn(Entry, tag="number"):
    name: str
    values: list[Number]

    def build(self) -> np.ndarray:
        return floats(self.values)


class CountColumn(Entry, tag="count"):
    name: str
    values: list[Count]

    def build(self) -> np.ndarray:
        return np.array(self.values, dtype=np.int64)


class FlagColumn(Entry, tag="flag"):
    name: str
    values: list[bool]

    def build(self) -> np.ndarray:
        return np.array(self.values, dtype=np.bool_)


class TextColumn(Entry, tag="text"):
    name: str
    values: list[str]

    def build(self) -> np.ndarray:
        return np.array(self.values, dtype=object)


#: A table of results, by columns.
Results: TypeAlias = list[NumberColumn | CountColumn | FlagColumn | TextColumn]


def results_of(frame: pd.DataFrame) -> Results:
    columns: Results = []
    for name, values in frame.items():
        if values.dtype.kind == "f":
            columns.append(NumberColumn(str(name), numbers(values)))
        else:
            kind = {"i": CountColumn, "b": FlagColumn}.get(values.dtype.kind, TextColumn)
            columns.append(kind(str(name), values.tolist()))
    return columns


def check_results(field: str, columns: Results, needed: dict[str, type[Entry]]) -> None:
    found = {column.name: type(column) for column in columns}
    for name, kind in needed.items():
        if found.get(name) is not kind:
            raise ValueError(
                f"`{field}` needs a column with the `name` {name!r} and the `type` {kind.__struct_config__.tag}"
            )
    for at, column in enumerate(columns):
        require_size(f"{field}[{at}].values", column.values, len(columns[0].values))


def build_results(columns: Results) -> pd.DataFrame:
    frame = pd.DataFrame({at: column.build() for at, column in enumerate(columns)})
    return frame.set_axis([column.name for column in columns], axis=1)


class PathPoint(Plain):
    alpha: Finite
    loss: Finite
    budget: Finite
    bound: Finite
    intercepts: list[Finite]
    places: list[Count]  # of the nonzero coefficients, counted over one output after another
    coefficients: list[Finite]

    def __post_init__(self) -> None:
        require_size("coefficients", self.coefficients, len(self.places))


class PathEntry(Plain):
    """Without its duals, which have an entry for each training row."""

    kind: Literal["exact", "alphas", "budgets"]
    points: Annotated[list[PathPoint], msgspec.Meta(min_length=1)]
    work: dict[str, Count]
    max_gap: Positive

    @classmethod
    def of(cls, path: "HingePath") -> Self:
        points = []
        starts = path.coefs.indptr
        for at, intercepts in enumerate(path.intercepts.reshape(len(path), -1).tolist()):
            own = slice(starts[at], starts[at + 1])
            point = PathPoint(
                alpha=float(path.alphas[at]),
                loss=float(path.losses[at]),
                budget=float(path.budgets[at]),
                bound=float(path.bounds[at]),
                intercepts=intercepts,
                places=path.coefs.indices[own].tolist(),
                coefficients=path.coefs.data[own].tolist(),
            )
            points.append(point)
        return cls(path.kind, points, {name: int(count) for name, count in path.work.items()}, path.max_gap)

    def check(self, field: str, n_features: int) -> None:
        n_outputs = max(len(self.points[0].intercepts), 1)
        for at, point in enumerate(self.points):
            require_size(f"{field}.points[{at}].intercepts", point.intercepts, n_outputs)
            require_places(f"{field}.points[{at}].places", point.places, n_outputs * n_features)
            if not abs(point.loss + point.alpha * point.budget - point.bound) <= self.max_gap:
                raise ValueError(f"`{field}.points[{at}].bound` does not certify the `loss`, `alpha` and `budget`")

    def build(self, n_features: int) -> "HingePath":
        from scipy import sparse

        from marginwise.solvers.simplex.path import HingePath

        points = self.points
        n_outputs = len(self.points[0].intercepts)
        values = floats([value for point in points for value in point.coefficients])
        places = np.array([place for point in points for place in point.places], dtype=np.int64)
        starts = np.cumsum([0, *(len(point.places) for point in points)])
        coefs = sparse.csr_array((values, places, starts), shape=(len(points), n_outputs * n_features))
        intercepts = floats([point.intercepts for point in points])
        alphas, losses, budgets, bounds = floats([(one.alpha, one.loss, one.budget, one.bound) for one in points]).T
        intercepts = intercepts[:, 0] if n_outputs == 1 else intercepts
        figures = alphas, losses, budgets, bounds
        return HingePath(self.kind, *figures, coefs, intercepts, n_outputs, self.work, max_gap=self.max_gap)
