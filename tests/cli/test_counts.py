"""A file of counts gives what the file of its expanded rows gives."""

import json

import pytest

from tests.test_counts import people

FIT = "--target y --jobs 1"


@pytest.fixture
def run_on_counts(run):
    cells = people(2000, 0).value_counts(sort=False).reset_index()
    cells.to_csv("counts.csv", index_label="rownames")
    cells.drop(columns="count").loc[cells.index.repeat(cells["count"])].to_csv("people.csv", index=False)
    cells.assign(count=cells["count"] / 3).to_csv("thirds.csv", index=False)
    run(f"fit people.csv {FIT} -o model.json")
    return run


def test_fit_counts_the_observations_and_says_so_once(run_on_counts):
    result = run_on_counts(f"fit counts.csv {FIT} --weights count --report report.html")
    assert result.stdout.startswith("Trained on 2,000 rows.")
    assert result.stderr.count("treated as counts") == 1
    result = run_on_counts(f"fit counts.csv {FIT} --weights count --weight-kind sampling --drop rownames")
    assert result.stdout.startswith("Trained on 16 rows.")
    assert "treated as" not in result.stderr


@pytest.mark.parametrize("command", ["evaluate", "monitor"])
@pytest.mark.parametrize("kind", ["auto", "frequency"])
def test_new_counts_are_as_many_rows(run_on_counts, command, kind):
    expected = json.loads(run_on_counts(f"{command} model.json people.csv --json").stdout)
    people(2000, 0).value_counts(["c0", "y"], sort=False).to_csv("margins.csv")
    result = run_on_counts(f"{command} model.json margins.csv --json --weights count --weight-kind {kind}")
    found = json.loads(result.stdout)
    assert result.stderr.count("treated as counts (frequency weights) of 2,000") == (kind == "auto")
    assert found["n_rows"] == 2000
    assert found.get("columns") == expected.get("columns")
    assert found.get("measured", found)["error_interval"] == expected.get("measured", expected)["error_interval"]


@pytest.mark.parametrize("command", ["evaluate", "monitor"])
def test_declared_counts_must_be_whole(run_on_counts, refuses, command):
    refuses(f"{command} model.json thirds.csv --weights count --weight-kind frequency", "whole numbers")
