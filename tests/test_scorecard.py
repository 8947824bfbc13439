"""Cards of whole points."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit

from marginwise import ScorecardClassifier, load, load_formula, save
from marginwise.learning import tuning
from marginwise.learning.shorten.points import Conditions, points_at_any_unit
from marginwise.report import Report
from marginwise.solvers.newton.signs import Signs
from tests.conftest import loan_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def printed_bands(text):
    """{column: [(band, points)]}, from the text alone."""
    bands, start = {}, ""
    for line in text.split("\n\n")[0].splitlines()[2:]:
        if not line.startswith("    "):
            own = bands.setdefault(line.strip(), [])
        elif match := re.fullmatch(r" +(.*?) +(-?\d+)( +[\d.]+%)*", line):
            own.append((start + match[1], int(match[2])))
            start = ""
        else:
            start += line.strip() + " "
    return bands


def band_points(bands, value):
    def holds(band):
        parts = band.split(", ")
        if pd.isna(value) or isinstance(value, str):
            return ("(missing)" if pd.isna(value) else value) in parts
        read = pd.Timestamp if isinstance(value, pd.Timestamp) else float
        return band == "any value" or (
            band != "(missing)" and all((value > read(part.split(" ", 1)[1])) == (part[0] == ">") for part in parts)
        )

    (points,) = [own for band, own in bands if holds(band)] or [own for band, own in bands if "(other)" in band]
    return points


def printed_decision(text, total):
    found = []
    for first, rest, action in re.findall(r"At a total of (-?\d+)(.*?), (.*)\.", text):
        low = -np.inf if rest == " or less" else int(first)
        high = np.inf if rest == " or more" else int(rest[4:]) if rest.startswith(" to ") else int(first)
        found += [(action.split()[-1], "undecided" in action)] * (low <= total <= high)
    (decision,) = found
    return decision


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_terms": 5, "max_points": 5, "reject_cost": 0.3},
        {"max_points": 3, "cost_matrix": [[0, 4], [1, 0]], "keep": ["noise"]},
        {"points_to_double": 2, "base_points": 0, "base_odds": 1, "max_reject_rate": 0.2},
        {"max_terms": 8, "max_points": 10, "max_error": 0.15},
    ],
)
def test_adding_up_the_printed_card_gives_the_models_decisions(options, positive):
    table = loan_table(1500)
    table.loc[table["income"].isna() & (table["age"] > 30), "status"] = "bad"
    card = ScorecardClassifier(pos_label=positive, **options).fit(table, table.pop("status"))
    new = loan_table(300, 1).drop(columns="status")
    new.loc[:20, "job"], new.loc[10:30, "rate"], new.loc[25:40, "opened"] = "pilot", np.nan, pd.NaT
    for at, knot in enumerate(card.effects("rate").index):
        new.loc[50 + at, "rate"] = knot
    text = card.formula()
    bands = printed_bands(text)
    assert bands == printed_bands(str(card.formula_))
    totals = [sum(band_points(own, row[name]) for name, own in bands.items()) for row in new.to_dict("records")]
    assert totals == card.points(new).tolist()
    decision = card.decide(new)
    assert [printed_decision(text, total) for total in totals] == list(zip(*decision[:2], strict=True))
    shift, sign, slope = re.search(r"exp\((\S+) (.) (\S+) \* total", text).groups()
    risks = expit(-float(shift) - float(sign + slope) * np.array(totals))
    assert_allclose(card.predict_proba(new)[:, card.classes_.tolist().index(positive)], risks, atol=1e-4)


def test_the_tables_count_the_training_rows(loans):
    X, y = loans
    weights = np.arange(300) % 3
    card = ScorecardClassifier(6, max_points=5, pos_label="bad").fit(X, y, sample_weight=weights)
    X, is_bad = X.iloc[np.arange(300).repeat(weights)], (y == "bad").to_numpy().repeat(weights)

    def rates(places):
        """Of those that five different rows have."""
        return pd.Series(is_bad).groupby(places).mean()[pd.Series(X.index).groupby(places).nunique() >= 5]

    for name, bands in card.table_.groupby("column"):
        numbered = list(zip(bands["band"], bands.index, strict=True))
        seen_bands = np.array([band_points(numbered, value) for value in X[name]])
        assert_allclose(
            bands["share"], pd.Series(seen_bands).value_counts(normalize=True).reindex(bands.index, fill_value=0)
        )
        assert_allclose(bands["rate"], rates(seen_bands).reindex(bands.index))
    assert_allclose(card.risks_["rate"], rates(card.points(X)).reindex(card.risks_["total"]))


@pytest.mark.parametrize(("max_terms", "max_points"), [(1, 5), (3, 1), (5, 5), (10, 5), ("auto", 2)])
def test_a_clinical_score_keeps_its_limits_and_rises_with_risk(max_terms, max_points):
    table = loan_table(2000)
    card = ScorecardClassifier(max_terms, max_points, pos_label="bad").fit(table, table.pop("status"))
    assert 0 < len(card.terms_) <= (60 if max_terms == "auto" else max_terms)
    assert card.terms_["coefficient"].isin(range(1, max_points + 1)).all()
    assert card.table_["points"].between(0, max_points).all()
    assert (card.table_.groupby("column")["points"].min() == 0).all()
    assert (np.diff(card.risks_["risk"]) > 0).all()
    assert_allclose(card.risks_["share"] @ card.risks_["risk"], card.class_shares_[0], atol=0.02)


def test_a_known_card_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 90, 8000), "pulse": rng.integers(50, 140, 8000)})
    X["noise"], X["smoker"] = rng.normal(size=8000), rng.choice(["yes", "no"], 8000)
    totals = 2 * (X["age"] > 50) + 3 * (X["age"] > 70) + 1 * (X["pulse"] <= 80) + 3 * (X["smoker"] == "yes")
    card = ScorecardClassifier(4, max_points=5).fit(X, rng.random(8000) < expit(0.7 * totals - 3))
    assert np.mean(card.points(X) == totals) > 0.95


def test_a_credit_scale_is_set_by_its_three_numbers(loans):
    X, y = loans
    card = ScorecardClassifier(points_to_double=40, base_points=500, base_odds=9, pos_label="bad").fit(X, y)
    bad, good = card.predict_proba(X).T
    assert_allclose(good / bad, 9 * 2 ** ((card.points(X) - 500) / 40))
    assert bad.mean() == pytest.approx(np.mean(y == "bad"), abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_the_rounding_comes_near_the_best_of_all_points(seed):
    rng = np.random.default_rng(seed)
    hessian, coefs = np.cov(rng.normal(size=(4, 12))), rng.normal(size=4)
    conditions = Conditions(np.arange(4), np.tile([0.0, 1.0], (4, 1)), Signs.free(4), 3.0)

    def explained(points):
        return (points @ hessian @ coefs) ** 2 / (points @ hessian @ points)

    best = max(explained(np.array(points)) for points in itertools.product(range(-3, 4), repeat=4) if any(points))
    assert explained(points_at_any_unit(hessian, coefs, conditions)[0][0]) == pytest.approx(best)


@pytest.mark.parametrize("options", [{}, {"max_points": 5}])
@pytest.mark.parametrize("has_signal", [True, False])
def test_a_card_is_saved_whole_and_reported(loans, options, has_signal, tmp_path):
    X, y = loans
    card = ScorecardClassifier(**options).fit(X, y if has_signal else ["b", "a", "b"] * 100)
    assert bool(card.selected_features_) == has_signal
    save(card, tmp_path / "card.json")
    loaded = load(tmp_path / "card.json")
    assert_frame_equal(loaded.table_, card.table_)
    assert_frame_equal(loaded.risks_, card.risks_)
    assert_array_equal(load_formula(tmp_path / "card.json").predict_proba(X), card.predict_proba(X))
    assert "The risk is P[" in Report(loaded).html()


def rare_effects(n, seed):
    """Narrow ranges and rare levels with strong effects."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.integers(200, size=n), "z": rng.normal(size=n), "flag": rng.random(n) < 0.015})
    X["job"] = rng.choice(list("abcdef"), n, p=[0.4, 0.3, 0.255, 0.015, 0.015, 0.015])
    odds = 2 * (X["x"] > 100) + 3 * (X["x"] > 102) - 3 * (X["x"] > 197) + X["z"] + 3 * X["flag"] - 3
    odds += X["job"].map(dict(zip("abcdef", [0, 1, -1, 4, -4, 2], strict=True)))
    is_missing = rng.random(n) < 0.01
    X.loc[is_missing, "z"] = np.nan
    return X, rng.random(n) < expit(odds + 4 * is_missing)


