"""A card as text, to be filled in by hand."""

from itertools import groupby

import numpy as np
import pandas as pd

from marginwise.formula.cards import Card
from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.hazard_text import baseline_lines
from marginwise.formula.links import Hazards
from marginwise.support.text import number_text, percent, wrapped_list
from marginwise.tables.columns import Column

#: A longer band goes on in the next line.
_BAND_WIDTH = 44


def card_text(
    formula: EncodedFormula, digits: int, bands: pd.DataFrame | None = None, risks: pd.DataFrame | None = None
) -> str:
    """``bands`` and ``risks`` are the card's tables, if they are to show what training observed."""
    card = Card(formula)
    sections = [
        _band_lines(card, card.band_table() if bands is None else bands),
        _risk_lines(card, card.risk_table() if risks is None else risks, digits),
        baseline_lines(card.link) if isinstance(card.link, Hazards) else decision_lines(card),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


def percents(shares: pd.Series) -> list[str]:
    return ["" if np.isnan(share) else percent(share) for share in shares]


def _observed(table: pd.DataFrame, card: Card) -> list[list[str]]:
    """Columns of text, with their titles. A line that spans several totals has its mean risk beside its rate."""
    if "share" not in table:
        return []
    columns = [["rows", *percents(table["share"].where(table["share"] > 0))]]
    if "predicted" in table and card.has_long_scale and table["predicted"].notna().any():
        columns.append(["mean risk", *percents(table["predicted"])])
    title = "Kaplan-Meier" if isinstance(card.link, Hazards) else f"were {card.formula.classes[card.link.positive]}"
    return [*columns, [title, *percents(table["rate"])]] if table["rate"].notna().any() else columns


def _right_aligned(columns: list[list[str]]) -> list[str]:
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]


def column_title(column: Column) -> str:
    return f"{column.name} (in {column.notation.unit})" if column.is_duration else column.name


def _band_lines(card: Card, table: pd.DataFrame) -> list[str]:
    if not card.questions:
        return [f"Every row has a total of {card.least_total} points."]
    titles, *numbers = _right_aligned([["points", *map(str, table["points"])], *_observed(table, card)])
    names = [wrapped_list(band.split(", "), _BAND_WIDTH, indent="  ") for band in table["band"]]
    width = max(len(line) for lines in names for line in lines)
    named = {column.name: column_title(column) for column in card.formula.inputs}
    lines, last_column = ["For each column, find the band and add its points:", f"    {'':<{width}}  {titles}"], None
    for column, (*earlier, name), own in zip(table["column"], names, numbers, strict=True):
        if column != last_column:
            lines.append(f"  {named[column]}")
        lines += [f"    {line}" for line in earlier]
        lines.append(f"    {name:<{width}}  {own}".rstrip())
        last_column = column
    return lines


def risk_title(card: Card, digits: int) -> str:
    link = card.link
    if isinstance(link, Hazards):
        ratio = f"Each point multiplies the hazard by {np.exp(link.predictions(np.ones(1)).item()):.3g}."
        return f"{ratio} Risk of {link.target} by {link.duration} = {number_text(link.horizon)}"
    exponent = f"{-link.intercept:.{digits}g} {'-' if link.slope > 0 else '+'} {abs(link.slope):.{digits}g} * total"
    return f"The risk is P[{card.formula.classes[link.positive]}] = 1 / (1 + exp({exponent}))"


def _risk_lines(card: Card, table: pd.DataFrame, digits: int) -> list[str]:
    columns = [["total", *map(str, table["total"])], ["risk", *map(percent, table["risk"])]]
    lines = [f"{risk_title(card, digits)}:"]
    lines += [f"  {line}".rstrip() for line in _right_aligned(columns + _observed(table, card))]
    if "share" in table and card.has_long_scale:
        lines.append("risk is at that total. The other columns cover the rows up to the next total.")
    return lines


def _span(card: Card, first: int, last: int) -> str:
    if (first, last) == (card.least_total, card.most_total):
        return "At every total"
    if first == last:
        return f"At a total of {first}"
    if first == card.least_total:
        return f"At a total of {last} or less"
    return f"At a total of {first} or more" if last == card.most_total else f"At a total of {first} to {last}"


def decision_lines(card: Card) -> list[str]:
    totals = np.arange(card.least_total, card.most_total + 1)
    decision = card.formula.rule.decide(card.proba_at(totals), card.formula.classes)
    outcomes = zip(decision.label.tolist(), decision.rejected.tolist(), strict=True)
    lines, first = [], card.least_total
    for (label, is_rejected), run in groupby(outcomes):
        last = first + len(list(run)) - 1
        action = f"leave the row undecided; the best guess is {label}" if is_rejected else f"predict {label}"
        lines.append(f"{_span(card, first, last)}, {action}.")
        first = last + 1
    return lines
