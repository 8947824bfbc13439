"""Constraints, cards and reasons on the command line."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from marginwise import load
from tests.conftest import loan_table

FIT = "fit clean.csv --target status --jobs 1"


def test_constraints_reach_the_model_and_are_printed(run):
    options = "--positive BAD --increasing rate --decreasing income --keep noise --knots rate=0.05,0.15"
    options += " --knots opened=2021-01-01 --ordered 'job=skilled,Café owner,clerk,pilot' --increasing job"
    run(f"{FIT} {options} -o m.json")
    model = load("m.json")
    assert model.monotone == {"rate": 1, "job": 1, "income": -1}
    assert model.effects("job").index.tolist()[:4] == ["skilled", "café owner", "clerk", "pilot"]
    shown = run("show m.json").stdout
    for words in ("log-odds of bad", "(opened > 2021-01-01)", "never falls with an increase in rate or job", "noise."):
        assert words in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--positive worse", "not one of the classes 'bad', 'good'"),
        ("--increasing rat", "Near matches: 'rate'"),
        ("--increasing job", "--ordered"),
        ("--increasing age --decreasing age", "both"),
        ("--ordered job=clerk,skilled", "lacks 'café owner'"),
        ("--knots age", "COLUMN=A,B"),
        ("--knots age=young", "must be numbers"),
        ("--scorecard --loss hinge", "--loss does not apply"),
        ("--max-points 5 --base-odds 3", "clinical score"),
    ],
)
def test_bad_constraints_are_refused(refuses, options, words):
    refuses(f"{FIT} {options}", words)


@pytest.mark.parametrize("options", ["--scorecard", "--max-points 5 --max-terms 5"])
def test_a_card_gives_its_points(run, options):
    summary = json.loads(run(f"{FIT} {options} --positive bad -o m.json --json").stdout)
    card = load("m.json")
    assert [row["points"] for row in summary["card"]] == card.table_["points"].tolist()
    output = pd.read_csv(io.StringIO(run("predict m.json test.csv --explain").stdout))
    assert output["points"].tolist() == card.points(loan_table(200, 1)).tolist()
    assert output.loc[output["prediction"] == "bad", "reason_1"].str.contains(r"\(\d+ points?\)$").all()
    assert "add its points" in run("show m.json").stdout


@pytest.mark.parametrize("options", ["", "--positive bad", "--dictionary pairwise"])
def test_a_reason_is_what_the_typical_value_would_take_from_the_risk(run, options):
    table = loan_table(1500)
    table["debtor"] = np.where(np.arange(1500) % 12 == 0, "guarantor", "none")
    table.loc[table["debtor"] == "guarantor", "status"] = "good"
    table.to_csv("clean.csv", index=False)
    run(f"{FIT} {options} -o m.json")
    result = run("predict m.json clean.csv --explain")
    assert "raise the probability of bad" in result.stderr
    assert "half of the training rows" in result.stderr
    model, output = load("m.json"), pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)
    assert "debtor" in model.selected_features_
    assert not output.filter(like="reason").sum(axis=1).str.contains("debtor").any()
    safer = table[model.decision_function(table) >= np.median(model.decision_function(table))]
    for name in ("income", "rate", "job"):
        typical = model.formula_.typical_rows[1][model.selected_features_.index(name)]
        if name == "job":
            typical = safer[name].mode()[0]
        else:  # A round number near the median.
            assert safer[name].quantile(0.49) <= typical <= safer[name].quantile(0.51)
        rises = model.decision_function(table.assign(**{name: typical})) - model.decision_function(table)
        for rank in "123":
            is_given = output[f"reason_{rank}"].str.startswith(name).to_numpy()
            amounts = [float(re.search(r"\((.*)\)$", reason)[1]) for reason in output[f"reason_{rank}"][is_given]]
            assert amounts == pytest.approx(rises[is_given], abs=0.006)
            assert min(amounts, default=1) >= 0.05
    assert (output["reason_1"][output["prediction"] == "bad"] != "").all()
