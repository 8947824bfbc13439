"""``fit`` and ``demo``."""

import json
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import is_classifier

from marginwise.cli.cluster import on_cluster
from marginwise.cli.models import Model, ModelOptions
from marginwise.cli.names import class_place, put_in_order
from marginwise.cli.partitions import checked_blocks, evaluation_arguments, temporary_room, with_counts_of
from marginwise.cli.target_checks import as_ordered, refuse_bad_rows, refuse_follow_up, refuse_negative_target
from marginwise.cli.terminal import announcing_compilation, notify, progress, show, warnings_as_notes, write_report
from marginwise.estimators.adaptive import AdaptiveClassifier
from marginwise.estimators.formula_estimator import refuse_in_partitions
from marginwise.estimators.partitioned import FirstLook
from marginwise.readers.labelled import Labelled, read_labelled
from marginwise.readers.options import ReadOptions
from marginwise.readers.paths import is_several, table_paths
from marginwise.readers.roles import RoleNames
from marginwise.readers.schema import Schema
from marginwise.readers.tables import read_cost_matrix, read_training
from marginwise.report import Report
from marginwise.report.text import model_text, summary_of
from marginwise.storage.files import save
from marginwise.storage.sources import set_source
from marginwise.support.output import check_outputs
from marginwise.support.text import counted
from marginwise.tables.counts import could_be_counts


class Files(NamedTuple):
    train: str
    test: str | None
    costs: str | None
    model: str | None
    report: str | None


class Roles(NamedTuple):
    """What the options say of particular classes, columns and rows."""

    classes: str | None
    drop: Sequence[str]
    categorical: Sequence[str]
    of_rows: RoleNames
    positive: str | None
    orders: dict[str, list[str]]


def _account(model: Model, test: Any, notes: list[str], n_rows: int, *, as_json: bool) -> str:
    """``test`` is what the model's ``evaluate`` gave, if anything."""
    if as_json:
        return json.dumps(summary_of(model).data(test, notes), indent=2, allow_nan=False)
    return f"Trained on {counted(n_rows, 'row')}. {model_text(model, test)}"


def _may_split(model: Model, path: str, roles: RoleNames) -> bool:
    """One file is read whole for the options that need that."""
    try:
        refuse_in_partitions(model, roles.weight_kind)
    except ValueError:
        if is_several(path):
            raise
        return False
    return True


def _refuse_bad_training_rows(model: Model, rows: Labelled) -> None:
    if getattr(model, "link", None) == "log":
        refuse_negative_target(rows)
    refuse_bad_rows(model, rows)


def _fit_in_partitions(model: Model, digest: Labelled, schema: Schema, extras: dict[str, Any]) -> Schema:
    look = FirstLook.at(checked_blocks(digest, partial(_refuse_bad_training_rows, model)))
    if n_left_out := digest.n_all_rows - look.census.n_rows:
        warnings.warn(
            f"Rows with no target, in other classes or with zero weight, left out: {n_left_out:,}.", stacklevel=1
        )
    model.fit(cast(Any, look), cast(Any, None), weight_kind=digest.facts.weight_kind, **extras)
    return with_counts_of(look, schema)


