"""The formula as tables for a page. Its numbers and its explanations are those of the formula's text."""

from typing import NamedTuple

import numpy as np

from marginwise.formula import Formula, Hazards, Logit, Softmax
from marginwise.formula.hazard_text import baseline_lines
from marginwise.formula.sum_text import factor_title, has_rows, headings, reading_order, sum_numbers, sum_title
from marginwise.formula.text import explanations, precision_of
from marginwise.report.grid import Cell, Grid, Table
from marginwise.report.measures import ratio_text
from marginwise.support.text import number_text

DIGITS = 6
#: More scores than this would not fit a phone, and go on in another table.
_SCORES_A_TABLE = 4
#: The text's lines that start so continue the line before.
_CONTINUATION = "    "


class Section(NamedTuple):
    title: str
    lead: str  # how the table gives the score
    tables: list[Table]
    paragraphs: list[list[str]]  # the lines of each
    later_tables: list[Table]


def unwrapped(lines: list[str]) -> list[str]:
    """Lines of text for a terminal, for a page that wraps them itself."""
    whole: list[str] = []
    for line in lines:
        if whole and line.startswith(_CONTINUATION):
            whole[-1] += f" {line.strip()}"
        else:
            whole.append(line.strip())
    return whole


def _ratio_title(formula: Formula) -> str | None:
    """What the exponential of a coefficient is."""
    title = "odds ratio" if isinstance(formula.link, Logit) else factor_title(formula)
    return title and title.capitalize()


def _grid(formula: Formula, order: list[int], columns: dict[str, list[str]], is_shown: list[bool]) -> Grid:
    """Each of the ``columns`` has a cell for each term."""
    terms, groups = [formula.terms[at] for at in order], [""]
    for heading in headings(formula, terms):
        groups.append(heading or groups[-1])
    if has_rows(formula):
        columns = columns | {"Rows": [f"{term.rows:,}" for term in terms]}
    lines = zip((term.expression for term in terms), *columns.values(), strict=True)
    shown = [
        (group, list(map(Cell, line))) for group, line, shows in zip(groups[1:], lines, is_shown, strict=True) if shows
    ]
    return Grid(["Term", *columns], [line for _, line in shown], [group for group, _ in shown])


def _one_sum(formula: Formula, order: list[int], numbers: list[str]) -> tuple[str, list[Table]]:
    start, *coefficients = numbers
    lead = f"{sum_title(formula)} = {start.removeprefix('+')}"
    if not order:
        return lead, []
    columns = {"Coefficient": coefficients}
    if title := _ratio_title(formula):
        columns[title] = list(map(ratio_text, np.exp(formula.coefficients[order, 0].clip(-700, 700))))
    lead += ", where score is" if "score)" in start else " +"
    return f"{lead} the sum of coefficient \u00d7 term", [
        Table("", _grid(formula, order, columns, [True] * len(order)))
    ]


def _several_sums(formula: Formula, order: list[int], numbers: list[str]) -> tuple[str, list[Table]]:
    places = formula.class_order if isinstance(formula.link, Softmax) else list(range(formula.intercepts.size))
    names, tables = [formula.score_names[place] for place in places], []
    texts = np.reshape(numbers, (-1, len(names)))[:, places]
    is_used = formula.coefficients[np.ix_(order, places)] != 0
    for first in range(0, len(names), _SCORES_A_TABLE):
        own = slice(first, first + _SCORES_A_TABLE)
        # A space keeps a class apart from the table's own titles.
        titles = [f"{name} " for name in names[own]]
        columns = dict(zip(titles, np.where(is_used, texts[1:], "")[:, own].T.tolist(), strict=True))
        header, lines, groups = _grid(formula, order, columns, is_used[:, own].any(axis=1).tolist())
        intercepts = list(map(Cell, ["Intercept", *texts[0, own].tolist(), *[""] * has_rows(formula)]))
        tables.append(Table("", Grid(header, [intercepts, *lines], ["", *groups])))
    return "Each score = its intercept + the sum of coefficient \u00d7 term", tables


def baseline_table(link: Hazards) -> Table:
    rule, *_, between = baseline_lines(link)
    lines = [
        [Cell(number_text(time), "the horizon" if time == link.horizon else ""), Cell(own)]
        for time, own in zip(link.times, map(number_text, link.survival), strict=True)
    ]
    return Table("Baseline survival", Grid([link.duration, "Baseline survival"], lines), f"{rule[:-1]}. {between}")


def formula_section(formula: Formula) -> Section:
    order, link = reading_order(formula), formula.link
    numbers = sum_numbers(formula, order, precision_of(formula, DIGITS))
    lead, tables = (_several_sums if formula.intercepts.size > 1 else _one_sum)(formula, order, numbers)
    sections, later_tables = explanations(formula, DIGITS), []
    if isinstance(link, Hazards):
        sections.remove(baseline_lines(link))
        later_tables.append(baseline_table(link))
    return Section("Formula", lead, tables, [unwrapped(lines) for lines in sections if lines], later_tables)
