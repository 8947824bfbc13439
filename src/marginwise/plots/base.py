"""What all displays share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.support.arrays import Floats, Table
from marginwise.support.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

INK = "#1f5fa8"
ACCENT = "#c2491d"
MUTED = "#6b7280"
PALE = "#b9c9de"
#: The factors that are labelled in each decade, on an axis of up to so many decades.
_FACTORS_BY_DECADES = (0.9, [1.0, 1.5, 2.0, 3.0, 5.0]), (1.7, [1.0, 2.0, 5.0]), (3.0, [1.0, 3.0]), (np.inf, [1.0])


def literal(text: object, most: int = 34) -> str:
    """Text that Matplotlib shows as it is: a pair of dollar signs would start a formula."""
    text = printable(" ".join(str(text).split()))
    shown = text if len(text) <= most else f"{text[: most // 2]}\u2026{text[-(most // 2 - 1) :]}"
    return shown.replace("$", r"\$")


def as_percent(axis: "Axis") -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def as_factors(axis: "Axis") -> None:
    """Label an axis of logarithms, whose limits are set, with round factors."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    low, high = np.exp(axis.get_view_interval())
    decades = np.log10(high / low)
    in_a_decade = next(factors for most, factors in _FACTORS_BY_DECADES if decades <= most)
    locator = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]) if decades < 0.6 else LogLocator(subs=in_a_decade)
    factors = [factor for factor in locator.tick_values(low, high) if low <= factor <= high]
    axis.set_ticks(np.log(factors), [f"\u00d7{factor:g}" for factor in factors])


def as_dates(axis: "Axis", dates: np.ndarray) -> None:
    """From the first of these to the last."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

    # A margin around a date such as 9999-12-31, which stands for "never", would leave the calendar.
    start, end = date2num(dates[[0, -1]].clip(np.datetime64("0002"), np.datetime64("9998")))
    (axis.axes.set_xlim if axis is axis.axes.xaxis else axis.axes.set_ylim)(start, end)
    axis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
    axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))


def draw_calibration(ax: "Axes", points: Floats, *, are_shares: bool = True) -> None:
    """Each of the ``points`` is a mean prediction, what was observed, and the ends of its interval."""
    predicted, observed, low, high = points.T
    most = 1.1 * float(np.max(points, where=np.isfinite(points), initial=0.0)) or 1.0
    most = min(most, 1.0) if are_shares else most
    ax.plot([0, most], [0, most], color=MUTED, linewidth=0.8, linestyle="--")
    reach = np.abs([observed - low, np.minimum(high, most) - observed])
    ax.errorbar(predicted, observed, reach, fmt="o", color=INK, elinewidth=0.9, clip_on=False)
    ax.set(xlim=(0, most), ylim=(0, most))
    if are_shares:
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)


def checked(estimator: object) -> FormulaEstimator:
    if not isinstance(estimator, FormulaEstimator):
        raise TypeError(
            "This needs an AdaptiveClassifier, a ScorecardClassifier, an AdaptiveRegressor or an AdaptiveSurvival; got "
            f"{type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    return estimator


def checked_classifier(estimator: object) -> FormulaClassifier:
    if not isinstance(estimator, FormulaClassifier):
        raise TypeError(f"This needs an AdaptiveClassifier or a ScorecardClassifier; got {type(estimator).__name__}.")
    check_is_fitted(estimator)
    return estimator


def measured_on(model: FormulaEstimator, X: Table | None, y: ArrayLike | None, **of_rows: Any) -> Any:
    """What ``evaluate`` gives on the test rows, if there are any. Those ``of_rows`` that are given go to it."""
    if X is None:
        return None
    if y is None:
        raise ValueError("Test rows need labels: pass y as well as X.")
    return model.evaluate(X, y, **{name: given for name, given in of_rows.items() if given is not None})


class Display(ABC):
    """Holds the numbers of one picture. After `plot` it has ``ax_`` and ``figure_``."""

    @property
    def size(self) -> tuple[float, float]:
        """The figure's natural size, in inches."""
        return 4.8, 3.4

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=self.size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self._draw(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    @abstractmethod
    def _draw(self, ax: "Axes") -> None: ...
