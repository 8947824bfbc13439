"""Pictures of a survival model on rows that it was not fitted on."""

from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.survival import AdaptiveSurvival
from marginwise.formula import Hazards
from marginwise.metrics.survival import SurvivalPerformance
from marginwise.plots.base import ACCENT, INK, MUTED, Display, as_percent, draw_calibration, literal, measured_on
from marginwise.support.arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: For each number of risk groups, their colours from the lowest risk.
_GROUP_COLORS = {1: [INK], 2: [INK, ACCENT], 3: [INK, "#d99a00", ACCENT], 4: [INK, "#3f9c8f", "#d99a00", ACCENT]}


def group_name(number: int, n_groups: int) -> str:
    if n_groups == 1:
        return "all rows"
    return f"{number}" + {1: ", lowest risk", n_groups: ", highest risk"}.get(number, "")


class _SurvivalDisplay(Display):
    def __init__(self, performance: SurvivalPerformance, duration: str = "time") -> None:
        self.performance = performance
        self.duration = duration

    @classmethod
    def from_estimator(
        cls,
        estimator: AdaptiveSurvival,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw for these test rows, or by default for the rows that were held out during ``fit``."""
        if not isinstance(estimator, AdaptiveSurvival):
            raise TypeError(f"This needs an AdaptiveSurvival; got {type(estimator).__name__}.")
        check_is_fitted(estimator)
        link = estimator.formula_.link
        assert isinstance(link, Hazards)
        return cls(measured_on(estimator, X, y) or estimator.performance_, link.duration).plot(ax)


class KaplanMeierDisplay(_SurvivalDisplay):
    """Kaplan-Meier curves with 95% intervals, at round times, for up to four groups of predicted risk.

    Parameters
    ----------
    performance : SurvivalPerformance
    duration : str
        The name of the duration column.
    """

    def _draw(self, ax: "Axes") -> None:
        curves = self.performance.curves
        if curves is None:
            raise ValueError("Kaplan-Meier curves need at least five rows with a positive follow-up time.")
        groups = [group for _, group in curves.groupby("group")]
        for number, (group, color) in enumerate(zip(groups, _GROUP_COLORS[len(groups)], strict=True), start=1):
            ax.plot(group["time"], group["survival"], color=color, label=group_name(number, len(groups)))
            ax.fill_between(group["time"], group["survival_low"], group["survival_high"], color=color, alpha=0.13, lw=0)
        ax.axvline(self.performance.horizon, color=MUTED, linewidth=0.8, linestyle="--")
        ax.set(xlim=(0, None), ylim=(None, 1), xlabel=literal(self.duration), ylabel="survival")
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 0.0))
        ax.locator_params(axis="x", nbins=6)
        ax.legend(fontsize=8, frameon=False, loc="best")
        as_percent(ax.yaxis)


class SurvivalCalibrationDisplay(_SurvivalDisplay):
    """The predicted risk by the horizon against the Kaplan-Meier estimate, with 95% intervals.

    Parameters
    ----------
    performance : SurvivalPerformance
    duration : str
        The name of the duration column.
    """

    def _draw(self, ax: "Axes") -> None:
        draw_calibration(ax, self.performance.calibration)
        horizon = f"{literal(self.duration, 16)} = {self.performance.horizon:g}"
        ax.set(xlabel=f"predicted risk by {horizon}", ylabel="observed risk (Kaplan-Meier)")


class ProportionalHazardsDisplay(_SurvivalDisplay):
    """The calibration slope in each period of follow-up, which is constant if hazards are proportional.

    Parameters
    ----------
    performance : SurvivalPerformance
    duration : str
        The name of the duration column.
    """

    def _draw(self, ax: "Axes") -> None:
        if not self.performance.slopes_over_time.size:
            raise ValueError("The slope over time needs at least 50 events, and a formula with a term.")
        times, slopes, low, high = self.performance.slopes_over_time.T
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.axhline(self.performance.calibration_slope.value, color=MUTED, linewidth=0.8, linestyle="--")
        ax.errorbar(times, slopes, [slopes - low, high - slopes], fmt="o", color=INK, elinewidth=0.9)
        ax.set(xlim=(0, None), xlabel=literal(self.duration), ylabel="coefficient of the score")
        ax.locator_params(axis="x", nbins=6)
