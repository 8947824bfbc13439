"""Monotonic constraints, kept columns, knots and the positive class."""

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from marginwise import AdaptiveClassifier, ScorecardClassifier, load, save
from marginwise.learning import tuning
from marginwise.report import Report

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GRADES = ["None", "low", "fair", "high", "top", "unseen"]
SWEEPS = {
    "wave": np.linspace(-5, 5, 201),
    "debt": np.arange(-1.0, 14.0, 0.5),
    "opened": pd.date_range("2019-06-01", "2023-06-01", 100),
    "grade": GRADES,
}


def wavy_table(seed, n=1500):
    """No effect is monotone, and two are products, so every constraint binds."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"wave": rng.normal(size=n), "debt": rng.integers(12, size=n) * 1.0, "z": rng.normal(size=n)})
    days, grade = rng.integers(900, size=n), rng.choice(5, n, p=[0.3, 0.3, 0.2, 0.198, 0.002])
    score = np.sin(3 * table["wave"]) + 2 * table["wave"] * np.sign(table["z"]) + (table["debt"] % 3 == 0)
    score += 0.3 * (table["debt"] - 6) * (table["wave"] > 0) + np.cos(days / 150) + np.array([0, 1, -1, 2, 0])[grade]
    table["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    table["grade"] = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    return table.mask(rng.random(table.shape) < 0.07), np.where(rng.random(n) < expit(score - 1), "bad", "good")


def worst_violation(model, X, monotone, positive):
    worst = 0.0
    for name, sign in monotone.items():
        values = SWEEPS[name]
        swept = X.iloc[np.arange(150).repeat(len(values))].assign(**{name: np.tile(values, 150)})
        proba = model.predict_proba(swept)[:, model.classes_.tolist().index(positive)].reshape(150, -1)
        worst = max(worst, (-sign * np.diff(proba)).max())
    return worst


@pytest.mark.parametrize(
    ("seed", "model"),
    enumerate(
        [
            *[AdaptiveClassifier("pairwise")] * 3,
            AdaptiveClassifier(max_terms=4),
            AdaptiveClassifier("pairwise", max_terms=None),
            AdaptiveClassifier("pairwise", max_features=3, keep=["debt"], knots={"wave": [-1, 0, 1]}),
            AdaptiveClassifier("additive", loss="hinge", max_terms=None),
            AdaptiveClassifier("linear", loss="hinge", reject_cost=0.3, keep=["wave"]),
            ScorecardClassifier(),
            ScorecardClassifier(max_points=3),
            ScorecardClassifier(8, max_points=5, keep=["grade"]),
            AdaptiveClassifier("pairwise", max_terms=3, keep=["opened"]),
        ]
    ),
)
def test_no_row_moves_against_a_monotonic_constraint(seed, model):
    X, y = wavy_table(seed)
    rng = np.random.default_rng(seed)
    monotone, positive = dict(zip(SWEEPS, rng.choice([-1, 1], 4).tolist(), strict=True)), ["bad", "good"][seed % 2]
    model.set_params(monotone=monotone, pos_label=positive).fit(X, y)
    assert set(model.selected_features_) & set(monotone)
    assert worst_violation(model, X, monotone, positive) <= 1e-15


def test_the_sweep_finds_the_violations_of_a_free_model_and_products_survive_constraints():
    X, y = wavy_table(0, 4000)
    free = AdaptiveClassifier().fit(X, y)
    # The gentlest effect, of the date, moves the probability by up to 15 / 150 / 4 in one step of its sweep.
    assert all(worst_violation(free, X, {name: sign}, "bad") > 0.01 for name in SWEEPS for sign in (-1, 1))
    held = AdaptiveClassifier(monotone={"wave": 1, "debt": 1}, pos_label="bad").fit(X, y)
    assert {"wave", "z"} in map(set, held.terms_["columns"])


def test_monotonic_constraints_hold_after_the_refit_of_a_tall_table(monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 400)
    monkeypatch.setattr(tuning, "RARE_ROWS", 10)
    X, y = wavy_table(1, 12_000)
    monotone = {"wave": 1, "debt": -1, "opened": 1, "grade": 1}
    # These columns are kept, so they get terms by chance, whose signs all the rows would turn.
    model = AdaptiveClassifier("additive", monotone=monotone, keep=list(monotone), max_terms=15).fit(X, y)
    assert worst_violation(model, X, monotone, "good") <= 1e-15


def test_a_polars_enum_is_an_ordered_category():
    X, y = wavy_table(2)
    grades = polars.Series(
        X["grade"].astype(object).where(X["grade"].notna(), None).tolist(), dtype=polars.Enum(GRADES)
    )
    options = {"monotone": {"grade": -1}}
    expected = AdaptiveClassifier(**options).fit(X[["grade"]], y).formula()
    assert AdaptiveClassifier(**options).fit(polars.DataFrame({"grade": grades}), y).formula() == expected


def test_a_contradicted_constraint_is_obeyed_and_said(loans):
    X, y = loans
    with pytest.warns(UserWarning, match="contradict the monotonic constraint on 'rate'"):
        model = AdaptiveClassifier(monotone={"rate": -1, "income": -1, "noise": 1}, pos_label="bad").fit(X, y)
    assert sum("contradict" in note for note in model.notes_) == 1
    assert "rate" not in model.selected_features_
    page = Report(model).html()
    assert "clearly contradict" in page
    assert "The probability of bad never rises with an increase in rate or income." in page


def panel(seed, own_effect, n=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("gene")
    X["age"], X["sex"] = rng.uniform(30, 80, n).round(), rng.choice(["f", "m"], n)
    own = rng.normal(size=n)
    X["marker"] = (X["age"] - 55) / 14 + 0.5 * own
    return X, rng.random(n) < expit((X["age"] - 55) / 14 + own_effect * own)


@pytest.mark.parametrize("make", [AdaptiveClassifier, ScorecardClassifier])
def test_a_marker_is_chosen_only_for_what_it_adds_to_the_kept_columns(make):
    def chosen(own_effect):
        models = [make(keep=["age", "sex"], max_features=1).fit(*panel(seed, own_effect)) for seed in range(8)]
        assert all({"age", "sex"} <= set(model.selected_features_) for model in models)
        assert all(len(model.selected_features_) <= 3 for model in models)
        return sum("marker" in model.selected_features_ for model in models)

    assert chosen(0.0) == 0
    assert chosen(0.8) == 8


def test_kept_columns_are_not_shrunk():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 30))).assign(treated=rng.integers(2, size=400)).rename(columns=str)
    X["site"] = rng.choice(list("abcd"), 400)
    y = rng.random(400) < expit(0.5 * X["treated"] + 0.4 * (X["site"] == "b") + 1.5 * X["0"])
    model = AdaptiveClassifier(keep=["treated", "site"], max_features=1).fit(X, y)
    assert model.effects("site").nunique().item() == 4
    design = pd.get_dummies(X[["treated", "0", "site"]], drop_first=True)
    likeliest = LogisticRegression(C=1e6).fit(design, y).coef_[0, 0]
    # The other column is a bounded ramp here and a line there. The coefficient's standard error is 0.25.
    # Calibration also scales it up a little: over 40 seeds the difference is 0.04 on average, give or take 0.06.
    assert -0.08 < np.ptp(model.effects("treated").to_numpy()) - abs(likeliest) < 0.16


@pytest.mark.parametrize("options", [{}, {"max_terms": 2}, {"max_terms": None}, {"loss": "hinge", "max_terms": None}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_kept_columns_stay_where_nothing_has_a_signal(options, n_classes):
    X, _ = panel(0, 0.0, 200)
    model = AdaptiveClassifier(keep=["sex", "age"], **options).fit(X, np.arange(200) % n_classes)
    assert {"age", "sex"} <= set(model.selected_features_)
    assert model.frontier_["chosen"].sum() == 1


def test_a_kept_column_without_effect_outlasts_the_detours_of_a_capped_formula():
    X, y = wavy_table(0)
    X["idle"] = np.random.default_rng(1).normal(size=len(X))
    model = AdaptiveClassifier("pairwise", max_terms=3, keep=["idle"]).fit(X, y)
    assert len(model.terms_) == 3
    assert "idle" in model.selected_features_


def test_a_kept_column_stays_against_its_constraint(loans):
    model = AdaptiveClassifier(keep=["rate"], monotone={"rate": -1}, pos_label="bad").fit(*loans)
    assert (np.diff(model.effects("rate").to_numpy()[:, 0]) <= 0).all()


@pytest.mark.parametrize(
    "model", [AdaptiveClassifier(), AdaptiveClassifier("pairwise", max_terms=None), ScorecardClassifier()]
)
def test_only_the_given_knots_are_used(model, tmp_path):
    X, y = wavy_table(3, 3500)
    dates = [pd.Timestamp("2020-09-15"), "2021-05-05", np.datetime64("2021-11-11")]
    model.set_params(knots={"wave": np.array([0.77, -0.33]), "debt": [4], "opened": dates}).fit(X, y)
    used = {name: set() for name in X}
    for term in model.formula_.terms:
        for factor in term.factors:
            used[factor.column.name].update(factor.knots)
    assert set() < used["wave"] <= {-0.33, 0.77}
    assert used["debt"] == {4}
    assert set() < used["opened"] <= {18520, 18752, 18942}
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").fit(X, y).formula() == model.formula()


def test_an_arrays_columns_are_named_by_their_numbers():
    X, y = panel(0, 0.0)
    model = AdaptiveClassifier(keep=[1], monotone={0: 1}).fit(X[["age", "gene0"]].to_numpy(), y)
    assert model.selected_features_ == ["x0", "x1"]


@pytest.mark.parametrize("options", [{}, {"loss": "hinge", "reject_cost": 0.45, "max_terms": None}])
def test_the_positive_class_turns_the_score_and_nothing_else(loans, options, tmp_path):
    X, y = loans
    usual, turned = (AdaptiveClassifier(pos_label=label, **options).fit(X, y) for label in (None, "bad"))
    save(turned, tmp_path / "model.json")
    turned = load(tmp_path / "model.json")
    assert turned.formula().startswith("log-odds of bad = ")
    assert "P[bad] = 1 / (1 + exp(-log-odds))" in turned.formula()
    assert_allclose(turned.scores(X)["bad vs good"], -usual.scores(X)["good vs bad"])
    assert_allclose(turned.decision_function(X), usual.decision_function(X))
    for ours, theirs in zip(turned.decide(X), usual.decide(X), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"Incme": 1}}, "monotone names 'Incme', which is not a column of X. Near matches: 'income'"),
        ({"keep": ["agee"]}, "keep names 'agee'.*'age'"),
        ({"knots": {"rates": [1]}}, "knots names 'rates'.*'rate'"),
        ({"keep": "age"}, "keep must be a list"),
        ({"monotone": [1, 0]}, "monotone must be a dict"),
        ({"monotone": {"age": "up"}}, r"\+1 or -1 for 'age'"),
        ({"monotone": {"job": 1}}, "'job' is an unordered category"),
        ({"knots": {"job": [1]}}, "'job', which is a category"),
        ({"knots": {"age": ["old"]}}, "knots of 'age' must be numbers; got 'old'"),
        ({"knots": {"age": [np.nan]}}, "must be numbers"),
        ({"knots": {"age": 30}}, "must be a list of 1 to 100 numbers"),
        ({"knots": {"age": range(101)}}, "must be a list of 1 to 100 numbers"),
        ({"knots": {"opened": [2021]}}, "knots of 'opened' must be dates"),
        ({"keep": ["age", "job"], "max_terms": 1}, "keep names 2 columns, and each needs a term, but max_terms is 1"),
        ({"keep": ["constant"]}, "'constant' cannot be kept"),
        ({"pos_label": "worse"}, r"pos_label must be one of the classes \['bad', 'good'\]"),
    ],
)
def test_bad_constraints_are_refused_by_cause(loans, options, message):
    X, y = loans
    with pytest.raises(ValueError, match=message):
        AdaptiveClassifier(**options).fit(X.assign(constant=1.0), y)


@pytest.mark.parametrize("options", [{"monotone": {"age": 1}}, {"pos_label": 1}])
def test_what_needs_two_classes_is_refused_for_more(loans, options):
    with pytest.raises(ValueError, match="needs two classes"):
        AdaptiveClassifier(**options).fit(loans[0], np.arange(300) % 3)
