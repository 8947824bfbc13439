"""Rows with a target, read from a file whose columns are known already."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers import targets
from marginwise.readers.formats import open_labelled
from marginwise.readers.new_rows import ColumnReader, empty_column_notes
from marginwise.readers.options import ReadOptions
from marginwise.readers.partitions import Parts, Room, TableFiles
from marginwise.readers.roles import RoleNames, RowFacts
from marginwise.readers.schema import Schema
from marginwise.readers.sheets import Piece, Sheet
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.partitions import Partitions
from marginwise.support.text import listing
from marginwise.tables.cells import Cells
from marginwise.tables.columns import Column
from marginwise.tables.counts import WeightKind, are_counts
from marginwise.tables.frames import typed_frame
from marginwise.tables.levels import as_categorical
from marginwise.tables.reading import Typed, typed_column
from marginwise.tables.sentinels import keep_sentinels_of
from marginwise.tables.spellings import tidy


class Labelled(NamedTuple):
    """Rows with a target, and how the ``columns`` of ``X`` were read."""

    X: pd.DataFrame
    y: pd.Series
    columns: list[Column]
    notes: list[str]
    facts: RowFacts = RowFacts()
    lines: Ints | None = None  # of the file, on which the rows stand
    file: str = ""  # if they are a block of a larger table
    #: If these rows are only a digest of a table: all of its rows, and how many there are, with or without a target.
    blocks: "Partitions[Labelled] | None" = None
    n_all_rows: int = 0

    def place(self, row: int) -> str:
        if self.lines is None:
            return f"in row {row}"
        return f"on line {self.lines[row]}" + (f" of {self.file}" if self.file else "")

    def arguments(self) -> dict[str, Any]:
        """Those of ``fit`` and ``evaluate``."""
        facts = self.facts._asdict()
        duration, exposure = facts.pop("duration"), facts.pop("exposure")
        y = self.y if duration is None else pd.concat([self.y, duration], axis=1)
        return {"X": self.X, "y": y, **facts, **({} if exposure is None else {"exposure": exposure})}

    def counts(self) -> Floats | None:
        """The weights, if they are frequency weights."""
        weights, kind = self.facts.sample_weight, self.facts.weight_kind
        return weights if weights is not None and are_counts(self.X, self.y.to_numpy(), weights, kind) else None

    def with_weight_kind(self, kind: WeightKind) -> "Labelled":
        return self._replace(facts=self.facts._replace(weight_kind=kind))


def _known_labels(
    cells: Cells, classes: Labels, sheet: Sheet, options: ReadOptions, schema: Schema
) -> tuple[Typed, Mask]:
    """The labels of the rows that count, and which those are."""
    names = {tidy(name): name for name in classes.tolist()}
    labels = as_categorical(cells, list(names), options.letter_case or schema.options.letter_case, is_target=True)
    if not labels.isin(list(names)).any() and not sheet.is_part:
        found = listing(labels.dropna().unique().tolist()) or "nothing"
        raise ValueError(
            f"The target {cells.name!r} of {sheet.name} has {found}, but the classes are {listing(names)}."
        )
    keep = targets.rows_with_target(labels, cells.name, sheet, names if schema.is_subset else None)
    labels = labels[keep]
    unknown = [label for label in labels.unique() if label not in names]
    what = f"Rows of {sheet.name} in classes new to the model ({listing(unknown)}), counted as errors"
    sheet.note_count(what, labels.isin(unknown).sum())
    values = np.array([names.get(label, label) for label in labels.categories], dtype=object)
    return pd.Categorical.from_codes(labels.codes, pd.Index(values)) if sheet.is_part else values[labels.codes], keep


@dataclass(frozen=True)
class LabelledReader:
    """With no ``classes`` the target is a number, or with a duration among the ``roles`` it marks the events."""

    inputs: ColumnReader
    target: int  # its place
    classes: Labels
    roles: RoleNames
    options: ReadOptions
    schema: Schema
    settled: dict[str, Column] = field(default_factory=dict)  # the roles' own columns

    def _targets(self, sheet: Sheet, cells: Cells) -> tuple[Typed, Mask]:
        if self.roles.duration:
            events, keep = targets.target_events(cells, sheet)
            return events.to_numpy(), keep
        if self.classes.size:
            return _known_labels(cells, self.classes, sheet, self.options, self.schema)
        return targets.target_numbers(cells, self.inputs.conventions, sheet)

    def read(self, sheet: Sheet, piece: Piece) -> Labelled | None:
        """None if no row of this part of a table has a target."""
        missing, conventions = self.options.missing + self.schema.options.missing, self.inputs.conventions
        y, keep = self._targets(sheet, targets.label_cells(sheet, piece, self.target, missing))
        if not keep.any():
            return None
        piece, columns = piece.keep(keep), self.inputs.columns
        pairs = zip(self.inputs.cells(sheet, piece), columns, strict=True)
        X = typed_frame(columns, [typed_column(cells, column, conventions) for cells, column in pairs], len(y))
        truth = pd.Series(y, name=sheet.header[self.target], dtype=y.dtype)
        if self.options.keep_sentinels:
            keep_sentinels_of(X, X.columns)
            keep_sentinels_of(truth, [str(truth.name)])
        facts = self.roles.read(sheet, piece, conventions, missing, self.settled)
        return Labelled(X, truth, list(columns), sheet.notes, facts, piece.lines, sheet.name if sheet.is_part else "")

    def with_blocks(self, digest: Labelled, parts: Parts | None) -> Labelled:
        return digest if parts is None else digest._replace(blocks=parts.blocks(self.read), n_all_rows=parts.n_rows)


def read_labelled(
    path: str,
    options: ReadOptions,
    schema: Schema,
    columns: Sequence[Column],
    classes: Labels,
    target: str,
    *,
    roles: RoleNames = RoleNames(),  # noqa: B008  (it is immutable)
    may_lack_columns: bool = False,
    room: Room | None = None,
) -> Labelled:
    """These ``columns``, and the target in the model's own classes. Other classes keep their text."""
    names = [*(column.name for column in columns), target]
    hints = replace(schema.hints(names), target=None if options.labels else target)
    opened = partial(open_labelled, options=options, hints=hints, target=target, all_columns=False)
    files = TableFiles(path, opened, options, room, has_all_columns=False)
    with files.first_sheet() as sheet:
        if may_lack_columns:
            columns = [column for column in columns if sheet.has(column.name)]
            roles = roles.within(sheet)
        roles, place = roles.with_weights_of(sheet), sheet.locate_target(target)
        inputs = ColumnReader(sheet, options, schema, columns)
        piece, parts = files.read(sheet, inputs.request(place, *sheet.locate(roles.names())), place, [])
    reader = LabelledReader(inputs, place, classes, roles, options, schema)
    rows = reader.read(sheet, piece)
    assert rows is not None
    notes = rows.notes + empty_column_notes(sheet, rows.X.columns[rows.X.isna().all()].tolist())
    if may_lack_columns and rows.facts.groups is not None and pd.isna(rows.facts.groups).any():
        notes.append(f"{sheet.name} has missing values in {roles.groups!r}, so its rows are evaluated without it.")
        rows, reader = (
            rows._replace(facts=rows.facts._replace(groups=None)),
            replace(reader, roles=roles._replace(groups=None)),
        )
    return reader.with_blocks(rows._replace(notes=notes), parts)
