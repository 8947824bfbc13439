"""What `SparseSVC` and `SparseSVCCV` share: a formula that is linear in the columns."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags

from marginwise.decisions.rules import Decision
from marginwise.decisions.schemes import MarginRule, Scheme
from marginwise.estimators.importances import formula_importances
from marginwise.estimators.margin_classifier import MarginClassifier
from marginwise.formula import Formula
from marginwise.support.arrays import ClassWeight, Floats, Ints, Labels, Matrix, Table
from marginwise.support.checks import require_number
from marginwise.svm.linear_formula import linear_formula
from marginwise.tables.headers import header_of
from marginwise.tables.labels import class_weights
from marginwise.tables.matrices import numeric_matrix

if TYPE_CHECKING:
    from marginwise.solvers.options import MarginLoss
    from marginwise.svm.hinge_fits import Fits, SvmData


class LinearClassifier(MarginClassifier):
    """A classifier whose margins are ``X @ coef_.T + intercept_``."""

    standardize: bool
    class_weight: ClassWeight
    l1_ratio: float
    max_features: int | None
    formula_: Formula

    def _training(
        self, X: Matrix, labels: Ints, weights: Floats, scheme: Scheme, loss: "MarginLoss", score_bound: float | None
    ) -> "SvmData":
        from marginwise.svm.hinge_fits import SvmData

        if scheme.kind == "multi_hinge" and (loss in ("huberized", "logistic") or self.l1_ratio < 1):
            raise ValueError(
                "multiclass='multi_hinge' is a loss of its own, with the l1 penalty alone. With another loss or an "
                "l1_ratio below 1, use 'ovo' or 'ovr'."
            )
        require_number("score_bound", score_bound, positive=True, optional=True)
        is_plain_hinge = loss == "hinge" and self.l1_ratio == 1 and scheme.kind != "multi_hinge"
        if score_bound is not None and (not is_plain_hinge or self.max_features is not None):
            raise ValueError(
                "Bounded scores, for score_bound or selection='local_rademacher', need the hinge with the l1 penalty "
                "alone: no other loss, l1_ratio below 1, max_features or multiclass='multi_hinge'."
            )
        factors = class_weights(self.class_weight, self.classes_, labels, weights)
        weights = weights * factors[labels]
        return SvmData(
            X,
            labels,
            weights,
            scheme,
            bool(self.standardize),
            loss=loss,
            l1_ratio=float(self.l1_ratio),
            score_bound=score_bound,
        )

    def _adopt(self, training: "SvmData", weights: Floats, fits: "Fits", candidate: int) -> None:
        rule = MarginRule(training.scheme, fits.present)
        coef, intercept = fits.coef(candidate), fits.intercepts[candidate]
        self.formula_ = linear_formula(training.X, weights, header_of(self), self.classes_, coef, intercept, rule)
        objectives = fits.objectives[candidate].copy()
        self.objective_: float | Floats = float(objectives[0]) if objectives.size == 1 else objectives
        self.alpha_, self.gap_ = float(fits.alphas[candidate]), fits.gap

    def _selected(self) -> Ints:
        return pd.Index(self.formula_.header.names).get_indexer(pd.Index(self.formula_.input_names))

    @property
    def coef_(self) -> Floats:
        coef = np.zeros((self.formula_.intercepts.size, len(self.formula_.header.names)))
        coef[:, self._selected()] = self.formula_.coefficients.T
        return coef

    @property
    def intercept_(self) -> Floats:
        return self.formula_.intercepts.copy()

    @property
    def feature_importances_(self) -> Floats:
        """For each column, the magnitude of its coefficients times its standard deviation, scaled to sum to 1."""
        return formula_importances(self.formula_)

    @property
    def penalty(self) -> str:
        """Under scikit-learn's name. With "l1", ``SelectFromModel`` keeps by default the nonzero coefficients."""
        return "l1" if self.l1_ratio == 1 else "elasticnet"

    @property
    def selected_features_(self) -> list[str]:
        """The names of the columns with a nonzero coefficient."""
        return self.formula_.input_names

    def _margins(self, X: Table) -> tuple[Floats, MarginRule]:
        return self._checked_margins(numeric_matrix(self, X, reset=False))

    def _checked_margins(self, X: Matrix) -> tuple[Floats, MarginRule]:
        formula = self.formula_
        assert formula.margin_rule is not None
        # The terms are the selected columns themselves, so sparse rows can stay sparse.
        return np.asarray(X[:, self._selected()] @ formula.coefficients + formula.intercepts).T, formula.margin_rule

    def decide(self, X: Table) -> Decision:
        """Labels, and which rows are rejected or unusual. There are no probabilities, so ``expected_cost`` is NaN."""
        X = numeric_matrix(self, X, reset=False)
        margins, rule = self._checked_margins(X)
        decision = rule.decide(margins, self.classes_)
        if sparse.issparse(X):
            return decision
        is_unusual = self.formula_.unusual_of(X[:, self._selected()])
        return decision.marked(np.asarray(is_unusual.any(axis=1)))

    def predict(self, X: Table) -> Labels:
        """The predicted class of each row. It never abstains."""
        return super().decide(X).label

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # On a few linear features the multi-hinge cannot express the three blobs of scikit-learn's checks.
        tags.classifier_tags.poor_score = self.multiclass == "multi_hinge"
        return tags
