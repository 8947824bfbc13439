"""What there is to say about a model, as plain data and plain sentences."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.estimators.new_rows import positive_place
from marginwise.formula import Formula, Logit, Points
from marginwise.metrics.performance import Performance
from marginwise.readers.schema import Field, Schema
from marginwise.report.grid import Grid
from marginwise.report.headline import headline
from marginwise.report.measures import breakdown_grids, measures, records, with_interval
from marginwise.storage.sources import source_of
from marginwise.support.text import counted, number_text, percent
from marginwise.tables.columns import SECONDS_PER_UNIT


def _loss(model: FormulaEstimator) -> str:
    return "hinge" if getattr(model, "multiclass_", None) == "multi_hinge" else getattr(model, "loss", "logistic")


def _classes(model: Any) -> list[object]:
    """Of a formula or of any classifier."""
    return list((model.classes if isinstance(model, Formula) else model.classes_).tolist())


def positive_class(model: object) -> object:
    """None with more than two classes."""
    formula = model if isinstance(model, Formula) else getattr(model, "formula_", None)
    return _classes(model)[positive_place(formula)] if len(_classes(model)) == 2 else None


def _threshold(model: FormulaClassifier) -> float | None:
    link = model.formula_.link
    return model.formula_.rule.probability_threshold(link.positive) if isinstance(link, Logit | Points) else None


def fit_summary(model: FormulaEstimator, notes: list[str]) -> dict[str, Any]:
    """For JSON, whatever the target."""
    return {
        "dictionary": model.dictionary_,
        "loss": _loss(model),
        "alpha": model.alpha_,
        "duality_gap": model.gap_,
        "selected_features": model.selected_features_,
        "fold_shares": model.stability_.to_dict(),
        "terms": model.terms_.to_dict("records"),
        "formula": model.formula(),
        "frontier": records(model.frontier_),
        "constraints": constraints(model),
        "columns": column_readings(model),
        "notes": notes,
    }


def summary(model: FormulaClassifier, test: Performance | None, notes: list[str]) -> dict[str, Any]:
    """For JSON."""
    certificate = model.certificate_ and {k: v for k, v in asdict(model.certificate_).items() if k != "threshold"}
    return {
        "classes": model.classes_.tolist(),
        "multiclass": model.multiclass_,
        **fit_summary(model, notes),
        "card": records(getattr(model, "table_", None)),
        "risks": records(getattr(model, "risks_", None)),
        "estimated": measures(model.performance_),
        "test": test and measures(test),
        "verdict": " ".join(headline(model, test).sentences),
        "positive": positive_class(model),
        "threshold": _threshold(model),
        "odds_ratios": records(model.odds_ratios().reset_index()) if _threshold(model) is not None else None,
        "yardstick": None if model.yardstick_ is None else records(model.yardstick_.reset_index()),
        "certificate": certificate,
    }


def _shape(formula: Formula) -> str:
    n_products = sum(len(term.factors) > 1 for term in formula.terms)
    if n_products:
        return f"{n_products:,} of the terms {'is a product' if n_products == 1 else 'are products'} of two columns."
    return "Each term reads one column."


def _columns_read(model: FormulaEstimator) -> str:
    return f"{len(model.selected_features_):,} of the {counted(model.n_features_in_, 'input column')}"


def size_and_shape(model: FormulaEstimator) -> str:
    return f"a formula of {counted(len(model.terms_), 'term')} in {_columns_read(model)}. {_shape(model.formula_)}"


def optimality(model: FormulaEstimator) -> str:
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
        which = "the majority class, " if is_majority else "the cheapest class, "
        return (
            f"No signal was found: no formula that {task} did clearly better on held-out rows than none. The model "
            f"always predicts {'' if model.formula_.rule.is_operating_point else which}{names[empty]}."
        )
    columns = _columns_read(model)
    if isinstance(link := model.formula_.link, Points):
        more = "more" if link.slope > 0 else "less"
        return (
            f"This card {task} by the points of {columns}. More points mean {more} risk, which is the probability of "
            f"{names[link.positive]}."
        )
    return f"This model {task} with {size_and_shape(model)}"


def decision_measures(model: object, performance: Performance) -> list[str]:
    """Those that say something of this model, which may be of any kind."""

    def is_set(*names: str) -> bool:
        return any(getattr(model, name, None) is not None for name in names)

    names = ["error", "cost"] if is_set("cost_matrix", "reject_cost") else ["error"]
    may_reject = is_set("reject_cost", "max_reject_rate", "max_error") or performance.reject_rate.value > 0
    return [*names, "reject_rate", "accepted_error"] if may_reject else names


def model_results(model: object, performance: Performance) -> list[tuple[str, str]]:
    """Rows of (what, value)."""
    names = decision_measures(model, performance)
    may_reject = "reject_rate" in names
    rows = [
        ("Error if every row is decided" if may_reject else "Error", with_interval("error", performance.error)),
        ("Error of the majority class", percent(performance.baseline_error)),
    ]
    if "cost" in names:
        cost = performance.cost
        rows.append(("Cost per row", f"{cost.value:.4g} (95% interval {cost.low:.4g} to {cost.high:.4g})"))
        if performance.baseline_cost is not None:
            rows.append(("Cost of the best single action", f"{performance.baseline_cost:.4g}"))
    if may_reject:
        accepted = performance.accepted_error
        rows.append(("Left undecided", with_interval("reject_rate", performance.reject_rate)))
        rows.append(
            ("Error among the decided", with_interval("error", accepted) if accepted.is_defined else "none is decided")
        )
    return rows


def held_out_rows(model: FormulaEstimator) -> str:
    return "held-out rows" if model.performance_.periods is None else "later rows"


def how_estimated(model: FormulaEstimator) -> str:
    is_in_time = model.performance_.periods is not None
    rows = "only on rows later than its own" if is_in_time else "on rows that it was not fitted on"
    return (
        f"For the estimates, the model was fitted again on parts of the training rows, and each fit was judged {rows}. "
        "They are corrected for the tuning."
    )


def subject(model: object) -> str:
    """Which class the measures speak of."""
    positive = positive_class(model)
    if positive is None:
        return "Measures of one class against the others are means over the classes."
    return f"The positive class is {positive}."


def breakdowns(model: object, performance: Performance, rows: str) -> list[tuple[str, Grid]]:
    """Tables by period and by subgroup, with their titles."""
    names, n_classes = decision_measures(model, performance), len(_classes(model))
    return [
        (f"By {kind} of {grid.header[0]}, on {rows}", grid)
        for kind, table in (("period", performance.periods), ("subgroup", performance.subgroups))
        for grid in breakdown_grids(table, names, n_classes)
    ]


def breakdown_legend(model: object) -> str:
    positive = positive_class(model)
    event = "the predicted class" if positive is None else positive
    return f"Stated is the mean probability of {event}, and observed is how often it was so."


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
    for measure in ("sensitivity", "specificity"):
        if (least := getattr(model, f"min_{measure}")) is not None:
            lines.append(
                f"The threshold was set on held-out rows for a {measure} of at least {100 * least:g}% on rows like "
                "them. That holds on average, and any one sample may fall short."
            )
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


def constraints(model: FormulaEstimator) -> list[str]:
    """What the user laid down about the columns."""
    lines, link, what = [], model.formula_.link, "prediction"
    if isinstance(link, Logit | Points):
        what = f"probability of {model.formula_.classes[link.positive]}"
    for direction, verb in ((1, "falls"), (-1, "rises")):
        names = [name for name, own in (model.monotone or {}).items() if own == direction]
        if names:
            lines.append(f"The {what} never {verb} with an increase in {_names(names, 'or')}.")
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


def column_readings(model: FormulaEstimator) -> list[dict[str, Any]]:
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


def grouped_readings(model: FormulaEstimator, most: int) -> list[tuple[str, str]]:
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
