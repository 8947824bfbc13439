"""A step as a spreadsheet formula. A missing value is "", and an unreadable cell is #N/A, which propagates."""

from collections.abc import Iterable, Mapping, Sequence
from typing import assert_never

from openpyxl.utils import get_column_letter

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
    is_infix,
)
from marginwise.export.measures import MISSING_WORDS_AMONG_NUMBERS
from marginwise.export.missing_values import missing_texts
from marginwise.export.replacements import COMMON_SPACES
from marginwise.export.stored_levels import levels_by_truth
from marginwise.support.text import number_text
from marginwise.tables.columns import SECONDS_PER_DAY, Column

#: The number by which a spreadsheet knows 1970-01-01.
_EPOCH = 25569
_LONGEST_LITERAL = 255
#: A longer list of texts stands on the sheet of lists.
_MOST_INLINE = 3
#: Calls nest at most 64 deep, so more branches than this are written side by side.
_MOST_NESTED = 20


class Lists:
    """The lists of texts that formulas look in. Each is a column of one sheet, under its title."""

    SHEET = "Lists"

    def __init__(self) -> None:
        self.columns: dict[tuple[str, tuple[str, ...]], int] = {}

    def range_of(self, title: str, texts: Iterable[str]) -> str:
        own = tuple(texts)
        letter = get_column_letter(self.columns.setdefault((title, own), len(self.columns) + 1))
        return f"{self.SHEET}!${letter}$2" + (f":${letter}${len(own) + 1}" if len(own) > 1 else "")


def _coefficient_cell(term: int, score: int) -> str:
    """The sheet of terms has a row of titles, and the terms' names in its first column."""
    return f"Terms!${get_column_letter(score + 2)}${term + 2}"


def _function(name: str, arguments: Iterable[str]) -> str:
    return f"{name}({','.join(arguments)})"


