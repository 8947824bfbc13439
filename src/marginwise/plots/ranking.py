"""Pictures of how well the probabilities rank the rows, and of what acting on them is worth."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from marginwise.metrics.curves import THRESHOLDS, Curves
from marginwise.plots.base import ACCENT, INK, MUTED, as_percent, literal
from marginwise.plots.quality import PerformanceDisplay
from marginwise.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 10
_Corner = Literal["lower left", "lower right", "best"]


class _CurvesDisplay(PerformanceDisplay):
    @property
    def _curves(self) -> tuple[Curves, ...]:
        """Of many classes, the most common."""
        curves = sorted(self.performance.curves, key=lambda own: self.order.index(own.place))
        if not curves:
            raise ValueError(
                "This plot needs rows of two classes. For a model file of format 1, which stores no curves, pass test "
                "rows or fit it again."
            )
        least_share = sorted(own.share for own in curves)[-_MOST_CLASSES:][0]
        return tuple(own for own in curves if own.share >= least_share)[:_MOST_CLASSES]

    @property
    def _event(self) -> str:
        return literal(self.classes[self._curves[0].place], 20) if len(self.classes) == 2 else "the class"

    def _lines(self, ax: "Axes", points: list[tuple[Floats, Floats]], corner: _Corner, style: str = "-") -> None:
        if len(self.classes) == 2:
            ax.plot(*points[0], style, color=INK, clip_on=False)
        else:
            lines = [
                ax.plot(x, y, style, color=f"C{own.place % 10}", clip_on=False)[0]
                for own, (x, y) in zip(self._curves, points, strict=True)
            ]
            names = [literal(self.classes[own.place], 20) for own in self._curves]
            ax.legend(lines, names, fontsize=8, frameon=False, loc=corner)
        ax.set(xlim=(0, 1), ylim=(0, 1))
        as_percent(ax.xaxis)
        as_percent(ax.yaxis)

    def _mark_rule(self, ax: "Axes", x: float, y: float, corner: _Corner) -> None:
        if len(self.classes) == 2 and not np.isnan(x + y):
            ax.plot(x, y, "o", color=ACCENT, clip_on=False, label="this model's threshold")
            ax.legend(fontsize=8, frameon=False, loc=corner)

    def _value(self, measure: str) -> float:
        return float(self.performance.estimates()[measure])


class RocDisplay(_CurvesDisplay):
    """The ROC curve of the positive class, or of each class against the others.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        self._lines(ax, [(own.roc[:, 0], own.roc[:, 1]) for own in self._curves], "lower right")
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
        self._mark_rule(ax, 1 - self._value("specificity"), self._value("sensitivity"), "lower right")
        ax.set(xlabel="false positive rate (1 - specificity)", ylabel=f"sensitivity for {self._event}")


class PrecisionRecallDisplay(_CurvesDisplay):
    """Precision against recall, for the positive class or for each class against the others.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        points = []
        for own in self._curves:
            is_flagged = own.flagged > 0
            recall = own.roc[is_flagged, 1]
            precision = np.minimum(own.share * recall / own.flagged[is_flagged], 1.0)
            # A straight line between two points would promise more than any threshold gives.
            points.append((np.r_[0.0, recall].repeat(2)[1:-1], precision.repeat(2)))
        self._lines(ax, points, "lower left")
        if len(self.classes) == 2:
            ax.axhline(self._curves[0].share, color=MUTED, linewidth=0.8, linestyle="--")
        self._mark_rule(ax, self._value("sensitivity"), self._value("ppv"), "best")
        ax.set(xlabel=f"recall of {self._event}", ylabel="precision")


class GainsDisplay(_CurvesDisplay):
    """Cumulative gains: the fraction of a class in the top decile of predicted probability, in the top two, and so on.

    Parameters
    ----------
    performance : Performance
    classes : sequence
    """

    def _draw(self, ax: "Axes") -> None:
        tenths = np.arange(11) / 10
        self._lines(ax, [(tenths, np.r_[0.0, own.gains()]) for own in self._curves], "lower right", ".-")
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
        if len(self.classes) == 2:
            for tenth, gain in zip(tenths[1:6], self._curves[0].gains(), strict=False):
                ax.annotate(f"{gain:.0%}", (tenth, gain), (3, -11), textcoords="offset points", fontsize=8)
        ax.set(xlabel="share of rows, highest probability first", ylabel=f"share of {self._event} captured")


class DecisionCurveDisplay(_CurvesDisplay):
    """Decision curve analysis: the net benefit at each threshold, beside treating all and treating none.

    At a threshold t it is ``(TP - FP * t / (1 - t)) / n``.

    Parameters
    ----------
    performance : Performance
    classes : sequence of two
    """

    def _draw(self, ax: "Axes") -> None:
        if len(self.classes) != 2:
            raise ValueError(f"A decision curve needs two classes, and this model has {len(self.classes)}.")
        (curves,) = self._curves
        share = curves.share
        ax.plot(THRESHOLDS, curves.net_benefit, color=INK, label="this model")
        ax.plot(THRESHOLDS, share - (1 - share) * THRESHOLDS / (1 - THRESHOLDS), "--", color=MUTED, label="treat all")
        ax.axhline(0, color="black", linewidth=0.8, label="treat none")
        ax.set(xlim=(0, 1), ylim=(-0.15 * share, 1.05 * share), ylabel="net benefit")
        ax.set_xlabel(f"threshold probability of {self._event}")
        as_percent(ax.xaxis)
        ax.legend(fontsize=8, frameon=False)
