"""A target of totals, such as numbers of claims, with the exposure over which each arose."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Labels, Mask, records
from marginwise.support.checks import require_columns

#: From a row's number to the words that say where it is.
Place = Callable[[int], str]


def in_row(row: int) -> str:
    return f"in row {row}"


def refuse_rows(is_bad: Mask, values: Floats, fault: str, place: Place = in_row) -> None:
    """The ``fault`` is a sentence without its end, which is the first bad value and its place."""
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(f"{fault} {values[row]:g} {place(row)}.")


def read_exposures(exposure: ArrayLike | str | None, X: object, n_rows: int, place: Place = in_row) -> Floats:
    """From a number for each row or for all, or from the name of a column of ``X``. With None each is 1."""
    if isinstance(exposure, str):
        require_columns("exposure", [exposure], list(map(str, getattr(X, "columns", ()))))
        exposure = X[exposure]  # type: ignore[index]
    given = np.asarray(1.0 if exposure is None else exposure)
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"exposure must have one number for each of the {n_rows} rows; got shape {given.shape}.")
    if given.dtype.kind in "mM":
        raise ValueError("exposure must hold numbers. Divide a time span by its unit, such as pd.Timedelta(days=365).")
    values = pd.to_numeric(pd.Series(np.broadcast_to(given, n_rows)), errors="coerce").to_numpy(np.float64, copy=True)
    if not np.isfinite(values).all():
        raise ValueError(f"The exposure is missing or not finite {place(int(np.isfinite(values).argmin()))}.")
    refuse_rows(values < 0, values, "An exposure cannot be negative, but it is", place)
    return values


def rate_target(totals: Floats, exposures: Floats, power: float, place: Place = in_row) -> Labels:
    """Records with the fields ``total`` and ``exposure``, for a law whose variance is this ``power`` of its mean."""
    refuse_rows(totals < 0, totals, "A count or an amount cannot be negative, but the target is", place)
    refuse_rows((totals > 0) & (exposures == 0), totals, "With no exposure the target must be 0, but it is", place)
    if power == 2:
        fault = "The gamma loss needs a positive target ('tweedie' takes zeros), but it is"
        refuse_rows((totals == 0) & (exposures > 0), totals, fault, place)
    return records(total=totals, exposure=exposures)
