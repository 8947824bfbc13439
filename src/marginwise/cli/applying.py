"""``predict`` and ``evaluate``: a saved model on a new file."""

import csv
import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from marginwise.cli.terminal import announcing_compilation, progress, show, tell, warnings_as_notes
from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Decision, Rule
from marginwise.estimators.adaptive import AdaptiveClassifier
from marginwise.metrics.decisions import decisions_of
from marginwise.metrics.performance import Performance, measure_performance
from marginwise.readers.cells import Field
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import Schema, read_labelled, read_pieces
from marginwise.report.reasons import main_reasons
from marginwise.report.summary import file_schema, measures, model_results
from marginwise.report.text import table_text
from marginwise.storage.files import load
from marginwise.support.arrays import Floats
from marginwise.support.output import check_outputs, spreadsheet_text, writing
from marginwise.support.progress import report_progress
from marginwise.support.text import counted, printable
from marginwise.tables.frames import encode, surprise_note, surprises
from marginwise.tables.matrices import feature_names


def _load_classifier(path: str) -> tuple[Any, Schema, list[str]]:
    """The model, how to read a file for it, and the columns that it needs."""
    model = load(path)
    if not hasattr(model, "classes_"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is not a classifier.")
    if isinstance(model, AdaptiveClassifier):
        fields = [Field(column.name, column.kind, "", column.levels) for column in model._model.columns]
    else:
        fields = [Field(name, "number") for name in feature_names(model)]
    return model, file_schema(model) or Schema(fields), [field.name for field in fields]


def _outcome(model: Any, frame: pd.DataFrame, unseen: Counter[str]) -> tuple[Floats | None, Decision]:
    """Probabilities, if the model has them, and decisions. ``unseen`` counts over all pieces, for one note."""
    if isinstance(model, AdaptiveClassifier):
        table = encode(frame, model._model.columns)
        unseen.update(surprises(table, model._model.columns))
        return model._outcome(table)
    X = frame if hasattr(model, "feature_names_in_") else frame.to_numpy()
    return model.predict_proba(X) if hasattr(model, "predict_proba") else None, decisions_of(model, X)


def _prediction_rows(model: Any, pieces: Iterator[Any], explain: bool, unseen: Counter[str]) -> Iterator[Any]:
    """The header, and then the rows of each piece."""
    as_cell = (lambda text: printable(spreadsheet_text(text))) if sys.stdout.isatty() else spreadsheet_text
    names = np.array([as_cell(str(name)) for name in model.classes_], dtype=object)
    done = 0
    for frame, ids in pieces:
        proba, decision = _outcome(model, frame, unseen)
        labels = pd.Index(model.classes_).get_indexer(decision.label)
        columns = {"prediction": names[labels], "rejected": np.where(decision.rejected, "True", "False").tolist()}
        for name, values in zip(model.classes_, [] if proba is None else proba.T, strict=False):
            columns[f"probability_{name}"] = [f"{value:.10g}" for value in values.tolist()]
        for rank, reasons in enumerate(main_reasons(model, frame, labels) if explain else [], 1):
            columns[f"reason_{rank}"] = list(map(as_cell, reasons))
        if ids is not None:
            columns = {f"{ids.name} (id)" if ids.name in columns else ids.name: list(map(as_cell, ids)), **columns}
        if not done:
            yield [list(map(as_cell, columns))]
        yield zip(*columns.values(), strict=True)
        done += len(frame)
        report_progress(f"Predicted {done:,} rows")


def run_predict(
    model_path: str, path: str, options: ReadOptions, output: str | None, id_column: str | None, explain: bool
) -> None:
    check_outputs([output], [model_path, path])
    model, schema, needed = _load_classifier(model_path)
    if explain and not isinstance(model, AdaptiveClassifier):
        raise ValueError(f"--explain needs an AdaptiveClassifier, and {model_path} holds a {type(model).__name__}.")
    unseen: Counter[str] = Counter()
    is_file = output not in (None, "-")
    if not is_file:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with warnings_as_notes(), progress() if is_file else announcing_compilation():
        with writing(output) if output and is_file else nullcontext(sys.stdout) as file:
            writer = csv.writer(file, lineterminator="\n")
            for rows in _prediction_rows(model, read_pieces(path, options, schema, needed, id_column), explain, unseen):
                writer.writerows(rows)
        if unseen:
            warnings.warn(surprise_note(unseen), stacklevel=1)


def _performance(model: Any, X: pd.DataFrame, y: Any) -> Performance:
    if isinstance(model, AdaptiveClassifier):
        return model.evaluate(X, y)
    classes, decision = pd.Index(model.classes_), _outcome(model, X, Counter())[1]
    costs = Costs.of(model, model.classes_)
    truth = classes.get_indexer(y) % (classes.size + 1)
    certain = np.eye(classes.size)[classes.get_indexer(decision.label)]
    majority = int(np.bincount(truth).argmax())
    return measure_performance(truth, certain, decision.rejected, Rule(costs), majority, np.ones(truth.size))


def run_evaluate(model_path: str, path: str, options: ReadOptions, target: str | None, as_json: bool) -> None:
    model, schema, needed = _load_classifier(model_path)
    target = target or schema.target
    if target is None:
        raise ValueError(f"{model_path} does not record the name of its target. Give it with --target.")
    with warnings_as_notes(), progress():
        rows = read_labelled(path, options, schema, needed, model.classes_, target)
        for note in rows.notes:
            tell(f"Note: {note}")
        performance = _performance(model, rows.X, rows.y)
    if as_json:
        show(json.dumps(measures(performance), indent=2, allow_nan=False))
    else:
        show(table_text(f"Measured on {counted(performance.n_rows, 'row')}", model_results(model, performance)))
