"""The names of the table, of its columns and of the result's columns, within each database's rules."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlglot import exp

from marginwise.export.program import unused
from marginwise.export.sql_dialects import Dialect
from marginwise.support.text import listing

#: Besides letters, numbers, marks, dashes and underscores, all that BigQuery allows in the name of a column.
_BIGQUERY_SIGNS = " &%=+:'<>#|"
#: Snowflake stores such a name in upper case, unless it was created in quotes.
_SNOWFLAKE_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


def _suits_bigquery(character: str) -> bool:
    return unicodedata.category(character).startswith(("L", "N", "M", "Pc", "Pd")) or character in _BIGQUERY_SIGNS


def _allowed(name: str, dialect: Dialect) -> str:
    """The name, with an underscore for each character that the database forbids."""
    if dialect.name == "bigquery":
        return "".join(character if _suits_bigquery(character) else "_" for character in name)
    # Spark puts a variable's value in place of ${name}, and a quoted name has no escape for that.
    return name.replace("${", "_{") if dialect.name == "spark" else name


def table_named(name: str, dialect: Dialect) -> exp.Table:
    parts = name.split(".")
    if len(parts) > 3 or not all(parts) or "\0" in name or (dialect.name == "spark" and "${" in name):
        raise ValueError(f"{name!r} is not a valid table name. Give table, schema.table or catalog.schema.table.")
    identifiers = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False)))


def check_names(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise ValueError(f"SQL cannot have a column named {name!r}.")
        if _allowed(name, dialect) != name:
            raise ValueError(f"A query for {dialect.name} cannot read a column named {name!r}. Rename it in the table.")
        if dialect.longest_name and len(name.encode()) > dialect.longest_name:
            raise ValueError(
                f"The name {name!r} is beyond the limit of {dialect.longest_name} bytes in {dialect.name}."
            )
        # Only the letters of ASCII are one in either case everywhere.
        other = seen.setdefault(name.encode().lower().decode(), name)
        if other != name and dialect.ignores_case:
            raise ValueError(
                f"The columns {other!r} and {name!r} differ only in letter case, which {dialect.name} ignores."
            )


def _as_loaded(name: str, dialect: Dialect) -> str:
    """What a column is usually called once its file is in the database."""
    if dialect.name == "snowflake" and _SNOWFLAKE_PLAIN.fullmatch(name):
        return name.upper()
    return _allowed(name, dialect) if dialect.name == "bigquery" else name


def source_names(
    inputs: Sequence[str], trained: Sequence[str], given: Mapping[str, str], dialect: Dialect
) -> dict[str, str]:
    """The table's column for each of the ``inputs``. ``trained`` are all the columns of training."""
    if unknown := set(given).difference(trained):
        raise ValueError(f"The model has no column {listing(sorted(unknown))}. It uses {listing(inputs)}.")
    n_alike = Counter(_as_loaded(name, dialect) for name in trained)
    usual = {name: _as_loaded(name, dialect) for name in inputs}
    # Two columns that would get one name cannot both have been loaded so.
    return {name: given.get(name, name if n_alike[own] > 1 else own) for name, own in usual.items()}


def result_names(titles: Sequence[str], dialect: Dialect) -> dict[str, str]:
    """The result's column for each of the ``titles``. One that the database allows stays as it is."""
    names = {title: title for title in titles}
    for title in titles:
        if _allowed(title, dialect) != title:
            names[title] = unused(_allowed(title, dialect), names.values())
    return names
