"""A few of a table's rows that show what all its columns hold: a random sample, and each value's first row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from marginwise.readers.sheets import Piece, Request, joined
from marginwise.readers.targets import MOST_INSPECTED
from marginwise.support.arrays import Ints, Mask
from marginwise.support.sampling import lots
from marginwise.tables.cells import READERS, Cells, Factorized, Values
from marginwise.tables.kinds import holds_truth_values, is_nested

#: The sample has at most so many rows, and so many cells unless that leaves too few.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 4_000_000, 200
#: What a column holds in one file is judged by so many values of each piece.
_JUDGED = 12
#: A row is known by its line, and by its source's place shifted by so many bits.
_LINE_BITS = 40
TEXT = "text"


def _is_first_of_its_value(values: Values) -> Mask:
    is_first = np.zeros(len(values), dtype=np.bool_)
    if not is_nested(values):
        codes = values.codes if isinstance(values, Factorized) else values
        is_first[np.flatnonzero(~pd.Series(codes).duplicated().to_numpy())[: 2 * MOST_INSPECTED]] = True
    return is_first


def _is_text(values: Values) -> bool:
    return isinstance(values, Factorized) or values.dtype.kind in "OU"


def _taken(values: Values, rows: Mask) -> Values:
    return values[rows].without_unused() if isinstance(values, Factorized) else values[rows]


def kinds_in(values: Values, missing: tuple[str, ...]) -> set[str]:
    """What its first few values are: numbers, dates, durations or text. Missing values are nothing."""
    if is_nested(values):
        return set()
    cells = Cells("", values, missing)
    if cells.stored:
        return set() if np.isnan(cells.stored_values()).all() else {f"{cells.stored}s"}
    few = Cells("", cells.distinct[:_JUDGED], missing)
    if holds_truth_values(few):
        return {"numbers"} if few.is_filled.any() else set()
    return {
        next((f"{measure}s" for measure, read in READERS.items() if read(few.distinct[at], few.texts[at])), TEXT)
        for at in np.flatnonzero(few.is_filled).tolist()
    }


@dataclass(frozen=True)
class Digest:
    """A row is in the sample while its lot is below a limit, which is halved whenever too many are."""

    request: Request
    target: int
    piece: Piece  # its lines are the rows' `places`
    n_rows: int  # of all that it stands for
    kinds: dict[tuple[int, str], set[str]]  # by the column's place and the file
    notes: list[str]
    limit: float = 1.0

    @classmethod
    def of(cls, request: Request, target: int, piece: Piece, source: int, file: str, notes: list[str]) -> "Digest":
        kinds = {(at, file): kinds_in(values, request.missing) for at, values in piece.columns.items()}
        placed = Piece(piece.columns, piece.lines + (source << _LINE_BITS))
        return cls(request, target, placed, piece.lines.size, kinds, notes)

    @property
    def sources(self) -> Ints:
        return self.piece.lines >> _LINE_BITS

    @property
    def lines(self) -> Ints:
        return self.piece.lines & ((1 << _LINE_BITS) - 1)

    def _below(self, limit: float) -> Piece:
        columns, is_kept = self.piece.columns, lots(self.piece.lines) < limit
        if is_kept.all():
            return self.piece
        for at, values in columns.items():
            if at == self.target or _is_text(values):
                is_kept |= _is_first_of_its_value(values)
        return Piece({at: _taken(values, is_kept) for at, values in columns.items()}, self.piece.lines[is_kept])

    def __add__(self, other: "Digest") -> "Digest":
        n_rows, limit = self.n_rows + other.n_rows, min(self.limit, other.limit)
        while limit * n_rows > max(min(_MOST_ROWS, _MOST_CELLS // len(self.request.places)), _LEAST_ROWS):
            limit /= 2
        kinds = self.kinds | {key: own | self.kinds.get(key, set()) for key, own in other.kinds.items()}
        piece = joined([self._below(limit), other._below(limit)], self.request)
        notes = list(dict.fromkeys(self.notes + other.notes))
        return replace(self, piece=piece, n_rows=n_rows, kinds=kinds, notes=notes, limit=limit)

    def disagreement(self, places: list[int]) -> tuple[int, dict[str, str]] | None:
        """The first of these columns that is wholly of one kind in one file and of another in another, and where."""
        files: dict[int, dict[str, str]] = {at: {} for at in places}
        for (at, file), kinds in self.kinds.items():
            if at in files and len(kinds) == 1:
                files[at].setdefault(min(kinds), file)
        return next(((at, own) for at, own in files.items() if len(own) > 1), None)