def known_shares(card):
    return card.table_[~card.table_["band"].isin(["(missing)", "(other)", "(other), (missing)"])]["share"]


@pytest.mark.parametrize(
    ("seed", "options"),
    enumerate(
        [{}, {"max_points": 5}, {"min_band_share": 0.1, "max_terms": 12}, {"min_band_share": 0.3, "monotone": {"x": 1}}]
    ),
)
def test_no_band_has_less_than_the_least_share(seed, options):
    X, y = rare_effects(4000, seed)
    card = ScorecardClassifier(**options).fit(X, y, sample_weight=np.random.default_rng(seed).uniform(0.2, 2, 4000))
    assert len(card.terms_) >= 3
    assert known_shares(card).min() >= card.min_band_share - 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_a_tall_table_keeps_the_least_share_of_all_its_rows(seed, monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 2500)
    X, y = rare_effects(20_000, seed)
    card = ScorecardClassifier().fit(X, y)
    for name, bands in card.table_.loc[known_shares(card).index].groupby("column"):
        own = card.table_[card.table_["column"] == name]
        numbered = list(zip(own["band"], own.index, strict=True))
        seen = X[name].map({value: band_points(numbered, value) for value in X[name].dropna().unique()})
        assert seen.value_counts()[bands.index].min() >= 0.02 * 20_000


