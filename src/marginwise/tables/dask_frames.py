"""Dask's frames, which are read a partition at a time and never gathered."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from marginwise.support.partitions import Partitions
from marginwise.tables.backends import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])

_KINDS = {**dict.fromkeys("biuf", "numbers"), "M": "dates", "m": "durations"}


def kind_of(dtype: Any) -> str:
    return _KINDS.get(dtype.kind, "text or categories")


def _like(part: Any, template: Any, at: int) -> Any:
    """A partition, which must have the columns and the kinds that its Dask object declares."""
    if isinstance(template, pd.Series):
        return _like(part.to_frame("y"), template.to_frame("y"), at)["y"].rename(template.name)
    if not isinstance(template, pd.DataFrame):
        return pd.Series(part) if np.ndim(part) == 1 else pd.DataFrame(part)
    for name in part.columns.symmetric_difference(template.columns, sort=False):
        raise ValueError(f"Partition {at} {'has' if name in part else 'lacks'} the column {name!r}, unlike the others.")
    for name, dtype in template.dtypes.items():
        if kind_of(part[name].dtype) != kind_of(dtype) and part[name].notna().any():
            raise ValueError(
                f"Column {name!r} holds {kind_of(part[name].dtype)} in partition {at}, but {kind_of(dtype)} in the "
                "others. Give it one type, with astype or when it is read."
            )
    return part[template.columns]


def _checked(templates: Mapping[str, Any], at: int, parts: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Rows are paired by their positions, as in scikit-learn."""
    n_rows = len(parts["X"])
    for name, part in parts.items():
        if len(part) != n_rows:
            raise ValueError(
                f"Partition {at} has {n_rows} rows of X, but {len(part)} of {name}. Take both from one frame."
            )
    return [{name: _like(part, templates[name], at) for name, part in parts.items()}] if n_rows else []


def _delayed_parts(name: str, values: Any, X: Any) -> list[Any]:
    # Optimizing would fuse the partitions of each argument in its own way, and read the source once for each.
    parts = np.ravel(values.to_delayed(optimize_graph=False)) if hasattr(values, "chunks") else None
    listed = values.to_delayed(optimize_graph=False) if parts is None else parts.tolist()
    if len(listed) != X.npartitions:
        raise ValueError(f"X has {X.npartitions} partitions, but {name} has {len(listed)}. Take both from one frame.")
    return list(listed)


def partitions_of(given: Mapping[str, Any]) -> Partitions[dict[str, Any]]:
    """The same arguments for each partition of the Dask frame ``given["X"]``, in pandas' objects."""
    from dask import delayed

    lazy = {name: values for name, values in given.items() if is_dask(values)}
    for name, values in given.items():
        are_names = isinstance(values, list | tuple) and all(isinstance(own, str) for own in values)
        if name not in lazy and np.ndim(values) and not (name == "by" and are_names):
            raise TypeError(f"X is a Dask frame, so {name} must be a Dask collection too, with the same partitions.")
    parts = {name: _delayed_parts(name, values, given["X"]) for name, values in lazy.items()}
    sources = [delayed(dict)(**dict(zip(parts, own, strict=True))) for own in zip(*parts.values(), strict=True)]
    constants = {name: values for name, values in given.items() if name not in lazy}
    templates = {name: values._meta for name, values in lazy.items()}
    return Partitions(sources, partial(_checked, templates)).map(lambda own: own | constants)


def _as_pandas(answer: Any, index: pd.Index) -> Any:
    """An array as a series or a frame, and a `Decision` as a frame of its fields."""
    if isinstance(answer, tuple):
        return pd.DataFrame({**answer._asdict(), "unusual": answer.unusual}, index)  # type: ignore[attr-defined]
    if isinstance(answer, np.ndarray):
        if answer.ndim == 1:
            return pd.Series(answer, index, answer.dtype)
        return pd.DataFrame(answer, index).rename(columns=str)  # Parquet takes no other names.
    return answer


def _on_partition(call: Callable[..., Any], names: list[str], empty: Any, X: pd.DataFrame, *others: Any) -> Any:
    return _as_pandas(call(X, **dict(zip(names, others, strict=True))), X.index) if len(X) else empty


def lazy_on_dask(method: Method) -> Method:
    """Given a Dask frame, a method that answers for each row gives a Dask series or frame, and computes nothing."""

    @wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *arguments, **keywords)
        lazy = {name: keywords.pop(name) for name in list(keywords) if is_dask(keywords[name])}

        def call(part: pd.DataFrame, **own: Any) -> Any:
            return method(self, part, *arguments, **keywords, **own)

        return _mapped(self, call, X, lazy)

    return wrapper  # type: ignore[return-value]


def _mapped(model: Any, call: Callable[..., Any], X: Any, lazy: dict[str, Any]) -> Any:
    """One row of missing values shows what the answer looks like, and that X has the columns."""
    formula = model._fitted_formula() if hasattr(model, "_fitted_formula") else model
    row = pd.DataFrame(1.0, [0], X.columns).mask(np.isin([X.columns.astype(str)], formula.input_names))
    with warnings.catch_warnings(action="ignore"):
        empty = _as_pandas(call(row, **dict.fromkeys(lazy, 1.0)), row.index).iloc[:0].set_axis(X._meta.index)
    function = partial(_on_partition, call, list(lazy), empty)
    return X.map_partitions(function, *lazy.values(), meta=empty, align_dataframes=False, enforce_metadata=False)
