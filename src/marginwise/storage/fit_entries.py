"""What every estimator that learns a short formula keeps of its fit, whatever its target."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import pandas as pd

from marginwise.decisions.schemes import SchemeKind
from marginwise.storage.entries import Entry, Finite, Plain, Share, require_size
from marginwise.storage.formula_entry import FormulaEntry
from marginwise.storage.input_entries import BaselineEntry, SpreadEntry
from marginwise.storage.measure_entries import optional_results, optional_table
from marginwise.storage.result_entries import (
    CountColumn,
    FlagColumn,
    NumberColumn,
    Results,
    TextColumn,
    build_results,
    check_results,
    results_of,
)
from marginwise.tables.headers import record_header

if TYPE_CHECKING:
    from marginwise.estimators.formula_estimator import FormulaEstimator

_Dictionary: TypeAlias = Literal["linear", "additive", "pairwise"]

_SIZE_COLUMNS: dict[str, type[Entry]] = {
    **dict.fromkeys(["n_terms", "n_features"], CountColumn),
    "standard_error": NumberColumn,
    "chosen": FlagColumn,
}
_CANDIDATE_COLUMNS: dict[str, type[Entry]] = {
    **dict.fromkeys(["dictionary", "multiclass", "route"], TextColumn),
    **dict.fromkeys(["alpha", "criterion"], NumberColumn),
    **_SIZE_COLUMNS,
}


class ReferenceEntry(Plain):
    dictionary: _Dictionary
    multiclass: SchemeKind | None  # of a classifier
    route: Literal["calibrated", "trained"] | None
    alpha: Finite
    gap: Finite
    candidates: Results
    path: Results  # the alphas, and then the strongest terms' coefficients

    def __post_init__(self) -> None:
        check_results("path", self.path[:1], {"alpha": NumberColumn})
        check_results("path", self.path, {column.name: NumberColumn for column in self.path})


class FitState(Entry):
    formula: FormulaEntry
    fold_shares: list[Share]  # one for each of its inputs
    left_out: dict[str, str]
    notes: list[str]
    frontier: Results | None
    reference: ReferenceEntry
    baseline: BaselineEntry | None
    spreads: list[SpreadEntry]

    @staticmethod
    def fields_of(model: "FormulaEstimator") -> dict[str, Any]:
        alphas = pd.DataFrame({"alpha": model.coef_path_.index})
        reference = ReferenceEntry(
            dictionary=cast(_Dictionary, model.dictionary_),
            multiclass=getattr(model, "multiclass_", None),
            route=getattr(model, "route_", None),
            alpha=model.alpha_,
            gap=model.gap_,
            candidates=results_of(model.cv_results_),
            path=results_of(alphas) + results_of(model.coef_path_),
        )
        names = model.selected_features_
        return {
            "formula": FormulaEntry.of(model.formula_),
            "fold_shares": [float(model.stability_[name]) for name in names],
            "left_out": model.left_out_,
            "notes": model.notes_,
            "frontier": optional_results(model.frontier_),
            "reference": reference,
            "baseline": None if model.baseline_ is None else BaselineEntry.of(model.baseline_),
            "spreads": [SpreadEntry.of(names.index(name), own) for name, own in model.spreads_.items()],
        }

    def check(self, of_candidates: Iterable[str], of_sizes: Iterable[str]) -> None:
        """With the names of the measures that its two tables must have."""
        require_size("fold_shares", self.fold_shares, len(self.formula.inputs))
        needed = _CANDIDATE_COLUMNS | dict.fromkeys(of_candidates, NumberColumn)
        if self.reference.route is None:
            del needed["multiclass"], needed["route"]
        check_results("reference.candidates", self.reference.candidates, needed)
        if self.frontier is not None:
            check_results("frontier", self.frontier, _SIZE_COLUMNS | dict.fromkeys(of_sizes, NumberColumn))
        if self.baseline is not None:
            self.baseline.check(self.formula)
        for at, spread in enumerate(self.spreads):
            spread.check(f"spreads[{at}]", self.formula)

    def restore_fit(self, model: "FormulaEstimator") -> None:
        formula, reference = self.formula.build(), self.reference
        record_header(model, formula.header)
        model.formula_ = formula
        shares = pd.Series(self.fold_shares, formula.input_names, dtype=float, name="fold_share")
        model.stability_ = shares[formula.importances.index]
        model.left_out_ = self.left_out
        model.notes_ = self.notes
        model.frontier_ = optional_table(self.frontier)
        model.baseline_ = None if self.baseline is None else self.baseline.build()
        model.spreads_ = {formula.input_names[spread.input]: spread.build() for spread in self.spreads}
        model.dictionary_ = reference.dictionary
        model.alpha_ = reference.alpha
        model.gap_ = reference.gap
        model.cv_results_ = build_results(reference.candidates)
        alphas, *terms = reference.path
        path = build_results(terms) if terms else pd.DataFrame(index=range(len(alphas.values)))
        model.coef_path_ = path.set_axis(pd.Index(alphas.build(), name="alpha"))
