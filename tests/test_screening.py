"""No true predictor is lost for looking like a code, and no code is learned for looking like a predictor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from marginwise import AdaptiveClassifier, AdaptiveRegressor, save
from marginwise.tables.screening import Screened
from tests.misleading_tables import Predictor, Visits, postcodes

pytestmark = pytest.mark.filterwarnings(
    "ignore:Left out", "ignore:.*held out together", "ignore:.*gives the target", "ignore:.*it predicts the target"
)

PREDICTORS = [
    Predictor("job_title", "text", 3000, 15, noise=0.0),
    Predictor("job_title", "equal text", 300, 15, "number", noise=0.05, is_sorted=True),
    Predictor("patient_id", "text", 3000, 15, "classes", noise=0.0),
    Predictor("record_key", "text", 500, 25, noise=0.1, missing=0.1),
    Predictor("subject", "numbered", 600, 12, "number", noise=0.1),
    Predictor("hour", "cycle", 2400, 24, "number", noise=0.0, is_sorted=True),
    Predictor("hour", "cycle", 240, 24, noise=0.0),
    Predictor("month", "cycle", 120, 12, "classes", noise=0.05, is_sorted=True),
    Predictor("shift_no", "cycle", 520, 52, "number", noise=0.1),
    Predictor("dose_mg", "doses", 400, 20, noise=0.0, is_sorted=True),
    Predictor("batch_code", "doses", 500, 50, "number", noise=0.02, is_sorted=True),
    Predictor("customer_no", "whole", 1000, 200, noise=0.3),
    Predictor("serial_no", "whole", 1000, 60, "rare", noise=0.0),
    Predictor("year", "years", 120, kind="number", noise=0.001, is_sorted=True),
    Predictor("vintage", "years", 100, noise=0.0, is_sorted=True),
    Predictor("x0", "steps", 200, kind="number", noise=0.0, is_sorted=True),
    Predictor("visit_number", "steps", 300, noise=0.5, is_sorted=True),
    Predictor("body_mass_index", "measured", 300, noise=0.0),
    Predictor("risk_id", "measured", 300, kind="number", noise=0.0, is_sorted=True, missing=0.05),
    Predictor("id", "measured", 400, kind="classes", noise=0.5),
]

#: With 1,000 subjects an error of a half has a standard error of under 2 points, so 5 points is no matter of luck.
CODES = [
    Visits("hospital_number", "text", 1000, (6, 6)),
    Visits("statement_id", "text", 1000, (2, 10), is_sorted=True),
    Visits("state", "text", 1000, (2, 10), "classes"),
    Visits("postcode", "text", 1000, (5, 8), "number", noise=0.3),
    Visits("product", "text", 1000, (6, 6), "rare", missing=0.1),
    Visits("category", "text", 1000, (3, 9), noise=0.5, effect=0.5),
    Visits("diagnosis_type", "text", 1000, (6, 6), noise=0.7, is_sorted=True, decimals=1),
    Visits("age", "serial", 1000, (5, 5), is_sorted=True),
    Visits("region", "serial", 1000, (1, 9), "number", noise=0.2, effect=0.5),
    Visits("income", "random", 1000, (2, 10), effect=0.7),
    Visits("score", "skipping", 1000, (5, 5), "classes", is_sorted=True, missing=0.05),
    Visits("grade", "by target", 1000, (4, 4), is_sorted=True),
    Visits("hospital_number", "by target", 1000, (1, 8), "number"),
    Visits("site", "by target", 1000, (2, 6), noise=0.3, decimals=4),
    Visits(None, "", 1000, (5, 5), decimals=1),
    Visits(None, "", 1000, (2, 8), "number", noise=0.3, decimals=4, effect=0.5),
    Visits(None, "", 1000, (2, 8), "classes", is_sorted=True, decimals=1, missing=0.05),
]


def screened(X, y, allowed=(), **options):
    result = Screened.of(X, allowed)
    result.find_units(np.asarray(y), **options)
    return result


def fitted(case, X, y, dictionary="additive", **options):
    estimator = AdaptiveRegressor if case.kind == "number" else AdaptiveClassifier
    return estimator(dictionary=dictionary, n_jobs=1, **options).fit(X, y)


def name_of(case):
    return f"{case.name}-{case.form}-{case.kind}"


def same_division(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


@pytest.mark.parametrize("case", PREDICTORS, ids=name_of)
def test_a_true_predictor_is_learned(case):
    for seed in range(5):
        result = screened(*case.draw(seed))
        assert not result.left_out
        assert result.units is None
    assert case.name in fitted(case, *case.draw(0)).selected_features_


@pytest.mark.parametrize("case", CODES, ids=name_of)
def test_the_estimate_holds_for_new_subjects(case, tmp_path):
    X, y, _ = case.draw(0)
    model = fitted(case, X, y)
    assert list(model.left_out_) == ([case.name] if case.name else [])
    new = [case.draw(seed) for seed in (1, 2, 3)]
    if case.kind == "number":
        true = np.mean([model.score(X, y) for X, y, _ in new])
        assert model.performance_.r2.value == pytest.approx(true, abs=0.05)
    else:
        true = np.mean([np.mean(model.predict(X) != y) for X, y, _ in new])
        assert model.error_.value == pytest.approx(true, abs=0.05)
    if case.form == "text":
        save(model, tmp_path / "model.json")
        saved = (tmp_path / "model.json").read_text()
        assert not any(code in saved for code in X[case.name].dropna().unique())


@pytest.mark.parametrize(
    "case",
    [Visits("hospital_number", "text"), Visits("statement_id", "serial"), Visits(None, "", decimals=1)],
    ids=name_of,
)
def test_memorised_subjects_earn_no_certificate(case):
    X, y, _ = case.draw(0)
    with pytest.warns(UserWarning, match="could not be certified"):
        model = fitted(case, X, y, max_error=0.05)
    assert model.certificate_.n_rows == 105  # one for each of 35% of the subjects
    assert model.decide(case.draw(1)[0]).rejected.all()


@pytest.mark.parametrize("name", ["where", "postcode"])
def test_a_category_of_many_levels_is_learned(name):
    X, y, _ = postcodes(10_000, 400, seed=0)
    new, new_y, chances = postcodes(10_000, 400, seed=1)
    names = {"where": name}
    model = AdaptiveClassifier("additive", n_jobs=1).fit(X.rename(columns=names), y)
    found = roc_auc_score(new_y, model.predict_proba(new.rename(columns=names))[:, 1])
    without, best = roc_auc_score(new_y, new["a"]), roc_auc_score(new_y, chances)
    assert found > (without + best) / 2


@pytest.mark.parametrize(("n_rows", "n_levels"), [(2000, 200), (6000, 2000), (60_000, 3000)])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_it_stays_in_any_order_and_with_its_coordinates(n_rows, n_levels, is_sorted):
    X, y, _ = postcodes(n_rows, n_levels, seed=0, has_coordinates=True)
    order = np.argsort(X["where"].to_numpy()) if is_sorted else np.arange(n_rows)
    for table in (X[["a", "b", "where"]], X.rename(columns={"where": "postcode"})):
        result = screened(table.iloc[order], y[order])
        assert not result.left_out
        assert result.units is None


def visits(n_subjects=200, **options):
    """A table with no code, the targets, each row's subject, and a generator."""
    return *Visits(None, "", n_subjects, (2, 12), **options).draw(0), np.random.default_rng(1)


