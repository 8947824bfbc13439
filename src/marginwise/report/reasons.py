"""Each row's main reasons, and its unusual values, in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from marginwise.formula import Formula
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.tables.cells import Cells
from marginwise.tables.columns import SECONDS_PER_DAY, Column

_REASONS = 3
#: A smaller share of the difference in scores would be shown as 0.00.
_LEAST_SUPPORT = 0.005


def _statement(column: Column, value: float) -> str:
    """What an encoded value is, unless it is an unknown level."""
    if np.isnan(value):
        return f"{column.name} is missing"
    if column.kind == "category":
        return f"{column.name} = {column.levels[int(value)]}"
    if column.kind == "date":
        moment = pd.Timestamp(np.datetime64(round(value * SECONDS_PER_DAY * 1000), "ms"))
        return f"{column.name} = {str(moment).removesuffix(' 00:00:00')}"
    return f"{column.name} = {value:.10g}" + (f" {column.notation.unit}" if column.is_duration else "")


def _statements(column: Column, values: Floats) -> Labels:
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([_statement(column, value) for value in distinct.tolist()], dtype=object)[positions]


def main_reasons(formula: Formula, table: Floats, labels: Ints) -> list[list[str]]:
    """Three columns of text: the inputs that most favour each encoded row's label over its closest rival.

    Each comes with its share of the difference in scores, measured from the average training row. An unusual value
    is no reason, since training says nothing of it.
    """
    rivals = formula.proba_of(table)
    rivals[np.arange(len(table)), labels] = -1.0
    contrasts = formula.link.contrasts(labels, rivals.argmax(axis=1), formula.classes.size)
    support = np.einsum("ro,roc->rc", contrasts, formula.shares_of(table, centered=True))
    support[formula.unusual_of(table)] = 0.0
    reasons = np.full((_REASONS, len(table)), "", dtype=object)
    for rank, inputs in enumerate(np.argsort(-support, axis=1, kind="stable")[:, :_REASONS].T):
        for at in np.unique(inputs):
            rows = np.flatnonzero((inputs == at) & (support[:, at] >= _LEAST_SUPPORT))
            shares = np.array([f" ({share:+.2f})" for share in support[rows, at].tolist()], dtype=object)
            reasons[rank, rows] = _statements(formula.inputs[at], table[rows, at]) + shares
    return list(reasons.tolist())


def _why_unusual(column: Column, values: Floats, cells: Cells, rows: Ints) -> Labels:
    is_gap = np.isnan(values)
    phrases = np.full(rows.size, f"{column.name} is missing, as it never was in training", dtype=object)
    if column.kind == "category":
        what = "a rare or new level" if column.has_rare_levels else "a new level"
        phrases[~is_gap] = [
            f"{column.name} = {cells.texts[code][:60]} is {what}" for code in cells.codes[rows[~is_gap]]
        ]
    else:
        phrases[~is_gap] = _statements(column, values[~is_gap]) + " is far outside the training range"
    return phrases


def unusual_notes(formula: Formula, table: Floats, cells: Sequence[Cells]) -> list[str]:
    """For each encoded row, which of its values are unusual, or "". The ``cells`` are those of the inputs."""
    notes, is_unusual = np.full(len(table), "", dtype=object), formula.unusual_of(table)
    for at in np.flatnonzero(is_unusual.any(axis=0)).tolist():
        rows = np.flatnonzero(is_unusual[:, at])
        earlier = np.where(notes[rows] == "", notes[rows], notes[rows] + "; ")
        notes[rows] = earlier + _why_unusual(formula.inputs[at], table[rows, at], cells[at], rows)
    return list(notes.tolist())
