"""Classes and columns as options name them."""

from collections.abc import Sequence

import pandas as pd

from marginwise.support.arrays import Labels
from marginwise.support.checks import require_columns
from marginwise.support.text import listing
from marginwise.tables.levels import level_key
from marginwise.tables.spellings import level_text


def _place(typed: str, names: Sequence[str]) -> int | None:
    """Of the name as it is typed, or else in another spelling."""
    if typed in names:
        return names.index(typed)
    keys = [level_key(name, None) for name in names]
    return keys.index(key) if (key := level_key(typed.strip(), None)) in keys else None


def class_place(option: str, typed: str, classes: Labels) -> int:
    place = _place(typed, [level_text(label) for label in classes.tolist()])
    if place is None:
        raise ValueError(f"{option} names {typed!r}, which is not one of the classes {listing(classes.tolist())}.")
    return place


def lists_by_column(option: str, given: Sequence[str]) -> dict[str, list[str]]:
    """From options of the form ``COLUMN=A,B``."""
    lists: dict[str, list[str]] = {}
    for text in given:
        column, _, items = text.partition("=")
        if not column or not items:
            raise ValueError(f"{option} takes a column and a list, as in COLUMN=A,B; got {text!r}.")
        lists.setdefault(column.strip(), []).extend(item.strip() for item in items.split(","))
    return lists


def number_or_text(typed: str) -> float | str:
    """A knot. The column's own reading makes sense of one that is not a plain number."""
    try:
        return float(typed)
    except ValueError:
        return typed


def monotone(increasing: Sequence[str], decreasing: Sequence[str]) -> dict[str, int]:
    for name in increasing:
        if name in decreasing:
            raise ValueError(f"{name!r} is given as both --increasing and --decreasing.")
    return dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)


def put_in_order(X: pd.DataFrame, name: str, typed: list[str]) -> None:
    """Make a category's levels ordered as they were typed, which must be all of them."""
    require_columns("--ordered", [name], X.columns)
    values = pd.Categorical(X[name]).remove_unused_categories()
    levels = list(values.categories)
    order = [one if (place := _place(one, levels)) is None else levels[place] for one in typed]
    if unplaced := [level for level in levels if level not in order]:
        raise ValueError(f"--ordered must list every level of {name!r}, and lacks {listing(unplaced)}.")
    X[name] = values.set_categories(list(dict.fromkeys(order)), ordered=True)
