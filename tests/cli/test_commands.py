import csv
import errno
import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveClassifier, DyadicTreeClassifier, SparseSVC, load, save
from marginwise.storage.files import FORMAT_VERSION
from tests.cli.conftest import FIT
from tests.conftest import loan_table


def test_demo(run):
    output = run("demo").stdout
    assert "P[malignant]" in output
    assert "Measured on 171 test rows" in output


def test_fit_predict_and_evaluate_agree_with_the_library(run, loans):
    Path("costs.csv").write_text("true \\ predicted;Good;Bad\nbad;5,0;0\ngood;0;1\n")
    fitted = json.loads(
        run(f"fit clean.csv {FIT} --costs costs.csv --reject-cost 0.4 --test test.csv -o m.json --json").stdout
    )
    test = loan_table(200, 1)
    decision = AdaptiveClassifier("linear", cost_matrix=[[0, 5], [1, 0]], reject_cost=0.4).fit(*loans).decide(test)
    run("predict m.json test.csv -o out.csv")
    predicted, measured = pd.read_csv("out.csv"), json.loads(run("evaluate m.json test.csv --json").stdout)
    wrong = decision.label != test["status"]
    assert predicted.columns.tolist() == ["prediction", "rejected", "probability_bad", "probability_good", "note"]
    assert predicted["prediction"].tolist() == decision.label.tolist()
    assert predicted["rejected"].tolist() == decision.rejected.tolist()
    assert measured == fitted["test"]
    assert measured["error"] == pytest.approx(wrong.mean())
    assert measured["accepted_error"] == pytest.approx(wrong[~decision.rejected].mean())
    assert measured["reject_rate"] == pytest.approx(decision.rejected.mean())
    costs = np.where(decision.rejected, 0.4, wrong * np.where(test["status"] == "bad", 5, 1))
    assert measured["cost"] == pytest.approx(costs.mean())
    assert load("m.json").formula() in run("show m.json").stdout.replace("\n  ", "\n")


def test_promises_are_put_in_words(run):
    assert "Certified. On rows drawn like" in run(f"fit clean.csv {FIT} --max-error 0.3").stdout
    result = run(f"fit clean.csv {FIT} --max-error 0.01 --test test.csv --json")
    assert "could not be certified" in result.stderr
    assert json.loads(result.stdout)["test"]["accepted_error"] is None
    assert "At most 10% of rows" in run(f"fit clean.csv {FIT} --max-reject-rate 0.1 --selection vfold").stdout


def test_classes_missing_values_in_the_target_and_unknown_classes(run):
    table = loan_table()
    table.loc[:4, "status"], table.loc[5:7, "status"] = None, "other"
    table.to_csv("more.csv", index=False)
    result = run(f"fit more.csv {FIT} --classes good,bad -o subset.json")
    assert "with no target, left out: 5" in result.stderr
    assert "Trained on 292 rows" in result.stdout
    assert json.loads(run("evaluate subset.json more.csv --json").stdout)["n_rows"] == 292
    run(f"fit clean.csv {FIT} -o whole.json")
    assert "('other'), counted as errors: 3" in run("evaluate whole.json more.csv").stderr


def test_no_signal_is_said(run):
    loan_table().assign(status=["good", "bad", "good"] * 100).to_csv("noise.csv", index=False)
    output = " ".join(run(f"fit noise.csv {FIT} -o m.json --report r.html").stdout.split())
    assert "No signal was found" in output
    assert "the majority class, good" in output
    assert [line[:5] for line in run("predict m.json test.csv --explain").stdout.splitlines()[1:]] == ["good,"] * 200


def test_reasons_name_what_drives_each_row(run):
    Path("t.csv").write_text("a,b,status\n" + "0,0,low\n1,0,high\n0,1,high\n0,0,low\n" * 15)
    run(f"fit t.csv {FIT} -o m.json")
    rows = list(csv.DictReader(io.StringIO(run("predict m.json t.csv --against high").stdout)))
    assert [row["reason_1"].split(" (")[0] for row in rows[1:3]] == [
        "a is 1, above the typical 0",
        "b is 1, above the typical 0",
    ]
    assert rows[1]["reason_2"] == ""


