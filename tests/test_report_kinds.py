"""The page, the text and the JSON of each kind of target say what the model does."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from marginwise import AdaptiveClassifier, AdaptiveRegressor, AdaptiveSurvival, ScorecardClassifier, plots
from marginwise.report import Report
from marginwise.report.text import model_text, summary_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRADES = pd.CategoricalDtype(["low", "middle", "high"], ordered=True)


def rows(n, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(20, 80, n), "<i>job": rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2])})
    return X, strength * ((X["age"] - 50) / 30 + (X["<i>job"] == "c")).to_numpy(), rng


def claims(n, seed=0, strength=1.0):
    X, score, rng = rows(n, seed, strength)
    years = rng.uniform(0.1, 1, n)
    return X, pd.Series(rng.poisson(years * np.exp(score)), name="claims"), years


def deaths(n, seed=0, strength=1.0):
    X, score, rng = rows(n, seed, strength)
    times, ends = rng.exponential(5 * np.exp(-score)), rng.uniform(0, 12, n)
    return X, pd.DataFrame({"<i>death": times < ends, "$years^$": np.minimum(times, ends)})


def tables(page):
    """By heading, the cells of each line of the table that follows it, without their small print."""
    found = {}
    for heading, rest in re.findall(r"<h[23]>([^<]*)</h[23]>((?:(?!<h[23]>).)*)", page, re.S):
        lines = re.findall(r"<tr>(.*?)</tr>", re.sub(r"<small>.*?</small>", "", rest), re.S)
        cells = [re.findall(r"<t[hd](?![^>]*beside)[^>]*>(.*?)</t", line) for line in lines]
        found[html.unescape(heading)] = [list(map(html.unescape, line)) for line in cells]
    return found


def everything(model, *test, **of_test):
    """The page's tables, the text and the JSON."""
    report = Report(model, *test, **of_test)
    page = report.html()
    assert "<i>" not in page
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    data = json.loads(json.dumps(summary_of(model).data(report.test, []), allow_nan=False))
    return tables(page), model_text(model, report.test), data


def axes():
    return Figure().subplots()


def test_rates_have_relativities_a_lorenz_curve_and_bands():
    X, y, years = claims(1500)
    model = AdaptiveRegressor(dictionary="additive", loss="poisson").fit(X, y, exposure=years)
    X, y, years = claims(1000, 1)
    found, text, data = everything(model, X, y, exposure=years, by="<i>job")
    header, *lines = found["Formula"]
    assert header == ["Term", "Coefficient", "Relativity", "Rows"]
    assert sorted(float(line[1]) for line in lines) == sorted(model.terms_["coefficient"])
    assert_allclose([float(line[2]) for line in lines], np.exp([float(line[1]) for line in lines]), rtol=0.005)
    ratio = y.sum() / model.predict(X, exposure=years).sum()
    assert data["test"]["observed_over_expected"] == pytest.approx(ratio)
    assert f"observed total is {ratio:.2f} times" in " ".join(text.split())
    assert len(found["Observed against expected, by band of the prediction, on the test rows"]) == 11
    x, curve = plots.LorenzDisplay.from_estimator(model, X, y, exposure=years, ax=axes()).ax_.lines[0].get_data()
    assert 1 - 2 * np.trapezoid(curve, x) == pytest.approx(data["test"]["gini"], abs=0.005)
    with pytest.raises(TypeError, match="Poisson, gamma or Tweedie"):
        plots.ObservedExpectedDisplay.from_estimator(AdaptiveRegressor(dictionary="linear").fit(X, y))


def test_a_risk_can_be_worked_out_from_the_page_of_a_survival_model():
    model = AdaptiveSurvival(horizon=5, dictionary="linear").fit(*deaths(800))
    X, y = deaths(500, 1)
    found, text, data = everything(model, X, y, by="<i>job")
    assert found["Formula"][0][2] == "Hazard ratio"
    baseline = float(dict(found["Baseline survival"])["5"])
    assert_allclose(1 - baseline ** np.exp(model.predict(X)), model.predict_risk(X)[:, 0])
    assert [line[0] for line in found["Proportional hazards, on the test rows"][1:]] == [
        "the whole score",
        "age",
        "<i>job",
    ]
    assert f"concordance is {model.score(X, y):.3f}" in " ".join(text.split())
    assert "not proportional" not in text
    assert data["test"]["n_events"] == y["<i>death"].sum()
    *curves, _ = plots.KaplanMeierDisplay.from_estimator(model, X, y, ax=axes()).ax_.lines
    assert np.all(np.diff([np.interp(2, *curve.get_data()) for curve in curves]) < 0)


def test_an_effect_that_wears_off_is_pointed_out():
    X, score, rng = rows(1500, strength=1.5)
    early, late = rng.exponential(np.exp(-score)), rng.exponential(np.exp((X["<i>job"] == "c") * 1.5 - score))
    times = np.where(early < 0.15, early, 0.15 + late)
    y = pd.DataFrame({"death": times < 3, "years": times.clip(max=3)})
    assert "Hazards are not proportional for <i>job:" in model_text(AdaptiveSurvival().fit(X, y))


