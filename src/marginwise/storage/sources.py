"""How a model's training file was read. That is no part of the model, and travels beside it."""

from typing import Literal, Self
from weakref import WeakKeyDictionary

from marginwise.formula import Formula
from marginwise.readers.cells import Field
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import Schema
from marginwise.storage.entries import Count, Plain
from marginwise.tables.columns import Kind

# A new fit makes a new formula, so what is known of the last one's file cannot outlive it.
_SOURCES: WeakKeyDictionary[Formula, Schema] = WeakKeyDictionary()


def source_of(model: object) -> Schema | None:
    """Only a model that the command line fitted has one."""
    formula = model if isinstance(model, Formula) else vars(model).get("formula_")
    return None if formula is None else _SOURCES.get(formula)


def set_source(formula: Formula, source: Schema) -> None:
    _SOURCES[formula] = source


class FieldEntry(Plain):
    name: str
    kind: Kind
    unit: str
    levels: list[str]
    n_gaps: Count
    n_levels: Count


class SourceEntry(Plain):
    fields: list[FieldEntry]
    target: str | None
    is_subset: bool
    description: str
    conventions: dict[str, Literal["point", "comma", "dmy", "mdy"]]
    missing: list[str]
    letter_case: Literal["keep", "ignore"] | None

    @classmethod
    def of(cls, source: Schema) -> Self:
        fields = [FieldEntry(f.name, f.kind, f.unit, list(f.levels), f.n_gaps, f.n_levels) for f in source.fields]
        conventions, options = source.conventions or {}, source.options
        return cls(
            fields,
            source.target,
            source.is_subset,
            source.description,
            conventions,
            list(options.missing),
            options.letter_case,
        )  # type: ignore[arg-type]

    def build(self) -> Schema:
        fields = [Field(f.name, f.kind, f.unit, tuple(f.levels), f.n_gaps, f.n_levels) for f in self.fields]
        options = ReadOptions(missing=tuple(self.missing), letter_case=self.letter_case)
        return Schema(fields, self.target, self.is_subset, self.description, dict(self.conventions), options)
