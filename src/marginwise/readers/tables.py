"""A training file as a data frame, and a file of costs."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from marginwise.readers import targets
from marginwise.readers.delimited import checked_delimiter
from marginwise.readers.formats import open_labelled, open_sheet
from marginwise.readers.labelled import Labelled, LabelledReader
from marginwise.readers.new_rows import ColumnReader
from marginwise.readers.options import Hints, ReadOptions
from marginwise.readers.partitions import Room, TableFiles
from marginwise.readers.roles import RoleNames
from marginwise.readers.schema import Field, Schema
from marginwise.readers.sheets import Piece, Request, Sheet
from marginwise.readers.targets import TargetKind
from marginwise.support.arrays import Labels
from marginwise.tables.cells import Cells, Factorized
from marginwise.tables.columns import Column
from marginwise.tables.frames import typed_frame
from marginwise.tables.kinds import decide_kind
from marginwise.tables.levels import as_categorical, find_levels, letter_case_of, level_key
from marginwise.tables.measures import read_measure
from marginwise.tables.reading import Learned, learn_columns
from marginwise.tables.sentinels import keep_sentinels_of
from marginwise.tables.spellings import tidy

_LIKELY_MISSING = frozenset(["NA", "N/A", "NaN", "nan", "NULL", "null", "?", "#N/A"])


def _is_continuous(cells: Cells, options: ReadOptions) -> bool:
    if cells.distinct.size > targets.FEW_CLASSES and cells.unit and decide_kind(cells) == "number":
        return True
    if cells.distinct.size > targets.MOST_INSPECTED:  # Too many to be worth merging their spellings.
        values = [tidy(value) for value in cells.distinct[: targets.MOST_INSPECTED].tolist()]
        filled = [text for text in values if text and text not in options.missing]
        return targets.are_measurements(filled, cells.codes.size)
    levels = find_levels(cells, letter_case_of(cells, options.letter_case, is_target=True), is_target=True)
    return targets.are_measurements(levels, cells.codes.size)


def _target_kind(cells: Cells, options: ReadOptions, asked: TargetKind | Literal["auto"], sheet: Sheet) -> TargetKind:
    if asked == "number" or not _is_continuous(cells, options):
        return "classes" if asked == "auto" else asked
    looks = f"The target {cells.name!r} looks continuous: it has {cells.distinct.size:,} distinct values"
    if asked == "classes":
        raise ValueError(
            f"{looks}, but one of the options needs classes. Omit it to fit a regression, or use --categorical "
            f"{cells.name!r} if these are classes."
        )
    sheet.notes.append(f"{looks}, so this is a regression. If they are classes, use --categorical {cells.name!r}.")
    return "number"


def _training_labels(
    sheet: Sheet, piece: Piece, cells: Cells, options: ReadOptions, classes: str | None
) -> tuple[Piece, pd.Categorical]:
    """The rows that have a target among the ``classes``, and their labels."""
    letter_case = letter_case_of(cells, options.letter_case, is_target=True)
    levels = find_levels(cells, letter_case, is_target=True)
    labels = as_categorical(cells, levels, letter_case, is_target=True)
    wanted = None if classes is None else targets.chosen_classes(classes, levels, letter_case, cells.name)
    keep = targets.rows_with_target(labels, cells.name, sheet, wanted)
    labels = labels[keep]
    for label in sorted(_LIKELY_MISSING.intersection(labels.unique())):
        sheet.notes.append(
            f"{label!r} is read as a class of {cells.name!r}. If it marks a missing value, use --missing {label!r}."
        )
    return piece.keep(keep), labels


def _field(learned: Learned) -> Field:
    column = learned.column
    n_missing = int(np.count_nonzero(pd.isna(learned.values))) if column.has_gaps else 0
    return Field(column.name, column.kind, column.notation.unit or "", (), n_missing, len(column.levels))


def read_training(
    path: str,
    options: ReadOptions,
    target: str,
    *,
    classes: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    roles: RoleNames = RoleNames(),  # noqa: B008  (it is immutable)
    room: Room | None = None,
    kind: TargetKind | Literal["auto"] = "classes",
) -> tuple[Labelled, Schema]:
    """Decide what each column holds, from the rows that have a target. With ``room`` it may give a digest.

    A target of the ``kind`` number comes as floats, and classes never do. With a duration it marks the events.
    """
    hints = Hints(() if options.labels else (target,))
    opened = partial(open_labelled, options=options, hints=hints, target=target, all_columns=True)
    files = TableFiles(path, opened, options, room, has_all_columns=True)
    with files.first_sheet() as sheet:
        place = sheet.locate_target(target)
        roles = roles.with_weights_of(sheet)
        of_rows, coded = sheet.locate(roles.names()), set(sheet.locate(categorical))
        unused = {place, *sheet.locate([*drop, *roles.not_inputs(), *filter(None, [sheet.weights])])}
        unused |= {0} if options.transpose or options.labels else set()
        inputs = [at for at in range(len(sheet.header)) if at not in unused]
        uncoded = [at for at in inputs if at not in coded]
        conventions = sheet.conventions(options.notation, uncoded)
        places = sorted({place, *of_rows, *inputs})
        request = Request(places, uncoded, conventions.decimal_mark(), options.missing)
        piece, parts = files.read(sheet, request, place, [at for at in [*uncoded, place] if at not in coded])
    target = sheet.header[place]
    cells = targets.label_cells(sheet, piece, place, options.missing)
    if place in coded and kind == "number":
        raise ValueError(f"--categorical {target!r} makes this a classification, but --loss names a regression loss.")
    if roles.duration:
        y, keep = targets.target_events(cells, sheet)
        piece = piece.keep(keep)
    elif classes is None and place not in coded and _target_kind(cells, options, kind, sheet) == "number":
        numbers, keep = targets.target_numbers(cells, conventions, sheet)
        piece, y = piece.keep(keep), pd.Series(numbers, name=target)
    else:
        piece, labels = _training_labels(sheet, piece, cells, options, classes)
        y = targets.typed_labels(labels).rename(target)
        if kind == "auto" and place not in coded and targets.is_count(y):
            y = y.astype(np.float64)
            sheet.notes.append(
                f"The target {target!r} looks like a count, so this is a regression. For the Poisson deviance, use "
                f"--loss poisson. If its numbers are classes, use --categorical {target!r}."
            )
        elif kind == "auto" and place not in coded and y.dtype.kind == "i" and y.nunique() > targets.FEW_CLASSES:
            sheet.notes.append(f"{target!r} is read as {y.nunique()} classes. For a regression, use --loss squared.")
    del cells
    if not inputs:
        raise ValueError(f"{sheet.name} has no column to learn from besides the target {target!r}.")
    settled: dict[str, Column] = {}
    facts = roles.read(sheet, piece, conventions, options.missing, settled)
    table = [sheet.cells(piece, at, options.missing, is_coded=at in coded) for at in inputs]
    piece.columns.clear()
    learned = list(learn_columns(table, conventions))

    columns = [one.column for one in learned]
    X = typed_frame(columns, [one.values for one in learned], len(y))
    if options.keep_sentinels:
        keep_sentinels_of(X, X.columns)
        keep_sentinels_of(y, [target])
    remembered = ReadOptions(
        encoding=sheet.encoding,
        sheet=options.sheet,
        missing=options.missing,
        letter_case=options.letter_case,
        delimiter=checked_delimiter(options.delimiter),
        header_rows=options.header_rows,
    )
    header = tuple(sheet.header) if sheet.repeated or options.header_rows == 0 else ()
    fields = list(map(_field, learned))
    schema = Schema(fields, target, classes is not None, sheet.description, conventions.summary(), remembered, header)
    rows = Labelled(X, y, columns, sheet.notes, facts, piece.lines)
    if parts is None:
        return rows, schema
    reader = ColumnReader(sheet, options, schema, columns)
    reader.conventions = conventions
    known = np.empty(0) if y.dtype.kind == "f" or roles.duration else np.unique(y)
    return LabelledReader(reader, place, known, roles, options, schema, settled).with_blocks(rows, parts), schema


def read_cost_matrix(path: str, options: ReadOptions, classes: Labels) -> pd.DataFrame:
    """True classes in the first column, and predicted ones in the header."""
    options = ReadOptions(options.encoding, decimal=options.decimal, letter_case=options.letter_case, header_rows=1)
    with open_sheet(path, options, Hints(tuple(map(tidy, classes.tolist())))) as sheet:
        places = range(1, len(sheet.header))
        for at in places:
            sheet.require_single(at)
        piece = sheet.whole(Request([0, *places]))
    conventions = sheet.conventions(options.notation, places)
    costs = [read_measure(sheet.cells(piece, at), "number", conventions).values for at in places]
    known = {level_key(tidy(name), options.letter_case): name for name in classes.tolist()}
    rows, header = (
        [known.get(level_key(text, options.letter_case), text) for text in map(tidy, side)]
        for side in (Factorized.of(piece.columns[0]).objects(), sheet.header[1:])
    )
    return pd.DataFrame(np.reshape(costs, (-1, piece.lines.size)).T, rows, header)
