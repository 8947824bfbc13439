"""The exact optimum of a quadratic plus an l1 penalty, which is one proximal Newton step.

Coordinate descent soon finds which coefficients are zero, but is slow to settle correlated ones. So it takes turns
with a linear solve for those that are not zero.
"""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import LinearOperator, cg

from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints, Matrix
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

#: Newton's method goes on from an unfinished step just as well.
_MOST_SOLVES = 12
#: A turn of coordinate descent ends after this many sweeps, or with one that gains this share of the turn's gain.
_MOST_SWEEPS, _SWEEP_GAIN = 30, 1e-3
#: Alone it goes on to a smaller share, for this many sweeps. With signs it has this many multiplications, some 50 ms.
_FINAL_SWEEP_GAIN, _SWEEPS_ALONE, _MOST_WORK = 1e-4, 50, 2e8
#: A system with more unknowns than this is solved by conjugate gradients, to this relative residual.
MOST_FACTORIZED, _RESIDUAL, _MOST_CONJUGATE_STEPS = 700, 1e-3, 300


class Hessian(Protocol):
    """A positive definite matrix, with a row and a column for each feature."""

    def times(self, vector: Floats) -> Floats: ...

    def descend(self, slopes: Floats, coefs: Floats, l1: Floats) -> None:
        """Improve ``coefs`` in place, by a turn of coordinate descent. ``slopes`` is the quadratic's gradient there."""

    def solve(self, features: Ints, vector: Floats) -> Floats:
        """The inverse of the block of some features, which include any intercept, times a vector."""


@compiled
def coordinate_descent(
    hessian: Floats, slopes: Floats, coefs: Floats, l1: Floats, signs: Signs, n_sweeps: int, share: float
) -> bool:
    """Minimise a quadratic plus the l1 penalty, in place. ``slopes`` is the quadratic's gradient at ``coefs``.

    Returns whether a sweep has gained less than this ``share`` of the gain so far, which ends it.
    """
    total_gain = 0.0
    for _ in range(n_sweeps):
        gain = 0.0
        for j in range(coefs.size):
            curvature = hessian[j, j]
            pull = curvature * coefs[j] - slopes[j]
            excess = abs(pull) - l1[j]
            new = 0.0
            if excess > 0.0:
                new = excess / curvature if pull > 0.0 else -excess / curvature
                new = min(max(new, signs.low[j]), signs.high[j])
            change = new - coefs[j]
            if change != 0.0:
                coefs[j] = new
                gain += curvature * change * change
                for other in range(coefs.size):
                    slopes[other] += change * hessian[j, other]
        total_gain += gain
        if gain <= share * total_gain:
            return True
    return False


def _solve_definite(matrix: Floats, vector: Floats) -> Floats:
    """Zeros if rounding has made the matrix indefinite. Coordinate descent then goes on alone."""
    _, solution, failure = dposv(matrix.T, vector, overwrite_a=True)
    return np.zeros(vector.shape) if failure else np.asarray(solution)


def _dense(matrix: object) -> Floats:
    return np.asarray(matrix.toarray() if isinstance(matrix, sparse.csr_array | sparse.csc_array) else matrix)


class StoredHessian:
    """For few features. ``gram`` is changed."""

    def __init__(self, gram: Floats, ridge: Floats) -> None:
        gram.flat[:: len(gram) + 1] += ridge
        self._matrix = gram

    @classmethod
    def of(cls, roots: Matrix, ridge: Floats) -> "StoredHessian":
        return cls(np.ascontiguousarray(_dense(roots @ roots.T)), ridge)

    def times(self, vector: Floats) -> Floats:
        return self._matrix @ vector

    def descend(self, slopes: Floats, coefs: Floats, l1: Floats) -> None:
        coordinate_descent(self._matrix, slopes.copy(), coefs, l1, Signs.free(coefs.size), _MOST_SWEEPS, _SWEEP_GAIN)

    def solve(self, features: Ints, vector: Floats) -> Floats:
        return _solve_definite(self._matrix.take(features, axis=0).take(features, axis=1), vector)


@compiled
def _descend_on_rows(
    entries: Floats,
    rows: Ints,
    starts: Ints,
    diagonal: Floats,
    ridge: Floats,
    slopes: Floats,
    coefs: Floats,
    l1: Floats,
    moves: Floats,
) -> None:
    """The first three are the roots, feature by feature. With no ``rows``, each feature has an entry in every row."""
    first, total_gain = coefs.copy(), 0.0
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for j in range(coefs.size):
            own, own_rows = entries[starts[j] : starts[j + 1]], rows[starts[j] : starts[j + 1]]
            slope = slopes[j] + ridge[j] * (coefs[j] - first[j])
            if rows.size:
                for at in range(own.size):
                    slope += own[at] * moves[own_rows[at]]
            else:
                for at in range(own.size):
                    slope += own[at] * moves[at]
            pull = diagonal[j] * coefs[j] - slope
            new = np.sign(pull) * max(abs(pull) - l1[j], 0.0) / diagonal[j]
            change, coefs[j] = new - coefs[j], new
            gain += diagonal[j] * change * change
            if change != 0.0 and rows.size:
                for at in range(own.size):
                    moves[own_rows[at]] += change * own[at]
            elif change != 0.0:
                for at in range(own.size):
                    moves[at] += change * own[at]
        total_gain += gain
        if gain <= _SWEEP_GAIN * total_gain:
            return


