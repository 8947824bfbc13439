"""Opening a table in any supported format, which is detected from its content and not from its name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from marginwise.readers.arff import arff_sheet, is_arff
from marginwise.readers.delimited import delimited_sheet
from marginwise.readers.libsvm import is_libsvm, libsvm_sheet
from marginwise.readers.options import Hints, ReadOptions
from marginwise.readers.parquet import parquet_sheet
from marginwise.readers.sheets import Piece, Request, Sheet, new_sheet
from marginwise.readers.statistics import statistics_description, statistics_format, statistics_sheet
from marginwise.readers.streams import Opened, TextLines, display_name, open_bytes
from marginwise.support.arrays import Labels
from marginwise.support.text import listing
from marginwise.tables.cells import Factorized, Values
from marginwise.tables.spellings import fold

#: The name of a transposed file's column headings.
SAMPLE = "sample id"

_SAVE_AGAIN = "Save the table as CSV or Parquet."
#: Binary formats in which people keep tables, by how they begin: what each is, and what to do.
_UNREAD_FORMATS = {
    rb"(?:RD[XAB]\d\n)?(?:X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\n[23]\n\d{6}\n)": (
        "an R data file",
        "In R, save the table with write.csv or arrow::write_parquet.",
    ),
    rb"ARROW1\0|FEA1\0": ("a Feather file", _SAVE_AGAIN),
    rb"\x80[\2-\5]": ("a Python pickle", _SAVE_AGAIN),
    rb"\x93NUMPY": ("a NumPy array", _SAVE_AGAIN),
    rb"\x89HDF": ("an HDF5 file", _SAVE_AGAIN),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", _SAVE_AGAIN),
    rb"SQLite format 3\0": ("an SQLite database", _SAVE_AGAIN),
    rb"%PDF-\d": ("a PDF document", _SAVE_AGAIN),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "compressed in another way than with gzip",
        "Unpack it first.",
    ),
}


@contextmanager
def open_sheet(path: str, options: ReadOptions, hints: Hints, *, all_columns: bool = True) -> Iterator[Sheet]:
    """Unless ``all_columns``, only those that the ``hints`` name will be read, and others may be left out."""
    with open_bytes(path) as opened:
        if options.transpose:
            hints = replace(hints, names=(), header=())
        keys = getattr(path, "keys", {})
        hints = replace(hints, names=tuple(name for name in hints.names if name not in keys))
        sheet = _with_keys(_sheet(opened, path, options, hints, all_columns or options.transpose), keys)
        yield _transposed(sheet, options) if options.transpose else sheet


def _with_keys(sheet: Sheet, keys: dict[str, str]) -> Sheet:
    """With a column for each value that the file's folders give."""
    keys = {name: value for name, value in keys.items() if not sheet.has(name)}
    values = dict(enumerate(keys.values(), len(sheet.header)))

    def read(request: Request) -> Iterator[Piece]:
        own = [at for at in request.places if at not in values] or [0]
        for piece in sheet.read(request._replace(places=own, may_be_numbers=set(request.may_be_numbers) - set(values))):
            codes = np.zeros(piece.lines.size, dtype=np.int32)
            constants = {at: Factorized(codes, np.array([value], dtype=object)) for at, value in values.items()}
            yield Piece(piece.columns | constants, piece.lines)

    return replace(sheet, header=[*sheet.header, *keys], read=read) if keys else sheet


def _sheet(opened: Opened, path: str, options: ReadOptions, hints: Hints, all_columns: bool) -> Sheet:
    name = display_name(str(path))
    if opened.opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from marginwise.readers.workbooks import workbook_sheet

        return workbook_sheet(opened.seekable_copy(), name, options, hints)
    if opened.opening.startswith(b"PAR1") and b"\0" in opened.opening:
        return parquet_sheet(opened.seekable_copy(), name, getattr(path, "row_groups", None))
    if kind := statistics_format(opened.opening):
        # The encoding of a text file says nothing of a file that declares its own.
        remembered = hints.trained.encoding if hints.description.startswith(statistics_description(kind)) else None
        return statistics_sheet(opened.seekable_copy(), name, kind, options.encoding or remembered)
    for start, (what, advice) in _UNREAD_FORMATS.items():
        if re.match(start, opened.opening):
            raise ValueError(f"{name} is {what}, which marginwise does not read. {advice}")
    lines = TextLines(opened, name, options.encoding, hints.trained.encoding)
    sheet = _text_sheet(lines, options, hints, all_columns)
    sheet.encoding = lines.encoding
    sheet.description += f", in {lines.encoding}"
    return sheet


