"""Douglas-Rachford splitting for the dual of the kernel multi-hinge, whose variables are mostly free.

The dual's quadratic part sees only ``a - mean a``, with the same kernel matrix for every score. So one inverse serves
all its proximal steps. The other part, with the bounds and the linear term, is a small problem for each row.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from marginwise.support.arrays import Floats
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

#: The weight of the proximal term, relative to the kernel's scale.
_WEIGHT = 0.12
_RELAXATION = 1.5
#: After so many steps the variables are reported, and single precision starts from a fresh product.
_STEPS_AT_ONCE = 50
#: Anderson's acceleration combines this many steps, and starts afresh if the residual grows by this factor.
_MEMORY, _MOST_GROWTH = 20, 1.5
#: A row's mean is sought by this many Newton steps, and then by bisection.
_NEWTON_STEPS, _MOST_STEPS = 8, 80


@compiled
def _row_steps(centred: Floats, shrinkage: Floats, upper: Floats, means: Floats, a: Floats) -> None:
    """Solve ``a = clip(shrinkage * (centred + mean a), 0, upper)`` for each row. ``means`` are first guesses."""
    n_scores, n_rows = a.shape
    for row in range(n_rows):
        mean, low, high = means[row], 0.0, np.inf
        for attempt in range(_MOST_STEPS):
            total = slope = 0.0
            for k in range(n_scores):
                free = shrinkage[k, row] * (centred[k, row] + mean)
                a[k, row] = min(max(free, 0.0), upper[k, row])
                total += a[k, row]
                slope += shrinkage[k, row] if 0.0 < free < upper[k, row] else 0.0
            excess = total / n_scores - mean
            if abs(excess) <= 1e-14 * mean:
                break
            low, high = (mean, high) if excess > 0.0 else (low, mean)
            mean += excess / max(1.0 - slope / n_scores, 1e-3)
            if high < np.inf and not (attempt < _NEWTON_STEPS and low <= mean <= high):
                mean = (low + high) / 2
        means[row] = mean


class _Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, size: int) -> None:
        self._image_changes, self._residual_changes = np.zeros((2, _MEMORY, size))
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self._n_changes = 0
        self._last: tuple[Floats, Floats] | None = None

    def next_point(self, point: Floats, residual: Floats) -> Floats:
        last, image = self._last, point + residual
        self._last = image, residual
        if last is None:
            return image
        if self._n_changes and np.linalg.norm(residual) > _MOST_GROWTH * np.linalg.norm(last[1]):
            self._last, self._n_changes = None, 0
            return last[0]
        slot = self._n_changes % _MEMORY
        self._n_changes += 1
        used = slice(min(self._n_changes, _MEMORY))
        self._image_changes[slot], self._residual_changes[slot] = image - last[0], residual - last[1]
        self._gram[slot, used] = self._gram[used, slot] = self._residual_changes[used] @ self._residual_changes[slot]
        gram = self._gram[used, used]
        gram = gram + (1e-10 * gram.trace() + 1e-300) * np.eye(len(gram))
        shares = np.linalg.solve(gram, self._residual_changes[used] @ residual)
        return np.asarray(image - shares @ self._image_changes[used])


def _smoother(centred_kernel: Floats, weight: float) -> Floats | None:
    """``weight * inverse(kernel + weight)`` in the kernel's memory, or None if the kernel is far from definite."""
    centred_kernel.flat[:: len(centred_kernel) + 1] += weight
    factor, failure = lapack.dpotrf(centred_kernel.T, lower=True, overwrite_a=True)
    if failure:
        return None
    checkpoint()
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
    for row in range(len(inverse)):
        inverse[row, :row] = inverse[:row, row]
    inverse *= weight
    return np.asarray(inverse)


def splitting_steps(
    centred_kernel: Floats, scale: float, upper: Floats, ridge: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Ever better variables (scores, rows) and intercepts. It overwrites the kernel, whose rows must sum to 0."""
    weight, n_scores = _WEIGHT * scale, len(upper)
    smoother = _smoother(centred_kernel, weight)
    if smoother is None:
        return
    quick_smoother, shrinkage = smoother.astype(np.float32), weight / (weight + ridge)
    state, a, means = np.zeros(upper.shape), np.zeros(upper.shape), np.zeros(upper.shape[1])
    anderson = _Anderson(state.size)
    while True:
        for step in range(_STEPS_AT_ONCE):
            checkpoint()
            _row_steps(state + 1 / (weight * (n_scores - 1)), shrinkage, upper, means, a)
            deviations = a - a.mean(axis=0)
            reflected = 2 * deviations - state
            # All scores' variables must have the same sum. The intercepts are that constraint's multipliers.
            levels = reflected.mean(axis=1)
            reflected -= levels[:, None]
            if not step:
                base, smoothed_base = reflected, reflected @ smoother
            smoothed = smoothed_base + (reflected - base).astype(np.float32) @ quick_smoother
            smoothed -= smoothed.mean(axis=0)  # Only rounding gives it a mean, but that would add up.
            residual = _RELAXATION * (smoothed - deviations)
            state = anderson.next_point(state.ravel(), residual.ravel()).reshape(a.shape)
        yield a.copy(), weight * (levels.mean() - levels)
