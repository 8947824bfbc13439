"""`Polynomial`: monomials, with the scaling that matches the polynomial kernel."""

from math import comb
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import factorial
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted

from marginwise.support.arrays import Floats, Labels, Table
from marginwise.support.checks import require_count
from marginwise.support.memory import require_memory
from marginwise.tables.headers import feature_names
from marginwise.tables.matrices import dense_matrix


class Polynomial(TransformerMixin, BaseEstimator):
    """All monomials from degree 1 to ``degree``.

    Parameters
    ----------
    degree : int, default=2
    kernel_scaling : bool, default=False
        Scale the monomials so that their inner product is ``(1 + <x, z>)^degree - 1``. For degree 2 this is
        the thesis's dictionary ``sqrt(2) x1, sqrt(2) x2, x1^2, sqrt(2) x1 x2, x2^2``.

    Examples
    --------
    >>> Polynomial().fit([[1, 2]]).get_feature_names_out(["x1", "x2"]).tolist()
    ['x1', 'x2', 'x1^2', 'x1 * x2', 'x2^2']
    """

    def __init__(self, degree: int = 2, kernel_scaling: bool = False) -> None:
        self.degree = degree
        self.kernel_scaling = kernel_scaling

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Record the columns."""
        require_count("degree", self.degree)
        self._require_memory(dense_matrix(self, X, reset=True).shape[0])
        return self

    def _require_memory(self, n_rows: int) -> None:
        n_terms = comb(self.n_features_in_ + self.degree, self.degree) - 1
        what = f"A polynomial dictionary of {n_rows:,} rows by {n_terms:,} terms"
        require_memory(8 * n_rows * min(n_terms, 10**30), what, "Lower the degree, or use fewer columns.")

    def _monomials(self) -> PolynomialFeatures:
        features = PolynomialFeatures(self.degree, include_bias=False).set_output(transform="default")
        return features.fit(np.zeros((1, self.n_features_in_)))

    def _multiplicities(self, powers: Floats) -> Floats:
        """The multinomial coefficients of ``(1 + <x, z>)^degree``."""
        return factorial(self.degree) / (factorial(powers).prod(axis=1) * factorial(self.degree - powers.sum(axis=1)))

    def transform(self, X: Table) -> Floats:
        """The monomials' values, (n_samples, n_terms)."""
        X = dense_matrix(self, X, reset=False)
        self._require_memory(len(X))
        monomials = self._monomials()
        values = np.asarray(monomials.transform(X))
        if self.kernel_scaling:
            values *= np.sqrt(self._multiplicities(monomials.powers_))
        return values

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Labels:
        """The monomials' names."""
        check_is_fitted(self)
        columns = feature_names(self, input_features)
        powers = self._monomials().powers_
        names = []
        for row, multiplicity in zip(powers, self._multiplicities(powers), strict=True):
            scale = [f"sqrt({multiplicity:g})"] if self.kernel_scaling and multiplicity > 1 else []
            factors = [columns[j] if row[j] == 1 else f"{columns[j]}^{row[j]}" for j in row.nonzero()[0]]
            names.append(" * ".join(scale + factors))
        return np.array(names, dtype=object)
