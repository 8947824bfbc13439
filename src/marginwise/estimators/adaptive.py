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
    """A short formula learned from a raw table, with everything chosen from the data.

    It fits an l1-penalized reference over ramps, steps, levels and products, tuned on held-out log loss, and
    then searches for the few terms that come nearest that reference.

    Parameters
    ----------
    dictionary : {"auto", "linear", "additive", "pairwise"}, default="auto"
        "linear" has one ramp for each number. "additive" adds ramps and steps at knots, and "pairwise"
        products of two factors. "auto" tries all three, but keeps very wide data linear.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample"}, default="cv"
    cv : int, splitter or iterable of splits, default=5
    max_features : int, optional
        The model reads at most this many input columns, across all classes and terms.
    multiclass : {"auto", "ordinal", "ovo", "ovr", "multi_hinge"}, default="auto"
        How the reference treats several classes. "auto" is multinomial, or with the hinge the better of
        "ovr" and "ovo". "multi_hinge" implies ``loss="hinge"``. "ordinal" gives ordered classes one score and
        thresholds; ``y`` is then an ordered category or numbers. "auto" takes that for an ordered category, unless a
        score for each class has a clearly lower held-out loss.
    cost_matrix : array or DataFrame of shape (n_classes, n_classes), optional
        ``cost_matrix[true, predicted]``, in the order of ``classes_`` or labelled.
    reject_cost : float, or one per true class, optional
        What it costs to leave a row undecided.
    max_reject_rate : float, optional
        Leave at most this share of the rows undecided.
    max_error : float, optional
        Certify that the error among accepted rows is at most this. The test takes 35% of the rows, and the
        model is not refitted on them.
    confidence : float, default=0.95
        Of that certificate.
    n_jobs : int, default=-1
        The most cores to use. A small table is fitted on one thread, which is quicker. The model is the same.
    random_state : int, RandomState or None, default=0
    max_terms : int, "auto" or None, default="auto"
        "auto" keeps the terms that are worth their place, and a number caps them. None gives the l1 fit as it
        is, with no shortening.
    loss : {"logistic", "hinge"}, default="logistic"
        Of the reference. "hinge" is the thesis's estimator, and can be trained to reject.
    monotone : dict, optional
        By column, +1 if the positive class's probability may only rise with it, or -1 if it may only fall. For
        numbers, dates and ordered categories, and for two classes. For ordered classes, +1 is towards the higher ones.
    keep : list of str, optional
        Columns that are always in the formula, unpenalized. They count towards ``max_terms`` only.
    knots : dict, optional
        By column, the only numbers or dates at which it may be cut.
    pos_label : optional
        Of two classes, the one that the formula's score, the directions, the measures and the reasons speak of. By
        default the reasons speak of the rarer class, and the others of ``classes_[1]``.
    min_sensitivity, min_specificity : float, optional
        One of them sets the threshold on the positive class's probability, so that new rows reach it on average.
    allow : list of str, optional
        Columns to learn from even if they look like identifiers, subjects' codes or free text.

    Attributes
    ----------
    formula_ : Formula
        The whole model.
    terms_ : DataFrame
        One row per term, the most important first.
    selected_features_ : list of str
        The input columns that the model reads. Prediction needs no others.
    stability_ : Series
        For each of them, strongest first, the share of the folds in which it was also chosen.
    error_, cost_ : Estimate
        What to expect on new rows, corrected for the tuning, with 95% intervals.
    performance_ : Performance
        These and more, from held-out rows: the AUC, log loss, calibration, sensitivity and so on.
    yardstick_ : DataFrame or None
        With ``fit(..., yardstick=True)``, the formula's measures beside those of logistic regression and boosting.
    frontier_ : DataFrame or None
        For each size: ``n_terms``, ``n_features``, the held-out ``log_loss`` with its ``standard_error``, the
        ``error``, any ``auc`` and ``cost``, and whether it was ``chosen``. A model file of format 1 has none.
    dictionary_, multiclass_, route_, alpha_
        What was chosen for the reference. ``route_`` is "calibrated", or "trained" for a reject hinge.
    cv_results_, coef_path_ : DataFrame
        Every candidate for the reference, and its strongest terms along the penalty.
    left_out_ : dict
        The columns that were not used as inputs, with the reason.
    notes_ : list of str
        What to know before trusting ``error_``: copied rows, a column that gives the target away, calendar dates.
    revisions_ : list of Revision
        What `revise` and `recalibrate` have done to it since the fit.
    certified_ : bool
    certificate_ : Certificate or None
    gap_ : float
        The duality gap of the l1 fit on all rows at ``alpha_``.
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
            return "the hinge loss and a reject_cost, since margins that are trained to reject need all rows at once"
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
