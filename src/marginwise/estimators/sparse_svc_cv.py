"""`SparseSVCCV`: `SparseSVC` with its penalty or budget chosen from the data."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from marginwise.decisions.costs import action_losses
from marginwise.decisions.schemes import Multiclass
from marginwise.estimators.linear_classifier import LinearClassifier
from marginwise.selection.copied_rows import copies_in
from marginwise.selection.cv_scores import CvScores, assess, first_least
from marginwise.selection.estimates import after_selection
from marginwise.selection.plans import METHODS, Method, Plan, make_plan, warn_of_lone_classes
from marginwise.selection.rademacher import require_independent_rows
from marginwise.solvers.options import MarginLoss, require_l1_ratio
from marginwise.solvers.simplex.path import Kind
from marginwise.support.arrays import ClassWeight, CostMatrix, Floats, Folds, Ints, RejectCost, Seed, Table
from marginwise.support.checks import require_choice, require_count
from marginwise.support.parallel import one_blas_thread, sharing
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import class_weights
from marginwise.tables.matrices import numeric_matrix

if TYPE_CHECKING:
    from marginwise.svm.hinge_fits import Fits, SvmData

#: The width of the ramp that smooths the cost, as a difference of merits: half the way to a margin of 1.
_RAMP = 1.0


class SparseSVCCV(LinearClassifier):
    """`SparseSVC` with ``alpha`` chosen by cross-validation or by a penalty.

    The hinge is tuned on the user's cost, smoothed by a ramp. Where it is apt to give an empty or a coarse
    model, the squared hinge takes its place: see ``loss``. Scaling, class balancing and the choice of columns
    are redone inside each fold. Duplicate rows stay in the same fold, unless ``cv`` gives the splits.

    Parameters
    ----------
    alphas : int or sequence of float, default=50
        The candidates, or how many. They fall geometrically from the empty model, by a factor of 1000, or
        of 100 if there are fewer rows than columns.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample", "local_rademacher"}, default="cv"
        "local_rademacher" chooses among nested l1 balls of bounded scores: by the mean hinge loss plus half of Arlot
        and Bartlett's local complexity. It tunes ``budgets``, by default as many as ``alphas``, and takes no ``groups``
        or ``sample_weight``. The folds then serve only for ``error_``, and for the standard errors.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds, stratified by class, that keep ``groups`` whole.
    rule : {"min", "1se"}, default="min"
        The best candidate, or the sparsest within one standard error of it.
    max_features : int, optional
        Choose this many columns as `SparseSVC` does, and tune ``alpha`` on them alone.
    standardize, multiclass, class_weight, cost_matrix, reject_cost
        As in `SparseSVC`.
    n_jobs : int, default=-1
        How many folds and binary problems are solved at once. The result does not depend on it.
    random_state : int, RandomState or None, default=0
    loss : {"auto", "hinge", "huberized", "logistic", "squared_hinge"}, default="auto"
        "auto" is the squared hinge with ``max_features``, and otherwise the hinge with ``budgets`` or a list of
        ``alphas``. Otherwise it is the hinge, unless one class outweighs another by more than 60 to 40, with
        weights and costs counted, or the tuned hinge gives a fifth of the rows the same score. The squared hinge
        is tuned on its own held-out loss, a Brier score weighted by the costs. Unlike the cost, that sees a
        better ranking of a class too rare to be predicted. With two classes and no rejection, its intercept is
        then moved if that clearly lowers the cost on the training rows. Each fold does the same. The huberized
        hinge is tuned on that Brier score too, and the logistic loss on itself.
    l1_ratio : float, default=1.0
        As in `SparseSVC`. Below 1 the default alphas start higher, and end where they would.
    budgets : int or sequence of float, optional
        Tune the bound on the l1 norm in place of alpha, as the thesis does: these bounds, or this many. An integer
        gives 0 and then a geometric grid up to the norm at the smallest default alpha.
    score_bound : float, optional
        As in `SparseSVC`. With it, ``loss="auto"`` is the hinge. For "local_rademacher" the default is
        ``sqrt(n / ln n) / 2``, and at least 1.

    Attributes
    ----------
    loss_ : str
        The loss that ``alpha_``, ``objective_``, ``gap_`` and ``path_`` refer to. The squared hinge takes costs
        in units of the mean cost of an error. With ``max_features`` they refer to the problem on the chosen columns.
    alpha_ : float
    budget_ : float or None
        The selected bound among ``budgets``.
    error_ : Estimate
        The estimated error rate on new rows, corrected for the choice of alpha, with a 95% confidence interval.
    cost_ : Estimate
        The same for the mean cost, rejections included.
    path_ : HingePath, or a list with one per binary problem
        The fits on all rows. The model is the one at ``alpha_``, but for a moved intercept. ``objective_`` and
        ``gap_`` are from before that move.
    cv_results_ : dict of ndarray
        For each candidate: ``alpha``, ``n_features``, the ``criterion`` with its ``standard_error``, and
        the ``held_out_error``. The minimum of these is optimistic: report ``error_``. With ``budgets``, also
        ``budget``. With "local_rademacher", also ``score_bound``, ``complexity``, and the ``risk`` and ``penalty``
        whose sum is the criterion.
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
        alphas: int | ArrayLike = 50,
        selection: Literal[Method, "local_rademacher"] = "cv",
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
        loss: Literal["auto", MarginLoss] = "auto",
        l1_ratio: float = 1.0,
        budgets: int | ArrayLike | None = None,
        score_bound: float | None = None,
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
        self.loss = loss
        self.l1_ratio = l1_ratio
        self.budgets = budgets
        self.score_bound = score_bound

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the path on every fold and on all rows. Rows of one group stay in one fold."""
        from marginwise.solvers.simplex.samples import as_matrix
        from marginwise.svm.hinge_failures import has_many_ties, has_unequal_classes, why_empty
        from marginwise.svm.local_penalty import default_score_bound, local_penalty

        self._check_options()
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        X = as_matrix(numeric_matrix(self, X, reset=True))
        labels, weights, scheme = self._read_target(y, sample_weight, X.shape[0])
        warn_of_lone_classes(self.classes_, labels, weights)
        copies = copies_in(X, labels)
        method, score_bound = self.selection, self.score_bound
        if method == "local_rademacher":
            require_independent_rows(method, weights, groups)
            method = "cv"  # The folds serve only to estimate the error.
            score_bound = default_score_bound(labels.size) if score_bound is None else score_bound
        plan = make_plan(method, self.cv, X, labels, weights, groups, self.random_state, copies=copies)
        all_weights = [weights, *(draw.weigh(weights) for draw in plan.draws)]
        asked: MarginLoss = "hinge" if self.loss == "auto" else self.loss
        trainings = [self._training(X, labels, own, scheme, asked, score_bound) for own in all_weights]
        training = trainings[0]
        has_own_grid = self.budgets is not None or not isinstance(self.alphas, Integral)
        may_square = self.loss == "auto" and not has_own_grid and score_bound is None
        is_squared = self.loss == "auto" and self.max_features is not None
        is_squared = is_squared or (may_square and has_unequal_classes(training))

        with one_blas_thread, sharing(X):
            self.loss_: MarginLoss = "squared_hinge" if is_squared else asked
            grid, full, cv_scores = self._cross_validate(trainings, plan)
            if may_square and not is_squared and has_many_ties(training, full, self._choose(cv_scores)[0]):
                self.loss_ = "squared_hinge"
                grid, full, cv_scores = self._cross_validate(trainings, plan)
            parts = {}
            if self.selection == "local_rademacher":
                parts = local_penalty(training, full, grid, weights.sum(), self.random_state, self.n_jobs)
                cv_scores = replace(cv_scores, criterion=parts["risk"] + parts["penalty"])
            best, criterion = self._choose(cv_scores)
            bounds = scheme.costs.actions.min(), scheme.costs.actions.max()
            estimates = after_selection(
                plan, cv_scores, partial(cv_scores.choose_on, criterion=criterion), bounds, self.random_state
            )
        self._adopt(training, weights, full, best)
        self.error_, self.cost_ = estimates["error"], estimates.get("cost", estimates["error"])
        self.path_ = full.paths[0] if len(full.paths) == 1 else full.paths
        self.cv_results_ = {
            "alpha": full.alphas,
            "n_features": full.n_features(),
            "criterion": cv_scores.criterion,
            "standard_error": cv_scores.standard_error("loss"),
            "held_out_error": cv_scores.mean("error"),
            **parts,
        }
        self.budget_ = float(grid[best]) if self._kind == "budgets" else None
        if self._kind == "budgets":
            self.cv_results_["budget"] = grid
        if self.loss_ == "hinge" and not self.selected_features_ and has_unequal_classes(training):
            warnings.warn(why_empty(training, f"the chosen alpha={self.alpha_:.3g}", self.alpha_), stacklevel=2)
        return self

    @property
    def _kind(self) -> Kind:
        """What is tuned."""
        return "alphas" if self.budgets is None and self.selection != "local_rademacher" else "budgets"

    def _check_options(self) -> None:
        require_choice("selection", self.selection, (*METHODS, "local_rademacher"))
        require_choice("rule", self.rule, ("min", "1se"))
        require_choice("loss", self.loss, ("auto", *get_args(MarginLoss)))
        require_count("max_features", self.max_features, optional=True)
        require_l1_ratio(self.l1_ratio, has_budget=self.budgets is not None)
        if self.budgets is not None and not isinstance(self.alphas, Integral):
            raise ValueError("Give alphas or budgets, not both.")
        if self.selection == "local_rademacher" and not isinstance(self.alphas, Integral):
            raise ValueError("selection='local_rademacher' chooses among l1 balls, so give budgets in place of alphas.")

    def _cross_validate(self, trainings: list["SvmData"], plan: Plan) -> tuple[Floats, "Fits", CvScores]:
        """The alphas or budgets, the candidates on all rows under ``loss_``, and their held-out losses."""
        from marginwise.svm.linear_candidates import fit_candidates, make_grid
        from marginwise.svm.smooth_fits import margin_losses

        trainings = [training._replace(loss=self.loss_) for training in trainings]
        X = trainings[0].X
        labels = trainings[0].labels
        scheme = trainings[0].scheme
        emphasis = class_weights(self.class_weight, self.classes_, labels, plan.weights)
        kind, bound = self._kind, trainings[0].score_bound
        grid = make_grid(trainings[0], self.alphas if self.budgets is None else self.budgets, kind, self.n_jobs)
        full, *folds = fit_candidates(trainings, grid, kind, self.max_features, self.n_jobs)

        def measure(draw: int | None, rows: Ints) -> dict[str, Floats]:
            fits = full if draw is None else folds[draw]
            margins = fits.margins_of(X, rows)
            losses = action_losses(scheme.merits(margins, fits.present), labels[rows], scheme.costs, _RAMP)
            if self.loss_ != "hinge":
                losses["loss"] = margin_losses(scheme, self.loss_, margins - fits.shifts, labels[rows])
            elif self.selection == "local_rademacher" and bound is not None:
                losses["loss"] = margin_losses(scheme, "hinge", margins.clip(-bound, bound), labels[rows])
            losses["loss"] *= emphasis[labels[rows], None]
            return losses

        return grid, full, assess(plan, measure, self.n_jobs)

    def _choose(self, cv_scores: CvScores) -> tuple[int, Floats]:
        """The chosen candidate, and a criterion whose minimum it is."""
        best = int(first_least(cv_scores.criterion))
        if self.rule == "min":
            return best, cv_scores.criterion
        error = cv_scores.standard_error("loss")[best]
        sparsest = int((cv_scores.criterion <= cv_scores.criterion[best] + error).argmax())
        return sparsest, cv_scores.criterion + error * (np.arange(cv_scores.criterion.size) > sparsest)
