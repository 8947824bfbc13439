"""What a user can say about how a file is to be read."""

from dataclasses import dataclass
from typing import Literal

Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a command-line option of the same name. None leaves it to the file."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    letter_case: Literal["keep", "ignore"] | None = None
    missing: tuple[str, ...] = ()
    transpose: bool = False
    labels: str | None = None
