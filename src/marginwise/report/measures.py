"""Measures as plain data, and as tables of text."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance, from_cells
from marginwise.report.grid import Cell, Grid
from marginwise.support.measure_names import DECISION_MEASURES, YARDSTICK_MEASURES
from marginwise.support.text import percent

NOT_DEFINED = "not defined"
CALIBRATION_CAPTION = "The dashed line is perfect calibration. The bars are 95% intervals."


class _Style(NamedTuple):
    title: str
    decimals: int | None  # None for a share in per cent
    meaning: str = ""


STYLES = {
    "error": _Style("Error", None, "the share of rows that are misclassified"),
    "cost": _Style("Cost per row", 3, "under the given costs"),
    "reject_rate": _Style("Left undecided", None),
    "accepted_error": _Style("Error on decided rows", None),
    "auc": _Style("AUC", 3, "0.5 is chance, 1 a perfect ranking"),
    "gini": _Style("Gini", 3, "2 * AUC - 1"),
    "ks": _Style("KS", 3, "the largest distance between the classes' score distributions"),
    "average_precision": _Style("Average precision", 3, "chance gives the prevalence"),
    "log_loss": _Style("Log loss", 3, "lower is better"),
    "brier": _Style("Brier score", 3, "lower is better"),
    "calibration_slope": _Style("Calibration slope", 2, "1 is ideal; below 1, predictions are too extreme"),
    "calibration_intercept": _Style("Calibration intercept", 2, "0 is ideal; below 0, predictions are too high"),
    "observed_over_expected": _Style("Observed / expected", 2, "1 is ideal; below 1, predictions are too high"),
    "sensitivity": _Style("Sensitivity", None, "the true positive rate"),
    "specificity": _Style("Specificity", None, "the true negative rate"),
    "ppv": _Style("PPV", None, "positive predictive value, or precision"),
    "npv": _Style("NPV", None, "negative predictive value"),
    "concordance": _Style("Concordance (Harrell)", 3, "0.5 is chance, 1 a perfect ranking"),
    "uno_concordance": _Style("Concordance (Uno)", 3, "up to the horizon, weighted for censoring"),
    "rmse": _Style("RMSE", 3, "the root mean squared error"),
    "mae": _Style("Mean absolute error", 3),
    "r2": _Style("R squared", 3, "the share of the variance that is explained"),
    "pinball": _Style("Quantile loss", 3, "lower is better"),
    "deviance": _Style("Mean deviance", 4, "lower is better"),
    "deviance_explained": _Style("Deviance explained", None, "relative to the null model"),
    "below": _Style("At or below the prediction", None),
    "coverage": _Style("Within the 90% interval", None),
}

#: The fields that go into JSON, of those kinds of performance that have them.
_NUMBERS = ("baseline_error", "baseline_cost", "n_events", "horizon", "observed", "predicted")
_TABLES = ("per_class", "bands", "proportional_hazards", "subgroups", "periods")
_BASELINES = {"error": "Error of the majority class", "cost": "Cost of the best constant decision"}


def amount_text(value: float, digits: int = 3) -> str:
    """For a number in the user's unit."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) - 0.05 else f"{value:#.{digits}g}" if value else "0"


def value_text(name: str, value: float) -> str:
    decimals = STYLES[name].decimals
    if math.isnan(value):
        return NOT_DEFINED
    if decimals is None:
        return percent(value)
    if name in ("cost", "rmse", "mae", "pinball", "deviance"):  # These have the user's unit.
        return amount_text(value, decimals)
    if name in ("log_loss", "brier") and value < 0.1:
        decimals += 1
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def cell(name: str, estimate: Estimate) -> Cell:
    if not estimate.is_defined:
        return Cell(NOT_DEFINED)
    interval = f"{value_text(name, estimate.low)} to {value_text(name, estimate.high)}"
    return Cell(value_text(name, estimate.value), interval)


