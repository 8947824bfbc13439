"""`DyadicTreeClassifier`: the exact minimiser of the empirical cost over dyadic trees."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted

from marginwise.decisions.costs import Costs
from marginwise.decisions.policy import warn_of_useless_rejection
from marginwise.decisions.rules import Decision
from marginwise.dictionaries.unit_cube import Bounds, bounding_box, cells, edges
from marginwise.estimators.importances import normalized
from marginwise.selection.penalties import PENALTIES, Penalty, Settings, choose
from marginwise.support.arrays import CostMatrix, Floats, Folds, Ints, Labels, RejectCost, Seed, Table, count_rows
from marginwise.support.checks import effective_count, require_choice, require_count, sample_weights
from marginwise.support.text import number_text
from marginwise.tables.alignment import require_aligned
from marginwise.tables.headers import feature_names
from marginwise.tables.labels import encode_labels
from marginwise.tables.matrices import dense_matrix

if TYPE_CHECKING:
    from marginwise.solvers.dyadic_trees import Lattice

MAX_COLUMNS = 6
MAX_BOXES = 1_100_000
MAX_LEAVES = 4096
_DEFAULT_LEAVES = 256
#: By default the finest cells number 2 to the power of this, or with few rows four for each row.
_DEFAULT_HALVINGS = 12


def _test_text(name: str, low: str, high: str) -> str:
    """An empty end is open."""
    if low and high:
        return f"{low} <= {name} < {high}"
    return f"{name} >= {low}" if low else f"{name} < {high}"


class DyadicTreeClassifier(ClassifierMixin, BaseEstimator):
    """The best tree whose every split halves a column's current interval, found exactly.

    It minimises the cost itself, with no surrogate and no greedy step. With ``reject_cost`` a leaf may be
    "undecided", which makes it the thesis's 0-1-alpha minimiser (5.6). It takes at most 6 columns.

    Parameters
    ----------
    max_leaves : int, optional
        The largest tree to consider; 256 by default, and at most 4096.
    selection : str or None, default="cv"
        The penalty that chooses the number of leaves: any of `PenalizedSearch`'s. None fits the best tree
        with at most ``max_leaves``.
    cost_matrix, reject_cost
        As in `AdaptiveClassifier`.
    max_depth : int, optional
        The maximum number of splits along each column. By default there are about as many finest cells as rows, up to
        4096. The number of boxes, ``(2^(max_depth + 1) - 1)^n_features``, may be at most 1,100,000.
    bounds : (low, high), optional
        The box that is halved. By default each column's range.
    cv : int, splitter or iterable of splits, default=10
    n_jobs : int, optional
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    n_leaves_ : int
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the splits, each weighted by the volume of the box that it halves.
    results_ : DataFrame
        For each limit on the leaves: the empirical ``risk``, the ``penalty`` and the ``criterion``, in units
        of the largest regret. The criterion is not an estimate of the error.
    depth_, bounds_, classes_

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [5], [6], [8]]
    >>> print(DyadicTreeClassifier(3, selection=None).fit(X, list("aaaabbaa")).rules())
    if x0 < 4: a
    if 4 <= x0 < 6: b
    if x0 >= 6: a
    """

    def __init__(
        self,
        max_leaves: int | None = None,
        selection: Penalty | None = "cv",
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        max_depth: int | None = None,
        bounds: Bounds | None = None,
        cv: Folds = 10,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_leaves = max_leaves
        self.selection = selection
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.max_depth = max_depth
        self.bounds = bounds
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _lattice(self, X: Floats, weights: Floats) -> tuple["Lattice", Floats]:
        from marginwise.solvers.dyadic_trees import Lattice, count_boxes

        require_count("max_leaves", self.max_leaves, optional=True)
        require_count("max_depth", self.max_depth, optional=True)
        n_columns = X.shape[1]
        elsewhere = "AdaptiveClassifier has no such limit."
        if n_columns > MAX_COLUMNS:
            raise ValueError(f"Exact dyadic trees take at most {MAX_COLUMNS} columns; X has {n_columns}. {elsewhere}")
        depth = self.max_depth or max(
            2, int(min(np.log2(effective_count(weights)) + 2, _DEFAULT_HALVINGS) // n_columns)
        )
        if count_boxes(n_columns, min(depth, 30)) > MAX_BOXES:
            deepest = max(most for most in range(30) if count_boxes(n_columns, most) <= MAX_BOXES)
            raise ValueError(f"With {n_columns} columns, max_depth can be at most {deepest}; got {depth}. {elsewhere}")
        max_leaves = min(self.max_leaves or _DEFAULT_LEAVES, 2 ** (depth * n_columns))
        if max_leaves > MAX_LEAVES:
            raise ValueError(f"max_leaves can be at most {MAX_LEAVES}; got {self.max_leaves}. {elsewhere}")
        box = bounding_box(X[weights > 0], self.bounds)
        return Lattice(cells(X, edges(box, 2**depth)), depth, max_leaves), box

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Find the best tree of every size, and choose among them."""
        from marginwise.solvers.dyadic_trees import Solution
        from marginwise.svm.tree_sizes import TreeSizes

        require_choice("selection", self.selection, PENALTIES, optional=True)
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        X = dense_matrix(self, X, reset=True)
        self.classes_, labels = encode_labels(y, len(X))
        weights, costs = sample_weights(sample_weight, len(X)), Costs.of(self, self.classes_)
        warn_of_useless_rejection(costs)
        lattice, self.bounds_ = self._lattice(X, weights)
        losses = costs.unit_losses[labels]
        solution = Solution(lattice, weights[:, None] * losses, lattice.max_leaves)
        table, size = {"risk": solution.costs() / weights.sum()}, lattice.max_leaves
        if self.selection is not None:
            settings = Settings(self.selection, self.cv, random_state=self.random_state, n_jobs=self.n_jobs)
            choice = choose(TreeSizes(lattice, losses, X, labels, weights), settings, groups)
            table, size = choice.table(), choice.best + 1
        self.results_ = pd.DataFrame(table, pd.RangeIndex(1, lattice.max_leaves + 1, name="max_leaves"))
        self.depth_, self.tree_ = lattice.depth, solution.tree(size, self.classes_.size)
        self.dimension_ = size
        return self

    @property
    def n_leaves_(self) -> int:
        return int(np.count_nonzero(self.tree_.axes < 0))

    @property
    def feature_importances_(self) -> Floats:
        volumes, boxes = np.zeros(self.n_features_in_), [(0, 1.0)]
        while boxes:
            node, volume = boxes.pop()
            axis, child = self.tree_.axes[node], self.tree_.children[node]
            if axis >= 0:
                volumes[axis] += volume
                boxes += [(child, volume / 2), (child + 1, volume / 2)]
        return normalized(volumes)

    def decide(self, X: Table) -> Decision:
        """Labels, and which rows fall in an undecided leaf. ``expected_cost`` is NaN: leaves are not calibrated."""
        X = dense_matrix(self, X, reset=False)
        leaves = self.tree_.leaves(cells(X, edges(self.bounds_, 2**self.depth_)))
        rejected = self.tree_.actions[leaves] == self.classes_.size
        return Decision(self.classes_[self.tree_.labels[leaves]], rejected, np.full(len(X), np.nan))

    def predict(self, X: Table) -> Labels:
        """The class of least cost in each row's leaf. It never abstains."""
        return self.decide(X).label

    def rules(self) -> str:
        """One line for each leaf, in the columns' own units."""
        check_is_fitted(self)
        return "\n".join(self._rules(0, {}, edges(self.bounds_, 2**self.depth_), feature_names(self)))

    def _rules(self, node: int, box: dict[int, tuple[str, str]], borders: Floats, names: list[str]) -> Iterator[str]:
        tree = self.tree_
        axis = int(self.tree_.axes[node])
        if axis >= 0:
            low, high = box.get(axis, ("", ""))
            cut = number_text(borders[axis, tree.cuts[node]])
            yield from self._rules(tree.children[node], {**box, axis: (low, cut)}, borders, names)
            yield from self._rules(tree.children[node] + 1, {**box, axis: (cut, high)}, borders, names)
            return
        tests = [_test_text(names[at], low, high) for at, (low, high) in sorted(box.items())]
        label = str(self.classes_[tree.labels[node]])
        outcome = f"undecided (else {label})" if tree.actions[node] == self.classes_.size else label
        yield f"if {' and '.join(tests)}: {outcome}" if tests else f"always: {outcome}"

    def action_losses(self, X: Table, y: ArrayLike) -> Floats:
        """See `ModelClass`."""
        classes, labels = encode_labels(y, count_rows(X))
        return Costs.of(self, classes).unit_losses[labels]

    def minimizer(self, X: Table) -> Callable[[Floats], Ints]:
        """See `ModelClass`. The class is all trees with at most ``max_leaves``."""
        from marginwise.solvers.dyadic_trees import Solution

        if self.selection is not None:
            raise ValueError("To search over trees by a Rademacher penalty, give them selection=None.")
        lattice = self._lattice(check_array(X, dtype=np.float64), np.ones(count_rows(X)))[0]
        return lambda costs: Solution(lattice, costs, lattice.max_leaves).actions(lattice.max_leaves)

    def contains(self, other: object) -> bool:
        """Whether every tree of the other class is one of this."""
        if not isinstance(other, DyadicTreeClassifier):
            return False
        if not np.array_equal(self.bounds, other.bounds):  # type: ignore[arg-type]  # It compares None too.
            return False
        is_as_deep = self.max_depth == other.max_depth or (self.max_depth or 0) >= (other.max_depth or np.inf)
        return is_as_deep and (self.max_leaves or _DEFAULT_LEAVES) >= (other.max_leaves or _DEFAULT_LEAVES)
