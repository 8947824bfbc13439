"""`SparseSVCCV`: the l1-penalized hinge with its penalty chosen from the data."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from marginwise.decisions.costs import action_losses
from marginwise.decisions.schemes import Multiclass
from marginwise.estimators.linear_classifier import LinearClassifier
from marginwise.selection.estimates import after_selection
from marginwise.selection.ledger import Ledger, assess, first_least
from marginwise.selection.plans import make_plan, warn_of_lone_classes
from marginwise.support.arrays import ClassWeight, CostMatrix, Floats, Folds, Ints, RejectCost, Seed, Table
from marginwise.support.checks import require_choice, require_count
from marginwise.support.parallel import one_blas_thread, sharing
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import class_weights
from marginwise.tables.matrices import numeric_matrix

#: The width of the ramp that smooths the cost, as a difference of merits: half the way to a margin of 1.
_RAMP = 1.0


class SparseSVCCV(LinearClassifier):
    """`SparseSVC` with ``alpha`` chosen by cross-validation or by a resampling penalty.

    It tunes on the user's cost, smoothed by a ramp. Scaling, class balancing and the limit on features are
    redone inside each fold.

    Parameters
    ----------
    alphas : int or sequence of float, default=50
        The candidates, or how many. They fall geometrically from the empty model, by a factor of 1000, or
        of 100 if there are fewer rows than columns.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample"}, default="cv"
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds, stratified by class, that keep ``groups`` whole.
    rule : {"min", "1se"}, default="min"
        The best candidate, or the sparsest within one standard error of it.
    max_features : int, optional
        No candidate reads more columns than this. The last one is the joint at that limit.
    standardize, multiclass, class_weight, cost_matrix, reject_cost
        As in `SparseSVC`.
    n_jobs : int, default=-1
        How many folds and binary problems are solved at once. The result does not depend on it.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    alpha_ : float
    error_ : Estimate
        The error to expect on new rows, corrected for the choice of alpha, with a 95% interval.
    cost_ : Estimate
        The same for the mean cost, rejections included.
    path_ : HingePath, or a list with one per binary problem
        The fits on all rows.
    cv_results_ : dict of ndarray
        For each candidate: ``alpha``, ``n_features``, the ``criterion`` with its ``standard_error``, and
        the ``held_out_error``. The least of these is optimistic: report ``error_``.
    formula_, coef_, intercept_, objective_, gap_, classes_, selected_features_
        As in `SparseSVC`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> model = SparseSVCCV().fit(*load_breast_cancer(return_X_y=True))
    >>> model.error_.low < model.error_.value < model.error_.high < 0.08
    True
    """

    def __init__(
        self,
        alphas: Any = 50,
        selection: str = "cv",
        cv: Folds = 5,
        rule: str = "min",
        max_features: int | None = None,
        standardize: bool = True,
        multiclass: Multiclass = "ovo",
        class_weight: ClassWeight = None,
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
    ) -> None:
        self.alphas = alphas
        self.selection = selection
        self.cv = cv
        self.rule = rule
        self.max_features = max_features
        self.standardize = standardize
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the path on every fold and on all rows. Rows of one group stay in one fold."""
        from marginwise.learning.feature_limit import fit_candidates
        from marginwise.solvers.simplex.samples import as_matrix

        require_choice("rule", self.rule, ("min", "1se"))
        require_count("max_features", self.max_features, optional=True)
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        X = as_matrix(numeric_matrix(self, X, reset=True))
        labels, weights, scheme = self._read_target(y, sample_weight, X.shape[0])
        warn_of_lone_classes(self.classes_, labels, weights)
        plan = make_plan(self.selection, self.cv, X, labels, weights, groups, self.random_state)
        trainings = [self._training(X, labels, w, scheme) for w in [weights] + [d.weigh(weights) for d in plan.draws]]
        emphasis = class_weights(self.class_weight, self.classes_, labels, weights)
        costs = scheme.costs

        def measure(draw: int | None, rows: Ints) -> dict[str, Floats]:
            fits = full if draw is None else folds[draw]
            part = X[rows][:, fits.used] if sparse.issparse(X) else X[np.ix_(rows, fits.used)]
            merits = scheme.merits(fits.margins(part), fits.present)
            losses = action_losses(merits, labels[rows], costs, _RAMP)
            losses["loss"] *= emphasis[labels[rows], None]
            return losses

        with one_blas_thread, sharing(X):
            full, *folds = fit_candidates(trainings, self.alphas, self.max_features, self.n_jobs)
            ledger = assess(plan, measure, self.n_jobs)
            best, criterion = self._choose(ledger)
            bounds = costs.actions.min(), costs.actions.max()
            estimates = after_selection(
                plan, ledger, partial(ledger.choose_on, criterion=criterion), bounds, self.random_state
            )
        self._adopt(trainings[0], weights, full, best)
        self.error_, self.cost_ = estimates["error"], estimates.get("cost", estimates["error"])
        self.path_ = full.paths[0] if len(full.paths) == 1 else full.paths
        self.cv_results_ = {
            "alpha": full.alphas,
            "n_features": full.n_features(),
            "criterion": ledger.criterion,
            "standard_error": ledger.standard_error("loss"),
            "held_out_error": ledger.mean("error"),
        }
        return self

    def _choose(self, ledger: Ledger) -> tuple[int, Floats]:
        """The chosen candidate, and a criterion whose minimum it is."""
        best = int(first_least(ledger.criterion))
        if self.rule == "min":
            return best, ledger.criterion
        error = ledger.standard_error("loss")[best]
        sparsest = int((ledger.criterion <= ledger.criterion[best] + error).argmax())
        return sparsest, ledger.criterion + error * (np.arange(ledger.criterion.size) > sparsest)
