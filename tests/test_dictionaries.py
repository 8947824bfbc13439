import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from marginwise import SparseSVCCV
from marginwise.dictionaries import Additive, Haar, KernelEigenfunctions, KernelSections, Polynomial
from marginwise.theory import Ring

X = np.random.default_rng(0).standard_normal((200, 3))


@pytest.mark.parametrize("degree", [2, 3])
def test_scaled_polynomial_gives_the_polynomial_kernel(degree):
    values = Polynomial(degree, kernel_scaling=True).fit_transform(X)
    assert_allclose(1 + values @ values.T, (1 + X @ X.T) ** degree, atol=1e-9)


def test_polynomial_learns_the_ring():
    model = make_pipeline(Polynomial(kernel_scaling=True), SparseSVCCV()).fit(*Ring(2).sample(400, 0))
    assert Ring(2).risk(model) < 0.09
    assert "sqrt(2) * x0 * x1" in model[0].get_feature_names_out()


def test_additive_names_say_what_the_columns_hold():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(-3, 2, 300), "b": rng.integers(0, 90, 300)})
    dictionary = Additive().fit(table)
    for name, values in zip(dictionary.get_feature_names_out(), dictionary.transform(table).T, strict=True):
        assert_allclose(eval(name, {"max": np.maximum, **table}), values, atol=1e-12)


def test_knots_spread_over_a_column_that_is_mostly_zero():
    rng = np.random.default_rng(0)
    gain = rng.uniform(1000, 9000, 5000) * (rng.random(5000) < 0.05)
    steps = [name for name in Additive(6).fit(gain[:, None]).get_feature_names_out() if ">" in name]
    assert steps[0] == "x0 > 0"
    assert len(steps) >= 5


def test_levels_are_pooled_and_missing_values_marked():
    jobs = ["clerk"] * 300 + ["smith"] * 200 + [f"rare {at}" for at in range(30)] + [None] * 40
    table = pd.DataFrame({"job": jobs, "pay": [np.nan] * 70 + [1.0, 2.0, 9.0, 2.0] * 125})
    dictionary = Additive(0).set_output(transform="pandas").fit(table)
    with pytest.warns(UserWarning, match="rare or new levels in 'job': 2"):
        values = dictionary.transform(pd.DataFrame({"pay": [np.nan, 3, 4], "job": ["astronaut", None, "rare 3"]}))
    assert values.columns.tolist() == [
        "job = clerk",
        "job = smith",
        "job is rare",
        "job is missing",
        "pay",
        "pay is missing",
    ]
    assert_array_equal(values, [[0, 0, 1, 0, 2, 1], [0, 0, 0, 1, 3, 0], [0, 0, 1, 0, 4, 0]])


def test_haar_is_orthonormal_and_follows_the_resolution_rule():
    centres = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8
    haar = Haar(levels=4, bounds=(0, 1)).fit(centres)
    values = haar.transform(centres)
    assert_allclose((values.T @ values).toarray() / 64, np.eye(64), atol=1e-12)
    assert values.nnz == 64 * 4**2
    assert_array_equal(haar.transform([[1.0, 1.0]]).toarray(), values[[-1]].toarray())
    column = haar.get_feature_names_out().tolist().index("haar(x0 in [0.5, 1))")
    assert_allclose(values[:, [column]].toarray()[::8, 0], np.sqrt(2) * np.array([0, 0, 0, 0, 1, 1, -1, -1]))
    for n in (50, 1000, 20_000):
        levels = Haar().fit(np.zeros((n, 2))).levels_
        assert 4 ** (levels - 2) <= n / np.log(n) < 4 ** (levels - 1)


def test_eigenfunctions_are_orthonormal_and_rebuild_the_kernel():
    kernel = KernelSections(gamma=0.2).fit_transform(X)
    basis = KernelEigenfunctions(gamma=0.2, n_components=200).fit(X)
    values = basis.transform(X)
    assert_allclose(kernel[0, 1], np.exp(-0.2 * np.sum((X[0] - X[1]) ** 2)))
    assert_allclose(values.T @ values / 200, np.eye(values.shape[1]), atol=1e-5)
    assert_allclose(values * basis.eigenvalues_ @ values.T, kernel, atol=1e-6)
    assert KernelSections(n_landmarks=20).fit_transform(X).shape == (200, 20)


@pytest.mark.parametrize("dictionary", [Polynomial(6), Haar()])
def test_a_dictionary_too_large_for_memory_is_refused_with_its_size(dictionary):
    with pytest.raises(MemoryError, match=r"would take [\d,.]+ GB"):
        dictionary.fit(np.zeros((1000, 300)))
