"""Detecting a table of survival data, whose follow-up time would pass for the best predictor of the event."""

import numpy as np
import pandas as pd

from marginwise.tables.name_hints import words_of


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: A column's name must have no words but these three kinds. The first say that it is follow-up, whatever the rows say.
_OF_FOLLOW_UP = _set_of(
    "futime fu followup follow lenfol survival surv survtime stime tte pfs dfs rfs rfstime rtime dtime"
)
#: These may be a loan's term or a call's length too.
_OF_ANY_SPAN = _set_of("time duration")
_OTHERS = _set_of("days weeks months years yrs up to overall os death event relapse recurrence in")
#: In the name of a target, or as one of its values.
_EVENTS = _set_of("dead died death deceased event censor censored cens fustat fstat vital relapse recurrence")
#: The times are clearly shorter with the event if their ranks have this correlation with it, and that test score.
_LEAST_CORRELATION, _CLEAR = 0.1, 3.0


def _is_shorter_with_event(times: pd.Series, y: pd.Series) -> bool:
    """Of two numbers the larger is taken for the event, and of two words a usual one."""
    is_event = y == y.max() if y.dtype.kind in "biuf" else y.astype(str).str.lower().isin(_EVENTS | {"true", "yes"})
    if is_event.nunique() < 2:
        return False
    correlation = times.rank().corr(is_event.astype(np.float64))
    return bool(-correlation > max(_LEAST_CORRELATION, _CLEAR / np.sqrt(times.count())))


def _is_follow_up(column: pd.Series, y: pd.Series) -> bool:
    words, of_target = set(words_of(str(column.name))), set(words_of(str(y.name)))
    if not words <= _OF_FOLLOW_UP | _OF_ANY_SPAN | _OTHERS or column.dtype.kind not in "iuf":
        return False
    if column.min() < 0 or column.nunique() <= 2:
        return False
    if words & _OF_FOLLOW_UP or of_target & _EVENTS or ("time" in words and "status" in of_target):
        return True
    return bool(words & (_OF_ANY_SPAN | {"os", "to"})) and _is_shorter_with_event(column, y)


def follow_up_column(X: pd.DataFrame, y: pd.Series) -> str | None:
    """For a target of two classes, the first column that seems to hold the time to it."""
    if y.nunique() != 2:
        return None
    return next((str(name) for name, column in X.items() if _is_follow_up(column, y)), None)
