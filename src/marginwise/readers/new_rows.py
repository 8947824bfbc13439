"""A new file, read as the training file was."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.readers import targets
from marginwise.readers.formats import SAMPLE, open_sheet
from marginwise.readers.options import ReadOptions
from marginwise.readers.roles import RoleNames, read_weights
from marginwise.readers.schema import Schema
from marginwise.readers.sheets import Piece, Request, Sheet
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.text import listing
from marginwise.support.warning import warn_caller
from marginwise.tables.cells import Cells
from marginwise.tables.columns import Column, LetterCase
from marginwise.tables.levels import MISSING_VALUE, NEW, level_positions
from marginwise.tables.measures import measure_of
from marginwise.tables.reading import encoded_column
from marginwise.tables.spellings import tidy


class NewRows(NamedTuple):
    """Some rows as an encoded ``table``, the ``cells`` of each of its columns, and the rows' identifiers."""

    table: Floats
    cells: list[Cells]
    ids: Cells | None


class WatchedRows(NamedTuple):
    """Some rows as an encoded ``table``, with their weights and any labels."""

    table: Floats
    weights: Floats
    truth: Ints | None  # places among the classes: one past them for a new class, and -1 for no label


def _with_units(columns: Sequence[Column], schema: Schema) -> list[Column]:
    """A model file of format 1 has its columns' units only in the record of its training file."""
    units = {field.name: field.unit for field in schema.fields if field.kind}
    return [
        replace(column, notation=replace(column.notation, unit=units.get(column.name)))
        if column.notation.unit is None
        else column
        for column in columns
    ]


class ColumnReader:
    """Reads a model's ``columns`` from the pieces of a new file."""

    def __init__(self, sheet: Sheet, options: ReadOptions, schema: Schema, columns: Sequence[Column]) -> None:
        self._missing = options.missing
        self.columns = _with_units(columns, schema)
        self._places = sheet.locate([column.name for column in columns])
        names = {field.name for field in schema.fields}
        for column, at in zip(columns, self._places, strict=True):
            if sheet.header[at] != column.name and sheet.header[at] in names:
                raise ValueError(
                    f"{sheet.name} has no column {column.name!r}. {sheet.header[at]!r} is a different column."
                )
            if f"{column.name}.1" not in schema.header:
                sheet.require_single(at)
        # A file saved in the same way as the training file is taken to write numbers and dates as that did. A model
        # from Python had no file, and the notations of its columns are all there is to go by.
        is_alike = not schema.description or sheet.description.split(",")[0] == schema.description.split(",")[0]
        own = [at for at, column in zip(self._places, columns, strict=True) if column.kind != "category"]
        others = sorted(set(range(len(sheet.header))) - set(self._places))
        self.conventions = sheet.conventions(options.notation, own + others, schema.conventions if is_alike else None)

    def request(self, *as_text: int) -> Request:
        """For the model's columns and these others."""
        mark = self.conventions.decimal_mark()
        numbers = {
            at
            for at, column in zip(self._places, self.columns, strict=True)
            if column.kind == "number"
            and not column.notation.unit
            and (column.notation.decimal != "comma" or mark == ",")
        }
        return Request(sorted({*self._places, *as_text}), numbers.difference(as_text), mark, self._missing)

    def cells(self, sheet: Sheet, piece: Piece) -> list[Cells]:
        table = [
            sheet.cells(piece, at, self._missing + column.notation.missing)
            for at, column in zip(self._places, self.columns, strict=True)
        ]
        pairs = zip(table, self.columns, strict=True)
        self.conventions.observe((cells, measure_of(column)) for cells, column in pairs if column.kind != "category")
        return table

    def encoded(self, cells: list[Cells], n_rows: int) -> Floats:
        table = np.empty((n_rows, len(cells)), order="F")
        for at, column in enumerate(self.columns):
            table[:, at] = encoded_column(cells[at], column, self.conventions)
        return table


