"""Estimates with intervals, among them the error of a model that was chosen on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv
from sklearn.utils import check_random_state

from marginwise.arrays import Floats, Ints
from marginwise.selection.ledger import Ledger
from marginwise.selection.plans import Plan

#: The candidates chosen on several samples of a ledger's blocks, given how often each block is in each.
Choose = Callable[[Floats], Ints]

_DRAWS = 400
_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Estimate:
    """A ``value`` with a 95% interval from ``low`` to ``high``."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.low, factor * self.high)


def trial_count(weights: Floats) -> float:
    """How many equally weighted rows would be as informative."""
    return float(weights.sum() ** 2 / (weights @ weights))


def proportion(successes: float, trials: float) -> Estimate:
    """With the exact interval of Clopper and Pearson. With no trials the value is NaN."""
    failures = max(trials - successes, 0.0)
    low = betaincinv(successes, failures + 1, _TAILS[0]) if successes > 0 else 0.0
    high = betaincinv(successes + 1, failures, _TAILS[1]) if failures > 0 else 1.0
    return Estimate(float(successes / trials) if trials else np.nan, float(low), float(high))


def bounded_mean(mean: float, trials: float, least: float, most: float, standard_error: float = 0.0) -> Estimate:
    """A normal interval within the bounds, widened for a rare extreme that the rows may have missed."""
    unseen = 1.0 - _TAILS[0] ** (1.0 / trials)
    low = mean - max(1.96 * standard_error, unseen * (mean - least))
    high = mean + max(1.96 * standard_error, unseen * (most - mean))
    return Estimate(float(mean), float(max(low, least)), float(min(high, most)))


def after_selection(
    plan: Plan, ledger: Ledger, choose: Choose, cost_range: tuple[float, float], random_state: Any
) -> dict[str, Estimate]:
    """The error, and the cost if there is one, of the candidate that ``choose`` picks.

    The least of many held-out losses is optimistic. So choose again on resampled blocks of rows, and judge
    each choice on the blocks that its resample left out (the bootstrap bias correction of Tsamardinos,
    Greasidou and Borboudakis).
    """
    n_blocks = ledger.mass.size
    picks = check_random_state(random_state).randint(n_blocks, size=(_DRAWS, n_blocks))
    counts = np.bincount((picks + n_blocks * np.arange(_DRAWS)[:, None]).ravel(), minlength=picks.size)
    counts = counts.reshape(picks.shape).astype(np.float64)
    # With a single block there is nothing to leave out, and no choice to correct for.
    left_out = (counts == 0) | (n_blocks == 1)
    counts, left_out = counts[left_out.any(axis=1)], left_out[left_out.any(axis=1)]
    chosen = choose(counts)

    trials = trial_count(plan.weights[plan.tested()])
    estimates = {}
    for name in sorted(ledger.sums.keys() & {"error", "cost"}):
        values = (left_out * ledger.sums[name].T[chosen]).sum(axis=1) / (left_out @ ledger.mass)
        mean, (low, high) = float(values.mean()), np.quantile(values, _TAILS)
        # The bootstrap cannot show what never happened, so no interval is narrower than the exact one.
        floor = proportion(mean * trials, trials) if name == "error" else bounded_mean(mean, trials, *cost_range)
        estimates[name] = Estimate(mean, float(min(low, floor.low)), float(max(high, floor.high)))
    return estimates


def choices_without(plan: Plan, choose: Choose) -> Ints:
    """For each held-out row, the candidate that is chosen when a tenth of the rows, itself among them, is ignored."""
    blocks = np.unique(plan.blocks[plan.tested()])
    tenth = np.arange(blocks.size) % 10
    others = (tenth != np.arange(10)[:, None]) | (blocks.size == 1)
    choices = np.zeros(plan.blocks.max() + 1, dtype=np.int64)
    choices[blocks] = choose(others.astype(np.float64))[tenth]
    return choices[plan.blocks]
