"""A file as people save it gives the clean file's model, or a message that names the cause."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from marginwise import load
from marginwise.readers import sheets, streams
from marginwise.tables import spellings
from tests.cli.conftest import FIT
from tests.conftest import loan_table

TABLE = loan_table()
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")


def respelled(**formats):
    return TABLE.assign(**{name: TABLE[name].map(function, na_action="ignore") for name, function in formats.items()})


def csv(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options}).encode()


def continental(value):
    return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))


def workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"read me": ["nothing here"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="Loans", index=False, startrow=2)
        book.sheets["Loans"]["A1"] = "Loans of 2021"


def shouted():
    table = TABLE.copy()
    table.loc[::7, "job"], table.loc[::5, "status"] = table["job"].str.upper(), table["status"].str.title()
    return csv(table.rename(columns={"status": "STATUS "}))


FORMS = {
    "tabs": csv(sep="\t"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "sep line": b"sep=|\n" + csv(sep="|"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "titles": f"Loan book,,,,,,\nExported by,the back office\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("good\n", "good\n,,,,,,\n\n", 9).encode(),
    "trailing delimiters": CLEAN.replace("\n", ",\n").encode(),
    "stray spaces": CLEAN.replace(",", " ,\xa0 ").encode(),
    "full stops": CLEAN.replace("good\n", "good.\n", 5).encode(),
    "full-width forms": CLEAN.replace("2021", "\uff12021", 9).replace("bad\n", "\uff42ad\n", 9).encode(),
    "code fence": f"```csv\n{CLEAN}```\n".encode(),
    "letter case": shouted(),
    "thousands and dollars": csv(respelled(income="${:,.2f}".format)),
    "continental": csv(respelled(income=continental), sep=";", decimal=","),
    "per cents": csv(respelled(rate="{:.1%}".format)),
    "accounting negatives": csv(respelled(noise=lambda value: f"({-value})" if value < 0 else str(value))),
    "day first": csv(date_format="%d/%m/%Y"),
    "month first": csv(date_format="%m/%d/%y"),
    "month names": csv(date_format="%d %b %Y"),
    "dotted dates": csv(date_format="%d.%m.%Y"),
    **{f"missing values as {word}": csv(na_rep=word) for word in ("NA", "n/a", "NULL", "?", "-", "#N/A", "None")},
    "xlsx": workbook,
    "Parquet": lambda path: TABLE.to_parquet(path),
}


def numbers(output):
    return pd.read_csv(pd.io.common.StringIO(output))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_model_and_predictions(form, run):
    content, sheet = FORMS[form], "--sheet loans" * (form == "xlsx")
    name = "saved.xlsx" if sheet else "saved"
    content(name) if callable(content) else Path(name).write_bytes(content)
    run(f"fit clean.csv {FIT} -o clean.json")
    run(f"fit {name} {FIT} {sheet} -o saved.json")
    assert {"income", "rate", "job", "opened"} <= set(load("clean.json").selected_features_)
    assert load("saved.json").formula(17) == load("clean.json").formula(17)
    expected = run("predict clean.json clean.csv").stdout
    assert run(f"predict {'saved' if form == 'per cents' else 'clean'}.json {name} {sheet}").stdout == expected


def test_standard_input(run):
    piped = run(f"fit - {FIT} --json", stdin=gzip.compress(CLEAN.encode())).stdout
    assert piped == run(f"fit clean.csv {FIT} --json").stdout


def test_libsvm_format(run):
    X = TABLE[["age", "rate", "noise"]].mask(TABLE["age"] > 60, 0).to_numpy()
    y = np.where(TABLE["status"] == "bad", 1, -1)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False)
    pd.DataFrame(X, columns=["f1", "f2", "f3"]).assign(label=y).to_csv("rows.csv", index=False)
    for name in ("svm", "csv"):
        run(f"fit rows.{name} --target label --dictionary linear -o {name}.json")
    assert load("svm.json").formula() == load("csv.json").formula()
    assert run("predict svm.json rows.svm").stdout == run("predict csv.json rows.csv").stdout


def test_genes_in_rows_with_labels_in_a_second_file(run):
    genes = TABLE[["age", "rate", "noise"]].rename(index="s{}".format)
    genes.T.to_csv("genes.tsv", sep="\t", index_label="gene")
    pd.DataFrame({"sample": genes.index, "status": TABLE["status"]})[::-1].to_csv("labels.csv", index=False)
    run(f"fit genes.tsv --transpose --labels labels.csv {FIT} -o genes.json")
    run(f"fit clean.csv --drop income --drop job --drop opened {FIT} -o clean.json")
    assert load("genes.json").formula(17) == load("clean.json").formula(17)
    assert run("predict genes.json genes.tsv --transpose").stdout.splitlines()[1].startswith("s0,")


def test_row_names_as_r_writes_them(run):
    Path("r.txt").write_bytes(csv(sep="\t", index=True, index_label=False, na_rep="NA"))
    result = run(f"fit r.txt {FIT} --json")
    assert json.loads(result.stdout)["formula"] == json.loads(run(f"fit clean.csv {FIT} --json").stdout)["formula"]
    assert "row identifier" in result.stderr


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (["1.234", "2.500"], "--decimal comma", [1234, 2500]),
        (["1,234", "2,500"], "--decimal comma", [1.234, 2.5]),
        (["01/02/1970", "01/03/1970"], "--dates dmy", [31, 59]),
    ],
)
def test_what_is_ambiguous_names_the_column_and_the_option(cells, option, values, run, refuses):
    Path("both.csv").write_text("dose;status\n" + f"{cells[0]};a\n{cells[1]};b\n" * 20)
    refuses(f"fit both.csv {FIT}", "'dose'", repr(cells[0]), "line 2", option)
    run(f"fit both.csv {FIT} {option} -o model.json")
    assert list(load("model.json").formula_.profiles[0][1:3]) == values
    assert numbers(run("predict model.json both.csv").stdout)["prediction"].tolist() == ["a", "b"] * 20


def test_genotypes_are_not_merged_by_guess(run, refuses):
    Path("snp.csv").write_text("snp,status\n" + "AA,a\nAa,b\naa,a\n" * 20)
    refuses(f"fit snp.csv {FIT}", "'snp'", "--letter-case keep")
    run(f"fit snp.csv {FIT} --letter-case keep -o model.json")
    assert json.loads(run("evaluate model.json snp.csv --json").stdout)["error"] == 0


def test_stray_words_among_numbers(run, refuses):
    Path("stray.csv").write_bytes(csv(TABLE.assign(age=TABLE["age"].astype(str).mask(TABLE.index == 8, "unknown"))))
    refuses(f"fit stray.csv {FIT}", "'age'", "'unknown' on line 10", "--missing", "--categorical")
    assert "age (1 missing)" in run(f"fit stray.csv {FIT} --missing unknown").stdout
    assert "age: categories" in run(f"fit stray.csv {FIT} --categorical age").stdout


@pytest.mark.parametrize("labels", [("NA", "None"), ("007", "7"), ("-1", "1"), ("True", "False"), ("0.5", "1.5")])
def test_labels_stay_as_they_are_written(labels, run):
    Path("labels.csv").write_text("x,status\n" + f"1,{labels[0]}\n5,{labels[1]}\n" * 15)
    run(f"fit labels.csv {FIT} -o model.json")
    assert [line.split(",")[0] for line in run("predict model.json labels.csv").stdout.splitlines()[1:3]] == list(
        labels
    )


def test_new_files_are_read_by_the_schema(run, refuses):
    Path("codes.csv").write_text("code,share,status\n" + "01,10%,a\n1,10%,b\nx,20%,a\ny,10%,a\nz,90%,b\nx,90%,b\n" * 15)
    run(f"fit codes.csv {FIT} -o model.json")
    Path("new.csv").write_text("Share,CODE\n10%,01\n10%,1\n")
    assert numbers(run("predict model.json new.csv").stdout)["prediction"].tolist() == ["a", "b"]
    Path("new.csv").write_text("share,code\n10,01\n")
    refuses("predict model.json new.csv", "'share'", "written with % in training")


def test_a_single_column_with_decimal_commas(run):
    Path("one.csv").write_text("dose,status\n" + "1.25,a\n1.75,b\n" * 15)
    run(f"fit one.csv {FIT} -o model.json")
    Path("new.csv").write_text("dose\n1,25\n1,75\n")
    assert numbers(run("predict model.json new.csv").stdout)["prediction"].tolist() == ["a", "b"]


def test_a_late_byte_in_another_encoding_names_the_option(run, refuses, monkeypatch):
    monkeypatch.setattr(streams, "_OPENING", 64)
    Path("late.csv").write_bytes(CLEAN.encode("cp1252"))
    refuses(f"fit late.csv {FIT}", "--encoding")
    assert "café owner" in run(f"fit late.csv {FIT} --encoding cp1252").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_opening_may_end_inside_a_character(encoding, tmp_path, monkeypatch):
    text = "ééé,€\n" * 20
    (tmp_path / "text").write_bytes(f"\ufeff{text}".encode(encoding)[3 * (encoding == "utf-8") :])
    for size in range(40, 56):
        monkeypatch.setattr(streams, "_OPENING", size)
        with streams.open_bytes(str(tmp_path / "text")) as opened:
            assert "".join(streams.TextLines(opened, "text", None)) == text


def test_pieces_keep_the_order_and_the_identifiers(run, monkeypatch):
    run(f"fit clean.csv {FIT} -o model.json")
    loan_table(700, 2).assign(case=[f"{at:05}" for at in range(700)]).to_csv("new.csv", index=False)
    whole = run("predict model.json new.csv --id case --explain").stdout
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 10)
    assert run("predict model.json new.csv --id case --explain").stdout == whole
    assert [line[:5] for line in whole.splitlines()[1:]] == [f"{at:05}" for at in range(700)]


@pytest.mark.parametrize(
    ("text", "value"),
    [("1 234,5", 1234.5), ("1'234.5", 1234.5), ("12,34,567", 1234567), ("\u22123e-2", -0.03), ("$(5)", -5), ("7-", -7)],
)
def test_rarer_spellings_of_numbers(text, value):
    assert set(spellings.read_number(text, text).values.values()) == {value}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", ["is empty"]),
        (b"x,status\n", ["no rows"]),
        (bytes(range(256)) * 9, ["binary"]),
        (gzip.compress(CLEAN.encode())[:900], ["incomplete gzip"]),
        (b"PK\x03\x04 and no more", ["not a workbook"]),
        (b"PAR1\0\0\0", ["Parquet"]),
        (b"x,status,status\n1,a,a\n", ["more than one column named 'status'"]),
        (b"x,y,status\n1,2,a\n3,b\n4,5,b\n", ["Line 3", "2 fields"]),
        (b"x,y,status\n1,2,a\n3,4,5,b\n4,5,b\n", ["Line 3", "4 fields"]),
        (b'x,status\n1,a\n2,"b\n3,a\n', ["line 3", "never closed"]),
        (b"x,status\n$1,a\n\xe2\x82\xac2,b\n", ["'x'", "mixes units"]),
        (b"x,status\n1,a\n-inf,b\n", ["'x'", "infinite", "line 3"]),
        (b"x,status\n1,a\n2,a\n", ["'status'", "one class only, 'a'"]),
        (b"x,statsu\n1,a\n2,b\n", ["no target column 'status'", "Near matches: 'statsu'"]),
        (b"x,status\n" + b"".join(b"1,c%d\n" % at for at in range(300)), ["limit of 250 classes"]),
        (b"status" + b"".join(b",%d" % at for at in range(1_000_001)), ["limit of 1,000,000"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value[-1],
)
def test_a_bad_file_gets_one_line_and_the_old_model_stays(content, words, refuses):
    Path("bad").write_bytes(content)
    Path("model.json").write_text("the old model")
    refuses(f"fit bad {FIT} -o model.json", *words)
    assert Path("model.json").read_text() == "the old model"
