"""What there is to say about a model, as plain data and plain sentences."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.formula import Formula, Logit, Points
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance
from marginwise.readers.schema import Field, Schema
from marginwise.storage.sources import source_of
from marginwise.support.text import counted, number_text, percent
from marginwise.tables.columns import SECONDS_PER_UNIT


def measures(performance: Performance) -> dict[str, Any]:
    """For JSON: each measure, and beside it its 95% interval."""
    data: dict[str, Any] = {"n_rows": performance.n_rows, "baseline_error": performance.baseline_error}
    for name in ("error", "cost", "reject_rate", "accepted_error"):
        estimate = getattr(performance, name)
        data[name] = None if math.isnan(estimate.value) else estimate.value
        data[f"{name}_interval"] = [estimate.low, estimate.high]
    return data


def _loss(model: FormulaClassifier) -> str:
    return "hinge" if model.multiclass_ == "multi_hinge" else getattr(model, "loss", "logistic")


def _records(table: pd.DataFrame | None) -> list[dict[str, Any]] | None:
    return None if table is None else json.loads(table.to_json(orient="records"))


def summary(model: FormulaClassifier, test: Performance | None, notes: list[str]) -> dict[str, Any]:
    """For JSON."""
    certificate = model.certificate_ and {k: v for k, v in asdict(model.certificate_).items() if k != "threshold"}
    return {
        "classes": model.classes_.tolist(),
        "dictionary": model.dictionary_,
        "multiclass": model.multiclass_,
        "loss": _loss(model),
        "alpha": model.alpha_,
        "duality_gap": model.gap_,
        "selected_features": model.selected_features_,
        "fold_shares": model.stability_.to_dict(),
        "terms": model.terms_.to_dict("records"),
        "formula": model.formula(),
        "frontier": _records(model.frontier_),
        "card": _records(getattr(model, "table_", None)),
        "risks": _records(getattr(model, "risks_", None)),
        "constraints": constraints(model),
        "estimated": measures(model.performance_),
        "test": test and measures(test),
        "certificate": certificate,
        "columns": column_readings(model),
        "notes": notes,
    }


def _shape(formula: Formula) -> str:
    n_products = sum(len(term.factors) > 1 for term in formula.terms)
    if n_products:
        return f"{n_products:,} of the terms {'is a product' if n_products == 1 else 'are products'} of two columns."
    return "Each term reads one column."


def optimality(model: FormulaClassifier) -> str:
    """What is proved about the fit itself."""
    proof = (
        f"l1-penalized {_loss(model)} fit is within {max(model.gap_, 1e-16):.0e} of the optimum of its training problem"
    )
    if model.max_terms is None:
        return f"The formula is not shortened. This {proof}."
    return (
        f"The formula is the result of a search, and no optimum is claimed for it. The {proof}; it guided the search."
    )


def what_it_is(model: FormulaClassifier) -> str:
    schema, names = source_of(model), [str(name) for name in model.classes_]
    classes = f"{names[0]} from {names[1]}" if len(names) == 2 else f"{len(names)} classes apart"
    task = f"tells {classes}" + (f" in {schema.target}" if schema else "")
    if not model.selected_features_:
        label = model.formula_.outcome_of(np.empty((1, 0))).decision.label[0]
        empty = model.classes_.tolist().index(label)
        is_majority = model.class_shares_[empty] >= model.class_shares_.max() - 1e-9
        return (
            f"No signal was found: no formula that {task} did clearly better on held-out rows than none. The model "
            f"always predicts the {'majority' if is_majority else 'cheapest'} class, {names[empty]}."
        )
    columns = f"{len(model.selected_features_):,} of the {counted(model.n_features_in_, 'input column')}"
    if isinstance(link := model.formula_.link, Points):
        more = "more" if link.slope > 0 else "less"
        return (
            f"This card {task} by the points of {columns}. More points mean {more} risk, which is the probability of "
            f"{names[link.positive]}."
        )
    size = f"{counted(len(model.terms_), 'term')} in {columns}"
    return f"This model {task} with a formula of {size}. {_shape(model.formula_)}"


def _share(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} (95% interval {percent(estimate.low)} to {percent(estimate.high)})"


def results(performance: Performance, has_costs: bool, may_reject: bool) -> list[tuple[str, str]]:
    """Rows of (what, value)."""
    rows = [("Error", _share(performance.error)), ("Error of the majority class", percent(performance.baseline_error))]
    if has_costs:
        cost = performance.cost
        rows.append(("Cost per row", f"{cost.value:.4g} (95% interval {cost.low:.4g} to {cost.high:.4g})"))
    if may_reject:
        rows[0] = ("Error if every row is decided", rows[0][1])
        rows.append(("Left undecided", _share(performance.reject_rate)))
        accepted = _share(performance.accepted_error) if performance.reject_rate.value < 1 else "none is decided"
        rows.append(("Error among the decided", accepted))
    return rows


def model_results(model: Any, performance: Performance) -> list[tuple[str, str]]:
    def is_set(*names: str) -> bool:
        return any(getattr(model, name, None) is not None for name in names)

    may_reject = is_set("reject_cost", "max_reject_rate", "max_error") or performance.reject_rate.value > 0
    return results(performance, is_set("cost_matrix", "reject_cost"), may_reject)


def result_sections(model: FormulaClassifier, test: Performance | None) -> list[tuple[str, list[tuple[str, str]]]]:
    sections = [("Estimated for new rows, from held-out rows and corrected for the tuning", model.performance_)]
    if test:
        sections.append((f"Measured on {counted(test.n_rows, 'test row')}", test))
    return [(title, model_results(model, performance)) for title, performance in sections]


def promises(model: FormulaClassifier) -> list[str]:
    """What was asked for, and how far it is guaranteed."""
    lines, review = [], model.formula_.rule.costs.reject
    if model.cost_matrix is not None:
        lines.append("Each row gets the class with the least expected cost under the given costs.")
    if review is not None:
        price = f"{review[0]:g}" if len(set(review)) == 1 else " or ".join(f"{cost:g}" for cost in review)
        how = {
            "calibrated": "is expected to cost less than deciding",
            "trained": "paid off in training: its score is in a band that was learned for that price",
        }
        lines.append(f"A row is left undecided where a review, at {price}, {how[model.route_]}.")
    if model.max_reject_rate is not None:
        lines.append(
            f"At most {100 * model.max_reject_rate:g}% of rows like the training rows are left undecided, up to "
            "sampling error. The most doubtful go first."
        )
    if model.certificate_:
        lines.append(("Certified. " if model.certified_ else "Not certified. ") + model.certificate_.message)
    elif lines:
        lines.append("No error rate is guaranteed: the figures are estimates.")
    return lines


def constraints(model: FormulaClassifier) -> list[str]:
    """What the user laid down about the columns."""
    lines, link = [], model.formula_.link
    for direction, verb in ((1, "falls"), (-1, "rises")):
        names = [name for name, own in (model.monotone or {}).items() if own == direction]
        if names and isinstance(link, Logit | Points):
            positive = model.classes_[link.positive]
            lines.append(f"The probability of {positive} never {verb} with an increase in {_names(names, 'or')}.")
    if model.keep is not None and len(model.keep):
        lines.append(f"Kept in the formula, with no penalty: {_names(model.keep, 'and')}.")
    for name, knots in (model.knots or {}).items():
        shown = [number_text(knot) if isinstance(knot, float) else str(knot) for knot in knots]
        lines.append(f"{_names([name], 'and')} is cut only at {', '.join(shown)}.")
    return lines


def _names(columns: Iterable[object], conjunction: str) -> str:
    *earlier, last = [name if isinstance(name, str) else f"x{name}" for name in columns]
    return f"{', '.join(earlier)} {conjunction} {last}" if earlier else last


def _reading(field: Field) -> str:
    if field.kind is None:
        return "not used by the model"
    if field.unit in SECONDS_PER_UNIT:
        return f"durations in {field.unit}"
    if field.kind == "category":
        shown = ", ".join(level[:30] for level in field.levels[:6])
        shown += ", ..." if shown and field.n_levels > min(len(field.levels), 6) else ""
        return f"categories ({field.n_levels:,}{shown and ': '}{shown})"
    unit = {"": "", "%": ", with per cents as fractions"}.get(field.unit, f" in {field.unit}")
    return f"{field.kind}s{unit}"


def column_readings(model: FormulaClassifier) -> list[dict[str, Any]]:
    """How each column of the training file was read."""
    schema = source_of(model)
    return [
        {
            "name": field.name,
            "kind": field.kind,
            "read_as": _reading(field),
            "gaps": field.n_gaps,
            "left_out": model.left_out_.get(field.name),
        }
        for field in (schema.fields if schema else [])
    ]


def grouped_readings(model: FormulaClassifier, most: int) -> list[tuple[str, str]]:
    """Rows of (columns, how they were read), with columns that were read alike on one row."""
    groups: dict[str, list[str]] = {}
    for column in column_readings(model):
        how = f"left out: {column['left_out']}" if column["left_out"] else column["read_as"]
        groups.setdefault(how, []).append(
            column["name"] + (f" ({counted(column['gaps'], 'gap')})" if column["gaps"] else "")
        )
    return [
        (", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else ""), how)
        for how, names in groups.items()
    ]


def file_description(schema: Schema) -> str:
    styles = {"comma": "decimal commas", "dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
    used = dict.fromkeys(styles[style] for style in schema.conventions.values() if style in styles)
    return schema.description + (f", with {' and '.join(used)}" if used else "")
