"""What there is to say about a classifier. Its measures apply to any, and the rest of a `FormulaClassifier`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from marginwise import plots
from marginwise.estimators.new_rows import positive_place
from marginwise.formula import Formula, Logit, Ordinal, Points
from marginwise.metrics.performance import Performance
from marginwise.plots.quality import PerformanceDisplay
from marginwise.report.grid import Table, table_text
from marginwise.report.headline import Headline, class_hint, headline
from marginwise.report.measures import (
    CALIBRATION_CAPTION,
    class_grid,
    estimates_of,
    further_rows,
    records,
    with_interval,
)
from marginwise.report.summary import Picture, Summary, columns_read, size_and_shape, why_empty
from marginwise.storage.sources import source_of
from marginwise.support.measure_names import DECISION_MEASURES
from marginwise.support.text import percent

#: For each kind of picture, its title and its caption.
_CAPTIONS: dict[type[PerformanceDisplay], tuple[str, str]] = {
    plots.RocDisplay: ("ROC curve", "Each point is a threshold. The dashed line is chance."),
    plots.CalibrationDisplay: ("Calibration", CALIBRATION_CAPTION),
    plots.PrecisionRecallDisplay: ("Precision and recall", "Each point is a threshold."),
    plots.GainsDisplay: ("Cumulative gains", "By decile of the predicted probability. The dashed line is chance."),
    plots.DecisionCurveDisplay: ("Decision curve", "The model is useful where its line is above both others."),
    plots.ConfusionDisplay: ("Confusion matrix", "Counts of rows. The shade is the share of each true class."),
    plots.RiskCoverageDisplay: ("Error against coverage", "Rows are decided from the most certain to the least."),
}


class ClassSummary(Summary[Performance]):
    @property
    def _formula(self) -> Formula | None:
        return self.model if isinstance(self.model, Formula) else getattr(self.model, "formula_", None)

    @property
    def _positive(self) -> object:
        """None with more than two classes."""
        formula = self._formula
        classes = self.model.classes_ if formula is None else formula.classes
        return classes.tolist()[positive_place(formula)] if classes.size == 2 else None

    @property
    def _order(self) -> list[int]:
        """The classes' places, from the lowest up if they are ordered."""
        formula = self._formula
        return list(range(self.model.classes_.size)) if formula is None else formula.class_order

    def what_it_is(self) -> str:
        model = self.model
        schema, names = source_of(model), [str(name) for name in model.classes_]
        classes = f"{names[0]} or {names[1]}" if len(names) == 2 else f"one of {len(names)} classes"
        if getattr(model.formula_.link, "order", None):
            classes = " < ".join(names[place] for place in self._order)
        task = f"predicts {schema.target} ({classes})" if schema else f"predicts {classes}"
        if not model.selected_features_:
            label = model.formula_.outcome_of(np.empty((1, 0))).decision.label[0]
            empty = model.classes_.tolist().index(label)
            is_majority = model.class_shares_[empty] >= model.class_shares_.max() - 1e-9
            which = "the majority class, " if is_majority else "the class of least cost, "
            return (
                why_empty(model, f"that {task}") + " The model "
                f"always predicts {'' if model.formula_.rule.is_operating_point else which}{names[empty]}."
            )
        columns = columns_read(model)
        if isinstance(link := model.formula_.link, Points):
            more = "more" if link.slope > 0 else "less"
            return (
                f"This scorecard {task} from the points of {columns}. More points mean {more} risk, where risk is the "
                f"probability of {names[link.positive]}."
            )
        kind = "proportional odds model" if isinstance(link, Ordinal) else "model"
        return f"This {kind} {task} with {size_and_shape(model)}"

    def headline(self, test: Performance | None) -> Headline:
        return headline(self.model, test)

    def hints(self) -> list[str]:
        hint = class_hint(self.model)
        return [] if hint is None else [hint]

    def _decision_measures(self, performance: Performance) -> list[str]:
        def is_set(*names: str) -> bool:
            return any(getattr(self.model, name, None) is not None for name in names)

        names = ["error", "cost"] if is_set("cost_matrix", "reject_cost") else ["error"]
        may_reject = is_set("reject_cost", "max_reject_rate", "max_error") or performance.reject_rate.value > 0
        return [*names, "reject_rate", "accepted_error"] if may_reject else names

    def measure_names(self, performance: Performance) -> list[str]:
        further = [name for name in estimates_of(performance) if name not in DECISION_MEASURES]
        return [*self._decision_measures(performance), *further]

    def breakdown_names(self, performance: Performance) -> list[str]:
        names = ["stated", "observed", "auc", "calibration_slope"]
        names += ["log_loss"] if self._positive is None else ["sensitivity", "specificity"]
        if performance.auc is None:  # The model has no probabilities.
            names = [name for name in names if name in ("observed", "sensitivity", "specificity")]
        return names + [name for name in self._decision_measures(performance) if name != "accepted_error"]

    def breakdown_legend(self) -> str:
        event = "the predicted class" if self._positive is None else self._positive
        return f"Predicted is the mean probability of {event}, and observed is its proportion."

    def _decision_rows(self, performance: Performance) -> list[tuple[str, str]]:
        """Rows of (what, value)."""
        names = self._decision_measures(performance)
        may_reject = "reject_rate" in names
        rows = [
            ("Error if every row is decided" if may_reject else "Error", with_interval("error", performance.error)),
            ("Error of the majority class", percent(performance.baseline_error)),
        ]
        if "cost" in names:
            cost = performance.cost
            rows.append(("Cost per row", f"{cost.value:.4g} (95% CI {cost.low:.4g} to {cost.high:.4g})"))
            if performance.baseline_cost is not None:
                rows.append(("Cost of the best constant decision", f"{performance.baseline_cost:.4g}"))
        if may_reject:
            accepted = performance.accepted_error
            rows.append(("Left undecided", with_interval("reject_rate", performance.reject_rate)))
            rows.append(
                (
                    "Error on decided rows",
                    with_interval("error", accepted) if accepted.is_defined else "none is decided",
                )
            )
        return rows

    def results(self, performance: Performance, title: str, *, is_brief: bool) -> list[str]:
        """A brief text has only the first further measure."""
        rows, further, positive = self._decision_rows(performance), further_rows(performance), self._positive
        if is_brief:
            return [table_text(title, rows + further[:1])]
        parts = [table_text(title, rows)]
        if further:
            of_whom = "for the classes on average" if positive is None else f"with {positive} as the positive class"
            parts.append(table_text(f"On the same rows, {of_whom}", further))
        return parts

    def promises(self) -> list[str]:
        model = self.model
        lines, review = [], model.formula_.rule.costs.reject
        if model.cost_matrix is not None:
            lines.append("Each row gets the class with the least expected cost under the given costs.")
        if review is not None:
            price = f"{review[0]:g}" if len(set(review)) == 1 else " or ".join(f"{cost:g}" for cost in review)
            how = {
                "calibrated": "is expected to cost less than deciding",
                "trained": "was cheaper in training: its score is in the reject region learned for that cost",
            }
            lines.append(f"A row is left undecided where a review, at a cost of {price}, {how[model.route_]}.")
        for measure in ("sensitivity", "specificity"):
            if (least := getattr(model, f"min_{measure}")) is not None:
                lines.append(
                    f"The threshold was set on held-out rows for a {measure} of at least {100 * least:g}% on rows like "
                    "them. That holds on average, and any one sample may fall short."
                )
        if model.max_reject_rate is not None:
            lines.append(
                f"At most {100 * model.max_reject_rate:g}% of rows like the training rows are left undecided, up to "
                "sampling error. They are the least confident ones."
            )
        if model.certificate_:
            lines.append(("Certified. " if model.certified_ else "Not certified. ") + model.certificate_.message)
        elif lines:
            lines.append("No error rate is guaranteed: the figures are estimates.")
        return lines

    def pictures(self, performance: Performance) -> list[Picture]:
        classes, has_curves = self.model.classes_, bool(performance.curves)
        applies: dict[type[PerformanceDisplay], bool] = {
            plots.RocDisplay: has_curves,
            plots.PrecisionRecallDisplay: has_curves,
            plots.GainsDisplay: has_curves,
            plots.DecisionCurveDisplay: has_curves and classes.size == 2,
            plots.RiskCoverageDisplay: "reject_rate" in self._decision_measures(performance),
        }
        return [
            Picture(*words, kind(performance, classes, self._order))
            for kind, words in _CAPTIONS.items()
            if applies.get(kind, True)
        ]

    def own_data(self) -> dict[str, Any]:
        model, link, threshold = self.model, self.model.formula_.link, None
        if isinstance(link, Logit | Points):
            threshold = model.formula_.rule.probability_threshold(link.positive)
        is_card = model.formula_.is_card
        certificate = model.certificate_ and {k: v for k, v in asdict(model.certificate_).items() if k != "threshold"}
        return {
            "classes": model.classes_.tolist(),
            "class_order": model.classes_[self._order].tolist(),
            "multiclass": model.multiclass_,
            "card": records(model.weight_of_evidence()) if is_card else None,
            "risks": records(model.risks_) if is_card else None,
            "cutoffs": records(model.cutoffs()) if is_card else None,
            "positive": self._positive,
            "threshold": threshold,
            "odds_ratios": None if threshold is None else records(model.odds_ratios().reset_index()),
            "yardstick": None if model.yardstick_ is None else records(model.yardstick_.reset_index()),
            "certificate": certificate,
        }

    def measure_note(self, performance: Performance) -> str:
        if performance.auc is None:
            return ""
        if self._positive is None:
            return "One-vs-rest measures are macro-averaged over the classes."
        return f"The positive class is {self._positive}."

    def checks(self, performance: Performance) -> list[Table]:
        grid = class_grid(performance, self._order)
        return [Table("Each class against the others", grid)] if grid else []

    def outcome_rows(self) -> list[tuple[str, str]]:
        return [(str(self.model.classes_[place]), percent(self.model.class_shares_[place])) for place in self._order]
