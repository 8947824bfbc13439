"""Tables whose rows are not independent, or whose columns give the answer away, still get an honest estimate."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit

from marginwise import AdaptiveClassifier, load, save
from marginwise.selection.plans import make_plan
from marginwise.tables.screening import Screened

pytestmark = pytest.mark.filterwarnings("ignore:Left out", "ignore:.*held out together")


def noise(n_rows, n_columns=8, seed=0):
    """The true error of any model is a half."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, np.arange(n_rows) * 2 // n_rows, rng


def screened(X, y):
    result = Screened.of(X)
    result.find_units(np.asarray(y))
    return result


def subjects(n_subjects=60, n_visits=10):
    X, y, rng = noise(n_subjects)
    subject = np.repeat(np.arange(n_subjects), n_visits)
    X = X.iloc[subject].reset_index(drop=True) + 0.1 * rng.normal(size=(subject.size, X.shape[1]))
    return X, rng.permutation(y)[subject], subject


@pytest.mark.parametrize("cv", [5, StratifiedKFold(5, shuffle=True, random_state=0)])
def test_copies_do_not_flatter_the_estimate(cv):
    X, y, _ = noise(150, 30)
    with pytest.warns(UserWarning, match="300 rows are duplicates"):
        model = AdaptiveClassifier(cv=cv).fit(pd.concat([X] * 3), np.tile(y, 3))
    assert model.error_.high > 0.45


def test_copies_with_identifiers_are_still_copies():
    X, y, rng = noise(150)
    X["amount"] = rng.lognormal(8, 1, 150).round()
    copied = pd.concat([X.assign(old=np.arange(150))] * 3).assign(new=np.arange(450))
    result = screened(copied, np.tile(y, 3))
    assert set(result.left_out) == {"old", "new"}
    assert np.array_equal(result.units, np.tile(np.arange(150), 3))


def test_repeats_in_a_coarse_table_are_independent():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3, size=(2000, 4))).add_prefix("x")
    assert screened(X, X["x0"] > 0).units is None


def test_so_are_repeats_where_the_columns_go_together():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.4
    X = pd.DataFrame(np.where(y[:, None], rng.integers(10, size=(600, 9)), rng.poisson(0.25, (600, 9))))
    assert X.duplicated().mean() > 0.3
    assert not screened(X.add_prefix("x"), y).notes


def test_a_certificate_counts_a_copied_row_once():
    X, _, _ = noise(400, 2)
    y = X["x0"].to_numpy() + X["x1"].to_numpy() > 0
    model = AdaptiveClassifier("linear", max_error=0.2).fit(pd.concat([X] * 3), np.tile(y, 3))
    assert model.certificate_.n_rows == 140


def test_no_row_changes_sides_in_a_split_by_time():
    units = np.arange(60) % 50
    plan = make_plan("cv", TimeSeriesSplit(3), np.zeros((60, 1)), units % 2, np.ones(60), None, 0, copies=units)
    for draw in plan.draws:
        assert draw.train.max() < draw.test.min()
        assert not set(units[draw.train]) & set(units[draw.test])


def with_one(values, value):
    return np.where(np.arange(values.size) == 17, value, values)


