"""Giving some levels of a category one effect."""

from collections.abc import Collection

import numpy as np

from marginwise.formula import Factor
from marginwise.formula.factors import MISSING_LEVEL, Levels, level_list
from marginwise.learning.revise.editing import Editor, Factors
from marginwise.learning.terms.conversion import level_set
from marginwise.support.arrays import Floats, Mask, sum_by
from marginwise.support.names import require_among
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.single_row import encode_row
from marginwise.tables.spellings import level_text


class _Category:
    """Its arrays have an entry for each level, and then one for missing values."""

    def __init__(self, editor: Editor, column: Column) -> None:
        self.editor, self.column = editor, column
        factors = [*editor.singles(column), *(one for own in editor.products(column) for one in own)]
        self.reads_missing = any(
            isinstance(one, Levels) and one.column == column and one.with_gaps is not None for one in factors
        )
        x, n_levels = editor.values_of(column), len(column.levels)
        self.codes = np.append(np.arange(n_levels, dtype=np.float64), np.nan)
        is_known = x != UNKNOWN
        places = np.nan_to_num(x[is_known], nan=n_levels).astype(np.int64)
        self.counts = sum_by(places, editor.weights[is_known], n_levels + 1) + 1e-9 * editor.weights.sum()
        self.counts[-1] *= self.reads_missing
        self.names = [*column.levels, *[MISSING_LEVEL] * self.reads_missing]

    def place_of(self, level: object) -> int:
        """The level is read as a cell of the column would be."""
        text = MISSING_LEVEL if level is None else level_text(level)
        if text not in self.names and (code := encode_row({self.column.name: level}, [self.column]).item()) >= 0:
            return int(code)
        return self.names.index(require_among("merge", text, self.names, f"level of {self.column.name!r} in the model"))

    def patterns(self) -> Floats:
        """(levels, terms): which of the column's own terms each level is in."""
        values = [factor.values(self.codes) for factor in self.editor.singles(self.column)]
        return np.array(values).reshape(-1, self.codes.size).T

    def following(self, factor: Factor, followers: Mask, leader: int) -> Factor | None:
        """The factor if these levels go where the leader is. None if that leaves it constant."""
        if factor.column != self.column:
            return factor
        old = factor.values(self.codes) == 1
        new = np.where(followers, old[leader], old)
        if (new == old).all():
            return factor
        return level_set(self.column, new, self.counts) if np.ptp(new[: len(self.names)].astype(np.int64)) else None

    def rewrite(self, factors: Factors, followers: Mask, leader: int) -> bool:
        """One term, and whether that changed it."""
        moved = [self.following(factor, followers, leader) for factor in factors]
        if tuple(moved) == factors:
            return False
        self.editor.remove(factors)
        lost = [old for old, new in zip(factors, moved, strict=True) if new is None]
        remaining = tuple(factor for factor in moved if factor is not None)
        if remaining and all(factor.value_at(self.codes[leader]) == 1 for factor in lost):
            self.editor.add_free(remaining)
        return True


def _merge(category: _Category, levels: Collection[object], *, is_monotone: bool) -> None:
    editor, column, patterns = category.editor, category.column, category.patterns()
    places = sorted({category.place_of(level) for level in levels})
    if len(places) < 2:
        raise ValueError(f"merge needs at least two different levels of {column.name!r}; got {list(levels)!r}.")
    is_named = np.isin(np.arange(len(patterns)), places)
    # Levels that share an effect go on sharing it, so whole groups are merged.
    is_merged = (
        np.asarray((patterns[:, None] == patterns[places]).all(axis=2).any(axis=1)) if patterns.size else is_named
    )
    is_merged[-1] &= category.reads_missing
    merged = level_list([category.names[at] for at in places])
    if is_monotone and (np.diff(np.flatnonzero(is_merged[:-1])) > 1).any():
        raise ValueError(
            f"merge would break the monotonic constraint of {column.name!r}: other levels lie between {merged}."
        )
    is_reference = np.asarray(~patterns.any(axis=1))
    leader = max(places, key=lambda at: (is_reference[at], category.counts[at]))
    changed = [category.rewrite((factor,), is_merged, leader) for factor in editor.singles(column)]
    if any(changed) and (is_reference[leader] or is_monotone):  # The column's other terms are measured from them.
        editor.free |= {(factor,) for factor in editor.singles(column)} - editor.fixed
    changed += [category.rewrite(factors, is_named, leader) for factors in editor.products(column)]
    if any(changed):
        with_others = ", with the levels that shared their effects" if is_merged.sum() > len(places) else ""
        editor.changes.append(f"Merged the levels {merged} of {column.name}{with_others}.")


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def merge_levels(editor: Editor, name: object, groups: object, *, is_monotone: bool) -> None:
    """``groups`` are lists of levels, or one such list."""
    column = editor.column("merge", name)
    if column.kind != "category":
        raise ValueError(f"merge names {name!r}, which is not categorical. To merge its bands, give it fewer knots.")
    lists = list(groups) if isinstance(groups, Collection) and _is_list(groups) else []
    if not lists or len(set(map(_is_list, lists))) > 1:
        raise ValueError(f"merge must give lists of levels for {name!r}, such as [['a', 'b']]; got {groups!r}.")
    category = _Category(editor, column)
    for levels in lists if _is_list(lists[0]) else [lists]:
        _merge(category, levels, is_monotone=is_monotone)
