"""Refusing a name that is not among the known ones, with the nearest of those."""

from collections.abc import Collection
from difflib import get_close_matches

from marginwise.support.text import listing


def near_matches(name: object, known: Collection[str]) -> list[str]:
    by_spelling = {one.casefold(): one for one in known}
    return [by_spelling[match] for match in get_close_matches(str(name).casefold(), by_spelling, 5, 0.5)]


def require_among(parameter: str, name: object, known: Collection[str], what: str) -> str:
    """``what`` completes "which is not a ..."."""
    if isinstance(name, str) and name in known:
        return name
    near = near_matches(name, known)
    hint = f" Near matches: {str(near)[1:-1]}." if near else f" There are {listing(known) or 'none'}."
    raise ValueError(f"{parameter} names {name!r}, which is not a {what}.{hint}")
