"""Pictures of how the formula was chosen."""

from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import pandas as pd

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula.spreads import shape_correlations
from marginwise.plots.base import INK, MUTED, PALE, Display, as_percent, checked, literal
from marginwise.support.checks import require_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 25
_MOST_PATHS = 8
_SHARE_OF_LOSS = "held-out loss / loss of the null model"
_SURVIVAL_LOSS = "held-out loss per row"

Against: TypeAlias = Literal["terms", "columns", "size"]
#: For each, the frontier's column and the caption of its axis.
_MEASURES_OF_LENGTH = {
    "terms": ("n_terms", "terms"),
    "columns": ("n_features", "columns"),
    "size": ("size", "size (terms, with products counted twice)"),
}


class CoefficientPathDisplay(Display):
    """The regularization path of the largest coefficients, with the selected alpha.

    Parameters
    ----------
    path : DataFrame
        A row for each alpha, and a column for each term.
    alpha : float
    """

    def __init__(self, path: pd.DataFrame, alpha: float) -> None:
        self.path = path
        self.alpha = alpha

    @classmethod
    def from_estimator(cls, estimator: FormulaEstimator, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``coef_path_``."""
        return cls(checked(estimator).coef_path_, estimator.alpha_).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 4.8, 4.2

    def _draw(self, ax: "Axes") -> None:
        from matplotlib.ticker import LogLocator

        path = self.path.iloc[:, :_MOST_PATHS]
        lines = [ax.plot(path.index, path.iloc[:, at].to_numpy())[0] for at in range(path.shape[1])]
        chosen = ax.axvline(min(self.alpha, path.index.max()), color="black", linestyle="--", linewidth=1)
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.set(xscale="log", xlim=(path.index.max(), path.index.min()))
        ax.xaxis.set_major_locator(LogLocator(subs=(1.0, 3.0)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
        ax.set(xlabel="penalty (alpha), decreasing", ylabel="coefficient per standard deviation")
        names = [*(literal(term, 30) for term in path.columns), "chosen penalty"]
        ax.legend(
            [*lines, chosen], names, fontsize=7, frameon=False, loc="upper center", bbox_to_anchor=(0.45, -0.2), ncols=2
        )


class FrontierDisplay(Display):
    """Held-out loss against the number of terms, the number of columns, or the size.

    Parameters
    ----------
    frontier : DataFrame
        The estimator's ``frontier_``.
    against : {"terms", "columns", "size"}, default="terms"
        The horizontal axis. Among formulas that tie on it, the selected one is drawn, or else the one with the most
        terms.
    """

    def __init__(self, frontier: pd.DataFrame, against: Against = "terms") -> None:
        require_choice("against", against, tuple(_MEASURES_OF_LENGTH))
        if against == "size" and "size" not in frontier:
            raise ValueError("This model was saved in format 2, whose frontier has no sizes. Fit it again to get them.")
        self.frontier = frontier
        self.against = against

    @classmethod
    def from_estimator(
        cls, estimator: FormulaEstimator, against: Against = "terms", *, ax: "Axes | None" = None
    ) -> Self:
        """Draw the estimator's ``frontier_``."""
        frontier = checked(estimator).frontier_
        if frontier is None:
            raise ValueError("This model was saved in format 1, which has no frontier. Fit it again to get one.")
        return cls(frontier, against).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        size, length = _MEASURES_OF_LENGTH[self.against]
        frontier = self.frontier.sort_values([size, "chosen", "n_terms"]).drop_duplicates(size, keep="last")
        sizes = frontier[size]
        measure, caption = "loss", _SHARE_OF_LOSS if "rmse" in frontier else _SURVIVAL_LOSS
        if "log_loss" in frontier:
            measure, caption = "log_loss", "held-out log loss"
        losses = frontier[measure]
        spread = frontier["standard_error"]
        ax.plot(sizes, losses, marker=".", color=INK)
        ax.fill_between(sizes, losses - spread, losses + spread, color=INK, alpha=0.12, linewidth=0)
        is_chosen = frontier["chosen"]
        ax.plot(sizes[is_chosen], losses[is_chosen], "o", color="black", fillstyle="none", ms=10, label="chosen")
        ax.set(xlabel=length, ylabel=caption)
        ax.locator_params(axis="x", integer=True)
        ax.legend(fontsize=8, frameon=False)


class ErrorCurveDisplay(Display):
    """Held-out error against the number of input columns, for each family of candidates.

    The lowest point is optimistic, since it was picked for being lowest.

    Parameters
    ----------
    results : DataFrame
        The estimator's ``cv_results_``.
    """

    def __init__(self, results: pd.DataFrame) -> None:
        self.results = results

    @classmethod
    def from_estimator(cls, estimator: FormulaEstimator, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``cv_results_``."""
        return cls(checked(estimator).cv_results_).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        measure, caption = "held_out_loss", _SHARE_OF_LOSS if "held_out_rmse" in self.results else _SURVIVAL_LOSS
        if "held_out_error" in self.results:
            measure, caption = "held_out_error", "held-out error"
        keys = self.results.filter(["dictionary", "multiclass", "route", "link"])
        varied = [key for key in keys if keys[key].nunique() > 1]
        for names, family in self.results.groupby(varied or ["dictionary"], sort=False):
            best = family.loc[family.groupby("n_features")["criterion"].idxmin()]
            sizes = best["n_features"]
            errors = best[measure]
            spread = best["standard_error"]
            (line,) = ax.plot(sizes, errors, marker=".", label=", ".join(map(str, names)))
            ax.fill_between(sizes, errors - spread, errors + spread, color=line.get_color(), alpha=0.12, linewidth=0)
        chosen = self.results[self.results["chosen"]]
        ax.plot(chosen["n_features"], chosen[measure], "o", color="black", fillstyle="none", ms=10, label="chosen")
        ax.set(xlabel="number of input columns", ylabel=caption)
        ax.locator_params(axis="x", integer=True)
        if caption != _SURVIVAL_LOSS:
            as_percent(ax.yaxis)
        ax.legend(fontsize=8, frameon=False)


class StabilityDisplay(Display):
    """For the most important columns, the share of the folds that also selected them, and how alike the effects are.

    Parameters
    ----------
    shares : Series
        By column, the most important first.
    correlations : Series, optional
        By column, the mean correlation between its effect in a fold and in the final formula.
    """

    def __init__(self, shares: pd.Series, correlations: pd.Series | None = None) -> None:
        self.shares = shares
        self.correlations = correlations

    @classmethod
    def of(cls, estimator: FormulaEstimator) -> Self:
        """The display of the estimator's ``stability_`` and of its folds' effects, not yet drawn."""
        model = checked(estimator)
        return cls(model.stability_, shape_correlations(model.formula_, model.spreads_))

    @classmethod
    def from_estimator(cls, estimator: FormulaEstimator, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``stability_``, and the stability of each effect's shape."""
        return cls.of(estimator).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 4.8, 1.2 + 0.19 * max(min(self.shares.size, _MOST_BARS), 3)

    def _draw(self, ax: "Axes") -> None:
        shares = self.shares.iloc[:_MOST_BARS].iloc[::-1]
        places = range(shares.size)
        ax.barh(places, shares, color=PALE, height=0.65, label="share of folds that selected it")
        if self.correlations is not None and self.correlations.size:
            shapes = self.correlations.reindex(shares.index).clip(lower=0)
            ax.plot(shapes, places, "o", color=INK, ms=5, clip_on=False, label="correlation of its shape")
        ax.set_yticks(places, [literal(name, 26) for name in shares.index], fontsize=8)
        ax.set(xlim=(0, 1), ylim=(-0.6, max(shares.size, 1) - 0.4))
        ax.legend(fontsize=7, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1.0, 1.0), borderaxespad=0)
        as_percent(ax.xaxis)
