"""What the commands write: notes on unusual rows, no stray personal data, and the model whatever else fails."""

import io
from pathlib import Path

import pandas as pd

from marginwise import load
from marginwise.report import Report
from tests.cli.conftest import FIT
from tests.conftest import loan_table


def test_unusual_values_are_noted_and_are_no_reasons(run):
    loan_table().rename(columns={"job": "=job"}).to_csv("t.csv", index=False)
    run(f"fit t.csv {FIT} -o m.json")
    new = pd.read_csv("t.csv").dropna().head(4).reset_index(drop=True)
    new.loc[1, "=job"], new.loc[2, "rate"], new.loc[3, ["rate", "income"]] = 'pilot, "retired"', None, 1e9
    new.to_csv("new.csv", index=False)
    output = pd.read_csv(io.StringIO(run("predict m.json new.csv --explain").stdout), keep_default_na=False)
    assert output.columns[-1] == "note"
    assert output["note"].tolist() == [
        "",
        '\'=job = pilot, "retired" is a new level',
        "rate is missing (never missing in training)",
        "income = 1000000000 is far outside the training range; rate = 1000000000 is far outside the training range",
    ]
    reasons = output.filter(like="reason").sum(axis=1)
    assert not any(name in reasons[row] for row, name in [(1, "job"), (2, "rate"), (3, "rate"), (3, "income")])


def test_a_wholly_empty_column_gets_a_note(run):
    run(f"fit clean.csv {FIT} -o m.json")
    loan_table().assign(income=None).to_csv("new.csv", index=False)
    assert "empty in every row: 'income'" in run("predict m.json new.csv").stderr


def test_a_word_for_a_missing_value_overrules_a_level(run):
    run(f"fit clean.csv {FIT} -o m.json")
    Path("missing.csv").write_text(Path("test.csv").read_text("utf-8").replace("clerk", ""), "utf-8")
    assert run("predict m.json test.csv --missing clerk").stdout == run("predict m.json missing.csv").stdout


def test_rare_values_and_unread_columns_leave_no_trace(run):
    table = loan_table().assign(remark=None, ward="maternity", fee="€5")
    table.loc[:3, "job"], table.loc[7, "remark"] = "astronaut", "ask for Ms Doe"
    table.to_csv("t.csv", index=False)
    printed = run(f"fit t.csv {FIT} -o m.json --report r.html").stdout + run(f"fit t.csv {FIT} --json").stdout
    kept = Path("m.json").read_text() + Path("r.html").read_text("utf-8") + run("show m.json").stdout
    assert "clerk" in kept
    assert not any(text in printed + kept for text in ("astronaut", "Doe", "maternity"))
    assert "fee: numbers in €" in printed
    assert not any(text in kept for text in ("€", "\\u20ac", "299 gaps"))


def test_the_model_is_saved_even_if_the_report_fails(run, monkeypatch):
    def fail(_):
        raise RuntimeError("no fonts")

    monkeypatch.setattr(Report, "html", fail)
    result = run(f"fit clean.csv {FIT} -o m.json --report r.html", 1)
    assert result.stderr.endswith("m.json.\nError: the report could not be drawn (RuntimeError: no fonts).\n")
    assert load("m.json").formula() in result.stdout.replace("\n  ", "\n")
    assert not Path("r.html").exists()