def read_pieces(
    path: str, options: ReadOptions, schema: Schema, columns: Sequence[Column], id_column: str | None
) -> Iterator[NewRows]:
    """A model's ``columns``, a piece at a time. At the end, a warning reports each thing that was skipped."""
    id_column = id_column or (SAMPLE if options.transpose else None)
    names, id_names = [column.name for column in columns], [id_column] if id_column else []
    is_empty = np.ones(len(columns), dtype=np.bool_)
    with open_sheet(path, options, schema.hints([*names, *id_names]), all_columns=False) as sheet:
        reader, id_places = ColumnReader(sheet, options, schema, columns), sheet.locate(id_names)
        for piece in sheet.pieces(reader.request(*id_places)):
            cells = reader.cells(sheet, piece)
            table = reader.encoded(cells, piece.lines.size)
            is_empty &= np.isnan(table).all(axis=0)
            yield NewRows(table, cells, targets.label_cells(sheet, piece, id_places[0]) if id_places else None)
    if sheet.empty_lines:
        sheet.notes.append(
            f"Empty rows of {sheet.name}, which have no prediction: {len(sheet.empty_lines):,}, the first on line "
            f"{sheet.empty_lines[0]}. Use --id to match the predictions to the rows."
        )
    for note in sheet.notes + empty_column_notes(sheet, np.array(names)[is_empty].tolist()):
        warn_caller(note)


def _class_places(cells: Cells, classes: Labels, letter_case: LetterCase | None, *, is_subset: bool) -> Ints:
    positions = level_positions(cells, [tidy(name) for name in classes.tolist()], letter_case, is_target=True)
    of_new_class = -1 if is_subset else classes.size
    places = np.select([positions == MISSING_VALUE, positions == NEW], [-1, of_new_class], positions)
    return np.append(places, -1)[cells.codes]


def read_watched(
    path: str,
    options: ReadOptions,
    schema: Schema,
    columns: Sequence[Column],
    classes: Labels,
    target: str | None,
    weights: str | None,
) -> Iterator[WatchedRows]:
    """A model's ``columns``, a piece at a time. Without a ``target``, that of training is read if the file has it."""
    hints = schema.hints([*(column.name for column in columns), *filter(None, [target, weights])])
    letter_case, missing = options.letter_case or schema.options.letter_case, options.missing + schema.options.missing
    n_unlabelled = n_new = 0
    with open_sheet(path, options, hints, all_columns=False) as sheet:
        if target is None and classes.size and schema.target and sheet.has(schema.target):
            target = schema.target
        weights = RoleNames(weights).with_weights_of(sheet).weights
        target_places = sheet.locate(filter(None, [target]), "target column")
        reader = ColumnReader(sheet, options, schema, columns)
        for piece in sheet.pieces(reader.request(*target_places, *sheet.locate(filter(None, [weights])))):
            table, truth = reader.encoded(reader.cells(sheet, piece), piece.lines.size), None
            if target_places:
                cells = targets.label_cells(sheet, piece, target_places[0], missing)
                truth = _class_places(cells, classes, letter_case, is_subset=schema.is_subset)
                n_unlabelled += int(np.count_nonzero(truth < 0))
                n_new += int(np.count_nonzero(truth == classes.size))
            if weights:
                yield WatchedRows(table, read_weights(sheet, piece, weights, reader.conventions, missing), truth)
            else:
                yield WatchedRows(table, np.ones(len(table)), truth)
    sheet.note_count(f"Empty rows of {sheet.name}, left out", len(sheet.empty_lines))
    sheet.note_count(f"Rows of {sheet.name} with no label, used only for drift", n_unlabelled)
    sheet.note_count(f"Rows of {sheet.name} in classes new to the model, counted as errors", n_new)
    for note in sheet.notes:
        warn_caller(note)


def empty_column_notes(sheet: Sheet, names: list[str]) -> list[str]:
    return [f"Columns of {sheet.name} that are empty in every row: {listing(names)}."] if names else []
