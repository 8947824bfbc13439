"""What all displays share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.support.arrays import Table
from marginwise.support.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

INK = "#1f5fa8"
ACCENT = "#c2491d"
MUTED = "#6b7280"


def literal(text: object, most: int = 34) -> str:
    """Text that Matplotlib shows as it is: a pair of dollar signs would start a formula."""
    text = printable(" ".join(str(text).split()))
    shown = text if len(text) <= most else f"{text[: most // 2]}\u2026{text[-(most // 2 - 1) :]}"
    return shown.replace("$", r"\$")


def as_percent(axis: "Axis") -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def checked(estimator: object) -> FormulaEstimator:
    if not isinstance(estimator, FormulaEstimator):
        raise TypeError(
            "This needs an AdaptiveClassifier, a ScorecardClassifier or an AdaptiveRegressor; got "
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
    """What ``evaluate`` gives on the test rows, if there are any. ``of_rows`` go to it."""
    if X is None:
        return None
    if y is None:
        raise ValueError("Test rows need their labels: give y as well as X.")
    return model.evaluate(X, y, **of_rows)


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
