"""A regressor's predictions against the truth."""

from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.metrics.regression import RegressionPerformance
from marginwise.plots.base import INK, MUTED, Display, literal, measured_on
from marginwise.support.arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PredictionDisplay(Display):
    """For bins of the prediction, the mean of the target and the range of its middle 90%.

    Parameters
    ----------
    performance : RegressionPerformance
    target : str
        Its name.
    """

    def __init__(self, performance: RegressionPerformance, target: str) -> None:
        self.performance = performance
        self.target = target

    @classmethod
    def from_estimator(
        cls,
        estimator: AdaptiveRegressor,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw for these test rows, or by default for the rows that were held out during ``fit``."""
        if not isinstance(estimator, AdaptiveRegressor):
            raise TypeError(f"This needs an AdaptiveRegressor; got {type(estimator).__name__}.")
        check_is_fitted(estimator)
        performance = measured_on(estimator, X, y) or estimator.performance_
        return cls(performance, estimator.formula_.score_names[0]).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        predicted, observed, low, high = self.performance.calibration.T
        ax.vlines(predicted, low, high, color=INK, alpha=0.3, linewidth=5, label="middle 90% of the targets")
        ax.plot(predicted, observed, "o", color=INK, label="their mean")
        ax.axline((predicted[0], predicted[0]), slope=1, color=MUTED, linewidth=0.8, linestyle="--")
        ax.set(xlabel=f"predicted {literal(self.target)}", ylabel=f"observed {literal(self.target)}")
        ax.locator_params(axis="x", nbins=5)
        ax.legend(fontsize=8, frameon=False, loc="upper left")
