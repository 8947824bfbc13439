"""Which columns are learned from, and which rows must be held out together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.memory import require_memory
from marginwise.tables import identifiers
from marginwise.tables.agreement import LARGEST_SHARE, outcomes_of, residuals_of
from marginwise.tables.backends import plain_values
from marginwise.tables.columns import Column
from marginwise.tables.copies import copy_units, joined_units
from marginwise.tables.counts import row_identifiers_of
from marginwise.tables.frames import describe, encode, non_inputs
from marginwise.tables.identifiers import RowCounter, are_whole
from marginwise.tables.name_hints import hint_of
from marginwise.tables.spellings import level_text
from marginwise.tables.subject_search import MANY_VALUES, SubjectSearch, sample_of
from marginwise.tables.subjects import Subjects, first_rows

#: Repeated rows are worth a note from this share of the rows on.
_MANY_REPEATS = 0.02
#: A trend in a counter is adjusted for at most this many other columns, and one for every ten rows.
_MOST_ADJUSTED = 20
_ROW_IDENTIFIER = "it looks like a row identifier"
_SUBJECT_CODE = "it looks like a subject identifier, whose rows were held out together"


class Screened:
    """The encoded table of the columns to learn from.

    Attributes
    ----------
    table : array of shape (rows, columns)
    columns : list of Column
    left_out : dict
        The reason for each of the other columns.
    units : array of shape (rows,) or None
        Rows that share a number are not independent.
    notes : list of str
    """

    def __init__(
        self, frame: pd.DataFrame, columns: list[Column], left_out: dict[str, str], allowed: Collection[str]
    ) -> None:
        self.table, self.columns = encode(frame, columns), columns
        self.left_out = left_out
        self.units: Ints | None = None
        self.notes: list[str] = []
        self._names = frame.columns.tolist()
        self._exempt = allowed if len(self._names) > 1 else self._names
        self._counters = self._find_counters(slice(None))
        # The target may yet vouch for a counter, so what it takes to bring one back is kept.
        self._with_counters = self.table, self.columns
        doubtful = [name for name, counter in self._counters.items() if not counter.seems_a_quantity]
        self._leave_out(dict.fromkeys(doubtful if len(doubtful) < len(columns) else [], _ROW_IDENTIFIER))

    @classmethod
    def of(
        cls, frame: pd.DataFrame, allowed: Collection[str] = (), orders: Mapping[str, tuple[str, ...]] = {}
    ) -> "Screened":
        """Without free text and row identifiers. The categories in ``orders`` get just those levels, in that order."""
        what = f"A table of {len(frame):,} rows by {frame.shape[1]:,} columns"
        require_memory(8 * frame.size, what, "Fit on a sample of the rows, or on fewer columns.")
        columns = [_in_declared_order(one, frame) for one in describe(frame)]
        columns = [replace(one, levels=orders[one.name]) if one.name in orders else one for one in columns]
        of_counts = [name for name in row_identifiers_of(frame) if name in frame and name not in allowed]
        left_out = dict.fromkeys(of_counts, _ROW_IDENTIFIER) | non_inputs(frame)
        for column in columns:
            if column.kind == "category" and column.name not in allowed and column.name not in left_out:
                n_filled = int(frame[column.name].count())
                if identifiers.is_free_text(column, n_filled):
                    left_out[column.name] = "it looks like free text"
                elif identifiers.are_distinct(len(column.levels), n_filled, hint_of(column.name)):
                    left_out[column.name] = _ROW_IDENTIFIER
        return cls(frame, _others(columns, left_out), left_out, allowed)

    def find_units(self, labels: Labels, *, groups: Ints | None = None) -> None:
        """Find copied rows and subjects' rows, leave out the subjects' codes, and judge counters by the target.

        Parameters
        ----------
        labels : array of shape (rows,)
            Floats for a numeric target, or else the classes.
        groups : array of shape (rows,), optional
            The rows that the user says belong together, numbered from 0.
        """
        rows = self._find_copies(labels)
        rows = self._find_subjects(rows, labels, groups)
        self._judge_counters(rows, labels)

    def _leave_out(self, reasons: dict[str, str]) -> None:
        left_out = self.left_out | reasons
        self.left_out = {name: left_out[name] for name in self._names if name in left_out}
        if any(column.name in reasons for column in self.columns):
            kept = [at for at, column in enumerate(self.columns) if column.name not in reasons]
            self.columns = _others(self.columns, self.left_out)
            self.table = _columns_of(self.table, kept)

    def _suspects(self) -> list[int]:
        return [at for at in identifiers.suspects(self.columns) if self.columns[at].name not in self._exempt]

    def _find_counters(self, rows: Ints | slice) -> dict[str, RowCounter]:
        counters = {}
        for at in self._suspects():
            column, values = self.columns[at], self.table[:, at]
            if column.kind == "number" and (counter := RowCounter.of(values, rows, column.name, len(self._names))):
                counters[column.name] = counter
        return counters

    def _find_copies(self, labels: Labels) -> Ints:
        """One row of each set of copies."""
        self.units = copy_units(self.table, labels)
        if self.units is None:
            return np.arange(labels.size)
        rows = first_rows(self.units)
        if (n_copies := labels.size - rows.size) >= _MANY_REPEATS * labels.size:
            self.notes.append(f"{n_copies:,} rows are duplicates of others, and were held out together with them.")
            self._counters = self._find_counters(rows) | self._counters
        return rows

    def _find_subjects(self, rows: Ints, labels: Labels, groups: Ints | None) -> Ints:
        """One of the ``rows`` for each subject.

        The finest subjects come first. Coarser ones, such as households, are then looked for among one row of each,
        since a subject's rows would make every one of its columns look like a code.
        """
        given = None if groups is None else Subjects.of((), groups)
        may_measure = True
        while True:
            search = SubjectSearch(self.table, self.columns, rows, labels)
            found = search.finest(self._exempt, with_measurements=may_measure)
            if given is not None and given.sizes.size >= max(MANY_VALUES, found.sizes.size if found else 0):
                found, given = Subjects.of((), given.units()[rows]), None
            if found is None:
                return rows
            firsts = rows[first_rows(found.units())]
            if codes := self._codes_of(found, rows, firsts, labels):
                self._leave_out_codes(codes, groups)
            elif found.names and may_measure:
                self._hold_out_measured(found, rows, groups)
            elif found.names:
                return firsts
            # Only codes can add to these subjects. Repeated measurements would chain them into ever larger units.
            rows, may_measure = firsts, False

    def _codes_of(self, subjects: Subjects, rows: Ints, firsts: Ints, labels: Labels) -> list[int]:
        """The columns that say no more than which of these subjects a row is."""
        codes, arbitrary = [], []
        for at in self._suspects():
            column, values = self.columns[at], self.table[:, at]
            if column.kind == "date" or not are_whole(values[firsts]):
                continue
            if subjects.names != (column.name,) and not subjects.matches(values[rows]):
                continue
            if column.kind == "category" or identifiers.numbers_subjects(values[firsts], column.name, labels[firsts]):
                codes.append(at)
            elif subjects.names and identifiers.are_arbitrary(values[firsts], labels[firsts]):
                arbitrary.append(at)
        # Only where nothing else names the subjects are numbers that merely look arbitrary taken for their codes.
        return codes or arbitrary

    def _leave_out_codes(self, codes: list[int], groups: Ints | None) -> None:
        for at in codes:
            self._hold_out_together(Subjects.of((), self.table[:, at]).units(), groups)
        self._leave_out({self.columns[at].name: _SUBJECT_CODE for at in codes})

    def _hold_out_measured(self, subjects: Subjects, rows: Ints, groups: Ints | None) -> None:
        """For subjects that columns which stay in the table tell apart."""
        units = np.arange(len(self.table)) + rows.size
        units[rows] = subjects.units()
        n_before = len(self.table) if self.units is None else self.units.max() + 1
        self._hold_out_together(pd.factorize(units)[0], groups)
        if self.units is not None and n_before - (self.units.max() + 1) >= _MANY_REPEATS * len(self.table):
            names = " and ".join(map(repr, subjects.names[:3]))
            self.notes.append(f"Rows with the same {names} seem to belong to one subject, and were held out together.")

    def _hold_out_together(self, units: Ints, groups: Ints | None) -> None:
        """Unless they cross the units so far, or the user's groups, and would chain more than a fold into one."""
        joined = units if self.units is None else joined_units(self.units, units)
        if self.units is not None and _collapses(self.units, joined):
            return
        if groups is not None and _collapses(groups, joined_units(joined, groups)):
            return
        self.units = joined

    def _judge_counters(self, rows: Ints, labels: Labels) -> None:
        """On one row of each unit, since the rows of a subject stand together and would make a trend."""
        counters = {name: own for name, own in self._counters.items() if self.left_out.get(name) != _SUBJECT_CODE}
        if counters:
            rows = np.sort(rows[sample_of(rows.size)])
            others = np.flatnonzero([column.name not in counters for column in self.columns])
            others = others[: min(rows.size // 10, _MOST_ADJUSTED)]
            residuals = residuals_of(outcomes_of(labels[rows]), self.table[np.ix_(rows, others)])
            kept = [name for name, own in counters.items() if not own.is_identifier(rows, labels[rows], residuals)]
            if any(name in self.left_out for name in kept):
                self.table, self.columns = self._with_counters
                self.left_out = {name: reason for name, reason in self.left_out.items() if name not in kept}
            self._leave_out(self.left_out | {name: _ROW_IDENTIFIER for name in counters if name not in kept})
            self.notes += [_say_kept(name) for name in kept if not counters[name].seems_a_quantity]
        self._counters, self._with_counters = {}, (self.table, self.columns)


def _collapses(units: Ints, joined: Ints) -> bool:
    return bool(np.bincount(joined).max() > max(LARGEST_SHARE * units.size, np.bincount(units).max()))


def _columns_of(table: Floats, kept: list[int]) -> Floats:
    """An identifier mostly comes first or last, and the rest then need no copy."""
    span = table[:, kept[0] : kept[-1] + 1]
    return span if span.shape[1] == len(kept) and span.flags.f_contiguous else table[:, kept]


def _say_kept(name: str) -> str:
    return (
        f"{name!r} looks like a row identifier, but was kept because it predicts the target. If it only numbers the "
        "rows, leave it out: the estimated error will not hold for new ones."
    )


def _others(columns: list[Column], left_out: dict[str, str]) -> list[Column]:
    others = [column for column in columns if column.name not in left_out]
    if not others:
        raise ValueError(f"No column is left to learn from. {say_left_out(left_out)}")
    return others


def say_left_out(left_out: dict[str, str]) -> str:
    return "Left out: " + "; ".join(f"{name!r}, since {reason}" for name, reason in left_out.items()) + "."


def declared_order(frame: pd.DataFrame, name: str) -> tuple[str, ...] | None:
    """The levels of an ordered category, lowest first."""
    values = plain_values(frame[name])
    if not isinstance(values, pd.Categorical) or not values.ordered:
        return None
    return tuple(dict.fromkeys(map(level_text, values.categories)))


def _in_declared_order(column: Column, frame: pd.DataFrame) -> Column:
    """The levels of an ordered category are shown lowest first."""
    if column.kind != "category" or (order := declared_order(frame, column.name)) is None:
        return column
    places = {level: at for at, level in enumerate(order)}
    return replace(column, levels=tuple(sorted(column.levels, key=lambda level: places.get(level, len(places)))))
