"""A formula as one SELECT. Each round of steps is a common table expression that adds columns to the last."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from sqlglot import ErrorLevel, exp

from marginwise import __version__
from marginwise.export.description import describe
from marginwise.export.expressions import Measure, names_in
from marginwise.export.program import Program, Step, unused
from marginwise.export.replacements import with_short_folds
from marginwise.export.sql_dialects import Dialect, dialect_named
from marginwise.export.sql_expressions import SqlPrinter
from marginwise.export.sql_inputs import SOURCE, SqlInputs, source_column
from marginwise.export.sql_layout import laid_out
from marginwise.export.sql_names import check_names, result_names, source_names, table_named
from marginwise.export.sql_syntax import Sql, Syntax

#: A longer note lists levels, which its step shows too.
_LONGEST_NOTE = 60
#: The largest limit that SQL Server takes.
_ALL_ROWS = 2**63 - 1


def _rounds(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Groups of steps of one stage, none of which reads another of its group."""
    for _, stage in groupby(steps, key=lambda step: step.stage):
        depths: dict[str, int] = {}
        rounds: dict[int, list[Step]] = {}
        for step in stage:
            depths[step.name] = 1 + max((depths.get(name, 0) for name in names_in(step.expression)), default=0)
            rounds.setdefault(depths[step.name], []).append(step)
        yield from rounds.values()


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
        self._check_operands(columns)
        select = self._select([exp.Star(), *columns] if self._last else columns)
        self._last = self.define(name, self._fenced(select) if self._dialect.inlines_steps else select)

    def _check_operands(self, columns: Sequence[Sql]) -> None:
        limit = self._dialect.most_operands
        for column in columns:
            if limit and sum(1 for _ in column.find_all(exp.Column, exp.Literal, exp.National)) > limit:
                raise ValueError(
                    f"The step {column.alias} has more than {limit:,} names and constants, which is the limit of "
                    f"{self._dialect.name}."
                )

    def _fenced(self, select: exp.Select) -> exp.Select:
        """A subquery with an offset or a limit is not merged into the next, and still streams its rows."""
        if self._dialect.name == "tsql":
            return select.limit(exp.Literal.number(_ALL_ROWS), copy=False)
        if self._dialect.name == "sqlite":
            select = select.limit(exp.Literal.number(-1), copy=False)
        return select.offset(0, copy=False)

    def finish(self, columns: Sequence[Sql]) -> exp.Select:
        select = self._select(columns)
        for table in self._tables:
            select = select.with_(table.alias, table.this, copy=False)
        return select


def _step_column(step: Step, printer: SqlPrinter, syntax: Syntax) -> Sql:
    column = exp.alias_(printer.value(step.expression), step.name, copy=False)
    if 0 < len(step.note) <= _LONGEST_NOTE:
        column.add_comments([syntax.comment(step.note)])
    return column


def _refusals(steps: Sequence[Step], query: _Query, inputs: SqlInputs, dialect: Dialect) -> list[Sql]:
    """Conditions on the user's table under which the model would refuse a row."""
    measures = [step.expression for step in steps if isinstance(step.expression, Measure)]
    refusals: list[Sql] = [inputs.is_missing(measure) for measure in measures if measure.is_required]
    optional = [measure for measure in measures if not measure.is_required]
    if optional and dialect.name == "sqlite":
        missing_words = query.define("missing_words", inputs.missing_words())
        refusals += [inputs.holds_text(measure, missing_words) for measure in optional]
    return refusals


def _build(
    program: Program, table: str, dialect: Dialect, keys: Sequence[str], renamed: Mapping[str, str]
) -> exp.Select:
    titles = program.key_titles(keys)
    known = list(dict.fromkeys([*program.formula.header.names, *program.input_names]))
    sources = source_names(program.input_names, known, renamed, dialect)
    results = result_names([*titles.values(), *(output.title for output in program.outputs)], dialect)
    check_names([*sources.values(), *titles], dialect)
    check_names(list(results.values()), dialect)
    steps = list(with_short_folds(program.steps))
    syntax = Syntax(dialect)
    inputs = SqlInputs(syntax, sources)
    query, printer = _Query(table_named(table, dialect), dialect), SqlPrinter(syntax, inputs)

    key_names = [f"key{at}" for at in range(1, len(titles) + 1)]
    carried: list[Sql] = [exp.alias_(source_column(key), name) for key, name in zip(titles, key_names, strict=True)]
    refusals = _refusals(steps, query, inputs, dialect)
    if refusals:
        ifs = [exp.If(this=refusal, true=exp.Literal.number(0)) for refusal in refusals]
        carried.append(exp.alias_(exp.Case(ifs=ifs, default=exp.Literal.number(1)), "readable"))
    for own in _rounds(steps):
        query.add_columns(own[0].stage, [*carried, *(_step_column(step, printer, syntax) for step in own)])
        carried = []

    columns: dict[str, Sql] = {title: exp.column(name) for title, name in zip(titles.values(), key_names, strict=True)}
    for output in program.outputs:
        value: Sql = exp.column(output.step.name)
        if output.kind is int:  # Points are a float until here, so that no arithmetic on them is decimal.
            value = exp.cast(value, "BIGINT")
        columns[output.title] = exp.case().when(exp.column("readable").eq(1), value) if refusals else value
    return query.finish([exp.alias_(value, results[title], quoted=True) for title, value in columns.items()])


def to_sql(
    model: object,
    table: str = "data",
    dialect: str = "duckdb",
    *,
    keys: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    coverage: float | None = None,
    exposure: str | None = None,
    times: Sequence[float] | None = None,
) -> str:
    """A SELECT that gives, for each row of a table, the columns that ``predict`` writes.

    Parameters
    ----------
    model : fitted estimator or Formula
    table : str
        The table or view to read, such as ``applications`` or ``risk.applications``. Each part is quoted.
    dialect : {"duckdb", "sqlite", "postgres", "spark", "bigquery", "snowflake", "tsql"}
    keys : list of str, optional
        Identifier columns to copy to the result. SQL does not guarantee the order of rows, so give at least one.
    columns : dict, optional
        Maps the model's column names to the table's where they differ, such as ``{"income": "ANNUAL_INCOME"}``.
        By default a plain name is in upper case for Snowflake, and BigQuery gets "_" for a character that it forbids.
    coverage : float, optional
        For a regressor, add the ``lower`` and ``upper`` bounds of a prediction interval with this coverage.
    exposure : str, optional
        For a rate, the column that holds each row's exposure. The ``prediction`` is then the row's expected total,
        and the ``rate`` is added. Without it, the prediction is the rate per unit.
    times : list of float, optional
        For a survival model, the times by which to give the risk, in place of its horizon.
    """
    database = dialect_named(dialect)
    select = _build(describe(model, coverage, exposure, times), table, database, keys, columns or {})
    text = select.sql(database.name, copy=False, unsupported_level=ErrorLevel.RAISE)
    lines = [f"-- A model exported by marginwise {__version__} for {database.name}."]
    if not keys:  # DuckDB does reorder a large table, where it makes a join of a long list of levels.
        lines.append("-- Its rows may come in any order. To match them to yours, export it with a key column.")
    return "\n".join([*lines, laid_out(text, database.name), ""])
