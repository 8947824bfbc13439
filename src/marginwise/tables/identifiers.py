"""Recognising columns that only say which row, or which subject, this is."""

import re

import numpy as np
import pandas as pd
from scipy.special import pdtr

from marginwise.support.arrays import Floats, Ints, Labels, sum_by
from marginwise.tables.columns import Column

_ID_WORDS = {"id", "index", "idx", "row", "rowname", "rownames", "key", "serial", "uid", "uuid"}
_CODE_WORDS = _ID_WORDS | {"code", "no", "nr", "num", "number", "ref", "name"}
_SUBJECT_WORDS = (
    "subject|subj|patient|participant|person|individual|respondent|donor|animal|mouse|student|employee|"
    "customer|cust|client|borrower|applicant|member|user|account|household"
)
_SUBJECT_NAME = re.compile(rf"(({_SUBJECT_WORDS})({'|'.join(_CODE_WORDS)})?|id|pid|mrn|usubjid)")
#: New rows come from the same places and products, so these are true categories however much they tell.
_SHARED_NAME = re.compile(
    "post|zip|hospital|clinic|site|centre|center|city|town|county|state|region|district|country|branch|store|"
    "school|product|merchant|diagnosis|category|type"
)
#: In a row identifier, this share of the values are distinct.
_DISTINCT = 0.9
#: A subject code has this many values, and none of them has more than that share of the rows.
_LEAST_SUBJECTS, _LARGEST_SUBJECT = 10, 0.15
#: The agreement of the labels within its values that shows it, alone and where the other columns agree too.
_SAME_LABEL, _SIMILAR_LABEL = 0.9, 0.25
_MOST_COMPARED = 50
_NEAR_AN_END = 200


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)] or [""]


def is_named_as_id(name: str) -> bool:
    words = _words(name)
    return words[-1] in _ID_WORDS or words == ["unnamed", "0"] or is_named_as_subject(name)


def is_named_as_subject(name: str) -> bool:
    return _SUBJECT_NAME.fullmatch("".join(_words(name))) is not None


def suspect_numbers(table: Floats, columns: list[Column]) -> list[int]:
    """The columns that begin with whole numbers. Among thousands, only those at either end or with a telling name."""
    head = table[:1000]
    has_fractions = np.asarray((np.abs(head - head.round()) > 0).any(axis=0))
    whole = [at for at, column in enumerate(columns) if column.kind == "number" and not has_fractions[at]]
    return [at for at in whole if min(at, len(columns) - at) < _NEAR_AN_END or is_named_as_id(columns[at].name)]


def why_text_is_no_input(column: Column, n_filled: int) -> str | None:
    count = len(column.levels)
    n_words = np.mean([level.count(" ") + 1 for level in column.levels[:1000]]) if count else 0
    if count >= 20 and count > 0.5 * n_filled and n_words > 4:
        return "it looks like free text"
    if count >= (5 if is_named_as_id(column.name) else 20) and count > _DISTINCT * n_filled:
        return "it looks like a row identifier"
    return None