def text(numbers):
    return np.char.add("K", numbers.astype(str))


@pytest.mark.parametrize("kind", ["binary", "rare", "classes", "number"])
@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_visits_are_found_by_height_and_weight(kind, decimals):
    X, y, subject, _ = visits(kind=kind, noise=0.3, decimals=decimals)
    result = screened(X, y)
    assert not result.left_out
    assert same_division(result.units, X.groupby(["height", "weight"]).ngroup())
    assert pd.Series(result.units).groupby(subject).nunique().max() == 1
    assert "'height' and 'weight'" in result.notes[0]


def test_a_measurement_that_sometimes_changes_does_not_split_a_subject():
    X, y, subject, rng = visits(decimals=2)
    X["dosage"] = np.where(rng.random(y.size) < 0.2, rng.normal(size=y.size), rng.normal(size=200)[subject])
    assert same_division(screened(X, y).units, subject)


def test_a_constraint_on_a_measurement_does_not_hide_the_visits():
    X, y, subject, _ = visits(decimals=2)
    assert same_division(screened(X, y, allowed=["height", "weight"]).units, subject)


def test_rows_that_are_alike_by_chance_stay_independent():
    rng = np.random.default_rng(0)
    celsius, first = rng.normal(15, 8, 2000).round(1), rng.normal(100, 15, 2000).round()
    X = pd.DataFrame({"celsius": celsius, "fahrenheit": 1.8 * celsius + 32, "first": first})
    X["second"], X["noise"] = first + rng.integers(-1, 2, 2000), rng.normal(size=2000)
    for y in (celsius + first, celsius > 15, first > 100):
        assert screened(X, y).units is None


def test_every_code_of_a_subject_goes_and_all_else_about_it_stays():
    X, y, subject, rng = visits(is_sorted=True)
    X = X.assign(entry=np.arange(y.size), who=text(subject), file=5000 + subject)
    X["income"], X["age"] = rng.integers(20_000, 90_000, 200)[subject], rng.integers(20, 80, 200)[subject]
    X["ward"] = text(rng.integers(100, size=200))[subject]
    result = screened(X, y)
    assert list(result.left_out) == ["entry", "who", "file"]
    assert same_division(result.units, subject)


def test_households_are_found_above_their_members():
    X, _, subject, rng = visits(400)
    household = subject // 3
    result = screened(X.assign(one=text(subject), other=text(household)), rng.integers(2, size=134)[household])
    assert list(result.left_out) == ["one", "other"]
    assert same_division(result.units, household)


def test_crossed_codes_do_not_chain_all_rows_together():
    X, y, subject, rng = visits()
    result = screened(X.assign(patient=text(subject), employee=text(rng.integers(60, size=y.size))), y)
    assert list(result.left_out) == ["patient", "employee"]
    assert same_division(result.units, subject)


