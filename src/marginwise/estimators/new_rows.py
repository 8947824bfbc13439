"""A fitted formula on new rows: measuring it, and watching for drift."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.estimators.arguments import Arguments
from marginwise.estimators.given import Given
from marginwise.estimators.outputs import outputs_of
from marginwise.estimators.partitioned import as_examples, in_partitions, is_partitioned, naming_the_partition
from marginwise.formula import Formula, Logit, Points
from marginwise.formula.drift import SCORE, Baseline, Monitor
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.performance import Performance
from marginwise.metrics.predictions import Predictions
from marginwise.selection.plans import unit_numbers
from marginwise.support.arrays import Ints, Labels
from marginwise.support.warning import warn_caller
from marginwise.tables.counts import WeightKind
from marginwise.tables.frames import encode
from marginwise.tables.labels import label_array
from marginwise.tables.subgroups import Subgroups, Times
from marginwise.tables.surprises import surprise_note, surprises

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


def given_rows(arguments: Arguments, y: Labels, weight_kind: WeightKind) -> Given:
    """For the arguments of `Outputs`. It warns if the weights are taken as counts unasked."""
    given = Given.of(cast(pd.DataFrame, arguments.X), y, arguments, weight_kind)
    for note in given.observations.notes if given.observations.rows is not None else []:
        warn_caller(note)
    return given


def periods_of(given: Given) -> Subgroups | None:
    return None if given.time is None else Times.of(given.time).periods(np.arange(1, _PERIODS) / _PERIODS)


def measure(measurer: Measurer, rows: Predictions, arguments: Arguments, weight_kind: WeightKind) -> Performance:
    """The ``arguments`` have the rows' weights."""
    given = given_rows(arguments, rows.truth, weight_kind)
    repeated = {name: given.observations.repeat(part) for name, part in vars(rows).items()}
    rows = replace(Predictions(**repeated), weights=given.rows.weights)
    if given.groups is not None:
        rows = replace(rows, units=unit_numbers(given.groups, rows.truth.size))
    return measurer.performance(rows, given.subgroups, periods_of(given))


class _Watched(NamedTuple):
    monitor: Monitor
    unseen: Counter[str]


def drift_of(
    formula: Formula, baseline: Baseline | None, arguments: Arguments, weight_kind: WeightKind
) -> pd.DataFrame:
    """The table of a `Monitor`. Any y holds classes, and only helps to infer the kind of weights."""
    monitor = Monitor(formula, baseline)
    if not is_partitioned(arguments.X):
        table, arguments = outputs_of(formula, arguments, lambda table: table)
        y = np.zeros(len(table)) if arguments.y is None else class_places(arguments.y, formula.classes, len(table))
        given = given_rows(arguments, y, weight_kind)
        monitor.add(given.observations.repeat(table), given.rows.weights)
        return monitor.table()

    def watched(block: Arguments) -> _Watched:
        own, table = Monitor(formula, baseline), encode(formula.header.match(block.X, names), formula.inputs)
        own.add(table, as_examples(block._replace(y=None)).rows.weights, are_counts=weight_kind == "frequency")
        return _Watched(own, surprises(table, formula.inputs))

    names, blocks = formula.input_names, in_partitions(arguments, -1)
    each = blocks.through(lambda at, own: naming_the_partition(at, own, watched))
    monitor, unseen = each.sum(lambda own: own, "Counting the rows")
    if unseen:
        warn_caller(surprise_note(unseen))
    return monitor.table()


def with_measures(drift: pd.DataFrame, found: Performance, expected: Performance) -> pd.DataFrame:
    """A table of `Monitor`, with each measure and its estimate in the line of the score."""
    cells: dict[str, float] = {}
    for name, estimate in expected.estimates().items():
        if name not in drift:
            cells |= {name: getattr(found, name).value, f"{name}_expected": estimate.value}
    return drift.join(pd.DataFrame(cells, [SCORE]))
