"""A card as text, to be filled in by hand."""

from itertools import groupby

import numpy as np
import pandas as pd

from marginwise.formula.cards import Card
from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.hazard_text import baseline_lines
from marginwise.formula.links import Hazards
from marginwise.support.text import number_text, percent, wrapped_list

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
        baseline_lines(card.link) if isinstance(card.link, Hazards) else _decision_lines(card),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _observed(table: pd.DataFrame, card: Card) -> list[list[str]]:
    """Columns of text, with their titles."""
    if "share" not in table:
        return []
    rates = ["" if np.isnan(rate) else percent(rate) for rate in table["rate"]]
    title = "Kaplan-Meier" if isinstance(card.link, Hazards) else f"were {card.formula.classes[card.link.positive]}"
    return [["rows", *(percent(share) if share else "" for share in table["share"])], [title, *rates]]


def _right_aligned(columns: list[list[str]]) -> list[str]:
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]


def _band_lines(card: Card, table: pd.DataFrame) -> list[str]:
    if not card.questions:
        return [f"Every row has a total of {card.least_total} points."]
    titles, *numbers = _right_aligned([["points", *map(str, table["points"])], *_observed(table, card)])
    names = [wrapped_list(band.split(", "), _BAND_WIDTH, indent="  ") for band in table["band"]]
    width = max(len(line) for lines in names for line in lines)
    units = {column.name: f" (in {column.notation.unit})" for column in card.formula.inputs if column.is_duration}
    lines, last_column = ["Add up the points of one band of each column:", f"    {'':<{width}}  {titles}"], None
    for column, (*earlier, name), own in zip(table["column"], names, numbers, strict=True):
        if column != last_column:
            lines.append(f"  {column}{units.get(column, '')}")
        lines += [f"    {line}" for line in earlier]
        lines.append(f"    {name:<{width}}  {own}".rstrip())
        last_column = column
    return lines


def _risk_title(card: Card, digits: int) -> str:
    link = card.link
    if isinstance(link, Hazards):
        ratio = f"Each point multiplies the hazard by {np.exp(link.predictions(np.ones(1)).item()):.3g}."
        return f"{ratio} The risk of {link.target} by {link.duration} {number_text(link.horizon)}:"
    exponent = f"{-link.intercept:.{digits}g} {'-' if link.slope > 0 else '+'} {abs(link.slope):.{digits}g} * total"
    return f"The risk is P[{card.formula.classes[link.positive]}] = 1 / (1 + exp({exponent})):"


def _risk_lines(card: Card, table: pd.DataFrame, digits: int) -> list[str]:
    columns = [["total", *map(str, table["total"])], ["risk", *map(percent, table["risk"])]]
    lines = [_risk_title(card, digits)]
    lines += [f"  {line}".rstrip() for line in _right_aligned(columns + _observed(table, card))]
    if "share" in table and len(table) <= card.most_total - card.least_total:
        lines.append("The rows of a line are those from its total up to the next line's.")
    return lines


def _span(card: Card, first: int, last: int) -> str:
    if (first, last) == (card.least_total, card.most_total):
        return "At every total"
    if first == last:
        return f"At a total of {first}"
    if first == card.least_total:
        return f"At a total of {last} or less"
    return f"At a total of {first} or more" if last == card.most_total else f"At a total of {first} to {last}"


def _decision_lines(card: Card) -> list[str]:
    totals = np.arange(card.least_total, card.most_total + 1)
    decision = card.formula.rule.decide(card.proba_at(totals), card.formula.classes)
    outcomes = zip(decision.label.tolist(), decision.rejected.tolist(), strict=True)
    lines, first = [], card.least_total
    for (label, is_rejected), run in groupby(outcomes):
        last = first + len(list(run)) - 1
        action = f"leave the row undecided; it leans to {label}" if is_rejected else f"predict {label}"
        lines.append(f"{_span(card, first, last)}, {action}.")
        first = last + 1
    return lines
