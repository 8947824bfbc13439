"""Pictures of how a model does on rows that it was not fitted on."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.metrics.performance import Performance
from marginwise.plots.base import (
    ACCENT,
    INK,
    MUTED,
    Display,
    as_percent,
    checked_classifier,
    draw_calibration,
    literal,
    measured_on,
)
from marginwise.support.arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PerformanceDisplay(Display):
    def __init__(self, performance: Performance, classes: Iterable[object], order: Sequence[int] | None = None) -> None:
        """``order`` has the classes' places as they are to be shown."""
        self.performance = performance
        self.classes = list(classes)
        self.order = list(order or range(len(self.classes)))

    @classmethod
    def from_estimator(
        cls,
        estimator: FormulaClassifier,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw for these test rows, or by default for the rows that were held out during ``fit``."""
        model = checked_classifier(estimator)
        performance = measured_on(model, X, y) or model.performance_
        return cls(performance, model.classes_, model.formula_.class_order).plot(ax)


class ConfusionDisplay(PerformanceDisplay):
    """The confusion matrix, with a column for undecided rows if there are any.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    @property
    def size(self) -> tuple[float, float]:
        side = min(2.2 + 0.32 * len(self.classes), 9.0)
        return max(4.8, side + 0.6), side

    def _draw(self, ax: "Axes") -> None:
        places = [*self.order, len(self.order)]
        counts = self.performance.confusion[np.ix_(places, places)]
        names = [literal(self.classes[place], 18) for place in self.order]
        counts = counts if counts[-1].any() else counts[:-1]
        counts = counts if counts[:, -1].any() else counts[:, :-1]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        if len(names) <= 25:
            for (row, column), count in np.ndenumerate(counts):
                shade = "white" if shares[row, column] > 0.55 else "black"
                text = f"{count:,.0f}" if count >= 100 or count.is_integer() else f"{count:.3g}"
                ax.text(column, row, text, ha="center", va="center", color=shade, fontsize=10 if len(names) < 6 else 7)
        ax.set_xticks(range(counts.shape[1]), [*names, "undecided"][: counts.shape[1]], fontsize=9)
        if sum(map(len, names)) > 28:  # They would not fit side by side.
            for label in ax.get_xticklabels():
                label.set(rotation=40, horizontalalignment="right")
        ax.set_yticks(range(len(counts)), [*names, "(other)"][: len(counts)], fontsize=9)
        if counts.shape[1] > len(names):
            ax.axvline(len(names) - 0.5, color=MUTED, linewidth=0.8)
        ax.set(xlabel="predicted class", ylabel="true class")


class CalibrationDisplay(PerformanceDisplay):
    """Predicted probabilities against observed proportions, with 95% intervals.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        points, place = self.performance.calibration, 1
        if len(self.classes) == 2 and self.performance.curves:  # Bands of equal width would hide a rare class.
            points, place = self.performance.curves[0].reliability, self.performance.curves[0].place
        event = literal(self.classes[place], 20) if len(self.classes) == 2 else "the predicted class"
        draw_calibration(ax, points)
        ax.set(xlabel=f"predicted probability of {event}", ylabel="observed proportion")


class RiskCoverageDisplay(PerformanceDisplay):
    """The error among accepted rows against coverage, with the model's operating point.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        performance = self.performance
        ax.plot(*performance.risk_coverage.T, color=INK, marker="." if len(performance.risk_coverage) < 15 else "")
        if performance.reject_rate.value < 1:
            point = 1 - performance.reject_rate.value, performance.accepted_error.value
            ax.plot(*point, "o", color=ACCENT, clip_on=False, label="this model's threshold")
            ax.legend(fontsize=8, frameon=False, loc="upper left")
        ax.set(xlim=(0, 1), ylim=(0, None), xlabel="coverage (share of rows decided)", ylabel="error among the decided")
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)