class ImplicitHessian:
    """``roots @ roots.T + diag(ridge)``, never built: for many features, or more than there are rows.

    The first feature is the intercept.
    """

    def __init__(self, roots: Matrix, ridge: Floats) -> None:
        self._roots, self._ridge = roots, ridge
        self._diagonal = (roots * roots).sum(axis=1) + ridge
        if isinstance(roots, np.ndarray):
            self._layout = roots.ravel(), np.empty(0, np.int64), roots.shape[1] * np.arange(len(roots) + 1)
        else:
            self._layout = roots.data, roots.indices.astype(np.int64), roots.indptr.astype(np.int64)

    def times(self, vector: Floats) -> Floats:
        return np.asarray(self._roots @ (self._roots.T @ vector) + self._ridge * vector)

    def descend(self, slopes: Floats, coefs: Floats, l1: Floats) -> None:
        _descend_on_rows(*self._layout, self._diagonal, self._ridge, slopes, coefs, l1, np.zeros(self._roots.shape[1]))

    def solve(self, features: Ints, vector: Floats) -> Floats:
        roots, ridge = self._roots[features], self._ridge[features]
        n_features, n_rows = roots.shape
        if not n_rows:
            return vector / ridge
        if min(n_features, n_rows) > MOST_FACTORIZED:
            return _by_conjugate_gradients(roots, ridge, self._diagonal[features], vector)
        if n_features <= n_rows + 1:
            return StoredHessian.of(roots, ridge).solve(np.arange(n_features), vector)
        return _by_rows(roots, ridge, vector)


def _by_conjugate_gradients(roots: Matrix, ridge: Floats, diagonal: Floats, vector: Floats) -> Floats:
    transposed = roots.T
    hessian = LinearOperator((ridge.size, ridge.size), lambda v: roots @ (transposed @ v) + ridge * v, dtype=np.float64)
    preconditioner = sparse.diags_array(1 / diagonal)
    return np.asarray(cg(hessian, vector, rtol=_RESIDUAL, maxiter=_MOST_CONJUGATE_STEPS, M=preconditioner)[0])


def _by_rows(roots: Matrix, ridge: Floats, vector: Floats) -> Floats:
    """Woodbury's identity, which needs a system only as large as the rows. The intercept is eliminated apart."""
    constant, others = _dense(roots[:1])[0], roots[1:]
    scaled = others * (1 / ridge[1:, None])
    kernel = _dense(others.T @ scaled) + np.eye(constant.size)
    moves, per_intercept = _solve_definite(kernel, np.column_stack([scaled.T @ vector[1:], constant])).T
    intercept = (vector[0] - constant @ moves) / (constant @ per_intercept + ridge[0])
    return np.append(intercept, (vector[1:] - others @ (moves + intercept * per_intercept)) / ridge[1:])


def minimise_quadratic(
    hessian: Hessian, slopes: Floats, start: Floats, l1: Floats, n_solves: int = _MOST_SOLVES
) -> Floats:
    """``slopes`` is the quadratic's gradient at ``start``."""

    def value(coefs: Floats) -> float:
        change = coefs - start
        return float(change @ (slopes + hessian.times(change) / 2) + l1 @ (np.abs(coefs) - np.abs(start)))

    coefs, gradient, keeps_signs = start.copy(), slopes, True
    for _ in range(n_solves):
        checkpoint()
        if keeps_signs:  # Otherwise it would bring back the coefficient that has just been set to 0.
            hessian.descend(gradient, coefs, l1)
            gradient = slopes + hessian.times(coefs - start)
        is_free = (coefs != 0) | (l1 == 0)
        free = np.flatnonzero(is_free)
        step = np.zeros(coefs.size)
        step[free] = hessian.solve(free, -(gradient + l1 * np.sign(coefs))[free])
        crossing = np.flatnonzero((coefs * (coefs + step) < 0) & (l1 > 0))
        keeps_signs = not crossing.size
        coefs = coefs + step if keeps_signs else min(_within_signs(coefs, step, crossing), key=value)
        gradient = slopes + hessian.times(coefs - start)
        if keeps_signs and (np.abs(gradient) <= l1)[~is_free].all():
            break
    return coefs


def minimise_stored(
    gram: Floats,
    ridge: Floats,
    slopes: Floats,
    start: Floats,
    l1: Floats,
    signs: Signs | None,
    *,
    is_rough: bool = False,
) -> Floats:
    """The same for a Hessian at hand, which is changed. Coordinate descent alone mostly comes near enough."""
    hessian, coefs, slopes = StoredHessian(gram, ridge), start.copy(), slopes.copy()
    n_sweeps = _SWEEPS_ALONE if signs is None else 10 + int(_MOST_WORK / (coefs.size + 30) ** 2)
    is_near = coordinate_descent(gram, slopes, coefs, l1, signs or Signs.free(coefs.size), n_sweeps, _FINAL_SWEEP_GAIN)
    # The linear solves know nothing of signs.
    return (
        coefs if is_near or signs else minimise_quadratic(hessian, slopes, coefs, l1, 1 if is_rough else _MOST_SOLVES)
    )


def _within_signs(coefs: Floats, step: Floats, crossing: Ints) -> tuple[Floats, Floats]:
    """The whole step with the ``crossing`` coefficients at 0, and the part of it up to the first of those."""
    whole = coefs + step
    whole[crossing] = 0.0
    lengths = -coefs[crossing] / step[crossing]
    part = coefs + lengths.min() * step
    part[crossing[lengths.argmin()]] = 0.0
    return whole, part