def test_users_text_stays_text(run):
    names = ["=1+1", "[red]x[/red]\x1b]0;title\x07"]
    rows = "".join(
        f"@id{at},{at % 2},{at % 3 == 0:d},{['-5', '=cmd()', '+x', '+x'][at % 2 + 2 * (at % 3 == 0)]}\n"
        for at in range(90)
    )
    Path("t.csv").write_text(f"key,{names[0]},{names[1]},status\n{rows}")
    output = run(f"fit t.csv {FIT} -o m.json").stdout
    assert "[red]x[/red]\\x1b]0;title\\x07" in output
    assert "\x1b" not in output
    cells = {
        cell for row in csv.reader(io.StringIO(run("predict m.json t.csv --id key --explain").stdout)) for cell in row
    }
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-5"}
    assert {"'=cmd()", "'+x", "'@id1"} <= cells


@pytest.mark.parametrize("model", [SparseSVC(reject_cost=0.45), DyadicTreeClassifier(8, None)])
def test_models_saved_from_python(model, run):
    table = loan_table(200, 1)
    save(model.fit(table[["rate", "age"]], table["status"]), "m.json")
    error = json.loads(run("evaluate m.json test.csv --target status --json").stdout)["error"]
    assert error == pytest.approx(1 - model.score(table[["rate", "age"]], table["status"]))
    assert run("predict m.json test.csv").stdout.startswith("prediction,rejected,note\n")
    assert "rate" in run("show m.json").stdout


def test_inputs_are_never_overwritten(run, refuses):
    before = Path("clean.csv").read_bytes()
    os.link("clean.csv", "alias.csv")
    run(f"fit clean.csv {FIT} -o m.json")
    for command in (
        f"fit clean.csv {FIT} -o alias.csv",
        f"fit clean.csv {FIT} -o x --report ./x",
        "predict m.json clean.csv -o m.json",
    ):
        refuses(command, "already an input or an output")
    refuses(f"fit clean.csv {FIT} -o nowhere/m.json", "folder does not exist")
    refuses(f"fit clean.csv {FIT} --test alias.csv", "test rows are the training rows")
    assert Path("clean.csv").read_bytes() == before


def test_a_failure_leaves_the_old_output_whole(run, refuses, monkeypatch):
    run(f"fit clean.csv {FIT} -o m.json")
    Path("out.csv").write_text("old")
    loan_table().drop(columns="rate").to_csv("short.csv", index=False)
    before = sorted(os.listdir())
    refuses("predict m.json short.csv -o out.csv", "has no column 'rate'")
    refuses("predict m.json absent.csv -o out.csv", "absent.csv", "No such file")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert run("predict m.json test.csv -o out.csv", 1).stderr == "Error: out.csv: No space left on device.\n"
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:900], "truncated"),
        (lambda text: text.replace('"good"', '"fine"'), "edited"),
        (lambda text: text.replace(f'"format_version": {FORMAT_VERSION}', '"format_version": 99'), "newer"),
        (lambda text: "[1, 2]", "not a marginwise model"),
    ],
)
def test_a_damaged_model_file(damage, words, run, refuses):
    run(f"fit clean.csv {FIT} -o m.json")
    Path("m.json").write_text(damage(Path("m.json").read_text()))
    refuses("show m.json", words)


def test_bad_costs_name_the_entry(refuses):
    Path("costs.csv").write_text(",good,bad\ngood,0,\nbad,5,0\n")
    refuses(f"fit clean.csv {FIT} --costs costs.csv", "true 'good', predicted 'bad'", "a missing value")
    refuses(
        f"fit clean.csv {FIT} --max-error 0.1 --reject-cost 0.2", "--max-error cannot be combined with --reject-cost"
    )
    refuses(f"fit clean.csv {FIT} --classes good,ugly", "no class 'ugly'")


def test_identifiers_reach_neither_the_model_file_nor_the_report(run):
    loan_table().assign(email=[f"person{at}@example.org" for at in range(300)]).to_csv("people.csv", index=False)
    run(f"fit people.csv {FIT} -o m.json --report r.html")
    assert "example.org" not in Path("m.json").read_text() + Path("r.html").read_text("utf-8")


def test_a_column_is_not_taken_for_another_that_differs_only_in_case(run, refuses):
    table = loan_table().rename(columns={"noise": "Rate"})
    table.to_csv("cases.csv", index=False)
    table.drop(columns="rate").to_csv("short.csv", index=False)
    run(f"fit cases.csv {FIT} -o m.json")
    refuses("predict m.json short.csv", "no column 'rate'")


def test_empty_rows_that_get_no_prediction_are_counted(run):
    run(f"fit clean.csv {FIT} -o m.json")
    Path("missing.csv").write_text(Path("test.csv").read_text().replace("\n", "\n,,,,,,\n", 2) + "\n\n")
    assert "no prediction: 2, the first on line 2" in run("predict m.json missing.csv").stderr
