"""Weights, time, subgroups, operating points and monitoring on the command line."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from marginwise import AdaptiveClassifier, SparseSVC, load, save
from marginwise.cli import monitoring
from marginwise.readers import sheets
from tests.cli.conftest import FIT
from tests.conftest import loan_table
from tests.saved_models import DATA

pytestmark = pytest.mark.filterwarnings("ignore:.*(calendar date|not seen in training)")


def with_roles(n, seed):
    rng = np.random.default_rng(seed)
    return loan_table(n, seed).assign(weight=rng.integers(1, 4, n), site=rng.choice(["north", "south"], n))


def test_fit_and_evaluate_agree_with_the_library(run):
    train, test = with_roles(400, 0), with_roles(300, 1)
    train.to_csv("train.csv", index=False)
    test.to_csv("new.csv", index=False)
    roles = "--weights weight --time opened --by site"
    options = f"{roles} --drop site --positive bad --min-sensitivity 0.9 --test new.csv"
    summary = json.loads(run(f"fit train.csv {FIT} {options} -o m.json --json").stdout)

    model = AdaptiveClassifier("linear", pos_label="bad", min_sensitivity=0.9)
    X = train.drop(columns=["status", "weight", "site"])
    model.fit(X, train["status"], train["weight"], time="opened", by=train["site"])
    assert summary["formula"] == model.formula()
    assert f"P[bad] > {summary['threshold']}," in summary["formula"]
    for name, estimate in model.performance_.estimates().items():
        assert summary["estimated"][name] == pytest.approx(estimate.value)
        assert summary["estimated"][f"{name}_interval"] == pytest.approx([estimate.low, estimate.high])
    assert len(summary["estimated"]["periods"]) == 5
    assert [line["subgroup"] for line in summary["estimated"]["subgroups"]] == ["north", "south"]
    auc = roc_auc_score(test["status"] == "bad", model.predict_proba(test)[:, 0], sample_weight=test["weight"])
    assert summary["test"]["auc"] == pytest.approx(auc)
    assert json.loads(run(f"evaluate m.json new.csv {roles} --json").stdout) == summary["test"]
    assert "By period of opened, on later rows" in run("show m.json").stdout


def test_one_class_is_said_to_leave_measures_undefined(run):
    table = loan_table(200, 1)
    table[table["status"] == "good"].to_csv("good.csv", index=False)
    shown = run(f"fit clean.csv {FIT} --test good.csv --by status -o m.json").stdout
    on_test = shown[shown.index("test rows") :]
    assert re.search(r"AUC +not defined", on_test)
    assert re.search(r"Log loss +0\.\d+ \(95% CI", on_test)
    measured = json.loads(run("evaluate m.json good.csv --json").stdout)
    assert (measured["auc"], measured["auc_interval"], measured["specificity"]) == (None, None, None)
    assert 0 < measured["sensitivity"] < 1


def test_a_test_file_may_lack_what_describes_the_training_rows(run):
    with_roles(300, 0).assign(branch=np.arange(300) // 3).to_csv("train.csv", index=False)
    loan_table(100, 1).assign(branch=None).to_csv("new.csv", index=False)
    notes = run(f"fit train.csv {FIT} --weights weight --groups branch --test new.csv --report page.html").stderr
    assert "Rows are weighted by weight." in Path("page.html").read_text("utf-8")
    assert "no column 'weight', so its rows are evaluated without it" in notes
    assert "missing values in 'branch', so its rows are evaluated without it" in notes


def test_a_model_without_probabilities_is_measured_by_its_labels(run, refuses):
    table = loan_table()
    model = SparseSVC().fit(table[["rate", "age"]], table["status"])
    save(model, "svm.json")
    measured = json.loads(run("evaluate svm.json clean.csv --target status --by job --json").stdout)
    good = table[table["status"] == "good"]
    assert measured["sensitivity"] == pytest.approx(model.score(good[["rate", "age"]], good["status"]))
    assert "auc" not in measured
    assert "By subgroup of job" in run("evaluate svm.json clean.csv --target status --by job").stdout
    refuses("monitor svm.json clean.csv", "another kind of model")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--weights noise", "'noise' of clean.csv has a negative weight"),
        ("--weights income", "'income' of clean.csv has a missing value"),
        ("--weights job", "does not hold numbers"),
        ("--weights age --max-error 0.2", "--max-error cannot be combined with --weights"),
        ("--time job", "'job' cannot be ordered"),
        ("--time opened --max-error 0.2", "--max-error cannot be combined with --time"),
        ("--by jbo", "'job'"),
        ("--min-sensitivity 0.9 --reject-cost 0.2", "--min-sensitivity cannot be combined with --reject-cost"),
        ("--min-specificity 0.9 --max-error 0.2", "--min-specificity cannot be combined with --max-error"),
    ],
)
def test_bad_roles_and_points_are_refused(refuses, options, words):
    refuses(f"fit clean.csv {FIT} {options}", words)


def test_monitor_reads_in_pieces_what_the_library_reads_at_once(run, monkeypatch):
    run(f"fit clean.csv {FIT} --reject-cost 0.3 -o m.json")
    new = with_roles(1500, 1)
    new["rate"] += 0.06
    new.loc[::3, "status"] = None
    new.to_csv("new.csv", index=False)
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 2000)
    found = json.loads(run("monitor m.json new.csv --weights weight --json").stdout)

    model, labelled = load("m.json"), new.dropna(subset="status")
    expected = model.monitor(new, sample_weight=new["weight"])
    columns = pd.DataFrame(found["columns"]).set_index("column").loc[expected.index]
    assert np.allclose(columns[["psi", "gaps", "unusual"]], expected[["psi", "gaps", "unusual"]])
    assert (columns["shift"]["rate"], columns["shift"]["job"]) == ("large", "stable")
    assert found["reject_rate"] == pytest.approx(expected["reject_rate"]["(score)"])
    auc = model.evaluate(labelled, labelled["status"], labelled["weight"]).auc
    assert (found["n_rows"], found["measured"]["n_rows"]) == (1500, 1000)
    assert found["measured"]["auc"] == pytest.approx(auc.value)

    monkeypatch.setattr(monitoring, "MOST_VALUES", 1200)
    sampled = json.loads(run("monitor m.json new.csv --weights weight --json").stdout)
    assert sampled["columns"] == found["columns"]
    assert 400 < sampled["measured"]["n_rows"] <= 600
    assert "random sample" in sampled["notes"][-1]


def test_monitor_names_what_moved_and_keeps_text_as_text(run):
    name = "<script>rate"
    loan_table().rename(columns={"rate": name}).to_csv("train.csv", index=False)
    run(f"fit train.csv {FIT} -o m.json")
    new = loan_table(500, 1).rename(columns={"rate": name})
    new.assign(**{name: 0.1, "status": new["status"].to_numpy()[::-1]}).to_csv("new.csv", index=False)
    shown = " ".join(run("monitor m.json new.csv --report page.html").stdout.split())
    assert f"There is a large shift in {name}" in shown
    assert "intervals do not overlap those estimated in training: Error, AUC" in shown
    page = Path("page.html").read_text("utf-8")
    assert "<script" not in page
    assert page.count("data:image/svg+xml") == 1 + len(load("m.json").selected_features_)


def test_monitor_without_labels_needs_neither_numba_nor_scikit_learn(run):
    run(f"fit clean.csv {FIT} -o m.json")
    loan_table(200, 1).drop(columns="status").to_csv("new.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "marginwise", "monitor", "m.json", "new.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "The rows have no labels" in " ".join(result.stdout.split())
    assert not re.search(r"\| +(numba|sklearn)$", result.stderr, re.M)


def test_monitor_asks_for_a_refit_of_a_format_1_model(refuses):
    shutil.copy(DATA / "format_1" / "adaptive.json", "old.json")
    refuses("monitor old.json clean.csv", "format 1", "A refit is needed")
