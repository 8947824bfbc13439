"""Writing many rows of CSV at once."""

import re
from collections.abc import Sequence
from itertools import chain

from marginwise.support.output import spreadsheet_text
from marginwise.support.text import printable

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
#: Somewhere in cells that each follow a NUL: something to quote, or the start of a spreadsheet's formula.
_NEEDS_CARE = re.compile(r'[",\r\n]|\0\s*[-=+@]')


def text_cells(texts: Sequence[str], *, is_terminal: bool) -> Sequence[str]:
    """Users' text as fields that stay text, in a spreadsheet and on a terminal."""
    if not is_terminal and not _NEEDS_CARE.search("\0" + "\0".join(texts)):
        return texts
    fields = {}
    for text in set(texts):
        field = printable(spreadsheet_text(text)) if is_terminal else spreadsheet_text(text)
        fields[text] = '"' + field.replace('"', '""') + '"' if _NEEDS_QUOTES.search(field) else field
    return [fields[text] for text in texts]


def csv_lines(columns: Sequence[Sequence[str] | Sequence[float]]) -> str:
    """Columns of fields or of numbers as lines. One format for all rows is several times faster than one for each."""
    line = ",".join("%.10g" if isinstance(column[0], float) else "%s" for column in columns) + "\n"
    return (line * len(columns[0])) % tuple(chain.from_iterable(zip(*columns, strict=True)))
