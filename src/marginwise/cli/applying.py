"""``predict`` and ``evaluate``: a saved model on a new file."""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from marginwise.cli.csv_output import csv_lines, text_cells
from marginwise.cli.names import class_place
from marginwise.cli.terminal import notify, progress, show, warnings_as_notes
from marginwise.formula import Formula, Hazards
from marginwise.formula.encoded import Outcome
from marginwise.formula.links import risk_title
from marginwise.readers.labelled import Labelled, read_labelled
from marginwise.readers.new_rows import NewRows, read_pieces
from marginwise.readers.options import ReadOptions
from marginwise.readers.paths import from_each_file, table_paths
from marginwise.readers.roles import RoleNames, require_amounts
from marginwise.readers.schema import Field, Schema
from marginwise.report.reasons import main_reasons, reference_note, unusual_notes
from marginwise.storage.files import ModelFile
from marginwise.support.arrays import Floats, Ints
from marginwise.support.checks import sample_weights
from marginwise.support.output import check_outputs, writing
from marginwise.support.text import counted
from marginwise.tables.columns import Column
from marginwise.tables.counts import assumption_note, could_be_counts
from marginwise.tables.frames import encode
from marginwise.tables.headers import feature_names
from marginwise.tables.spellings import as_text
from marginwise.tables.surprises import surprise_note, surprises


