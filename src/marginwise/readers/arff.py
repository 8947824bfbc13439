"""Weka's attribute-relation file format: typed attributes, and then dense or sparse rows with optional weights."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from marginwise.readers.sheets import Sheet, require_few_columns, sheet_of_columns
from marginwise.support.arrays import Labels
from marginwise.tables.cells import Values

#: The name of the column that holds the instance weights.
WEIGHT = "(weight)"

#: Quoted text, a comment, a brace, a bare word, or the nothing before a comma where a value is left out.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}]+|(?:^|(?<=,))(?=\s*,)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
#: The letters of Java's date patterns, with the longer runs first, as the directives of ``strptime``.
_DIRECTIVES = {
    "y{3,}|y": "%Y", "yy": "%y", "M{4,}": "%B", "MMM": "%b", "MM?": "%m", "dd?": "%d", "D+": "%j", "E{4,}": "%A",
    "E+": "%a", "HH?": "%H", "hh?": "%I", "mm?": "%M", "ss?": "%S", "SSS": "%f", "a": "%p", "Z+|X+": "%z", "z+": "%Z",
}  # fmt: skip


class _Attribute(NamedTuple):
    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    levels: tuple[str, ...] = ()
    #: A date's format for ``strptime``. With none, dates are read like those of any other file.
    date_format: str | None = None

    @property
    def omitted(self) -> str:
        """What a sparse row leaves out: zero, or the first level."""
        return "0" if self.kind == "numeric" else repr(self.levels[0]) if self.levels else "?"


class _Fault(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line} {problem}")


def is_arff(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("%")), "")
    return first.lstrip().lower().startswith("@relation")


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line that has more than a comment: its number and its tokens."""
    for number, line in enumerate(lines, 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _date_format(pattern: str, line: int) -> str:
    def translated(part: re.Match[str]) -> str:
        if part[0].startswith("'"):
            return part[0][1:-1] or "'"
        for letters, directive in _DIRECTIVES.items():
            if re.fullmatch(letters, part[0]):
                return directive
        raise _Fault(line, f"has {part[0]!r} in its date pattern, which is not supported")

    return re.sub(r"'[^']*'|([A-Za-z])\1*", translated, pattern.replace("%", "%%"))


def _attribute(tokens: list[str], line: int) -> _Attribute:
    match [tokens[0].lower(), *map(_unquoted, tokens[1:])]:
        case ["@attribute", name, "{", *levels, "}"]:
            return _Attribute(name, "nominal", tuple(levels))
        case ["@attribute", name, kind, *_] if kind.lower() in ("numeric", "real", "integer"):
            return _Attribute(name, "numeric")
        case ["@attribute", name, kind] if kind.lower() == "string":
            return _Attribute(name, "string")
        case ["@attribute", name, kind, *pattern] if kind.lower() == "date":
            return _Attribute(name, "date", date_format=_date_format(" ".join(pattern), line) or None)
    raise _Fault(line, "declares no numeric, nominal, string or date attribute")


def _header(statements: Iterator[tuple[int, list[str]]]) -> list[_Attribute]:
    """Afterwards the next statement is the first row."""
    attributes: list[_Attribute] = []
    line, _ = next(statements)  # The relation's name.
    for line, tokens in statements:
        if tokens[0].lower() == "@data" and attributes:
            return attributes
        attributes.append(_attribute(tokens, line))
    raise _Fault(line, "is its last, and no @data has come")


def _row(tokens: list[str], omitted: list[str], line: int) -> list[str]:
    """A token for each attribute, and one for the weight."""
    weight = "1"
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[0] != "{":
        if len(tokens) != len(omitted):
            raise _Fault(line, f"has {len(tokens)} values for {len(omitted)} attributes")
        return [*tokens, weight]
    places, values, row = tokens[1:-1:2], tokens[2:-1:2], [*omitted, weight]
    is_in_range = all(place.isdecimal() and int(place) < len(omitted) for place in places)
    if tokens[-1] != "}" or len(places) != len(values) or not is_in_range:
        raise _Fault(line, "is not a valid sparse row of indices and values")
    for place, value in zip(places, values, strict=True):
        row[int(place)] = value
    return row


def _column(tokens: Labels, attribute: _Attribute, lines: list[int]) -> Values:
    codes, distinct = pd.factorize(tokens)
    texts = pd.Series([None if token in ("?", "") else _unquoted(token) for token in distinct], dtype=object)
    values, expected = texts, ""
    if attribute.kind == "numeric":
        texts = texts.mask(texts.isin(["NaN", "nan"]))
        values, expected = pd.to_numeric(texts, errors="coerce"), "a number"
    elif attribute.kind == "nominal":
        values, expected = texts.where(texts.isin(attribute.levels)), "one of its levels"
    elif attribute.date_format:
        moments = pd.to_datetime(texts, format=attribute.date_format, errors="coerce", utc=True)
        values, expected = moments.dt.tz_localize(None), "a date in its pattern"
    if misfits := np.flatnonzero(values.isna() & texts.notna()).tolist():
        line = lines[int(np.argmax(codes == misfits[0]))]
        raise _Fault(line, f"has {texts[misfits[0]][:60]!r} for {attribute.name!r}, which is not {expected}")
    return values.to_numpy()[codes]


def arff_sheet(lines: Iterable[str], name: str) -> Sheet:
    statements, rows, row_lines = _statements(lines), [], []
    try:
        attributes = _header(statements)
        require_few_columns(len(attributes), name)
        omitted = [attribute.omitted for attribute in attributes]
        for line, tokens in statements:
            rows.append(_row(tokens, omitted, line))
            row_lines.append(line)
        attributes.append(_Attribute(WEIGHT, "numeric"))
        table = np.array(rows, dtype=object).reshape(-1, len(attributes))
        columns = [_column(cells, own, row_lines) for cells, own in zip(table.T, attributes, strict=True)]
    except _Fault as fault:
        raise ValueError(f"{name} is an ARFF file that cannot be read: {fault}.") from None
    has_weights = bool((np.asarray(columns[-1]) != 1).any())
    if not has_weights:
        del attributes[-1], columns[-1]
    sheet = sheet_of_columns(name, [own.name for own in attributes], columns, "an ARFF file", np.array(row_lines))
    sheet.coded = frozenset(at for at, own in enumerate(attributes) if own.kind == "nominal")
    sheet.weights = WEIGHT if has_weights else None
    return sheet
