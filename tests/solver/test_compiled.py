"""The solver's innermost pieces against NumPy, at the sizes where their blocks and lanes end."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marginwise import SparseSVC, hinge_path
from marginwise.solvers.simplex import engine
from marginwise.solvers.simplex.compiled import (
    certificate_check,
    certified_points,
    columns,
    edits,
    matrix,
    passes,
    products,
    ranking,
    rows,
    simplex,
)
from marginwise.solvers.simplex.compiled.lanes import padded_rows
from marginwise.solvers.simplex.compiled.structs import Struct
from tests.oracles import awkward_data

add_product, stream_product = numba.njit(products.add_product), numba.njit(products.stream_product)
list_flags, pick_least = numba.njit(products.list_flags), numba.njit(ranking.pick_least)
WIDTHS = [1, 31, 32, 33, 256, 257, 1025]


def padded(values):
    array = padded_rows(*values.shape)
    array[:] = 0
    array[:, : values.shape[1]] = values
    return array


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(("n_lines", "depth"), [(1, 1), (2, 16), (5, 17), (4, 35)])
def test_products_match_numpy(n_lines, depth, width):
    rng = np.random.default_rng(width)
    weights = rng.standard_normal((n_lines, depth)) * (rng.random((n_lines, depth)) < 0.6)
    lines, start, shift = rng.standard_normal((depth, width)), rng.standard_normal((n_lines, width)), rng.random(width)
    out = padded(start)
    add_product(out, weights, padded(lines), width)
    assert_allclose(out[:, :width], start + weights @ lines, atol=1e-13)
    picks = rng.permutation(depth).astype(np.uint32)
    stream_product(start, weights, lines, picks, width, shift)
    assert_allclose(start, weights @ (lines[picks] - shift), atol=1e-13)


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 200])
def test_flags_beyond_the_size_are_not_listed(size):
    flags, out = products.new_flags(size), np.empty(size, dtype=np.uint32)
    flags[:] = np.random.default_rng(size).random(flags.size) < 0.7
    assert_array_equal(out[: list_flags(flags, size, out)], np.flatnonzero(flags[:size]))


@pytest.mark.parametrize("limit", [np.inf, 1.5])
@pytest.mark.parametrize("count", [0, 1, 10, 160, 490, 600])
@pytest.mark.parametrize("kind", ["spread", "tied", "tiny"])
def test_picks_are_about_the_least_and_under_the_limit(kind, count, limit):
    rng, choice = np.random.default_rng(count), ranking.Ranking.allocate(500)
    scores = choice.scores
    scores[:] = {
        "spread": rng.lognormal(0, 20, 500),
        "tied": rng.integers(3, size=500),
        "tiny": rng.random(500) * 1e-200,
    }[kind]
    scores[::50] = np.inf
    picks = choice.picks[: pick_least(choice, count, limit)].astype(int)
    assert picks.size == min(count, np.count_nonzero(scores < limit))
    assert np.all(np.diff(picks) > 0)
    assert np.all(scores[picks] < limit)
    assert np.all(scores[picks] <= np.sort(scores)[min(count + count // 16, 499)])


class Inner(Struct):
    table: np.ndarray
    scale: float = 2.0


class Outer(Struct):
    inner: Inner
    calls: int = 0


@numba.njit
def scale_last_entry(outer):
    table = outer.inner.table
    table[table.shape[0] - 1, table.shape[1] - 1] *= outer.inner.scale
    outer.calls += 1


def test_python_and_compiled_code_see_the_same_struct():
    outer = Outer(Inner(np.ones((2, 3))))
    scale_last_entry(outer)
    assert_array_equal(outer.inner.table, [[1, 1, 1], [1, 1, 2]])
    outer.inner.table, outer.inner.scale = np.ones((3, 1)), 5.0
    scale_last_entry(outer)
    assert_array_equal(outer.inner.table, [[1], [1], [5]])
    assert outer.calls == 2


@pytest.mark.parametrize("table", [np.ones((2, 2), np.float32), np.ones(4), np.ones((4, 4))[:, ::2]])
def test_a_struct_refuses_an_array_that_compiled_code_would_misread(table):
    inner = Inner(np.ones((2, 3)))
    with pytest.raises(TypeError, match="must keep its type"):
        inner.table = table


def test_each_entry_point_is_compiled_once_for_dense_data(monkeypatch):
    """Any other form of an argument would cost users seconds of compiling."""
    X, y = awkward_data("very tall", 0)
    for tiny in (0, np.inf):
        monkeypatch.setattr(engine, "_TINY", tiny)
        hinge_path(np.asfortranarray(X, np.float32), y, np.geomspace(0.3, 0.01, 8))
        SparseSVC(multiclass="multi_hinge").fit(X[:300], np.arange(300) % 3)
    modules = certificate_check, certified_points, columns, edits, matrix, passes, rows, simplex
    functions = [value for module in modules for value in vars(module).values() if hasattr(value, "signatures")]
    counts = {one.__name__: sum("Sparse" not in str(types) for types in one.signatures) for one in functions}
    assert counts["advance"] == counts["optimize"] == max(counts.values()) == 1
