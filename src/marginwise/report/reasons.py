"""Each row's main reasons, and its unusual values, in words."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from marginwise.formula import Formula, Hazards, Identity, Log, NumericLink, Points
from marginwise.formula.sum_text import factor_text
from marginwise.formula.terms import term_values
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.text import counted
from marginwise.tables.cells import Cells
from marginwise.tables.columns import SECONDS_PER_DAY, UNKNOWN, Column

_REASONS = 3
#: A value that moves the log-odds by less is no reason to give to anyone.
_LEAST_SUPPORT = 0.05
_COMPARISONS = {"number": ("below", "above"), "date": ("before", "after")}


def _value(column: Column, value: float) -> str:
    """What an encoded value is, unless it is an unknown level."""
    if np.isnan(value):
        return "missing"
    if column.kind == "category":
        return column.levels[int(value)]
    if column.kind == "date":
        moment = pd.Timestamp(np.datetime64(round(value * SECONDS_PER_DAY * 1000), "ms"))
        return str(moment).removesuffix(" 00:00:00")
    if column.notation.unit == "%":
        return f"{100 * value:.10g}%"
    return f"{value:.15g}" + (f" {column.notation.unit}" if column.is_duration else "")


def _shortened(typical: float, value: float) -> float:
    """To six digits, or to as many as keep two digits of its distance from the value."""
    shorter = (float(f"{typical:.{digits}g}") for digits in range(6, 17))
    return next((one for one in shorter if abs(one - typical) <= abs(value - typical) / 100), typical)


def _statement(column: Column, typical: float, value: float) -> str:
    statement = f"{column.name} is {_value(column, value)}"
    if np.isnan(value) or np.isnan(typical) or (column.kind == "category" and typical == UNKNOWN):
        return statement
    if column.kind == "category":
        return f"{statement}, where {_value(column, typical)} is typical"
    shown = np.floor(typical) if column.kind == "date" else _shortened(typical, value)
    return f"{statement}, {_COMPARISONS[column.kind][value > typical]} the typical {_value(column, shown)}"


def _amount(formula: Formula, support: float) -> str:
    if formula.is_card:
        return f" ({counted(round(support), 'point')})"
    if isinstance(formula.link, Log | Hazards):
        return f" ({factor_text(support)})"
    if isinstance(formula.link, Identity):
        return f" ({float(f'{support:.3g}'):+g})"
    return f" ({support:+.2f})"


def _in_words(say: Callable[[float], str], values: Floats) -> Labels:
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([say(value) for value in distinct.tolist()], dtype=object)[positions]


def _support(formula: Formula, table: Floats, typical: list[float], contrasts: Floats) -> Floats:
    """(rows, inputs): how much less of that combination of scores each row would have with one value typical."""
    support = np.zeros(table.shape)
    for at, column in enumerate(formula.inputs):
        places = [place for place, term in enumerate(formula.terms) if column.name in term.columns]
        terms = [formula.terms[place] for place in places]
        read = [formula.input_names.index(name) for name in {name for term in terms for name in term.columns}]
        columns, own = [formula.inputs[place] for place in read], table[:, read]
        changes = term_values(terms, columns, own)
        own[:, [place == at for place in read]] = typical[at]
        changes -= term_values(terms, columns, own)
        support[:, at] = (changes.T @ formula.coefficients[places] * contrasts).sum(axis=1)
    return support


def _typical_row(formula: Formula, adverse: int | None) -> tuple[list[float], str]:
    """What reasons are measured from, and that in words."""
    if adverse is None or formula.typical_rows is None:
        return [profile.typical for profile in formula.profiles], "the training rows"
    return list(formula.typical_rows[1 - adverse]), "the half of the training rows with the lowest such probability"


def reference_note(formula: Formula, adverse: int | None) -> str:
    """What the reasons speak for, and what they are measured from."""
    if isinstance(formula.link, NumericLink):
        has_factors = isinstance(formula.link, Log | Hazards) and not formula.is_card
        factors = " Each multiplies it by the factor in brackets." if has_factors else ""
        what = "hazard" if isinstance(formula.link, Hazards) else "prediction"
        return (
            f"The reasons are the values that most move the {what} from that with a typical value, which is the "
            f"median or the most common level among the training rows.{factors}"
        )
    what = "probability of the prediction" if adverse is None else f"probability of {formula.classes[adverse]}"
    unit = "points" if isinstance(formula.link, Points) else "the score"
    return (
        f"The reasons are the values that most raise the {what}, with the difference in {unit} that each makes. A "
        f"typical value is the median, or the most common level, among {_typical_row(formula, adverse)[1]}."
    )


def main_reasons(formula: Formula, table: Floats, predicted: Ints, adverse: int | None) -> list[list[str]]:
    """Three columns of text: the values that most favour the ``adverse`` class, or with None each row's own.

    That class is set against its closest rival. An unusual value is no reason, since training says nothing of it.
    For a number they are the values that move it most, either way.
    """
    typical = _typical_row(formula, adverse)[0]
    if isinstance(formula.link, NumericLink):
        amounts = _support(formula, table, typical, np.ones((len(table), 1)))
        support, least = np.abs(amounts), _LEAST_SUPPORT * max(formula.importances, default=0.0)
    else:
        labels = predicted if adverse is None else np.full(predicted.size, adverse)
        rivals = formula.proba_of(table)
        rivals[np.arange(len(table)), labels] = -1.0
        contrasts = formula.link.contrasts(labels, rivals.argmax(axis=1), formula.classes.size)
        support = _support(formula, table, typical, contrasts)
        amounts = support.round(2)
        least = _LEAST_SUPPORT / abs(formula.link.slope) if isinstance(formula.link, Points) else _LEAST_SUPPORT
    support[formula.unusual_of(table)] = 0.0
    reasons = np.full((_REASONS, len(table)), "", dtype=object)
    for rank, inputs in enumerate(np.argsort(-support, axis=1, kind="stable")[:, :_REASONS].T):
        for at in np.unique(inputs):
            rows = np.flatnonzero((inputs == at) & (support[:, at] >= least))
            say = partial(_statement, formula.inputs[at], typical[at])
            reasons[rank, rows] = _in_words(say, table[rows, at]) + _in_words(
                partial(_amount, formula), amounts[rows, at]
            )
    return list(reasons.tolist())


def _why_unusual(column: Column, values: Floats, cells: Cells, rows: Ints) -> Labels:
    is_missing = np.isnan(values)
    phrases = np.full(rows.size, f"{column.name} is missing (never missing in training)", dtype=object)
    if column.kind == "category":
        what = "a rare or new level" if column.has_rare_levels else "a new level"
        phrases[~is_missing] = [
            f"{column.name} = {cells.texts[code][:60]} is {what}" for code in cells.codes[rows[~is_missing]]
        ]
    else:
        phrases[~is_missing] = _in_words(
            lambda value: f"{column.name} = {_value(column, value)} is far outside the training range",
            values[~is_missing],
        )
    return phrases


def unusual_notes(formula: Formula, table: Floats, cells: Sequence[Cells]) -> list[str]:
    """For each encoded row, which of its values are unusual, or "". The ``cells`` are those of the inputs."""
    notes, is_unusual = np.full(len(table), "", dtype=object), formula.unusual_of(table)
    for at in np.flatnonzero(is_unusual.any(axis=0)).tolist():
        rows = np.flatnonzero(is_unusual[:, at])
        earlier = np.where(notes[rows] == "", notes[rows], notes[rows] + "; ")
        notes[rows] = earlier + _why_unusual(formula.inputs[at], table[rows, at], cells[at], rows)
    return list(notes.tolist())
