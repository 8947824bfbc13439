"""A fitted formula on new rows: measuring it, and watching for drift."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.estimators.given import Given
from marginwise.formula import Formula, Logit, Points
from marginwise.formula.drift import SCORE, Baseline, Monitor
from marginwise.formula.encoded import Outcome
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.performance import Performance
from marginwise.metrics.predictions import Predictions
from marginwise.selection.plans import unit_numbers
from marginwise.support.arrays import Floats, Ints, Labels, Table
from marginwise.support.warning import warn_caller
from marginwise.tables.counts import WeightKind
from marginwise.tables.labels import label_array
from marginwise.tables.subgroups import By, Subgroups, Times, Values

#: New rows are cut into this many periods.
_PERIODS = 5


def positive_place(formula: Formula | None) -> int:
    """Of two classes, the one that the measures speak of."""
    return formula.link.positive if formula and isinstance(formula.link, Logit | Points) else 1


def measurer_of(formula: Formula) -> Measurer:
    return Measurer(formula.classes, formula.rule.stated_costs, positive_place(formula))


def class_places(y: ArrayLike, classes: Labels, n_rows: int) -> Ints:
    """A class that training never saw is one past the last."""
    truth = pd.Index(classes).get_indexer(cast(pd.Index, label_array(y))) % (classes.size + 1)
    if truth.shape != (n_rows,) or (truth == classes.size).all():
        raise ValueError(f"y must have a label for each row, from the classes {classes.tolist()}.")
    return truth


def predictions_of(formula: Formula, outcome: Outcome, truth: Ints, weights: Floats) -> Predictions:
    assert outcome.proba is not None
    return Predictions.under(formula.rule, truth, outcome.proba, weights, rejected=outcome.decision.rejected)


def frame_of(formula: Formula, X: Table, n_rows: int, *uses: object) -> pd.DataFrame:
    """The columns that ``time`` and ``by`` may name, and that show what weights are. With no such use, none is read."""
    is_used = any(use is not None for use in uses)
    return formula.header.match(X, formula.input_names) if is_used else pd.DataFrame(index=range(n_rows))


def given_rows(
    frame: pd.DataFrame,
    y: Labels,
    sample_weight: ArrayLike | None,
    weight_kind: WeightKind,
    groups: ArrayLike | None = None,
    time: Values | None = None,
    by: By | None = None,
) -> Given:
    """With a warning if the weights are taken as counts unasked."""
    given = Given.of(frame, y, sample_weight, weight_kind, groups, time, by)
    for note in given.observations.notes if given.observations.rows is not None else []:
        warn_caller(note)
    return given


def periods_of(given: Given) -> Subgroups | None:
    return None if given.time is None else Times.of(given.time).periods(np.arange(1, _PERIODS) / _PERIODS)


def measure(
    measurer: Measurer,
    rows: Predictions,
    frame: pd.DataFrame,
    groups: ArrayLike | None,
    time: Values | None,
    by: By | None,
    weight_kind: WeightKind = "auto",
) -> Performance:
    """``frame`` is that of `frame_of`."""
    given = given_rows(frame, rows.truth, rows.weights, weight_kind, groups, time, by)
    repeated = {name: given.observations.repeat(part) for name, part in vars(rows).items()}
    rows = replace(Predictions(**repeated), weights=given.rows.weights)
    if given.groups is not None:
        rows = replace(rows, units=unit_numbers(given.groups, rows.truth.size))
    return measurer.performance(rows, given.subgroups, periods_of(given))


def drift_of(
    formula: Formula, baseline: Baseline | None, X: Table, sample_weight: ArrayLike | None, weight_kind: WeightKind
) -> pd.DataFrame:
    """The table of a `Monitor`, for rows with no target."""
    monitor, table = Monitor(formula, baseline), formula.read(X)
    given = Given.of(pd.DataFrame(index=range(len(table))), np.zeros(len(table)), sample_weight, weight_kind)
    monitor.add(given.observations.repeat(table), given.rows.weights)
    return monitor.table()


def with_measures(drift: pd.DataFrame, found: Performance, expected: Performance) -> pd.DataFrame:
    """A table of `Monitor`, with each measure and its estimate in the line of the score."""
    cells: dict[str, float] = {}
    for name, estimate in expected.estimates().items():
        if name not in drift:
            cells |= {name: getattr(found, name).value, f"{name}_expected": estimate.value}
    return drift.join(pd.DataFrame(cells, [SCORE]))
