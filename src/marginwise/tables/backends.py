"""Tables of polars and Arrow as pandas frames, and pandas' many storage types as a few."""

from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from marginwise.support.arrays import Floats, Labels
from marginwise.tables.precision import as_doubles, is_narrow

if TYPE_CHECKING:
    import polars
    import pyarrow


def from_arrow(array: "pyarrow.Array | pyarrow.ChunkedArray") -> Labels | ExtensionArray:
    from pyarrow import types

    if types.is_integer(array.type) and array.null_count:  # As floats, long identifiers would lose their last digits.
        return pd.arrays.ArrowExtensionArray(array)
    if types.is_decimal(array.type):  # Arrow's own cast to floats is not correctly rounded.
        array = array.cast("string").cast("float64")
    return plain_values(array.to_pandas(date_as_object=False))


def _from_polars(series: "polars.Series") -> Labels | ExtensionArray:
    """By way of NumPy, since polars' own conversion needs pyarrow."""
    import polars

    if series.dtype.is_nested() or series.dtype == polars.Object:
        return np.fromiter(series.to_list(), dtype=object, count=len(series))
    if series.dtype in (polars.String, polars.Categorical, polars.Enum):
        # Each distinct text becomes one Python object, however many rows have it.
        texts = series.cast(polars.String)
        is_ordered = isinstance(series.dtype, polars.Enum)
        distinct = series.dtype.categories if is_ordered else texts.drop_nulls().unique().sort()  # type: ignore[attr-defined]
        codes = texts.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        categorical = pd.Categorical.from_codes(codes, pd.Index(distinct.to_list(), dtype=object), is_ordered)
        return np.asarray(categorical, dtype=object) if series.dtype == polars.String else categorical
    if series.dtype.is_decimal() or series.dtype == polars.Int128:
        series = series.cast(polars.Float64)
    return series.to_numpy()


def is_dask(values: object) -> bool:
    return hasattr(values, "__dask_graph__")


def as_pandas(X: object) -> pd.DataFrame | None:
    """None if X is no data frame of any library."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_dask(X):
        raise TypeError(
            "A Dask DataFrame is not supported here, since all rows must be in memory. Pass X.compute(), or a sample."
        )
    library = type(X).__module__.partition(".")[0]
    if library == "polars" and hasattr(X, "collect"):
        raise TypeError("X is a lazy frame. Pass X.collect().")
    if library == "polars" and hasattr(X, "get_columns"):
        names = cast("polars.DataFrame", X).columns
        columns = [_from_polars(series) for series in X.get_columns()]
    elif library == "pyarrow" and hasattr(X, "column_names") and hasattr(X, "columns"):
        names = X.column_names
        columns = [from_arrow(array) for array in X.columns]
    else:
        converted = X.to_pandas() if hasattr(X, "to_pandas") else None
        return converted if isinstance(converted, pd.DataFrame) else None
    return frame_of(columns).set_axis(names, axis=1)


def is_plain_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def double_matrix(frame: pd.DataFrame) -> Floats:
    """A frame of NumPy's numbers as one matrix, which may be the frame's own memory."""
    dtypes = frame.dtypes.to_numpy()
    distinct = set(dtypes)
    if len(distinct) == 1:
        return as_doubles(frame.to_numpy())
    table = frame.to_numpy(dtype=np.float64)
    for dtype in filter(is_narrow, distinct):
        places = np.flatnonzero(dtypes == dtype)
        table[:, places] = as_doubles(frame.iloc[:, places].to_numpy())
    return table


def frame_of(columns: list[Labels | ExtensionArray]) -> pd.DataFrame:
    """With numbered columns. Objects stay objects."""
    series = [pd.Series(values, dtype=object, copy=False) if values.dtype == object else values for values in columns]
    # Copying gathers columns of one type into one block, without which a wide frame is slow.
    return pd.DataFrame(dict(enumerate(series)), copy=len(columns) > 200)


def plain_values(series: pd.Series) -> Labels | ExtensionArray:
    """A column's values, brought from Arrow, sparse types and single precision into pandas' ordinary types."""
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return as_doubles(np.asarray(series)) if is_narrow(dtype.subtype) else np.asarray(series)
    if is_narrow(dtype):
        return as_doubles(series.to_numpy(dtype=f"f{cast(np.dtype, dtype).itemsize}", na_value=np.nan))
    if isinstance(dtype, pd.CategoricalDtype) and is_narrow(dtype.categories.dtype):
        return series.cat.rename_categories(plain_values(dtype.categories.to_series()).tolist()).array
    if isinstance(dtype, np.dtype):
        return series.to_numpy()
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "iu":
        import pyarrow

        return from_arrow(pyarrow.array(series))
    return series.array
