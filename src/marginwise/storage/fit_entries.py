"""What the estimators that learn a short formula keep of their fits."""

from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from msgspec import field

from marginwise.decisions.schemes import SchemeKind
from marginwise.formula.cards import Card
from marginwise.storage.entries import Count, Finite, Number, Share, numbers, require_places, require_size
from marginwise.storage.formula_entry import FormulaEntry
from marginwise.storage.input_entries import BaselineEntry, SpreadEntry
from marginwise.storage.link_entries import HazardsEntry, MarginsEntry, NumericLinkEntry, PointsEntry
from marginwise.storage.records import Fitted, State
from marginwise.storage.result_entries import (
    CertificateEntry,
    PerformanceEntry,
    RegressionPerformanceEntry,
    SurvivalPerformanceEntry,
)
from marginwise.storage.revision_entries import AdjustedEffectEntry, RevisionEntry
from marginwise.storage.table_entries import (
    CountColumn,
    FlagColumn,
    Needed,
    NumberColumn,
    Results,
    TextColumn,
    build_results,
    check_results,
    measure_columns,
    number_columns,
)
from marginwise.support.measure_names import YARDSTICK_MEASURES
from marginwise.tables.headers import record_header

if TYPE_CHECKING:
    from marginwise import AdaptiveSurvival, ScorecardClassifier
    from marginwise.estimators.formula_classifier import FormulaClassifier
    from marginwise.estimators.formula_estimator import FormulaEstimator

_SIZE_COLUMNS: Needed = {
    **dict.fromkeys(["n_terms", "n_features"], CountColumn),
    "standard_error": NumberColumn,
    "chosen": FlagColumn,
}
_OF_CLASSIFIERS = ("multiclass", "route")


class ReferenceEntry(Fitted):
    dictionary: Literal["linear", "additive", "pairwise"]
    multiclass: Literal[SchemeKind, "ordinal"] | None  # of a classifier
    route: Literal["calibrated", "trained"] | None
    alpha: Finite
    gap: Finite
    cv_results: Results = field(name="candidates")
    path: Results  # the alphas, and then the strongest terms' coefficients

    @classmethod
    def of(cls, source: "FormulaEstimator") -> Self:
        path = source.coef_path_.reset_index(names="alpha", allow_duplicates=True)
        return cls.mirroring(source, path=path, **{name: getattr(source, f"{name}_", None) for name in _OF_CLASSIFIERS})

    def __post_init__(self) -> None:
        check_results("path", self.path[:1], number_columns("alpha"))
        check_results("path", self.path, number_columns(*(column.name for column in self.path)))

    def restore(self, model: "FormulaEstimator") -> None:
        self.copy_to(model, "path", *(_OF_CLASSIFIERS if self.route is None else ()))
        path = build_results(self.path)
        model.coef_path_ = path.iloc[:, 1:].set_axis(pd.Index(path.iloc[:, 0]))


class FitState(State):
    """What they share. The state for a kind of target adds its ``performance``."""

    formula: FormulaEntry
    fold_shares: list[Share]  # one for each of its inputs
    left_out: dict[str, str]
    notes: list[str]
    frontier: Results | None
    reference: ReferenceEntry
    baseline: BaselineEntry | None
    spreads: list[SpreadEntry]
    n_samples: Count | None
    revisions: list[RevisionEntry]
    adjusted_effects: list[AdjustedEffectEntry]

    @classmethod
    def of(cls, source: Any, **given: Any) -> Self:
        names = source.selected_features_
        spreads = [(names.index(name), spread) for name, spread in source.spreads_.items()]
        effects = [(names.index(name), effect) for name, effect in source.adjusted_effects_.items()]
        shares = source.stability_[names]
        return cls.mirroring(source, fold_shares=shares, spreads=spreads, adjusted_effects=effects, **given)

    def check(self, of_candidates: Sequence[str], of_sizes: Sequence[str]) -> None:
        """With the names of the measures that its two tables must have."""
        require_size("fold_shares", self.fold_shares, len(self.formula.inputs))
        texts = ["dictionary", *(() if self.reference.route is None else _OF_CLASSIFIERS)]
        needed = dict.fromkeys(texts, TextColumn) | number_columns("alpha", "criterion", *of_candidates) | _SIZE_COLUMNS
        check_results("reference.candidates", self.reference.cv_results, needed)
        check_results("frontier", self.frontier, _SIZE_COLUMNS | number_columns(*of_sizes))
        if self.baseline is not None:
            self.baseline.check(self.formula)
        for at, spread in enumerate(self.spreads):
            spread.check(f"spreads[{at}]", self.formula)
        for at, effect in enumerate(self.adjusted_effects):
            effect.check(f"adjusted_effects[{at}]", self.formula)

    def restore(self, model: Any) -> None:
        self.copy_to(model, "fold_shares", "spreads", "adjusted_effects")
        formula = model.formula_
        record_header(model, formula.header)
        shares = pd.Series(self.fold_shares, formula.input_names, dtype=float, name="fold_share")
        model.stability_ = shares[formula.importances.index]
        model.spreads_ = {formula.input_names[spread.input]: spread.build() for spread in self.spreads}
        model.adjusted_effects_ = {formula.input_names[own.input]: own.build() for own in self.adjusted_effects}


