"""Refusing, by their names, the columns that are no plain numbers."""

import numpy as np
import pandas as pd

from marginwise.tables.backends import as_pandas, plain_values
from marginwise.tables.cells import Cells
from marginwise.tables.kinds import decide_kind, is_nested


def _require_numbers(name: object, column: pd.Series) -> None:
    values = plain_values(column)
    kind = "category" if is_nested(values) else decide_kind(Cells(str(name), values))
    if kind in ("date", "duration"):
        raise ValueError(
            f"Column {name!r} holds {kind}s, whose numbers would depend on how they are stored. Convert it to numbers "
            f"in a unit of your choice, or use AdaptiveClassifier, which accepts {kind}s."
        )
    if is_nested(values) or (pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()).any():
        raise ValueError(f"Column {name!r} is not numeric. AdaptiveClassifier accepts text columns.")


def numeric_frame(X: object) -> pd.DataFrame | None:
    """A data frame of any library as one of pandas, checked to hold only numbers. None if X is no data frame."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "Mm" and X.ndim == 2 and X.size:
        _require_numbers(0, pd.Series(X[:, 0]))
    frame = as_pandas(X)
    if frame is not None:
        for at, dtype in enumerate(frame.dtypes):
            if dtype.kind not in "biufc":
                _require_numbers(frame.columns[at], frame.iloc[:, at])
    return frame
