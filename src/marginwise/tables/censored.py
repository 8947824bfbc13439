"""A target of right-censored times: for each row, whether its event was seen, and when its follow-up ended."""

from typing import Any

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Labels, Mask, records
from marginwise.support.text import listing
from marginwise.tables.backends import as_pandas
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.exposures import Place, in_row, refuse_rows

_FORM = "two columns or fields: the event indicator, and then the time to the event or to censoring"


def two_parts(y: Any) -> tuple[pd.Series, pd.Series]:
    """The event and the time, with their names."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.dtype.names:
        frame = pd.DataFrame(y)
    elif isinstance(y, pd.Series) or (frame := as_pandas(y)) is None:  # type: ignore[assignment]
        cells = np.asarray(y, dtype=object)
        if cells.ndim != 2 or cells.shape[1] != 2:
            raise ValueError(f"y must have {_FORM}. It has the shape {cells.shape}.")
        frame = pd.DataFrame(cells).infer_objects()
    if frame.shape[1] != 2:
        raise ValueError(f"y must have {_FORM}. It has {frame.shape[1]}.")
    names = [own if isinstance(own, str) else usual for own, usual in zip(frame, ("event", "time"), strict=True)]
    return frame.iloc[:, 0].rename(names[0]), frame.iloc[:, 1].rename(names[1])


def _events(event: pd.Series, pos_label: object, place: Place) -> Mask:
    if event.isna().any():
        raise ValueError(f"The event {event.name!r} has a missing value {place(int(event.isna().argmax()))}.")
    values = event.drop_duplicates().tolist()
    if len(values) > 2:
        raise ValueError(
            f"The event {event.name!r} must have two values, and has {listing(values)}; the third is "
            f"{place(int((event == values[2]).argmax()))}. The event comes first, and then the time. For competing "
            "risks, count the other events as censored: that gives the hazard of one cause, but overstates its risk."
        )
    if pos_label is None and not set(values) <= {0, 1}:
        raise ValueError(
            f"The event {event.name!r} has {listing(values)}. Code it as 1 for an event and 0 for censoring, or name "
            "the value that marks an event with pos_label (--positive)."
        )
    if pos_label is not None and len(values) == 2 and pos_label not in values:
        raise ValueError(f"pos_label is {pos_label!r}, but the event {event.name!r} has {listing(values)}.")
    return np.asarray(event.to_numpy(dtype=object) == (1 if pos_label is None else pos_label), dtype=np.bool_)


def _times(time: pd.Series, place: Place) -> Floats:
    if time.dtype.kind in "mM":
        raise ValueError(
            f"The time {time.name!r} must hold numbers. Divide each duration by its unit, such as "
            "pd.Timedelta(days=365.25)."
        )
    values = pd.to_numeric(time.astype(object) if time.dtype.kind == "O" else time, errors="coerce")
    times = values.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(times).all():
        raise ValueError(f"The time {time.name!r} is missing or not finite {place(int(np.isfinite(times).argmin()))}.")
    refuse_rows(times < 0, times, f"A time cannot be negative, but {time.name!r} is", place)
    return times


def survival_target(y: Any, n_rows: int, pos_label: object = None, place: Place = in_row) -> Labels:
    """Records with the fields ``event`` and ``time``. ``pos_label`` marks an event, if 1 or True does not."""
    event, time = two_parts(y)
    if len(event) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(event)}: inconsistent numbers of samples.")
    return records(event=_events(event, pos_label, place), time=_times(time, place))


def require_events(y: Labels, name: str) -> None:
    """For the rows that a model is to learn from."""
    n_events = int(y["event"].sum())
    if not n_events:
        raise ValueError(f"{name!r} has no events at all: every row is censored, so there is no hazard to learn.")
    if n_events < LEAST_ROWS:
        raise ValueError(f"A survival model needs at least {LEAST_ROWS} events, and {name!r} has {n_events}.")
    if not y["time"].any():
        raise ValueError("Every time is 0, so there is no follow-up.")


def require_followed_up(y: Labels, horizon: float) -> None:
    if horizon > y["time"].max():
        raise ValueError(
            f"The horizon {horizon:g} is beyond the follow-up, which ends at {y['time'].max():g}. Give it in the same "
            "unit as the durations."
        )
