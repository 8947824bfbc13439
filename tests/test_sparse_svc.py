import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.multiclass import OneVsRestClassifier

from marginwise import SparseSVC
from marginwise.theory import GaussianClasses
from tests.oracles import AWKWARD, awkward_data, hinge_lp, hinge_optimum, multi_hinge_optimum, three_classes


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("kind", AWKWARD)
def test_objective_matches_highs_at_any_column_scale(kind, storage):
    X, y = awkward_data(kind, 0)
    scales = 10.0 ** np.random.default_rng(0).permutation(np.linspace(-6, 9, X.shape[1]))
    model = SparseSVC(alpha=0.02).fit(storage(X * scales), y)
    optimum = hinge_optimum(X, y, 0.02, penalty=X.std(axis=0))
    loss = np.maximum(1 - y * model.decision_function(storage(X * scales)), 0).mean()
    assert model.objective_ == pytest.approx(optimum, abs=1e-8)
    assert loss + 0.02 * np.abs(model.coef_[0]) @ (X.std(axis=0) * scales) == pytest.approx(optimum, abs=1e-8)
    assert model.gap_ <= 1e-8
    assert not model.coef_[0, X.std(axis=0) == 0].any()


@pytest.mark.parametrize("options", [{}, {"max_features": 4, "class_weight": "balanced"}, {"budget": 1.3}])
@pytest.mark.parametrize("kind", AWKWARD)
def test_shuffling_the_rows_changes_nothing(kind, options, recwarn):
    X, y = awkward_data(kind, 1)
    rng = np.random.default_rng(1)
    weights, order = rng.uniform(0.5, 2, len(y)), rng.permutation(len(y))
    first = SparseSVC(**options).fit(X, y, weights)
    second = SparseSVC(**options).fit(X[order], y[order], weights[order])
    assert_array_equal(first.decision_function(X), second.decision_function(X))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_offsets_and_units_do_not_matter(storage):
    X, y = load_wine(return_X_y=True)
    moved = storage(X * np.geomspace(1e-3, 1e3, 13) + 1e6 * (np.arange(13) % 2))
    assert_allclose(
        SparseSVC().fit(moved, y).decision_function(moved), SparseSVC().fit(X, y).decision_function(X), atol=1e-4
    )


def test_a_sentinel_value_does_not_hide_its_column():
    X, y = awkward_data("tall", 0)
    X[np.flatnonzero(y > 0)[0], 0] = 999_999_999
    model = SparseSVC(standardize=False).fit(X, y)
    X[X > 1e6] = 1e3  # As good as infinite for the optimum, and within HiGHS's reach.
    assert model.objective_ == pytest.approx(hinge_optimum(X, y, 0.01), abs=1e-8)


def test_a_column_of_rounding_noise_is_constant():
    X, y = awkward_data("tall", 0)
    X[:, 0] = np.where(y > 0, 0.1 + 0.2, 0.3)
    assert SparseSVC().fit(X, y).coef_[0, 0] == 0


def test_multiclass_schemes_are_their_binary_problems():
    X, y, _ = three_classes(0)
    by_rest = OneVsRestClassifier(SparseSVC()).fit(X, y)
    assert_allclose(SparseSVC(multiclass="ovr").fit(X, y).decision_function(X), by_rest.decision_function(X), atol=1e-8)
    votes = np.zeros((len(y), 3))
    for a, b in [(0, 1), (0, 2), (1, 2)]:
        pair = np.isin(y, (a, b))
        margin = SparseSVC().fit(X[pair], y[pair]).decision_function(X).clip(-1, 1)
        votes[:, a] -= margin
        votes[:, b] += margin
    assert_allclose(SparseSVC().fit(X, y).decision_function(X), votes, atol=1e-8)


