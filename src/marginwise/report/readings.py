"""How the training file and each of its columns were read."""

from typing import Any

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.readers.schema import Field, Schema
from marginwise.storage.sources import source_of
from marginwise.tables.columns import SECONDS_PER_UNIT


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
        groups.setdefault(how, []).append(column["name"] + (f" ({column['gaps']:,} missing)" if column["gaps"] else ""))
    return [
        (", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else ""), how)
        for how, names in groups.items()
    ]


def file_description(schema: Schema) -> str:
    styles = {"comma": "decimal commas", "dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
    used = dict.fromkeys(styles[style] for style in schema.conventions.values() if style in styles)
    return schema.description + (f", with {' and '.join(used)}" if used else "")
