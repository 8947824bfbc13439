"""A table of text, for a page or a terminal."""

import re
import textwrap
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

WIDTH = 80
_NUMBER = re.compile(r"[-+<]?[\d.,]*(e[-+]\d+)?%?")


class Cell(NamedTuple):
    text: str
    detail: str = ""  # in small print below it, such as an interval


class Grid(NamedTuple):
    """The first cell of each line names it."""

    header: list[str]
    lines: list[list[Cell]]
    groups: Sequence[str] = ()  # for each line, what it shares with its neighbours, such as its column

    def grouped(self) -> list[tuple[str, list[list[Cell]]]]:
        named = zip(self.groups or [""] * len(self.lines), self.lines, strict=True)
        return [(name, [line for _, line in run]) for name, run in groupby(named, itemgetter(0))]

    def are_numbers(self) -> list[bool]:
        """For each column, whether it holds bare numbers, whose digits should line up."""
        columns = [[line[at] for line in self.lines] for at in range(1, len(self.header))]
        return [False, *(all(_NUMBER.fullmatch(own.text) and not own.detail for own in cells) for cells in columns)]

    def text(self, title: str) -> str:
        """With the details in a second line. Columns that do not fit the terminal go on in another block."""
        rows = [self.header]
        for group, lines in self.grouped():
            if group:
                rows.append([group, *[""] * (len(self.header) - 1)])
            for name, *cells in lines:
                rows.append([f"  {name.text}" if group else name.text, *(cell.text for cell in cells)])
                if any(cell.detail for cell in cells):
                    rows.append(["", *(cell.detail for cell in cells)])
        names, *columns = zip(*rows, strict=True)
        name_width = max(map(len, names))
        blocks: list[list[str]] = []
        for column in columns:
            width = max(map(len, column))
            if not blocks or len(blocks[-1][0]) + 2 + width > WIDTH:
                blocks.append([f"  {name:<{name_width}}" for name in names])
            blocks[-1] = [f"{start}  {text:>{width}}" for start, text in zip(blocks[-1], column, strict=True)]
        texts = ["\n".join(line.rstrip() for line in block if line.strip()) for block in blocks]
        return f"{paragraph(title)}:\n" + "\n\n".join(texts)


class Table(NamedTuple):
    title: str
    grid: Grid
    note: str = ""

    def text(self) -> str:
        return "\n".join(filter(None, [self.grid.text(self.title), paragraph(self.note)]))


def paragraph(text: str, indent: str = "") -> str:
    hanging = indent + "  " if indent else ""
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def table_text(title: str, rows: list[tuple[str, str]]) -> str:
    width = max(len(what) for what, _ in rows)
    return "\n".join([f"{title}:", *(f"  {what:<{width}}  {value}" for what, value in rows)])
