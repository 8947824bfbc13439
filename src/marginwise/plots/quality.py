"""Pictures of how a model does on rows that it was not fitted on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.metrics.performance import Performance
from marginwise.plots.base import ACCENT, INK, MUTED, Display, as_percent, checked_classifier, literal, measured_on
from marginwise.support.arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PerformanceDisplay(Display):
    def __init__(self, performance: Performance, classes: Iterable[object]) -> None:
        self.performance = performance
        self.classes = list(classes)

    @classmethod
    def from_estimator(
        cls,
        estimator: FormulaClassifier,
        X: Table | None = None,
        y: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw for test rows, or with none for the rows that were held out during ``fit``."""
        model = checked_classifier(estimator)
        performance = measured_on(model, X, y) or model.performance_
        return cls(performance, model.classes_).plot(ax)


class ConfusionDisplay(PerformanceDisplay):
    """True classes against decisions, with a column for the undecided.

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
        counts = self.performance.confusion
        names = [literal(name, 18) for name in self.classes]
        counts = counts if counts[-1].any() else counts[:-1]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        if len(names) <= 25:
            for (row, column), count in np.ndenumerate(counts):
                shade = "white" if shares[row, column] > 0.55 else "black"
                text = f"{count:,.0f}" if count >= 100 or count.is_integer() else f"{count:.3g}"
                ax.text(column, row, text, ha="center", va="center", color=shade, fontsize=10 if len(names) < 6 else 7)
        ax.set_xticks(range(len(names) + 1), [*names, "undecided"], fontsize=9)
        if sum(map(len, names)) > 28:  # They would not fit side by side.
            for label in ax.get_xticklabels():
                label.set(rotation=40, horizontalalignment="right")
        ax.set_yticks(range(len(counts)), [*names, "(other)"][: len(counts)], fontsize=9)
        ax.axvline(len(names) - 0.5, color=MUTED, linewidth=0.8)
        ax.set(xlabel="decided", ylabel="true")


class CalibrationDisplay(PerformanceDisplay):
    """Stated probabilities against how often they came true, with 95% intervals.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        points, place = self.performance.calibration, 1
        if len(self.classes) == 2 and self.performance.curves:  # Bands of equal width would hide a rare class.
            points, place = self.performance.curves[0].reliability, self.performance.curves[0].place
        stated, seen, low, high = points.T
        event = literal(self.classes[place], 20) if len(self.classes) == 2 else "the predicted class"
        most = min(1.1 * max(stated.max(), high.max()), 1.0)
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
        ax.errorbar(stated, seen, np.abs([seen - low, high - seen]), fmt="o", color=INK, elinewidth=0.9, clip_on=False)
        ax.set(xlim=(0, most), ylim=(0, most), xlabel=f"stated probability of {event}", ylabel="how often it was so")
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)


class RiskCoverageDisplay(PerformanceDisplay):
    """The error among accepted rows as more are accepted, the surest first, with the model's own point.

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
            ax.plot(*point, "o", color=ACCENT, clip_on=False, label="this model's rule")
            ax.legend(fontsize=8, frameon=False, loc="upper left")
        ax.set(xlim=(0, 1), ylim=(0, None), xlabel="share of rows accepted", ylabel="error among them")
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)
