"""The picture of one input's effect, over the distribution of its data."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula import Formula, Hazards, Log, NumericLink, Ordinal
from marginwise.formula.drift import Histogram
from marginwise.formula.effects import RARE_LEVEL, combination_effects, shown_effects, value_index, values_of
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.formula.spreads import Spread, is_indicator
from marginwise.formula.sum_text import factor_title
from marginwise.plots.base import ACCENT, INK, MUTED, Display, as_dates, as_factors, checked, literal
from marginwise.support.arrays import Floats
from marginwise.tables.columns import SECONDS_PER_DAY
from marginwise.tables.value_text import value_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_LEVELS = 25
_MOST_LINES = 6
#: The distribution takes up to this share of the picture.
_DATA_HEIGHT = 0.25
_DATA_COLOR = "#d9dde3"
#: A band's edges bend where two fits cross, so they are also taken at this many even values.
_BAND_POINTS = 30
#: A step at either end of the picture is drawn on by this share of its width.
_OVERHANG = 0.06


class Band(NamedTuple):
    """The least and the greatest effect among the resampled fits, in the form of the effects."""

    low: pd.DataFrame
    high: pd.DataFrame


def effect_caption(formula: Formula) -> str | None:
    """What an effect is, if there is one score."""
    link = formula.link
    if formula.is_card:
        return "points"
    if isinstance(link, Hazards) or formula.exposure:
        return factor_title(formula)
    if isinstance(link, NumericLink):
        return f"{'factor' if isinstance(link, Log) else 'effect'} on {link.target}"
    if isinstance(link, Ordinal):
        return "odds ratio of a higher class"
    return None if formula.intercepts.size > 1 else f"log-odds of {formula.score_names[0]}"


def has_factors(formula: Formula) -> bool:
    """Whether effects are drawn as the factors that multiply a prediction, a hazard or the odds of a higher class."""
    return factor_title(formula) is not None and not formula.is_card


def strongest_levels(effects: pd.DataFrame) -> pd.DataFrame:
    """Of a category with many levels, those with the largest effects, in their own order."""
    return effects.iloc[np.sort(np.argsort(-effects.abs().max(axis=1).to_numpy(), kind="stable")[:_MOST_LEVELS])]


def _encoded(index: pd.Index) -> Floats:
    """The values of a number or a date."""
    if index.dtype.kind == "M":
        return np.asarray(index.to_numpy().astype("datetime64[s]").astype(np.int64) / SECONDS_PER_DAY)
    return index.to_numpy(dtype=np.float64)


def _band(formula: Formula, at: int, spread: Spread, shown: pd.Index) -> Band:
    """Over the range of the ``shown`` values."""
    column, values, deviations = formula.inputs[at], spread.values, spread.deviations
    if column.kind != "category":
        start, end = _encoded(shown)[[0, -1]]
        kept = values[(start < values) & (values < end)]
        values = np.unique(np.r_[np.linspace(start, end, _BAND_POINTS), _encoded(shown), kept])
        deviations = spread.at(values, column)
    effects, index = shown_effects(formula, at, values), value_index(column, values)
    low = pd.DataFrame(effects + deviations.min(axis=0).T, index, formula.score_names)
    high = pd.DataFrame(effects + deviations.max(axis=0).T, index, formula.score_names)
    return Band(low, high)


def with_overhang(formula: Formula, at: int, values: Floats) -> Floats:
    """A number's rising values, with another beyond each end at which there is a step."""
    if formula.inputs[at].kind != "number":
        return values
    width = values[-1] - values[0]
    steps = np.array([knot for factor in formula.factors_of(at) if factor.is_condition for knot in factor.knots])
    if (steps < values[0] + _OVERHANG * width).any():
        values = np.append(values[0] - _OVERHANG * width, values)
    if (steps > values[-1] - _OVERHANG * width).any():
        values = np.append(values, values[-1] + _OVERHANG * width)
    return values


def _distribution(formula: Formula, at: int, histogram: Histogram) -> pd.Series:
    column, profile = formula.inputs[at], formula.profiles[at]
    if column.kind == "category":
        return pd.Series(histogram.shares, [*column.levels, RARE_LEVEL, MISSING_LEVEL])
    # The outer bands are open. They are drawn out to where nearly all rows lie, and no narrower than the others.
    cuts = histogram.cuts
    narrowest = np.diff(cuts).min() if cuts.size > 1 else (profile.high - profile.low) / 2
    start = min(profile.low, cuts[0] - narrowest) if cuts.size else profile.low
    end = max(profile.high, cuts[-1] + narrowest) if cuts.size else profile.high
    edges = np.r_[start, cuts, end]
    densities = histogram.shares[:-1] / np.maximum(np.diff(edges), 1e-300)
    return pd.Series(np.append(densities, 0.0), value_index(column, edges))


