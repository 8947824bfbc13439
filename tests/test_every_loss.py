"""Properties that every loss must have, on small tables and on tall ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

from marginwise import AdaptiveClassifier, AdaptiveRegressor
from marginwise.learning import tuning
from marginwise.learning.finish import formulas
from marginwise.learning.reference import cv_path
from marginwise.support.importance import important_rows
from marginwise.tables import binning

pytestmark = pytest.mark.filterwarnings("ignore")

MODELS = {
    "logistic": AdaptiveClassifier(),
    "hinge": AdaptiveClassifier(loss="hinge"),
    "squared": AdaptiveRegressor(),
    "huber": AdaptiveRegressor("huber"),
    "absolute": AdaptiveRegressor("absolute"),
    "quantile": AdaptiveRegressor("quantile", quantile=0.9),
}


@pytest.fixture(params=["small", "tall"])
def n_rows(request, monkeypatch):
    """A tall table is one that every step takes a sample of."""
    if request.param == "small":
        return 600
    monkeypatch.setattr(tuning, "SEARCH_ROWS", 1000)
    monkeypatch.setattr(tuning, "RARE_ROWS", 10)
    for module, name in (formulas, "_SAMPLE_ROWS"), (cv_path, "_CALIBRATION_ROWS"), (binning, "_SAMPLE_ROWS"):
        monkeypatch.setattr(module, name, 1500)
    return 6000


def table(model, n_rows, seed=0):
    """Its first column alternates from row to row."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": np.arange(n_rows) % 2, "b": rng.integers(2, size=n_rows), "c": rng.random(n_rows)})
    y = 10 * X["a"] + 5 * X["b"] + 0.5 * rng.standard_normal(n_rows)
    return X, y + 2 * rng.logistic(size=n_rows) > 7.5 if is_classifier(model) else y


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("max_terms", ["auto", 1, None])
def test_a_quantile_is_that_quantile(quantile, max_terms, n_rows):
    model = AdaptiveRegressor("quantile", max_terms, quantile=quantile)
    X, y = table(model, n_rows)
    assert np.mean(y <= model.fit(X, y).predict(X)) == pytest.approx(quantile, abs=0.01)
    assert model.performance_.below.value == pytest.approx(quantile, abs=0.03)


@pytest.mark.parametrize("name", ["logistic", "hinge", "squared"])
def test_the_mean_prediction_is_the_mean(name, n_rows):
    model = clone(MODELS[name])
    X, y = table(model, n_rows)
    weights = np.random.default_rng(0).uniform(0.2, 3, n_rows)
    model.fit(X, y, weights)
    predicted = model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)
    # The intercept is rounded by at most 0.005.
    assert np.average(predicted - y, weights=weights) == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("max_terms", ["auto", None])
def test_a_limit_that_does_not_bind_changes_nothing(name, max_terms, n_rows):
    model = clone(MODELS[name]).set_params(max_terms=max_terms)
    X, y = table(model, n_rows // (1 if max_terms else 3))
    limited = clone(model).set_params(max_features=len(model.fit(X, y).selected_features_)).fit(X, y)
    assert limited.formula(17) == model.formula(17)
    assert limited.performance_.estimates() == model.performance_.estimates()


def test_nor_does_it_on_a_wide_table_or_as_a_number_of_terms():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 30))
    y = X[:, :4].sum(axis=1) + rng.logistic(size=100) > 0
    assert AdaptiveClassifier(max_features=30).fit(X, y).formula(17) == AdaptiveClassifier().fit(X, y).formula(17)
    assert len({AdaptiveClassifier(max_terms=most).fit(X, y).formula(17) for most in (100, 1000)}) == 1


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("max_terms", ["auto", None])
@pytest.mark.parametrize("order", ["periodic", "sorted"])
def test_the_order_of_the_rows_does_not_matter(name, max_terms, order, n_rows):
    model = clone(MODELS[name]).set_params(max_terms=max_terms, dictionary="linear")
    X, y = table(model, n_rows)
    rows = np.arange(n_rows) if order == "periodic" else np.argsort(y.to_numpy(), kind="stable")
    shuffled = np.random.default_rng(1).permutation(n_rows)
    fits = [clone(model).fit(X.iloc[own], y.iloc[own]) for own in (rows, shuffled)]
    first, second = (fit.predict_proba(X)[:, 1] if is_classifier(fit) else fit.predict(X) for fit in fits)
    assert r2_score(second, first) > 0.97
    assert fits[0].coef_path_.filter(like="a >").abs().max(axis=None) > 0


def test_a_sample_of_rows_of_equal_size_has_no_period():
    rows, lifts = important_rows(np.ones(10_000), 2.0)
    assert_allclose(np.bincount(rows % 2, lifts), 5000, rtol=0.05)
