"""The summary as one web page that needs no network."""

import html
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marginwise import plots
from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.formula import Logit, Points
from marginwise.metrics.performance import Performance
from marginwise.metrics.regression import RegressionPerformance
from marginwise.plots.base import Display, checked, checked_classifier, measured_on
from marginwise.plots.quality import PerformanceDisplay
from marginwise.report import measures, regression, summary
from marginwise.report.headline import class_hint, headline
from marginwise.report.rendering import picture, render
from marginwise.storage.sources import source_of
from marginwise.support.arrays import Table
from marginwise.support.output import writing
from marginwise.support.text import counted
from marginwise.tables.subgroups import By, Values

_MOST_EFFECTS = 60


def _effects(model: FormulaEstimator) -> list[tuple[str, str]]:
    """Each input's name and picture, all on one scale."""
    displays = {name: plots.EffectsDisplay.of(model, name) for name in model.stability_.index[:_MOST_EFFECTS]}
    shares = np.concatenate([[0.0], *(display.shares() for display in displays.values())])
    for display in displays.values():
        display.span = float(np.nanmin(shares)) - 1e-6, float(np.nanmax(shares)) + 1e-6  # never empty
    return [(name, picture(display)) for name, display in displays.items()]


def _quality_displays(model: FormulaClassifier, performance: Performance) -> dict[str, Display]:
    kinds: dict[str, type[PerformanceDisplay]] = {
        "confusion": plots.ConfusionDisplay,
        "calibration": plots.CalibrationDisplay,
    }
    if performance.curves:
        kinds |= {
            "roc": plots.RocDisplay,
            "precision_recall": plots.PrecisionRecallDisplay,
            "gains": plots.GainsDisplay,
        }
    if performance.curves and model.classes_.size == 2:
        kinds["decision_curve"] = plots.DecisionCurveDisplay
    if not model.formula_.rule.is_operating_point:
        kinds["risk_coverage"] = plots.RiskCoverageDisplay
    return {name: kind(performance, model.classes_) for name, kind in kinds.items()}


def _choice_displays(model: FormulaEstimator) -> dict[str, Display]:
    displays: dict[str, Display] = {"error_curve": plots.ErrorCurveDisplay(model.cv_results_)}
    if model.selected_features_:
        displays["path"] = plots.CoefficientPathDisplay(model.coef_path_, model.alpha_)
        displays["stability"] = plots.StabilityDisplay(model.stability_)
    frontier = model.frontier_
    if frontier is not None and len(frontier) > 1:
        displays["frontier"] = plots.FrontierDisplay(frontier)
        if not frontier["n_terms"].equals(frontier["n_features"]):
            displays["columns"] = plots.FrontierDisplay(frontier, "columns")
    return displays


def _sides(model: FormulaEstimator, test: Any) -> dict[str, Any]:
    sides = {"Estimated for new rows": model.performance_}
    return sides | {f"On {counted(test.n_rows, 'test row')}": test} if test else sides


def _of_classifier(model: FormulaClassifier, test: Performance | None) -> dict[str, Any]:
    performance = test or model.performance_
    has_odds = isinstance(model.formula_.link, Logit | Points) and model.spreads_
    return {
        "what_it_is": summary.what_it_is(model),
        "headline": headline(model, test),
        "cautions": [*model.notes_, *filter(None, [class_hint(model)])],
        "positive": summary.positive_class(model),
        "odds_ratios": measures.odds_ratio_grid(model.odds_ratios().head(_MOST_EFFECTS)) if has_odds else None,
        "subject": summary.subject(model) if performance.auc else "",
        "measures": measures.side_by_side(_sides(model, test), summary.decision_measures(model, performance)),
        "per_class": measures.class_grid(performance),
        "yardstick": measures.yardstick_grid(model.yardstick_),
        "breakdowns": summary.breakdowns(model, model.performance_, summary.held_out_rows(model))
        + (summary.breakdowns(model, test, "test rows") if test else []),
        "breakdown_legend": summary.breakdown_legend(model),
        "quality_title": "How it ranks and decides",
        "displays": _quality_displays(model, performance),
        "promises": summary.promises(model),
    }


def _of_regressor(model: AdaptiveRegressor, test: RegressionPerformance | None) -> dict[str, Any]:
    return {
        **dict.fromkeys(["odds_ratios", "per_class", "yardstick", "subject", "breakdown_legend"], ""),
        "what_it_is": regression.what_it_is(model),
        "headline": regression.headline(model, test),
        "cautions": model.notes_,
        "measures": regression.side_by_side(model, _sides(model, test)),
        "breakdowns": regression.breakdowns(model, model.performance_, summary.held_out_rows(model))
        + (regression.breakdowns(model, test, "test rows") if test else []),
        "quality_title": "How near it comes",
        "displays": {"predictions": plots.PredictionDisplay(test or model.performance_, model.formula_.score_names[0])},
        "promises": [regression.PROMISE],
    }


class Report:
    """A page about a fitted model. In a notebook it shows itself.

    Parameters
    ----------
    model : AdaptiveClassifier, ScorecardClassifier or AdaptiveRegressor
    X, y : optional
        Test rows, which must not be training rows. With none, the page measures the model on the rows
        that were held out during ``fit``.
    sample_weight, groups, time, by : optional
        Of the test rows, as in ``evaluate``.
    notes : sequence of str, optional
        Remarks to print with the account of the data.
    """

    def __init__(
        self,
        model: FormulaEstimator,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        notes: Iterable[str] = (),
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: Values | None = None,
        by: By | None = None,
    ) -> None:
        self.model = checked(model)
        if X is None and any(given is not None for given in (sample_weight, groups, time, by)):
            raise ValueError("sample_weight, groups, time and by describe test rows. Those of training go to fit.")
        self.test = measured_on(model, X, y, sample_weight=sample_weight, groups=groups, time=time, by=by)
        self.notes = [note for note in notes if note not in model.notes_]

    def html(self) -> str:
        """The whole page."""
        model, test = self.model, self.test
        schema = source_of(model)
        if isinstance(model, AdaptiveRegressor):
            own = _of_regressor(model, test)
        else:
            own = _of_classifier(checked_classifier(model), test)
        displays = own.pop("displays") | _choice_displays(model)
        return render(
            "page.html",
            **own,
            model=model,
            schema=schema,
            is_test=test is not None,
            constraints=summary.constraints(model),
            effects=_effects(model),
            how_estimated=summary.how_estimated(model),
            on_which=", on the test rows" if test else "",
            pictures={name: picture(display) for name, display in displays.items()},
            optimality=summary.optimality(model),
            file_description=schema and summary.file_description(schema),
            readings=summary.grouped_readings(model, 60),
            notes=self.notes,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all."""
        page = self.html()
        with writing(path) as file:
            file.write(page)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart.
        return f'<iframe sandbox srcdoc="{html.escape(self.html())}" style="width:100%;height:48em;border:0"></iframe>'
