"""``fit`` and ``demo``."""

import json
import warnings
from typing import Any, NamedTuple

import numpy as np

from marginwise.cli.cluster import on_cluster
from marginwise.cli.terminal import announcing_compilation, progress, show, tell, warnings_as_notes
from marginwise.estimators.adaptive import AdaptiveClassifier
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_cost_matrix, read_labelled, read_training
from marginwise.report import Report
from marginwise.report.summary import summary
from marginwise.report.text import model_text
from marginwise.storage.files import save
from marginwise.storage.sources import set_source
from marginwise.support.output import check_outputs
from marginwise.support.text import counted


class Files(NamedTuple):
    train: str
    test: str | None
    costs: str | None
    model: str | None
    report: str | None


def run_fit(
    model: AdaptiveClassifier,
    files: Files,
    options: ReadOptions,
    target: str,
    roles: dict[str, Any],
    scheduler: str | None,
    as_json: bool,
) -> None:
    check_outputs([files.model, files.report], [files.train, files.test, files.costs, options.labels])
    if "-" in (files.model, files.report):
        raise ValueError("The model and the report need the name of a file, not -.")
    with warnings_as_notes() as notes, on_cluster(scheduler), announcing_compilation(), progress():
        train, schema = read_training(files.train, options, target, **roles)
        classes, test = np.unique(train.y), None
        if files.costs:
            model.set_params(cost_matrix=read_cost_matrix(files.costs, options, classes))
        if files.test:  # Read it first, so that a fault in it does not waste the fit.
            test = read_labelled(files.test, options, schema, None, classes, train.y.name)
        for note in train.notes + (test.notes if test else []):
            warnings.warn(note, stacklevel=1)
        if test and test.X.equals(train.X):
            raise ValueError("The test rows are the training rows, so their error would flatter. Leave --test out.")
        model.fit(train.X, train.y, groups=train.groups)
        set_source(model.formula_, schema.for_columns(model.selected_features_))
        report = Report(model, test and test.X, test and test.y, notes=notes)
        if files.report:
            report.save(files.report)
        if files.model:
            save(model, files.model)
    if as_json:
        show(json.dumps(summary(model, report.test, notes), indent=2, allow_nan=False))
    else:
        show(f"Trained on {counted(len(train.y), 'row')}. {model_text(model, report.test)}")
    for what, path in (("model", files.model), ("report", files.report)):
        if path:
            tell(f"Wrote the {what} to {path}.")


def run_demo(report_path: str | None) -> None:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    check_outputs([report_path], [])
    data = load_breast_cancer(as_frame=True)
    labels = data.target_names[data.target]
    X, X_test, y, y_test = train_test_split(data.data, labels, test_size=0.3, stratify=labels, random_state=0)
    show(
        f"Breast cancer biopsies (Wolberg, Street and Mangasarian), as bundled with scikit-learn: {len(y)} to\n"
        f"learn from and {len(y_test)} to test on. We ask for three measurements at most, and put the cost of a\n"
        "second opinion at a fifth of a mistake.\n"
    )
    with warnings_as_notes(), announcing_compilation(), progress():
        model = AdaptiveClassifier(max_features=3, reject_cost=0.2).fit(X, y)
        report = Report(model, X_test, y_test)
        if report_path:
            report.save(report_path)
    show(model_text(model, report.test))
    show("\nNext, with your own table:  marginwise fit data.csv --target COLUMN -o model.json --report report.html")
