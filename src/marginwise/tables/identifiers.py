"""Recognising columns that only say which row, or which subject, this is.

Each function here takes one value for each row or, once subjects are known, one for each subject.
"""

import numpy as np
from scipy.special import bdtr, ndtr, pdtr

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.tables.agreement import LEVEL, has_trend, outcomes_of, run_lengths
from marginwise.tables.columns import Column
from marginwise.tables.name_hints import Hint, hint_of

#: In an identifier, this share of the values are distinct.
DISTINCT = 0.9
#: It takes this many values to detect an identifier by them alone, and that many if the name says so too.
_LEAST_VALUES, _LEAST_NAMED = 20, 5
#: "Nearly always", for the steps from one serial number to the next.
_REGULAR = 0.9
#: Measurements in whole numbers, such as an age or a percentage, seldom fill a longer range than this.
VERY_MANY_VALUES = 100
_LONG_NUMBER = 100_000
_YEARS = (1500, 2100)
#: Among thousands of columns, an identifier is looked for only this near either end, or where a name suggests one.
_NEAR_AN_END = 200
_NAMING = (Hint.SUBJECT, Hint.IDENTIFIER)


def suspects(columns: list[Column]) -> list[int]:
    """The columns that are worth a look."""
    return [
        at
        for at, column in enumerate(columns)
        if column.kind == "category" or min(at, len(columns) - at) < _NEAR_AN_END or hint_of(column.name) in _NAMING
    ]


def are_whole(values: Floats) -> bool:
    return not (np.abs(values - values.round()) > 0).any()


def are_distinct(n_values: int, n_filled: int, hint: Hint) -> bool:
    return n_values >= (_LEAST_NAMED if hint in _NAMING else _LEAST_VALUES) and n_values > DISTINCT * n_filled


def is_free_text(column: Column, n_filled: int) -> bool:
    count = len(column.levels)
    if count < _LEAST_VALUES or count <= n_filled / 2:
        return False
    return bool(np.mean([level.count(" ") + 1 for level in column.levels[:1000]]) > 4)


def are_consecutive(distinct: Floats, step: float | None = None) -> bool:
    """Whether these sorted values nearly always follow each other at this step, or else at any one."""
    steps = np.diff(distinct)
    return bool(np.mean(steps == (step or np.median(steps))) > _REGULAR)


def _is_in_order(values: Floats) -> bool:
    return bool(abs(np.sign(np.diff(values)).mean()) > _REGULAR)


def _spacings(distinct: Floats) -> Floats:
    """How far apart the numbers lie in each tenth of them."""
    tenths = np.linspace(0, distinct.size - 1, 11).astype(np.int64)
    return np.asarray(np.diff(distinct[tenths]) / np.diff(tenths))


def _rises_evenly(values: Floats, distinct: Floats) -> bool:
    """Down the table, but for one jump. A sorted measurement thins out towards its ends."""
    spacings = np.sort(_spacings(distinct))
    return _is_in_order(values) and bool(spacings[-2] < 1.6 * spacings[0])


def _thins_out(distinct: Floats) -> bool:
    """Towards its ends, as a measurement does and codes do not."""
    spacings = _spacings(distinct)
    return bool(spacings[[0, -1]].mean() > 2 * np.median(spacings))


def _are_serial(values: Floats, distinct: Floats, n_columns: int) -> bool:
    """Whether the numbers were handed out one after another, perhaps with skips and a few repeats.

    Measurements that lie as densely would repeat by chance, as birthdays do.
    """
    steps = np.diff(distinct)
    usual_step, n_repeats = np.median(steps), values.size - distinct.size
    unit = usual_step if np.mean(steps == usual_step) > 0.5 else 1.0
    by_chance = values.size * unit / (2 * np.median(_spacings(distinct)))
    if n_repeats < by_chance / 4 and pdtr(n_repeats, by_chance) < LEVEL / n_columns:
        return True
    return bool(n_repeats <= 1 + by_chance / 4) and _rises_evenly(values, distinct)


def _is_sorted(labels: Labels) -> bool:
    """Whether the targets look as they do after sorting: classes in unbroken runs, or numbers that never turn."""
    if labels.dtype.kind != "f":
        lengths = run_lengths(labels)
        # Among independent rows, half the runs or more are of one row.
        are_long = lengths.min() > 2 or bdtr(np.count_nonzero(lengths == 1), lengths.size, 0.5) < LEVEL
        return bool(are_long or lengths.size == np.unique(labels).size)
    steps = np.diff(labels)
    if steps.min() < 0 < steps.max():
        return False
    # An exact law is monotonic too. But the steps of a sorted sample are ragged: these contrasts are then uniform.
    sums = np.abs(steps[:-1:2] + steps[1::2])
    contrasts = np.abs(steps[:-1:2] - steps[1::2])[sums > 0] / sums[sums > 0]
    return bool(ndtr((contrasts - 0.5).sum() / np.sqrt(max(contrasts.size, 1) / 12)) > LEVEL)


