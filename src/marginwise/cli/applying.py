"""``predict`` and ``evaluate``: a saved model on a new file."""

import csv
import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from marginwise.cli.terminal import progress, show, tell, warnings_as_notes
from marginwise.formula.model import Outcome
from marginwise.readers.cells import Field
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import Schema, read_labelled, read_pieces
from marginwise.report.reasons import main_reasons
from marginwise.storage.files import ModelFile
from marginwise.support.output import check_outputs, spreadsheet_text, writing
from marginwise.support.progress import report_progress
from marginwise.support.text import counted, printable
from marginwise.tables.frames import encode, surprise_note, surprises
from marginwise.tables.headers import feature_names

if TYPE_CHECKING:
    from marginwise.metrics.performance import Performance


class _Classifier:
    """A saved classifier. One with a formula is run from that alone, which spares importing scikit-learn."""

    def __init__(self, path: str) -> None:
        self.file = ModelFile(path)
        self.formula = self.file.formula()
        if self.formula is not None:
            self.classes = self.formula.classes
            fields = [Field(column.name, column.kind, "", column.levels) for column in self.formula.inputs]
        else:
            self._model = self.file.model()
            if not hasattr(self._model, "classes_"):
                raise ValueError(f"{path} holds a {type(self._model).__name__}, which is not a classifier.")
            self.classes = self._model.classes_
            fields = [Field(name, "number") for name in feature_names(self._model)]
        self.schema = self.file.source or Schema(fields)
        self.needed = [field.name for field in fields]
        #: The values of a kind that training never saw, over all rows so far.
        self.unseen: Counter[str] = Counter()

    def outcome(self, frame: pd.DataFrame) -> Outcome:
        if self.formula is not None:
            table = encode(frame, self.formula.inputs)
            self.unseen.update(surprises(table, self.formula.inputs))
            return self.formula.outcome_of(table)
        from marginwise.metrics import decisions_of

        model = self._model
        X = frame if hasattr(model, "feature_names_in_") else frame.to_numpy()
        return Outcome(model.predict_proba(X) if hasattr(model, "predict_proba") else None, decisions_of(model, X))


def _prediction_rows(model: _Classifier, pieces: Iterator[Any], explain: bool) -> Iterator[Any]:
    """The header, and then the rows of each piece."""
    as_cell = (lambda text: printable(spreadsheet_text(text))) if sys.stdout.isatty() else spreadsheet_text
    names = np.array([as_cell(str(name)) for name in model.classes], dtype=object)
    done = 0
    for frame, ids in pieces:
        proba, decision = model.outcome(frame)
        labels = pd.Index(model.classes).get_indexer(decision.label)
        columns = {"prediction": names[labels], "rejected": np.where(decision.rejected, "True", "False").tolist()}
        for name, values in zip(model.classes, [] if proba is None else proba.T, strict=False):
            columns[f"probability_{name}"] = [f"{value:.10g}" for value in values.tolist()]
        for rank, reasons in enumerate(
            main_reasons(model.formula, frame, labels) if explain and model.formula else [], 1
        ):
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
    model = _Classifier(model_path)
    if explain and not (model.formula and model.formula.has_probabilities):
        kind = type(model.file.model()).__name__
        raise ValueError(f"--explain needs an AdaptiveClassifier, and {model_path} holds a {kind}.")
    is_file = output not in (None, "-")
    if not is_file:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with warnings_as_notes(), progress() if is_file else nullcontext():
        with writing(output) if output and is_file else nullcontext(sys.stdout) as file:
            writer = csv.writer(file, lineterminator="\n")
            for rows in _prediction_rows(
                model, read_pieces(path, options, model.schema, model.needed, id_column), explain
            ):
                writer.writerows(rows)
        if model.unseen:
            warnings.warn(surprise_note(model.unseen), stacklevel=1)


def _performance(classifier: _Classifier, model: Any, X: pd.DataFrame, y: pd.Series) -> "Performance":
    from marginwise.decisions.costs import Costs
    from marginwise.decisions.rules import Rule
    from marginwise.metrics.performance import measure_performance

    if hasattr(model, "evaluate"):
        return model.evaluate(X, y)
    classes, decision = pd.Index(classifier.classes), classifier.outcome(X).decision
    costs = classifier.formula.rule.costs if classifier.formula else Costs.of(model, classifier.classes)
    truth = classes.get_indexer(y) % (classes.size + 1)
    certain = np.eye(classes.size)[classes.get_indexer(decision.label)]
    majority = int(np.bincount(truth).argmax())
    return measure_performance(truth, certain, decision.rejected, Rule(costs), majority, np.ones(truth.size))


def run_evaluate(model_path: str, path: str, options: ReadOptions, target: str | None, as_json: bool) -> None:
    from marginwise.report.summary import measures, model_results
    from marginwise.report.text import table_text

    classifier = _Classifier(model_path)
    model, target = classifier.file.model(), target or classifier.schema.target
    if target is None:
        raise ValueError(f"{model_path} does not record the name of its target. Give it with --target.")
    with warnings_as_notes(), progress():
        rows = read_labelled(path, options, classifier.schema, classifier.needed, classifier.classes, target)
        for note in rows.notes:
            tell(f"Note: {note}")
        performance = _performance(classifier, model, rows.X, rows.y)
    if as_json:
        show(json.dumps(measures(performance), indent=2, allow_nan=False))
    else:
        show(table_text(f"Measured on {counted(performance.n_rows, 'row')}", model_results(model, performance)))
