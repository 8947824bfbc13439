"""The summary as one web page that needs no network."""

import html
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marginwise import plots
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.plots.base import checked, measured_on
from marginwise.plots.effects import has_factors
from marginwise.report.cards import card_section
from marginwise.report.cohort import cohort_table
from marginwise.report.contrasts import contrast_tables
from marginwise.report.formula import formula_section
from marginwise.report.grid import Table
from marginwise.report.measures import baseline_grid, side_by_side
from marginwise.report.readings import file_description, grouped_readings
from marginwise.report.rendering import picture, render
from marginwise.report.revisions import revision_cautions, revision_notes, revision_table
from marginwise.report.summary import Picture, Summary, constraints, held_out_rows, how_estimated, optimality
from marginwise.report.text import summary_of
from marginwise.storage.sources import source_of
from marginwise.support import arrays
from marginwise.support.output import writing
from marginwise.support.text import counted
from marginwise.tables.subgroups import By, Values

_MOST_EFFECTS, _MOST_PAIRS = 24, 6


def _effects(model: FormulaEstimator) -> dict[str, list[tuple[str, str]]]:
    """The names and pictures of the inputs and the combinations, which are all on one scale, and of the pairs."""
    inputs = model.stability_.index[:_MOST_EFFECTS].tolist()
    combinations = [combination.name for combination in model.formula_.combinations[:_MOST_PAIRS]]
    displays = {name: plots.EffectsDisplay.of(model, name) for name in inputs + combinations}
    shares = np.concatenate([[0.0], *(display.shares() for display in displays.values())])
    for display in displays.values():
        display.span = float(np.nanmin(shares)) - 1e-6, float(np.nanmax(shares)) + 1e-6  # never empty
    pairs = model.formula_.pairs[:_MOST_PAIRS]
    return {
        "effects": [(name, picture(displays[name])) for name in inputs],
        "combinations": [(name, picture(displays[name])) for name in combinations],
        "pairs": [(" and ".join(pair), picture(plots.PairDisplay.of(model, *pair))) for pair in pairs],
    }


def _selection_pictures(model: FormulaEstimator) -> list[Picture]:
    pictures, frontier = [], model.frontier_
    if frontier is not None and len(frontier) > 1:
        caption = "The best formula that was found of each size, with one standard error. Lower is better."
        display = plots.FrontierDisplay(frontier, "size" if "size" in frontier else "terms")
        pictures.append(Picture("Held-out loss by size", caption, display))
        if not frontier["n_terms"].equals(frontier["n_features"]):
            caption = "The same formulas. For each number of columns, the one with the most terms."
            pictures.append(Picture("Held-out loss by columns", caption, plots.FrontierDisplay(frontier, "columns")))
    if model.selected_features_:
        caption = (
            "Each fold repeated the search. A bar is the share of folds that selected the column. A dot is the mean "
            "correlation of their effects with the final one, which falls where bands or knots move."
        )
        pictures.append(Picture("Stability", caption, plots.StabilityDisplay.of(model)))
        caption = "The l1 fit's strongest terms. The dashed line is the chosen penalty."
        pictures.append(
            Picture("Regularization path", caption, plots.CoefficientPathDisplay(model.coef_path_, model.alpha_))
        )
    caption = "Every l1 fit, with one standard error. The minimum is optimistic, and the estimates correct for that."
    return [*pictures, Picture("Cross-validation curve", caption, plots.ErrorCurveDisplay(model.cv_results_))]


def _drawn(pictures: list[Picture]) -> list[tuple[str, str, str]]:
    return [(title, caption, picture(display)) for title, caption, display in pictures]


def _validation_tables(summary: Summary[Any], test: Any) -> list[Table]:
    model = summary.model
    sides = {"Estimated for new rows": model.performance_}
    breakdowns = summary.breakdowns(model.performance_, held_out_rows(model))
    checks = summary.checks(test or model.performance_)
    if test:
        sides[f"On {counted(test.n_rows, 'test row')}"] = test
        breakdowns += summary.breakdowns(test, "test rows")
        checks = [table._replace(title=f"{table.title}, on the test rows") for table in checks]
    tables = [Table("", side_by_side(sides, summary.measure_names, summary.meanings)), *checks]
    if grid := baseline_grid(getattr(model, "yardstick_", None)):
        note = "Ridge logistic regression and scikit-learn's boosted trees, on all input columns and on the same folds."
        tables.append(Table("Baseline models", grid, note))
    if breakdowns:
        breakdowns[0] = breakdowns[0]._replace(note=summary.breakdown_legend())
    return tables + breakdowns


class Report:
    """An HTML report on a fitted model. In a notebook it is displayed inline.

    Parameters
    ----------
    model : AdaptiveClassifier, ScorecardClassifier, AdaptiveRegressor or AdaptiveSurvival
    X, y : optional
        Test rows, which must not be training rows. By default the model is evaluated on the rows
        that were held out during ``fit``.
    sample_weight, groups, time, by, exposure : optional
        For the test rows, as in ``evaluate``.
    notes : sequence of str, optional
        Remarks to print with the description of the data.
    """

    def __init__(
        self,
        model: FormulaEstimator,
        X: arrays.Table | None = None,
        y: ArrayLike | None = None,
        *,
        notes: Iterable[str] = (),
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: Values | None = None,
        by: By | None = None,
        exposure: ArrayLike | str | None = None,
    ) -> None:
        self.model = checked(model)
        of_rows = {"sample_weight": sample_weight, "groups": groups, "time": time, "by": by, "exposure": exposure}
        if X is None and any(given is not None for given in of_rows.values()):
            raise ValueError(
                "sample_weight, groups, time, by and exposure describe test rows. Those of training go to fit."
            )
        self.test = measured_on(model, X, y, **of_rows)
        self.notes = [note for note in notes if note not in model.notes_]

    def html(self) -> str:
        """The report as one self-contained HTML page."""
        model, test = self.model, self.test
        schema, summary, performance = source_of(model), summary_of(model), test or model.performance_
        return render(
            "page.html",
            model=model,
            schema=schema,
            is_test=test is not None,
            what_it_is=summary.what_it_is(),
            headline=summary.headline(test),
            cautions=[*revision_cautions(model.revisions_), *model.notes_, *summary.hints()],
            formula=card_section(model) if model.formula_.is_card else formula_section(model.formula_),
            constraints=constraints(model),
            promises=summary.promises(),
            **_effects(model),
            has_factors=has_factors(model.formula_),
            effect_tables=contrast_tables(model),
            revisions=revision_table(model.revisions_),
            revision_notes=revision_notes(model.revisions_),
            measure_notes=[
                how_estimated(model),
                "The small figures are 95% intervals.",
                summary.measure_note(performance),
            ],
            validation_tables=_validation_tables(summary, test),
            quality_pictures=_drawn(summary.pictures(performance)),
            selection_pictures=_drawn(_selection_pictures(model)),
            optimality=optimality(model),
            cohort=cohort_table(model, summary.outcome_rows()),
            file_description=schema and file_description(schema),
            readings=grouped_readings(model, 60),
            notes=self.notes,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, atomically."""
        page = self.html()
        with writing(path) as file:
            file.write(page)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart.
        return f'<iframe sandbox srcdoc="{html.escape(self.html())}" style="width:100%;height:48em;border:0"></iframe>'
