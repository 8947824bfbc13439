"""Kaplan-Meier estimates in groups of predicted risk: at the horizon, and as curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from marginwise.metrics.statistics import as_share
from marginwise.metrics.survival.kaplan_meier import KaplanMeier
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Floats, sum_by
from marginwise.tables.disclosure import LEAST_ROWS

_CALIBRATION_GROUPS, _CURVES = 10, 4
#: A group has about this many rows at least, and the groups have so many events on average.
_ROWS_A_GROUP, _EVENTS_A_GROUP = 20, 10
#: A curve has at most this many steps, which are one of these lengths times a power of ten.
_MOST_STEPS, _ROUND_STEPS = 24, np.array([1.0, 2.0, 2.5, 5.0, 10.0])


def _groups(rows: SurvivalRows, most: int) -> Iterator[SurvivalRows]:
    """Of about equal weight, lowest risk first. Rows of the same risk stay together."""
    n_events = int(np.count_nonzero(rows.event))
    n_groups = max(min(rows.time.size // _ROWS_A_GROUP, n_events // _EVENTS_A_GROUP, most), 1)
    ranks = np.unique(rows.risk, return_inverse=True)[1]
    shares = sum_by(ranks, rows.weights) / rows.weights.sum()
    groups = np.minimum((shares.cumsum() - shares / 2) * n_groups, n_groups - 1).astype(np.int64)[ranks]
    # A group of fewer rows would give away their outcomes, so it joins the next one down.
    filled = np.flatnonzero(np.bincount(groups) >= LEAST_ROWS)
    groups = np.maximum(filled.searchsorted(groups, side="right") - 1, 0)
    return (rows.where(groups == group) for group in range(filled.size))


def calibration(rows: SurvivalRows, horizon: float) -> Floats:
    lines = []
    for group in _groups(rows, _CALIBRATION_GROUPS):
        seen = as_share(KaplanMeier.of_events(group).risk_by(horizon), group.units)
        high = seen.high if group.time.max() >= horizon else 1.0  # Nothing is known of the time after its last row.
        lines.append([np.average(group.risk, weights=group.weights), seen.value, seen.low, high])
    return np.array(lines).reshape(-1, 4)


def _round_times(last: float) -> Floats:
    exponent = int(np.floor(np.log10(last / _MOST_STEPS)))
    steps = _ROUND_STEPS * 10.0**exponent
    step = steps[steps * _MOST_STEPS >= last * (1 - 1e-9)][0]
    return np.asarray(np.arange(_MOST_STEPS + 1) * step).round(1 - exponent)


def survival_curves(rows: SurvivalRows) -> pd.DataFrame | None:
    """Each curve stops when fewer than five of its rows are at risk."""
    if rows.time.size < LEAST_ROWS or not (last := np.sort(rows.time)[-LEAST_ROWS]):
        return None
    times, lines = _round_times(last), []
    for number, group in enumerate(_groups(rows, _CURVES), start=1):
        curve = KaplanMeier.of_events(group)
        for time in times:
            n_at_risk = int(np.count_nonzero(group.time >= time))
            if n_at_risk >= LEAST_ROWS:
                risk = as_share(curve.risk_by(time), group.units)
                lines.append([number, time, n_at_risk, 1 - risk.value, 1 - risk.high, 1 - risk.low])
    return pd.DataFrame(lines, columns=["group", "time", "n_at_risk", "survival", "survival_low", "survival_high"])
