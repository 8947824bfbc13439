import json

import numpy as np
import pytest
from click.testing import CliRunner

import marginwise
from marginwise.cli.app import app
from tests.revisable_models import rows_of


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """The paths of a card and of its training file, which has decimal commas and a level with a comma."""
    folder, (X, y, _) = tmp_path_factory.mktemp("revise"), rows_of("binary")
    X = X.replace({"home": {"rent": "rent, private"}}).assign(status=y)
    X.to_csv(folder / "rows.csv", index=False, sep=";", decimal=",")
    options = ["--target", "status", "--positive", "bad", "--scorecard", "--keep", "records", "--jobs", "1"]
    run("fit", folder / "rows.csv", *options, "-o", folder / "card.json")
    return folder / "card.json", folder / "rows.csv", X


def test_the_whole_round(card, tmp_path):
    (model, rows, X), revised = card, tmp_path / "revised.json"
    edits = ["--drop", "age", "--knots", "income=40,75", "--merge", 'home=parents,"rent, private"']
    edits += ["--fix", "records: yes=150", "--rate", "0.08"]
    result = run("revise", model, rows, *edits, "-o", revised, "--report", tmp_path / "report.html")
    assert "Dropped age. Cut income at 40, 75." in " ".join(result.stdout.split())
    in_python = marginwise.load(model).revise(
        X,
        X["status"],
        drop=["age"],
        knots={"income": [40, 75]},
        merge={"home": [["parents", "rent, private"]]},
        fix={("records", "yes"): 150},
    )
    assert marginwise.load(revised).formula() == in_python.recalibrate(X, rate=0.08).formula()
    assert '"age"' not in run("export", revised, "--to", "sql").stdout
    assert json.loads(run("monitor", revised, rows, "--json").stdout)
    run("revise", revised, rows, "--slope", "-o", revised, "--json")
    assert [own.kind for own in marginwise.load(revised).revisions_] == ["revise", "recalibrate", "recalibrate"]
    assert marginwise.load(revised).contrast("records", "yes", "no").low > 1


def test_a_rate_needs_no_target_in_the_file(card, tmp_path):
    model, _, X = card
    X.drop(columns="status").to_csv(tmp_path / "new.csv", index=False)
    run("revise", model, tmp_path / "new.csv", "--rate", "bad=0.2", "--rate", "good=0.8", "-o", tmp_path / "new.json")
    assert marginwise.load(tmp_path / "new.json").predict_proba(X)[:, 0].mean() == pytest.approx(0.2, abs=0.003)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--drop", "incme"], "Near matches: 'income'"),
        (["--knots", "age=30,99"], "with no rows"),
        (["--merge", "home"], "COLUMN=A,B"),
        (["--fix", "records = yes"], "needs a number"),
        (["--drop", "age", "--rate", "8"], "between 0 and 1"),
        (["--rate", "0.1", "--slope"], "--slope"),
        (["--exposure", "age"], "without an exposure"),
    ],
)
def test_a_failed_revision_leaves_the_file_as_it_was(card, options, message):
    model, rows, _ = card
    before = model.read_bytes()
    assert message in run("revise", model, rows, *options, "-o", model, status=2).stderr
    assert model.read_bytes() == before


def test_it_never_writes_over_the_rows(card):
    model, rows, _ = card
    assert "already an input" in run("revise", model, rows, "--refit", "-o", rows, status=2).stderr


@pytest.mark.parametrize(
    ("kind", "options"), [("poisson", "--target y --exposure years"), ("survival", "--target died --duration years")]
)
def test_the_parts_of_a_target_are_found_by_their_names(kind, options, tmp_path):
    (X, y, extras), rows, model = rows_of(kind), tmp_path / "rows.csv", tmp_path / "model.json"
    (X.assign(y=y, years=extras["exposure"]) if extras else X.join(y)).to_csv(rows, index=False)
    run("fit", rows, *options.split(), "--intervals", "--dictionary", "linear", "--jobs", 1, "-o", model)
    run("revise", model, rows, "--drop", "age", "--recalibrate", "-o", model)
    run("revise", model, rows, "--rate", "0.25", "-o", model)
    revised = marginwise.load(model)
    mean = np.average(revised.predict(X), weights=extras["exposure"]) if extras else revised.predict_risk(X).mean()
    assert mean == pytest.approx(0.25, abs=0.001)
    assert set(revised.contrasts()["interval"]) == {"chosen"}


def test_the_help_has_each_option_under_a_heading():
    sections = run("fit", "--help").stdout.split("\n\n")
    assert any(own.startswith("Scorecards:") and "--max-points" in own and "--keep" not in own for own in sections)
    assert sum(own.count("\n  -") for own in sections) == len(app.commands["fit"].params)
