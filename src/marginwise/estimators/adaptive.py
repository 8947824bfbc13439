"""`AdaptiveClassifier`, the front door: from a raw table to a short formula."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from marginwise.decisions.costs import Costs
from marginwise.decisions.schemes import MULTICLASS, Multiclass
from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.given import Given
from marginwise.learning.data.constraints import Name
from marginwise.selection.plans import Method
from marginwise.support.arrays import CostMatrix, Folds, Labels, RejectCost, Seed
from marginwise.support.checks import require_choice
from marginwise.support.text import listing

if TYPE_CHECKING:
    from marginwise.learning.data.options import Options
    from marginwise.learning.targets.base import Target


class AdaptiveClassifier(FormulaClassifier):
    """A self-tuning classifier whose model is a short formula, learned from a raw table.

    It first fits a *reference model*: an l1-penalized model over ramps, steps, indicators of levels and pairwise
    interactions, tuned on held-out log loss. It then searches for the few terms that best approximate that model.
    Categorical columns, dates and missing values need no preprocessing.

    Parameters
    ----------
    dictionary : {"auto", "linear", "additive", "pairwise"}, default="auto"
        The candidate terms. "linear" has one ramp for each numeric column, "additive" adds ramps and steps at knots,
        and "pairwise" adds interactions of two columns. "auto" tries all three, but keeps very wide data linear.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample"}, default="cv"
    cv : int, splitter or iterable of splits, default=5
    max_features : int, optional
        The maximum number of input columns in the model, across all classes and terms.
    multiclass : {"auto", "ordinal", "ovo", "ovr", "multi_hinge"}, default="auto"
        The multiclass strategy of the reference model. "auto" is multinomial, or with the hinge loss the better of
        "ovr" and "ovo". "multi_hinge" implies ``loss="hinge"``. "ordinal" is the proportional odds model, for which
        ``y`` must be an ordered categorical or numeric. "auto" chooses it for an ordered categorical, unless the
        multinomial model has a clearly lower held-out loss.
    cost_matrix : array or DataFrame of shape (n_classes, n_classes), optional
        ``cost_matrix[true, predicted]``, in the order of ``classes_`` or labelled.
    reject_cost : float, or one per true class, optional
        The cost of rejecting a row, that is, of leaving it undecided. Without ``cost_matrix`` an error costs 1.
    max_reject_rate : float, optional
        The maximum fraction of rows that are rejected.
    max_error : float, optional
        Certify that the error rate among accepted rows is at most this. The test takes 35% of the rows, and the
        model is not refitted on them.
    confidence : float, default=0.95
        The confidence level of that certificate.
    n_jobs : int, default=-1
        The maximum number of cores. A small table is fitted on one thread, which is faster. The model does not depend
        on it.
    random_state : int, RandomState or None, default=0
    max_terms : int, "auto" or None, default="auto"
        The maximum number of terms. "auto" keeps only the terms that lower the loss enough. None returns the
        l1-penalized fit, unpruned.
    loss : {"logistic", "hinge"}, default="logistic"
        The loss of the reference model. "hinge" gives the thesis's estimator, which can be trained with a reject
        option.
    monotone : dict, optional
        Monotonic constraints by column name: +1 if the probability of the positive class is non-decreasing in the
        column, and -1 if it is non-increasing. They apply to numeric, date and ordered categorical columns, with two
        classes or with ordered classes, where +1 is towards the higher classes.
    keep : list of str, optional
        Columns that are forced into the formula, unpenalized. They count towards ``max_terms`` only.
    knots : dict, optional
        By column name, the only knots (cut points) allowed, as numbers or dates.
    pos_label : optional
        With two classes, the positive class, to which the score, the monotonic constraints, the metrics and the reason
        codes refer. By default it is ``classes_[1]``, except that reason codes refer to the minority class.
    min_sensitivity, min_specificity : float, optional
        Give at most one. The decision threshold is the highest whose expected sensitivity is at least
        ``min_sensitivity``, or the lowest whose expected specificity is at least ``min_specificity``.
    allow : list of str, optional
        Columns to use even if they look like row identifiers, subject identifiers or free text.

    Attributes
    ----------
    formula_ : Formula
        The whole model.
    terms_ : DataFrame
        One row per term, the most important first.
    selected_features_ : list of str
        The input columns that the model uses. Prediction needs no others.
    stability_ : Series
        For each selected column, the most important first, the fraction of the folds that also selected it.
    error_, cost_ : Estimate
        The estimated error rate and cost on new rows, corrected for the optimism of tuning, with 95% confidence
        intervals.
    performance_ : Performance
        All metrics, estimated on held-out rows: the AUC, log loss, calibration, sensitivity and so on.
    yardstick_ : DataFrame or None
        With ``fit(..., yardstick=True)``, the metrics of the formula and of two baseline models: logistic regression
        and gradient boosting.
    frontier_ : DataFrame or None
        A row for each size of formula: ``n_terms``, ``n_features``, the held-out ``log_loss`` with its
        ``standard_error``, the ``error``, any ``auc`` and ``cost``, and whether it was ``chosen``. A model file of
        format 1 has none.
    dictionary_, multiclass_, route_, alpha_
        The settings chosen for the reference model. ``route_`` is "calibrated", or "trained" for a hinge loss with a
        reject option.
    cv_results_, coef_path_ : DataFrame
        The cross-validation results of every candidate reference model, and the regularization path of the largest
        coefficients.
    left_out_ : dict
        The columns that were not used as inputs, with the reason.
    notes_ : list of str
        Caveats on ``error_``, such as duplicate rows, possible target leakage or calendar dates.
    revisions_ : list of Revision
        The log of calls of `revise` and `recalibrate` since the fit.
    certified_ : bool
    certificate_ : Certificate or None
    gap_ : float
        The duality gap of the l1-penalized fit on all rows at ``alpha_``.
    classes_, class_shares_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = AdaptiveClassifier(max_features=3).fit(X, y)
    >>> model.predict(X[model.selected_features_][:2])
    array([0, 0])
    """

    def __init__(
        self,
        dictionary: Literal["auto", "linear", "additive", "pairwise"] = "auto",
        selection: Method = "cv",
        cv: Folds = 5,
        max_features: int | None = None,
        multiclass: Literal["auto", "ordinal", Multiclass] = "auto",
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        max_reject_rate: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        max_terms: int | Literal["auto"] | None = "auto",
        loss: Literal["logistic", "hinge"] = "logistic",
        monotone: Mapping[Name, int] | None = None,
        keep: Collection[Name] | None = None,
        knots: Mapping[Name, Collection[object]] | None = None,
        pos_label: object = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        allow: Collection[str] | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.selection = selection
        self.cv = cv
        self.max_features = max_features
        self.multiclass = multiclass
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.max_reject_rate = max_reject_rate
        self.max_error = max_error
        self.confidence = confidence
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.max_terms = max_terms
        self.loss = loss
        self.monotone = monotone
        self.keep = keep
        self.knots = knots
        self.pos_label = pos_label
        self.min_sensitivity = min_sensitivity
        self.min_specificity = min_specificity
        self.allow = allow

    def _check_options(self) -> None:
        require_choice("dictionary", self.dictionary, ("auto", "linear", "additive", "pairwise"))
        require_choice("multiclass", self.multiclass, ("auto", "ordinal", *MULTICLASS))
        require_choice("loss", self.loss, ("logistic", "hinge"))
        if self.multiclass == "ordinal" and self.loss == "hinge":
            raise ValueError("multiclass='ordinal' is the proportional odds model, which has the logistic loss.")
        super()._check_options()

    def _needs_all_rows(self) -> str | None:
        if self.reject_cost is not None and (self.loss == "hinge" or self.multiclass == "multi_hinge"):
            return "the hinge loss and a reject_cost, since training a reject option needs all rows at once"
        return super()._needs_all_rows()

    def _options(self, given: Given) -> "Options":
        return replace(super()._options(given), dictionary=self.dictionary)

    def _target(self, classes: Labels, costs: Costs, positive: int, order: tuple[int, ...] | None = None) -> "Target":
        from marginwise.learning.targets.classes import ClassTarget, plain_scheme
        from marginwise.learning.targets.ordinal import OrdinalTarget

        scheme = plain_scheme(classes.size, "auto" if self.multiclass == "ordinal" else self.multiclass)
        if self.loss == "hinge" or self.multiclass == "multi_hinge":
            from marginwise.learning.targets.hinge import HingeTarget  # It compiles the simplex.

            return HingeTarget(
                classes, scheme, costs, positive, order=order, may_train_rejection=self.max_reject_rate is None
            )
        if classes.size > 2 and self.multiclass == "ordinal":
            return OrdinalTarget(classes, scheme, costs, order=order or _order_of_numbers(classes))
        if classes.size > 2 and self.multiclass == "auto" and order is not None:
            return OrdinalTarget(classes, scheme, costs, order=order, may_be_nominal=not self.monotone)
        return ClassTarget(classes, scheme, costs, positive, order=order)


def _order_of_numbers(classes: Labels) -> tuple[int, ...]:
    if classes.dtype.kind not in "iuf":
        raise ValueError(
            f"multiclass='ordinal' needs to know the order of {listing(classes.tolist())}. Give y as numbers, or as "
            "pd.Categorical(y, [lowest, ..., highest], ordered=True) (--ordered TARGET=A,B,C)."
        )
    return tuple(range(classes.size))
