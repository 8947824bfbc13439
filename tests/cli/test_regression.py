"""A numeric target on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from marginwise import AdaptiveRegressor, load
from tests.test_regressor import houses


@pytest.fixture
def table(run):
    for name, seed in ("houses", 0), ("new", 1):
        X, y, _ = houses(400, seed)
        X.assign(price=y).round(2).to_csv(f"{name}.csv", index=False)
    return pd.read_csv("houses.csv")


def test_a_continuous_target_is_a_regression_and_says_so(run, table):
    result = run("fit houses.csv --target price --test new.csv -o m.json --report r.html --by town")
    assert "looks continuous" in result.stderr
    assert all(
        words in result.stdout for words in ("predicts the mean of price", "mean of price =", "Within the 90% interval")
    )
    model = AdaptiveRegressor().fit(table.drop(columns="price"), table["price"])
    assert load("m.json").formula() == model.formula()
    assert model.formula().splitlines()[1] in run("show m.json").stdout

    new = pd.read_csv("new.csv")
    written = pd.read_csv(io.StringIO(run("predict m.json new.csv --coverage 0.8 --explain").stdout))
    assert list(written) == ["prediction", "lower", "upper", "reason_1", "reason_2", "reason_3", "note"]
    assert_allclose(written["prediction"], model.predict(new))
    assert_allclose(written[["lower", "upper"]], model.predict_interval(new, 0.8))
    assert written["reason_1"][new["area"].argmin()].startswith("area is 3")

    measured = json.loads(run("evaluate m.json new.csv --json").stdout)
    assert measured["rmse"] == pytest.approx(np.sqrt(np.mean((new["price"] - model.predict(new)) ** 2)))
    assert "stable" in run("monitor m.json new.csv").stdout


def test_a_target_as_people_write_it(run, table):
    clean = json.loads(run("fit houses.csv --target price --json").stdout)
    prices = table["price"].map(lambda price: f"{price:.2f} €".replace(".", ","))
    unknown = table[:3].assign(price=["", "n/a", "NA"])
    pd.concat([table.assign(price=prices), unknown]).to_csv("euro.csv", sep=";", decimal=",", index=False)
    result = run("fit euro.csv --target price --json")
    assert json.loads(result.stdout)["formula"] == clean["formula"]
    assert "with no target, left out: 3" in result.stderr


def test_a_loss_asks_for_a_number_where_a_count_would_be_classes(run, table):
    table.assign(price=(table["price"] // 12).astype(int)).to_csv("counts.csv", index=False)
    assert "use --loss squared" in run("fit counts.csv --target price --dictionary linear").stderr
    assert json.loads(run("fit counts.csv --target price --quantile 0.8 --json").stdout)["predicts"] == "80% quantile"


def test_options_of_the_wrong_kind_of_target_are_refused(run, refuses, table):
    refuses("fit houses.csv --target price --reject-cost 0.2", "continuous", "needs classes")
    refuses("fit houses.csv --target price --loss huber --scorecard", "--scorecard needs a target with classes")
    refuses("fit houses.csv --target price --loss hinge --quantile 0.9", "--quantile does not apply")
    refuses("fit houses.csv --target price --quantile 1.5", "quantile must be")
    refuses("fit houses.csv --target town --loss squared", "'town'", "number")
    table.assign(price=7).to_csv("same.csv", index=False)
    refuses("fit same.csv --target price --loss squared", "constant")
    table.assign(price=table["price"].mask(table.index == 5, np.inf)).to_csv("infinite.csv", index=False)
    refuses("fit infinite.csv --target price", "infinite")
    run("fit clean.csv --target status --dictionary linear -o classes.json")
    refuses("predict classes.json test.csv --coverage 0.9", "--coverage needs a regression model")


def test_a_stray_word_does_not_turn_a_measurement_into_classes(table, refuses):
    prices = table["price"].astype(str).mask(table.index == 3, "about 200")
    table.assign(price=prices)[:200].to_csv("typed.csv", index=False)
    refuses("fit typed.csv --target price", "'about 200' on line 5")


def test_the_link_can_be_given(run, table):
    table.assign(price=table["price"].abs()).to_csv("positive.csv", index=False)
    result = run("fit positive.csv --target price --link log -o m.json --report r.html")
    assert " * exp(score)" in result.stdout
    assert load("m.json").link == "log"
    written = pd.read_csv(io.StringIO(run("predict m.json new.csv --explain").stdout))
    assert_allclose(written["prediction"], load("m.json").predict(pd.read_csv("new.csv")))
    assert written["reason_1"].dropna().str.contains(r"\(x [\d.]+\)$").all()
    assert "stable" in run("monitor m.json positive.csv").stdout
    assert json.loads(run("fit positive.csv --target price --link identity --json").stdout)["link"] == "identity"


def test_the_log_link_refuses_a_negative_target_with_its_line(refuses, table):
    table["price"] = table["price"].abs()
    table.loc[[2, 7], "price"] = [np.nan, -12.5]
    table.to_csv("negative.csv", index=False)
    refuses("fit negative.csv --target price --link log", "'price' is -12.5 on line 9")
    refuses("fit negative.csv --target price --link log --scorecard", "--link is for regression")
