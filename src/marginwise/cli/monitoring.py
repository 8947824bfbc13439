"""``monitor``: a saved model's new rows against its training rows."""

import json
import warnings
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from marginwise.cli.terminal import progress, show, warnings_as_notes, write_report
from marginwise.formula.drift import Monitor
from marginwise.readers.new_rows import WatchedRows, read_watched
from marginwise.readers.options import ReadOptions
from marginwise.readers.paths import from_each_file, table_paths
from marginwise.readers.schema import Schema
from marginwise.report.drift import Comparison, Findings
from marginwise.storage.files import ModelFile
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.output import check_outputs
from marginwise.tables.counts import WeightKind, are_counts, assumption_note, could_be_counts
from marginwise.tables.surprises import surprise_note, surprises

#: The measures need their rows at once. Beyond about this many probabilities, they get a random sample.
MOST_VALUES = 1_000_000


class _LabelledSample:
    """Each row draws a lot, and stays while that is below a limit, which is halved whenever too many stay."""

    def __init__(self) -> None:
        self.limit = 1.0
        self._rng = np.random.default_rng(0)
        self._pieces: list[tuple[np.ndarray, ...]] = []

    def add(self, truth: Ints, proba: Floats, rejected: Mask, weights: Floats) -> None:
        """A row whose ``truth`` is negative has no label."""
        lots = self._rng.random(truth.size)
        is_kept = (truth >= 0) & (lots < self.limit)
        if is_kept.any():
            self._pieces.append(tuple(part[is_kept] for part in (lots, truth, proba, rejected, weights)))
        while sum(piece[2].size for piece in self._pieces) > MOST_VALUES:
            self.limit /= 2
            self._pieces = [tuple(part[piece[0] < self.limit] for part in piece) for piece in self._pieces]

    def comparison(self, file: ModelFile, kind: WeightKind) -> Comparison | None:
        if not self._pieces:
            return None
        from marginwise.estimators.arguments import Arguments
        from marginwise.estimators.new_rows import measure, measurer_of
        from marginwise.metrics.predictions import Predictions
        from marginwise.report.classes import ClassSummary

        _, truth, proba, rejected, weights = map(np.concatenate, zip(*self._pieces, strict=True))
        model = file.model()
        if (truth == model.classes_.size).all() or not weights.any():
            raise ValueError(f"No row with a positive weight has a label among the classes {model.classes_.tolist()}.")
        if self.limit < 1:
            warnings.warn(f"The metrics are computed on a random sample of {truth.size:,} labelled rows.", stacklevel=1)
        rows = Predictions.under(model.formula_.rule, truth, proba, weights, rejected=rejected)
        arguments = Arguments(pd.DataFrame(index=range(truth.size)), truth, weights)
        found = measure(measurer_of(model.formula_), rows, arguments, kind)
        return Comparison(model.performance_, found, ClassSummary(model).measure_names)


def _monitor_of(file: ModelFile, path: str) -> Monitor:
    formula = file.formula()
    if formula is None or not file.has_estimates:
        raise ValueError(f"monitor needs an adaptive model or a scorecard, and {path} holds another kind of model.")
    return Monitor(formula, file.baseline())


def _are_counts(rows: WatchedRows, kind: WeightKind) -> bool:
    truth = np.zeros(len(rows.table)) if rows.truth is None else rows.truth
    return are_counts(pd.DataFrame(rows.table), truth, rows.weights, kind)


def run_monitor(
    model_path: str,
    path: str,
    reading: ReadOptions,
    target: str | None,
    weights: str | None,
    weight_kind: WeightKind,
    report: str | None,
    as_json: bool,
) -> None:
    check_outputs([report], [model_path, *table_paths(path)])
    if report == "-":
        raise ValueError("The report needs the name of a file, not -.")
    file = ModelFile(model_path)
    monitor = _monitor_of(file, model_path)
    formula, sample = monitor.formula, _LabelledSample()
    if target is not None and not formula.classes.size:
        raise ValueError(
            "For a regression or survival model, monitor checks only for drift. Use evaluate for its performance."
        )
    schema = file.source or Schema([])
    unseen: Counter[str] = Counter()
    kind, is_assumed = weight_kind, False

    def read(own: str) -> Iterator[WatchedRows]:
        return read_watched(own, reading, schema, formula.inputs, formula.classes, target, weights)

    with warnings_as_notes() as notes, progress():
        for rows in from_each_file(path, read):
            is_counted = _are_counts(rows, kind)
            if kind == "auto":  # The first piece speaks for the file.
                kind, is_assumed = "frequency" if is_counted else "sampling", could_be_counts(rows.weights)
            unseen.update(surprises(rows.table, formula.inputs))
            proba, decision = monitor.add(rows.table, rows.weights, are_counts=is_counted)
            if rows.truth is not None and proba is not None:
                sample.add(rows.truth, proba, decision.rejected, rows.weights)
        if is_assumed:
            warnings.warn(assumption_note(monitor.n_rows if kind == "frequency" else None), stacklevel=1)
        if unseen:
            warnings.warn(surprise_note(unseen), stacklevel=1)
        findings = Findings(monitor, sample.comparison(file, kind), notes)
    show(json.dumps(findings.data(), indent=2, allow_nan=False) if as_json else findings.text())
    if report:
        write_report(findings.html, report)
