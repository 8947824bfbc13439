"""Telling that a table is one of survival, whose follow-up time would pass for the best predictor of the event."""

import numpy as np
import pandas as pd

from marginwise.tables.name_hints import words_of

_UNITS = frozenset({"day", "days", "week", "weeks", "month", "months", "year", "years", "yrs"})
#: With one of these words, and perhaps a unit, a name says nothing else.
_OF_FOLLOW_UP = frozenset(
    {"futime", "fu", "followup", "follow", "up", "lenfol", "survival", "surv", "survtime", "stime", "tte", "overall"}
    | {"os", "pfs", "dfs", "rfs", "rfstime", "rtime", "dtime", "to", "death", "event", "relapse", "recurrence"}
)
#: These name a loan's term or a call's length too, so the rows must agree.
_OF_ANY_SPAN = frozenset({"time", "duration", "t"})
_EVENTS = frozenset({"true", "yes", "dead", "died", "death", "deceased", "event", "d"})
#: The rows with the event must have shorter times by so many standard errors of the rank-sum test.
_CLEAR = 3.0


def _is_shorter_with_event(times: pd.Series, y: pd.Series) -> bool:
    """Of two numbers the larger is taken for the event, and of two words a usual one."""
    is_event = y == y.max() if y.dtype.kind in "biuf" else y.astype(str).str.lower().isin(_EVENTS)
    if is_event.nunique() < 2:
        return False
    return bool(times.rank().corr(is_event.astype(np.float64)) * np.sqrt(times.count()) < -_CLEAR)


def follow_up_column(X: pd.DataFrame, y: pd.Series) -> str | None:
    """For a target of two classes, the first column that seems to hold the time to it."""
    if y.nunique() != 2:
        return None
    for name, column in X.items():
        words = set(words_of(str(name)))
        if not words <= _UNITS | _OF_FOLLOW_UP | _OF_ANY_SPAN or column.dtype.kind not in "iuf":
            continue
        if column.min() < 0 or column.nunique() <= 2:
            continue
        is_plain = bool(words & _OF_FOLLOW_UP - {"to", "up", "overall", "event", "os"})
        if is_plain or _is_shorter_with_event(column, y):
            return str(name)
    return None
