"""A card as tables: its bands, the risk at each total, and what an analyst reads from those."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from marginwise.estimators.new_rows import positive_place
from marginwise.estimators.scorecard import ScorecardClassifier
from marginwise.formula import Hazards
from marginwise.formula.card_text import column_title, decision_lines, percents, risk_title
from marginwise.formula.cards import Card
from marginwise.report.formula import DIGITS, Section, baseline_table
from marginwise.report.grid import Cell, Grid, Table
from marginwise.support.text import percent

_WITHHELD = "A rate is suppressed for fewer than five rows."


def _grid(columns: dict[str, list[str]], groups: Sequence[str] = ()) -> Grid:
    return Grid(list(columns), [list(map(Cell, line)) for line in zip(*columns.values(), strict=True)], groups)


def _which_rows(model: Any) -> str:
    return (
        "Computed on the rows of the last revision."
        if model.revisions_
        else "Computed in-sample, on the training rows."
    )


def _rows(table: pd.DataFrame) -> list[str]:
    return percents(table["share"].where(table["share"] > 0))


def _band_table(model: Any, rate: str) -> Table:
    formula, has_evidence = model.formula_, isinstance(model, ScorecardClassifier)
    bands = model.weight_of_evidence() if has_evidence else model.table_
    columns = {"Band": list(bands["band"]), "Points": list(map(str, bands["points"]))}
    columns |= {"Rows": _rows(bands), rate: percents(bands["rate"])}
    if has_evidence:
        columns["WoE"] = ["" if math.isnan(woe) else f"{round(woe, 2) + 0.0:+.2f}" for woe in bands["woe"]]
    titles = {column.name: column_title(column) for column in formula.inputs}
    return Table("", _grid(columns, [titles[name] for name in bands["column"]]))


def _risk_table(card: Card, model: Any, rate: str) -> Table:
    """A line of a long scale spans several totals, so its rate stands beside the mean risk of the same rows."""
    risks = model.risks_
    firsts = risks["total"].to_numpy()
    lasts = np.append(firsts[1:] - 1, card.most_total)
    columns: dict[str, list[str]] = {"Total": [], "Risk": []}
    for first, last, at_first, at_last in zip(firsts, lasts, risks["risk"], card.risks_at(lasts), strict=True):
        columns["Total"].append(f"{first}" if first == last else f"{first} to {last}")
        columns["Risk"].append(percent(at_first) + ("" if first == last else f" to {percent(at_last)}"))
    columns["Rows"] = _rows(risks)
    if card.has_long_scale and risks["predicted"].notna().any():
        columns["Mean risk"] = percents(risks["predicted"])
    if risks["rate"].isna().all():
        return Table("Risk by total", _grid(columns), _which_rows(model))
    return Table("Risk by total", _grid(columns | {rate: percents(risks["rate"])}), f"{_which_rows(model)} {_WITHHELD}")


def _cutoff_table(model: ScorecardClassifier, positive: object) -> Table:
    table = model.cutoffs()
    columns = {"Cut-off": list(map(str, table["cutoff"]))}
    if model.max_points is None:
        columns |= {
            "Approval rate": percents(table["approval_rate"]),
            f"Rate of {positive}": percents(table["bad_rate"]),
        }
        rule = f"Totals at or above the cut-off are approved, and the rate of {positive} is among the approved."
    else:
        columns |= {"Flagged": percents(1 - table["approval_rate"]), "NPV": percents(1 - table["bad_rate"])}
        rule = "Totals at or above the cut-off are flagged."
    columns |= {"Sensitivity": percents(table["sensitivity"]), "Specificity": percents(table["specificity"])}
    rates = "A suppressed rate is replaced by the neighbouring one."
    if model.risks_["rate"].isna().all():
        rates = "Their labels are not known, so the figures are those that the scorecard predicts."
    return Table("Cut-offs", _grid(columns), f"{rule} {_which_rows(model)} {rates}")


def analyst_tables(model: object) -> list[Table]:
    if not isinstance(model, ScorecardClassifier) or not model.selected_features_:
        return []
    positive = model.classes_[positive_place(model.formula_)]
    values, points = model.information_values(), model.table_.groupby("column", sort=False)["points"]
    columns = {"Column": list(values.index), "Information value": [f"{value:.3f}" for value in values]}
    columns["Range of points"] = list(map(str, points.max() - points.min()))
    note = (
        "Computed for each column alone, over its bands. A band's weight of evidence (WoE) is the log of its share of "
        f"the other rows over its share of {positive}."
    )
    return [_cutoff_table(model, positive), Table("Information value", _grid(columns), note)]


def card_section(model: Any) -> Section:
    card = Card(model.formula_)
    link = card.link
    rate = "Observed risk" if isinstance(link, Hazards) else f"Rate of {model.classes_[link.positive]}"
    paragraphs, later_tables = [[f"{risk_title(card, DIGITS)}."]], [_risk_table(card, model, rate)]
    if isinstance(link, Hazards):
        later_tables.append(baseline_table(link))
    else:
        paragraphs.append(decision_lines(card))
    lead = "total = the sum of the points of one band of each column"
    if not card.questions:
        return Section("Scorecard", f"total = {card.least_total}", [], paragraphs, later_tables)
    return Section("Scorecard", lead, [_band_table(model, rate)], paragraphs, later_tables + analyst_tables(model))
