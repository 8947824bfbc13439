"""A table that is in several files, or too long to hold, as partitions. One pass settles what its columns hold."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from marginwise.readers.digests import Digest
from marginwise.readers.options import ReadOptions
from marginwise.readers.paths import NoRows, TablePath, empty_file_notes, is_several, table_paths
from marginwise.readers.sheets import Piece, Request, Sheet, joined
from marginwise.readers.spools import spooled
from marginwise.support.parallel import cluster_client
from marginwise.support.partitions import Partitions
from marginwise.support.progress import silently

Block = TypeVar("Block")

#: One file is read whole up to so many cells.
MOST_CELLS = 30_000_000
#: A partition of one long file has so many pieces, or of Parquet at least so many rows.
_PIECES, _PARQUET_ROWS = 4, 250_000
_MOST_NOTES = 10


class Room(NamedTuple):
    """What reading in partitions may use."""

    folder: str  # private and temporary
    n_jobs: int | None = -1


class Source(NamedTuple):
    path: str
    is_text: bool = True


def _parquet_sources(path: str, sizes: list[int]) -> list[Source]:
    """Runs of row groups."""
    runs = np.cumsum([0, *sizes[:-1]]) // _PARQUET_ROWS
    sources = []
    for groups in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(runs)) + 1) if sizes else []:
        part = TablePath(path)
        part.keys, part.row_groups = getattr(path, "keys", {}), range(groups[0], groups[-1] + 1)
        sources.append(Source(part, is_text=False))
    return sources


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


@dataclass(frozen=True)
class Parts:
    """The ``request`` is for the first file's ``sheet``, whose columns the others may have in another order."""

    opened: Callable[[str], AbstractContextManager[Sheet]]
    options: ReadOptions
    sheet: Sheet  # which can no longer be read
    request: Request
    sources: list[Source]
    room: Room
    is_remote: bool
    has_all_columns: bool  # whether each file must have just the first one's columns
    n_rows: int = 0

    def _places_in(self, sheet: Sheet) -> dict[int, int]:
        first = self.sheet
        for name in sheet.header if self.has_all_columns else ():
            if not first.has(name):
                raise ValueError(f"{sheet.name} has the column {name!r}, which {first.name} lacks.")
        names = [first.header[at] for at in self.request.places]
        places = dict(zip(self.request.places, sheet.locate(names), strict=True))
        mark = sheet.conventions(
            self.options.notation, [places[at] for at in self.request.may_be_numbers]
        ).decimal_mark()
        if sheet.opening and first.encoding and {mark, self.request.decimal_mark} == {".", ","}:
            raise ValueError(f"{sheet.name} and {first.name} have different decimal marks. Save them in the same way.")
        return places

    def _read(self, source: Source) -> Iterator[tuple[Piece, list[str]]]:
        """With the notes on the file, which are complete only after its last piece."""
        with suppress(NoRows), silently(), self.opened(source.path) as sheet:
            places = self._places_in(sheet)
            numbers = [places[at] for at in self.request.may_be_numbers]
            pieces = sheet.pieces(self.request._replace(places=sorted(places.values()), may_be_numbers=numbers))
            piece: Piece | None = next(pieces)
            while piece is not None:
                following = next(pieces, None)
                yield Piece({at: piece.columns[own] for at, own in places.items()}, piece.lines), list(sheet.notes)
                piece = following

    def spool(self, at: int, stage: str) -> Path:
        return Path(self.room.folder, f"{stage}-{at}.pickle")

    def _is_spooled(self, source: Source) -> bool:
        return source.is_text and not self.is_remote

    def _pieces(self, at: int, source: Source) -> Iterator[tuple[Piece, list[str]]]:
        return (
            spooled(self.spool(at, "cells"), lambda: self._read(source))
            if self._is_spooled(source)
            else self._read(source)
        )

    def _partitions(self, read: Callable[[int, Source], Iterable[Block]]) -> Partitions[Block]:
        return Partitions(self.sources, read, self.is_remote, self.room.n_jobs)

    def digest(self, target: int) -> Digest:
        def digests(at: int, source: Source) -> Iterator[Digest]:
            for piece, notes in self._pieces(at, source):
                yield Digest.of(self.request, target, piece, at, str(source.path), notes)

        return self._partitions(digests).sum(lambda digest: digest, "Inferring the column types")

    def blocks(self, typed: Callable[[Sheet, Piece], Block | None]) -> Partitions[Block]:
        """``typed`` gets each piece with a sheet that has its file's name."""

        def from_cells(at: int, source: Source) -> Iterator[Block]:
            sheet = replace(self.sheet, name=str(source.path), notes=[], is_part=True)
            blocks = (typed(sheet, piece) for piece, _ in self._pieces(at, source))
            yield from (block for block in blocks if block is not None)

        def read(at: int, source: Source) -> Iterator[Block]:
            if not self._is_spooled(source):
                yield from from_cells(at, source)
                return
            yield from spooled(self.spool(at, "typed"), lambda: from_cells(at, source))
            self.spool(at, "cells").unlink(missing_ok=True)

        return self._partitions(read)