class EffectsDisplay(Display):
    """The average effect of one input, or the effect of a ratio, a sum or a difference, over its values.

    Parameters
    ----------
    effects : DataFrame
        A row for each value of the input, and a column for each score.
    span : (low, high), optional
        The range of the effect axis, to put several plots on one scale.
    band : (low, high), optional
        Two more such frames, with the least and the greatest effect among the resampled fits.
    distribution : Series, optional
        The training rows' share at each level, or their density from each value up to the next.
    at_gap : float, optional
        The effect of a missing value, for a numeric or date column in a model with one score.
    caption : str, optional
        The label of the effect axis.
    as_factors : bool, default=False
        Whether the effects are logarithms, to be labelled as the factors that they stand for.
    is_ordered : bool, default=False
        Whether levels are drawn in the order of the rows, and not by their effect.
    """

    def __init__(
        self,
        effects: pd.DataFrame,
        span: tuple[float, float] | None = None,
        band: tuple[pd.DataFrame, pd.DataFrame] | None = None,
        distribution: pd.Series | None = None,
        at_gap: float | None = None,
        caption: str | None = None,
        as_factors: bool = False,
        is_ordered: bool = False,
    ) -> None:
        self.effects = effects
        self.span = span
        self.band = band
        self.distribution = distribution
        self.at_gap = at_gap
        self.caption = caption
        self.as_factors = as_factors
        self.is_ordered = is_ordered

    @classmethod
    def of(cls, estimator: FormulaEstimator, column: str) -> Self:
        """The display of one of the ``selected_features_``, or of a combination such as "a / b", not yet drawn."""
        model = checked(estimator)
        effects, formula = model.effects(column), model.formula_
        display = cls(effects, caption=effect_caption(formula), as_factors=has_factors(formula))
        if column not in formula.input_names:
            combination = next(own for own in formula.combinations if own.name == column)
            if combination.has_gaps and display._has_one_score:
                display.at_gap = combination_effects(formula, combination, np.array([np.nan])).item()
            return display
        at = formula.input_names.index(column)
        if is_indicator(formula, at):
            display._show_as_levels(formula, at, model.spreads_.get(column))
            return display
        values = with_overhang(formula, at, values_of(formula, at))
        index = value_index(formula.inputs[at], values)
        display.effects = pd.DataFrame(shown_effects(formula, at, values), index, formula.score_names)
        display.is_ordered = list(formula.inputs[at].levels) != sorted(formula.inputs[at].levels)
        if column in model.spreads_:
            display.band = _band(formula, at, model.spreads_[column], display.effects.index)
        if model.baseline_ is not None:
            display.distribution = _distribution(formula, at, model.baseline_.inputs[at])
        if formula.inputs[at].has_gaps and display._has_one_score and not display._is_categorical:
            display.at_gap = shown_effects(formula, at, np.array([np.nan])).item()
        return display

    def _show_as_levels(self, formula: Formula, at: int, spread: Spread | None) -> None:
        column, marginal = formula.inputs[at], formula.profiles[at].marginal
        assert marginal is not None
        values = np.array(marginal.values)
        labels = [MISSING_LEVEL if np.isnan(value) else value_text(value, column) for value in values]
        index = pd.Index(labels, name=column.name)
        self.effects = pd.DataFrame(shown_effects(formula, at, values), index, formula.score_names)
        self.distribution, self.is_ordered = pd.Series(marginal.shares, index), True
        if spread is not None:
            deviations = spread.at(values, column)
            self.band = Band(self.effects + deviations.min(axis=0).T, self.effects + deviations.max(axis=0).T)

    def shares(self) -> Floats:
        """All the values that it draws on the effect axis."""
        tables = [self.effects, *(self.band or ())]
        return np.concatenate([[0.0, self.at_gap or 0.0], *(table.to_numpy().ravel() for table in tables)])

    @classmethod
    def from_estimator(cls, estimator: FormulaEstimator, column: str, *, ax: "Axes | None" = None) -> Self:
        """Draw the effect of one of the ``selected_features_``, or of a combination such as "a / b"."""
        return cls.of(estimator, column).plot(ax)

    @property
    def _is_categorical(self) -> bool:
        return self.effects.index.dtype.kind not in "fM"

    @property
    def _has_one_score(self) -> bool:
        return self.effects.shape[1] == 1

    @property
    def size(self) -> tuple[float, float]:
        n_levels = min(len(self.effects), _MOST_LEVELS) if self._is_categorical else 0
        return 3.6, max(2.5, 0.9 + 0.2 * n_levels)

    def _color(self, score: object) -> str:
        """A score keeps its look from one input's picture to the next."""
        return INK if self._has_one_score else f"C{list(self.effects).index(score) % 10}"

    def _draw(self, ax: "Axes") -> None:
        effects = self.effects
        if self._is_categorical:
            effects = strongest_levels(effects)
        sizes = effects.abs().max()
        n_lines = np.clip((sizes > 0).sum(), 1, _MOST_LINES)
        effects = effects.loc[:, sizes.rank(method="first", ascending=False) <= n_lines]
        caption = f"log-odds of {literal(effects.columns[0], 26)}" if self._has_one_score else "effect on the score"
        if self.caption is not None:
            caption = literal(self.caption, 38)
        if self._is_categorical:
            marks = self._draw_levels(ax, effects[::-1] if self.is_ordered else effects.sort_values(effects.columns[0]))
            ax.set_xlabel(caption, fontsize=8)
        else:
            marks = self._draw_lines(ax, effects)
            ax.set_ylabel(caption, fontsize=8)
        if self.span:
            low, high = self.span
            (ax.set_xlim if self._is_categorical else ax.set_ylim)(low - (high - low) / 20, high + (high - low) / 20)
        if self.as_factors:
            as_factors(ax.xaxis if self._is_categorical else ax.yaxis)
        ax.set_title(literal(effects.index.name, 30), loc="left", fontsize=10, fontweight="bold")
        if not self._has_one_score:
            ax.legend(marks, [literal(score, 30) for score in effects], fontsize=7, framealpha=0.6)

    def _draw_levels(self, ax: "Axes", effects: pd.DataFrame) -> list["Line2D"]:
        places = np.arange(len(effects))

        def at_levels(values: pd.Series) -> Floats:
            return values[~values.index.duplicated()].reindex(effects.index).to_numpy()

        marks = []
        for score in effects:
            marks += ax.plot(effects[score].to_numpy(), places, "o", color=self._color(score))
            if self.band:
                low, high = (at_levels(side[score]) for side in self.band)
                ax.hlines(places, low, high, color=self._color(score), alpha=0.3, linewidth=4)
        if self.distribution is not None:
            shares = np.nan_to_num(at_levels(self.distribution))
            widths = _DATA_HEIGHT * shares / max(shares.max(), 1e-300)
            ax.barh(places, widths, 0.7, color=_DATA_COLOR, transform=ax.get_yaxis_transform(), zorder=0)
        ax.set_yticks(places, [literal(level, 22) for level in effects.index], fontsize=8)
        ax.set_ylim(-0.6, len(effects) - 0.4)
        ax.axvline(0, color=MUTED, linewidth=0.6)
        return marks

    def _draw_lines(self, ax: "Axes", effects: pd.DataFrame) -> list["Line2D"]:
        values, marks = effects.index.to_numpy(), []
        for score in effects:
            dashes = ("-", "--", ":", "-.")[list(self.effects).index(score) // 10 % 4]
            marks += ax.plot(values, effects[score].to_numpy(), dashes, color=self._color(score))
            if self.band:
                low, high = (side[score] for side in self.band)
                ax.fill_between(low.index, low, high, color=self._color(score), alpha=0.16, linewidth=0)
        ax.axhline(0, color=MUTED, linewidth=0.6)
        if self.at_gap is not None:
            line = ax.axhline(self.at_gap, color=ACCENT, linewidth=1, linestyle=":")
            ax.legend([line], ["if missing"], fontsize=7, frameon=False)
        if effects.index.dtype.kind == "M":
            as_dates(ax.xaxis, values)
        else:
            ax.set_xlim(ax.get_xlim())  # The distribution does not widen the picture.
            ax.locator_params(axis="x", nbins=5)
        if self.distribution is not None:
            densities = self.distribution.to_numpy()
            heights = _DATA_HEIGHT * densities / max(densities.max(), 1e-300)
            edges, transform = self.distribution.index, ax.get_xaxis_transform()
            ax.fill_between(edges, heights, step="post", color=_DATA_COLOR, linewidth=0, transform=transform, zorder=0)
        return marks
