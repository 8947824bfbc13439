"""The summary as one web page that needs no network."""

import base64
import html
import io
import os
import warnings
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from marginwise import __version__, plots
from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.plots.base import Display, checked, measured_on
from marginwise.report import summary
from marginwise.storage.sources import source_of
from marginwise.support.arrays import Table
from marginwise.support.output import writing
from marginwise.support.text import counted, percent, printable

_MOST_EFFECTS = 60


def _picture(display: Display) -> str:
    """An SVG as a data address. In an ``img`` element it can run no script."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    drawing = io.BytesIO()
    # The browser sets the text, so it does not matter that Matplotlib's font lacks some scripts.
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "marginwise", "text.usetex": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(display.size, layout="constrained")
        display.plot(figure.subplots())
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


class Report:
    """A page about a fitted `AdaptiveClassifier` or `ScorecardClassifier`. In a notebook it shows itself.

    Parameters
    ----------
    model : AdaptiveClassifier or ScorecardClassifier
    X, y : optional
        Test rows, which must not be training rows. With none, the page measures the model on the rows
        that were held out during ``fit``.
    notes : sequence of str, optional
        Remarks to print with the account of the data.
    """

    def __init__(
        self,
        model: FormulaClassifier,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        notes: Iterable[str] = (),
    ) -> None:
        self.model = checked(model)
        self.test = measured_on(model, X, y)
        self.notes = [note for note in notes if note not in model.notes_]

    def html(self) -> str:
        """The whole page."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        model = self.model
        schema = source_of(self.model)
        performance = self.test or model.performance_
        quality: dict[str, Display] = {
            "confusion": plots.ConfusionDisplay(performance, model.classes_),
            "calibration": plots.CalibrationDisplay(performance, model.classes_),
            "risk_coverage": plots.RiskCoverageDisplay(performance, model.classes_),
            "path": plots.CoefficientPathDisplay(model.coef_path_, model.alpha_),
            "error_curve": plots.ErrorCurveDisplay(model.cv_results_),
            "stability": plots.StabilityDisplay(model.stability_),
        }
        if model.frontier_ is not None and len(model.frontier_) > 1:
            quality["frontier"] = plots.FrontierDisplay(model.frontier_)
        effects = {name: model.effects(name) for name in model.stability_.index[:_MOST_EFFECTS]}
        shares = np.concatenate([[0.0], *(table.to_numpy().ravel() for table in effects.values())])
        span = float(np.nanmin(shares)) - 1e-6, float(np.nanmax(shares)) + 1e-6  # never empty
        environment = Environment(
            loader=PackageLoader("marginwise.report", "."), autoescape=True, undefined=StrictUndefined
        )
        environment.filters.update(percent=percent, counted=counted)
        page = environment.get_template("page.html").render(
            model=model,
            schema=schema,
            what_it_is=summary.what_it_is(model),
            performance=performance,
            is_test=self.test is not None,
            sections=summary.result_sections(model, self.test),
            optimality=summary.optimality(model),
            constraints=summary.constraints(model),
            promises=summary.promises(model),
            effects=[(name, _picture(plots.EffectsDisplay(table, span))) for name, table in effects.items()],
            pictures={name: _picture(display) for name, display in quality.items()},
            file_description=schema and summary.file_description(schema),
            readings=summary.grouped_readings(model, 60),
            notes=self.notes,
            version=__version__,
        )
        return printable(page)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all."""
        page = self.html()
        with writing(path) as file:
            file.write(page)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart.
        return f'<iframe sandbox srcdoc="{html.escape(self.html())}" style="width:100%;height:48em;border:0"></iframe>'
