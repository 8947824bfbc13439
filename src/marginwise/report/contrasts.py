"""Odds ratios, hazard ratios, rate ratios or differences, with the intervals of those that have one."""

import pandas as pd

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula.contrasts import CONTRAST_LEGEND
from marginwise.formula.factors import level_list
from marginwise.report.grid import Cell, Grid, Table
from marginwise.report.measures import amount_text, ratio_text

_MOST_LINES = 100
_WHICH_VALUES = "A numeric column's upper quartile is compared with its lower one, and each level with the most common."


def _table(title: str, contrasts: pd.DataFrame, notes: list[str]) -> Table:
    measure, has_intervals = contrasts["measure"].iloc[0], contrasts["interval"].iloc[0] != ""
    text = amount_text if measure == "difference" else ratio_text
    lines = []
    for row in contrasts.head(_MOST_LINES).to_dict("records"):
        what = f"{row['at']} against {row['against']}" + (f", for {row['class']}" if "class" in row else "")
        line = [Cell(what), Cell(text(row["formula"]))]
        if has_intervals:
            line.append(Cell(text(row["estimate"]), f"{text(row['low'])} to {text(row['high'])}"))
        lines.append(line)
    if len(contrasts) > _MOST_LINES:
        notes = [*notes, f"These are the first {_MOST_LINES} of {len(contrasts):,}."]
    header = ["", "In the formula", "Adjusted estimate"] if has_intervals else ["", measure.capitalize()]
    grid = Grid(header, lines, contrasts["column"].head(_MOST_LINES).tolist())
    name = "Ratios of predictions" if measure == "ratio" else f"{measure.capitalize()}s"
    return Table(f"{name}{title}", grid, " ".join([_WHICH_VALUES, *notes]))


def _merged(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Levels that have the same effect share a line."""
    rounded = contrasts.assign(formula=[float(f"{value:.9g}") for value in contrasts["formula"]])
    alike = rounded.groupby(["column", "against", "formula", "interval", "measure"], sort=False)
    return alike["at"].agg(list).map(level_list).reset_index()


def interval_tables(contrasts: pd.DataFrame) -> list[Table]:
    own = contrasts[contrasts["interval"] != ""]
    if own.empty:
        return []
    return [_table(" with 95% intervals", own, [CONTRAST_LEGEND[kind] for kind in own["interval"].unique()])]


def contrast_tables(model: FormulaEstimator) -> list[Table]:
    """Without intervals, they would only repeat the points of a card, or the many scores of several classes."""
    contrasts = model.contrasts()
    tables, others = interval_tables(contrasts), contrasts[contrasts["interval"] == ""]
    if not others.empty and not model.formula_.is_card and "class" not in others:
        tables.append(_table(", for the other inputs" if tables else "", _merged(others), [CONTRAST_LEGEND[""]]))
    return tables
