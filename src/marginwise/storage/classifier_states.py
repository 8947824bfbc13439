"""What the classifiers learn in ``fit``. Each entry is made ``of`` an estimator, and can ``restore`` one."""

from typing import TYPE_CHECKING, Annotated, Self

import msgspec
import numpy as np
import pandas as pd

from marginwise.formula.cards import Card
from marginwise.solvers.options import MarginLoss
from marginwise.solvers.tree import Tree
from marginwise.storage.entries import (
    Classes,
    Count,
    Entry,
    Finite,
    Plain,
    Share,
    floats,
    objective,
    require_places,
    require_shape,
    require_size,
)
from marginwise.storage.fit_entries import FitState
from marginwise.storage.formula_entry import FormulaEntry, MarginsEntry, PointsEntry
from marginwise.storage.input_entries import BaselineEntry
from marginwise.storage.measure_entries import PerformanceEntry, measure_columns
from marginwise.storage.result_entries import (
    CertificateEntry,
    EstimateEntry,
    NumberColumn,
    PathEntry,
    Results,
    TextColumn,
    build_results,
    check_results,
    results_of,
)
from marginwise.storage.term_entries import HeaderEntry, LineEntry
from marginwise.support.measure_names import YARDSTICK_MEASURES
from marginwise.tables.headers import header_of, record_header

if TYPE_CHECKING:
    from marginwise import DyadicTreeClassifier, ScorecardClassifier, SparseSVC, SparseSVCCV
    from marginwise.estimators.formula_classifier import FormulaClassifier


class AdaptiveState(FitState, tag="adaptive"):
    class_shares: list[Share]
    performance: PerformanceEntry
    certificate: CertificateEntry | None
    yardstick: Results | None

    @classmethod
    def of(cls, model: "FormulaClassifier") -> Self:
        return cls(
            **cls.fields_of(model),
            class_shares=model.class_shares_.clip(0, 1).tolist(),
            performance=PerformanceEntry.of(model.performance_),
            certificate=None if model.certificate_ is None else CertificateEntry.of(model.certificate_),
            yardstick=None if model.yardstick_ is None else results_of(model.yardstick_.reset_index()),
        )

    def __post_init__(self) -> None:
        n_classes = self.formula.n_classes
        if isinstance(self.formula.link, MarginsEntry) and self.formula.link.calibration is None:
            raise ValueError("`formula.link.calibration` is needed")
        if self.reference.multiclass is None or self.reference.route is None or not n_classes:
            raise ValueError("a classifier needs `formula.classes`, `reference.multiclass` and `reference.route`")
        self.check(["held_out_error"], ["log_loss", "error"])
        require_size("class_shares", self.class_shares, n_classes)
        require_size("performance.confusion", self.performance.confusion, n_classes + 1)
        require_places("performance.curves.place", [curves.place for curves in self.performance.curves], n_classes)
        if self.yardstick is not None:
            check_results("yardstick", self.yardstick, {"model": TextColumn, **measure_columns(YARDSTICK_MEASURES)})

    def restore(self, model: "FormulaClassifier") -> None:
        self.restore_fit(model)
        model.classes_ = model.formula_.classes.copy()
        model.class_shares_ = floats(self.class_shares)
        model.performance_ = self.performance.build()
        model.certificate_ = None if self.certificate is None else self.certificate.build()
        model.yardstick_ = None if self.yardstick is None else build_results(self.yardstick).set_index("model")
        model.multiclass_, model.route_ = str(self.reference.multiclass), str(self.reference.route)


class ScorecardState(Entry, tag="scorecard"):
    fit: AdaptiveState
    # For each row of the card's two tables, its share of the training rows and their rate of positives:
    bands: list[tuple[Share, Share | None]]
    totals: list[tuple[Share, Share | None]]

    @classmethod
    def of(cls, model: "ScorecardClassifier") -> Self:
        bands, totals = (
            [
                (share, None if np.isnan(rate) else rate)
                for share, rate in table[["share", "rate"]].clip(0, 1).values.tolist()
            ]
            for table in (model.table_, model.risks_)
        )
        return cls(AdaptiveState.of(model), bands, totals)

    @property
    def formula(self) -> FormulaEntry:
        return self.fit.formula

    @property
    def baseline(self) -> BaselineEntry | None:
        return self.fit.baseline

    def __post_init__(self) -> None:
        if not isinstance(self.formula.link, PointsEntry):
            raise ValueError("`fit.formula.link` must be of the `type` points")
        card = Card(self.formula.build())
        require_size("bands", self.bands, len(card.band_table()))
        require_size("totals", self.totals, card.listed_totals().size)

    def restore(self, model: "ScorecardClassifier") -> None:
        self.fit.restore(model)
        observed = (np.array(rows, dtype=np.float64).reshape(-1, 2) for rows in (self.bands, self.totals))
        model.table_, model.risks_ = Card(model.formula_).tables_with(*observed)