def run_fit(
    asked: ModelOptions,
    files: Files,
    options: ReadOptions,
    target: str,
    roles: Roles,
    scheduler: str | None,
    *,
    as_json: bool,
    yardstick: bool,
    intervals: bool,
) -> None:
    kind = asked.target_kind()
    # Options that clash are refused before the file is read.
    may_split = _may_split(asked.model("number" if kind == "number" else "classes"), files.train, roles.of_rows)
    tables = [own for path in (files.train, files.test) if path for own in table_paths(path)]
    check_outputs([files.model, files.report], [*tables, files.costs, options.labels])
    if "-" in (files.model, files.report):
        raise ValueError("The model and the report need the name of a file, not -.")
    with (
        warnings_as_notes() as notes,
        on_cluster(scheduler),
        announcing_compilation(),
        progress(),
        ExitStack() as stack,
    ):
        room, test_room = (stack.enter_context(temporary_room(asked.given.get("n_jobs"))) for _ in range(2))
        train, schema = read_training(
            files.train,
            options,
            target,
            classes=roles.classes,
            drop=roles.drop,
            categorical=[*roles.categorical, *roles.orders],
            roles=roles.of_rows,
            room=room if may_split and not intervals else None,
            kind=kind,
        )
        is_number = train.y.dtype.kind == "f"
        model = asked.model("number" if is_number else "classes")
        _refuse_bad_training_rows(model, train)
        has_classes = is_classifier(model)
        if has_classes:
            refuse_follow_up(train, [*asked.given.get("allow", ()), *asked.given.get("keep", ())])
        classes, test = np.unique(train.y) if has_classes else np.empty(0), None
        if roles.positive is not None and has_classes:
            model.set_params(pos_label=classes.tolist()[class_place("--positive", roles.positive, classes)])
        if files.costs:
            model.set_params(cost_matrix=read_cost_matrix(files.costs, options, classes))
        if files.test:  # Read it first, so that a fault in it does not waste the fit.
            test = read_labelled(
                files.test,
                options,
                schema,
                train.columns,
                classes,
                str(train.y.name),
                roles=roles.of_rows,
                may_lack_columns=True,
                room=test_room,
            )
            refuse_bad_rows(model, test)
        for note in train.notes + (test.notes if test else []):
            warnings.warn(note, stacklevel=1)
        if test and test.X.equals(train.X):
            raise ValueError("The test rows are the training rows, so their error would be optimistic. Omit --test.")
        for name, levels in roles.orders.items():
            if name == train.y.name:
                train = train._replace(y=as_ordered(train.y, levels))
            else:
                put_in_order(train.X, name, levels)
        extras: dict[str, Any] = {"yardstick": True} if yardstick else {}
        if train.blocks is None:
            model.fit(**train.arguments(), **extras)
        else:
            schema = _fit_in_partitions(model, train, schema, extras)
        if intervals:
            of_fit = {name: own for name, own in train.arguments().items() if name not in ("time", "by")}
            model = model.with_intervals(**of_fit)
        formula = model.formula_
        set_source(formula, schema.for_inputs(formula.inputs))
        if files.model:  # Before anything else can fail.
            save(model, files.model)
            notify(f"Wrote the model to {files.model}.")
        counts = train.counts() if train.blocks is None else None
        n_rows = len(train.y) if train.blocks is None else int(model.n_samples_ or 0)
        of_rows = roles.of_rows._replace(weight_kind="sampling" if counts is None else "frequency")
        if test and test.facts.sample_weight is not None and could_be_counts(test.facts.sample_weight):
            test = test.with_weight_kind(of_rows.weight_kind)  # The column means the same in both files.
        measured = test and model.evaluate(**evaluation_arguments(test, partial(refuse_bad_rows, model)))
    # A column that was misread is seldom chosen. So the summary, which is not kept, gives the kind of every column.
    set_source(formula, schema.with_levels_of(formula.inputs))
    show(_account(model, measured, notes, n_rows if counts is None else int(counts.sum()), as_json=as_json))
    set_source(formula, schema.for_inputs(formula.inputs))
    if files.report:
        report = Report(model, notes=[*of_rows.descriptions(), *notes])
        report.test = measured
        write_report(report.html, files.report)


def run_demo(report: str | None) -> None:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    check_outputs([report], [])
    data = load_breast_cancer(as_frame=True)
    labels = data.target_names[data.target]
    X, X_test, y, y_test = train_test_split(data.data, labels, test_size=0.3, stratify=labels, random_state=0)
    show(
        f"Breast cancer biopsies (Wolberg, Street and Mangasarian), as bundled with scikit-learn: {len(y)} for\n"
        f"training and {len(y_test)} for testing. The model may use at most three measurements, and may leave a\n"
        "case undecided, for a second opinion, at a fifth of the cost of an error.\n"
    )
    with warnings_as_notes(), announcing_compilation(), progress():
        model = AdaptiveClassifier(max_features=3, reject_cost=0.2).fit(X, y)
        page = Report(model, X_test, y_test)
        if report:
            page.save(report)
    show(model_text(model, page.test, is_brief=True))
    show("\nNext, with your own table:  marginwise fit data.csv --target COLUMN -o model.json --report report.html")
