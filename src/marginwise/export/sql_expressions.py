"""A step as a SQLGlot expression."""

from dataclasses import replace
from functools import reduce
from typing import assert_never

from sqlglot import exp, parse_one

from marginwise.export.expressions import (
    Among,
    Call,
    Case,
    Cell,
    Constant,
    Expression,
    Fold,
    Measure,
    Name,
    Product,
    Sum,
    Tidy,
    Value,
    WithoutStop,
    is_condition,
    is_infix,
)
from marginwise.export.measures import GAP_WORDS_AMONG_NUMBERS
from marginwise.export.replacements import COMMON_SPACES
from marginwise.export.sql_dialects import Dialect
from marginwise.support.text import number_text
from marginwise.tables.columns import SECONDS_PER_DAY
from marginwise.tables.spellings import TRUTH_VALUES

#: The alias of the user's table. SQLite would take a quoted name with no table before it for text, if it is absent.
SOURCE = "src"
#: A larger whole number is written as a float, so that no sum of integers overflows.
_LARGEST_INTEGER = 1e6
_OPERATORS: dict[str, type[exp.Binary]] = {
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
    "=": exp.EQ,
    "and": exp.And,
    "or": exp.Or,
}
Sql = exp.Expr


def source_column(name: str) -> exp.Column:
    return exp.column(exp.to_identifier(name, quoted=True), SOURCE)


def _is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.null())


def _when(condition: Sql, result: Sql, otherwise: Sql | None = None) -> Sql:
    return exp.Case(ifs=[exp.If(this=condition, true=result)], default=otherwise)


def _has_only_constants(expression: Expression) -> bool:
    """Whether it is a float whose type a database would take from its literals."""
    match expression:
        case Constant(value):
            return isinstance(value, float)
        case Sum(products):
            return not any(product.factors for product in products)
        case Case(branches, otherwise):
            return all(map(_has_only_constants, [otherwise, *(branch.result for branch in branches)]))
    return False


def _replace(text: Sql, old: Sql, new: Sql) -> Sql:
    return exp.Anonymous(this="REPLACE", expressions=[text, old, new])


def _joined(first: Sql, second: Sql) -> Sql:
    return exp.DPipe(this=first, expression=second)


