"""What a model remembers of its training file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from marginwise.readers.options import Hints, ReadOptions
from marginwise.tables.columns import Column, Kind


@dataclass(frozen=True)
class Field:
    """How a column was read, for display. With no ``kind``, only its name was kept."""

    name: str
    kind: Kind | None = None
    unit: str = ""
    levels: tuple[str, ...] = ()
    n_gaps: int = 0
    n_levels: int = 0


@dataclass(frozen=True)
class Schema:
    fields: list[Field]
    target: str | None = None
    #: Whether rows of other classes were left out on purpose, and so are left out of test files too.
    is_subset: bool = False
    description: str = ""
    #: For "number" and "date", the style of the whole file.
    conventions: dict[str, str] = field(default_factory=dict)
    #: Those that hold for new files too: the encoding, sheet, delimiter, header rows, letter case and ``missing``.
    options: ReadOptions = ReadOptions()  # noqa: RUF009  (it is frozen)
    #: The names of all its columns, if some were made up or changed.
    header: tuple[str, ...] = ()

    def hints(self, names: Iterable[str]) -> Hints:
        """For opening a new file that should have these columns."""
        header = self.header if self.options.header_rows == 0 else ()
        return Hints(tuple(names), self.options, header, self.target, self.description)

    def with_levels_of(self, inputs: Sequence[Column]) -> Self:
        """With the levels that a model distinguishes. A rarer one may be a name or a remark, and is never kept."""
        levels = {column.name: column.levels for column in inputs}
        return replace(self, fields=[replace(one, levels=levels.get(one.name, ())) for one in self.fields])

    def for_inputs(self, inputs: Sequence[Column]) -> Self:
        """What may be saved with a model: of a column that it does not read, only the name."""
        read = {column.name for column in inputs}
        fields = [one if one.name in read else Field(one.name) for one in self.with_levels_of(inputs).fields]
        return replace(self, fields=fields)
