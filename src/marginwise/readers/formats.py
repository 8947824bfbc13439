"""Opening a table in any supported format, which is told from its content and not from its name."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from marginwise.readers.options import ReadOptions
from marginwise.readers.sheets import (
    CELLS_AT_ONCE,
    Piece,
    Sheet,
    checked_header,
    delimited_sheet,
    fold,
    listing,
    sheet_from_rows,
    tidy,
)
from marginwise.readers.streams import Opened, display_name, open_bytes, text_lines
from marginwise.support.memory import require_memory
from marginwise.tables.columns import MAX_COLUMNS

_LIBSVM_LINE = re.compile(r"\s*[-+]?[\d.]+(\s+(qid|\d+):[-+.\w]+)*\s*(#.*\s*)?")
#: The name of a LIBSVM file's first field, and of a transposed file's column headings.
LABEL, SAMPLE = "label", "sample id"


@contextmanager
def open_sheet(
    path: str, options: ReadOptions, expected: Collection[str], *, all_columns: bool = True
) -> Iterator[Sheet]:
    """Unless ``all_columns``, only the ``expected`` ones will be read, and others may be left out."""
    name, hints = display_name(path), () if options.transpose else expected
    with open_bytes(path) as opened:
        if opened.opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            sheet = _workbook_sheet(opened, name, hints, options.sheet)
        elif opened.opening.startswith(b"PAR1") and b"\0" in opened.opening:
            sheet = _parquet_sheet(opened, name)
        else:
            lines = text_lines(opened, name, options.encoding)
            opening = list(islice(lines, 20))
            content = [line for line in opening if line.strip() and not line.startswith("#")]
            if any(":" in line for line in content) and all(map(_LIBSVM_LINE.fullmatch, content)):
                sheet = _libsvm_sheet(chain(opening, lines), name, None if all_columns else expected)
            else:
                sheet = delimited_sheet(chain(opening, lines), name, hints, options.delimiter)
        yield _transposed(sheet) if options.transpose else sheet


def _workbook_sheet(opened: Opened, name: str, expected: Collection[str], title: str | None) -> Sheet:
    import python_calamine

    try:
        book = python_calamine.load_workbook(opened.seekable_copy())
        named = [other for other in book.sheet_names if title is None or fold(other) == fold(title)]
        sheets = {other: book.get_sheet_by_name(other, load_merged_cells=False) for other in named}
        titles = [other for other, sheet in sheets.items() if sheet.height or title]
        if len(titles) != 1:
            problem = f"has no sheet {title!r}" if title else "has several sheets" if titles else "is empty"
            raise ValueError(f"{name} {problem}. Name one of {listing(book.sheet_names)} with --sheet.")
        rows = sheets[titles[0]].to_python(skip_empty_area=False)
    except python_calamine.CalamineError as error:
        raise ValueError(f"{name} is not a workbook that can be read ({error}).") from None
    return sheet_from_rows(enumerate(rows, 1), name, expected, f"sheet {titles[0]!r} of a workbook", object)


def _parquet_sheet(opened: Opened, name: str) -> Sheet:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(f"{name} is a Parquet file, and reading one needs pyarrow: pip install pyarrow.") from None

    def pieces() -> Iterator[Piece]:
        done = 0
        for batch in file.iter_batches(max(CELLS_AT_ONCE // len(header), 200)):
            # Whole numbers with gaps would turn into floats, and long identifiers lose their last digits.
            columns = [column.to_pandas(integer_object_nulls=True) for column in batch.columns]
            cells = [
                c.to_numpy() if c.dtype.kind in "iuf" else c.astype(object).where(c.notna(), None).to_numpy()
                for c in columns
            ]
            yield Piece(cells, done + 1 + np.arange(len(batch)))
            done += len(batch)

    try:
        file = pyarrow.parquet.ParquetFile(opened.seekable_copy())
    except (pyarrow.ArrowException, OSError):
        raise ValueError(f"{name} is a damaged or incomplete Parquet file.") from None
    header = checked_header([column.replace("__index_level_0__", "(row)") for column in file.schema_arrow.names], name)
    return Sheet(name, header, pieces(), "Parquet", "point")


def _libsvm_sheet(lines: Iterator[str], name: str, wanted: Collection[str] | None) -> Sheet:
    """Feature ``j`` is the column ``fj``. A feature that a row does not list is 0."""
    from sklearn.datasets import load_svmlight_file

    def parse(batch: list[str]) -> tuple[Any, Any]:
        try:
            X, y = load_svmlight_file(io.BytesIO("\n".join(batch).encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{name} starts in LIBSVM format, but then: {error}") from None
        return X, y

    batches: Iterator[Any] = map(parse, iter(lambda: list(islice(lines, 20_000 if wanted is not None else None)), []))
    if wanted is None:
        X, y = next(batches)
        features, batches = np.unique(X.indices).tolist(), iter([(X, y)])
        what = f"{name}, as a table of {X.shape[0]:,} rows by {len(features):,} columns,"
        require_memory(16 * X.shape[0] * len(features), what, "SparseSVCCV, in Python, keeps such data sparse.")
    else:
        features = [int(column[1:]) for column in dict.fromkeys(wanted) if re.fullmatch(r"f\d+", column)]
    if max(features, default=0) > 100 * MAX_COLUMNS:
        raise ValueError(f"{name} has the feature number {max(features):,}, above the limit of {100 * MAX_COLUMNS:,}.")

    def pieces() -> Iterator[Piece]:
        done = 0
        for X, y in batches:
            X.resize(X.shape[0], max([X.shape[1] - 1, *features]) + 1)
            yield Piece([y, *X[:, features].toarray().T], done + 1 + np.arange(y.size))
            done += y.size

    return Sheet(name, checked_header([LABEL, *(f"f{j}" for j in features)], name), pieces(), "LIBSVM format", "point")


def _transposed(sheet: Sheet) -> Sheet:
    """Each row becomes a column that is named by its first cell."""
    names, *samples = sheet.whole().columns
    if not samples:
        raise ValueError(f"{sheet.name} has a single column, so --transpose leaves no rows.")
    header = checked_header([SAMPLE, *names.tolist()], sheet.name)
    piece = Piece([np.array(sheet.header[1:], dtype=object), *np.stack(samples).T], np.arange(2, len(samples) + 2))
    return replace(sheet, header=header, pieces=iter([piece]), description=f"{sheet.description}, transposed")


def with_labels(sheet: Sheet, options: ReadOptions, target: str) -> Sheet:
    """Add the target from the file of ``--labels``. Its first column holds the values of the sheet's first."""
    if options.labels is None:
        return sheet
    with open_sheet(options.labels, ReadOptions(encoding=options.encoding), [target]) as other:
        (place,), cells = other.locate([target], "target column"), other.whole()
    if len(other.header) < 2:
        raise ValueError(f"{other.name} needs the names of the samples beside their labels, to match them by.")
    names = pd.Index([fold(tidy(cell)) for cell in cells.columns[int(place == 0)]])
    if names.has_duplicates:
        raise ValueError(f"{other.name} lists the sample {names[names.duplicated()][0]!r} more than once.")
    labels = np.append(cells.columns[place].astype(object), "")

    def pieces() -> Iterator[Piece]:
        for piece in sheet.pieces:
            rows = names.get_indexer([fold(tidy(cell)) for cell in piece.columns[0]])
            if rows.max() < 0:
                samples = listing(piece.columns[0].tolist(), 3)
                raise ValueError(f"{other.name} names none of the samples of {sheet.name}, such as {samples}.")
            yield Piece([*piece.columns, labels[rows]], piece.lines)

    return replace(sheet, header=checked_header([*sheet.header, other.header[place]], sheet.name), pieces=pieces())
