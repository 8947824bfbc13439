"""One l1-penalized hinge problem, as the rows and columns of a matrix Z that is never built.

    minimise  sum_r cost_r (offset_r - z_r . t)_+  +  alpha sum_j penalty_j |t_j|

A row is one hinge of one sample. A column is one feature with one of the loss's directions, and has the
number ``direction * n_features + feature``. The last feature is the intercept.
"""

from copy import copy

import numpy as np

from marginwise.arrays import Floats, Ints, Matrix, sum_by
from marginwise.solver.design import make_design
from marginwise.solver.losses import Loss
from marginwise.solver.samples import as_matrix, distinct_samples


class Problem:
    """``labels`` index the loss's classes. Rows of weight 0 take no part.

    With ``standardize``, each penalty weight is multiplied by its column's weighted standard deviation.
    """

    def __init__(
        self,
        X: Matrix,
        labels: Ints,
        weights: Floats,
        loss: Loss,
        *,
        penalty_weight: Floats | None = None,
        standardize: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        X = as_matrix(X)
        self.loss = loss
        self.samples = samples = distinct_samples(X, labels, weights)
        self.design = design = make_design(X, samples, fit_intercept)
        self.n_features = X.shape[1] + 1
        self.n_outputs = loss.directions.shape[1]

        costs = loss.costs[samples.labels] * samples.weights[:, None]
        sample, hinge = np.nonzero(costs)
        self.sample, self.hinge = np.ascontiguousarray(sample), np.ascontiguousarray(hinge)
        self.cost = costs[sample, hinge]
        self.total_cost = float(self.cost.sum())
        self.offset = loss.offsets[hinge]
        self.sign = loss.signs[samples.labels[sample]]
        self._is_plain = costs.shape[1] == 1 and sample.size == len(costs)

        penalty = design.deviations(samples.weights) if standardize else design.factor
        if penalty_weight is not None:
            penalty = penalty * penalty_weight
        # A constant column is all zeros in the design. A positive penalty keeps it out of the way.
        penalty = np.append(np.where(design.factor > 0, penalty, 1.0), 0.0 if fit_intercept else 1.0)
        self.penalty = np.tile(penalty, len(loss.directions))
        self.unpenalized = np.flatnonzero(self.penalty == 0)

    @property
    def n_rows(self) -> int:
        return self.cost.size

    def thinned(self, ratio: int) -> "Problem":
        """The same columns on the leading samples. They are in the order of a hash, so this is a random sample."""
        part, count = copy(self), self.samples.rows.size // ratio
        rows, weights = slice(int(self.sample.searchsorted(count))), self.samples.weights[:count]
        part.design = self.design.head(count)
        part.samples = self.samples._replace(
            rows=self.samples.rows[:count], labels=self.samples.labels[:count], weights=weights / weights.sum()
        )
        part.sample, part.hinge, part.offset, part.sign = (
            self.sample[rows],
            self.hinge[rows],
            self.offset[rows],
            self.sign[rows],
        )
        part.cost = self.cost[rows] / weights.sum()
        part.total_cost = float(part.cost.sum())
        return part

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """``Z[rows, columns]``."""
        direction, feature = np.divmod(columns, self.n_features)
        block = self.design.block(self.sample[rows], feature)
        block *= self.sign[rows, None]
        if self.n_outputs > 1:
            block *= self.loss.directions[direction].T[self.loss.outputs[self.hinge[rows]]]
        return block

    def by_feature(self, columns: Ints, coefs: Floats) -> tuple[Ints, Floats]:
        """Turn coefficients (k, columns) into distinct features and (k, outputs, features)."""
        if self.n_outputs == 1:
            return columns, coefs[:, None, :]
        direction, feature = np.divmod(columns, self.n_features)
        features, position = np.unique(feature, return_inverse=True)
        combined = np.zeros((features.size, len(coefs), self.n_outputs))
        np.add.at(combined, position, coefs.T[:, :, None] * self.loss.directions[direction][:, None, :])
        return features, combined.transpose(1, 2, 0)

    def margins(self, columns: Ints, coefs: Floats) -> Floats:
        """``coefs @ Z[:, columns].T``, of shape (k, rows)."""
        used = coefs.any(axis=0)
        features, combined = self.by_feature(columns[used], coefs[:, used])
        scores = self.design.combine(features, combined.reshape(len(coefs) * self.n_outputs, features.size))
        if not self._is_plain:
            scores = scores.reshape(len(coefs), self.n_outputs, -1)
            scores = np.ascontiguousarray(scores[:, self.loss.outputs[self.hinge], self.sample])
        scores *= self.sign
        return scores

    def correlations(self, duals: Floats) -> Floats:
        """``duals @ Z``, of shape (k, columns)."""
        signed = duals * self.sign
        if self._is_plain:
            return self.design.correlate(signed)
        count, height = len(duals), self.samples.rows.size
        spot = self.loss.outputs[self.hinge] * height + self.sample
        by_output = np.stack([sum_by(spot, one, self.n_outputs * height) for one in signed])
        sums = self.design.correlate(by_output.reshape(-1, height)).reshape(count, self.n_outputs, -1)
        return (self.loss.directions @ sums).reshape(count, -1)
