import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from marginwise import AdaptiveClassifier, Formula, SparseSVC, SparseSVCCV, load, load_formula, save
from marginwise.formula import Interval, Levels, Numbers, Ramp
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.theory import GaussianClasses
from tests.conftest import loan_table
from tests.saved_models import DATA

AGE, OPENED = Column("age", "number"), Column("opened", "date")
JOB = Column("job", "category", ("a", "b, c", "d", "e", "f"))


@pytest.mark.parametrize(
    ("factor", "name", "values"),
    [
        (Ramp(AGE, 20, 40, 0.3), "ramp(age, 20, 40)", [0, 0, 0.5, 1, 1, 0.3]),
        (Ramp(AGE, 40, 20, 0.3), "ramp(age, 40, 20)", [1, 1, 0.5, 0, 0, 0.3]),
        (
            Ramp(OPENED, 20, 40.5, 0.3),
            "ramp(opened, 1970-01-21, 1970-02-10 12:00)",
            [0, 0, 10 / 20.5, 20 / 20.5, 1, 0.3],
        ),
        (Interval(AGE, 20, np.inf, 0.3), "age > 20", [0, 0, 1, 1, 1, 0.3]),
        (Interval(AGE, -np.inf, 30, 0.3), "age <= 30", [1, 1, 1, 0, 0, 0.3]),
        (Interval(AGE, 20, 40, 0.3), "20 < age <= 40", [0, 0, 1, 1, 0, 0.3]),
        (Numbers(AGE, (20.0, 40.0), 0.3), "age in {20, 40}", [0, 1, 0, 1, 0, 0.3]),
    ],
)
def test_factors_of_numbers(factor, name, values):
    assert factor.name == name
    assert_allclose(factor.values(np.array([-1e308, 20, 30, 40, 1e308, np.nan])), values)


@pytest.mark.parametrize(
    ("levels", "with_gaps", "name", "values"),
    [
        (("a",), None, "job = a", [1, 0, 0.3, 0.3]),
        (("a", "b, c"), True, "job in {a, 'b, c', (missing)}", [1, 0, 1, 0.3]),
        (("a", "b, c", "d", "e"), None, "job != f", [1, 0, 0.3, 0.3]),
        ((), True, "job is missing", [0, 0, 1, 0.3]),
        (JOB.levels, False, "job is not missing", [1, 1, 0, 0.3]),
    ],
)
def test_sets_of_levels(levels, with_gaps, name, values):
    factor = Levels(JOB, levels, with_gaps, 0.3)
    assert factor.name == name
    assert_allclose(factor.values(np.array([0, 4, np.nan, UNKNOWN])), values)


def test_it_cannot_be_changed(loans):
    formula = pickle.loads(pickle.dumps(AdaptiveClassifier("linear").fit(*loans).formula_))
    assert isinstance(formula, Formula)
    with pytest.raises(dataclasses.FrozenInstanceError):
        formula.intercepts = np.zeros(1)
    with pytest.raises(ValueError, match="read-only"):
        formula.coefficients[0] = 0


@pytest.mark.parametrize("model", [SparseSVC(), SparseSVC(reject_cost=0.3), SparseSVCCV(5, multiclass="multi_hinge")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_sparse_svm_has_one(model, n_classes):
    X, y = GaussianClasses(2 * np.eye(n_classes, 8)).sample(200, 0)
    formula = model.fit(X, y).formula_
    assert_allclose(formula.scores(X), X @ model.coef_.T + model.intercept_, atol=1e-12)
    for rows in (X, sparse.csr_array(X)):
        assert_array_equal(formula.predict(rows), model.predict(X))
        assert_array_equal(formula.decide(rows).rejected, model.decide(X).rejected)
    assert_allclose(
        formula.explain(X, centered=True).mean().drop("(intercept)", level=1 if len(model.coef_) > 1 else None),
        0,
        atol=1e-9,
    )
    assert all(f"* {name}" in str(formula) for name in model.selected_features_)
    with pytest.raises(ValueError, match="not probabilities"):
        formula.predict_proba(X)
    with pytest.raises(ValueError, match="'x0' has a missing value"):
        formula.predict(X * np.nan)


def test_it_is_saved_alone_or_read_from_its_model(loans, tmp_path):
    model = AdaptiveClassifier("linear", reject_cost=0.3).fit(*loans)
    save(model, tmp_path / "model.json")
    save(model.formula_, tmp_path / "formula.json")
    assert str(load(tmp_path / "formula.json")) == str(load_formula(tmp_path / "model.json")) == model.formula()
    with pytest.raises(ValueError, match="has no formula"):
        load_formula(DATA / "format_1" / "tree.json")


def run_without(modules, code, *arguments):
    barred = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    result = subprocess.run(
        [sys.executable, "-c", barred + code, *arguments], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_needs_neither_numba_nor_scikit_learn(loans, tmp_path):
    model = AdaptiveClassifier("linear").fit(*loans)
    save(model, tmp_path / "model.json")
    loan_table().to_csv(tmp_path / "rows.csv", index=False)
    code = """
import pandas, marginwise, marginwise.cli
formula, rows = marginwise.load_formula(sys.argv[2]), pandas.read_csv(sys.argv[3], parse_dates=["opened"])
formula.explain(rows), formula.predict(rows.drop(columns="status").to_numpy()), formula.text()
marginwise.cli.main()
"""
    output = run_without(
        ["numba", "sklearn"], code, "predict", tmp_path / "model.json", tmp_path / "rows.csv", "--explain"
    )
    assert [line.split(",")[0] for line in output.splitlines()[1:]] == model.predict(loans[0]).tolist()


def test_no_saved_model_needs_numba_to_predict():
    code = """
import json, marginwise
from tests.saved_models import DATA, answers, loans
for name, entry in json.loads((DATA / "format_1" / "expected.json").read_text()).items():
    print(len(answers(marginwise.load(DATA / "format_1" / f"{name}.json"), loans()[0][entry["columns"]])))
"""
    assert len(run_without(["numba"], code).split()) == 22


def test_effects_of_a_date_are_by_date(loans):
    effects = AdaptiveClassifier("linear").fit(*loans).effects("opened")
    assert pd.Timestamp("2020-01-01") <= effects.index[0] < effects.index[-1] <= pd.Timestamp("2022-07-01")
    assert effects.iloc[:, 0].is_monotonic_decreasing