def sorts_target(values: Floats, labels: Labels) -> bool:
    """Whether the rows seem to have been sorted by their target, and then given these numbers."""
    is_filled = ~np.isnan(values)
    values, labels = values[is_filled], labels[is_filled]
    return _is_sorted(labels if _is_in_order(values) else labels[values.argsort(kind="stable")])


def _are_years(distinct: Floats, hint: Hint) -> bool:
    """A generated or projected series may run on past the present, which its name must then say."""
    first, last = _YEARS
    return bool(first <= distinct[0] <= last and (distinct[-1] <= last or hint is Hint.QUANTITY))


class RowCounter:
    """Whole numbers that are all but distinct. They may be an identifier, or a quantity such as a year."""

    def __init__(self, values: Floats, distinct: Floats, hint: Hint, *, is_serial: bool) -> None:
        is_in_order = _is_in_order(values[~np.isnan(values)])
        self._values, self._hint = values, hint
        self._is_measured = not is_serial and distinct.size >= _LEAST_VALUES and _thins_out(distinct)
        self._is_serial = is_serial or (is_in_order and not self._is_measured)
        self._are_years = _are_years(distinct, hint)
        self._counts_rows = bool(np.median(np.diff(distinct)) == 1) and is_in_order

    @classmethod
    def of(cls, values: Floats, rows: Ints | slice, name: str, n_columns: int) -> "RowCounter | None":
        """None unless the values in these rows are serial numbers, or the name says that they identify something."""
        if not are_whole(values[:1000]):
            return None
        hint, filled = hint_of(name), values[rows]
        filled = filled[~np.isnan(filled)]
        distinct = np.unique(filled)
        if not are_distinct(distinct.size, filled.size, hint) or not are_whole(distinct):
            return None
        is_serial = distinct.size >= _LEAST_VALUES and _are_serial(filled, distinct, n_columns)
        return cls(values, distinct, hint, is_serial=is_serial) if is_serial or hint in _NAMING else None

    @property
    def seems_a_quantity(self) -> bool:
        """Without a look at the target."""
        return self._hint is Hint.QUANTITY or (self._are_years and self._hint not in _NAMING)

    def is_identifier(self, rows: Ints, labels: Labels, residuals: Floats) -> bool:
        """Judged on independent ``rows`` in the table's order, by their targets and a linear fit's residuals."""
        values = self._values[rows]
        is_filled = ~np.isnan(values)
        if np.count_nonzero(is_filled) < _LEAST_NAMED:
            return not self.seems_a_quantity
        if self.seems_a_quantity:
            return self._counts_rows and not self._are_years and sorts_target(values, labels)
        if self._hint in _NAMING and self._is_serial and not self._are_years:
            return True
        if not self._is_measured and sorts_target(values, labels):
            return True
        return not has_trend(values[is_filled], np.vstack([outcomes_of(labels), residuals])[:, is_filled])


def _follows(labels: Labels, values: Floats) -> bool:
    """Whether the target has a trend in these values, other than one from sorting."""
    is_filled = ~np.isnan(values)
    return has_trend(values[is_filled], outcomes_of(labels[is_filled])) and not sorts_target(values, labels)


def numbers_subjects(values: Floats, name: str, labels: Labels) -> bool:
    """Whether whole numbers that tell subjects apart are their codes, and not a measurement that is fixed for each."""
    hint, filled = hint_of(name), values[~np.isnan(values)]
    distinct = np.unique(filled)
    if _are_years(distinct, hint) and hint not in _NAMING:
        return False
    is_serial = are_consecutive(distinct) or (distinct.size >= _LEAST_VALUES and _rises_evenly(filled, distinct))
    if hint is Hint.SUBJECT or (is_serial and hint is not Hint.QUANTITY):
        return True
    return (is_serial or hint in (Hint.IDENTIFIER, Hint.NUMBERING)) and not _follows(labels, values)


def are_arbitrary(values: Floats, labels: Labels) -> bool:
    """Whether subjects' whole numbers are spread evenly, as drawn codes are, and say nothing about new subjects.

    They must be many, so that a trend would show, or else long.
    """
    distinct = np.unique(values[~np.isnan(values)])
    if distinct.size < (_LEAST_VALUES if distinct[0] >= _LONG_NUMBER else VERY_MANY_VALUES):
        return False
    return not _thins_out(distinct) and not _follows(labels, values)