class _SavedModel:
    """A saved classifier or regressor. A formula is run alone, which spares importing scikit-learn."""

    def __init__(self, path: str) -> None:
        self.file = ModelFile(path)
        self.formula = self.file.formula()
        if self.formula is not None:
            self.classes = self.formula.classes
            self.inputs = list(self.formula.inputs)
        else:
            self._model = self.file.model()
            if not hasattr(self._model, "classes_"):
                raise ValueError(f"{path} holds a {type(self._model).__name__}, which is not a classifier.")
            self.classes = self._model.classes_
            self.inputs = [Column(name, "number") for name in feature_names(self._model)]
        self.schema = self.file.source or Schema([Field(column.name) for column in self.inputs])
        #: The values of a kind that training never saw, over all rows so far.
        self.unseen: Counter[str] = Counter()
        #: The place of the class that reasons are given for. With None that is each row's prediction.
        self.adverse = None if self.formula is None else self.formula.adverse

    def outcome(self, table: Floats) -> Outcome:
        if self.formula is not None:
            self.unseen.update(surprises(table, self.formula.inputs))
            return self.formula.outcome_of(table)
        from marginwise.metrics import decisions_of

        model = self._model
        X = pd.DataFrame(table, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else table
        return Outcome(model.predict_proba(X) if hasattr(model, "predict_proba") else None, decisions_of(model, X))


_Columns = dict[str, Sequence[str] | Sequence[float]]


def _class_columns(model: _SavedModel, rows: NewRows, file: TextIO) -> tuple[_Columns, Ints]:
    """And each row's place among the classes."""
    proba, decision = model.outcome(rows.table)
    labels = pd.Index(model.classes).get_indexer(pd.Index(decision.label))
    names = np.array(text_cells([str(name) for name in model.classes], is_terminal=file.isatty()), dtype=object)
    columns: _Columns = {
        "prediction": names[labels].tolist(),
        "rejected": np.array(["False", "True"], dtype=object)[decision.rejected.astype(np.intp)].tolist(),
    }
    if proba is not None:
        for at in model.formula.class_order if model.formula else range(model.classes.size):
            columns[f"probability_{model.classes[at]}"] = proba[:, at].tolist()
    return columns, labels


class _Asked(NamedTuple):
    """What ``predict`` is to write beside each prediction."""

    coverage: float | None
    exposure: str | None
    times: list[float] | None


def _number_columns(model: _SavedModel, rows: NewRows, asked: _Asked, exposures: Floats | None) -> _Columns:
    """With all their digits, since a number may be large and vary little."""
    assert model.formula is not None
    link, predictions = model.formula.link, model.outcome(rows.table).decision.label
    values = {"prediction": predictions}
    if exposures is not None:
        values = {"prediction": predictions * exposures, "rate": predictions}
    if asked.coverage is not None:
        values["lower"], values["upper"] = model.formula.intervals_around(values["prediction"], asked.coverage).T
    if isinstance(link, Hazards):
        times = asked.times or [link.horizon]
        values.update(zip(map(risk_title, times), link.risks(predictions, times).T, strict=True))
    return {name: [f"{value:.15g}" for value in own.tolist()] for name, own in values.items()}


def _write_predictions(
    model: _SavedModel, rows: NewRows, file: TextIO, asked: _Asked, *, explain: bool, with_header: bool
) -> None:
    """After the model's inputs, the ``rows`` have any exposure."""
    exposures = None
    if asked.exposure is not None:
        exposures = rows.table[:, -1]
        require_amounts(exposures, rows.cells[-1], "exposure")
        rows = rows._replace(table=rows.table[:, :-1], cells=rows.cells[:-1])
    fields = partial(text_cells, is_terminal=file.isatty())
    if model.classes.size:
        columns, labels = _class_columns(model, rows, file)
    else:
        columns, labels = _number_columns(model, rows, asked, exposures), np.zeros(len(rows.table), dtype=np.int64)
    if model.formula and model.formula.is_card:
        columns["points"] = model.formula.scores_of(rows.table)[0].astype(np.int64).astype(str).tolist()
    if explain and model.formula:
        for rank, reasons in enumerate(main_reasons(model.formula, rows.table, labels, model.adverse), 1):
            columns[f"reason_{rank}"] = fields(reasons)
    columns["note"] = (
        fields(unusual_notes(model.formula, rows.table, rows.cells)) if model.formula else [""] * labels.size
    )
    if rows.ids is not None:
        ids = np.array([*fields(list(map(as_text, rows.ids.distinct.tolist()))), ""], dtype=object)[rows.ids.codes]
        columns = {f"{rows.ids.name} (id)" if rows.ids.name in columns else rows.ids.name: ids.tolist(), **columns}
    if with_header:
        file.write(",".join(fields(list(columns))) + "\n")
    file.write(csv_lines(list(columns.values())))


def _check_request(model: _SavedModel, asked: _Asked) -> None:
    if model.formula is None:
        if asked.exposure is not None or asked.times is not None:
            raise ValueError("--exposure is for a model of a rate, and --horizon for a survival model.")
        return
    model.formula.check_request(**asked._asdict())
    if model.formula.exposure and asked.exposure is None:
        notify(f"Each prediction is a rate per unit of {model.formula.exposure!r}. For totals, use --exposure COLUMN.")


def run_predict(
    model_path: str,
    path: str,
    reading: ReadOptions,
    output: str | None,
    id_column: str | None,
    explain: bool,
    against: str | None,
    coverage: float | None,
    exposure: str | None,
    horizons: Sequence[float],
) -> None:
    check_outputs([output], [model_path, *table_paths(path)])
    explain = explain or against is not None
    model = _SavedModel(model_path)
    if coverage is not None and model.classes.size:
        raise ValueError(f"--coverage needs a regression model, but the model in {model_path} predicts classes.")
    asked, inputs = _Asked(coverage, exposure, list(horizons) or None), model.inputs
    _check_request(model, asked)
    if exposure is not None:
        inputs = [*inputs, Column(exposure, "number")]
    if against is not None and not model.classes.size:
        raise ValueError(f"--against names a class, but {model_path} holds a regression model.")
    if explain and (model.formula is None or model.formula.is_bare_margin):
        kind = type(model.file.model()).__name__
        raise ValueError(f"--explain needs an adaptive model or a scorecard, and {model_path} holds a {kind}.")
    if against is not None:
        model.adverse = class_place("--against", against, model.classes)
    if explain and model.formula:
        notify(reference_note(model.formula, model.adverse))
    is_file = output not in (None, "-")
    if not is_file:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # A progress bar would get in the way of predictions on the same terminal.
    with warnings_as_notes(), progress() if is_file or not sys.stdout.isatty() else nullcontext():
        with writing(output) if output and is_file else nullcontext(sys.stdout) as file:
            pieces = from_each_file(path, lambda own: read_pieces(own, reading, model.schema, inputs, id_column))
            for at, rows in enumerate(pieces):
                _write_predictions(model, rows, file, asked, explain=explain, with_header=at == 0)
        if model.unseen:
            warnings.warn(surprise_note(model.unseen), stacklevel=1)


def _performance(saved: _SavedModel, model: object, rows: Labelled, options: dict[str, float]) -> Any:
    from marginwise.cli.partitions import evaluation_arguments
    from marginwise.cli.target_checks import refuse_bad_rows
    from marginwise.decisions.costs import Costs
    from marginwise.estimators import new_rows
    from marginwise.estimators.arguments import Arguments
    from marginwise.metrics.measuring import Measurer
    from marginwise.metrics.predictions import Predictions

    if hasattr(model, "evaluate"):
        return model.evaluate(**evaluation_arguments(rows, partial(refuse_bad_rows, model)), **options)
    if not saved.classes.size:
        raise ValueError("evaluate needs the whole saved model, and not its formula alone.")
    classes, formula, facts = saved.classes, saved.formula, rows.facts
    proba, decision = saved.outcome(encode(rows.X, saved.inputs))
    truth = new_rows.class_places(rows.y, classes, len(rows.y))
    labels = new_rows.class_places(decision.label, classes, truth.size)
    measurer = Measurer(
        classes,
        formula.rule.stated_costs if formula else Costs.of(model, classes),
        positive=new_rows.positive_place(formula),
        has_probabilities=proba is not None,
    )
    if proba is None:
        proba = np.eye(classes.size)[labels]
    doubt, weights = 1 - proba[np.arange(labels.size), labels], sample_weights(facts.sample_weight, truth.size)
    predictions = Predictions(truth, proba, labels, decision.rejected, doubt, weights)
    arguments = Arguments(rows.X, truth, weights, facts.groups, facts.time, facts.by)
    return new_rows.measure(measurer, predictions, arguments, facts.weight_kind)


def _measured(saved: _SavedModel, model: object, rows: Labelled, options: dict[str, float], *, as_json: bool) -> str:
    from marginwise.report.measures import measures
    from marginwise.report.text import performance_text, summary_of

    performance = _performance(saved, model, rows, options)
    if as_json:
        return json.dumps(measures(performance), indent=2, allow_nan=False)
    title = f"Measured on {counted(performance.n_rows, 'row')}"
    return performance_text(summary_of(model), performance, title, "these rows")


def with_settled_weights(rows: Labelled) -> Labelled:
    """With a note of what is assumed of whole-number weights."""
    weights = rows.facts.sample_weight
    if rows.facts.weight_kind != "auto" or weights is None or not could_be_counts(weights):
        return rows
    counts = rows.counts() if rows.blocks is None else None
    warnings.warn(assumption_note(None if counts is None else counts.sum()), stacklevel=1)
    return rows.with_weight_kind("sampling" if counts is None else "frequency")


def with_parts_of_target(formula: Formula | None, roles: RoleNames, horizon: float | None) -> RoleNames:
    """An exposure or a duration that is not named has the name that it had in training."""
    duration = formula.link.duration if formula and isinstance(formula.link, Hazards) else None
    exposure = formula.exposure if formula else None
    if duration is None and (roles.duration or horizon is not None):
        raise ValueError("--duration and --horizon are for a survival model.")
    if exposure is None and roles.exposure:
        raise ValueError("This model was fitted without an exposure, so it does not accept one.")
    return roles._replace(exposure=roles.exposure or exposure, duration=roles.duration or duration)


def run_evaluate(
    model_path: str,
    path: str,
    reading: ReadOptions,
    target: str | None,
    as_json: bool,
    horizon: float | None,
    scheduler: str | None,
    **roles: Any,
) -> None:
    from marginwise.cli.cluster import on_cluster
    from marginwise.cli.partitions import temporary_room

    saved = _SavedModel(model_path)
    model, target = saved.file.model(), target or saved.schema.target
    if target is None:
        raise ValueError(f"{model_path} does not record the name of its target. Give it with --target.")
    of_rows = with_parts_of_target(saved.formula, RoleNames(**roles), horizon)
    options = {} if horizon is None else {"horizon": horizon}
    with warnings_as_notes(), on_cluster(scheduler), progress(), temporary_room() as room:
        own_room = room if hasattr(model, "evaluate") else None
        rows = read_labelled(
            path, reading, saved.schema, saved.inputs, saved.classes, target, roles=of_rows, room=own_room
        )
        for note in rows.notes:
            notify(f"Note: {note}")
        account = _measured(saved, model, with_settled_weights(rows), options, as_json=as_json)
    show(account)
