"""Frames that hold some of the rows of a larger table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from marginwise.support.arrays import Ints

#: The name of an index that holds the rows' places in the whole table, by which messages then name them.
_PLACES = "marginwise.place"


def with_row_places(frame: pd.DataFrame, places: Ints) -> pd.DataFrame:
    part = frame.copy(deep=False)
    part.index = pd.Index(places, name=_PLACES)
    return part


def is_part(frame: pd.DataFrame) -> bool:
    return frame.index.name == _PLACES


def row_places(frame: pd.DataFrame) -> Ints:
    return frame.index.to_numpy() if is_part(frame) else np.arange(len(frame))


def _stacked_column(parts: list[pd.Series]) -> pd.Series:
    """A part that has only missing values has no say in the type."""
    filled = [part for part in parts if part.notna().any()] or parts[:1]
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in filled):
        dtype = filled[0].dtype
        if any(part.dtype != dtype for part in filled):
            dtype = union_categoricals([part.iloc[:0] for part in filled], ignore_order=True).dtype
        return pd.concat([part.astype(dtype) for part in parts])
    missing = pd.Series(dtype=filled[0].dtype)
    return pd.concat([part if part.notna().any() else missing.reindex(range(len(part))) for part in parts])


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other. Categoricals stay so, although their categories may differ."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    first, dtypes = frames[0], pd.DataFrame([frame.dtypes for frame in frames])
    differing = [name for name, own in dtypes.items() if any(dtype != own.iloc[0] for dtype in own)]
    whole = pd.concat([frame.drop(columns=differing) for frame in frames])
    for name in differing:
        whole.insert(
            first.columns.tolist().index(str(name)), name, _stacked_column([frame[name] for frame in frames]).array
        )
    whole.attrs = first.attrs
    return whole