def test_class_weights_are_sample_weights():
    X, y = awkward_data("imbalanced", 0)
    expected = SparseSVC().fit(X, y, np.where(y > 0, 9.0, 1.0)).objective_
    for class_weight in ("balanced", {1: 9}):
        assert SparseSVC(class_weight=class_weight).fit(X, y).objective_ == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "multi_hinge"])
def test_max_features_counts_columns_across_classes(multiclass):
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert len(SparseSVC(max_features=7, multiclass=multiclass).fit(X, y).selected_features_) == 7


@pytest.mark.parametrize("options", [{"alpha": 0.01}, {"budget": 1.0}])
def test_an_empty_optimum_is_kept_and_explained(options):
    # The positive class is the less likely at both values of the column.
    X, y, counts = [[0.0], [0.0], [1.0], [1.0]], [0, 1, 0, 1], [45, 5, 30, 20]
    with pytest.warns(UserWarning, match="selects no column.*outweighs another 3 to 1.*max_features"):
        model = SparseSVC(**options).fit(X, y, counts)
    assert model.objective_ == pytest.approx(2 * 0.25)


def test_too_large_a_penalty_is_named():
    with pytest.warns(UserWarning, match="At alpha=5 .*Lower alpha"):
        SparseSVC(5).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("reject_cost", [None, 0.4])
@pytest.mark.parametrize(("seed", "n", "p"), [(0, 60, 4), (1, 21, 60), (2, 900, 5)])
@pytest.mark.filterwarnings("ignore:.*selects no column")
def test_multi_hinge_matches_highs(seed, n, p, reject_cost):
    X, y, costs = three_classes(seed, n, p)
    weights = np.random.default_rng(seed).uniform(0.5, 2, n)
    actions = costs if reject_cost is None else np.c_[costs, np.full(3, reject_cost)]
    for point in ({"alpha": 0.1}, {"alpha": 0.003}, {"budget": 0.8}):
        options = {"multiclass": "multi_hinge", "cost_matrix": costs, "reject_cost": reject_cost, **point}
        model = SparseSVC(standardize=False, **options).fit(X, y, weights)
        optimum = multi_hinge_optimum(X, y, actions, weights=weights, **point)
        slack = np.maximum(X @ model.coef_.T + model.intercept_ + 1 / (actions.shape[1] - 1), 0)
        value = (
            np.average((actions[y] * slack).sum(axis=1), weights=weights)
            + point.get("alpha", 0) * np.abs(model.coef_).sum()
        )
        assert_allclose([model.objective_, value], optimum, rtol=0, atol=1e-8)
        assert_allclose(np.c_[model.coef_, model.intercept_].sum(axis=0), 0, atol=1e-12)


def test_two_class_multi_hinge_is_the_hinge_at_twice_the_alpha():
    X, y = awkward_data("tall", 0)
    costs = [[0, 1], [2.5, 0]]
    multi = SparseSVC(0.01, multiclass="multi_hinge", cost_matrix=costs).fit(X, y)
    binary = SparseSVC(0.02, cost_matrix=costs).fit(X, y)
    assert multi.objective_ == pytest.approx(binary.objective_, abs=1e-9)
    assert_allclose(multi.decision_function(X), binary.decision_function(X), atol=1e-8)