def test_a_default_code_is_no_subject():
    X, y, subject, _ = visits()
    is_known = subject % 3 > 0
    result = screened(X.assign(who=np.where(is_known, text(subject), "anonymous")), y)
    assert same_division(result.units, np.where(is_known, subject, -1 - np.arange(y.size)))


def test_a_few_subjects_with_most_of_the_rows_do_not_hide_the_others():
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.repeat(np.arange(800), np.minimum(rng.zipf(1.8, 800), 400)))
    X = pd.DataFrame({"a": rng.normal(size=subject.size), "who": text(subject)})
    assert same_division(screened(X, rng.integers(2, size=800)[subject]).units, subject)


def test_oversampled_visits_are_held_out_by_subject():
    X, y, subject, rng = visits()
    rows = rng.integers(y.size, size=3 * y.size)
    assert same_division(screened(X.assign(who=subject).iloc[rows], y[rows]).units, subject[rows])


def test_a_subjects_name_needs_no_help_from_the_target():
    X, y, subject, rng = visits()
    result = screened(X.assign(PatientID=7 * subject), rng.permutation(y))
    assert list(result.left_out) == ["PatientID"]
    assert same_division(result.units, subject)


def test_hundreds_of_rows_are_a_subjects_only_by_name_and_other_columns_together():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(30), 300)
    noise = pd.DataFrame(rng.normal(size=(9000, 3))).add_prefix("x")
    alike, y = noise + 2 * rng.normal(size=(30, 3))[subject], rng.integers(2, size=30)[subject]
    assert list(screened(alike.assign(subject=subject), y).left_out) == ["subject"]
    assert not screened(noise.assign(subject=subject), y).left_out
    assert not screened(alike.assign(grade=text(subject)), y).left_out


def test_a_column_that_repeats_the_groups_goes():
    X, y, subject, rng = visits()
    X = X.assign(who=text(subject), ward=text(rng.integers(100, size=200))[subject])
    assert list(screened(X, rng.permutation(y), groups=subject).left_out) == ["who"]
    assert list(screened(X.drop(columns="who"), y, groups=subject).left_out) == []


def test_subjects_that_cross_the_groups_do_not_chain_them_together():
    X, y, subject, rng = visits()
    result = screened(X.assign(who=text(subject)), y, groups=rng.integers(20, size=y.size))
    assert list(result.left_out) == ["who"]
    assert result.units is None


def test_a_table_of_counts_keeps_its_columns():
    X = pd.MultiIndex.from_product([text(np.arange(40)), range(18, 22), [0, 1]], names=["trade", "band", "died"])
    X = X.to_frame(index=False)
    result = screened(X[["trade", "band"]], X["died"])
    assert not result.left_out
    assert result.units is None


@pytest.mark.parametrize("kind", ["binary", "classes", "number"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_numbers_given_after_sorting_by_the_target_go(kind, is_shuffled):
    X, y = Predictor("dose", "whole", 300, 20, kind).draw(0)
    order = np.argsort(y, kind="stable")
    X, y = X.iloc[order].assign(score=np.arange(300)), y[order]
    order = np.random.default_rng(0).permutation(300) if is_shuffled else np.arange(300)
    assert list(screened(X.iloc[order], y[order]).left_out) == ["score"]


def test_a_trend_that_a_stronger_column_hides_keeps_its_counter():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"strong": rng.random(80), "edition": np.arange(80), "entry": rng.permutation(80)})
    result = screened(X, 10 * X["strong"] + 0.01 * X["edition"] + 0.1 * rng.normal(size=80))
    assert list(result.left_out) == ["entry"]
    assert [column.name for column in result.columns] == ["strong", "edition"]
    assert np.array_equal(result.table, X[["strong", "edition"]])
    assert "'edition' looks like a row identifier, but was kept" in result.notes[0]


def test_subjects_are_found_in_a_sample_of_a_tall_table():
    X, y, subject = Visits("region", "text", 30_000, (2, 8), "rare", decimals=5).draw(0)
    assert same_division(screened(X, y).units, subject)
    assert same_division(screened(X.drop(columns="region"), y).units, subject)


@pytest.mark.parametrize("seed", range(4))
def test_any_small_table_is_screened_without_a_fault(seed):
    rng = np.random.default_rng(seed)
    for _ in range(50):
        n_rows = rng.integers(1, 90)
        cells = rng.integers(rng.integers(1, 2 * n_rows + 1, 4), size=(n_rows, 4))
        X = pd.DataFrame(
            {"id": np.arange(n_rows), "patient": cells[:, 0], "b": cells[:, 1] / 7, "c": text(cells[:, 2])}
        )
        X = X.mask(rng.random(X.shape) < rng.choice([0, 0.3, 0.95], 4)).assign(d=cells[:, 3] % 9)
        y = cells[:, rng.integers(4)] % rng.integers(1, 6)
        with np.errstate(all="raise"):
            result = screened(X, y.astype(float) if rng.random() < 0.5 else y)
        assert result.table.shape == (n_rows, 5 - len(result.left_out))
