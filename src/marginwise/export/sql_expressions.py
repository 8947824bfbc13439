"""A step as a SQLGlot expression."""

from functools import reduce
from typing import assert_never

from sqlglot import exp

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
    WithoutStop,
    is_condition,
    is_infix,
)
from marginwise.export.replacements import COMMON_SPACES
from marginwise.export.sql_inputs import SqlInputs
from marginwise.export.sql_syntax import Sql, Syntax, is_null, when

_OPERATORS: dict[str, type[exp.Binary]] = {
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
    "=": exp.EQ,
    "and": exp.And,
    "or": exp.Or,
}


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
    def __init__(self, syntax: Syntax, inputs: SqlInputs) -> None:
        self.dialect, self._syntax, self._inputs = syntax.dialect, syntax, inputs
        self._literal = syntax.literal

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

    def _call(self, call: Call) -> Sql:
        if call.function == "/":
            return self._syntax.quotient(*map(self._operand, call.operands))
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
            case "ln":
                return exp.Ln(this=operands[0])
            case "round":
                return exp.Round(this=operands[0], decimals=self._literal(0) if self._syntax.is_tsql else None)
            case "is_missing":
                return is_null(operands[0])
        operator = _OPERATORS[call.function]
        return reduce(lambda left, right: operator(this=left, expression=right), operands)

    @property
    def _skips_nulls(self) -> bool:
        """What the database's own LEAST does. Asking for that spares SQLGlot's imitation of the other."""
        return self.dialect.name not in ("sqlite", "bigquery", "snowflake")

    def _case(self, expression: Case) -> Sql:
        ifs = [exp.If(this=self.expression(test), true=self.expression(own)) for test, own in expression.branches]
        return exp.Case(ifs=ifs, default=self.expression(expression.otherwise))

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
                return self._syntax.among(self._syntax.case_sensitive(self.expression(subject)), texts)
            case Measure():
                return self._inputs.measure(expression)
            case Cell(column):
                return self._inputs.cell(column)
            case Tidy(subject):
                return self._tidy(self.expression(subject))
            case WithoutStop(subject):
                return self._syntax.template(self.dialect.without_stop, self.expression(subject))
            case Fold():
                return self._fold(expression)
        assert_never(expression)

    def value(self, expression: Expression) -> Sql:
        """As a column of a SELECT. A float is kept from becoming an exact decimal."""
        tree = self.expression(expression)
        if self._syntax.is_tsql and is_condition(expression):
            return when(tree, self._literal(True), self._literal(False))
        if self.dialect.decimals == "cast" and _has_only_constants(expression):
            return exp.cast(tree, "DOUBLE")
        return tree
