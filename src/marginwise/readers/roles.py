"""Columns that say something about the rows: their weights, groups, times, subgroups, exposures and durations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers.sheets import Piece, Sheet
from marginwise.readers.targets import label_cells
from marginwise.support.arrays import Floats, Labels
from marginwise.tables.cells import Cells, Factorized
from marginwise.tables.columns import Column
from marginwise.tables.conventions import Conventions
from marginwise.tables.counts import WeightKind
from marginwise.tables.frames import typed_frame
from marginwise.tables.kinds import decide_kind
from marginwise.tables.measures import read_measure
from marginwise.tables.reading import learn_columns, typed_column


class RowFacts(NamedTuple):
    """What ``fit`` and ``evaluate`` are told of the rows, beside their inputs and the target's own column."""

    sample_weight: Floats | None = None
    groups: Labels | None = None
    time: pd.Series | None = None
    by: pd.DataFrame | None = None
    weight_kind: WeightKind = "auto"
    exposure: pd.Series | None = None
    duration: pd.Series | None = None


class RoleNames(NamedTuple):
    weights: str | None = None
    groups: str | None = None
    time: str | None = None
    by: Sequence[str] = ()
    weight_kind: WeightKind = "auto"
    # These two are part of the target:
    exposure: str | None = None
    duration: str | None = None

    def not_inputs(self) -> list[str]:
        return [name for name in (self.weights, self.groups, self.time, self.exposure, self.duration) if name]

    def names(self) -> list[str]:
        return [*self.not_inputs(), *self.by]

    def descriptions(self) -> list[str]:
        """For a report."""
        sentences = []
        if self.weights and self.weight_kind == "frequency":
            sentences.append(f"{self.weights} holds frequency weights: the number of observations in each row.")
        elif self.weights:
            sentences.append(f"Rows are weighted by {self.weights}.")
        if self.groups:
            sentences.append(f"Rows that share a value of {self.groups} are held out together.")
        if self.time:
            sentences.append(f"Rows are ordered in time by {self.time}, which is not used as an input.")
        return sentences

    def with_weights_of(self, sheet: Sheet) -> "RoleNames":
        """With the weights that the file itself gives its rows, unless others are named."""
        if self.weights or not sheet.weights:
            return self
        sheet.notes.append(f"The rows of {sheet.name} are weighted by its instance weights.")
        return self._replace(weights=sheet.weights)

    def within(self, sheet: Sheet) -> "RoleNames":
        """Those that a sheet has. It gets a note for each of the others, but must have the whole target."""
        sheet.locate(filter(None, [self.exposure, self.duration]))
        for name in self.names():
            if not sheet.has(name):
                sheet.notes.append(f"{sheet.name} has no column {name!r}, so its rows are evaluated without it.")

        def if_present(name: str | None) -> str | None:
            return name if name and sheet.has(name) else None

        by = [name for name in self.by if if_present(name)]
        return self._replace(
            weights=if_present(self.weights), groups=if_present(self.groups), time=if_present(self.time), by=by
        )

    def read(
        self, sheet: Sheet, piece: Piece, conventions: Conventions, missing: tuple[str, ...], settled: dict[str, Column]
    ) -> RowFacts:
        """The first rows that are read add the kinds of the times and the subgroups to ``settled``, for all others."""

        def typed(names: Sequence[str]) -> pd.DataFrame:
            table = [sheet.cells(piece, at, missing) for at in dict.fromkeys(sheet.locate(names))]
            new = [cells for cells in table if cells.name not in settled]
            settled.update({one.column.name: one.column for one in learn_columns(new, conventions)})
            columns = [settled[cells.name] for cells in table]
            values = [typed_column(cells, column, conventions) for cells, column in zip(table, columns, strict=True)]
            return typed_frame(columns, values, piece.lines.size)

        def amounts(name: str | None, noun: str) -> pd.Series | None:
            return pd.Series(read_amounts(sheet, piece, name, conventions, missing, noun), name=name) if name else None

        return RowFacts(
            sample_weight=read_weights(sheet, piece, self.weights, conventions, missing) if self.weights else None,
            groups=_groups(sheet, piece, self.groups) if self.groups else None,
            time=typed([self.time]).iloc[:, 0] if self.time else None,
            by=typed(self.by) if self.by else None,
            weight_kind=self.weight_kind,
            exposure=amounts(self.exposure, "exposure"),
            duration=amounts(self.duration, "time"),
        )


def _groups(sheet: Sheet, piece: Piece, name: str) -> Labels:
    (at,) = sheet.locate([name])
    cells = label_cells(sheet, piece, at)
    return Factorized(cells.codes, np.array([text or None for text in cells.texts], dtype=object)).objects()


def read_weights(sheet: Sheet, piece: Piece, name: str, conventions: Conventions, missing: tuple[str, ...]) -> Floats:
    return read_amounts(sheet, piece, name, conventions, missing, "weight")


def read_amounts(
    sheet: Sheet, piece: Piece, name: str, conventions: Conventions, missing: tuple[str, ...], noun: str
) -> Floats:
    """A column that has a number of 0 or more in every row. The ``noun`` says what each is."""
    (at,) = sheet.locate([name])
    cells = sheet.cells(piece, at, missing)
    if decide_kind(cells) != "number":
        raise ValueError(f"{cells.title} cannot give the {noun}s, since it does not hold numbers.")
    conventions.observe([(cells, "number")])
    amounts = read_measure(cells, "number", conventions).values
    require_amounts(amounts, cells, noun)
    return amounts


def require_amounts(amounts: Floats, cells: Cells, noun: str) -> None:
    for is_bad, fault in ((np.isnan(amounts), "a missing value"), (amounts < 0, f"a negative {noun}")):
        if is_bad.any():
            place, article = cells.place(int(is_bad.argmax())), "An" if noun[0] in "aeiou" else "A"
            raise ValueError(f"{cells.title} has {fault} {place}. {article} {noun} is 0 or more.")
