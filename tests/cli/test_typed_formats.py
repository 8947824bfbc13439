"""ARFF, Stata, SAS and SPSS. The right values are those of the formats' own definitions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from scipy.io.arff import loadarff

from tests.cli.conftest import FIT
from tests.cli.test_awkward_files import predictions, rows, write

pytestmark = pytest.mark.usefixtures("run")


def arff(attributes, data):
    write(["@relation r", *(f"@attribute {one}" for one in [*attributes, "status {a,b}"]), "@data", *data], "t.arff")
    return rows("t.arff")


def test_arff_integers_and_tabs_are_read_as_scipy_reads_them():
    read = arff(["count\tinteger", "size\t\tREAL"], ["1.7\t2\ta", "3\t?\tb"])
    data, _ = loadarff("t.arff")
    assert_array_equal(read.X, np.c_[data["count"], data["size"]])
    assert read.X["count"][0] == 1.7


def test_arff_comments_quotes_and_sparse_rows():
    attributes = ["'per %' numeric % a share", "kind { 'x, y', \"it's\",'?' , z} % it's a level", "word string"]
    read = arff(attributes, ["1, \"it's\", '5% \\'off\\'', a % checked", "% a remark", "{2 w, 3 b}", "{0 2,1 z,2 w}"])
    assert read.X.to_numpy().tolist() == [[1, "it's", "5% 'off'"], [0, "x, y", "w"], [2, "z", "w"]]
    assert read.y.tolist() == ["a", "b", "a"]


def test_arff_as_other_programs_write_it():
    read = arff(["x numeric", "y numeric", "rate {5%,9%}"], [",1,5%,a", "NaN, ,9%,b", "2,3,9%,b"])
    assert_array_equal(read.X[["x", "y"]], [[np.nan, 1], [np.nan, np.nan], [2, 3]])
    assert read.X["rate"].tolist() == ["5%", "9%", "9%"]


def test_arff_instance_weights_weigh_the_rows(run):
    read = arff(["x numeric"], ["1,a,{3}", "{0 1,1 b}, {0.5}", "5,b"] * 20)
    assert read.X.columns.tolist() == ["x"]
    assert read.facts.sample_weight.tolist() == [3, 0.5, 1] * 20
    assert "weighted by its instance weights" in run(f"fit t.arff {FIT} -o m.json").stderr
    assert json.loads(run("evaluate m.json t.arff --json").stdout)["error"] == pytest.approx(0.5 / 4.5)
    assert predictions(run("predict m.json t.arff")) == ["a", "a", "b"] * 20


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("dd/MM/yyyy", "01/02/2024", "2024-02-01"),
        ("MM/dd/yy", "01/02/24", "2024-01-02"),
        ("yyyyMMdd", "20240102", "2024-01-02"),
        ("\"d MMM yyyy 'at' hh:mm a\"", "'2 Jan 2024 at 01:30 PM'", "2024-01-02 13:30"),
        ("\"yyyy-MM-dd'T'HH:mm:ssZ\"", "2024-01-02T10:00:00+0200", "2024-01-02 08:00"),
        ("", "2024-01-02T10:00:00", "2024-01-02 10:00"),
    ],
)
def test_arff_date_patterns(pattern, cell, moment):
    days = arff([f"day date {pattern}"], [f"{cell},a", "?,b"]).X["day"]
    assert days[0] == pd.Timestamp(moment)
    assert pd.isna(days[1])


@pytest.mark.parametrize(
    ("attribute", "row", "words"),
    [
        ("x numeric", "one,a", "line 5 has 'one' for 'x', which is not a number"),
        ("x numeric", "1,c", "line 5 has 'c' for 'status', which is not one of its levels"),
        ("x numeric", "1,2,a", "line 5 has 3 values for 2 attributes"),
        ("x numeric", "{7 1}", "line 5 is not a valid sparse row"),
        ("x date dd/MM/yyyy", "13/13/2024,a", "not a date in its pattern"),
        ("x date yyyy-ww", "2024-01,a", "line 2 has 'ww' in its date pattern"),
        ("x relational", "1,a", "line 2 declares no numeric"),
    ],
)
def test_a_fault_in_arff_names_its_line(attribute, row, words):
    with pytest.raises(ValueError, match=words):
        arff([attribute], [row])


#: 15 March 2021 as SAS and Stata count it, and as SPSS does.
DAYS = (pd.Timestamp("2021-03-15") - pd.Timestamp("1960-01-01")).days
SPSS_SECONDS = (np.datetime64("2021-03-15") - np.datetime64("1582-10-14")).astype(int) * 86_400


@pytest.mark.parametrize(
    ("writer", "display", "stored", "value"),
    [
        ("dta", "%tdDD/NN/CCYY", DAYS, pd.Timestamp("2021-03-15")),
        ("dta", "%dM_d,_CY", -1, pd.Timestamp("1959-12-31")),
        ("dta", "%tcCCYY.NN.DD_HH:MM", DAYS * 86_400_000 + 1500, pd.Timestamp("2021-03-15 00:00:01.5")),
        ("dta", "%tw", 61 * 52 + 2, pd.Timestamp("2021-01-15")),
        ("dta", "%tm", 61 * 12 + 2, pd.Timestamp("2021-03-01")),
        ("dta", "%tmMon_CCYY", -1, pd.Timestamp("1959-12-01")),
        ("dta", "%tq", 61 * 4 + 1, pd.Timestamp("2021-04-01")),
        ("dta", "%th", 61 * 2 + 1, pd.Timestamp("2021-07-01")),
        ("dta", "%ty", 2021, 2021),
        ("dta", "%9.0g", DAYS, DAYS),
        *(("xport", own, DAYS, pd.Timestamp("2021-03-15")) for own in ("MONYY7.", "DDMMYYS10.", "YYQ6.", "E8601DA10.")),
        ("xport", "DATETIME22.3", DAYS * 86_400 + 60, pd.Timestamp("2021-03-15 00:01")),
        ("xport", "TIME8.", 90_000, pd.Timedelta(hours=25)),
        ("xport", "DOLLAR8.", DAYS, DAYS),
        ("xport", "YEARGRP.", 3, 3),
        *(("sav", own, SPSS_SECONDS, pd.Timestamp("2021-03-15")) for own in ("EDATE10", "MOYR8", "DATETIME20")),
        ("sav", "TIME8", 90_000, pd.Timedelta(hours=25)),
        ("sav", "DTIME11", -90_000, pd.Timedelta(hours=-25)),
        ("sav", "F8.2", 90_000, 90_000),
    ],
)
def test_a_display_format_marks_dates_and_durations(writer, display, stored, value):
    table = pd.DataFrame({"x": [stored, np.nan], "status": ["a", "b"]})
    getattr(pyreadstat, f"write_{writer}")(table, "t.bin", variable_format={"x": display})
    read = rows("t.bin").X["x"]
    assert read[0] == value
    assert pd.isna(read[1])


def test_a_number_that_is_no_date_in_its_format(refuses):
    pyreadstat.write_dta(pd.DataFrame({"x": [2e12], "status": ["a"]}), "t.dta", variable_format={"x": "%td"})
    refuses(f"fit t.dta {FIT}", "'x'", "%td", "row 1")


@pytest.mark.parametrize("writer", ["dta", "sav", "xport"])
def test_the_option_gives_a_packages_encoding(writer, run):
    table = pd.DataFrame({"place": ["AAAA", "BBBB"] * 20, "status": ["a", "b"] * 20})
    getattr(pyreadstat, f"write_{writer}")(table, "t.bin", **({"version": 12} if writer == "dta" else {}))
    content = Path("t.bin").read_bytes().replace(b"AAAA", "北京".encode("gbk")).replace(b"BBBB", "上海".encode("gbk"))
    Path("t.bin").write_bytes(content)
    assert "上海, 北京" in run(f"fit t.bin {FIT} --encoding gbk -o m.json").stdout
    assert predictions(run("predict m.json t.bin")) == ["a", "b"] * 20


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("byteorder", ["<", ">"])
def test_stata_keeps_text_numbers_and_labels_in_their_order(version, byteorder):
    table = pd.DataFrame(
        {
            "place": ["Zürich", "Köln", "Köln", "Zürich"],
            "small": np.array([1, 2, 3, 100], dtype=np.int8),
            "single": np.array([0.4, np.nan, 1234.56, -1], dtype=np.float32),
            "grade": pd.Categorical(["low", None, "high", "low"]),
            "status": ["a", "b", "a", "b"],
        }
    )
    long_texts = {"convert_strl": ["status"]} if version > 114 else {}
    table.to_stata("t.dta", write_index=False, version=version, byteorder=byteorder, **long_texts)
    read = rows("t.dta")
    assert read.X.columns.tolist() == ["place", "small", "single", "grade"]
    assert read.X["place"].tolist() == table["place"].tolist()
    assert_array_equal(read.X[["small", "single"]].T, [[1, 2, 3, 100], [0.4, np.nan, 1234.56, -1]])
    assert read.X["grade"].dropna().to_dict() == {0: "low", 2: "high", 3: "low"}
    assert read.y.tolist() == table["status"].tolist()


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_that_is_cut_short(version, refuses):
    pd.DataFrame({"x": np.arange(500.0), "status": [0, 1] * 250}).to_stata("t.dta", version=version)
    Path("t.dta").write_bytes(Path("t.dta").read_bytes()[:-2000])
    refuses(f"fit t.dta {FIT}", "t.dta is a Stata file that cannot be read")
