"""`Additive`: ramps, steps and indicators of each column of a raw table."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.dictionaries.additive_terms import additive_terms, default_knots
from marginwise.formula.terms import Term, term_values
from marginwise.support.arrays import Floats, Labels, Table
from marginwise.support.checks import effective_count, require_count, sample_weights
from marginwise.support.memory import require_memory
from marginwise.support.warning import warn_caller
from marginwise.tables.alignment import require_aligned
from marginwise.tables.frames import encode
from marginwise.tables.headers import Header, feature_names, header_of, record_header
from marginwise.tables.screening import Screened, say_left_out
from marginwise.tables.surprises import warn_of_surprises


class Additive(TransformerMixin, BaseEstimator):
    """Functions of one column at a time, for a table that may have text and missing values.

    A numeric column ``x`` gives ``x`` and, for each knot ``k``, ``x > k``, ``max(x - k, 0)`` and ``max(k - x, 0)``.
    Knots are rounded quantiles. A value that fills much of a column, such as 0, is one knot, and the others
    spread over the remaining rows. A categorical column gives an indicator for each common level and one for the
    pooled rare levels. Missing values get an indicator if they are common, and are imputed with the median.

    Parameters
    ----------
    n_knots : int or "auto", default="auto"
        Per column; 0 gives a linear dictionary. "auto" grows with the cube root of the number of rows.

    Attributes
    ----------
    columns_ : tuple of Column
        The columns that it uses, with their types.
    terms_ : tuple of Term
    left_out_ : dict
        The excluded columns, each with the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 30, 41, 50, 60], "job": ["none", "skilled"] * 2 + ["none"]})
    >>> Additive(n_knots=1).fit(table).get_feature_names_out().tolist()
    ['age', 'age > 40', 'max(age - 40, 0)', 'max(40 - age, 0)', 'job = skilled']
    """

    def __init__(self, n_knots: int | Literal["auto"] = "auto") -> None:
        self.n_knots = n_knots

    def fit(self, X: Table, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the knots and the levels."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        header, frame = Header.of(X)
        record_header(self, header)
        weights = sample_weights(sample_weight, len(frame))
        screened = Screened.of(frame)
        columns, self.left_out_ = screened.columns, screened.left_out
        if self.left_out_:
            warn_caller(say_left_out(self.left_out_))
        n_knots = default_knots(effective_count(weights), len(columns)) if self.n_knots == "auto" else self.n_knots
        require_count("n_knots", n_knots, 0)
        self.columns_, self.terms_ = additive_terms(screened.table, columns, weights, n_knots)
        return self

    def transform(self, X: Table) -> Floats:
        """The terms' values, (n_samples, n_terms)."""
        check_is_fitted(self)
        table = encode(header_of(self).match(X, [column.name for column in self.columns_]), self.columns_)
        warn_of_surprises(table, self.columns_)
        return self._values(table)

    def fit_transform(self, X: Table, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Floats:
        """The same as ``fit`` and ``transform``, without a warning of the rare levels."""
        self.fit(X, y, sample_weight)
        return self._values(encode(Header.of(X)[1], self.columns_))

    def _values(self, table: Floats) -> Floats:
        what = f"A dictionary of {len(table):,} rows by {len(self.terms_):,} terms"
        require_memory(16 * len(table) * len(self.terms_), what, "Use fewer rows or columns.")
        return np.ascontiguousarray(term_values(self.terms_, self.columns_, table).T)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Labels:
        """The terms' names."""
        check_is_fitted(self)
        renamed = dict(zip(feature_names(self), feature_names(self, input_features), strict=True))
        factors = [term.factors[0] for term in self.terms_]
        factors = [replace(one, column=replace(one.column, name=renamed[one.column.name])) for one in factors]
        return np.array([Term((factor,)).name for factor in factors], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
