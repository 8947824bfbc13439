"""Reading the user's columns in SQL, whichever type the database gives them."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from marginwise.export.expressions import Measure
from marginwise.export.measures import MISSING_WORDS_AMONG_NUMBERS
from marginwise.export.missing_values import missing_texts
from marginwise.export.sql_syntax import Sql, Syntax, is_null, when
from marginwise.export.stored_levels import levels_by_number, levels_by_truth
from marginwise.tables.columns import SECONDS_PER_DAY, Column
from marginwise.tables.spellings import TRUTH_VALUES

#: The alias of the user's table. SQLite would take a quoted name with no table before it for text, if it is absent.
SOURCE = "src"
#: Below this a double holds every whole number.
_LARGEST_CODE = 9e15


def source_column(name: str) -> exp.Column:
    return exp.column(exp.to_identifier(name, quoted=True), SOURCE)


class SqlInputs:
    """``sources`` has the table's name for each input."""

    def __init__(self, syntax: Syntax, sources: Mapping[str, str]) -> None:
        self._syntax, self._dialect, self._sources = syntax, syntax.dialect, sources

    def _source(self, column: Column) -> Sql:
        return source_column(self._sources[column.name])

    def _template(self, text: str, column: Column) -> Sql:
        return self._syntax.template(text, self._source(column))

    def _text(self, column: Column) -> Sql:
        return self._syntax.as_text(self._source(column))

    def measure(self, measure: Measure) -> Sql:
        value = self._days(measure.column) if measure.column.kind == "date" else self._number(measure)
        for code in measure.missing_codes:
            value = exp.Nullif(this=value, expression=self._syntax.literal(code))
        return value

    def _double(self, column: Column) -> Sql:
        """Single precision goes through its text, so that it is the decimal that it prints as."""
        if self._dialect.name == "sqlite":  # Its cast makes 0 of any text, but the comparison does not.
            return self._template("CASE WHEN :x = CAST(:x AS REAL) THEN CAST(:x AS REAL) END", column)
        double: Sql = exp.cast(self._source(column), "DOUBLE")
        if self._dialect.is_single:
            return when(self._template(self._dialect.is_single, column), exp.cast(self._text(column), "DOUBLE"), double)
        return double

    def _number(self, measure: Measure) -> Sql:
        column, literal = measure.column, self._syntax.literal
        reads_truths = measure.is_flag and not self._dialect.casts_truths
        through_text = reads_truths and self._dialect.name != "sqlite"
        number = exp.cast(self._text(column), "DOUBLE") if through_text else self._double(column)
        number = self._syntax.template(self._dialect.without_nan, number)
        if measure.widened and not self._dialect.is_single:
            ifs = [exp.If(this=literal(wide), true=literal(decimal)) for wide, decimal in measure.widened]
            number = exp.Case(this=number, ifs=ifs, default=number.copy())
        if reads_truths:
            ifs = [exp.If(this=literal(word), true=literal(value)) for word, value in TRUTH_VALUES.items()]
            number = exp.Case(this=exp.Lower(this=self._text(column)), ifs=ifs, default=number)
        return number

    def _days(self, column: Column) -> Sql:
        literal = self._syntax.literal
        days = self._syntax.quotient(self._template(self._dialect.seconds, column), literal(SECONDS_PER_DAY))
        if self._dialect.name == "sqlite":  # It would take a number for a Julian day.
            return when(exp.Like(this=self._source(column), expression=literal("____-__-__%")), days)
        return days

    def cell(self, column: Column) -> Sql:
        """A category's cell as text. A truth value or a number is spelled as its level is."""
        text, branches = self._text(column), [*self._truth_branches(column), *self._code_branches(column)]
        if branches:
            text = exp.Case(ifs=branches, default=text)
        return self._syntax.case_sensitive(exp.Coalesce(this=text, expressions=[self._syntax.literal("")]))

    def _truth_branches(self, column: Column) -> list[exp.If]:
        branches = []
        for truth, level in levels_by_truth(column).items():
            stored = self._dialect.truth_texts[truth]
            matches_already = stored.isalpha() and column.notation.letter_case != "keep"
            if not matches_already and stored not in column.levels:
                spellings = [stored, f"{stored}.0"] if stored.isdigit() else [stored]
                test = self._syntax.among(self._text(column), spellings)
                branches.append(exp.If(this=test, true=self._syntax.literal(level)))
        return branches

    def _code_branches(self, column: Column) -> list[exp.If]:
        """Whole numbers are spelled by a rule, since there may be thousands. The others are listed."""
        levels, literal = levels_by_number(column), self._syntax.literal
        if not levels or self._dialect.is_fractional is None:
            return []
        code = self._template(self._dialect.code, column)
        is_fractional = self._template(self._dialect.is_fractional, column)
        branches = [exp.If(this=exp.Not(this=is_fractional), true=self._text(column))]
        decimal = exp.cast(self._text(column), "DOUBLE") if self._dialect.is_single else code
        for number, level in levels.items():
            if level != f"{number:.0f}":
                branches.append(exp.If(this=self._syntax.among(decimal.copy(), [number]), true=literal(level)))
        is_exact = exp.LT(this=exp.Abs(this=code.copy()), expression=literal(_LARGEST_CODE))
        is_whole = exp.EQ(this=code.copy(), expression=exp.Floor(this=code.copy()))
        digits = self._syntax.as_text(exp.cast(code, "BIGINT"))
        return [*branches, exp.If(this=exp.And(this=is_exact, expression=is_whole), true=digits)]

    def is_missing(self, measure: Measure) -> Sql:
        return is_null(self.measure(measure))

    def missing_words(self) -> exp.Select:
        """The words for a missing value among numbers and dates, as a table."""
        rows = [exp.Tuple(expressions=[self._syntax.literal(word)]) for word in MISSING_WORDS_AMONG_NUMBERS]
        return exp.select("*").from_(exp.Values(expressions=rows))

    def holds_text(self, measure: Measure, missing_words: str) -> Sql:
        """Whether a cell is neither missing nor a ``measure``, as only SQLite allows. ``missing_words`` is a table."""
        column = measure.column
        text = exp.Trim(this=self._source(column))
        is_missing: Sql = exp.In(this=exp.Lower(this=text), query=exp.select("*").from_(missing_words).subquery())
        if column.notation.missing:
            is_missing = exp.or_(is_missing, self._syntax.among(text.copy(), missing_texts(column)))
        return exp.and_(self.is_missing(replace(measure, missing_codes=(), widened=())), exp.not_(is_missing))
