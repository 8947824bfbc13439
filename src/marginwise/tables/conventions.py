"""Which decimal mark, and which order of dates, a column is written in. What is left ambiguous is refused."""

from collections.abc import Iterable, Mapping

import numpy as np

from marginwise.support.arrays import Floats
from marginwise.tables.cells import Cells, Measure
from marginwise.tables.columns import Notation
from marginwise.tables.times import customary_orders

_OPTIONS = {"number": "decimal", "date": "dates"}


def style_in(notation: Notation, measure: Measure) -> str | None:
    return notation.decimal if measure == "number" else notation.dates if measure == "date" else None


def _fitting(cells: Cells, measure: Measure) -> list[str]:
    """The styles that fit the most rows, which are all rows unless the column mixes styles."""
    sizes = {style: cells.counts[~np.isnan(values)].sum() for style, values in cells.readings(measure).values.items()}
    return [style for style, size in sizes.items() if size == max(sizes.values())]


def _first_doubt(cells: Cells, measure: Measure, styles: list[str]) -> int | None:
    """The first distinct value that these styles read differently."""
    values = np.array([cells.readings(measure).values[style] for style in styles])
    differs = np.fmax.reduce(values) > np.fmin.reduce(values)
    return int(differs.argmax()) if differs.any() else None


class Conventions:
    """The styles of one table, as its columns show them.

    Parameters
    ----------
    given : Notation
        What the user has said, which always wins.
    point_is_usual : bool
        Whether ``1.234`` is a fraction if nothing shows otherwise, as it is wherever programs write numbers.
    training : mapping, optional
        For "number" and "date", the style of the training table, if this one was saved in the same way.
    """

    def __init__(self, given: Notation, *, point_is_usual: bool, training: Mapping[str, str] | None = None) -> None:
        self.given, self._point_is_usual, self._training = given, point_is_usual, training
        self._shown: dict[Measure, set[str]] = {"number": set(), "date": set(), "duration": set()}
        #: The styles that columns were read in so far. Later pieces of the same table keep them.
        self._settled: dict[tuple[str, Measure], str] = {}

    def observe(self, columns: Iterable[tuple[Cells, Measure]]) -> None:
        """Let these columns speak for the ambiguous ones, where they fit one style only."""
        for cells, measure in columns:
            if not cells.stored and measure in _OPTIONS:
                styles = _fitting(cells, measure)
                may_start_with_year = (self._training or {}).get(measure) == "ymd"
                is_one_of_two = len(styles) == 2 and "ymd" in styles
                if is_one_of_two and not may_start_with_year and "ymd" not in customary_orders(cells.texts, styles):
                    styles = [style for style in styles if style != "ymd"]
                self._shown[measure].update(styles if len(styles) == 1 else ())

    def summary(self) -> dict[str, str]:
        """For "number" and "date", the style of the whole table, where it has one."""
        styles: dict[str, str] = {}
        for measure, shown in self._shown.items():
            used = shown | {style for (_, own), style in self._settled.items() if own == measure}
            if style := style_in(self.given, measure) or (min(used) if len(used) == 1 else None):
                styles[measure] = style
        return styles

    def decimal_mark(self) -> str | None:
        """The mark with which a parser may read plain numbers at once, if there is no doubt of it."""
        style = self.summary().get("number")
        if style is None and self._point_is_usual and not self._shown["number"]:
            style = (self._training or {}).get("number", "point")
            return "." if style == "point" else None
        return {"point": ".", "comma": ","}.get(style or "")

    def style(self, cells: Cells, measure: Measure, trained: str | None = None) -> str | None:
        """One style for the whole column, or None if it needs none. It was ``trained`` in that style, if any."""
        styles = _fitting(cells, measure)
        if len(styles) == len(cells.readings(measure).values) and _first_doubt(cells, measure, styles) is None:
            return None
        given = style_in(self.given, measure)
        # That a short year comes first says nothing of dates that end in a long one.
        if given and not (given == "ymd" and np.isnan(cells.readings(measure).values[given]).all()):
            return given
        if (cells.name, measure) not in self._settled:
            style = self._choose(cells, measure, styles, trained)
            if style is None:
                return None
            self._settled[cells.name, measure] = style
        return self._settled[cells.name, measure]

    def _choose(self, cells: Cells, measure: Measure, styles: list[str], trained: str | None) -> str | None:
        shown = self._shown[measure]
        if trained in styles and self._training is not None:
            # Other columns overrule the training only by showing that the table's own style has changed.
            usual = self._training.get(measure)
            if shown <= {usual, trained} or (usual is None and measure == "date"):
                return trained
        if measure == "date":
            customary = customary_orders(cells.texts, styles)
            styles = [style for style in styles if style in customary or style == trained]
        if len(styles) == 1:
            return styles[0]
        doubt = _first_doubt(cells, measure, styles)
        if doubt is None:
            return None
        if shown:
            style = min(shown) if len(shown) == 1 else None
        elif measure == "number" and self._point_is_usual and "." in cells.texts[doubt]:
            style = "point"
        else:
            style = (self._training or {}).get(measure)
        # That other columns end in the year does not show that 21-06-15 does.
        if style not in styles or ("ymd" in styles and style != "ymd"):
            raise ValueError(
                f"{cells.title} has {cells.where(doubt)}, which is ambiguous: it can be read in more than one way. "
                f"Say which with {cells.option(_OPTIONS[measure], *styles)}."
            )
        return style

    def values(self, cells: Cells, measure: Measure, style: str | None) -> Floats:
        """What each distinct value means in the column's ``style``."""
        values = cells.readings(measure).values[style or _fitting(cells, measure)[0]]
        misfits = np.flatnonzero(cells.is_filled & np.isnan(values))
        if misfits.size:
            raise ValueError(
                f"{cells.title} has {cells.where(int(misfits[0]))}, which does not fit the style of its {measure}s "
                f"({_OPTIONS[measure]} {style or _fitting(cells, measure)[0]}). Write them all in that way."
            )
        return values
