"""The picture of what the products of two inputs add."""

from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from marginwise.estimators.formula_estimator import FormulaEstimator
from marginwise.formula import Formula, Missing
from marginwise.formula.effects import product_effects, value_index, values_of
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.plots.base import Display, as_dates, as_factors, checked, literal
from marginwise.plots.effects import effect_caption, has_factors, strongest_levels, with_overhang
from marginwise.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_MOST_LEVELS = 25
_GRID_POINTS = 80


def _grid(formula: Formula, name: str, other: str) -> tuple[Floats, pd.Index]:
    """An input's encoded values and their labels, for its products with the other."""
    at = formula.input_names.index(name)
    column = formula.inputs[at]
    products = [term for term in formula.terms if len(term.factors) > 1 and set(term.columns) == {name, other}]
    if all(isinstance(factor, Missing) for term in products for factor in term.factors if factor.column == column):
        return np.array([0.0, np.nan]), pd.Index(["present", MISSING_LEVEL], name=name)
    values = with_overhang(formula, at, values_of(formula, at))
    if column.kind != "category":
        values = np.union1d(values, np.linspace(values[0], values[-1], _GRID_POINTS))
    return values, value_index(column, values)


def _is_categorical(index: pd.Index) -> bool:
    return index.dtype.kind not in "fM"


def _strongest_rows(effects: pd.DataFrame) -> pd.DataFrame:
    return strongest_levels(effects) if _is_categorical(effects.index) else effects


def _cell_edges(index: pd.Index) -> np.ndarray:
    if _is_categorical(index):
        return np.arange(len(index) + 1) - 0.5
    values = index.to_numpy()
    return np.concatenate([values[:1], values[:-1] + np.diff(values) / 2, values[-1:]])


def _label_axis(axis: "Axis", index: pd.Index, rotation: float) -> None:
    axis.set_label_text(literal(index.name, 30), fontsize=8)
    axis.set_tick_params(labelsize=8)
    if _is_categorical(index):
        axis.set_ticks(range(len(index)), [literal(level, 18) for level in index], rotation=rotation)
    elif index.dtype.kind == "M":
        as_dates(axis, index.to_numpy())
    else:
        axis.get_major_locator().set_params(nbins=4)  # type: ignore[call-arg]


class PairDisplay(Display):
    """The interaction of two inputs, beyond their main effects, as a heat map.

    Parameters
    ----------
    effects : DataFrame
        A row for each value of one input, and a column for each value of the other. Both axes are named.
    caption : str
        The label of the colour bar.
    as_factors : bool, default=False
        Whether the effects are logarithms, to be labelled as the factors that they stand for.
    """

    def __init__(self, effects: pd.DataFrame, caption: str, as_factors: bool = False) -> None:
        self.effects = effects
        self.caption = caption
        self.as_factors = as_factors

    @classmethod
    def of(cls, estimator: FormulaEstimator, first: str, second: str) -> Self:
        """The display of one of ``formula_.pairs``, not yet drawn. Of several scores, the most variable."""
        formula = checked(estimator).formula_
        if not any({first, second} == set(pair) for pair in formula.pairs):
            raise ValueError(f"The model has no product of the columns {first!r} and {second!r}.")
        down, across = (formula.inputs[formula.input_names.index(name)] for name in (first, second))
        if across.kind == "category" and len(across.levels) > len(down.levels):  # Levels are easier to read in rows.
            down, across = across, down
        rows, index = _grid(formula, down.name, across.name)
        columns, header = _grid(formula, across.name, down.name)
        effects = product_effects(formula, {down.name: rows, across.name: columns})
        score = int(np.abs(effects).max(axis=(0, 1)).argmax())
        table = pd.DataFrame(effects[..., score], index, header)
        return cls(table, effect_caption(formula) or f"score of {formula.score_names[score]}", has_factors(formula))

    @classmethod
    def from_estimator(cls, estimator: FormulaEstimator, first: str, second: str, *, ax: "Axes | None" = None) -> Self:
        """Draw the interaction of two of the ``selected_features_``."""
        return cls.of(estimator, first, second).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        n_levels = min(len(self.effects), _MOST_LEVELS) if _is_categorical(self.effects.index) else 0
        return 4.4, max(3.0, 1.2 + 0.17 * n_levels)

    def _draw(self, ax: "Axes") -> None:
        effects = _strongest_rows(_strongest_rows(self.effects).T).T
        largest = float(np.abs(effects.to_numpy()).max()) or 1.0
        edges = _cell_edges(effects.columns), _cell_edges(effects.index)
        mesh = ax.pcolormesh(*edges, effects.to_numpy(), cmap="RdBu_r", vmin=-largest, vmax=largest, rasterized=True)
        _label_axis(ax.xaxis, effects.columns, rotation=90 if len(" ".join(map(str, effects.columns))) > 24 else 0)
        _label_axis(ax.yaxis, effects.index, rotation=0)
        bar = ax.figure.colorbar(mesh, ax.inset_axes((1.04, 0.0, 0.045, 1.0)))
        bar.set_label(literal(self.caption, 38), fontsize=8)
        bar.ax.tick_params(labelsize=8)
        if self.as_factors:
            as_factors(bar.ax.yaxis)
        title = f"{literal(effects.index.name, 16)} and {literal(effects.columns.name, 16)}"
        ax.set_title(title, loc="left", fontsize=10, fontweight="bold")