def test_thin_bands_are_for_missing_values_and_for_what_the_user_asks():
    X, y = rare_effects(4000, 0)
    assert known_shares(ScorecardClassifier(min_band_share=0).fit(X, y)).min() < 0.02
    card = ScorecardClassifier(keep=["flag"], knots={"x": [100, 102]}).fit(X, y)
    thin = card.table_[card.table_["share"].between(1e-9, 0.02)]
    assert dict(zip(thin["column"], thin["band"], strict=True)) == {
        "x": "> 100, <= 102",
        "z": "(missing)",
        "flag": "> 0",
    }
    assert card.table_.query("column == 'z'").set_index("band")["points"].idxmin() == "(missing)"


@pytest.mark.parametrize("options", [{}, {"max_points": 3}])
def test_evidence_cutoffs_and_mean_risks_are_those_of_the_rows(options):
    X = loan_table(1500)
    is_bad = X.pop("status") == "bad"
    card = ScorecardClassifier(**options).fit(X, is_bad)
    for name, bands in card.weight_of_evidence().dropna().groupby("column"):
        own = card.table_[card.table_["column"] == name]
        seen = np.array([band_points(list(zip(own["band"], own.index, strict=True)), value) for value in X[name]])
        good, bad = pd.crosstab(seen, is_bad).replace(0, 0.5).loc[bands.index].to_numpy().T
        good, bad = good / np.sum(~is_bad), bad / np.sum(is_bad)
        assert_allclose(bands["woe"], np.log(good / bad))
        assert card.information_values()[name] == pytest.approx((good - bad) @ np.log(good / bad))

    totals, exact = card.points(X), card.cutoffs(X, is_bad)
    for cutoff, *found in exact.to_numpy():
        is_approved = (totals < cutoff) if options else (totals >= cutoff)
        rates = [
            is_approved.mean(),
            is_bad[is_approved].mean(),
            (~is_approved)[is_bad].mean(),
            is_approved[~is_bad].mean(),
        ]
        assert_allclose(found, rates, atol=1e-12)
    own = card.cutoffs().set_index("cutoff")
    assert len(own) > len(exact) / 2
    assert_allclose(own, exact.set_index("cutoff").loc[own.index], atol=0.005)

    lines = card.risks_["total"].searchsorted(totals, side="right") - 1
    means = pd.Series(card.predict_proba(X)[:, 1]).groupby(lines).mean()
    assert_allclose(card.risks_["predicted"].dropna(), means[np.bincount(lines)[means.index] >= 5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_terms": None}, "a scorecard needs a limited number of terms"),
        ({"max_points": 2.5}, "max_points must be a whole number"),
        ({"points_to_double": 0}, "points_to_double must be a finite number, above 0"),
        ({"points_to_double": 1e9}, "beyond the limit"),
        ({"min_band_share": 2}, "min_band_share must be a fraction"),
        ({"min_band_share": 0.5}, "must be below 0.5"),
        ({"base_odds": -1}, "base_odds"),
        ({"base_points": "600"}, "base_points must be a finite number"),
    ],
)
def test_bad_options_are_refused(loans, options, message):
    with pytest.raises(ValueError, match=message):
        ScorecardClassifier(**options).fit(*loans)


@pytest.mark.parametrize("options", [{}, {"max_points": 5}])
def test_a_card_validated_in_time_is_calibrated_on_all_its_rows(options):
    rng = np.random.default_rng(0)
    X, time = pd.DataFrame({"x": rng.normal(size=2000)}), np.linspace(-1.5, 1.5, 2000)
    y = rng.random(2000) < expit(X["x"] + time)
    model = ScorecardClassifier(n_jobs=1, **options).fit(X, y, time=time)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
