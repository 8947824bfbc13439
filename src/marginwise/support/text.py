"""Numbers and users' text as they are shown to a person."""

import re
import textwrap
from collections.abc import Collection, Iterable
from itertools import islice

# Control characters can move the cursor or retitle a terminal, and the others reorder the text around them.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """``text`` with every character that could act on a terminal spelled out. Line breaks stay."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float) -> str:
    return f"{100 * share:.{2 if 0 < share < 0.001 else 1}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def wrapped_list(items: Iterable[str], width: int, start: str = "", indent: str = "") -> list[str]:
    """A list after its opening words, with lines broken only between its items."""
    words = ", ".join(item.replace(" ", "\0") for item in items)
    wrapper = textwrap.TextWrapper(width, start, indent, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapper.wrap(words)]


def listing(names: Collection[object], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:60]) for name in islice(names, most)) + more
