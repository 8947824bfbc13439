"""What there is to say about a model, as plain data, sentences and tables, whatever its target."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula import Formula, Hazards, Logit, Ordinal, Points
from marginwise.formula.spreads import shape_correlations
from marginwise.metrics.performance import Performance
from marginwise.metrics.regression import RegressionPerformance
from marginwise.metrics.survival import SurvivalPerformance
from marginwise.plots.base import Display
from marginwise.report.cohort import cohort_records
from marginwise.report.grid import Table, table_text
from marginwise.report.headline import Headline
from marginwise.report.measures import STYLES, measures, records, table_grid, with_interval
from marginwise.report.readings import column_readings
from marginwise.report.revisions import revision_records
from marginwise.support.text import counted, number_text

Measured = TypeVar("Measured", Performance, RegressionPerformance, SurvivalPerformance)


class Picture(NamedTuple):
    title: str
    caption: str
    display: Display


class Summary(ABC, Generic[Measured]):
    """A subclass says what is particular to a kind of target. The text, the JSON and the page are all made of this.

    A ``test`` is what the model's ``evaluate`` gave, if anything.
    """

    #: Of the measures that mean something else for this kind than for a classifier.
    meanings: ClassVar[Mapping[str, str]] = {}

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def what_it_is(self) -> str: ...

    @abstractmethod
    def headline(self, test: Measured | None) -> Headline: ...

    @abstractmethod
    def measure_names(self, performance: Measured) -> list[str]:
        """Those that say something of this model on these rows."""

    @abstractmethod
    def breakdown_names(self, performance: Measured) -> list[str]:
        """The columns of a table by subgroup or by period."""

    @abstractmethod
    def pictures(self, performance: Measured) -> list[Picture]:
        """Of its discrimination and calibration."""

    @abstractmethod
    def own_data(self) -> dict[str, Any]:
        """The keys of `data` that only this kind has."""

    def results(self, performance: Measured, title: str, *, is_brief: bool) -> list[str]:
        """The measures, as tables for a terminal."""
        estimates = performance.estimates()
        rows = [(STYLES[name].title, with_interval(name, estimates[name])) for name in self.measure_names(performance)]
        return [table_text(title, rows)]

    def measure_note(self, performance: Measured) -> str:
        """What the measures refer to."""
        return ""

    def checks(self, performance: Measured) -> list[Table]:
        """Further tables of its validation."""
        return []

    def outcome_rows(self) -> list[tuple[str, str]]:
        """For the table of the cohort: (what, value) of the target in the training rows."""
        return []

    def promises(self) -> list[str]:
        """What was asked for, and how far it is guaranteed."""
        return []

    def hints(self) -> list[str]:
        """Of options that the user may have meant to give."""
        return []

    def breakdown_legend(self) -> str:
        return ""

    def breakdowns(self, performance: Measured, rows: str) -> list[Table]:
        """Tables by period and by subgroup. ``rows`` says which were measured."""
        names = ["n_rows", *self.breakdown_names(performance)]
        return [
            Table(f"By {kind} of {column}, on {rows}", table_grid(part, str(column), "subgroup", names))
            for kind, table in (("period", performance.periods), ("subgroup", performance.subgroups))
            if table is not None
            for column, part in table.groupby("column", sort=False)
        ]

    def data(self, test: Measured | None, notes: list[str]) -> dict[str, Any]:
        """For JSON."""
        model = self.model
        return {
            "dictionary": model.dictionary_,
            "loss": _loss(model),
            "alpha": model.alpha_,
            "duality_gap": model.gap_,
            "selected_features": model.selected_features_,
            "fold_shares": model.stability_.to_dict(),
            "shape_correlations": shape_correlations(model.formula_, model.spreads_).to_dict(),
            "cohort": cohort_records(model),
            "terms": model.terms_.to_dict("records"),
            "size": model.formula_.size,
            "formula": model.formula(),
            "frontier": records(model.frontier_),
            "constraints": constraints(model),
            "contrasts": records(model.contrasts()),
            "revisions": revision_records(model.revisions_),
            "columns": column_readings(model),
            "notes": notes,
            "estimated": measures(model.performance_),
            "test": test and measures(test),
            "verdict": " ".join(self.headline(test).sentences),
            **self.own_data(),
        }


def _loss(model: FormulaEstimator) -> str:
    if isinstance(model.formula_.link, Hazards):
        return "cox"
    return "hinge" if getattr(model, "multiclass_", None) == "multi_hinge" else getattr(model, "loss", "logistic")


def _shape(formula: Formula) -> str:
    n_products = sum(len(term.factors) > 1 for term in formula.terms)
    n_combinations = sum(len(term.factors) < len(term.columns) for term in formula.terms)
    kinds = []
    if n_products:
        kinds.append(f"{n_products:,} of the terms {'is a product' if n_products == 1 else 'are products'}")
    if n_combinations:
        subject = f"{n_combinations:,}" if kinds else f"{n_combinations:,} of the terms"
        kinds.append(f"{subject} {'uses' if n_combinations == 1 else 'use'} a ratio, sum or difference")
    if not kinds:
        return "Each term uses one column."
    return f"{' and '.join(kinds)} of two columns, so its size is {formula.size:,}, with each of those counted twice."


def columns_read(model: FormulaEstimator) -> str:
    return f"{len(model.selected_features_):,} of the {counted(model.n_features_in_, 'input column')}"


def why_empty(model: FormulaEstimator, which: str) -> str:
    """``which`` describes the formula that it might have had."""
    if any(revision.kind == "revise" for revision in model.revisions_):
        return "As revised, the formula has no terms."
    return f"No signal was found: no formula {which} did clearly better on held-out rows than the null model."


def size_and_shape(model: FormulaEstimator) -> str:
    return f"a formula of {counted(len(model.terms_), 'term')} in {columns_read(model)}. {_shape(model.formula_)}"


def optimality(model: FormulaEstimator) -> str:
    """What is proved about the fit itself."""
    loss = _loss(model)
    name = loss.title() if loss in ("cox", "huber", "poisson", "tweedie") else loss
    if (
        loss in ("hinge", "absolute", "quantile")
        and model.max_terms is not None
        and getattr(model, "multiclass_", None) != "multi_hinge"
    ):
        name = f"smoothed {name}"
    proof = f"l1-penalized {name} fit is within {max(model.gap_, 1e-16):.0e} of the optimum of its training problem"
    if model.revisions_:
        return f"This section describes the original fit, before any revision. Its {proof}."
    if model.max_terms is None:
        return f"The formula is not pruned. This {proof}."
    return (
        f"The formula is the result of a search, and no optimum is claimed for it. The {proof}; it guided the search."
    )


def held_out_rows(model: FormulaEstimator) -> str:
    return "held-out rows" if model.performance_.periods is None else "later rows"


def how_estimated(model: FormulaEstimator) -> str:
    if model.revisions_:
        return "The estimates are from held-out rows. The notes on the revisions say which, and what they leave out."
    is_in_time = model.performance_.periods is not None
    rows = "only on rows later than its own" if is_in_time else "on its held-out rows"
    return (
        "For the estimates, the whole search was repeated on parts of the training rows, and each fit was validated "
        f"{rows}. They are corrected for the optimism of tuning."
    )


def constraints(model: FormulaEstimator) -> list[str]:
    """The monotonic constraints, kept columns and knots that the user gave."""
    lines, link = [], model.formula_.link
    what = "hazard" if isinstance(link, Hazards) else "prediction"
    if isinstance(link, Logit | Points):
        what = f"probability of {model.formula_.classes[link.positive]}"
    if isinstance(link, Ordinal):
        what = "probability of a higher class"
    for sign, verb in ((1, "falls"), (-1, "rises")):
        names = [name for name, own in (model.monotone or {}).items() if own == sign]
        if names:
            rule = f"The {what} never {verb} with an increase in {_names(names, 'or')}."
            lines.append(f"{rule} This is a monotonic constraint.")
    if model.keep is not None and len(model.keep):
        lines.append(f"Forced into the formula, unpenalized: {_names(model.keep, 'and')}.")
    for name, knots in (model.knots or {}).items():
        shown = [number_text(knot) if isinstance(knot, float) else str(knot) for knot in knots]
        lines.append(f"{_names([name], 'and')} has knots only at {', '.join(shown)}.")
    return lines


def _names(columns: Iterable[object], conjunction: str) -> str:
    *earlier, last = [name if isinstance(name, str) else f"x{name}" for name in columns]
    return f"{', '.join(earlier)} {conjunction} {last}" if earlier else last
