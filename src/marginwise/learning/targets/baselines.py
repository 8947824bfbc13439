"""The table of baseline survival that a formula prints: its few round times, and its values.

No time in it is a row's own, and each step rests on several events, unless the user's horizon cuts it short.
"""

import numpy as np

from marginwise.learning.data.rows import Rows
from marginwise.solvers.newton.cox import RiskSets
from marginwise.support.arrays import Floats, weighted_quantile
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.rounding import roundest_numbers

#: The table has a time for about so many events, within these bounds.
_EVENTS_A_TIME, _LEAST_TIMES, _MOST_TIMES = 10, 3, 12
#: To become round, a time may move by this share of a step, and the last one past this share of the rows.
_PLAY, _LAST_PLAY = 0.45, 0.02
#: The survival or the risk, whichever is less, keeps so many digits.
_DIGITS = 3
#: Where the last rows at risk all have the event, this share of their hazard is taken to outlast it.
_OUTLASTING = 1e-6


def _last_time(times: Floats) -> float:
    """A round one, at which a few of the rows are still followed up."""
    latest = np.sort(times[times > 0])[::-1]
    places = np.minimum([max(2 * LEAST_ROWS, int(_LAST_PLAY * latest.size)), LEAST_ROWS - 1], latest.size - 1)
    low, high = latest[places, None]
    is_end_of_study = np.count_nonzero(latest == high) >= LEAST_ROWS
    return float(high.item() if is_end_of_study else roundest_numbers(low, high, high).item())


def _even_times(event_times: Floats, last: float) -> Floats:
    """Steps that are about equal in the mean of the share of the time and the share of the events."""
    if not event_times.size:
        return event_times
    n_times = int(np.clip(event_times.size // _EVENTS_A_TIME, _LEAST_TIMES, _MOST_TIMES))
    progress = (event_times / last + np.arange(1, event_times.size + 1) / event_times.size) / 2
    steps = np.arange(1, n_times) + np.array([[-_PLAY], [0.0], [_PLAY]])
    low, middle, high = event_times[progress.searchsorted(steps / n_times).clip(max=event_times.size - 1)]
    return roundest_numbers(low, high, middle)


def table_times(rows: Rows, horizon: float | None) -> tuple[Floats, float]:
    """The times, and the horizon, which is one of them. By default it is that nearest the median time."""
    y, weights = rows.take(np.flatnonzero(rows.weights > 0))
    last = max(_last_time(y["time"]), horizon or 0.0)
    event_times = np.sort(y["time"][y["event"] & (y["time"] <= last)])
    times = {last, horizon or last}
    for time in _even_times(event_times, last).tolist():
        n_before = event_times.searchsorted([time, *times], side="right")
        if time > 0 and np.abs(np.append(n_before[1:], 0) - n_before[0]).min() >= LEAST_ROWS:
            times.add(time)
    ordered = np.array(sorted(times))
    return ordered, horizon or float(ordered[np.abs(ordered - weighted_quantile(y["time"], weights, 0.5)).argmin()])


def cumulative_hazards(log_ratios: Floats, rows: Rows, times: Floats) -> Floats:
    """Of a row whose log relative hazard is 0, at these times.

    This is Kalbfleisch and Prentice's estimate, with tied events taken to leave the risk set evenly. With no terms it
    is Kaplan and Meier's, where Breslow's would understate the risk under heavy ties.
    """
    sets, largest = RiskSets.of(rows.y["event"], rows.y["time"], rows.weights), log_ratios.max()
    ratios = np.exp(log_ratios - largest)
    of_events = np.maximum(sets.ending(sets.event_weights * ratios), 1e-300)
    shares = np.minimum(of_events / sets.at_risk(sets.weights * ratios), 1 - _OUTLASTING)
    jumps = -sets.events / of_events * np.log1p(-shares)
    return np.asarray(np.exp(-largest) * np.append(0.0, jumps.cumsum())[sets.times.searchsorted(times, side="right")])


def round_survival(cumulative: Floats) -> tuple[float, ...]:
    rounded = []
    for survival in np.maximum(np.exp(-cumulative), 1e-100).tolist():
        smaller = max(min(survival, 1 - survival), 1e-100)
        rounded.append(round(survival, _DIGITS - 1 - int(np.floor(np.log10(smaller)))))
    return tuple(np.minimum.accumulate(rounded).tolist())