class ExcelPrinter:
    """Prints formulas for one case, whose ``inputs`` and ``steps`` have these addresses."""

    def __init__(self, inputs: Mapping[str, str], steps: Mapping[str, str], lists: Lists) -> None:
        self._inputs, self._steps, self._lists = inputs, steps, lists

    def _literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if not isinstance(value, str):
            return number_text(value).upper()
        if len(value.encode("utf-16-le")) > 2 * _LONGEST_LITERAL or not value.isprintable() or "_x" in value:
            return self._lists.range_of("text", [value])
        return '"' + value.replace('"', '""') + '"'

    def _operand(self, expression: Expression) -> str:
        text = self.expression(expression)
        return f"({text})" if is_infix(expression) else text

    def _product(self, product: Product) -> str:
        """With its sign."""
        parts = list(map(self._operand, product.factors))
        if product.place is not None:
            return "+" + "*".join([_coefficient_cell(*product.place), *parts])
        if abs(product.weight) != 1 or not parts:
            parts.insert(0, self._literal(abs(product.weight)))
        return ("-" if product.weight < 0 else "+") + "*".join(parts)

    def _call(self, call: Call) -> str:
        if call.function == "/":
            return "/".join(map(self._operand, call.operands))
        operands, last = list(map(self.expression, call.operands)), call.operands[-1]
        match call.function:
            case "=" if isinstance(last, Constant) and isinstance(last.value, str):  # "=" ignores letter case.
                return _function("EXACT", operands)
            case "<=" | ">" | ">=" | "=":
                return call.function.join(operands)
            case "round":
                return f"ROUND({operands[0]},0)"
            case "is_missing":
                return f'{operands[0]}=""'
        return _function(call.function.upper(), operands)

    def _case(self, case: Case) -> str:
        tests = [self.expression(branch.condition) for branch in case.branches]
        results = [self.expression(branch.result) for branch in case.branches]
        text = self.expression(case.otherwise)
        if len(tests) > _MOST_NESTED:
            first = _function("MIN", (f"IF({test},{at},{len(tests) + 1})" for at, test in enumerate(tests, 1)))
            return _function("CHOOSE", [first, *results, text])
        for test, result in zip(reversed(tests), reversed(results), strict=True):
            text = f"IF({test},{result},{text})"
        return text

    def _among(self, subject: str, texts: Sequence[str], title: str) -> str:
        """MATCH and COUNTIF would ignore letter case, and take * and ? for patterns."""
        if len(texts) > _MOST_INLINE:
            return f"SUMPRODUCT(--EXACT({self._lists.range_of(title, texts)},{subject}))>0"
        tests = [f"EXACT({subject},{self._literal(text)})" for text in texts]
        return tests[0] if len(tests) == 1 else _function("OR", tests)

    def _cell(self, name: str) -> str:
        """An error such as #N/A is a missing value, as it is in a file."""
        return f'IFERROR({self._inputs[name]}&"","")'

    def _level(self, column: Column) -> str:
        """A truth value as text is 1, TRUE or a word of the user's language, so it is spelled here."""
        cell, text = self._inputs[column.name], self._cell(column.name)
        levels = levels_by_truth(column)
        if not levels:
            return text
        # To LibreOffice's ISLOGICAL, a truth value in a cell that is formatted as text is none.
        is_truth = f'IFERROR(AND({cell}<>"",OR({cell}=TRUE,{cell}=FALSE)),FALSE)'
        spellings = [self._literal(levels.get(truth, str(truth))) for truth in (True, False)]
        return f"IF({is_truth},{_function('IF', [cell, *spellings])},{text})"

    def _measure(self, measure: Measure) -> str:
        column = measure.column
        cell, text = self._inputs[column.name], f"TRIM({self._cell(column.name)})"
        if_missing = "NA()" if measure.is_required else '""'
        is_missing = self._among(f"LOWER({text})", MISSING_WORDS_AMONG_NUMBERS, "missing_words_among_numbers")
        is_own_missing_word = column.notation.missing and self._among(text, missing_texts(column), "own_missing_words")
        if is_own_missing_word:
            is_missing = f"OR({is_missing},{is_own_missing_word})"
        value = cell
        if column.kind == "date":  # A time of day is a rounded fraction, which is put back on its millisecond.
            value = f"ROUND(({cell}-{_EPOCH})*{SECONDS_PER_DAY},3)/{SECONDS_PER_DAY}"
            if is_own_missing_word:  # A code among dates is a number too.
                value = f"IF({is_own_missing_word},{if_missing},{value})"
        if measure.widened:
            is_wide = [f"({cell}={self._literal(wide)})" for wide, _ in measure.widened]
            decimals = [f"{test}*{self._literal(own)}" for test, (_, own) in zip(is_wide, measure.widened, strict=True)]
            value = f"IF({'+'.join(is_wide)},{'+'.join(decimals)},{cell})"
        if measure.missing_codes:
            is_code = _function("OR", (f"{value}={self._literal(code)}" for code in measure.missing_codes))
            value = f"IF({is_code},{if_missing},{value})"
        otherwise = f"IF({is_missing},{if_missing},NA())"
        if measure.is_flag:
            otherwise = f"IF(ISLOGICAL({cell}),N({cell}),{otherwise})"
        return f"IF(ISNUMBER({cell}),{value},{otherwise})"

    def _tidy(self, text: str) -> str:
        for space in COMMON_SPACES:
            character = f"CHAR({ord(space)})" if space.isascii() else f"_xlfn.UNICHAR({ord(space)})"
            text = f'SUBSTITUTE({text},{character}," ")'
        return f"TRIM({text})"

    def _fold(self, fold: Fold) -> str:
        text = self.expression(fold.subject)
        for letter, folded in fold.letters:
            text = f"SUBSTITUTE({text},{self._literal(letter)},{self._literal(folded)})"
        return f"LOWER({text})"

    def expression(self, expression: Expression) -> str:
        match expression:
            case Constant(value):
                return self._literal(value)
            case Name(name):
                return self._steps[name]
            case Call():
                return self._call(expression)
            case Sum(products):
                return "".join(map(self._product, products)).removeprefix("+")
            case Case():
                return self._case(expression)
            case Among(subject, texts, title):
                return self._among(self.expression(subject), texts, title)
            case Measure():
                return self._measure(expression)
            case Cell(column):
                return self._level(column)
            case Tidy(subject):
                return self._tidy(self.expression(subject))
            case WithoutStop(subject):
                text = self.expression(subject)
                return f'IF(RIGHT({text})=".",LEFT({text},LEN({text})-1),{text})'
            case Fold():
                return self._fold(expression)
        assert_never(expression)
