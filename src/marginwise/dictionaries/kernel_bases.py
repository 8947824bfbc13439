"""Dictionaries from a kernel: its sections at landmarks, and its eigenfunctions (the thesis's 3.2.3)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from marginwise.dictionaries.kernels import Kernel, KernelFunction, KernelName
from marginwise.support.arrays import Floats, Labels, Seed, Table
from marginwise.support.checks import require_count
from marginwise.support.memory import require_memory
from marginwise.tables.headers import feature_names
from marginwise.tables.matrices import dense_matrix

#: An eigenvalue below this share of the largest is rounding error.
_NOISE = 1e-10


class KernelSections(TransformerMixin, BaseEstimator):
    """The functions ``K(x, z)`` for landmarks ``z`` among the training rows.

    Parameters
    ----------
    kernel, gamma, degree, power
        As in `KernelSVC`.
    n_landmarks : int, default=500
        With more rows than this, the landmarks are a random sample.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    landmarks_ : ndarray of shape (n_landmarks, n_features)
    landmark_rows_ : ndarray of int
    """

    def __init__(
        self,
        kernel: KernelName | KernelFunction = "gaussian",
        gamma: float | None = None,
        degree: int = 2,
        power: float = 2.0,
        n_landmarks: int = 500,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.power = power
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Choose the landmarks and the bandwidth."""
        require_count("n_landmarks", self.n_landmarks)
        X = dense_matrix(self, X, reset=True)
        self.landmark_rows_ = np.sort(check_random_state(self.random_state).permutation(len(X))[: self.n_landmarks])
        self.landmarks_ = X[self.landmark_rows_]
        self.kernel_ = Kernel.of(self, X, np.ones(len(X)))
        self._require_memory(len(X))
        return self

    def _require_memory(self, n_rows: int) -> None:
        what = f"A kernel dictionary of {n_rows:,} rows by {len(self.landmarks_):,} landmarks"
        require_memory(8 * n_rows * len(self.landmarks_), what, "Lower n_landmarks.")

    def _sections(self, X: Table) -> Floats:
        X = dense_matrix(self, X, reset=False)
        self._require_memory(len(X))
        return self.kernel_(X, self.landmarks_)

    def _names(self) -> list[str]:
        return [f"K(x, row {row})" for row in self.landmark_rows_]

    def transform(self, X: Table) -> Floats:
        """The kernel's values, of shape (n_samples, n_landmarks)."""
        return self._sections(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Labels:
        """The functions' names."""
        check_is_fitted(self)
        feature_names(self, input_features)
        return np.array(self._names(), dtype=object)


class KernelEigenfunctions(KernelSections):
    """The kernel's leading eigenfunctions, by Nystrom's method, orthonormal on the landmarks.

    An l1 penalty on them is the thesis's (3.18). They are not scaled by their eigenvalues, which is where
    this differs from scikit-learn's ``Nystroem``.

    Parameters
    ----------
    n_components : int, default=100
        At most this many. Those whose eigenvalue is rounding noise are dropped.
    kernel, gamma, degree, power, n_landmarks, random_state
        As in `KernelSections`.

    Attributes
    ----------
    eigenvalues_ : ndarray
        Largest first.
    """

    def __init__(
        self,
        kernel: KernelName | KernelFunction = "gaussian",
        n_components: int = 100,
        gamma: float | None = None,
        degree: int = 2,
        power: float = 2.0,
        n_landmarks: int = 500,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(kernel, gamma, degree, power, n_landmarks, random_state)
        self.n_components = n_components

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Choose the landmarks, and decompose the kernel on them."""
        require_count("n_components", self.n_components)
        super().fit(X)
        count = len(self.landmarks_)
        values, vectors = np.linalg.eigh(self.kernel_(self.landmarks_, self.landmarks_) / count)
        leading = np.flatnonzero(values > _NOISE * np.abs(values).max())[::-1][: self.n_components]
        self.eigenvalues_ = values[leading]
        vectors = vectors[:, leading]
        signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(leading.size)])
        self.projection_ = vectors * signs / (np.sqrt(count) * self.eigenvalues_)
        return self

    def _names(self) -> list[str]:
        return [f"eigenfunction {at + 1}" for at in range(self.eigenvalues_.size)]

    def transform(self, X: Table) -> Floats:
        """The eigenfunctions' values, of shape (n_samples, n_components)."""
        return self._sections(X) @ self.projection_
