"""The cheapest way to label points on a line 0 or 1 in a few runs, by dynamic programming."""

import numpy as np

from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.compiling import compiled


@compiled
def _label_runs(extra: Floats, least: Floats, starts_run: Mask, labels: Ints) -> None:
    # After point i, least[run] is the least cost of the points so far if the last one is in that run.
    for i in range(extra.size):
        for run in range(least.size - 1, 0, -1):
            label = run % 2
            starts_run[i, run] = least[run - 1] < least[run]
            least[run] = min(least[run - 1], least[run]) + label * extra[i]
    run = 0
    for other in range(least.size):
        if least[other] < least[run]:
            run = other
    for i in range(extra.size - 1, -1, -1):
        labels[i] = run % 2
        if starts_run[i, run]:
            run -= 1


def cheapest_labels(extra: Floats, n_runs: int) -> Ints:
    """Label sorted points 0, 1, 0, ... in ``n_runs`` runs, which may be empty. Label 1 costs ``extra`` more than 0."""
    labels = np.empty(extra.size, dtype=np.int64)
    _label_runs(extra, np.zeros(n_runs), np.zeros((extra.size, n_runs), dtype=np.bool_), labels)
    return labels
