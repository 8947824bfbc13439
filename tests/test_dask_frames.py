"""A Dask frame gives what the same rows give in memory, and is never gathered."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marginwise import AdaptiveClassifier, AdaptiveRegressor, AdaptiveSurvival, ScorecardClassifier
from marginwise.estimators import outputs
from tests.tall_tables import mixed_table, small_samples  # noqa: F401

X, TARGETS = mixed_table(20_000)
TARGETS["grade"] = pd.Categorical(TARGETS["grade"], ["c", "b", "a"], ordered=True)
TABLE, INPUTS = pd.concat([X, TARGETS], axis=1), list(X.columns)


def partitioned(table, borders=(0, 7, 7, 9000, 9001, 15_500), on_read=lambda at, part: part):
    """Unevenly, with an empty partition and one of a single row."""
    ends = [*borders[1:], len(table)]
    parts = [dask.delayed(on_read)(at, table.iloc[a:b]) for at, (a, b) in enumerate(zip(borders, ends, strict=True))]
    return dd.from_delayed(parts, meta=table.iloc[:0], verify_meta=False)


FITS = {
    "classes": lambda t: AdaptiveClassifier().fit(t[INPUTS], t["status"], by="job"),
    "ordered": lambda t: AdaptiveClassifier().fit(t[INPUTS], t["grade"]),
    "weights and groups": lambda t: AdaptiveRegressor().fit(t[INPUTS], t["amount"], t["weight"], t["family"]),
    "time": lambda t: AdaptiveRegressor("huber").fit(t[INPUTS], t["amount"], time="joined"),
    "exposure": lambda t: AdaptiveRegressor("poisson").fit(t[INPUTS], t["claims"], exposure=t["years"]),
    "its name": lambda t: AdaptiveRegressor("tweedie").fit(t[[*INPUTS, "years"]], t["claims"], exposure="years"),
    "survival": lambda t: AdaptiveSurvival().fit(t[INPUTS], t[["event", "duration"]]),
    "card": lambda t: ScorecardClassifier(monotone={"age": -1}).fit(t[INPUTS], t["status"]),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_the_model_is_that_of_memory(fit):
    local, lazy = fit(TABLE), fit(partitioned(TABLE))
    assert lazy.formula() == local.formula()
    assert lazy.performance_.estimates().keys() == local.performance_.estimates().keys()
    for name, estimate in local.performance_.estimates().items():
        assert lazy.performance_.estimates()[name].value == pytest.approx(estimate.value, nan_ok=True)
    assert_array_equal(lazy.feature_names_in_, local.feature_names_in_)


def test_a_small_frame_is_fitted_whole():
    small = TABLE[:900]
    assert FITS["classes"](dd.from_pandas(small, 4)).formula() == FITS["classes"](small).formula()


def test_each_pass_reads_a_partition_once_and_there_are_few():
    reads = []
    FITS["weights and groups"](partitioned(TABLE, on_read=lambda at, part: reads.append(at) or part))
    assert len(set(np.bincount(reads))) == 1
    assert reads.count(0) <= 7


@pytest.fixture(scope="module")
def classifier():
    return AdaptiveClassifier(reject_cost=0.3).fit(X[:2000], TARGETS["status"][:2000])


def test_predictions_are_lazy_and_equal(classifier):
    reads = []
    lazy = partitioned(X, on_read=lambda at, part: reads.append(at) or part)
    methods = "predict", "predict_proba", "decision_function", "explain"
    answers = [getattr(classifier, method)(lazy) for method in methods]
    decision = classifier.decide(lazy)
    assert not reads
    for method, answer in zip(methods, answers, strict=True):
        expected = getattr(classifier, method)(X)
        (assert_array_equal if method == "predict" else assert_allclose)(answer.compute(), expected)
    assert_array_equal(decision.rejected.compute(), classifier.decide(X).rejected)
    with pytest.raises(ValueError, match="lacks 1 of the columns"):
        classifier.predict(lazy.drop(columns="age"))


def test_a_rate_is_predicted_and_measured_with_its_exposure():
    model, lazy = FITS["exposure"](TABLE[:2000]), partitioned(TABLE)
    expected = model.predict_interval(X, exposure=TABLE["years"])
    assert_allclose(model.predict_interval(lazy, exposure=lazy["years"]).compute(), expected)
    assert_allclose(model.predict(lazy, exposure="years").compute(), model.predict(TABLE, exposure="years"))
    assert model.evaluate(lazy, lazy["claims"]).deviance == model.evaluate(TABLE, TABLE["claims"]).deviance


def test_measures_and_drift_are_those_of_memory(classifier):
    lazy = partitioned(TABLE)
    found, expected = (
        classifier.evaluate(t[INPUTS], t["status"], t["weight"], t["family"], time="joined", by="job")
        for t in (lazy, TABLE)
    )
    assert found.n_rows == len(TABLE)
    assert found.auc.value == pytest.approx(expected.auc.value)
    assert found.cost.high == pytest.approx(expected.cost.high)
    pd.testing.assert_frame_equal(found.subgroups, expected.subgroups)
    pd.testing.assert_frame_equal(found.periods, expected.periods)
    drifts = [classifier.monitor(t[INPUTS], t["status"], t["weight"]) for t in (lazy, TABLE)]
    pd.testing.assert_frame_equal(*drifts)


def test_beyond_a_limit_the_measures_take_a_sample_and_say_so(classifier, monkeypatch):
    monkeypatch.setattr(outputs, "MOST_OUTPUTS", 20_000)
    lazy = partitioned(TABLE)
    with pytest.warns(UserWarning, match="random sample of .* of 20,000 rows"):
        found = classifier.evaluate(lazy[INPUTS], lazy["status"])
    assert 3300 < found.n_rows < 6700
    assert found.auc.low < classifier.evaluate(X, TABLE["status"]).auc.value < found.auc.high


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.assign(age=part["age"].astype(str)), "'age' holds text or categories in partition 4"),
        (lambda part: part.drop(columns="debt"), "Partition 4 lacks the column 'debt'"),
    ],
)
def test_partitions_that_disagree_are_refused(change, message):
    lazy = partitioned(X, on_read=lambda at, part: change(part) if at == 4 else part)
    with pytest.raises(ValueError, match=message):
        AdaptiveClassifier().fit(lazy, partitioned(TARGETS)["status"])


def test_bad_rows_are_named():
    table = TABLE.copy()
    table.loc[12_345, ["claims", "weight", "status"]] = [-1, -2.0, None]
    lazy = partitioned(table)
    with pytest.raises(ValueError, match="-1 in row 12345"):
        FITS["exposure"](lazy)
    with pytest.raises(ValueError, match=r"missing label .* row 12345"):
        FITS["classes"](lazy)
    with pytest.raises(ValueError, match=r"In partition 4: sample_weight .* entry 3344"):
        FITS["weights and groups"](lazy)


@pytest.mark.parametrize(
    "options",
    [
        {"max_terms": None},
        {"max_error": 0.1},
        {"cv": [([0], [1])]},
        {"loss": "hinge", "reject_cost": 0.2},
        {"keep": ["z"]},
    ],
    ids=str,
)
def test_an_option_that_cannot_work_is_refused_before_any_pass(options):
    reads = []
    lazy = partitioned(TABLE, on_read=lambda at, part: reads.append(at) or part)
    with pytest.raises(ValueError, match=r"partitioned table cannot be fitted|not a column of X"):
        AdaptiveClassifier(**options).fit(lazy[INPUTS], lazy["status"])
    assert not reads


def test_arguments_must_be_partitioned_alike():
    lazy = partitioned(TABLE)
    with pytest.raises(TypeError, match="y must be a Dask collection too"):
        AdaptiveClassifier().fit(lazy[INPUTS], TABLE["status"])
    with pytest.raises(ValueError, match="6 partitions, but y has 2"):
        AdaptiveClassifier().fit(lazy[INPUTS], dd.from_pandas(TABLE["status"], 2))