IDENTIFIERS = {
    "a missing value": lambda rng: with_one(np.arange(400), np.nan),
    "a repeat": lambda rng: with_one(np.arange(400), 16),
    "a wild one": lambda rng: with_one(np.arange(400), 999_999),
    "even skips": lambda rng: 100_000 + 70 * np.arange(400),
    "short skips": lambda rng: rng.integers(1, 4, 400).cumsum(),
    "long skips": lambda rng: rng.integers(1, 500, 400).cumsum(),
    "two batches": lambda rng: np.r_[1000:1200, 90_000:90_200],
    "shuffled": lambda rng: rng.permutation(rng.integers(1, 10, 400).cumsum()),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_an_untidy_identifier_is_left_out(kind):
    X, y, rng = noise(400)
    assert list(screened(X.assign(case=IDENTIFIERS[kind](rng)), y).left_out) == ["case"]


@pytest.mark.parametrize("seed", range(10))
def test_measurements_in_whole_numbers_stay(seed):
    X, _, rng = noise(300, seed=seed)
    X["income"] = np.sort(rng.lognormal(10, 0.6, 300).round())
    X["platelets"] = rng.normal(250_000, 50_000, 300).round()
    X["age"], X["valid"] = rng.integers(20, 80, 300), rng.integers(10**6, size=300)
    result = screened(X, X["age"] > 50)
    assert not result.left_out
    assert result.units is None


@pytest.mark.parametrize("name", ["code", "patient_id"])
@pytest.mark.parametrize("is_text", [True, False])
def test_a_subjects_rows_are_held_out_together(name, is_text):
    X, y, subject = subjects()
    X[name] = [f"S{number}" for number in subject] if is_text else 100 + subject
    with pytest.warns(UserWarning, match=f"'{name}', since it looks like a subject identifier.*`allow`"):
        model = AdaptiveClassifier().fit(X, y)
    assert list(model.left_out_) == [name]
    assert model.error_.value > 0.35


def test_a_subject_shows_in_the_other_columns_when_its_label_varies():
    X, y, subject = subjects()
    y = y ^ (np.random.default_rng(1).random(y.size) < 0.15)
    assert list(screened(X.assign(code=[f"S{number}" for number in subject]), y).left_out) == ["code"]


def test_a_subjects_own_measurements_stay():
    X, y, subject = subjects()
    X["income"] = np.random.default_rng(1).integers(20_000, 90_000, 60)[subject]
    assert list(screened(X.assign(code=subject), y).left_out) == ["code"]
    alone = screened(X, y)
    assert not alone.left_out
    assert np.unique(alone.units).size == 60


def test_allow_overrules_the_guard():
    X, y, subject = subjects()
    model = AdaptiveClassifier("linear", allow=["code"]).fit(X[["x0"]].assign(code=[f"S{n}" for n in subject]), y)
    assert not model.left_out_
    assert "code" in model.selected_features_
    with pytest.raises(ValueError, match=r"allow names 'X0', which is not a column of X\. Near matches: 'x0'"):
        AdaptiveClassifier(allow=["X0"]).fit(X, y)


@pytest.mark.parametrize("name", ["postcode", "hospital_id", "group"])
def test_a_true_category_stays(name):
    X, _, rng = noise(600)
    level = rng.integers(60, size=600)
    y = rng.random(600) < rng.choice([0.1, 0.9], 60)[level]
    result = screened(X.assign(**{name: [f"L{number}" for number in level]}), y)
    assert not result.left_out
    assert result.units is None


def test_a_column_that_gives_the_target_away_is_named(tmp_path):
    X, y, rng = noise(600)
    X["recovered"] = np.where(y ^ (rng.random(600) < 0.01), rng.lognormal(6, 1, 600), 0.0)
    with pytest.warns(UserWarning, match="'recovered' alone predicts the target almost perfectly"):
        model = AdaptiveClassifier("linear").fit(X, y)
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").notes_ == model.notes_


def test_a_column_that_is_merely_strong_is_not():
    X, y, _ = noise(600)
    assert not AdaptiveClassifier("linear").fit(X.assign(x0=X["x0"] + 2.5 * y), y).notes_


def test_a_calendar_date_is_named_with_its_period():
    X, y, rng = noise(600)
    X["opened"] = pd.date_range("2020-01-01", periods=600)
    with pytest.warns(UserWarning, match="calendar date 'opened'.*from about 2020-01-0. to 2021-08-1."):
        AdaptiveClassifier("linear").fit(X, y ^ (rng.random(600) < 0.2))


def test_a_weight_does_not_keep_a_rare_value(tmp_path):
    X, y, _ = noise(200, 1)
    X["job"] = np.where(y, "clerk", "farmer")
    X.loc[0, "job"] = "mayor"
    weights = np.where(X["job"] == "mayor", 50, 1)
    with pytest.warns(UserWarning, match="predicts the target"):
        save(AdaptiveClassifier().fit(X, y, sample_weight=weights), tmp_path / "model.json")
    assert "clerk" in (tmp_path / "model.json").read_text()
    assert "mayor" not in (tmp_path / "model.json").read_text()


def test_an_unread_column_leaves_only_its_name(tmp_path):
    X, _, rng = noise(1000, 1)
    X["job"] = rng.choice(["clerk", "farmer"], 1000)
    y = 2 * X["x0"] + (X["job"] == "clerk") + rng.logistic(size=1000) > 0
    save(AdaptiveClassifier(max_terms=1).fit(X, y), tmp_path / "model.json")
    assert "clerk" not in (tmp_path / "model.json").read_text()
    assert "farmer" not in (tmp_path / "model.json").read_text()
