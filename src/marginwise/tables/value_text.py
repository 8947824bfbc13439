"""An encoded value as text."""

import numpy as np

from marginwise.support.text import number_text
from marginwise.tables.columns import SECONDS_PER_DAY, Column


def value_text(value: float, column: Column) -> str:
    """A value of a column of numbers or dates, as a person would write it."""
    if column.kind != "date":
        return number_text(value)
    moment = np.datetime64(round(value * SECONDS_PER_DAY), "s")
    return str(moment).replace("T", " ").removesuffix(":00").removesuffix(" 00:00")