def test_a_survival_card_has_its_risks_at_the_horizon():
    model = AdaptiveSurvival(4, horizon=5, max_points=4).fit(*deaths(800))
    found, *_ = everything(model)
    assert [line[1] for line in found["Risk by total"][1:]] == [f"{risk:.1%}" for risk in model.risks_["risk"]]
    assert [int(line[1]) for line in found["Scorecard"][1:]] == model.table_["points"].tolist()


@pytest.mark.parametrize("multiclass", ["ordinal", "ovr"])
def test_ordered_classes_stand_in_their_order(multiclass):
    X, score, rng = rows(900)
    y = pd.Series(pd.cut(2 * score + rng.logistic(size=900), [-99, -1, 2, 99], labels=GRADES.categories))
    model = AdaptiveClassifier("linear", multiclass=multiclass).fit(X, y)
    found, text, _ = everything(model)
    assert "low < middle < high" in text
    counts = y.value_counts(sort=False)
    assert [line[:2] for line in found["Each class against the others"][1:]] == [[a, str(b)] for a, b in counts.items()]
    cells = plots.ConfusionDisplay.from_estimator(model, X, y, ax=axes()).ax_.texts
    confusion = pd.crosstab(y, pd.Categorical(model.predict(X), dtype=GRADES), dropna=False)
    assert [int(cell.get_text()) for cell in cells] == confusion.to_numpy().ravel().tolist()
    if multiclass == "ovr":
        header, intercepts, *_ = found["Formula"]
        assert [name.strip() for name in header[1:4]] == list(GRADES.categories)
        assert list(map(float, intercepts[1:4])) == model.formula_.intercepts[[1, 2, 0]].tolist()


def test_the_cohort_is_that_of_the_training_rows():
    X, score, rng = rows(1000)
    y = score + rng.logistic(size=1000) > 1
    X["age"] = X["age"].mask(X.index % 10 == 0)
    model = AdaptiveClassifier("linear").fit(X, y)
    found, _, data = everything(model, X, y)
    cohort = dict(found["Cohort"])
    assert float(cohort["median"]) == pytest.approx(X["age"].median(), abs=0.5)
    assert (cohort["missing"], cohort["True"]) == ("10.0%", f"{y.mean():.1%}")
    assert cohort["c"] == f"{np.mean(X['<i>job'] == 'c'):.1%}"
    assert data["test"]["observed_over_expected"] == pytest.approx(y.mean() / model.predict_proba(X)[:, 1].mean())


def test_a_kept_column_has_its_interval_and_the_others_have_none():
    X, y = deaths(800)
    model = AdaptiveSurvival(keep=["<i>job"], dictionary="linear").fit(X, y)
    found, text, data = everything(model)
    ratio = model.contrast("<i>job", "c", "a")
    assert {line[0]: line[2] for line in found["Hazard ratios with 95% intervals"]}[
        "c against a"
    ] == f"{ratio.value:.2f}"
    assert f"{ratio.low:.2f} to {ratio.high:.2f}" in text
    assert len(found["Hazard ratios, for the other inputs"]) == 2
    assert {line["column"]: line["low"] is None for line in data["contrasts"]} == {"age": True, "<i>job": False}


def test_the_log_of_revisions_has_each_cost_and_the_flipped_decisions():
    X, score, rng = rows(1200)
    y = score + rng.logistic(size=1200) > 0.5
    card = ScorecardClassifier().fit(X, y)
    revised = card.revise(X, y, drop=["<i>job"])
    moved = revised.recalibrate(X, rate=0.1)
    found, text, data = everything(moved)
    _, dropped, recalibrated = found["Revisions"]
    assert float(dropped[1]) == pytest.approx(revised.revisions_[0].loss_change.value, abs=1e-4)
    assert dropped[2] == f"{np.mean(card.predict(X) != revised.predict(X)):.1%}"
    assert recalibrated[1] == "not measured"
    assert [revision["loss_change_interval"] is None for revision in data["revisions"]] == [False, True]
    assert "with no labels" in " ".join(text.split())
    cutoff, _, bad_rate, *_ = moved.cutoffs().iloc[0]
    assert bad_rate == pytest.approx(moved.predict_proba(X)[moved.points(X) >= cutoff, 1].mean())


def test_models_with_no_signal_have_a_report():
    X, y, years = claims(200, 1, strength=0)
    for model in (
        AdaptiveRegressor(loss="tweedie").fit(X, y, exposure=years),
        AdaptiveSurvival().fit(*deaths(200, 1, 0)),
    ):
        found, text, _ = everything(model)
        assert "No signal was found" in text
        assert not found["Formula"]
