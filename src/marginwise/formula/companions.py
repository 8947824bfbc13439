"""What travels beside a formula without being part of it: the record of how its training file was read."""

from typing import Any
from weakref import WeakKeyDictionary

from marginwise.formula.model import Formula

#: A new fit makes a new formula, so what is known of the last one's file cannot outlive it.
SOURCES: WeakKeyDictionary[Formula, Any] = WeakKeyDictionary()


def pass_on(old: Formula, new: Formula) -> None:
    """A revised formula reads files as the old one did."""
    if old in SOURCES:
        SOURCES[new] = SOURCES[old].for_inputs(new.inputs)