def _unread(_: Request) -> Iterator[Piece]:
    raise NotImplementedError("The sheet has been closed.")


@dataclass(frozen=True)
class TableFiles:
    """A file, a folder or a pattern. With no ``room`` it must be one file, which is read whole."""

    path: str
    opened: Callable[[str], AbstractContextManager[Sheet]]
    options: ReadOptions
    room: Room | None
    has_all_columns: bool

    @contextmanager
    def first_sheet(self) -> Iterator[Sheet]:
        if is_several(self.path) and (self.room is None or self.options.transpose or self.options.labels):
            raise ValueError(
                f"{self.path} is several files, but --transpose, --labels and this command need a single file."
            )
        *others, last = table_paths(self.path)
        with ExitStack() as stack:
            for path in others:
                with suppress(NoRows):
                    sheet = stack.enter_context(self.opened(path))
                    break
            else:
                sheet = stack.enter_context(self.opened(last))
            yield sheet

    def _sources(self) -> list[Source]:
        sources = []
        # A worker may have another working folder.
        for path in table_paths(self.path if cluster_client() is None else os.path.abspath(self.path)):
            if _is_parquet(path):
                with self.opened(path) as sheet:
                    sources += _parquet_sources(path, sheet.row_groups)
            else:
                sources.append(Source(path))
        return sources

    def _parts(self, sheet: Sheet, request: Request, sources: list[Source], *, is_remote: bool) -> Parts:
        assert self.room is not None
        closed = replace(sheet, read=_unread, opening=(), notes=[], empty_lines=[])
        return Parts(self.opened, self.options, closed, request, sources, self.room, is_remote, self.has_all_columns)

    def _in_parts(self, sheet: Sheet, request: Request) -> Parts | Piece:
        """One long file is spooled as it is read, so that it may be a pipe."""
        is_long = sum(sheet.row_groups) * len(request.places) > MOST_CELLS and os.path.isfile(self.path)
        if is_several(self.path) or (is_long and _is_parquet(self.path)):
            return self._parts(sheet, request, self._sources(), is_remote=cluster_client() is not None)
        pieces, held, n_cells = sheet.pieces(request), deque[Piece](), 0
        for piece in pieces:
            held.append(piece)
            n_cells += piece.lines.size * len(request.places)
            if n_cells > MOST_CELLS:
                break
        waiting = chain((held.popleft() for _ in range(len(held))), pieces)
        if n_cells <= MOST_CELLS:
            return joined(waiting, request)
        parts = self._parts(sheet, request, [], is_remote=False)
        for at in count():
            if not (some := [(piece, list[str]()) for piece in islice(waiting, _PIECES)]):
                break
            deque(spooled(parts.spool(at, "cells"), some.copy), maxlen=0)
        return replace(parts, sources=[Source(sheet.name)] * at)

    def read(self, sheet: Sheet, request: Request, target: int, uncoded: list[int]) -> tuple[Piece, Parts | None]:
        """All the rows, or else a digest of them and their parts. The ``uncoded`` columns must be of one kind."""
        is_whole = self.room is None or self.options.transpose or self.options.labels
        parts = sheet.whole(request) if is_whole else self._in_parts(sheet, request)
        if isinstance(parts, Piece):
            return parts, None
        if not parts.sources:
            raise NoRows(f"{self.path} has no rows.")
        digest = parts.digest(target)
        if found := digest.disagreement(uncoded):
            name, ((kind, file), (other_kind, other_file), *_) = sheet.header[found[0]], found[1].items()
            raise ValueError(
                f"Column {name!r} holds {kind} in {file}, but {other_kind} in {other_file}. Correct one of them, or "
                f"use --categorical {name!r} if these are all levels."
            )
        sheet.notes[:] = list(dict.fromkeys(sheet.notes + digest.notes))[:_MOST_NOTES]
        lines = digest.lines
        if is_several(self.path):
            sheet.name = self.path
            with_rows = {os.path.abspath(file) for _, file in digest.kinds}
            sheet.notes += empty_file_notes(
                [own for own in table_paths(self.path) if os.path.abspath(own) not in with_rows]
            )
            places = zip(lines.tolist(), digest.sources.tolist(), strict=True)
            lines = np.array([f"{line} of {parts.sources[at].path}" for line, at in places], dtype=object)
        sheet.is_digest = True
        return Piece(digest.piece.columns, lines), replace(parts, n_rows=digest.n_rows)
