"""How a model's training file was read. That is no part of the model, and travels beside it."""

from typing import Annotated, Literal, Self

import msgspec

from marginwise.formula import Formula
from marginwise.formula.companions import SOURCES
from marginwise.readers.options import ReadOptions
from marginwise.readers.schema import Field, Schema
from marginwise.storage.entries import Count
from marginwise.storage.records import Record, derived
from marginwise.tables.columns import LetterCase

Style = Literal["point", "comma", "dmy", "mdy", "ymd"]
_OPTIONS = ("missing", "letter_case", "delimiter", "header_rows", "encoding", "sheet")


def source_of(model: object) -> Schema | None:
    """Only a model that the command line fitted has one."""
    formula = model if isinstance(model, Formula) else vars(model).get("formula_")
    return None if formula is None else SOURCES.get(formula)


def set_source(formula: Formula, source: Schema) -> None:
    SOURCES[formula] = source


@derived(Field)
class FieldEntry(Record):
    pass


@derived(Schema, without=["options"])
class SourceEntry(Record):
    conventions: dict[str, Style]
    # The options that are remembered:
    missing: tuple[str, ...]
    letter_case: LetterCase | None
    delimiter: Annotated[str, msgspec.Meta(pattern=r'^[^"\r\n]$', max_length=1)] | None
    header_rows: Count | None
    encoding: str | None
    sheet: str | None

    @classmethod
    def of(cls, source: Schema) -> Self:
        return cls.mirroring(source, **{name: getattr(source.options, name) for name in _OPTIONS})

    def build(self) -> Schema:
        options = ReadOptions(**{name: getattr(self, name) for name in _OPTIONS})
        return Schema(**self.attributes(*_OPTIONS), options=options)
