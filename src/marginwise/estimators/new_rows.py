"""A fitted formula on new rows: measuring it, and watching for drift."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.formula import Formula, Logit, Points
from marginwise.formula.drift import SCORE
from marginwise.formula.model import Outcome
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.performance import Performance
from marginwise.metrics.predictions import Predictions
from marginwise.selection.plans import unit_numbers
from marginwise.support.arrays import Floats, Ints, Labels, Table
from marginwise.tables.headers import Header
from marginwise.tables.labels import label_array
from marginwise.tables.subgroups import By, Subgroups, Times, Values, read_subgroups

#: New rows are cut into this many periods.
_PERIODS = 5


def positive_place(formula: Formula | None) -> int:
    """Of two classes, the one that the measures speak of."""
    return formula.link.positive if formula and isinstance(formula.link, Logit | Points) else 1


def measurer_of(formula: Formula, class_shares: Floats) -> Measurer:
    return Measurer(formula.classes, formula.rule.stated_costs, int(class_shares.argmax()), positive_place(formula))


def class_places(y: ArrayLike, classes: Labels, n_rows: int) -> Ints:
    """A class that training never saw is one past the last."""
    truth = pd.Index(classes).get_indexer(cast(pd.Index, label_array(y))) % (classes.size + 1)
    if truth.shape != (n_rows,) or (truth == classes.size).all():
        raise ValueError(f"y must have a label for each row, from the classes {classes.tolist()}.")
    return truth


def predictions_of(formula: Formula, outcome: Outcome, truth: Ints, weights: Floats) -> Predictions:
    assert outcome.proba is not None
    return Predictions.under(formula.rule, truth, outcome.proba, weights, rejected=outcome.decision.rejected)


def frame_for_breakdown(X: Table, n_rows: int, time: Values | None, by: By | None) -> pd.DataFrame:
    """The columns that ``time`` and ``by`` may name. Without either, none are read."""
    return pd.DataFrame(index=range(n_rows)) if time is None and by is None else Header.of(X)[1]


def periods_of(time: Values | None, frame: pd.DataFrame) -> Subgroups | None:
    return None if time is None else Times.read(time, frame).periods(np.arange(1, _PERIODS) / _PERIODS)


def measure(
    measurer: Measurer,
    rows: Predictions,
    frame: pd.DataFrame,
    groups: ArrayLike | None,
    time: Values | None,
    by: By | None,
) -> Performance:
    """``frame`` has the columns that ``time`` and ``by`` may name."""
    if groups is not None:
        rows = replace(rows, units=unit_numbers(groups, len(frame)))
    return measurer.performance(rows, read_subgroups(by, frame, rows.weights), periods_of(time, frame))


def with_measures(drift: pd.DataFrame, found: Performance, expected: Performance) -> pd.DataFrame:
    """A table of `Monitor`, with each measure and its estimate in the line of the score."""
    cells: dict[str, float] = {}
    for name, estimate in expected.estimates().items():
        if name not in drift:
            cells |= {name: getattr(found, name).value, f"{name}_expected": estimate.value}
    return drift.join(pd.DataFrame(cells, [SCORE]))