def with_interval(name: str, estimate: Estimate) -> str:
    value, interval = cell(name, estimate)
    return f"{value} (95% CI {interval})" if interval else value


def records(table: pd.DataFrame | None) -> list[dict[str, Any]] | None:
    return None if table is None else json.loads(table.to_json(orient="records", double_precision=15))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def estimates_of(performance: Any) -> dict[str, Estimate]:
    """All of them. A classifier's observed over expected is not among its own, since older model files lack it."""
    estimates: dict[str, Estimate] = performance.estimates()
    if ratio := getattr(performance, "observed_over_expected", None):
        estimates["observed_over_expected"] = ratio
    return estimates


def measures(performance: Any) -> dict[str, Any]:
    """For JSON: each measure beside its 95% interval, the baselines and the tables. What is not defined is null."""
    data: dict[str, Any] = {"n_rows": performance.n_rows}
    for name, estimate in estimates_of(performance).items():
        data[name] = _finite(estimate.value)
        has_interval = estimate.is_defined or name in DECISION_MEASURES
        data[f"{name}_interval"] = [_finite(estimate.low), _finite(estimate.high)] if has_interval else None
    fields = vars(performance)
    data |= {name: None if fields[name] is None else _finite(fields[name]) for name in _NUMBERS if name in fields}
    return data | {name: records(fields[name]) for name in _TABLES if name in fields}


def further_rows(performance: Performance) -> list[tuple[str, str]]:
    """Rows of (what, value), beyond the error and the cost."""
    estimates = estimates_of(performance).items()
    return [(STYLES[name].title, with_interval(name, own)) for name, own in estimates if name not in DECISION_MEASURES]


def side_by_side(
    performances: Mapping[str, Any], names_of: Callable[[Any], list[str]], meanings: Mapping[str, str] | None = None
) -> Grid:
    """A column for each of these performances, and a line for each measure that ``names_of`` gives for any."""
    each = [{name: getattr(own, name) for name in names_of(own)} for own in performances.values()]
    lines = []
    for name in dict.fromkeys(name for own in reversed(each) for name in own):
        cells = [cell(name, own[name]) if name in own else Cell("") for own in each]
        lines.append([Cell(STYLES[name].title, (meanings or {}).get(name, STYLES[name].meaning)), *cells])
        if name in _BASELINES:
            values = [getattr(performance, f"baseline_{name}") for performance in performances.values()]
            cells = [Cell("" if value is None else value_text(name, value)) for value in values]
            lines.append([Cell(_BASELINES[name]), *cells])
    return Grid(["", *performances], lines)


def table_grid(table: pd.DataFrame, heading: str, label: str, names: Sequence[str]) -> Grid:
    """``heading`` stands above the table's column ``label``."""
    titles = {"n_rows": "Rows", "stated": "Predicted", "predicted": "Predicted", "observed": "Observed"}
    lines = []
    for record in table.to_dict("records"):
        row = {str(name): value for name, value in record.items()}
        line = [Cell(row[label])]
        for name in names:
            if name in STYLES:
                line.append(cell(name, from_cells(row, name)))
            elif name == "n_rows":
                line.append(Cell(f"{row[name]:,}"))
            else:
                line.append(Cell(NOT_DEFINED if math.isnan(row[name]) else percent(row[name])))
        lines.append(line)
    return Grid([heading, *(titles.get(name) or STYLES[name].title for name in names)], lines)


def class_grid(performance: Performance, order: list[int]) -> Grid | None:
    table = performance.per_class
    if table is None:
        return None
    names = ["n_rows", "auc", "average_precision", "calibration_slope", "sensitivity", "specificity", "ppv", "npv"]
    return table_grid(table.iloc[order], "Class", "class", [name for name in names if name in table])


def baseline_grid(table: pd.DataFrame | None) -> Grid | None:
    return None if table is None else table_grid(table.reset_index(), "Model", "model", YARDSTICK_MEASURES)


def ratio_text(value: float) -> str:
    return amount_text(value) if value < 1e6 else f"{value:.3g}"
