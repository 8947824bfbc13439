"""Each row's main reasons, in words."""

import numpy as np
import pandas as pd

from marginwise.formula import Formula
from marginwise.support.arrays import Ints
from marginwise.tables.frames import encode

_REASONS = 3


def _value(cell: object) -> str:
    if pd.isna(cell):
        return "is missing"
    return f"= {cell:.10g}" if isinstance(cell, float) else f"= {str(cell).removesuffix(' 00:00:00')}"


def main_reasons(formula: Formula, frame: pd.DataFrame, labels: Ints) -> list[list[str]]:
    """Three columns of text: the inputs that most favour each row's label over its closest rival.

    Each comes with its share of the difference in scores, measured from the average training row.
    """
    rows = np.arange(len(frame))
    table = encode(frame, formula.inputs)
    rivals = formula.proba_of(table)
    rivals[rows, labels] = -1.0
    contrasts = formula.link.contrasts(labels, rivals.argmax(axis=1), formula.classes.size)
    support = np.einsum("ro,roc->rc", contrasts, formula.shares_of(table, centered=True))
    names = formula.input_names
    cells = [frame[name].tolist() for name in names]
    ranked = np.argsort(-support, axis=1, kind="stable")[:, :_REASONS].T.tolist()
    reasons = [
        [
            f"{names[at]} {_value(cells[at][row])} ({support[row, at]:+.2f})" if support[row, at] >= 0.005 else ""
            for row, at in enumerate(columns)
        ]
        for columns in ranked
    ]
    return reasons + [[""] * len(frame)] * (_REASONS - len(reasons))
