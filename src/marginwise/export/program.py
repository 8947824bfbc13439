"""A formula as a list of named steps, from the raw columns to the columns that ``predict`` writes."""

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from marginwise.export.expressions import MOST_OPERANDS, Expression, Name, Product, names_in, total
from marginwise.formula import Formula
from marginwise.support.text import printable
from marginwise.tables.columns import Column

Stage = Literal["inputs", "factors", "scores", "probabilities", "decision"]

#: With what is added to it, a step's name stays within PostgreSQL's 63 bytes.
_LONGEST_STEM = 32


class Step(NamedTuple):
    """Its ``name`` is an identifier in every target. Its ``note`` is one line, and may hold users' text."""

    name: str
    expression: Expression
    stage: Stage
    note: str = ""


class Output(NamedTuple):
    """A column that ``predict`` writes, and the Python type of its values."""

    title: str
    step: Name
    kind: type


@dataclass(frozen=True)
class Program:
    formula: Formula
    inputs: tuple[Column, ...]  # those of the formula, and then any exposure
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    def key_titles(self, keys: Sequence[str]) -> dict[str, str]:
        """For each column that is carried through, its name among the outputs."""
        if isinstance(keys, str):
            raise TypeError("keys takes a list of column names, not a string.")
        titles = {output.title for output in self.outputs}
        return {key: f"{key} (id)" if key in titles else key for key in keys}


def stem(text: str, fallback: str) -> str:
    """A user's name as part of an identifier."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", plain.lower()))[:_LONGEST_STEM].rstrip("_") or fallback


def column_stem(name: str) -> str:
    """The start of an identifier. A word for the step's role follows, so that it is never a reserved word."""
    text = stem(name, "column")
    return f"column_{text}" if text[0].isdigit() else text


def unused(name: str, taken: Container[str]) -> str:
    """The name, with a number after it if it is taken."""
    if name not in taken:
        return name
    return next(f"{name}_{at}" for at in count(2) if f"{name}_{at}" not in taken)


def one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())


class Steps:
    """Collects the steps. Each belongs to the ``stage`` that is current when it is added."""

    def __init__(self) -> None:
        self.stage: Stage = "inputs"
        self._steps: dict[str, Step] = {}

    def add(self, name: str, expression: Expression, note: str = "") -> Name:
        name = unused(name, self._steps)
        self._steps[name] = Step(name, expression, self.stage, one_line(note))
        return Name(name)

    def named(self, name: str, expression: Expression, note: str = "") -> Name:
        """Like `add`, unless it has a name already."""
        return expression if isinstance(expression, Name) else self.add(name, expression, note)

    def add_sum(self, name: str, products: Sequence[Product], note: str = "") -> Name:
        """A long sum is taken in several steps, each of which goes on from the last."""
        products = [product for product in products if product.weight]
        while len(products) > MOST_OPERANDS:
            so_far = self.add(f"{name}_so_far", total(products[:MOST_OPERANDS]))
            products = [Product(1.0, (so_far,)), *products[MOST_OPERANDS:]]
        return self.add(name, total(products), note)

    def needed_by(self, outputs: Sequence[Output]) -> tuple[Step, ...]:
        """The steps in order, without those that lead to no output."""
        needed = {output.step.name for output in outputs}
        for step in reversed(self._steps.values()):
            if step.name in needed:
                needed.update(names_in(step.expression))
        return tuple(step for step in self._steps.values() if step.name in needed)
