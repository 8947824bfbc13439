"""The names of a table's columns: as an estimator records them, and matching new rows to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from marginwise.support.arrays import Table
from marginwise.tables.frames import as_frame

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class Header:
    """The ``names`` of the training table's columns, and whether they were given or only number the columns."""

    names: tuple[str, ...]
    is_named: bool

    @classmethod
    def of(cls, X: Table) -> tuple["Header", pd.DataFrame]:
        """A training table's header, and the table as a frame."""
        frame, is_named = as_frame(X)
        if not frame.shape[1]:
            raise ValueError("X has no columns.")
        return cls(tuple(frame.columns), is_named), frame

    def match(self, X: Table, needed: Sequence[str]) -> pd.DataFrame:
        """New rows under the training's names. Columns are matched by name if both tables have names."""
        matrix = cast("sparse.csr_array", X)
        if hasattr(X, "tocsr") and matrix.shape[1:] == (len(self.names),):
            places = pd.Index(self.names).get_indexer(pd.Index(needed))
            return pd.DataFrame(matrix.tocsr()[:, places].toarray(), columns=list(needed))
        frame, is_named = as_frame(X)
        if is_named and (self.is_named or set(frame.columns) <= set(self.names)):
            return frame
        if isinstance(X, pd.DataFrame) and set(frame.columns) == set(self.names):
            return frame
        if frame.shape[1] != len(self.names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but marginwise is expecting {len(self.names)} features as input. "
                "Only a data frame with named columns may have fewer."
            )
        return frame.set_axis(self.names, axis=1)


def feature_names(estimator: Any, given: Any = None) -> list[str]:
    """The input columns' names: those ``given``, those seen in ``fit``, or ``x0``, ``x1`` and so on."""
    seen = getattr(estimator, "feature_names_in_", None)
    if given is None:
        return [f"x{at}" for at in range(estimator.n_features_in_)] if seen is None else list(seen)
    if seen is not None and list(given) != list(seen):
        raise ValueError("input_features is not equal to feature_names_in_.")
    if len(given) != estimator.n_features_in_:
        raise ValueError(f"input_features should have length equal to the {estimator.n_features_in_} columns.")
    return [str(name) for name in given]


def record_header(estimator: Any, header: Header) -> None:
    """Set the attributes by which scikit-learn knows an estimator's columns."""
    estimator.n_features_in_ = len(header.names)
    vars(estimator).pop("feature_names_in_", None)
    if header.is_named:
        estimator.feature_names_in_ = np.array(header.names, dtype=object)


def header_of(estimator: Any) -> Header:
    return Header(tuple(feature_names(estimator)), hasattr(estimator, "feature_names_in_"))
