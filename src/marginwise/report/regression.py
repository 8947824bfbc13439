"""What there is to say about an `AdaptiveRegressor`, beyond what `summary` says of any formula."""

from collections.abc import Mapping
from typing import Any

from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.formula import Identity
from marginwise.metrics.regression import RegressionPerformance
from marginwise.report import summary
from marginwise.report.grid import Cell, Grid
from marginwise.report.headline import Headline, Tile
from marginwise.report.measures import STYLES, cell, estimate_data, records, table_grid, value_text, with_interval
from marginwise.support.text import counted

PROMISE = (
    "The 90% prediction intervals come from the errors on held-out rows with a similar prediction. They hold about "
    "that share of rows like the training rows, on average. That is no guarantee, and says nothing of any one row."
)


def _link(model: AdaptiveRegressor) -> Identity:
    assert isinstance(model.formula_.link, Identity)
    return model.formula_.link


def what_it_is(model: AdaptiveRegressor) -> str:
    link = _link(model)
    subject = f"the {link.statistic} of {link.target}"
    if not model.selected_features_:
        return (
            f"No signal was found: no formula for {subject} did clearly better on held-out rows than none. The model "
            "predicts the same number for every row."
        )
    return f"This model predicts a number, {subject}, with {summary.size_and_shape(model)}"


def _measure_names(model: AdaptiveRegressor, *, is_test: bool) -> list[str]:
    """The held-out rows set the intervals, so their coverage says nothing."""
    names = ["pinball", "below", "mae"] if model.loss == "quantile" else ["rmse", "mae", "r2"]
    return [*names, "coverage"] if is_test else names


def headline(model: AdaptiveRegressor, test: RegressionPerformance | None) -> Headline:
    performance = test or model.performance_
    where = f"On {counted(test.n_rows, 'test row')}" if test else "On new rows, by estimate"
    if model.loss == "quantile":
        below, asked = value_text("below", performance.below.value), f"{100 * model.quantile:g}%"
        sentence = f"{where}, {below} of the targets are at or below the prediction, where {asked} were asked for."
    else:
        sentence = f"{where}, it is off by {value_text('mae', performance.mae.value)} on average"
        explained = f", and explains {max(performance.r2.value, 0.0):.0%} of the variance"
        sentence += f"{explained if performance.r2.is_defined else ''}."
    tiles = []
    for name in _measure_names(model, is_test=test is not None):
        value, interval = cell(name, getattr(performance, name))
        tiles.append(Tile(value, STYLES[name].title, interval))
    return Headline([sentence], tiles)


def result_rows(model: AdaptiveRegressor, performance: RegressionPerformance) -> list[tuple[str, str]]:
    """Rows of (what, value)."""
    names = _measure_names(model, is_test=performance is not model.performance_)
    return [(STYLES[name].title, with_interval(name, getattr(performance, name))) for name in names]


def side_by_side(model: AdaptiveRegressor, performances: Mapping[str, RegressionPerformance]) -> Grid:
    lines = []
    for name in _measure_names(model, is_test=len(performances) > 1):
        cells = [
            Cell("") if name == "coverage" and own is model.performance_ else cell(name, getattr(own, name))
            for own in performances.values()
        ]
        lines.append([Cell(STYLES[name].title, STYLES[name].meaning), *cells])
    return Grid(["", *performances], lines)


def breakdowns(model: AdaptiveRegressor, performance: RegressionPerformance, rows: str) -> list[tuple[str, Grid]]:
    """Tables by period and by subgroup, with their titles."""
    names = ["n_rows", *_measure_names(model, is_test=True)]
    return [
        (f"By {kind} of {column}, on {rows}", table_grid(part, str(column), "subgroup", names))
        for kind, table in (("period", performance.periods), ("subgroup", performance.subgroups))
        if table is not None
        for column, part in table.groupby("column", sort=False)
    ]


def measures(performance: RegressionPerformance) -> dict[str, Any]:
    """For JSON."""
    tables = {name: records(getattr(performance, name)) for name in ("subgroups", "periods")}
    return {"n_rows": performance.n_rows, **estimate_data(performance.estimates()), **tables}


def regression_summary(
    model: AdaptiveRegressor, test: RegressionPerformance | None, notes: list[str]
) -> dict[str, Any]:
    """For JSON."""
    return {
        "predicts": _link(model).statistic,
        **summary.fit_summary(model, notes),
        "estimated": measures(model.performance_),
        "test": test and measures(test),
        "verdict": " ".join(headline(model, test).sentences),
    }
