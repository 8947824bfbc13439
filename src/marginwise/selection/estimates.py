"""The error of a model that was chosen on the same rows."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import check_random_state

from marginwise.metrics.estimates import TAILS, Estimate, bounded_mean, proportion, trial_count
from marginwise.selection.ledger import Ledger
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Seed

#: The candidates chosen on several samples of a ledger's blocks, given how often each block is in each.
Choose = Callable[[Floats], Ints]

_DRAWS = 400


def after_selection(
    plan: Plan, ledger: Ledger, choose: Choose, cost_range: tuple[float, float], random_state: Seed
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
        values = values.clip(*((0.0, 1.0) if name == "error" else cost_range))
        mean, (low, high) = float(values.mean()), np.quantile(values, TAILS)
        # The bootstrap cannot show what never happened, so no interval is narrower than the exact one.
        floor = proportion(mean * trials, trials) if name == "error" else bounded_mean(mean, trials, *cost_range)
        estimates[name] = Estimate(mean, float(min(low, floor.low)), float(max(high, floor.high)))
    return estimates
