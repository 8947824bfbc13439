"""A file as a data frame: by inspection for training, and by the training's schema afterwards."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers.cells import Cells, Field, Interpreter
from marginwise.readers.formats import SAMPLE, open_sheet, with_labels
from marginwise.readers.options import ReadOptions
from marginwise.readers.sheets import Piece, Sheet, as_text, fold, listing, tidy
from marginwise.readers.spellings import MISSING_AMONG_NUMBERS, read_number
from marginwise.support.arrays import Floats, Labels

#: A target of numbers with more values than this is taken for a measurement.
_MOST_NUMERIC_CLASSES = 30
_FEW_LEVELS = 4


@dataclass(frozen=True)
class Schema:
    """What a model remembers of its training file."""

    fields: list[Field]
    target: str | None = None
    #: Whether rows of other classes were left out on purpose, and so are left out of test files too.
    is_subset: bool = False
    description: str = ""
    conventions: dict[str, str] | None = None
    options: ReadOptions = ReadOptions()  # noqa: RUF009  (it is frozen)

    def for_columns(self, used: Collection[str]) -> "Schema":
        """Without the values of other text columns, unless they are few: they may be names or remarks."""
        used = set(used)
        fields = [f if f.name in used or f.n_levels <= _FEW_LEVELS else replace(f, levels=()) for f in self.fields]
        return replace(self, fields=fields)


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    groups: Labels | None = None


def _frame(columns: dict[str, Any], n_rows: int) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows))


def _as_column(values: Floats, kind: str, cells: Cells, sheet: Sheet, piece: Piece) -> Any:
    if np.isinf(values).any():
        line = piece.lines[np.isinf(values).argmax()]
        raise ValueError(f"Column {cells.name!r} of {sheet.name} has an infinite value (inf) on line {line}.")
    return values if kind == "number" else (values * 1000).round().astype("datetime64[ms]")


def _rows_with_target(labels: Any, wanted: Collection[str] | None, sheet: Sheet) -> tuple[Any, list[str]]:
    """Which rows to keep, and a note for each kind that is not kept."""
    has_target = ~labels.isna()
    keep = has_target if wanted is None else labels.isin(wanted)
    notes = []
    if not has_target.all():
        notes.append(f"Rows of {sheet.name} with no target, left out: {np.count_nonzero(~has_target):,}.")
    if (has_target & ~keep).any():
        notes.append(f"Rows of {sheet.name} in other classes, left out: {np.count_nonzero(has_target & ~keep):,}.")
    return keep, notes


def _typed(labels: Any) -> Labels:
    """Whole numbers as integers, if writing them back gives the same text."""
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels.unique())
    return np.asarray(labels, dtype=object).astype(np.int64 if is_whole else object)


def _refuse_measurements(labels: Any, name: str) -> None:
    classes = [label for label in labels.unique() if label.lower() not in MISSING_AMONG_NUMBERS]
    readings = [read_number(label, label) for label in classes[:1000]]
    if not all(readings):
        return
    has_fraction = any(value % 1 for reading in readings if reading for value in reading.values.values())
    if len(classes) > _MOST_NUMERIC_CLASSES or (has_fraction and len(classes) > min(10, max(2, len(labels) / 4))):
        raise ValueError(
            f"The target {name!r} looks continuous: it has {len(classes):,} different numbers, such as "
            f"{listing(classes[:3])}. Cut it into classes, or use --categorical {name!r} if these are classes."
        )


def _chosen_classes(given: str, levels: tuple[str, ...], reader: Interpreter, name: str) -> list[str]:
    """The classes of ``--classes``. A class may have a comma in its name."""
    known, parts, chosen = {reader.key(level): level for level in levels}, given.split(","), []
    while parts:
        ends = [end for end in range(len(parts), 0, -1) if reader.key(tidy(",".join(parts[:end]))) in known]
        # "1,0" is the two classes 1 and 0, although it is also a way to write 1.
        end = 1 if 1 in ends else ends[0] if ends else 0
        if not end:
            raise ValueError(f"The target {name!r} has no class {parts[0].strip()!r}. It has: {listing(levels)}.")
        chosen.append(known[reader.key(tidy(",".join(parts[:end])))])
        parts = parts[end:]
    return chosen


def read_training(
    path: str,
    options: ReadOptions,
    target: str,
    *,
    classes: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    groups: str | None = None,
) -> tuple[Labelled, Schema]:
    """Decide what each column holds, from the rows that have a target."""
    with open_sheet(path, options, [] if options.labels else [target]) as sheet:
        sheet = with_labels(sheet, options, target)
        (place,) = sheet.locate([target], "target column")
        grouping = sheet.locate([groups] if groups else [])
        coded, unused = set(sheet.locate(categorical)), {place, *grouping, *sheet.locate(drop)}
        piece = sheet.whole()
    if options.transpose or options.labels:
        unused.add(0)
    reader, target = Interpreter(sheet, options), sheet.header[place]
    cells = Cells(target, piece.columns[place], piece.lines, options)
    levels = reader.levels(cells, is_target=True)
    labels = reader.leveled(cells, levels, is_target=True)
    wanted = None if classes is None else _chosen_classes(classes, levels, reader, target)
    keep, notes = _rows_with_target(labels, wanted, sheet)
    if not keep.any():
        raise ValueError(f"The target {target!r} is empty in every row of {sheet.name}.")
    piece, labels = piece if keep.all() else piece.take(keep), labels[keep]
    if classes is None and place not in coded:
        _refuse_measurements(labels, target)
    for label in sorted(set(labels.unique()) & {"NA", "N/A", "NaN", "nan", "NULL", "null", "?", "#N/A"}):
        notes.append(f"{label!r} is read as a class of {target!r}. If it marks a gap, use --missing {label!r}.")

    inputs = [at for at in range(len(sheet.header)) if at not in unused]
    if not inputs:
        raise ValueError(f"{sheet.name} has no column to learn from beside the target {target!r}.")
    columns = [Cells(sheet.header[at], piece.columns[at], piece.lines, options) for at in inputs]
    kinds = ["category" if at in coded else cells.likely_kind() for at, cells in zip(inputs, columns, strict=True)]
    reader.observe(zip(columns, kinds, strict=True))
    fields, data = [], {}
    for cells, kind in zip(columns, kinds, strict=True):
        field, data[cells.name] = _inspect(reader, cells, kind, sheet, piece)
        fields.append(field)
    group_names = np.array([tidy(cell) or None for cell in piece.columns[grouping[0]]]) if grouping else None
    kept = ReadOptions(missing=options.missing, letter_case=options.letter_case)
    schema = Schema(fields, target, classes is not None, sheet.description, reader.conventions(), kept)
    return Labelled(_frame(data, len(labels)), pd.Series(_typed(labels), name=target), notes, group_names), schema


def _inspect(reader: Interpreter, cells: Cells, kind: Any, sheet: Sheet, piece: Piece) -> tuple[Field, Any]:
    if kind == "category":
        levels = reader.levels(cells)
        column = reader.leveled(cells, levels)
        return Field(cells.name, kind, "", levels, int(column.isna().sum()), len(levels)), column
    values, unit = reader.measured(cells, kind, f", or --categorical {cells.name!r} if the column holds codes")
    return Field(cells.name, kind, unit, (), int(np.isnan(values).sum())), _as_column(values, kind, cells, sheet, piece)


class _SchemaReader:
    """Reads pieces of a new file as the training file was read."""

    def __init__(self, sheet: Sheet, options: ReadOptions, schema: Schema, needed: Collection[str]) -> None:
        self.options = replace(
            options,
            missing=options.missing + schema.options.missing,
            letter_case=options.letter_case or schema.options.letter_case,
        )
        self._sheet, wanted = sheet, set(needed)
        self._fields = [field for field in schema.fields if field.name in wanted]
        self._places = sheet.locate([field.name for field in self._fields])
        names = {field.name for field in schema.fields}
        for field, at in zip(self._fields, self._places, strict=True):
            if sheet.header[at] != field.name and sheet.header[at] in names:
                raise ValueError(f"{sheet.name} has no column {field.name!r}. {sheet.header[at]!r} is another one.")
        # A file saved in the same way as the training file is taken to write numbers and dates as that did.
        is_alike = sheet.description.split(",")[0] == schema.description.split(",")[0]
        self.reader = Interpreter(sheet, self.options, schema.conventions if is_alike else None)
        self._has_observed = False

    def frame(self, piece: Piece) -> pd.DataFrame:
        header, data = self._sheet.header, {}
        columns = [Cells(header[at], piece.columns[at], piece.lines, self.options) for at in self._places]
        self.reader.observe((cells, field.kind) for cells, field in zip(columns, self._fields, strict=True))
        if not self._has_observed:
            # The other columns' opening rows can also show the file's conventions.
            places = [at for at in range(min(len(header), 200)) if at not in self._places]
            others = [Cells(header[at], piece.columns[at][:500], piece.lines, self.options) for at in places]
            self.reader.observe((cells, cells.likely_kind()) for cells in others)
            self._has_observed = True
        for cells, field, at in zip(columns, self._fields, self._places, strict=True):
            if field.kind == "category":
                data[field.name] = self.reader.leveled(cells, field.levels)
                continue
            values, unit = self.reader.measured(cells, field.kind, "")
            is_text = piece.columns[at].dtype.kind == "T" and np.nan_to_num(values).any()
            if unit != field.unit and ((unit and (field.unit or unit == "%")) or (field.unit == "%" and is_text)):
                raise ValueError(
                    f"Column {field.name!r} was written with {field.unit or 'no sign'} in training, and is written "
                    f"with {unit or 'no sign'} in {self._sheet.name}. Write it as in training."
                )
            data[field.name] = _as_column(values, field.kind, cells, self._sheet, piece)
        return _frame(data, piece.lines.size)


def read_pieces(
    path: str, options: ReadOptions, schema: Schema, needed: Collection[str], id_column: str | None
) -> Iterator[tuple[pd.DataFrame, pd.Series | None]]:
    """The ``needed`` columns a piece at a time, each with its identifiers as the file has them."""
    id_column = id_column or (SAMPLE if options.transpose else None)
    ids = [id_column] if id_column else []
    with open_sheet(path, options, [*needed, *ids], all_columns=False) as sheet:
        reader, places = _SchemaReader(sheet, options, schema, needed), sheet.locate(ids)
        is_empty = True
        for piece in sheet.pieces:
            names = [pd.Series(map(as_text, piece.columns[at].tolist()), name=sheet.header[at]) for at in places]
            yield reader.frame(piece), names[0] if names else None
            is_empty = False
        if is_empty:
            raise ValueError(f"{sheet.name} has a header but no rows.")
        if sheet.skipped and not options.transpose:
            warnings.warn(
                f"Empty rows of {sheet.name}, which have no prediction: {len(sheet.skipped):,}, the first on line "
                f"{sheet.skipped[0]}. Use --id to match the predictions to the rows.",
                stacklevel=1,
            )


def read_labelled(
    path: str, options: ReadOptions, schema: Schema, needed: Collection[str] | None, classes: Labels, target: str
) -> Labelled:
    """The ``needed`` columns and the target, in the model's own classes. Other classes keep their text.

    If ``needed`` is None, they are all the schema's columns that the file has.
    """
    wanted = [field.name for field in schema.fields] if needed is None else needed
    with open_sheet(path, options, [*wanted, target], all_columns=False) as sheet:
        if needed is None:
            present = set(map(fold, sheet.header))
            needed = [name for name in wanted if fold(name) in present]
        sheet = with_labels(sheet, options, target)
        (place,) = sheet.locate([target], "target column")
        reader, piece = _SchemaReader(sheet, options, schema, needed), sheet.whole()
    names = {tidy(name): name for name in classes.tolist()}
    cells = Cells(target, piece.columns[place], piece.lines, reader.options)
    labels = reader.reader.leveled(cells, tuple(names), is_target=True)
    if not labels.isin(names).any():
        found = listing(labels.categories.tolist()) or "nothing"
        raise ValueError(f"The target {target!r} of {sheet.name} has {found}, but the classes are {listing(names)}.")
    keep, notes = _rows_with_target(labels, names if schema.is_subset else None, sheet)
    labels = labels[keep]
    if unknown := [label for label in labels.unique() if label not in names]:
        count = np.count_nonzero(labels.isin(unknown))
        notes.append(
            f"Rows of {sheet.name} in classes new to the model ({listing(unknown)}), counted as errors: {count:,}."
        )
    y = np.array([names.get(label, label) for label in labels.categories], dtype=object)[labels.codes]
    return Labelled(reader.frame(piece.take(keep)), pd.Series(y, name=target, dtype=object), notes)


def read_cost_matrix(path: str, options: ReadOptions, classes: Labels) -> pd.DataFrame:
    """True classes in the first column, and predicted ones in the header."""
    options = ReadOptions(encoding=options.encoding, decimal=options.decimal, letter_case=options.letter_case)
    names = {tidy(name): name for name in classes.tolist()}
    with open_sheet(path, options, names) as sheet:
        piece = sheet.whole()
    reader = Interpreter(sheet, options)
    known = {reader.key(text): name for text, name in names.items()}
    columns = [
        Cells(name, cells, piece.lines, options)
        for name, cells in zip(sheet.header[1:], piece.columns[1:], strict=True)
    ]
    reader.observe((cells, "number") for cells in columns)
    values = np.array([reader.measured(cells, "number", "")[0] for cells in columns]).reshape(-1, piece.lines.size)
    rows, header = (
        [known.get(reader.key(text), text) for text in map(tidy, side)] for side in (piece.columns[0], sheet.header[1:])
    )
    return pd.DataFrame(values.T, rows, header)
