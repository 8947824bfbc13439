"""A Parquet file, a batch of rows at a time."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from marginwise.readers.sheets import Piece, Request, Sheet, new_sheet, rows_at_once
from marginwise.tables.backends import from_arrow
from marginwise.tables.cells import Values

#: A partition is read again in every pass, and in larger pieces, since each costs Python some milliseconds.
_PIECES_AT_ONCE = 6


def parquet_sheet(file: BinaryIO, name: str, row_groups: range | None = None) -> Sheet:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(f"{name} is a Parquet file, and reading one needs pyarrow: pip install pyarrow.") from None
    damaged = ValueError(f"{name} is a damaged or incomplete Parquet file.")

    def read(request: Request) -> Iterator[Piece]:
        # Columns are selected by name, so repeated names are told apart only if all are read.
        places = range(len(names)) if sheet.repeated or not request.places else request.places
        selected = None if sheet.repeated else [names[at] for at in places]
        positions, groups = {at: position for position, at in enumerate(places)}, row_groups or range(len(sizes))
        done = sum(sizes[: groups.start])
        size = rows_at_once(len(places)) * (1 if row_groups is None else _PIECES_AT_ONCE)
        try:
            for batch in parquet.iter_batches(size, list(groups), selected) if sizes else ():
                if not len(batch):
                    continue
                columns: dict[int, Values] = {at: from_arrow(batch.column(positions[at])) for at in request.places}
                yield Piece(columns, done + 1 + np.arange(len(batch)))
                done += len(batch)
        except (pyarrow.ArrowException, OSError):
            raise damaged from None

    try:
        parquet = pyarrow.parquet.ParquetFile(file)
    except (pyarrow.ArrowException, OSError):
        raise damaged from None
    names, types = parquet.schema_arrow.names, parquet.schema_arrow.types
    sheet = new_sheet(name, [column.replace("__index_level_0__", "(row)") for column in names], read, "Parquet")
    sizes = sheet.row_groups = [parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)]
    sheet.coded = frozenset(at for at, own in enumerate(types) if pyarrow.types.is_dictionary(own))
    return sheet
