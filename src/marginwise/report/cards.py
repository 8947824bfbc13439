"""A card as tables."""

import math
from typing import Any

import pandas as pd

from marginwise.formula import Hazards
from marginwise.formula.card_text import _decision_lines, _risk_lines
from marginwise.formula.cards import Card
from marginwise.report.formula import DIGITS, Section, baseline_table
from marginwise.report.grid import Cell, Grid, Table
from marginwise.support.text import percent


def _shares(values: pd.Series) -> list[str]:
    return ["" if math.isnan(value) else percent(value) for value in values]


def _grid(columns: dict[str, list[str]], groups: list[str] | None = None) -> Grid:
    return Grid(list(columns), [list(map(Cell, line)) for line in zip(*columns.values(), strict=True)], groups or ())


def card_section(model: Any) -> Section:
    card, bands, risks = Card(model.formula_), model.table_, model.risks_
    link = card.link
    rate = "Observed risk" if isinstance(link, Hazards) else f"Rate of {model.formula_.classes[link.positive]}"
    columns = {"Band": list(bands["band"]), "Points": list(map(str, bands["points"]))}
    columns |= {"Rows": _shares(bands["share"].where(bands["share"] > 0)), rate: _shares(bands["rate"])}
    tables = [Table("", _grid(columns, list(bands["column"])))] if card.questions else []
    columns = {"Total": list(map(str, risks["total"])), "Risk": _shares(risks["risk"])}
    columns |= {"Rows": _shares(risks["share"].where(risks["share"] > 0)), rate: _shares(risks["rate"])}
    paragraphs = [[_risk_lines(card, risks, DIGITS)[0].removesuffix(":") + "."]]
    later_tables = [Table("Risk by total", _grid(columns))]
    if isinstance(link, Hazards):
        later_tables.append(baseline_table(link))
    else:
        paragraphs.append(_decision_lines(card))
    return Section(
        "Scorecard", "total = the sum of the points of one band of each column", tables, paragraphs, later_tables
    )
