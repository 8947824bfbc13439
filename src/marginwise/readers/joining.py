"""One column from the pieces in which it was read."""

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats
from marginwise.tables.backends import plain_values
from marginwise.tables.cells import Factorized, Values
from marginwise.tables.spellings import level_text

#: A large factor saves copies, and pages that are never written to take no memory.
_GROWTH = 4


class ColumnBuilder:
    """``decimal_mark`` is the one with which any numbers among the pieces were written."""

    def __init__(self, decimal_mark: str | None) -> None:
        self._decimal_mark = decimal_mark or "."
        #: The floats that the column begins with, and room for more. So the pieces need not be kept.
        self._floats, self._n_floats = np.empty(0), 0
        self._parts: list[Values] = []

    def add(self, part: Values) -> None:
        if not self._parts and isinstance(part, np.ndarray) and part.dtype == np.float64:
            self._add_floats(part)
        else:
            self._parts.append(part)

    def _add_floats(self, floats: Floats) -> None:
        start, end = self._n_floats, self._n_floats + floats.size
        if end > self._floats.size:
            larger = np.empty(_GROWTH * end if start else end)
            larger[:start] = self._floats[:start]
            self._floats = larger
        self._floats[start:end], self._n_floats = floats, end

    def column(self) -> Values:
        parts = [self._floats[: self._n_floats], *self._parts] if self._n_floats else self._parts
        if len(parts) == 1:
            return parts[0]
        arrays = [part for part in parts if not isinstance(part, Factorized | pd.Categorical)]
        if len(arrays) == len(parts):
            series = [pd.Series(part, dtype=part.dtype) for part in arrays]
            return plain_values(pd.concat(series))
        pieces = [self._as_text(part) if isinstance(part, np.ndarray) else Factorized.of(part) for part in parts]
        new_codes, distinct = pd.factorize(np.concatenate([piece.distinct for piece in pieces]))
        own_codes = np.split(new_codes.astype(np.int32), np.cumsum([piece.distinct.size for piece in pieces[:-1]]))
        codes = [np.append(own, np.int32(-1))[piece.codes] for own, piece in zip(own_codes, pieces, strict=True)]
        return Factorized(np.concatenate(codes), distinct)

    def _as_text(self, numbers: Values) -> Factorized:
        """Where later pieces have words, the numbers of the others become text again, to be judged with them."""
        column = Factorized.of(numbers)
        texts = [level_text(number).replace(".", self._decimal_mark) for number in column.distinct.tolist()]
        return Factorized(column.codes, np.array(texts, dtype=object))