@pytest.mark.parametrize(("reject_cost", "low", "high"), [(0.2, 0.2 / 3, 0.8), ([0.1, 0.5], 0.1 / 2.6, 0.9 / 1.4)])
def test_reject_hinge_matches_highs(reject_cost, low, high):
    X, y = awkward_data("tall", 2)
    model = SparseSVC(standardize=False, cost_matrix=[[0, 1], [3, 0]], reject_cost=reject_cost).fit(X, y)
    Z, n = np.tile(y[:, None] * np.c_[X, np.ones(len(y))], (2, 1)), len(y)
    cost = np.r_[np.where(y > 0, 1 - high, low), np.full(n, high - low)] / n
    optimum = hinge_lp(Z, np.repeat([1.0, 0.0], n), cost, np.r_[np.ones(6), 0], 0.01)
    assert model.objective_ == pytest.approx(optimum, abs=1e-8)
    decision = model.decide(X)
    assert_array_equal(decision.rejected, np.abs(model.decision_function(X)) <= 0.5)
    assert np.isnan(decision.expected_cost).all()


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "multi_hinge"])
def test_trained_rejection_is_bayes_on_distinct_points(multiclass):
    counts = np.array([[18, 1, 1], [2, 15, 3], [8, 7, 5], [3, 4, 13], [1, 2, 17]])
    point, y = np.indices(counts.shape).reshape(2, -1)
    model = SparseSVC(1e-6, multiclass=multiclass, reject_cost=0.3).fit(np.eye(5)[point], y, counts.ravel())
    decision = model.decide(np.eye(5))
    assert_array_equal(decision.rejected, [False, False, True, True, False])
    assert_array_equal(decision.label[~decision.rejected], [0, 1, 2])


def test_reject_hinge_comes_near_the_bayes_risk():
    problem = GaussianClasses([[0, 0], [1.5, 1]], [0.6, 0.4])
    costs = {"cost_matrix": [[0, 1], [2, 0]], "reject_cost": 0.3}
    assert problem.excess_risk(SparseSVC(1e-3, **costs).fit(*problem.sample(5000, 0)), **costs) < 0.015


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-7, -3], [1.0, 2.0]])
def test_two_rows_and_any_labels(labels):
    predictions = SparseSVC().fit([[0.0], [1.0]], labels).predict([[0.0], [1.0]])
    assert predictions.tolist() == labels
    assert predictions.dtype.kind == np.array(labels).dtype.kind


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "multi_hinge"])
@pytest.mark.filterwarnings("ignore:.*Only one class")
def test_classes_of_weight_zero_are_never_predicted(multiclass):
    X, y, _ = three_classes(0)
    far = 30 * np.random.default_rng(0).standard_normal((500, 4))
    for weights, predicted in [(y > 0, {1, 2}), (y == 1, {1})]:
        assert set(SparseSVC(multiclass=multiclass).fit(X, y, weights).predict(far)) == predicted


def test_sparse_input_with_64_bit_indices():
    X, y = awkward_data("mostly zero", 0)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    assert SparseSVC().fit(wide, y).objective_ == pytest.approx(SparseSVC().fit(X, y).objective_, abs=1e-10)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"y": ["a"] * 3}, "one class only, 'a'"),
        ({}, {"y": pd.Series([0.5, 1.5, 2.7], name="price")}, "continuous. The target 'price'"),
        ({}, {"y": np.array(["a", None, "b"])}, "missing label .* row 1"),
        ({}, {"y": np.array(["a", 1, "b"], dtype=object)}, "mixes labels"),
        ({}, {"X": pd.DataFrame({"dose": [1, -np.inf, 2]})}, "'dose' has an infinite value"),
        ({}, {"X": pd.DataFrame({"town": ["x", "y", "z"]})}, "'town' is not numeric"),
        ({}, {"sample_weight": [1, -1, 1]}, "not negative"),
        ({}, {"sample_weight": [0, 0, 0]}, "weight is zero"),
        ({"alpha": -1}, {}, "alpha must be"),
        ({"budget": 1, "max_features": 1}, {}, "not both"),
        ({"class_weight": {"typo": 2}}, {}, "'typo'"),
        ({"reject_cost": 0.6}, {}, "at most half.*multi_hinge.*calibrated"),
        (
            {"reject_cost": 0.2, "multiclass": "ovr", "cost_matrix": [[0, 1, 2], [1, 0, 1], [1, 1, 0]]},
            {},
            "cost_matrix",
        ),
    ],
)
def test_bad_input_is_named(options, change, message):
    with pytest.raises(ValueError, match=message):
        SparseSVC(**options).fit(**{"X": [[0.0], [1.0], [2.0]], "y": [0, 1, 2], **change})
