"""The target column of a file: its classes or its numbers, and the rows that have one."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from marginwise.readers.sheets import Piece, Sheet
from marginwise.support.arrays import Floats, Mask
from marginwise.support.text import listing
from marginwise.tables.cells import Cells
from marginwise.tables.columns import MAX_CLASSES, LetterCase
from marginwise.tables.conventions import Conventions
from marginwise.tables.kinds import is_nested
from marginwise.tables.levels import as_categorical, find_levels, letter_case_of, level_key
from marginwise.tables.measures import read_measure
from marginwise.tables.spellings import MISSING_AMONG_NUMBERS, read_number, tidy

TargetKind = Literal["classes", "number"]

#: This many of a target's different values decide whether it is a measurement.
MOST_INSPECTED = 1000
#: A target of numbers with more values than this is taken for a measurement.
_MOST_NUMERIC_CLASSES = 30
#: More whole numbers than this may well be a count. They are taken for one if their top third has this share of rows.
FEW_CLASSES, _MOST_IN_TAIL = 10, 0.1


def label_cells(sheet: Sheet, piece: Piece, at: int, missing: tuple[str, ...] = ()) -> Cells:
    """A column that names each row's class, its group or the row itself."""
    cells = sheet.cells(piece, at, missing)
    if is_nested(cells.values):
        raise ValueError(f"{cells.title} holds lists or records, not single values.")
    return cells


def rows_with_target(
    labels: pd.Categorical | pd.Series, name: str, sheet: Sheet, wanted: Collection[str] | None = None
) -> Mask:
    """Which rows to keep. The sheet gets a note for each kind of row that is not kept."""
    has_target = np.asarray(~labels.isna())
    keep = has_target if wanted is None else np.asarray(labels.isin(list(wanted)))
    if not keep.any() and not sheet.is_part:
        raise ValueError(f"The target {name!r} is empty in every row of {sheet.name}.")
    sheet.note_count(f"Empty rows of {sheet.name}, left out", len(sheet.empty_lines))
    sheet.note_count(f"Rows of {sheet.name} with no target, left out", (~has_target).sum())
    sheet.note_count(f"Rows of {sheet.name} in other classes, left out", (has_target & ~keep).sum())
    return keep


def typed_labels(labels: pd.Categorical) -> pd.Series:
    """Whole numbers as integers, if writing them back gives the same text."""
    codes, used = labels.factorize()
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in used)
    distinct = np.asarray(used, dtype=object).astype(np.int64 if is_whole else object)
    return pd.Series(pd.Index(distinct).take(codes))


def are_measurements(values: Iterable[str], n_rows: int) -> bool:
    """Whether a target with these different values looks continuous."""
    numbers = [value for value in islice(values, MOST_INSPECTED) if value.lower() not in MISSING_AMONG_NUMBERS]
    readings = [read_number(number, number) for number in numbers]
    if not all(readings):  # Words make it classes, unless the numbers beside them are too many for that.
        n_numbers = len(readings) - readings.count(None)
        return n_numbers > max(_MOST_NUMERIC_CLASSES, min(n_rows / 4, MAX_CLASSES), len(readings) / 2)
    has_fraction = any(value % 1 for reading in readings if reading for value in reading.values.values())
    return len(numbers) > _MOST_NUMERIC_CLASSES or (has_fraction and len(numbers) > min(10, max(2, n_rows / 4)))


def is_count(labels: pd.Series) -> bool:
    """Whether whole numbers thin out towards their largest, as counts do and the codes of classes do not."""
    if labels.dtype.kind != "i" or labels.min() < 0:
        return False
    sizes = labels.value_counts().sort_index().to_numpy()
    return bool(sizes.size > FEW_CLASSES and sizes[-(sizes.size // 3) :].sum() <= _MOST_IN_TAIL * sizes.sum())


def target_events(cells: Cells, sheet: Sheet) -> tuple[pd.Series, Mask]:
    """The marks of an event or of censoring in the rows that have one, and which those are.

    Numbers, truth values, yes and no become numbers. Other words stay as they are.
    """
    letter_case = letter_case_of(cells, None, is_target=True)
    labels = as_categorical(cells, find_levels(cells, letter_case, is_target=True), letter_case, is_target=True)
    keep = rows_with_target(labels, cells.name, sheet)
    marks = pd.Series(np.asarray(labels[keep], dtype=object), name=cells.name)
    return marks.map({mark: event_mark(mark) for mark in marks.unique()}), keep


def event_mark(text: str) -> int | str:
    if re.fullmatch(r"-?[0-9]{1,9}(\.0*)?", text):
        return int(float(text))
    return {"true": 1, "yes": 1, "false": 0, "no": 0}.get(text.lower(), text)


def target_numbers(cells: Cells, conventions: Conventions, sheet: Sheet) -> tuple[Floats, Mask]:
    """The numbers of the rows that have one, and which those are."""
    conventions.observe([(cells, "number")])
    values = read_measure(cells, "number", conventions).values
    keep = rows_with_target(pd.Series(values), cells.name, sheet)
    return values[keep], keep


def chosen_classes(given: str, levels: tuple[str, ...], letter_case: LetterCase | None, name: str) -> list[str]:
    """The classes of ``--classes``. A class may have a comma in its name."""

    def key(text: str) -> str:
        return level_key(tidy(text), letter_case)

    known, parts, chosen = {key(level): level for level in levels}, given.split(","), []
    while parts:
        ends = [end for end in range(len(parts), 0, -1) if key(",".join(parts[:end])) in known]
        # "1,0" is the two classes 1 and 0, although it is also a way to write 1.
        end = 1 if 1 in ends else ends[0] if ends else 0
        if not end:
            raise ValueError(f"The target {name!r} has no class {parts[0].strip()!r}. It has: {listing(levels)}.")
        chosen.append(known[key(",".join(parts[:end]))])
        parts = parts[end:]
    return chosen
