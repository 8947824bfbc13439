"""The training rows as a table of the cohort, from the round summaries that a model keeps of its inputs."""

import math
from typing import Any

import numpy as np

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula import Profile
from marginwise.formula.profiles import Marginal
from marginwise.formula.spreads import is_indicator
from marginwise.report.grid import Cell, Grid, Table
from marginwise.support.arrays import Floats, sum_by
from marginwise.support.text import percent
from marginwise.tables.columns import Column
from marginwise.tables.value_text import value_text

_MOST_INPUTS, _MOST_LEVELS = 60, 10
_NOTE = (
    "The training rows, with their weights, in the inputs that the model uses. A number has its median, and in small "
    "print its 1st to 99th percentile. Values that few rows share are rounded."
)


def _shares(column: Column, marginal: Marginal) -> Floats:
    """Of each level, of all other values, and of missing ones. Unlike a model's baseline, no revision changes them."""
    values, shares = map(np.array, marginal)
    n_levels = len(column.levels)
    is_level = (values >= 0) & (column.kind == "category")
    return sum_by(
        np.select([np.isnan(values), is_level], [n_levels + 1, values], n_levels).astype(np.int64), shares, n_levels + 2
    )


def _levels(column: Column, shares: Floats) -> dict[str, float]:
    """The most common, in the category's own order."""
    of_levels = shares[: len(column.levels)]
    shown = np.sort(np.argsort(-of_levels, kind="stable")[:_MOST_LEVELS])
    levels = {column.levels[at]: float(of_levels[at]) for at in shown}
    other = round(float(shares[:-1].sum() - of_levels[shown].sum()), 6)
    return levels | ({"(other)": levels.get("(other)", 0.0) + other} if other > 0 else {})


def _percentiles(column: Column, profile: Profile) -> dict[str, str]:
    values = {"median": profile.typical, "low": profile.low, "high": profile.high}
    if column.kind == "category" or math.isnan(profile.typical):
        return {}
    if column.kind == "date":
        return {name: value_text(math.floor(value), column) for name, value in values.items()}
    return {name: value_text(float(f"{value:.10g}"), column) for name, value in values.items()}


def cohort_records(model: FormulaEstimator) -> list[dict[str, Any]] | None:
    """For each input, the strongest first. A model file of format 1 has kept no counts."""
    formula, baseline, records = model.formula_, model.baseline_, []
    if baseline is None:
        return None
    for name in formula.importances.index:
        at = formula.input_names.index(name)
        column, profile = formula.inputs[at], formula.profiles[at]
        shares = baseline.inputs[at].shares if profile.marginal is None else _shares(column, profile.marginal)
        summary: dict[str, Any] = _percentiles(column, profile)
        if column.kind == "category":
            summary = {"levels": _levels(column, shares)}
        elif profile.marginal and is_indicator(formula, at):
            pairs = zip(*profile.marginal, strict=True)
            summary = {"levels": {value_text(value, column): share for value, share in pairs if not math.isnan(value)}}
        records.append({"column": name, **summary, "missing": float(shares[-1])})
    return records


def _lines(record: dict[str, Any]) -> list[list[Cell]]:
    lines = [[Cell(level), Cell(percent(share))] for level, share in record.get("levels", {}).items()]
    if "median" in record:
        lines.append([Cell("median"), Cell(record["median"], f"{record['low']} to {record['high']}")])
    if record["missing"]:
        lines.append([Cell("missing"), Cell(percent(record["missing"]))])
    return lines


def cohort_table(model: FormulaEstimator, outcome: list[tuple[str, str]]) -> Table | None:
    """``outcome`` has rows of (what, value)."""
    n_rows = model.n_samples_
    named = [] if n_rows is None else [("Sample", [Cell("rows"), Cell(f"{n_rows:,}")])]
    title = "Outcome, as last validated" if model.revisions_ else "Outcome"
    named += [(title, [Cell(what), Cell(value)]) for what, value in outcome]
    for record in (cohort_records(model) or [])[:_MOST_INPUTS]:
        named += [(record["column"], line) for line in _lines(record)]
    if not named:
        return None
    return Table("Cohort", Grid(["", "Training rows"], [line for _, line in named], [name for name, _ in named]), _NOTE)
