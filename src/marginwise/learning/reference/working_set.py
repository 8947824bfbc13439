"""The few terms of a dictionary that may have a coefficient, with their values."""

from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.reference.rounds import centre
from marginwise.learning.targets.objectives import Restricted
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.prices import deviations, surcharges
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.hessians import Values
from marginwise.support.arrays import Floats, Ints, Mask, sum_by

_FIRST_ROOM = 128


class Measured(NamedTuple):
    terms: Terms
    values: Values  # less their means
    means: Floats
    deviations: Floats
    weights: Floats  # in the penalty
    supports: Floats  # in rows: the sum of the squares of the values, or of one minus them if that is less

    def only(self, kept: Mask) -> "Measured":
        return Measured(*(field[kept] for field in self))  # type: ignore[arg-type]


class WorkingSet:
    """Its features are the constant 1, and then the terms less their means."""

    def __init__(self, dictionary: Dictionary, counts: Floats, intercepts: Floats, dtype: type[np.floating]) -> None:
        self._dictionary, self._n_rows = dictionary, float(counts.sum())
        self._shares = (counts / counts.sum()).astype(np.float32)
        self._storage = np.empty((_FIRST_ROOM, counts.size), dtype=dtype)
        self._storage[0] = 1.0
        self.terms = Terms.none()
        self.coefs = intercepts[None].copy()
        # For each feature:
        self.means, self.deviations, self._weights = np.zeros((3, 1))
        self._reliefs = np.ones(1)
        self.column_reliefs = np.ones(len(dictionary.table.columns))

    @property
    def values(self) -> Values:
        return self._storage[: len(self.coefs)]

    def measure(self, terms: Terms) -> Measured:
        dictionary, values = self._dictionary, self._dictionary.values(terms).astype(self._storage.dtype, copy=False)
        means, variances = dictionary.means[terms.first], dictionary.variances[terms.first]
        centre(values, self._shares, terms.is_product, means, variances)
        spreads = deviations(means, variances, self._n_rows)
        supports = self._n_rows * (variances + np.minimum(means, 1 - means) ** 2)
        return Measured(terms, values, means, spreads, spreads * surcharges(dictionary, terms), supports)

    def add(self, new: Measured) -> None:
        size, count = len(self.coefs), len(new.terms)
        if size + count > len(self._storage):
            values, self._storage = (
                self.values,
                np.empty((2 * (size + count), new.values.shape[1]), self._storage.dtype),
            )
            self._storage[:size] = values
        self._storage[size : size + count] = new.values
        self.terms = Terms.concat([self.terms, new.terms])
        self.means = np.concatenate([self.means, new.means])
        self.deviations = np.concatenate([self.deviations, new.deviations])
        self._weights = np.concatenate([self._weights, new.weights])
        self._reliefs = np.concatenate([self._reliefs, np.ones(count)])
        self.coefs = np.concatenate([self.coefs, np.zeros((count, self.coefs.shape[1]))])

    def drop_zeros(self) -> Ints:
        """Returns the features that stay. The last move into the places of those that go, so that few are copied."""
        is_used = np.asarray(self.coefs.any(axis=1))
        is_used[0] = True
        kept = np.arange(np.count_nonzero(is_used))
        holes = np.flatnonzero(~is_used[: kept.size])
        kept[holes] = kept.size + np.flatnonzero(is_used[kept.size :])
        self._storage[holes] = self._storage[kept[holes]]
        self.terms, self.coefs = self.terms[kept[1:] - 1], self.coefs[kept]
        self.means, self.deviations, self._weights = self.means[kept], self.deviations[kept], self._weights[kept]
        self._reliefs = self._reliefs[kept]
        return kept

    @property
    def strengths(self) -> Floats:
        """Of each feature, the standard deviation of what it adds to the scores."""
        return np.asarray(np.linalg.norm(self.coefs, axis=1) * self.deviations)

    def relieve(self, relief: float, per_strength: float) -> None:
        """From now on, the terms and the columns that are strong now pay less of the penalty.

        A product's strength counts half for each of its columns.
        """
        strengths = per_strength * self.strengths
        self._reliefs = 1 + relief * tuning.share_of_relief(int(np.count_nonzero(strengths))) * strengths
        columns, halves = self._dictionary.sources[self.terms.factors], strengths[1:].repeat(2) / 2
        self.column_reliefs = tuning.column_relief(sum_by(columns.ravel(), halves, self.column_reliefs.size))

    def inherited_reliefs(self, terms: Terms) -> Floats:
        """The geometric mean of those of each term's columns."""
        first, second = self.column_reliefs[self._dictionary.sources[terms.factors]].T
        return np.asarray(np.sqrt(first * second))

    def problem(self, alpha: float) -> Restricted:
        signs = self._dictionary.signs_of(self.terms)
        penalties = alpha * self._weights / self._reliefs
        penalties[1:] /= self.inherited_reliefs(self.terms)
        return Restricted(self.values, self.deviations, penalties, signs and signs.after_intercept())