class LinearState(Entry, tag="linear"):
    formula: FormulaEntry
    alpha: Finite
    objectives: list[Finite]
    gap: Finite

    @classmethod
    def of(cls, model: "SparseSVC | SparseSVCCV") -> "LinearState":
        return LinearState(
            FormulaEntry.of(model.formula_), model.alpha_, np.atleast_1d(model.objective_).tolist(), model.gap_
        )

    def __post_init__(self) -> None:
        if self.formula.margin_rule is None:
            raise ValueError("`formula.margin_rule` is needed")
        found = [[(type(factor), factor.input) for factor in term.factors] for term in self.formula.terms]
        if found != [[(LineEntry, at)] for at in range(len(self.formula.inputs))]:
            raise ValueError("`formula` needs `terms` whose `factors` are one line of each `input`")

    def restore(self, model: "SparseSVC | SparseSVCCV") -> None:
        model.formula_ = self.formula.build()
        model.classes_ = model.formula_.classes.copy()
        record_header(model, model.formula_.header)
        model.alpha_ = self.alpha
        model.objective_ = objective(self.objectives)
        model.gap_ = self.gap


class TunedLinearState(Entry, tag="tuned_linear"):
    fit: LinearState
    error: EstimateEntry
    cost: EstimateEntry
    paths: Annotated[list[PathEntry], msgspec.Meta(min_length=1)]
    candidates: Results
    loss: MarginLoss
    budget: Finite | None

    @classmethod
    def of(cls, model: "SparseSVCCV") -> Self:
        paths = model.path_ if isinstance(model.path_, list) else [model.path_]
        return cls(
            fit=LinearState.of(model),
            error=EstimateEntry.of(model.error_),
            cost=EstimateEntry.of(model.cost_),
            paths=[PathEntry.of(path) for path in paths],
            candidates=results_of(pd.DataFrame(model.cv_results_)),
            loss=model.loss_,
            budget=model.budget_,
        )

    @property
    def formula(self) -> FormulaEntry:
        return self.fit.formula

    def __post_init__(self) -> None:
        check_results("candidates", self.candidates, {"alpha": NumberColumn})
        for at, path in enumerate(self.paths):
            path.check(f"paths[{at}]", len(self.formula.header.names))

    def restore(self, model: "SparseSVCCV") -> None:
        self.fit.restore(model)
        model.error_ = self.error.build()
        model.cost_ = self.cost.build()
        model.loss_, model.budget_ = self.loss, self.budget
        paths = [path.build(len(self.formula.header.names)) for path in self.paths]
        model.path_ = paths[0] if len(paths) == 1 else paths
        model.cv_results_ = {column.name: column.build() for column in self.candidates}


class NodeEntry(Plain):
    axis: int  # -1 at a leaf
    cut: Count
    child: Count
    action: Count
    label: Count


class TreeState(Entry, tag="tree"):
    header: HeaderEntry
    classes: Classes
    bounds: list[list[Finite]]
    depth: Annotated[int, msgspec.Meta(ge=1, le=20)]
    nodes: Annotated[list[NodeEntry], msgspec.Meta(min_length=1)]
    max_leaves: Count
    candidates: Results

    @classmethod
    def of(cls, model: "DyadicTreeClassifier") -> Self:
        tree = model.tree_
        nodes = np.column_stack([tree.axes, tree.cuts, tree.children, tree.actions, tree.labels]).tolist()
        return cls(
            header=HeaderEntry.of(header_of(model)),
            classes=Classes.of(model.classes_),
            bounds=model.bounds_.tolist(),
            depth=int(model.depth_),
            nodes=[NodeEntry(*node) for node in nodes],
            max_leaves=int(model.dimension_),
            candidates=results_of(model.results_),
        )

    def __post_init__(self) -> None:
        require_shape("bounds", self.bounds, 2, len(self.header.names))
        check_results("candidates", self.candidates, {"risk": NumberColumn})
        for at, node in enumerate(self.nodes):
            require_places(f"nodes[{at}].axis", [node.axis], len(self.header.names), -1)
            require_places(f"nodes[{at}].cut", [node.cut], 2**self.depth)
            require_places(f"nodes[{at}].action", [node.action], len(self.classes) + 1)
            require_places(f"nodes[{at}].label", [node.label], len(self.classes))
            # Children come after their parent, so every descent ends.
            require_places(f"nodes[{at}].child", [node.child] if node.axis >= 0 else [], len(self.nodes) - 1, at + 1)

    def restore(self, model: "DyadicTreeClassifier") -> None:
        record_header(model, self.header.build())
        model.classes_ = self.classes.build()
        model.bounds_ = floats(self.bounds)
        model.depth_ = self.depth
        model.tree_ = Tree(*np.array([msgspec.structs.astuple(node) for node in self.nodes]).T)
        model.dimension_ = self.max_leaves
        results = build_results(self.candidates)
        model.results_ = results.set_axis(pd.RangeIndex(1, len(results) + 1, name="max_leaves"))
