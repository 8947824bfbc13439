"""A row given as a dict gets the answers that it gets within a frame."""

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveClassifier


@pytest.fixture(scope="module")
def fitted():
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "a": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "b": rng.normal(size=n).round(1),
            "code": rng.integers(12, size=n),
            "job": rng.choice(["clerk", "farmer", "nurse", None], n),
            "rate": [f"{value}%" for value in rng.integers(1, 30, n)],
        }
    )
    score = X["a"].fillna(2) * (1 + 2 * (X["job"] == "nurse")) + 2 * (X["b"] > 0.5) + 3 * X["code"].isin([3, 7])
    score += X["rate"].str.rstrip("%").astype(int) / 10
    return AdaptiveClassifier("pairwise", reject_cost=0.2).fit(X, score + rng.logistic(size=n) > 3).formula_, X


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_a_dict_is_read_as_a_frame_is(fitted):
    formula, X = fitted
    kinds = {type(factor).__name__ for term in formula.terms for factor in term.factors}
    assert kinds == {"Ramp", "Interval", "Numbers", "Levels", "Missing"}
    new = X[:60].astype(object)
    new.loc[:5, "job"] = ["pilot", " Nurse", None, "", "CLERK", np.nan]
    new.loc[6:11, "b"] = [None, 1e9, 0.5, "0.7", -1e300, np.float32(0.25)]
    proba, decision = formula.predict_proba(new), formula.decide(new)
    for at, row in enumerate(new.to_dict("records")):
        np.testing.assert_allclose(formula.predict_proba(row)[0], proba[at], rtol=1e-12)
        own = formula.decide(row)
        assert own.label[0] == decision.label[at]
        assert own.rejected[0] == decision.rejected[at]
        assert own.unusual[0] == decision.unusual[at]


def test_a_bad_dict_is_refused_by_the_columns_name(fitted):
    formula, X = fitted
    row = X.iloc[0].to_dict()
    for change, message in [({"b": np.inf}, "'b'.*inf"), ({"b": "high"}, "'b'"), ({"rate": 12}, "'rate'")]:
        with pytest.raises(ValueError, match=message):
            formula.predict(row | change)
    del row["job"]
    with pytest.raises(ValueError, match=r"lacks 1 of the columns.*'job'"):
        formula.predict(row)
