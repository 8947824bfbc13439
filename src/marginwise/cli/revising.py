"""``revise``: a saved model, changed on the rows of a file."""

import csv
import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from marginwise.cli import names
from marginwise.cli.applying import with_parts_of_target, with_settled_weights
from marginwise.cli.target_checks import refuse_bad_rows
from marginwise.cli.terminal import announcing_compilation, notify, progress, show, warnings_as_notes, write_report
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.estimators.revising import model_at_rate
from marginwise.formula.revisions import Revision
from marginwise.readers.labelled import read_labelled
from marginwise.readers.new_rows import read_watched
from marginwise.readers.options import ReadOptions
from marginwise.readers.paths import table_paths
from marginwise.readers.roles import RoleNames
from marginwise.readers.schema import Field, Schema
from marginwise.report import Report
from marginwise.report.grid import paragraph
from marginwise.report.text import model_text, summary_of
from marginwise.storage.files import ModelFile, save
from marginwise.support.output import check_outputs
from marginwise.tables.columns import Column
from marginwise.tables.exposures import read_exposures


def _number(option: str, typed: str) -> float:
    try:
        return float(typed)
    except ValueError:
        raise ValueError(f"{option} needs a number, and has {typed!r}.") from None


def _merges(given: Sequence[str]) -> dict[str, list[list[str]]]:
    """Each time that the option is given is a list of its own."""
    merges: dict[str, list[list[str]]] = {}
    for text in given:
        (column,) = names.lists_by_column("--merge", [text])
        (levels,) = csv.reader([text.partition("=")[2]], skipinitialspace=True)
        merges.setdefault(column, []).append([level.strip() for level in levels])
    return merges


def _fixes(given: Sequence[str]) -> dict[str, list[float] | float]:
    """A term's name may have an equals sign too. With a score for each class it takes a list."""
    fixes: dict[str, list[float] | float] = {}
    for text in given:
        term, _, typed = text.rpartition("=")
        if not term.strip():
            raise ValueError(f"--fix takes a term and its coefficient, as in 'records = yes=1.2'; got {text!r}.")
        values = [_number(f"--fix {term.strip()}", one) for one in typed.split(",")]
        fixes[term.strip()] = values if len(values) > 1 else values[0]
    return fixes


def _rate(given: Sequence[str]) -> float | dict[str, float] | None:
    parts = [text.rpartition("=") for text in given]
    if len(parts) == 1 and not parts[0][1]:
        return _number("--rate", given[0])
    if not all(name for name, _, _ in parts):
        raise ValueError("--rate takes one number, or is repeated as CLASS=SHARE for each class.")
    return {name.strip(): _number("--rate", share) for name, _, share in parts} or None


def _at_rate(model: Any, path: str, reading: ReadOptions, schema: Schema, roles: RoleNames, rate: object) -> Any:
    """From a file that need not have the target."""
    inputs = list(model.formula_.inputs)
    columns = [*inputs, *([Column(roles.exposure, "number")] if roles.exposure else [])]
    pieces = list(read_watched(path, reading, schema, columns, np.empty(0), None, roles.weights))
    table, weights = np.concatenate([own.table for own in pieces]), np.concatenate([own.weights for own in pieces])
    exposures = read_exposures(table[:, -1] if roles.exposure else None, table, len(table))
    return model_at_rate(model, table[:, : len(inputs)], weights, exposures, roles.weight_kind, rate)


def _entry_text(revision: Revision) -> str:
    sentences = [*revision.changes, *revision.consequences, *revision.notes]
    return "\n".join(["This revision:", *(paragraph(sentence, "  ") for sentence in sentences)])


def run_revise(
    model_path: str,
    path: str,
    reading: ReadOptions,
    output: str,
    report: str | None,
    as_json: bool,
    target: str | None,
    drop: Sequence[str],
    knots: Sequence[str],
    merge: Sequence[str],
    fix: Sequence[str],
    refit: bool,
    recalibrate: bool,
    slope: bool,
    rate: Sequence[str],
    **roles: Any,
) -> None:
    cuts = {name: list(map(names.number_or_text, own)) for name, own in names.lists_by_column("--knots", knots).items()}
    edits: dict[str, Any] = {
        "drop": list(drop),
        "knots": cuts,
        "merge": _merges(merge),
        "fix": _fixes(fix),
        "refit": refit,
    }
    given_rate = _rate(rate)
    if given_rate is not None and slope:
        raise ValueError("--rate does not determine the slope, so it cannot be combined with --slope.")
    if "-" in (output, report):
        raise ValueError("The model and the report need the name of a file, not -.")
    check_outputs([output, report], [*table_paths(path), reading.labels])
    check_outputs([report], [model_path])
    file = ModelFile(model_path)
    model = file.model()
    if not isinstance(model, FormulaEstimator):
        raise ValueError(
            f"revise needs an adaptive model or a scorecard, and {model_path} holds another kind of model."
        )
    formula, n_before = model.formula_, len(model.revisions_)
    schema = file.source or Schema([Field(name) for name in formula.input_names])
    of_rows = with_parts_of_target(formula, RoleNames(**roles), None)

    with warnings_as_notes() as notes, announcing_compilation(), progress():
        if given_rate is not None and not any(edits.values()):
            model = _at_rate(model, path, reading, schema, of_rows, given_rate)
        else:
            if not (target := target or schema.target):
                raise ValueError(f"{model_path} does not record the name of its target. Give it with --target.")
            rows = read_labelled(path, reading, schema, formula.inputs, formula.classes, target, roles=of_rows)
            for note in rows.notes:
                warnings.warn(note, stacklevel=1)
            refuse_bad_rows(model, rows)
            arguments = with_settled_weights(rows).arguments()
            if any(edits.values()) or not (recalibrate or slope):
                model = model.revise(**arguments, **edits)
            if given_rate is not None:
                del arguments["y"]
                model = model.recalibrate(**arguments, rate=given_rate)
            elif recalibrate or slope:
                model = model.recalibrate(**arguments, slope=slope)
        save(model, output)
        notify(f"Wrote the model to {output}.")
    if as_json:
        show(json.dumps(summary_of(model).data(None, notes), indent=2, allow_nan=False))
    else:
        show("\n\n".join([model_text(model), *map(_entry_text, model.revisions_[n_before:])]))
    if report:
        write_report(Report(model, notes=[*of_rows.descriptions(), *notes]).html, report)
