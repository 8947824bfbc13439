"""The steps from a category's raw cell to the value of a set of levels. They follow `tables.levels.level_positions`.

A cell is tidied, and then loses its letter case and a final full stop. What is left is its *key*. The other ways to
write a level, such as 1.0 for 1, are listed, since SQL and spreadsheets have no function for them.
"""

import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

from marginwise.export.expressions import (
    Among,
    Branch,
    Cell,
    Expression,
    Fold,
    Name,
    Tidy,
    WithoutStop,
    call,
    case,
    number,
)
from marginwise.export.missing_values import missing_texts
from marginwise.export.program import Steps, column_stem
from marginwise.formula import Levels
from marginwise.tables.columns import Column
from marginwise.tables.levels import level_key
from marginwise.tables.spellings import MISSING, tidy

#: Unicode has no letters with case beyond this code point.
_LAST_CASED = 0x1E943
#: A factor lists the levels outside its set if they are this few. Otherwise the column lists all its levels, once.
_FEW_LEVELS = 4
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def _spellings(key: str, column: Column) -> list[str]:
    """The common texts that the model reads as this key."""
    candidates = [key, key.lower(), unicodedata.normalize("NFD", key)]
    for sign in ("", "+", "-", "\u2212"):
        candidates += [sign + key.removeprefix("-") + decimals for decimals in ("", ".0", ".00", ",0", ",00")]
    if any(unicodedata.east_asian_width(letter) == "W" for letter in column.name + key):
        candidates.append(key.translate(_FULL_WIDTH))
    letter_case = column.notation.letter_case
    others = [text for text in candidates if text and level_key(tidy(text), letter_case) == key]
    return list(dict.fromkeys([key, *others]))


@cache
def _cased_letters() -> dict[str, str]:
    """What each letter beyond ASCII folds to. Ligatures and signs, such as that for kelvin, are left out."""
    letters = {}
    for letter in map(chr, range(0x80, _LAST_CASED + 1)):
        folded = letter.casefold()
        if folded != letter and (not folded.isascii() or unicodedata.is_normalized("NFKC", letter)):
            letters[letter] = folded
    return letters


def _letters_of(spellings: Iterable[str], levels: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """The letters beyond ASCII that stand in a level or fold to a part of a spelling, and what they fold to."""
    all_spellings = "\n".join(spellings)
    letters = {letter: folded for letter, folded in _cased_letters().items() if folded in all_spellings}
    for letter in "".join(levels):
        if not letter.isascii() and letter.casefold() != letter:
            letters[letter] = letter.casefold()
    return tuple(letters.items())


class Category:
    """Adds the steps that read one column. Those that no factor uses are dropped later."""

    def __init__(self, steps: Steps, column: Column) -> None:
        self._column = column
        self._stem = name = column_stem(column.name)
        by_key = {level_key(tidy(level), column.notation.letter_case): level for level in column.levels}
        # Only format 1 has levels that are no more than a full stop, or that share a key. Each is found by its text.
        self._bare = {key: by_key.pop(key) for key in ("", ".") if key in by_key}
        self._spellings = {level: _spellings(key, column) for key, level in by_key.items()}
        self._exact = [level for level in column.levels if level not in self._spellings]

        self._text = steps.add(f"{name}_text", Tidy(Cell(column)))
        key: Expression = WithoutStop(self._text)
        if column.notation.letter_case != "keep":
            key = Fold(WithoutStop(self._text), _letters_of(self._spellings_of(column.levels), column.levels))
        self._key = steps.add(f"{name}_key", key)
        self._cell = steps.add(f"{name}_cell", Cell(column))
        self._is_known = steps.add(f"{name}_is_known", self._is_among(column.levels, "levels"))
        is_missing_word = Among(Fold(self._text), tuple(sorted(MISSING)), "missing_words")
        is_none = Among(self._text, ("None",), "none")
        self._is_missing = steps.add(f"{name}_is_missing", call("or", is_missing_word, is_none))

    def _spellings_of(self, levels: Collection[str]) -> tuple[str, ...]:
        return tuple(text for level in levels for text in self._spellings.get(level, ()))

    def _is_among(self, levels: Collection[str], title: str) -> Among:
        return Among(self._key, self._spellings_of(levels), f"{self._stem}_{title}")

    def value_of(self, factor: Levels) -> Expression:
        """1 for a level in the set and 0 for another, and else the factor's value for a missing or an unknown level."""
        members = set(factor.levels)
        outside = [level for level in self._column.levels if level not in members]
        if_missing = factor.fallback if factor.with_gaps is None else float(factor.with_gaps)

        # The user's words for a missing value come before the levels, and the usual ones after them.
        tests: list[tuple[Among | Name, float]] = []
        tests.append((Among(self._text, missing_texts(self._column), f"{self._stem}_missing_words"), if_missing))
        tests += [(Among(self._cell, (level,), "level"), float(level in members)) for level in self._exact]
        for key, level in self._bare.items():
            tests.append((Among(self._text, (key, 2 * key), "level"), float(level in members)))
        tests.append((self._is_among(factor.levels, "set"), 1.0))
        tests.append((self._is_among(outside, "others") if len(outside) <= _FEW_LEVELS else self._is_known, 0.0))
        tests.append((self._is_missing, if_missing))

        while tests and tests[-1][1] == factor.fallback:
            tests.pop()
        branches = [Branch(test, number(value)) for test, value in tests if isinstance(test, Name) or test.texts]
        return case(branches, number(factor.fallback))
