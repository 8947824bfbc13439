"""Products with the features' values, and the loss's Hessian in the coefficients.

A Hessian only steers the steps. So single precision serves, and so does one from a few steps ago.
"""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Floats, Ints, Matrix, Singles
from marginwise.support.compiling import compiled
from marginwise.support.importance import important_rows
from marginwise.support.sampling import LEAST_SAMPLED

#: (features, rows), in single or double precision.
Values: TypeAlias = NDArray[np.floating]

#: The diagonal is raised by this share, so that rounding cannot make a Hessian indefinite.
_ROUNDING = 1e-5
#: A Hessian is computed afresh once the rows' curvatures have changed by this share, or by the second if it is rough.
_STALE, _ROUGHLY_STALE = 0.15, 0.3
#: ... or once it has this many times the rows that are known. Then that is as quick as adding the others.
_MOST_GROWTH = 1.5
#: Rows with less than this share of an output's mean curvature are sampled.
_SLIGHT = 0.3
#: For rough solutions with more coefficients than this, each output's Hessian alone is the quicker guide.
_MOST_COUPLED = 150


def combine(coefs: Floats, values: Values | Matrix) -> Floats:
    """The scores (outputs, rows) for coefficients (features, outputs)."""
    return np.asarray(coefs.T.astype(values.dtype) @ values, dtype=np.float64)


def correlate(values: Values | Matrix, vectors: Floats) -> Floats:
    """(features, vectors): each feature summed against each of some vectors (vectors, rows)."""
    return np.asarray(values @ vectors.T.astype(values.dtype), dtype=np.float64)


def _scaled(values: Values, factors: Floats, out: Singles | None = None) -> Values:
    # The least factor keeps products clear of subnormal numbers, which are many times slower.
    return np.multiply(values, np.maximum(factors, 1e-12).astype(np.float32), out=out, dtype=np.float32)


def _squared(scaled: Values) -> Floats:
    result = np.asarray(scaled @ scaled.T, dtype=np.float64)
    result.flat[:: len(scaled) + 1] *= 1 + _ROUNDING
    return result


def gram(values: Values, weights: Floats) -> Floats:
    """``values @ diag(weights) @ values.T``."""
    return _squared(_scaled(values, np.sqrt(weights)))


@compiled
def _gather(values: Values, features: Ints, rows: Ints, factors: Singles, out: Singles) -> None:
    for at in range(features.size):
        for place in range(rows.size):
            out[at, place] = values[features[at], rows[place]] * factors[place]


def own_gram(values: Values, features: Ints, curvature: Floats) -> Floats:
    """The Hessian of one output among several. Most rows are clearly of other classes, so a sample of them serves."""
    if curvature.size < LEAST_SAMPLED:
        return gram(values[features], curvature)
    rows, factors = important_rows(curvature, _SLIGHT * curvature.mean())
    scaled = np.empty((features.size, rows.size), dtype=np.float32)
    _gather(values, features, rows, np.sqrt(curvature[rows] * factors).astype(np.float32), scaled)
    return _squared(scaled)


def _by_output(outputs: Ints, n_outputs: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(outputs.searchsorted(np.arange(n_outputs + 1)).tolist())]


def _coupled_rows(values: Values, expansion: Expansion, outputs: Ints, features: Ints, wanted: Ints | None) -> Floats:
    """Of the Hessian in some coefficients, sorted by output: the ``wanted`` rows, or all."""
    assert expansion.coupling is not None
    blocks = _by_output(outputs, len(expansion.curvature))
    own_values = values.take(features, axis=0)
    scaled = np.empty(own_values.shape, dtype=np.float32)
    for block, coupling in zip(blocks, expansion.coupling, strict=True):
        _scaled(own_values[block], coupling, out=scaled[block])
    rows = -np.asarray((scaled if wanted is None else scaled[wanted]) @ scaled.T, dtype=np.float64)
    for output, (block, curvature) in enumerate(zip(blocks, expansion.own_curvature, strict=True)):
        if wanted is None:
            rows[block, block] = gram(own_values[block], curvature)
        else:
            places = np.flatnonzero(outputs[wanted] == output)
            rows[places, block] = _scaled(own_values[wanted[places]], curvature) @ own_values[block].T
    return rows


