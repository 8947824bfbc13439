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
from marginwise.support.sampling import LEAST_SAMPLED, important_rows

#: (features, rows), in single or double precision.
Values: TypeAlias = NDArray[np.floating]

#: The diagonal is raised by this share, so that rounding cannot make a Hessian indefinite.
_ROUNDING = 1e-5
#: A Hessian is computed afresh once the rows' curvatures have changed by this share.
_STALE = 0.3
#: Rows with less than this share of an output's mean curvature are sampled.
_SLIGHT = 0.3


def combine(coefs: Floats, values: Values | Matrix) -> Floats:
    """The scores (outputs, rows) for coefficients (features, outputs)."""
    return np.asarray(coefs.T.astype(values.dtype) @ values, dtype=np.float64)


def correlate(values: Values | Matrix, vectors: Floats) -> Floats:
    """(features, vectors): each feature summed against each of some vectors (vectors, rows)."""
    return np.asarray(values @ vectors.T.astype(values.dtype), dtype=np.float64)


def _scaled(values: Values, factors: Floats) -> Values:
    # The least factor keeps products clear of subnormal numbers, which are many times slower.
    return np.multiply(values, np.maximum(factors, 1e-12).astype(np.float32), dtype=np.float32)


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


def _coupled_hessian(
    values: Values, expansion: Expansion, coupling: Floats, features: Ints, blocks: list[slice]
) -> Floats:
    scaled = np.concatenate(
        [_scaled(values[features[block]], own) for block, own in zip(blocks, coupling, strict=True)]
    )
    result = -np.asarray(scaled @ scaled.T, dtype=np.float64)
    for block, curvature in zip(blocks, expansion.own_curvature, strict=True):
        result[block, block] = gram(values[features[block]], curvature)
    return result


class HessianCache:
    """Keeps a Hessian for as long as the rows' curvatures hardly change.

    That of a single output also lasts while its features come and go. New features come last.
    """

    def __init__(self, most_coupled: float) -> None:
        """With more coefficients than ``most_coupled``, the Hessian's entries between outputs are left out."""
        self._most_coupled = most_coupled
        #: The rows' curvatures in the Hessian that is kept.
        self.curvature, self._gram = np.empty(0), np.empty((0, 0))
        # With several outputs: the coefficients, as sorted numbers, and the Hessian in them.
        self._variables, self._coupled = np.empty(0, dtype=np.int64), np.empty((0, 0))

    def keep(self, features: Ints) -> None:
        """Only these features stay, in this order."""
        self._variables = self._variables[:0]
        if self._gram.size:
            self._gram = self._gram.take(features, axis=0).take(features, axis=1)

    def blocks(self, values: Values, expansion: Expansion, outputs: Ints, features: Ints) -> list[tuple[slice, Floats]]:
        """The Hessian's diagonal blocks in some coefficients, sorted by output. For one output they must be all."""
        if len(expansion.curvature) == 1:
            return [(slice(None), self.of_one_output(values, expansion.curvature[0]))]
        blocks = [slice(*ends) for ends in pairwise(outputs.searchsorted(np.arange(len(expansion.curvature) + 1)))]
        if expansion.coupling is not None and features.size <= self._most_coupled:
            variables = (outputs << 32) + features
            if not np.isin(variables, self._variables).all() or self._is_stale(expansion.curvature):
                self.curvature, self._variables = expansion.curvature, variables
                self._coupled = _coupled_hessian(values, expansion, expansion.coupling, features, blocks)
            places = self._variables.searchsorted(variables)
            return [(slice(None), self._coupled.take(places, axis=0).take(places, axis=1))]
        curvatures = expansion.own_curvature
        return [(block, own_gram(values, features[block], own)) for block, own in zip(blocks, curvatures, strict=True)]

    def _is_stale(self, curvature: Floats) -> bool:
        return bool(np.abs(curvature - self.curvature).sum() > _STALE * curvature.sum())

    def of_one_output(self, values: Values, curvature: Floats) -> Floats:
        known = len(self._gram)
        if len(values) > 1.5 * known or self._is_stale(curvature):
            self.curvature, self._gram = curvature, gram(values, curvature)
        elif len(values) > known:
            new = _scaled(values[known:], self.curvature) @ values.T
            old, self._gram = self._gram, np.empty((len(values), len(values)))
            self._gram[:known, :known], self._gram[known:], self._gram[:, known:] = old, new, new.T
            self._gram.flat[known * (len(values) + 1) :: len(values) + 1] *= 1 + _ROUNDING
        return self._gram.copy()
