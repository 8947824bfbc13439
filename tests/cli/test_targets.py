"""Rates, survival and ordered classes on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from marginwise import load
from tests.test_ordinal import LEVELS, patients
from tests.test_rates import policies
from tests.test_survival import cohort


def write(name, X, y):
    table = pd.concat([X, y], axis=1)
    table.to_csv(name, index=False)
    return table


def table_of(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_a_rate_from_fitting_to_exporting(run):
    X, y, _ = policies(n_rows=1500)
    write("claims.csv", X, y)
    write("later.csv", *policies(n_rows=500, seed=1)[:2])
    fit = run("fit claims.csv --target paid --exposure years --test later.csv -o m.json --report r.html --jobs 1")
    model = load("m.json")
    assert "paid per unit of years" in fit.stdout
    assert (model.loss, "years" in model.feature_names_in_) == ("poisson", False)
    plain = run("predict m.json claims.csv")
    assert "rate per unit of 'years'" in plain.stderr
    assert_allclose(table_of(plain)["prediction"], model.predict(X))
    totals = table_of(run("predict m.json claims.csv --exposure years --coverage 0.9 --explain"))
    assert_allclose(totals["prediction"], totals["rate"] * X["years"])
    assert_allclose(totals[["lower", "upper"]], model.predict_interval(X, exposure="years"), atol=1e-12)
    measured = json.loads(run("evaluate m.json claims.csv --json").stdout)
    assert measured["gini"] == pytest.approx(model.evaluate(X, y).gini.value)
    assert '"upper"' in run("export m.json --to sql --exposure years --coverage 0.8").stdout
    run("monitor m.json later.csv")
    run("fit claims.csv --target paid --power 1.3 --drop years -o m.json --jobs 1")
    assert load("m.json").variance_power == 1.3


def test_bad_rates_are_refused_by_line(run, refuses):
    table = write("claims.csv", *policies(n_rows=200)[:2])
    table.loc[2, "paid"] = np.nan  # A row that is left out must not shift the lines.
    for column, value, words in [
        ("paid", -1, "target is -1 on line 9"),
        ("years", 0, "With no exposure the target must be 0, but it is 3 on line 9"),
        ("years", -1, "negative exposure on line 9"),
        ("years", np.nan, "missing value on line 9"),
    ]:
        bad = table.copy()
        bad.loc[7, "paid"] = 3
        bad.loc[7, column] = value
        bad.to_csv("bad.csv", index=False)
        refuses("fit bad.csv --target paid --exposure years", words)
    refuses("fit claims.csv --target paid --exposure years --loss huber", "--exposure needs the loss")
    refuses("fit claims.csv --target paid --exposure years --scorecard", "needs a target with classes")
    refuses("fit claims.csv --target paid --horizon 5", "needs --duration")


def test_a_count_is_a_number_and_codes_are_classes(run):
    X, y, _ = policies(n_rows=1500, base=3)
    write("visits.csv", X, y.clip(upper=15))
    assert "looks like a count" in run("fit visits.csv --target paid --dictionary linear -o m.json --jobs 1").stderr
    assert not load("m.json").formula_.classes.size
    write("codes.csv", X[:300], pd.Series(np.arange(300) % 12, name="code"))
    run("fit codes.csv --target code --dictionary linear -o m.json --jobs 1")
    assert load("m.json").classes_.size == 12


@pytest.mark.parametrize(
    ("marks", "option"), [((0, 1), ""), (("No", "Yes"), ""), (("alive", "dead"), "--positive dead")]
)
def test_survival_from_fitting_to_exporting(run, marks, option):
    X, y, _ = cohort(800)
    y["death"] = np.array(marks)[y["death"].astype(int)]
    write("cohort.csv", X, y)
    fit = run(f"fit cohort.csv --target death --duration years --horizon 5 {option} -o m.json --jobs 1")
    model = load("m.json")
    assert "hazard ratio" in fit.stdout
    assert model.feature_names_in_.tolist() == list(X)
    assert_allclose(table_of(run("predict m.json cohort.csv"))["risk_5"], model.predict_risk(X)[:, 0])
    risks = table_of(run("predict m.json cohort.csv --horizon 1 --horizon 2.5 --explain"))
    assert_allclose(risks[["risk_1", "risk_2.5"]], model.predict_risk(X, [1, 2.5]))
    measured = json.loads(run("evaluate m.json cohort.csv --horizon 3 --json").stdout)
    assert measured["horizon"] == 3
    assert measured["concordance"] > 0.6
    assert '"risk_2"' in run("export m.json --to python --horizon 2").stdout
    run("monitor m.json cohort.csv")


def test_a_survival_card(run):
    X, y, _ = cohort(800)
    write("cohort.csv", X, y)
    write("later.csv", *cohort(300, seed=1)[:2])
    run("fit cohort.csv --target death --duration years --max-points 4 --test later.csv -o m.json --report r.html")
    assert table_of(run("predict m.json cohort.csv"))["points"].tolist() == load("m.json").points(X).tolist()
    assert "Each point multiplies the hazard" in run("show m.json").stdout


def test_follow_up_time_is_not_quietly_a_predictor(run, refuses):
    X, y, _ = cohort(600, follow_up=60)
    write("cohort.csv", X, y.set_axis(["status", "time"], axis=1))
    refuses("fit cohort.csv --target status", "'time' looks like the time to the event", "--duration 'time'")
    run("fit cohort.csv --target status --allow time --dictionary linear --jobs 1")
    write("cohort.csv", X, cohort(600)[1].set_axis(["label", "futime"], axis=1))
    refuses("fit cohort.csv --target label", "'futime' looks like")
    # A loan's term rises with the risk.
    write("loans.csv", X, y.set_axis(["status", "duration"], axis=1).assign(duration=X["age"].round()))
    run("fit loans.csv --target status --dictionary linear --jobs 1")


def test_bad_survival_is_refused(run, refuses):
    table = write("cohort.csv", *cohort(200)[:2]).astype({"death": int})
    fit = "fit bad.csv --target death --duration years"
    table.assign(years=table["years"].mask(table.index == 7, -1)).to_csv("bad.csv", index=False)
    refuses(fit, "negative time on line 9")
    table.assign(death=table["death"].mask(table.index == 50, 2)).to_csv("bad.csv", index=False)
    refuses(fit, "must have two values", "on line 52")
    table.assign(death=0).to_csv("bad.csv", index=False)
    refuses(fit, "no events at all")
    table.to_csv("bad.csv", index=False)
    refuses(f"{fit} --horizon 1826", "beyond the follow-up")
    refuses(f"{fit} --reject-cost 0.2", "--reject-cost does not apply to a survival model")


def test_ordered_classes(run, refuses):
    write("trial.csv", *patients(800)[:2])
    fit = run(f"fit trial.csv --target outcome --ordered outcome={','.join(LEVELS)} --increasing dose -o m.json")
    assert "none < mild < severe < fatal" in fit.stdout
    assert list(table_of(run("predict m.json trial.csv --explain")))[2:6] == [f"probability_{one}" for one in LEVELS]
    run("evaluate m.json trial.csv")
    run("monitor m.json trial.csv")
    refuses("fit trial.csv --target outcome --ordered outcome=none,mild,fatal", "lacks 'severe'")
    refuses("fit trial.csv --target outcome --multiclass ordinal", "--ordered")
