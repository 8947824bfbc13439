"""A folder, a pattern or a long file gives what the same rows give in memory."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveClassifier, load
from marginwise.readers import partitions, sheets
from marginwise.support.progress import watching
from tests.tall_tables import mixed_table, small_samples  # noqa: F401

X, TARGETS = mixed_table(12_000)
TABLE = X.assign(status=TARGETS["status"])
FIT = "--target status --dictionary additive --jobs 1 -o m.json"


def write(table, form="csv", borders=(0, 1, 1, 300, *range(1000, 12_000, 1200)), folder="parts"):
    """More than ten files, of which one is empty and one has a single row."""
    Path(folder).mkdir(exist_ok=True)
    for at, (start, end) in enumerate(zip(borders, [*borders[1:], len(table)], strict=True)):
        getattr(table[start:end], f"to_{form}")(f"{folder}/part.{at}.{form}", index=False)


@pytest.fixture
def expected():
    return AdaptiveClassifier("additive").fit(X, TABLE["status"]).formula()


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(partitions, "MOST_CELLS", 20_000)
    monkeypatch.setattr(partitions, "_PARQUET_ROWS", 2000)
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 9000)


@pytest.mark.parametrize(("form", "path"), [("csv", "parts"), ("parquet", "parts/"), ("csv", "'parts/*.csv'")])
def test_files_give_the_formula_of_memory(run, expected, form, path):
    write(TABLE, form)
    for name in "_SUCCESS", ".part.0.crc", f"part.99.{form}" if form == "csv" else "_metadata":
        Path("parts", name).touch()
    output = run(f"fit {path} {FIT}").stdout
    assert load("m.json").formula() == expected
    assert "Trained on 12,000 rows" in output
    assert f"debt ({X['debt'].isna().sum():,} missing)" in output


@pytest.mark.parametrize("form", ["csv", "parquet", "pipe"])
def test_one_long_file_is_read_in_partitions(run, expected, small_pieces, form, tmp_path, monkeypatch):
    TABLE.to_parquet("long", row_group_size=1500) if form == "parquet" else TABLE.to_csv("long", index=False)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    stages = []
    with watching(lambda stage, done, total: stages.append(stage) if done == 0 and total else None):
        run(f"fit {'-' if form == 'pipe' else 'long'} {FIT}", stdin=Path("long").read_bytes())
    assert load("m.json").formula() == expected
    assert stages[0] == "Inferring the column types"
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    "options",
    [
        "--target amount --weights weight --groups family --by job",
        "--target claims --exposure years --time joined",
        "--target event --duration duration",
        "--target grade --ordered grade=c,b,a --ordered job=pilot,nurse,clerk,driver --increasing job",
        "--target grade --classes a,c --scorecard",
    ],
)
def test_the_options_work_on_files(run, options):
    table = X.join(TARGETS[[name for name in TARGETS if name in options.split()]])
    table.loc[[5, 7000], options.split()[1]] = None
    table.to_csv("whole.csv", index=False)
    write(table)
    run(f"fit whole.csv {options} --jobs 1 -o whole.json")
    assert "left out: " in run(f"fit parts {options} --jobs 1 -o m.json").stderr
    assert load("m.json").formula() == load("whole.json").formula()


def test_kinds_and_spellings_are_settled_for_all_files(run):
    table = TABLE.sort_values("joined").assign(joined=lambda own: own["joined"].dt.strftime("%d/%m/%Y"))
    table["children"] = np.where(np.arange(len(table)) > 11_900, "3+", np.arange(len(table)) % 3)
    table.iloc[:1000, table.columns.get_loc("debt")] = np.nan
    table.iloc[-200:, table.columns.get_loc("status")] = table["status"][-200:].str.upper()
    write(table)
    pd.read_csv("parts/part.5.csv").iloc[:, ::-1].to_csv("parts/part.5.csv", index=False)
    kinds = {own["name"]: own["kind"] for own in json.loads(run(f"fit parts {FIT} --json").stdout)["columns"]}
    assert [kinds[name] for name in ("joined", "children", "debt")] == ["date", "category", "number"]
    assert load("m.json").classes_.tolist() == ["bad", "good"]


def test_folder_names_give_columns(run):
    TABLE.to_parquet("hive", partition_cols=["job"])
    run(f"fit hive {FIT}")
    assert "job" in load("m.json").selected_features_
    assert len(run("predict m.json hive").stdout.splitlines()) == 1 + len(TABLE)


def test_the_other_commands_take_files_too(run):
    write(TABLE)
    TABLE.to_csv("whole.csv", index=False)
    run(f"fit parts {FIT} --test 'parts/part.[4-6].csv'")
    for command in "predict m.json {}", "evaluate m.json {} --by job", "monitor m.json {}":
        assert run(command.format("parts")).stdout == run(command.format("whole.csv")).stdout


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda part: part.drop(columns="age"), ["no column 'age'"]),
        (lambda part: part.assign(extra=1), ["has the column 'extra'"]),
        (lambda part: part.assign(income="high"), ["'income' holds numbers in", "but text in"]),
    ],
)
def test_files_that_disagree_are_refused(run, refuses, form, change, words):
    write(TABLE, form)
    getattr(change(TABLE[:50]), f"to_{form}")(f"parts/part.7.{form}", index=False)
    refuses(f"fit parts {FIT}", f"part.7.{form}", *words)
    assert not Path("m.json").exists()


def test_a_bad_value_is_named_by_its_file_and_line(run, refuses):
    table = TABLE.assign(weight=1.0).astype({"income": object})
    table.loc[2210, "weight"] = -1
    write(table)
    refuses(f"fit parts {FIT} --weights weight", "negative weight", "line 12", "part.5.csv")
    table.loc[2210, "income"] = "lots"
    write(table)
    refuses(f"fit parts {FIT}", "'lots'", "line 12", "part.5.csv")


def test_a_damaged_file_is_named_and_no_model_is_written(run, refuses):
    write(TABLE, "parquet")
    path = Path("parts/part.6.parquet")
    whole = path.read_bytes()
    for damaged in whole[:-100], whole[:200] + bytes(3000) + whole[3200:]:
        path.write_bytes(damaged)
        refuses(f"fit parts {FIT}", "part.6.parquet", "damaged")
    assert not Path("m.json").exists()


def test_what_cannot_work_on_files_is_refused_before_they_are_read(run, refuses):
    Path("parts").mkdir()
    refuses(f"fit parts {FIT}", "has no files")
    refuses(f"fit 'parts/*.csv' {FIT}", "No file matches")
    Path("parts/a.parquet").write_bytes(b"PAR1\0")
    for option in "--max-error 0.1", "--max-terms none", "--weights age --weight-kind frequency":
        refuses(f"fit parts {FIT} {option}", "partitioned table cannot be fitted")
    refuses("fit parts --target status -o parts/a.parquet", "already an input")


def test_a_file_with_no_rows_is_named_in_a_note(run):
    write(TABLE[:600], borders=(0, 300, 300))
    Path("parts/part.3.csv").touch()
    for command in (f"fit parts {FIT}", "predict m.json parts", "evaluate m.json parts", "monitor m.json parts"):
        assert "Files with no rows, left out: 2, the first being parts/part.1.csv." in run(command).stderr
