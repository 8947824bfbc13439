"""`Additive`: ramps, steps and indicators of each column of a raw table."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from marginwise.dictionaries.learning import default_knots, learn_dictionary
from marginwise.support.arrays import Floats, Labels
from marginwise.support.checks import effective_count, require_count, sample_weights
from marginwise.tables.frames import TableReader, encode
from marginwise.tables.matrices import feature_names


class Additive(TableReader, TransformerMixin, BaseEstimator):
    """Functions of one column at a time, for a table that may have text and gaps.

    A number ``x`` gives ``x`` and, for each knot ``k``, ``x > k``, ``max(x - k, 0)`` and ``max(k - x, 0)``.
    Knots are rounded quantiles. A value that fills much of a column, such as 0, is one knot, and the others
    spread over the remaining rows. A category gives an indicator for each common level and one for the
    pooled rare levels. Gaps get an indicator if they are common, and count as the median.

    Parameters
    ----------
    n_knots : int or "auto", default="auto"
        Per column; 0 gives a linear dictionary. "auto" grows with the cube root of the number of rows.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 30, 41, 50, 60], "job": ["none", "skilled"] * 2 + ["none"]})
    >>> Additive(n_knots=1).fit(table).get_feature_names_out().tolist()
    ['age', 'age > 40', 'max(age - 40, 0)', 'max(40 - age, 0)', 'job = skilled']
    """

    def __init__(self, n_knots: int | str = "auto") -> None:
        self.n_knots = n_knots

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the knots and the levels."""
        frame = self._frame(X, reset=True)
        weights = sample_weights(sample_weight, len(frame))
        self._columns = self._usable_columns(frame)
        n_knots = (
            default_knots(effective_count(weights), len(self._columns)) if self.n_knots == "auto" else self.n_knots
        )
        require_count("n_knots", n_knots, 0)
        self._dictionary = learn_dictionary(encode(frame, self._columns), self._columns, weights, int(n_knots))
        return self

    def transform(self, X: Any) -> Floats:
        """The terms' values, (n_samples, n_terms)."""
        check_is_fitted(self)
        return self._dictionary.evaluate(self._new_table(X, self._columns))

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """The terms' names."""
        check_is_fitted(self)
        renamed = dict(zip(feature_names(self), feature_names(self, input_features), strict=True))
        columns = [replace(column, name=renamed[column.name]) for column in self._columns]
        return np.array(self._dictionary.names(columns), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
