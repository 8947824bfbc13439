"""A dictionary of readable terms over an encoded table. A term is one factor, or a product of two."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from marginwise.support.arrays import Floats, Ints
from marginwise.support.compiling import compiled
from marginwise.support.memory import require_memory
from marginwise.tables.frames import LARGEST, RARE, Column

# The kinds of factor, for a value x and a knot k: x, max(x - k, 0), max(k - x, 0), x > k, x == k, x is a gap.
LINEAR, ABOVE, BELOW, STEP, LEVEL, GAP = range(6)
#: In place of a term's second factor.
NONE = -1


@compiled
def _evaluate(table: Floats, fills: Floats, columns: Ints, kinds: Ints, knots: Floats, out: Floats) -> None:
    for i in range(table.shape[0]):
        for f in range(kinds.size):
            given, kind = table[i, np.uint64(columns[f])], kinds[f]
            x = min(max(given, -LARGEST), LARGEST) if given == given else fills[np.uint64(columns[f])]
            beyond = knots[f] - x if kind == BELOW else x - knots[f]
            holds = beyond > 0.0 if kind == STEP else beyond == 0.0 if kind == LEVEL else given != given
            out[i, f] = x if kind == LINEAR else (beyond if beyond > 0.0 else 0.0) if kind <= BELOW else holds


@dataclass(frozen=True)
class Dictionary:
    """Factors are numbered; ``terms`` holds the one or two factors of each term."""

    columns: Ints
    kinds: Ints
    knots: Floats
    terms: Ints  # (terms, 2)
    #: For each column of the table, the value that stands in for a gap. NaN where a gap is a level of its own.
    fills: Floats
    #: For each categorical column, the code that each level counts as. The last entry is for new levels.
    recodes: dict[int, Floats]

    def __post_init__(self) -> None:
        # The kernel does not check its indices, and a dictionary may come from a file.
        is_inside = np.all((self.columns >= 0) & (self.columns < self.fills.size))
        if not (is_inside and self.columns.shape == self.kinds.shape == self.knots.shape):
            raise ValueError("a dictionary's factors do not match its columns")

    def __len__(self) -> int:
        return len(self.terms)

    def evaluate(self, table: Floats) -> Floats:
        """(rows, terms)."""
        if table.shape[1:] != self.fills.shape:
            raise ValueError(f"The dictionary reads {self.fills.size} columns; got {table.shape[1]}.")
        shape = f"{len(table):,} rows by {len(self):,} terms"
        require_memory(
            8 * len(table) * (len(self) + self.kinds.size), f"A dictionary of {shape}", "Use fewer rows or columns."
        )
        table = np.array(table, order="C", copy=True if self.recodes else None)
        for column, recode in self.recodes.items():
            known = ~np.isnan(table[:, column])
            table[known, column] = recode[table[known, column].astype(np.int64)]
        table = table.view()
        table.flags.writeable = False
        factors = np.empty((len(table), self.kinds.size))
        _evaluate(table, self.fills, self.columns, self.kinds, self.knots, factors)
        first, second = self.terms.T
        values = factors if np.array_equal(first, np.arange(self.kinds.size)) else factors.take(first, axis=1)
        for term in np.flatnonzero(second != NONE):
            values[:, term] *= factors[:, second[term]]
        return values

    @cached_property
    def term_columns(self) -> Ints:
        """(terms, 2): the columns of each term's factors. A single factor's comes twice."""
        return self.columns[np.where(self.terms == NONE, self.terms[:, :1], self.terms)]

    def subset(self, terms: Ints) -> "Dictionary":
        """These terms, and only the factors that they need."""
        kept = self.terms[terms]
        factors = np.unique(kept[kept != NONE])
        kept = np.where(kept == NONE, NONE, np.searchsorted(factors, kept))
        columns = self.columns[factors]
        recodes = {column: recode for column, recode in self.recodes.items() if column in columns}
        return Dictionary(columns, self.kinds[factors], self.knots[factors], kept, self.fills, recodes)

    def with_products(self, pairs: Ints) -> "Dictionary":
        """This dictionary, and then the product of each pair of its single-factor terms."""
        return replace(self, terms=np.concatenate([self.terms, self.terms[pairs, 0]]))

    def on_used_columns(self) -> tuple["Dictionary", Ints]:
        """The columns that the terms read, and the dictionary for a table of just those."""
        used, columns = np.unique(self.columns, return_inverse=True)
        recodes = {at: self.recodes[column] for at, column in enumerate(used.tolist()) if column in self.recodes}
        return replace(self, columns=columns, fills=self.fills[used], recodes=recodes), used

    def names(self, columns: list[Column]) -> list[str]:
        """Such as ``max(age - 41, 0)``, ``job = skilled`` or ``(age > 30) * hours``."""
        names = []
        for term in self.terms:
            factors = [(self._factor_name(f, columns), self.kinds[f] >= STEP) for f in term if f != NONE]
            wrapped = [f"({name})" if is_test and len(factors) > 1 else name for name, is_test in factors]
            names.append(" * ".join(wrapped))
        return names

    def _factor_name(self, factor: int, columns: list[Column]) -> str:
        column, kind, knot = columns[self.columns[factor]], self.kinds[factor], self.knots[factor]
        if kind == LEVEL:
            return f"{column.name} is rare" if knot == RARE else f"{column.name} = {column.levels[int(knot)]}"
        if kind == GAP:
            return f"{column.name} is missing"
        return numeric_factor(column.name, kind, knot)


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def numeric_factor(name: str, kind: int, knot: float) -> str:
    difference = f"{name} {'-' if knot >= 0 else '+'} {number_text(abs(knot))}" if knot else name
    forms = [name, f"max({difference}, 0)", f"max({number_text(knot)} - {name}, 0)", f"{name} > {number_text(knot)}"]
    return forms[kind]
