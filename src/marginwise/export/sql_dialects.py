"""What each database needs beyond SQLGlot's way of writing for it."""

from dataclasses import dataclass
from typing import Literal

from marginwise.export.replacements import SPACE_PATTERN
from marginwise.support.text import listing

#: PostgreSQL has no \p{Z}, and what its \s means beyond ASCII depends on the locale.
_POSTGRES_SPACE = r"[\s\u00a0\u2000-\u200a\u202f\u3000]"


@dataclass(frozen=True)
class Dialect:
    """
    Attributes
    ----------
    name : str
        As SQLGlot knows it.
    seconds : str
        The seconds since 1970 of the date or time ``:x``.
    without_nan : str
        The float ``:x``, or NULL if it is NaN.
    without_stop : str
        The text ``:x`` without one full stop at its end.
    space : str or None
        A regular expression for a space, if there are regular expressions.
    decimals : {"float", "exponent", "cast"}
        What makes 0.1 a float and not an exact decimal: nothing, writing 0.1e0, or only a cast.
    casts_truths : bool
        Whether a truth value can be cast to a float.
    inlines_steps : bool
        Whether it would copy a step's expression into each use of it, so that the work grows exponentially.
    ignores_case : bool
        Whether quoted names that differ only in letter case are one name.
    most_columns, longest_name : int or None
        Of one SELECT, and in bytes.
    """

    name: str
    seconds: str
    without_nan: str = "NULLIF(:x, CAST('NaN' AS DOUBLE))"
    without_stop: str = "CASE WHEN :x LIKE '%.' THEN LEFT(:x, LENGTH(:x) - 1) ELSE :x END"
    space: str | None = None
    decimals: Literal["float", "exponent", "cast"] = "float"
    casts_truths: bool = False
    inlines_steps: bool = False
    ignores_case: bool = True
    most_columns: int | None = None
    longest_name: int | None = None


_ALL = [
    Dialect(
        "sqlite",
        # A Julian day is rounded as a float, and was counted in milliseconds.
        seconds="ROUND((JULIANDAY(:x) - 2440587.5) * 86400000) / 1000",
        without_nan=":x",
        without_stop="CASE WHEN :x LIKE '%.' THEN SUBSTR(:x, 1, LENGTH(:x) - 1) ELSE :x END",
        inlines_steps=True,
        most_columns=2000,
    ),
    Dialect("duckdb", seconds="EPOCH(:x)", space=SPACE_PATTERN, decimals="exponent", casts_truths=True),
    Dialect(
        "postgres",
        seconds="CAST(EXTRACT(EPOCH FROM :x) AS DOUBLE PRECISION)",
        without_stop="REGEXP_REPLACE(:x, '[.]$', '')",
        space=_POSTGRES_SPACE,
        decimals="cast",
        inlines_steps=True,
        ignores_case=False,
        most_columns=1664,
        longest_name=63,
    ),
    Dialect(
        "spark",
        seconds="CAST(CAST(:x AS TIMESTAMP) AS DOUBLE)",
        space=SPACE_PATTERN,
        decimals="exponent",
        casts_truths=True,
    ),
    Dialect(
        "bigquery",
        seconds="UNIX_MICROS(CAST(:x AS TIMESTAMP)) / 1000000",
        without_nan="IF(IS_NAN(:x), NULL, :x)",
        space=SPACE_PATTERN,
        most_columns=10_000,
    ),
    Dialect(
        "snowflake",
        seconds="CAST(DATE_PART(EPOCH_MICROSECOND, CAST(:x AS TIMESTAMP_NTZ)) AS DOUBLE) / 1000000",
        decimals="cast",
        ignores_case=False,
    ),
    Dialect(
        "tsql",
        seconds="CAST(DATEDIFF_BIG(MICROSECOND, '1970-01-01', :x) AS FLOAT) / 1000000",
        without_nan=":x",
        without_stop="CASE WHEN :x LIKE '%.' THEN LEFT(:x, LEN(:x) - 1) ELSE :x END",
        decimals="exponent",
        casts_truths=True,
        most_columns=4096,
    ),
]
DIALECTS = {dialect.name: dialect for dialect in _ALL}
_OTHER_NAMES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}


def dialect_named(name: str) -> Dialect:
    plain = str(name).lower()
    dialect = DIALECTS.get(_OTHER_NAMES.get(plain, plain))
    if dialect is None:
        raise ValueError(f"There is no dialect {name!r}. Choose from {listing(DIALECTS)}.")
    return dialect