def numbers_rows(values: Floats, name: str, n_columns: int) -> bool:
    """Whether these whole numbers were handed out one after another, perhaps with gaps, skips and a few repeats."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if distinct.size < max(5, _DISTINCT * values.size):
        return False
    if is_named_as_id(name):
        return True
    if distinct.size < 20:
        return False
    steps = np.diff(distinct)
    # How far apart the numbers lie in each tenth of them. A measurement thins out towards its ends.
    tenths = np.linspace(0, steps.size, 11).astype(np.int64)
    spacings = np.diff(distinct[tenths]) / np.diff(tenths)
    usual_step, n_repeats = np.sort(steps)[steps.size // 2], values.size - distinct.size
    unit = usual_step if np.mean(steps == usual_step) > 0.5 else 1.0
    by_chance = values.size * unit / (2 * np.median(spacings))
    if n_repeats < by_chance / 4 and pdtr(n_repeats, by_chance) < 1e-3 / n_columns:
        return True
    is_in_order = abs(np.sign(np.diff(values)).mean()) > 0.9
    is_even = np.sort(spacings)[-2] < 1.6 * spacings.min()
    return bool(is_in_order and is_even and n_repeats <= 1 + by_chance / 4)


def subject_numbers(values: Floats) -> Ints:
    """A number for each distinct value, and one of its own for each gap."""
    numbers = pd.factorize(values, sort=True, size_hint=_LEAST_SUBJECTS)[0].astype(np.int64, copy=False)
    is_gap = numbers < 0
    numbers[is_gap] = numbers.max() + 1 + np.arange(np.count_nonzero(is_gap))
    return numbers


def _likeness(values: Floats, subjects: Ints) -> float:
    """The intraclass correlation of some columns (columns, rows), pooled: 1 if a subject's rows are all alike."""
    sizes = np.bincount(subjects)
    within = sum(own @ own - (sum_by(subjects, own) ** 2 / sizes).sum() for own in values)
    total = values.var(axis=1, ddof=1).sum()
    return float(1 - within / (subjects.size - sizes.size) / total) if total > 0 else 0.0


def _rows_are_alike(table: Floats, at: int, subjects: Ints) -> bool:
    others = np.delete(np.arange(table.shape[1]), at)[:_MOST_COMPARED]
    ranks = (pd.Series(table[:, other]).rank(na_option="top") for other in others)
    is_alike = [_likeness(np.array([own], dtype=np.float64), subjects) > 0.5 for own in ranks]
    return sum(is_alike) >= max(2, len(others) / 2)


def _may_be_a_code(values: Floats, subjects: Ints, classes: Floats, agreement: float) -> bool:
    """A measurement can fix the label too. But then its neighbouring values agree, and its rows are not in blocks."""
    sizes = np.bincount(subjects)
    is_in_blocks = np.count_nonzero(np.diff(subjects)) < 1.1 * sizes.size
    is_even = np.mean(sizes == np.median(sizes)) > 0.8
    # Codes that were handed out a class at a time look like a measurement, but for their counts or their start.
    if is_consecutive(values) and is_in_blocks and (is_even or np.nanmin(values) % 100 <= 1):
        return True
    neighbours_differ = _likeness(classes, subjects // 3) < 0.7 * agreement
    return bool(neighbours_differ and (agreement >= _SAME_LABEL or is_in_blocks or is_even))


def is_consecutive(values: Floats) -> bool:
    """Whether the distinct values mostly follow each other at one step, as codes do."""
    steps = np.diff(np.unique(values[~np.isnan(values)]))
    return bool(np.mean(steps == np.median(steps)) > 0.7)


def marks_subjects(table: Floats, columns: list[Column], at: int, labels: Labels) -> bool:
    """Whether the rows that share a value in this column seem to be one subject's.

    Its name may say so. Otherwise they must share their label, or much of it and most other columns too. The rows
    of one postcode or hospital differ far more.
    """
    column, subjects = columns[at], subject_numbers(table[:, at])
    sizes = np.bincount(subjects)
    if sizes.size < _LEAST_SUBJECTS or not 1 < sizes.max() <= _LARGEST_SUBJECT * subjects.size:
        return False
    if is_named_as_subject(column.name):
        return True
    if sizes[sizes > 1].sum() < subjects.size / 2 or _SHARED_NAME.search(column.name.lower()):
        return False
    classes = labels[None] if labels.dtype.kind == "f" else (labels == np.unique(labels)[:, None]).astype(np.float64)
    agreement = _likeness(classes, subjects)
    if agreement < _SIMILAR_LABEL:
        return False
    is_code = column.kind == "category" or is_named_as_id(column.name)
    if not is_code and not _may_be_a_code(table[:, at], subjects, classes, agreement):
        return False
    return agreement >= _SAME_LABEL or (sizes.size >= 2 * _LEAST_SUBJECTS and _rows_are_alike(table, at, subjects))
