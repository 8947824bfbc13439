"""Files that could be misread in silence: every row is used or counted, or the cause is named."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from marginwise import AdaptiveClassifier, load
from marginwise.readers import sheets
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_training
from tests.cli.conftest import FIT
from tests.conftest import loan_table

pytestmark = pytest.mark.usefixtures("run")

DOSE = np.arange(60) % 12 / 4
TABLE = pd.DataFrame({"dose": DOSE, "site": ["north", "far south"] * 30, "status": np.where(DOSE > 1.3, "yes", "no")})
HEADER, *LINES = TABLE.to_csv(index=False, lineterminator="\n").splitlines()


def write(lines, name="t.csv"):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def rows(name="t.csv", target="status", **options):
    return read_training(name, ReadOptions(**options), target)[0]


def assert_is_the_table(read):
    assert_array_equal(read.X["dose"], DOSE)
    assert read.X["site"].tolist() == TABLE["site"].tolist()
    assert read.y.tolist() == TABLE["status"].tolist()


def predictions(result):
    return [line.split(",")[0] for line in result.stdout.splitlines()[1:]]


def test_a_frame_from_read_csv_gives_the_command_lines_model(run):
    loan_table().assign(rate=lambda X: X["rate"].map("{:.1%}".format), flag=[True, False] * 150).to_csv(
        "t.csv", index=False
    )
    run(f"fit t.csv {FIT} -o m.json")
    X = pd.read_csv("t.csv")
    model = AdaptiveClassifier("linear", n_jobs=1).fit(X.drop(columns="status"), X["status"])
    assert {"opened", "rate"} <= set(model.selected_features_)
    assert load("m.json").formula(17) == model.formula(17)
    assert load("m.json").formula_.inputs == model.formula_.inputs
    assert_array_equal(load("m.json").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("closing", ['has a 7" scar', 'about 7"'])
@pytest.mark.parametrize("line", [21, 50])
def test_stray_quotes_never_swallow_rows(closing, line, refuses):
    lines = [HEADER, *LINES]
    lines[20], lines[line] = '1,"fine so far,no', f"2,{closing},yes"
    write(lines)
    refuses(f"fit t.csv {FIT}", "quotation mark on line 21")


def test_a_cell_of_several_lines_is_read_and_counted():
    write(['dose,"site\n",status', '0,"far\nsouth",no', *LINES[1:]])
    read = rows()
    assert read.X["site"].tolist() == ["far south", *TABLE["site"][1:]]
    assert read.notes == ["Rows of t.csv with a quoted cell that runs over several lines: 1, the first on line 3."]


def test_a_file_quoted_line_by_line(refuses):
    write(f'"{line}"' for line in [HEADER, *LINES])
    refuses(f"fit t.csv {FIT}", "Line 1", "quoted as a whole")
    write([HEADER, *LINES, '"1,""a, b"",no"'])
    refuses(f"fit t.csv {FIT}", "Line 62", "quoted as a whole")


@pytest.mark.parametrize("units", ["mg,,", "-,,", "---,---,---"])
def test_a_row_of_units_gets_no_prediction(units, run):
    write([HEADER, units, *LINES])
    assert "Line 2 of t.csv is read as part of the header" in run(f"fit t.csv {FIT} -o m.json").stderr
    assert predictions(run("predict m.json t.csv")) == TABLE["status"].tolist()


def test_a_header_of_two_rows(run, refuses):
    write(["blood,,status", "dose,age,", *(f"{dose},{at % 5},{dose > 1.3}" for at, dose in enumerate(DOSE))])
    assert rows().X.columns.tolist() == ["blood dose", "blood age"]
    write(["dose,age,status", "How much?,How old?,Ill?", *(f"{dose},1,{dose > 1.3}" for dose in DOSE)])
    refuses(f"fit t.csv {FIT}", "two rows", "line 2", "--header-rows 2")
    run(f"fit t.csv {FIT} --header-rows 2 -o m.json")
    write([HEADER, *LINES], "plain.csv")
    assert len(predictions(run("predict m.json t.csv"))) == len(predictions(run("predict m.json plain.csv"))) == 60


def test_no_header(run, refuses):
    TABLE[["status", "dose", "site"]].to_csv("t.csv", index=False, header=False)
    refuses(f"fit t.csv {FIT}", "no header", "--no-header")
    refuses("fit t.csv --target no", "no header", "--no-header")
    assert "Trained on 60 rows" in run("fit t.csv --no-header --target column1 --dictionary linear -o m.json").stdout
    TABLE[["dose", "site"]].to_csv("new.csv", index=False, header=False)
    for name in ("t.csv", "new.csv"):
        assert predictions(run(f"predict m.json {name}")) == TABLE["status"].tolist()
    TABLE[["dose"]].to_csv("new.csv", index=False, header=False)
    refuses("predict m.json new.csv", "needs the 3 of the training file")


def test_runs_of_spaces():
    write(["dose  site \tstatus", *(f'{dose:6}  "{site}"   {status} ' for dose, site, status in TABLE.to_numpy())])
    assert_is_the_table(rows())


def test_predict_remembers_the_delimiter(run):
    TABLE.to_csv("t.csv", sep="~", index=False)
    write([HEADER, *LINES], "commas.csv")
    run(f"fit t.csv {FIT} --delimiter ~ -o m.json")
    for name in ("t.csv", "commas.csv"):
        assert predictions(run(f"predict m.json {name}")) == TABLE["status"].tolist()


def test_repeated_names_are_told_apart(run, refuses):
    write(["dose,dose,status", *(f"{at % 5},{dose},{dose > 1.3}" for at, dose in enumerate(DOSE))])
    assert "read as 'dose.1'" in run(f"fit t.csv {FIT} -o m.json").stderr
    assert "dose.1" in load("m.json").selected_features_
    assert predictions(run("predict m.json t.csv")) == list(map(str, DOSE > 1.3))
    write([HEADER, *LINES], "single.csv")
    run(f"fit single.csv {FIT} -o m.json")
    refuses("predict m.json t.csv", "more than one column named 'dose'")


def test_the_table_between_the_markers_of_a_series_matrix():
    samples = [f"S{at}" for at in range(60)]
    table = ["\t".join(['"ID_REF"', *samples]), "\t".join(['"dose"', *map(str, DOSE)])]
    write([*['!Series_summary\t"a 7" disc'] * 70, "!series_matrix_table_begin", *table, "!series_matrix_table_end"])
    pd.DataFrame({"sample": [*samples, "S99"], "status": [*TABLE["status"], "no"]}).to_csv("labels.csv", index=False)
    read = rows(transpose=True, labels="labels.csv")
    assert_array_equal(read.X["dose"], DOSE)
    assert [note.split(", left out: ")[1] for note in read.notes] == ["71.", "1."]


def test_titles_and_empty_rows_are_counted():
    write(["Trial of 2021", HEADER, *LINES[:9], "", ",,", *LINES[9:], ""])
    assert_is_the_table(rows())
    assert rows().notes == ["Lines of t.csv above its table, left out: 1.", "Empty rows of t.csv, left out: 2."]


@pytest.mark.parametrize("order", ["dmy", "mdy", "ymd"])
def test_the_option_for_dates_wins_and_is_remembered(order, run):
    moments = pd.to_datetime(["2001-02-03", "2003-02-01"] * 20)
    pattern = ".".join(f"%{letter}" for letter in order)
    pd.DataFrame({"day": moments.strftime(pattern), "status": ["a", "b"] * 20}).to_csv("t.csv", index=False)
    assert rows(dates=order).X["day"].tolist() == moments.tolist()
    run(f"fit t.csv {FIT} --dates {order} -o m.json")
    assert predictions(run("predict m.json t.csv")) == ["a", "b"] * 20


def test_an_open_ended_date_fits_and_draws(run):
    write(["closed,status", *["9999-12-31,open", "2020-01-01,shut", "0001-01-01,shut"] * 20])
    run(f"fit t.csv {FIT} --report r.html")
    assert "The effect of closed" in Path("r.html").read_text("utf-8")


def test_parquet_with_durations_lists_and_a_stored_index(run):
    table = TABLE.assign(dose=pd.to_timedelta(DOSE * 4, "h"), tags=[["x"], []] * 30).set_axis(list(DOSE > 1.3))
    table.to_parquet("t.parquet")
    assert "dose is in hours" in run(f"fit t.parquet {FIT} -o m.json").stdout
    assert set(load("m.json").left_out_) == {"tags", "(row)"}
    assert predictions(run("predict m.json t.parquet")) == TABLE["status"].tolist()


def test_arff():
    attributes = ["dose numeric", "site {north,'far south'}", "status {yes,no}", 'day date "yyyy-MM-dd"', "word string"]
    data = [f"{dose},'{site}',{status},2021-03-01,é" for dose, site, status in TABLE.to_numpy()]
    write([*["% a remark"] * 30, "@RELATION trial", *(f"@attribute {one}" for one in attributes), "@data", *data])
    assert_is_the_table(rows())
    assert rows().X.loc[0, ["day", "word"]].tolist() == [pd.Timestamp("2021-03-01"), "é"]


@pytest.mark.parametrize("writer", ["write_dta", "write_sav", "write_xport"])
def test_files_of_statistics_packages(writer, refuses):
    table, options = TABLE.assign(day=pd.Timestamp("2021-03-01").as_unit("ns")), {}
    if writer != "write_xport":
        table["site"], options = [1, 2] * 30, {"variable_value_labels": {"site": {1: "north", 2: "far south"}}}
    getattr(pyreadstat, writer)(table, "t.bin", **options)
    assert_is_the_table(rows("t.bin"))
    assert (rows("t.bin").X["day"] == pd.Timestamp("2021-03-01")).all()
    Path("t.bin").write_bytes(Path("t.bin").read_bytes()[:200])
    refuses(f"fit t.bin {FIT}", "cannot be read")


def test_a_libsvm_label_with_an_exponent():
    write(["1.0e+00 1:0.5", "-1.0e+00 2:1"] * 5)
    assert rows(target="label").y.tolist() == [1, -1] * 5


def test_workbooks(run, refuses):
    book = openpyxl.Workbook()
    for row in [[*TABLE, "twice"], *TABLE.to_numpy().tolist()]:
        book.active.append(row)
    hidden = book.create_sheet("lists")
    hidden["A1"], hidden.sheet_state, book.active["D5"] = "north", "hidden", "=2*A5"
    book.save("t.xlsx")
    refuses(f"fit t.xlsx {FIT}", "'twice'", "no saved result on line 5")
    run(f"fit t.xlsx {FIT} --drop twice")
    # A formula whose saved result is empty text is a missing value.
    with zipfile.ZipFile("t.xlsx") as old, zipfile.ZipFile("calculated.xlsx", "w") as new:
        for part in old.namelist():
            new.writestr(part, old.read(part).replace(b'<c r="D5"', b'<c r="D5" t="str"'))
    assert_is_the_table(rows("calculated.xlsx"))


def test_serial_dates_get_their_own_advice(run):
    run(f"fit clean.csv {FIT} -o m.json")
    loan_table().assign(opened=44197).to_csv("t.csv", index=False)
    message = run("predict m.json t.csv", 2).stderr
    assert "spreadsheet stores a date" in message
    assert "--missing" not in message


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"quoting": 1}])
def test_what_only_a_late_block_shows_is_read_as_in_one_piece(options, monkeypatch):
    table = loan_table(3000).assign(children="1", postcode="10001", remark='a "b", c;')
    table.loc[2900, ["children", "postcode", "remark"]] = "3+", "02139", "two\nlines"
    table.loc[1500] = None
    table.to_csv("t.csv", index=False, **options)
    whole = rows()
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 10)
    assert_frame_equal(rows().X, whole.X, check_exact=True)
    assert rows().notes == whole.notes
    assert_array_equal(whole.X["income"], table["income"].drop(1500))
    assert [column.levels for column in whole.columns[-3:-1]] == [("1", "3+"), ("02139", "10001")]


@pytest.mark.parametrize("value", ["007", "1.50", "TRUE", "1e3", "inf", "1" + "0" * 25])
def test_text_keeps_its_spelling_in_a_block_where_it_could_be_something_else(value, monkeypatch):
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 10)
    codes = np.repeat(["north", value, "south", value, "east"], 1000)
    loan_table(5000).assign(code=codes).to_csv("t.csv", index=False)
    assert_array_equal(rows().X["code"], codes)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1,north", "Line 3002 .* 2 fields"),
        ("1,north,no,x", "Line 3002 .* 4 fields"),
        ("x,north,no", "'x' on line 3002"),
    ],
)
def test_a_late_fault_names_its_line(line, words, monkeypatch):
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 10)
    write([HEADER, *LINES * 50, line, *LINES])
    with pytest.raises(ValueError, match=words):
        rows()
