"""Pictures of a model of rates: counts or amounts per unit of exposure."""

from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula import Log
from marginwise.metrics.rates import RatePerformance
from marginwise.plots.base import INK, MUTED, Display, as_percent, checked, draw_calibration, literal, measured_on
from marginwise.support.arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _RateDisplay(Display):
    def __init__(self, performance: RatePerformance, target: str, exposure: str | None = None) -> None:
        self.performance = performance
        self.target = target
        self.exposure = exposure

    @classmethod
    def from_estimator(
        cls,
        estimator: FormulaEstimator,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        exposure: ArrayLike | str | None = None,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw for these test rows, or by default for the rows that were held out during ``fit``."""
        model = checked(estimator)
        if not isinstance(model.performance_, RatePerformance):
            raise TypeError("This needs an AdaptiveRegressor with the Poisson, gamma or Tweedie loss.")
        link = model.formula_.link
        assert isinstance(link, Log)
        performance = measured_on(model, X, y, exposure=exposure) or model.performance_
        return cls(performance, link.target, link.exposure).plot(ax)


class LorenzDisplay(_RateDisplay):
    """The ordered Lorenz curve: the share of the target in the share of the exposure with the lowest predicted rates.

    Parameters
    ----------
    performance : RatePerformance
    target, exposure : str
        Their names. With no exposure, each row counts as one unit.
    """

    def _draw(self, ax: "Axes") -> None:
        of_exposure, of_target = self.performance.lorenz.T
        ax.plot(of_exposure, of_target, color=INK, clip_on=False)
        ax.fill_between(of_exposure, of_target, of_exposure, color=INK, alpha=0.1, linewidth=0)
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
        ax.set(xlim=(0, 1), ylim=(0, 1), ylabel=f"share of {literal(self.target, 24)}")
        ax.set_xlabel(f"share of {literal(self.exposure or 'rows', 20)}, lowest prediction first")
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)


class ObservedExpectedDisplay(_RateDisplay):
    """The observed against the expected rate, with 95% intervals, in bands of about equal exposure.

    Parameters
    ----------
    performance : RatePerformance
    target, exposure : str
        Their names. With no exposure, each row counts as one unit.
    """

    def _draw(self, ax: "Axes") -> None:
        points = self.performance.bands[["expected", "observed", "low", "high"]].to_numpy()
        draw_calibration(ax, points, are_shares=False)
        rate = literal(self.target, 16) + (f" / {literal(self.exposure, 16)}" if self.exposure else "")
        ax.set(xlabel=f"expected {rate}", ylabel=f"observed {rate}")
        ax.locator_params(nbins=6)
