"""Where the hinge's optimum is a poor model: it gives many rows the very same score, or all of them."""

import numpy as np

from marginwise.solvers.simplex.samples import distinct_samples
from marginwise.support.arrays import sum_by
from marginwise.svm.hinge_fits import Fits, SvmData

#: Beyond 60 to 40, the hinge is apt to give up on the lighter class, or to rank its rows badly.
_UNEQUAL = 1.5
#: Rows that share a score cannot be ranked. A share s of them costs at most about s^2 / 2 of AUC: here 0.02.
_MOST_TIED = 0.2
#: Margins are of the order of 1, and those that agree to this many decimals are tied.
_DECIMALS = 7


def class_imbalance(training: SvmData) -> float:
    """The heaviest class against the lightest, each weighed by its rows and by the cost of mistaking them."""
    scheme = training.scheme
    mistakes = scheme.regrets[:, : scheme.n_classes].sum(axis=1)
    totals = sum_by(training.labels, training.weights, scheme.n_classes) * mistakes
    totals = totals[totals > 0]
    return float(totals.max() / totals.min()) if totals.size else 1.0


def has_unequal_classes(training: SvmData) -> bool:
    return class_imbalance(training) > _UNEQUAL


def has_many_ties(training: SvmData, fits: Fits, candidate: int) -> bool:
    """Whether one of the candidate's scores is the same for many different rows."""
    samples = distinct_samples(training.X, training.labels, training.weights)
    for coef, intercept in zip(fits.coef(candidate), fits.intercepts[candidate], strict=True):
        margins = (training.X @ coef)[samples.rows] + intercept
        _, value, counts = np.unique(margins.round(_DECIMALS), return_inverse=True, return_counts=True)
        # Every optimum has as many rows on the hinge's kink as it has coefficients. That is no fault.
        is_tie = counts > np.count_nonzero(coef) + 1
        if (sum_by(value, samples.weights)[is_tie] > _MOST_TIED).any():
            return True
    return False


def why_empty(training: SvmData, setting: str, alpha: float) -> str:
    """The warning for an exact optimum that selects no column. ``setting`` is the parameter that asked for it."""
    optimum = "the hinge's optimum" if training.loss == "hinge" else "the optimum"
    start = f"At {setting} {optimum} selects no column, so every row gets the same score."
    remedy = "SparseSVCCV() and SparseSVC(max_features=k) avoid this."
    if np.count_nonzero(training.present) < 2:
        return f"{start} Only one class has any weight."
    if training.loss == "hinge" and has_unequal_classes(training):
        return (
            f"{start} One class outweighs another {class_imbalance(training):.3g} to 1, and the hinge loss then often "
            f"ignores the minority class, however small the penalty. {remedy} A lower alpha or class_weight='balanced' "
            "may do so too."
        )
    if alpha == 0:
        return f"{start} No column lowers the loss, even with no penalty. {remedy}"
    return f"{start} No column lowers the loss by as much as it adds to the penalty. Lower alpha, or use SparseSVCCV()."