class SqlPrinter:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._is_tsql = dialect.name == "tsql"

    def _template(self, text: str, x: Sql) -> Sql:
        """One of this package's own pieces of SQL, with a tree in the place of ``:x``."""
        tree = parse_one(text.replace(":x", "x"), dialect=self.dialect.name)
        return tree.transform(lambda node: x.copy() if isinstance(node, exp.Column) and node.name == "x" else node)

    def _literal(self, value: Value) -> Sql:
        if isinstance(value, bool):
            return self._literal(int(value)) if self._is_tsql else exp.Boolean(this=value)
        if isinstance(value, str):
            if "\0" in value:
                raise ValueError(f"SQL cannot hold the NUL character in {value!r}.")
            return exp.National(this=value) if self._is_tsql else exp.Literal.string(value)
        text = number_text(abs(value)) if isinstance(value, float) else str(abs(value))
        is_small_integer = isinstance(value, int) or (value.is_integer() and abs(value) < _LARGEST_INTEGER)
        if self.dialect.decimals == "exponent" and "e" not in text and not is_small_integer:
            text += "e0"
        literal = exp.Literal(this=text, is_string=False)
        return exp.Neg(this=literal) if value < 0 else literal

    def _character(self, code: int) -> Sql:
        function = {"sqlite": "CHAR", "tsql": "NCHAR"}.get(self.dialect.name, "CHR")
        return exp.Anonymous(this=function, expressions=[self._literal(code)])

    def _operand(self, expression: Expression) -> Sql:
        tree = self.expression(expression)
        return exp.Paren(this=tree) if is_infix(expression) else tree

    def _product(self, product: Product, weight: float) -> Sql:
        parts = list(map(self._operand, product.factors))
        if abs(weight) != 1 or not parts:
            parts.insert(0, self._literal(weight))
        elif weight < 0:
            parts[0] = exp.Neg(this=parts[0])
        return reduce(lambda left, right: exp.Mul(this=left, expression=right), parts)

    def _sum(self, total: Sum) -> Sql:
        first, *others = total.products
        tree = self._product(first, first.weight)
        for product in others:
            operator = exp.Sub if product.weight < 0 else exp.Add
            tree = operator(this=tree, expression=self._product(product, abs(product.weight)))
        return tree

    def _quotient(self, numerator: Sql, denominator: Sql) -> Sql:
        """Several databases divide integers without a remainder. A denominator here is a float or a literal."""
        if isinstance(denominator, exp.Literal) and denominator.name.isdigit():
            suffix = "e0" if self.dialect.decimals == "exponent" else ".0"
            denominator = exp.Literal(this=denominator.name + suffix, is_string=False)
        return exp.Div(this=numerator, expression=denominator, typed=True)

    def _call(self, call: Call) -> Sql:
        if call.function == "/":
            return self._quotient(*map(self._operand, call.operands))
        operands = list(map(self.expression, call.operands))
        match call.function:
            case "min" | "max":
                # Databases differ on a NULL among these, and none arrives in a row that has an answer.
                extreme = exp.Least if call.function == "min" else exp.Greatest
                return extreme(this=operands[0], expressions=operands[1:], ignore_nulls=self._skips_nulls)
            case "abs":
                return exp.Abs(this=operands[0])
            case "exp":
                return exp.Exp(this=operands[0])
            case "round":
                return exp.Round(this=operands[0], decimals=self._literal(0) if self._is_tsql else None)
            case "is_gap":
                return _is_null(operands[0])
        operator = _OPERATORS[call.function]
        return reduce(lambda left, right: operator(this=left, expression=right), operands)

    @property
    def _skips_nulls(self) -> bool:
        """What the database's own LEAST does. Asking for that spares SQLGlot's imitation of the other."""
        return self.dialect.name not in ("sqlite", "bigquery", "snowflake")

    def _case(self, expression: Case) -> Sql:
        ifs = [exp.If(this=self.expression(test), true=self.expression(own)) for test, own in expression.branches]
        return exp.Case(ifs=ifs, default=self.expression(expression.otherwise))

    def _among(self, subject: Sql, texts: tuple[str, ...]) -> Sql:
        if len(texts) == 1:
            return exp.EQ(this=subject, expression=self._literal(texts[0]))
        return exp.In(this=subject, expressions=list(map(self._literal, texts)))

    def _as_text(self, value: Sql) -> Sql:
        if not self._is_tsql:
            return exp.cast(value, "TEXT")
        return self._template("CAST(:x AS NVARCHAR(4000))", value)

    def _tidy(self, text: Sql) -> Sql:
        space, nothing = self._literal(" "), self._literal("")
        if self.dialect.space:
            arguments = [text, self._literal(f"{self.dialect.space}+"), space]
            if self.dialect.name in ("duckdb", "postgres"):  # The others replace every match unasked.
                arguments.append(self._literal("g"))
            return exp.Trim(this=exp.Anonymous(this="REGEXP_REPLACE", expressions=arguments))
        for other in COMMON_SPACES:
            text = _replace(text, self._character(ord(other)), space.copy())
        # A mark is put after each space. A mark and a space together then go, which leaves the first of each run.
        mark = self._character(1)
        text = _replace(text, space.copy(), _joined(space.copy(), mark.copy()))
        text = _replace(text, _joined(mark.copy(), space.copy()), nothing.copy())
        return exp.Trim(this=_replace(text, mark, nothing))

    def _fold(self, fold: Fold) -> Sql:
        """What LOWER does beyond ASCII depends on the database and its locale."""
        text = self.expression(fold.subject)
        for letter, folded in fold.letters:
            text = _replace(text, self._literal(letter), self._literal(folded))
        return exp.Lower(this=text)

    def _number(self, measure: Measure) -> Sql:
        cell = source_column(measure.column.name)
        reads_truths = measure.is_flag and not self.dialect.casts_truths
        if self.dialect.name == "sqlite":  # Its cast makes 0 of any text, but the comparison does not.
            number = self._template("CASE WHEN :x = CAST(:x AS REAL) THEN CAST(:x AS REAL) END", cell)
        else:
            typed = self._as_text(cell.copy()) if reads_truths else cell.copy()
            number = self._template(self.dialect.without_nan, exp.cast(typed, "DOUBLE"))
        if reads_truths:
            truths = [exp.If(this=self._literal(word), true=self._literal(at)) for word, at in TRUTH_VALUES.items()]
            number = exp.Case(this=exp.Lower(this=self._as_text(cell)), ifs=truths, default=number)
        for code in measure.gap_codes:
            number = exp.Nullif(this=number, expression=self._literal(code))
        return number

    def _days(self, measure: Measure) -> Sql:
        cell = source_column(measure.column.name)
        days = self._quotient(self._template(self.dialect.seconds, cell), self._literal(SECONDS_PER_DAY))
        if self.dialect.name == "sqlite":  # It would take a number for a Julian day.
            return _when(exp.Like(this=cell, expression=self._literal("____-__-__%")), days)
        return days

    def _cell(self, name: str) -> Sql:
        text = exp.Coalesce(this=self._as_text(source_column(name)), expressions=[self._literal("")])
        return self._case_sensitive(text)

    def _case_sensitive(self, text: Sql) -> Sql:
        """SQL Server's usual collations ignore letter case."""
        return exp.Collate(this=text, expression=exp.var("Latin1_General_100_BIN2")) if self._is_tsql else text

    def expression(self, expression: Expression) -> Sql:
        match expression:
            case Constant(value):
                return self._literal(value)
            case Name(name):
                return exp.column(name)
            case Call():
                return self._call(expression)
            case Sum():
                return self._sum(expression)
            case Case():
                return self._case(expression)
            case Among(subject, texts):
                return self._among(self._case_sensitive(self.expression(subject)), texts)
            case Measure(column):
                return self._days(expression) if column.kind == "date" else self._number(expression)
            case Cell(column):
                return self._cell(column.name)
            case Tidy(subject):
                return self._tidy(self.expression(subject))
            case WithoutStop(subject):
                return self._template(self.dialect.without_stop, self.expression(subject))
            case Fold():
                return self._fold(expression)
        assert_never(expression)

    def value(self, expression: Expression) -> Sql:
        """As a column of a SELECT. A float is kept from becoming an exact decimal."""
        tree = self.expression(expression)
        if self._is_tsql and is_condition(expression):
            return _when(tree, self._literal(True), self._literal(False))
        if self.dialect.decimals == "cast" and _has_only_constants(expression):
            return exp.cast(tree, "DOUBLE")
        return tree

    def is_gap(self, measure: Measure) -> Sql:
        return _is_null(self.expression(measure))

    def gap_words(self) -> exp.Select:
        """The words for a gap among numbers and dates, as a table."""
        rows = [exp.Tuple(expressions=[self._literal(word)]) for word in GAP_WORDS_AMONG_NUMBERS]
        return exp.select("*").from_(exp.Values(expressions=rows))

    def holds_text(self, measure: Measure, gap_words: str) -> Sql:
        """Whether a cell is neither a gap nor a ``measure``, which only SQLite allows. ``gap_words`` names a table."""
        column = measure.column
        text = exp.Trim(this=source_column(column.name))
        is_gap: Sql = exp.In(this=exp.Lower(this=text), query=exp.select("*").from_(gap_words).subquery())
        if column.notation.missing:
            is_gap = exp.or_(is_gap, self._among(text.copy(), column.notation.missing))
        return exp.and_(self.is_gap(replace(measure, gap_codes=())), exp.not_(is_gap))
