"""Files that the first release wrote give the answers that it gave, also after they are saved again."""

import csv
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.base import clone

from marginwise import load, save
from marginwise.cli.app import app
from marginwise.report import Report
from tests.formula_reader import assert_text_is_the_model
from tests.saved_models import DATA

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")

#: What the first release printed, and what is printed now.
REWORDED = {
    " gaps)": " missing)",
    "a review, at": "a review, at a cost of",
    "95% interval": "95% CI",
    "among the decided": "on decided rows",
}
FOLDER = DATA / "format_1"
EXPECTED = json.loads((FOLDER / "expected_adaptive.json").read_text())
ROWS = pd.read_csv(DATA / "awkward_loans.csv", parse_dates=["opened"])
TRUTH = ROWS.pop("status")


@pytest.fixture(params=["as written", "saved again"])
def path_of(request, tmp_path):
    def path(name):
        if request.param == "as written":
            return FOLDER / f"{name}.json"
        save(load(FOLDER / f"{name}.json"), tmp_path / "again.json")
        return tmp_path / "again.json"

    return path


def assert_same(found, expected):
    if isinstance(found, pd.DataFrame):
        labels = {"index": list(map(str, found.index)), "columns": list(map(str, found.columns))}
        found = {**labels, "values": found.astype(object).to_numpy().tolist()}
    if isinstance(expected, dict):
        assert set(expected) <= set(found)
        for key, value in expected.items():
            assert_same(found[key], value)
    elif isinstance(expected, list):
        for own, value in zip(found, expected, strict=True):
            assert_same(own, value)
    elif isinstance(expected, float):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    else:
        assert (str(found) if isinstance(expected, str) else found) == expected


@pytest.mark.parametrize("name", EXPECTED)
def test_an_adaptive_classifier_opens_whole(name, path_of):
    model = load(path_of(name))
    decision = model.decide(ROWS)
    found = {
        **decision._asdict(),
        "proba": model.predict_proba(ROWS),
        "decision_function": model.decision_function(ROWS),
        "scores": model.scores(ROWS),
        "explain": model.explain(ROWS[:8], centered=True),
        "effects": {column: model.effects(column) for column in model.selected_features_},
        "terms": model.terms_.drop(columns="rows"),  # Format 1 did not count them.
        "stability": model.stability_.to_dict(),
        "performance": asdict(model.performance_),
        "evaluate": asdict(model.evaluate(ROWS, TRUTH)),
        "certificate": model.certificate_ and asdict(model.certificate_),
        "chosen": [model.dictionary_, model.multiclass_, model.route_, model.alpha_, model.gap_],
        "cv_results_shape": model.cv_results_.shape,
        "coef_path_columns": model.coef_path_.columns,
    }
    expected = EXPECTED[name]
    if name in ("ovo_queue", "ovr_trained"):  # One of their two bins has fewer than five rows, and joins the other.
        ((_, observed, _, _),) = found["evaluate"]["calibration"]
        assert observed == pytest.approx(1 - expected["evaluate"]["error"]["value"])
        expected = expected | {"evaluate": {k: v for k, v in expected["evaluate"].items() if k != "calibration"}}
    assert_same(found, expected)
    assert list(model.stability_.index) == list(EXPECTED[name]["stability"])


@pytest.mark.parametrize("name", EXPECTED)
def test_its_text_is_still_the_model(name):
    assert_text_is_the_model(load(FOLDER / f"{name}.json").formula_, ROWS)


def assert_same_predictions(output, released):
    """But for a last column of notes, and for the reasons, which are now those against the row."""
    (header, *rows), (old_header, *old_rows) = csv.reader(output.splitlines()), csv.reader(released.splitlines())
    assert header == [*old_header, "note"]
    assert any(row[-1] for row in rows)
    assert any(row[-2] for row in rows)
    for (*row, note), old in zip(rows, old_rows, strict=True):
        unusual = {phrase.split()[0] for phrase in note.split("; ") if phrase}
        assert row[:-3] == old[:-3]
        assert not unusual & {reason.partition(" ")[0] for reason in row[-3:]}


def test_the_command_line_reads_files_as_it_did(path_of):
    expected, model = json.loads((FOLDER / "expected_commands.json").read_text()), str(path_of("command_line"))

    def output(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    rows = DATA / "typed_loans.csv"
    assert_same_predictions(output("predict", model, rows, "--id", "case", "--explain"), expected["predict"])
    # The file has the error of training's majority class, which is the rarer of the two in these rows.
    measures = expected["evaluate"] | {"baseline_error": 1 - expected["evaluate"]["baseline_error"]}
    assert_same(json.loads(output("evaluate", model, rows, "--json")), measures)
    shown = output("show", model)
    shown_then = expected["show"]
    for old, new in REWORDED.items():
        shown_then = shown_then.replace(old, new)
    reading, _, columns, *_, promises, estimates = shown_then.split("\n\n")
    bodies = [part.partition("\n")[2] for part in (reading, columns, promises, estimates)]
    assert all(" ".join(part.split()) in " ".join(shown.split()) for part in bodies)
    assert "separated by semicolons" in Report(load(model)).html()


def test_a_new_file_must_still_have_the_signs_of_training(path_of, tmp_path):
    (tmp_path / "bare.csv").write_text((DATA / "typed_loans.csv").read_text("utf-8").replace("%", ""), "utf-8")
    result = CliRunner().invoke(app, ["predict", str(path_of("command_line")), str(tmp_path / "bare.csv")])
    assert "was written with % in training" in result.stderr


@pytest.mark.parametrize("name", ["ovo_queue", "empty"])
def test_its_report_draws(name):
    model = load(FOLDER / f"{name}.json")
    assert f"{100 * model.error_.value:.1f}%" in Report(model).html()


def test_fitting_it_again_gives_the_same_kind_of_model(loans):
    model = clone(load(FOLDER / "binary_certified.json"))
    assert (model.loss, model.max_terms) == ("hinge", None)
    assert np.isfinite(model.fit(*loans).decision_function(ROWS)).all()
