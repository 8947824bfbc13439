"""What the models on a kernel learn in ``fit``."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import msgspec
import numpy as np

from marginwise.storage.decision_entries import MarginRuleEntry
from marginwise.storage.entries import (
    Classes,
    Count,
    Entry,
    Finite,
    Plain,
    Positive,
    floats,
    objective,
    require_places,
    require_shape,
    require_size,
)
from marginwise.storage.term_entries import HeaderEntry
from marginwise.tables.headers import header_of, record_header

if TYPE_CHECKING:
    from marginwise import KernelSVC
    from marginwise.dictionaries import KernelEigenfunctions, KernelSections
    from marginwise.dictionaries.kernels import Kernel


class KernelEntry(Plain):
    kind: Literal["linear", "polynomial", "inhomogeneous", "gaussian", "exponential", "hybrid"]
    degree: Count
    gamma: Positive
    power: Positive

    @classmethod
    def of(cls, kernel: "Kernel") -> Self:
        if callable(kernel.kind):
            raise ValueError("Cannot save a kernel that is a function: a model file holds no code.")
        return cls(kernel.kind, kernel.degree, kernel.gamma, kernel.power)

    def build(self) -> "Kernel":
        from marginwise.dictionaries.kernels import Kernel

        return Kernel(self.kind, self.degree, self.gamma, self.power)


class KernelMachineState(Entry, tag="kernel_machine"):
    header: HeaderEntry
    classes: Classes
    margin_rule: MarginRuleEntry
    kernel: KernelEntry | None  # None if it is precomputed
    support: list[Count]
    support_vectors: list[list[Finite]]
    coefficients: list[list[Finite]]
    intercepts: list[Finite]
    objectives: list[Finite]
    gap: Finite

    @classmethod
    def of(cls, model: "KernelSVC") -> Self:
        return cls(
            header=HeaderEntry.of(header_of(model)),
            classes=Classes.of(model.classes_),
            margin_rule=MarginRuleEntry.of(model.margin_rule_),
            kernel=None if model.kernel_ is None else KernelEntry.of(model.kernel_),
            support=model.support_.tolist(),
            support_vectors=model.support_vectors_.tolist(),
            coefficients=model.dual_coef_.tolist(),
            intercepts=model.intercept_.tolist(),
            objectives=np.atleast_1d(model.objective_).tolist(),
            gap=model.gap_,
        )

    def __post_init__(self) -> None:
        n_scores = self.margin_rule.scheme.build().n_scores
        n_features = len(self.header.names)
        require_size("classes.values", self.classes, len(self.margin_rule.present))
        require_size("intercepts", self.intercepts, n_scores)
        require_shape("coefficients", self.coefficients, n_scores, len(self.support))
        require_shape("support_vectors", self.support_vectors, len(self.support) if self.kernel else 0, n_features)
        if self.kernel is None:
            require_places("support", self.support, n_features)

    def restore(self, model: "KernelSVC") -> None:
        record_header(model, self.header.build())
        model.classes_ = self.classes.build()
        model.margin_rule_ = self.margin_rule.build()
        model.kernel_ = None if self.kernel is None else self.kernel.build()
        model.support_ = np.array(self.support, dtype=np.int64)
        n_columns = 0 if self.kernel is None else len(self.header.names)
        model.support_vectors_ = floats(self.support_vectors, len(self.support_vectors), n_columns)
        model.dual_coef_ = floats(self.coefficients)
        model.intercept_ = floats(self.intercepts)
        model.objective_ = objective(self.objectives)
        model.gap_ = self.gap


class SectionsState(Entry, tag="sections"):
    header: HeaderEntry
    kernel: KernelEntry
    landmark_rows: list[Count]
    landmarks: Annotated[list[list[Finite]], msgspec.Meta(min_length=1)]

    @classmethod
    def of(cls, model: "KernelSections") -> Self:
        header = HeaderEntry.of(header_of(model))
        return cls(header, KernelEntry.of(model.kernel_), model.landmark_rows_.tolist(), model.landmarks_.tolist())

    def __post_init__(self) -> None:
        require_shape("landmarks", self.landmarks, len(self.landmark_rows), len(self.header.names))

    def restore(self, model: "KernelSections") -> None:
        record_header(model, self.header.build())
        model.kernel_ = self.kernel.build()
        model.landmark_rows_ = np.array(self.landmark_rows)
        model.landmarks_ = floats(self.landmarks)


class EigenfunctionsState(Entry, tag="eigenfunctions"):
    sections: SectionsState
    eigenvalues: list[Positive]
    projection: list[list[Finite]]

    @classmethod
    def of(cls, model: "KernelEigenfunctions") -> Self:
        return cls(SectionsState.of(model), model.eigenvalues_.tolist(), model.projection_.tolist())

    def __post_init__(self) -> None:
        require_shape("projection", self.projection, len(self.sections.landmarks), len(self.eigenvalues))

    def restore(self, model: "KernelEigenfunctions") -> None:
        self.sections.restore(model)
        model.eigenvalues_ = floats(self.eigenvalues)
        model.projection_ = floats(self.projection)