class RegressorState(FitState, tag="regressor"):
    performance: RegressionPerformanceEntry

    def __post_init__(self) -> None:
        if not isinstance(self.formula.link, NumericLinkEntry):
            raise ValueError("`formula.link` must be of the `type` identity or log")
        self.check(["held_out_loss", "held_out_rmse", "held_out_mae"], ["loss", "rmse", "mae"])


class AdaptiveState(FitState, tag="adaptive"):
    class_shares: list[Share]
    performance: PerformanceEntry
    certificate: CertificateEntry | None
    yardstick: Results | None

    @classmethod
    def of(cls, source: "FormulaClassifier", **given: Any) -> Self:
        yardstick = None if source.yardstick_ is None else source.yardstick_.reset_index()
        return super().of(source, class_shares=source.class_shares_.clip(0, 1), yardstick=yardstick, **given)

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
        check_results("yardstick", self.yardstick, {"model": TextColumn, **measure_columns(YARDSTICK_MEASURES)})

    def restore(self, model: "FormulaClassifier") -> None:
        super().restore(model)
        model.classes_ = model.formula_.classes.copy()
        if model.yardstick_ is not None:
            model.yardstick_ = model.yardstick_.set_index("model")


#: For each row of one of a card's two tables, its share of the training rows and their rate.
_Observed: TypeAlias = list[tuple[Share, Share | None]]


def _observed(table: pd.DataFrame) -> _Observed:
    pairs = table[["share", "rate"]].clip(0, 1).values.tolist()
    return [(share, None if np.isnan(rate) else rate) for share, rate in pairs]


def _check_observed(formula: FormulaEntry, bands: Sized, totals: Sized, predicted: Sized) -> None:
    card = Card(formula.build())
    require_size("bands", bands, len(card.band_table()))
    require_size("totals", totals, card.listed_totals().size)
    if len(predicted):
        require_size("predicted", predicted, len(totals))


class ScorecardState(State, tag="scorecard"):
    fit: AdaptiveState
    bands: _Observed
    totals: _Observed
    predicted: list[Number]  # one for each of the totals, or from format 2 none

    @classmethod
    def of(cls, source: "ScorecardClassifier") -> Self:
        return cls(
            AdaptiveState.of(source),
            _observed(source.table_),
            _observed(source.risks_),
            numbers(source.risks_["predicted"].to_numpy()),
        )

    @property
    def formula(self) -> FormulaEntry:
        return self.fit.formula

    @property
    def baseline(self) -> BaselineEntry | None:
        return self.fit.baseline

    def __post_init__(self) -> None:
        if not isinstance(self.formula.link, PointsEntry):
            raise ValueError("`fit.formula.link` must be of the `type` points")
        _check_observed(self.formula, self.bands, self.totals, self.predicted)

    def restore(self, model: "ScorecardClassifier") -> None:
        self.fit.restore(model)
        model.table_, model.risks_ = Card(model.formula_).tables_with(*self.attributes("fit").values())


class SurvivalState(FitState, tag="survival"):
    performance: SurvivalPerformanceEntry
    # These are empty unless it is a card:
    bands: list[tuple[Share, Number]]
    totals: list[tuple[Share, Number]]
    predicted: list[Number]

    @classmethod
    def of(cls, source: "AdaptiveSurvival", **given: Any) -> Self:
        for name, table in ("bands", source.table_), ("totals", source.risks_):
            given[name] = [] if table is None else table[["share", "rate"]].clip(0, 1)
        given["predicted"] = [] if source.risks_ is None else source.risks_["predicted"]
        return super().of(source, **given)

    def __post_init__(self) -> None:
        if not isinstance(self.formula.link, HazardsEntry):
            raise ValueError("`formula.link` must be of the `type` hazards")
        self.check(["held_out_loss"], ["loss"])
        if self.formula.is_card:
            _check_observed(self.formula, self.bands, self.totals, self.predicted)

    def restore(self, model: Any) -> None:
        super().restore(model)
        observed = [vars(model).pop(name) for name in ("bands_", "totals_", "predicted_")]
        is_card = self.formula.is_card
        model.table_, model.risks_ = Card(model.formula_).tables_with(*observed) if is_card else (None, None)
