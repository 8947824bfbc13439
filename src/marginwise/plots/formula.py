"""Pictures of the formula and of how it was chosen."""

from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.plots.base import ACCENT, INK, MUTED, Display, as_percent, checked, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 25
_MOST_LINES = 6
_MOST_PATHS = 8


class EffectsDisplay(Display):
    """One input's share of the score, over its values, with the other inputs at their typical values.

    Parameters
    ----------
    effects : DataFrame
        A row for each value of the input, and a column for each score.
    span : (low, high), optional
        The range of the shares' axis, to put several pictures on one scale.
    """

    def __init__(self, effects: pd.DataFrame, span: tuple[float, float] | None = None) -> None:
        self.effects = effects
        self.span = span

    @classmethod
    def from_estimator(cls, estimator: FormulaClassifier, column: str, *, ax: "Axes | None" = None) -> Self:
        """Draw the effect of one of the ``selected_features_``."""
        return cls(checked(estimator).effects(column)).plot(ax)

    @property
    def _is_categorical(self) -> bool:
        return self.effects.index.dtype.kind not in "fM"

    @property
    def size(self) -> tuple[float, float]:
        n_bars = min(len(self.effects), _MOST_BARS) if self._is_categorical else 0
        return 3.6, max(2.5, 0.9 + 0.2 * n_bars)

    def _draw(self, ax: "Axes") -> None:
        effects = self.effects
        if self._is_categorical:
            effects = effects.iloc[np.argsort(-effects.abs().max(axis=1).to_numpy(), kind="stable")[:_MOST_BARS]]
        sizes = effects.abs().max()
        n_lines = np.clip((sizes > 0).sum(), 1, _MOST_LINES)
        effects = effects.loc[:, sizes.rank(method="first", ascending=False) <= n_lines]
        has_one_score = self.effects.shape[1] == 1
        # A score keeps its look from one input's picture to the next.
        colors = {score: INK if has_one_score else f"C{at % 10}" for at, score in enumerate(self.effects)}
        dashes = {score: ("-", "--", ":", "-.")[at // 10 % 4] for at, score in enumerate(self.effects)}
        caption = f"log-odds of {literal(effects.columns[0], 26)}" if has_one_score else "share of the score"
        if list(self.effects) == ["points"]:
            caption = "points"
        if self._is_categorical:
            effects = effects.sort_values(effects.columns[0])
            marks = [
                ax.plot(effects[score].to_numpy(), range(len(effects)), "o", color=colors[score])[0]
                for score in effects
            ]
            ax.set_yticks(range(len(effects)), [literal(level, 22) for level in effects.index], fontsize=8)
            ax.set_ylim(-0.6, len(effects) - 0.4)
            ax.axvline(0, color=MUTED, linewidth=0.6)
            ax.grid(axis="y", alpha=0.3)
            ax.set_xlabel(caption, fontsize=8)
        else:
            marks = [
                ax.plot(effects.index.to_numpy(), effects[score].to_numpy(), dashes[score], color=colors[score])[0]
                for score in effects
            ]
            ax.axhline(0, color=MUTED, linewidth=0.6)
            ax.set_ylabel(caption, fontsize=8)
            if effects.index.dtype.kind == "M":
                from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

                # A margin around a date such as 9999-12-31, which stands for "never", would leave the calendar.
                ax.set_xlim(effects.index.to_numpy()[[0, -1]].clip(np.datetime64("0002"), np.datetime64("9998")))
                ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
                ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
            else:
                ax.locator_params(axis="x", nbins=5)
        if self.span:
            low, high = self.span
            (ax.set_xlim if self._is_categorical else ax.set_ylim)(low - (high - low) / 20, high + (high - low) / 20)
        ax.set_title(literal(effects.index.name, 30), loc="left", fontsize=10, fontweight="bold")
        if not has_one_score:
            ax.legend(marks, [literal(score, 30) for score in effects], fontsize=7, framealpha=0.6)


class CoefficientPathDisplay(Display):
    """The strongest terms' coefficients as the penalty falls, with the chosen point.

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
    def from_estimator(cls, estimator: FormulaClassifier, *, ax: "Axes | None" = None) -> Self:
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
        ax.set(xlabel="penalty (alpha), falling", ylabel="coefficient per standard deviation")
        names = [*(literal(term, 30) for term in path.columns), "chosen penalty"]
        ax.legend(
            [*lines, chosen], names, fontsize=7, frameon=False, loc="upper center", bbox_to_anchor=(0.45, -0.2), ncols=2
        )


class FrontierDisplay(Display):
    """Held-out log loss against the number of terms, with a point at every size.

    Parameters
    ----------
    frontier : DataFrame
        The estimator's ``frontier_``.
    """

    def __init__(self, frontier: pd.DataFrame) -> None:
        self.frontier = frontier

    @classmethod
    def from_estimator(cls, estimator: FormulaClassifier, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``frontier_``."""
        frontier = checked(estimator).frontier_
        if frontier is None:
            raise ValueError("This model was saved in format 1, which has no frontier. Fit it again to get one.")
        return cls(frontier).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        sizes = self.frontier["n_terms"]
        losses = self.frontier["log_loss"]
        spread = self.frontier["standard_error"]
        ax.plot(sizes, losses, marker=".", color=INK)
        ax.fill_between(sizes, losses - spread, losses + spread, color=INK, alpha=0.12, linewidth=0)
        is_chosen = self.frontier["chosen"]
        ax.plot(sizes[is_chosen], losses[is_chosen], "o", color="black", fillstyle="none", ms=10, label="chosen")
        ax.set(xlabel="terms", ylabel="held-out log loss")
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
    def from_estimator(cls, estimator: FormulaClassifier, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``cv_results_``."""
        return cls(checked(estimator).cv_results_).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        varied = [key for key in ("dictionary", "multiclass", "route") if self.results[key].nunique() > 1]
        for names, family in self.results.groupby(varied or ["dictionary"], sort=False):
            best = family.loc[family.groupby("n_features")["criterion"].idxmin()]
            sizes = best["n_features"]
            errors = best["held_out_error"]
            spread = best["standard_error"]
            (line,) = ax.plot(sizes, errors, marker=".", label=", ".join(map(str, names)))
            ax.fill_between(sizes, errors - spread, errors + spread, color=line.get_color(), alpha=0.12, linewidth=0)
        chosen = self.results[self.results["chosen"]]
        ax.plot(
            chosen["n_features"], chosen["held_out_error"], "o", color="black", fillstyle="none", ms=10, label="chosen"
        )
        ax.set(xlabel="input columns read", ylabel="held-out error", ylim=(0, None))
        ax.locator_params(axis="x", integer=True)
        as_percent(ax.yaxis)
        ax.legend(fontsize=8, frameon=False)


class StabilityDisplay(Display):
    """For the most important columns, the share of the folds that also chose them.

    Parameters
    ----------
    shares : Series
        By column, the most important first.
    """

    def __init__(self, shares: pd.Series) -> None:
        self.shares = shares

    @classmethod
    def from_estimator(cls, estimator: FormulaClassifier, *, ax: "Axes | None" = None) -> Self:
        """Draw the estimator's ``stability_``."""
        return cls(checked(estimator).stability_).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        return 4.8, 1.0 + 0.19 * max(min(self.shares.size, _MOST_BARS), 3)

    def _draw(self, ax: "Axes") -> None:
        shares = self.shares.iloc[:_MOST_BARS].iloc[::-1]
        ax.barh(range(shares.size), shares, color=np.where(shares >= 0.5, INK, ACCENT), height=0.65)
        ax.set_yticks(range(shares.size), [literal(name, 26) for name in shares.index], fontsize=8)
        ax.set(xlim=(0, 1), ylim=(-0.6, max(shares.size, 1) - 0.4), xlabel="share of folds that chose it")
        as_percent(ax.xaxis)