@compiled
def _border(old: Floats, known: Ints, new: Ints, new_rows: Floats, matrix: Floats) -> None:
    for at in range(known.size):
        for other in range(known.size):
            matrix[known[at], known[other]] = old[at, other]
    for at in range(new.size):
        for other in range(len(matrix)):
            matrix[new[at], other] = matrix[other, new[at]] = new_rows[at, other]
        matrix[new[at], new[at]] *= 1 + _ROUNDING


def _bordered(old: Floats, known: Ints, new: Ints, new_rows: Values) -> Floats:
    """A symmetric matrix from its ``old`` entries, which go to the ``known`` places, and the rows of the others."""
    matrix = np.empty((new_rows.shape[1], new_rows.shape[1]))
    _border(old, known, new, np.asarray(new_rows, dtype=np.float64), matrix)
    return matrix


class HessianCache:
    """Keeps a Hessian for as long as the rows' curvatures hardly change, while features come and go.

    New features come last.
    """

    def __init__(self, *, is_rough: bool = False) -> None:
        self.is_rough = is_rough
        #: The rows' curvatures in the Hessian that is kept.
        self.curvature, self._gram = np.empty(0), np.empty((0, 0))
        # With several outputs: the loss, the Hessian, and each coefficient's place in it (features, outputs) or -1.
        self._expansion: Expansion | None = None
        self._coupled, self._places = np.empty((0, 0)), np.empty((0, 0), dtype=np.int64)

    def keep(self, features: Ints) -> None:
        """Only these features stay, in this order."""
        if self._places.size:
            self._places = self._places[features]
        if self._gram.size:
            self._gram = self._gram.take(features, axis=0).take(features, axis=1)

    def blocks(self, values: Values, expansion: Expansion, outputs: Ints, features: Ints) -> list[tuple[slice, Floats]]:
        """The Hessian's diagonal blocks in some coefficients, sorted by output. For one output they must be all."""
        if len(expansion.curvature) == 1:
            return [(slice(None), self.of_one_output(values, expansion.curvature[0]))]
        if expansion.coupling is not None and (features.size <= _MOST_COUPLED or not self.is_rough):
            return [(slice(None), self._of_coupled_outputs(values, expansion, outputs, features))]
        self._places = self._places[:0]
        blocks, curvatures = _by_output(outputs, len(expansion.curvature)), expansion.own_curvature
        return [(block, own_gram(values, features[block], own)) for block, own in zip(blocks, curvatures, strict=True)]

    def _is_stale(self, curvature: Floats) -> bool:
        share = _ROUGHLY_STALE if self.is_rough else _STALE
        return bool(np.abs(curvature - self.curvature).sum() > share * curvature.sum())

    def _of_coupled_outputs(self, values: Values, expansion: Expansion, outputs: Ints, features: Ints) -> Floats:
        places = np.full((len(values), len(expansion.curvature)), -1)
        if self._places.size:
            places[: len(self._places)] = self._places
        old_places = places[features, outputs]
        known, new = np.flatnonzero(old_places >= 0), np.flatnonzero(old_places < 0)
        if self._expansion is None or features.size > _MOST_GROWTH * known.size or self._is_stale(expansion.curvature):
            self.curvature, self._expansion = expansion.curvature, expansion
            self._coupled = _coupled_rows(values, expansion, outputs, features, None)
        else:
            old = self._coupled.take(old_places[known], axis=0).take(old_places[known], axis=1)
            if not new.size:
                self._places = places
                return old
            self._coupled = _bordered(old, known, new, _coupled_rows(values, self._expansion, outputs, features, new))
        self._places = np.full(places.shape, -1)
        self._places[features, outputs] = np.arange(features.size)
        return self._coupled.copy()

    def of_one_output(self, values: Values, curvature: Floats) -> Floats:
        n_known = len(self._gram)
        if len(values) > _MOST_GROWTH * n_known or self._is_stale(curvature):
            self.curvature, self._gram = curvature, gram(values, curvature)
        elif len(values) > n_known:
            new_rows = _scaled(values[n_known:], self.curvature) @ values.T
            self._gram = _bordered(self._gram, np.arange(n_known), np.arange(n_known, len(values)), new_rows)
        return self._gram.copy()
