"""A formula as one SELECT. Each round of steps is a common table expression that adds columns to the last."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from sqlglot import ErrorLevel, exp

from marginwise import __version__
from marginwise.export.description import describe
from marginwise.export.expressions import Measure, names_in
from marginwise.export.program import Program, Step, unused
from marginwise.export.replacements import with_short_folds
from marginwise.export.sql_dialects import Dialect, dialect_named
from marginwise.export.sql_expressions import SOURCE, Sql, SqlPrinter, source_column
from marginwise.export.sql_layout import laid_out

#: A longer note lists levels, which its step shows too.
_LONGEST_NOTE = 60


def _rounds(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Groups of steps of one stage, none of which reads another of its group."""
    for _, stage in groupby(steps, key=lambda step: step.stage):
        depths: dict[str, int] = {}
        rounds: dict[int, list[Step]] = {}
        for step in stage:
            depths[step.name] = 1 + max((depths.get(name, 0) for name in names_in(step.expression)), default=0)
            rounds.setdefault(depths[step.name], []).append(step)
        yield from rounds.values()


def _table(name: str) -> exp.Table:
    parts = name.split(".")
    if len(parts) > 3 or not all(parts) or "\0" in name:
        raise ValueError(f"{name!r} is no name of a table. Give table, schema.table or catalog.schema.table.")
    identifiers = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False)))


def _check_names(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise ValueError(f"SQL cannot have a column named {name!r}.")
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


class _Query:
    """A chain of common table expressions, from the user's table on."""

    def __init__(self, table: exp.Table, dialect: Dialect) -> None:
        self._dialect = dialect
        self._source = exp.alias_(table, SOURCE, table=True)
        self._taken = {table.name.lower()}
        self._tables: list[exp.CTE] = []
        self._n_columns = 0
        self._last: str | None = None

    def define(self, name: str, select: exp.Select) -> str:
        name = unused(name, self._taken)
        self._taken.add(name)
        self._tables.append(exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(name))))
        return name

    def _select(self, columns: Sequence[Sql]) -> exp.Select:
        return exp.select(*columns, copy=False).from_(self._last or self._source, copy=False)

    def add_columns(self, name: str, columns: Sequence[Sql]) -> None:
        self._n_columns += len(columns)
        limit = self._dialect.most_columns
        if limit and self._n_columns > limit:
            raise ValueError(
                f"The formula needs more than {limit:,} columns, which is the limit of {self._dialect.name}."
            )
        select = self._select([exp.Star(), *columns] if self._last else columns)
        if self._dialect.inlines_steps:  # A subquery with an offset is left as it is, and still streams its rows.
            select = select.offset(0, copy=False)
            if self._dialect.name == "sqlite":
                select = select.limit(exp.Literal.number(-1), copy=False)
        self._last = self.define(name, select)

    def finish(self, columns: Sequence[Sql]) -> exp.Select:
        select = self._select(columns)
        for table in self._tables:
            select = select.with_(table.alias, table.this, copy=False)
        return select


def _step_column(step: Step, printer: SqlPrinter) -> Sql:
    column = exp.alias_(printer.value(step.expression), step.name, copy=False)
    if 0 < len(step.note) <= _LONGEST_NOTE:
        # Some databases nest comments, so neither mark may stand in one.
        column.add_comments([f" {step.note.replace('*/', '* /').replace('/*', '/ *')} "])
    return column


def _refusals(steps: Sequence[Step], query: _Query, printer: SqlPrinter) -> list[Sql]:
    """Conditions on the user's table under which the model would refuse a row."""
    measures = [step.expression for step in steps if isinstance(step.expression, Measure)]
    refusals: list[Sql] = [printer.is_gap(measure) for measure in measures if measure.is_required]
    optional = [measure for measure in measures if not measure.is_required]
    if optional and printer.dialect.name == "sqlite":
        gap_words = query.define("gap_words", printer.gap_words())
        refusals += [printer.holds_text(measure, gap_words) for measure in optional]
    return refusals


def _build(program: Program, table: str, dialect: Dialect, keys: Sequence[str]) -> exp.Select:
    titles = program.key_titles(keys)
    _check_names([*program.formula.input_names, *titles], dialect)
    _check_names([*titles.values(), *(output.title for output in program.outputs)], dialect)
    steps = list(with_short_folds(program.steps))
    query, printer = _Query(_table(table), dialect), SqlPrinter(dialect)

    key_names = [f"key{at}" for at in range(1, len(titles) + 1)]
    carried: list[Sql] = [exp.alias_(source_column(key), name) for key, name in zip(titles, key_names, strict=True)]
    refusals = _refusals(steps, query, printer)
    if refusals:
        ifs = [exp.If(this=refusal, true=exp.Literal.number(0)) for refusal in refusals]
        carried.append(exp.alias_(exp.Case(ifs=ifs, default=exp.Literal.number(1)), "readable"))
    for own in _rounds(steps):
        query.add_columns(own[0].stage, [*carried, *(_step_column(step, printer) for step in own)])
        carried = []

    columns: dict[str, Sql] = {title: exp.column(name) for title, name in zip(titles.values(), key_names, strict=True)}
    for output in program.outputs:
        value: Sql = exp.column(output.step.name)
        if output.kind is int:  # Points are a float until here, so that no arithmetic on them is decimal.
            value = exp.cast(value, "BIGINT")
        columns[output.title] = exp.case().when(exp.column("readable").eq(1), value) if refusals else value
    return query.finish([exp.alias_(value, title, quoted=True) for title, value in columns.items()])


def to_sql(model: object, table: str = "data", dialect: str = "duckdb", *, keys: Sequence[str] = ()) -> str:
    """A SELECT that gives, for each row of a table, the columns that ``predict`` writes.

    Parameters
    ----------
    model : fitted estimator or Formula
    table : str
        The table or view to read, such as ``applications`` or ``risk.applications``. Each part is quoted.
    dialect : {"duckdb", "sqlite", "postgres", "spark", "bigquery", "snowflake", "tsql"}
    keys : list of str, optional
        Columns to carry through to the result. SQL promises no order of rows, so give one.
    """
    database = dialect_named(dialect)
    select = _build(describe(model), table, database, keys)
    text = select.sql(database.name, copy=False, unsupported_level=ErrorLevel.RAISE)
    lines = [f"-- A model exported by marginwise {__version__} for {database.name}."]
    if not keys:  # DuckDB does reorder a large table, where it makes a join of a long list of levels.
        lines.append("-- Its rows may come in any order. To match them to yours, export it with a key column.")
    return "\n".join([*lines, laid_out(text, database.name), ""])
