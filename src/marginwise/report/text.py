"""The summary as text for a terminal."""

import textwrap
from typing import Any

from sklearn.base import BaseEstimator

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.estimators.survival import AdaptiveSurvival
from marginwise.formula import Formula
from marginwise.report.cards import analyst_tables
from marginwise.report.classes import ClassSummary
from marginwise.report.contrasts import interval_tables
from marginwise.report.grid import Table, paragraph
from marginwise.report.measures import baseline_grid
from marginwise.report.rates import RateSummary
from marginwise.report.readings import file_description, grouped_readings
from marginwise.report.regression import NumberSummary
from marginwise.report.revisions import revision_cautions
from marginwise.report.summary import Measured, Summary, constraints, held_out_rows
from marginwise.report.survival import SurvivalSummary
from marginwise.storage.sources import source_of
from marginwise.support.text import counted

#: A formula of more lines than this is shown only on request.
_SHORT_FORMULA = 100
_TOP_TERMS = 12
_MOST_COLUMNS = 200


def summary_of(model: object) -> Summary[Any]:
    if isinstance(model, AdaptiveRegressor):
        return RateSummary(model) if model.variance_power else NumberSummary(model)
    return SurvivalSummary(model) if isinstance(model, AdaptiveSurvival) else ClassSummary(model)


def performance_text(
    summary: Summary[Measured], performance: Measured, title: str, rows: str, *, is_brief: bool = False
) -> str:
    """``rows`` says which were measured."""
    parts = summary.results(performance, title, is_brief=is_brief)
    if not is_brief:
        parts += [table.text() for table in summary.checks(performance)]
        breakdowns: list[Table] = summary.breakdowns(performance, rows)
        if breakdowns:
            parts += [*(table.text() for table in breakdowns), paragraph(summary.breakdown_legend())]
    return "\n\n".join(filter(None, parts))


def _formula(model: FormulaEstimator, is_whole: bool) -> str:
    formula = model.formula()
    terms = model.terms_
    if model.formula_.is_card:
        return "The scorecard:\n" + textwrap.indent(formula, "  ")
    if is_whole or formula.count("\n") < _SHORT_FORMULA:
        return "The formula:\n" + textwrap.indent(formula, "  ")
    lines = [f"The {min(_TOP_TERMS, len(terms))} strongest terms ('marginwise show MODEL' prints the whole formula):"]
    for term in terms.head(_TOP_TERMS).to_dict("records"):
        coefficient = f"{term['coefficient']:>+10.4g}  " if "coefficient" in term else ""
        lines.append(f"  {coefficient}{term['term']}")
    return "\n".join(lines)


def _missing_codes(formula: Formula) -> list[str]:
    """A line for each set of words and codes, whether given or detected, with the columns that have it."""
    columns: dict[tuple[str, ...], list[str]] = {}
    for column in formula.inputs:
        if column.notation.missing:
            columns.setdefault(column.notation.missing, []).append(column.name)
    return [f"{', '.join(codes)} in {', '.join(names)}" for codes, names in columns.items()]


def _listed(title: str, lines: list[str]) -> list[str]:
    """One part of the text, or with no lines none."""
    return ["\n".join([f"{title}:", *(paragraph(line, "  ") for line in lines)])] if lines else []


def _description(model: FormulaEstimator, what_it_is: str, is_whole: bool) -> list[str]:
    """Its data, its columns and its formula."""
    parts = []
    if schema := source_of(model):
        readings = [f"{names}: {how}" for names, how in grouped_readings(model, 40 if is_whole else 12)]
        parts += _listed(f"The training file was read as {file_description(schema)}", readings)
    parts += _listed("Also read as missing values", _missing_codes(model.formula_))
    parts.append(paragraph(what_it_is))
    if model.selected_features_:
        shares = model.stability_ if is_whole else model.stability_.iloc[:_MOST_COLUMNS]
        chosen = ", ".join(f"{name}\xa0({share:.0%})" for name, share in shares.items())
        if shares.size < model.stability_.size:
            chosen += ", ..."
        title = "Selected columns, strongest first, with the share of folds that selected each:"
        parts.append(f"{title}\n" + textwrap.indent(paragraph(chosen), "  ").replace("\xa0", " "))
    parts += [_formula(model, is_whole), *(table.text() for table in analyst_tables(model))]
    parts += [table.text() for table in interval_tables(model.contrasts())]
    log = [f"{number}. {revision}" for number, revision in enumerate(model.revisions_, start=1)]
    return [*parts, *_listed("Constraints", constraints(model)), *_listed("Revisions", log)]


def model_text(model: FormulaEstimator, test: Any = None, *, is_whole: bool = False, is_brief: bool = False) -> str:
    """``test`` is what the model's ``evaluate`` gave, if anything."""
    summary, rows = summary_of(model), held_out_rows(model)
    parts = _description(model, summary.what_it_is(), is_whole)
    parts += _listed("Decision rule", summary.promises())
    title = f"Estimated for new rows, from {rows} and corrected for optimism"
    if model.revisions_:
        title = "Estimated for new rows, after the revisions above"
    parts.append(performance_text(summary, model.performance_, title, rows, is_brief=is_brief))
    if grid := baseline_grid(getattr(model, "yardstick_", None)):
        parts.append(grid.text("Baseline models on all columns, on the same folds"))
    if test:
        title = f"Measured on {counted(test.n_rows, 'test row')}"
        parts.append(performance_text(summary, test, title, "test rows", is_brief=is_brief))
    # On a terminal the end is what stays in view.
    cautions = [*revision_cautions(model.revisions_), *summary.hints()]
    parts += map(paragraph, [" ".join(summary.headline(test).sentences), *cautions])
    return "\n\n".join(parts)


def any_model_text(model: BaseEstimator | Formula) -> str:
    """A saved model of any kind, in full."""
    if isinstance(model, FormulaEstimator):
        return model_text(model, is_whole=True)
    if isinstance(model, Formula):
        return model.text()
    parts = [repr(model)]
    if hasattr(model, "classes_"):
        parts.append("Classes: " + ", ".join(map(str, model.classes_)))
    if hasattr(model, "rules"):
        parts.append(model.rules())
    if hasattr(model, "formula_"):
        parts.append(model.formula_.text(10))
    return "\n\n".join(parts)