def _text_sheet(lines: TextLines, options: ReadOptions, hints: Hints, all_columns: bool) -> Sheet:
    name, opening = lines.name, lines.peek(20)
    # An ARFF file may begin with pages of comments.
    if is_arff(lines.peek(5000) if any(line.startswith("%") for line in opening) else opening):
        return arff_sheet(lines, name)
    if is_libsvm(opening):
        return libsvm_sheet(lines, name, None if all_columns else hints.names)
    return delimited_sheet(lines, options, hints)


def _array(values: Values) -> Labels:
    is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return np.asarray(values) if is_floats else Factorized.of(values).objects()


def _transposed(sheet: Sheet, options: ReadOptions) -> Sheet:
    """Each row becomes a column that is named by its first cell."""
    samples = range(1, len(sheet.header))
    if not samples:
        raise ValueError(f"{sheet.name} has a single column, so --transpose leaves no rows.")
    mark = sheet.conventions(options.notation, samples).decimal_mark()
    whole = sheet.whole(Request(range(len(sheet.header)), samples, mark, options.missing))
    names = _array(whole.columns.pop(0)).tolist()
    table = np.stack([_array(whole.columns.pop(at)) for at in samples], axis=1)
    columns = [np.array(sheet.header[1:], dtype=object), *table]

    def read(request: Request) -> Iterator[Piece]:
        yield Piece({at: columns[at] for at in request.places}, np.arange(2, len(samples) + 2))

    transposed = new_sheet(sheet.name, [SAMPLE, *names], read, f"{sheet.description}, transposed")
    transposed.notes += sheet.notes
    transposed.encoding = sheet.encoding
    transposed.point_is_usual = mark == "."
    return transposed


@contextmanager
def open_labelled(path: str, options: ReadOptions, hints: Hints, target: str, *, all_columns: bool) -> Iterator[Sheet]:
    with open_sheet(path, options, hints, all_columns=all_columns) as sheet:
        yield _with_labels(sheet, options, target)


def _with_labels(sheet: Sheet, options: ReadOptions, target: str) -> Sheet:
    """Add the target from the file of ``--labels``. Its first column holds the values of the sheet's first."""
    if options.labels is None:
        return sheet
    with open_sheet(options.labels, ReadOptions(encoding=options.encoding), Hints((target,))) as other:
        place = other.locate_target(target)
        if len(other.header) < 2:
            raise ValueError(f"{other.name} needs a column of sample names beside the labels.")
        name_place = int(place == 0)
        listed = other.whole(Request([name_place, place])).columns
    if sheet.has(other.header[place]):
        raise ValueError(f"{sheet.name} already has a column {other.header[place]!r}. Omit --labels.")
    names = pd.Index([fold(cell) for cell in _array(listed[name_place])])
    if names.has_duplicates:
        raise ValueError(f"{other.name} lists the sample {names[names.duplicated()][0]!r} more than once.")
    labels, target_place = np.append(_array(listed[place]).astype(object), ""), len(sheet.header)
    sheet.notes += other.notes

    def read(request: Request) -> Iterator[Piece]:
        places = sorted({0, *request.places} - {target_place})
        is_used = np.zeros(labels.size, dtype=np.bool_)
        samples: list[object] = []
        for piece in sheet.read(request._replace(places=places, may_be_numbers=set(request.may_be_numbers) - {0})):
            samples = _array(piece.columns[0]).tolist()
            rows = names.get_indexer(pd.Index([fold(cell) for cell in samples]))
            is_used[rows] = True
            yield Piece({**piece.columns, target_place: labels[rows]}, piece.lines)
        if samples and not is_used[:-1].any():
            raise ValueError(f"{other.name} names none of the samples of {sheet.name}, such as {listing(samples, 3)}.")
        sheet.note_count(f"Rows of {other.name} that name no sample of {sheet.name}, left out", (~is_used[:-1]).sum())

    return replace(sheet, header=[*sheet.header, other.header[place]], read=read)
