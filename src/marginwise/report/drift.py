"""What monitoring found, as plain data, text or a page. Without labels or a page it needs no scikit-learn."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marginwise.formula.drift import SCORE, Monitor
from marginwise.metrics.performance import Performance
from marginwise.report.grid import Cell, Grid, paragraph
from marginwise.report.measures import STYLES, measures, side_by_side
from marginwise.support.text import counted, percent

#: The customary limits of the population stability index.
_MODERATE, _LARGE = 0.1, 0.25
_MOST_NAMES, _MOST_PICTURES = 8, 12
_LEGEND = (
    f"The population stability index (PSI) is customarily read as a moderate shift from {_MODERATE}, and as a large "
    f"one from {_LARGE}. An index that chance could give on so few rows is marked as unclear. In the line of the "
    "score, missing and unusual values count the rows that have any."
)


class Comparison(NamedTuple):
    expected: Performance
    found: Performance
    names_of: Callable[[Performance], list[str]]  # the measures that say something of the model


def _shift(psi: float, by_chance: float) -> str:
    if psi < _MODERATE:
        return "stable"
    if psi <= by_chance:
        return "unclear"
    return "moderate" if psi < _LARGE else "large"


def _names(names: list[str]) -> str:
    shown = ["the score" if name == SCORE else name for name in names[:_MOST_NAMES]]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else "")


@dataclass(frozen=True)
class Findings:
    monitor: Monitor
    comparison: Comparison | None  # if the rows had labels
    notes: list[str]

    @cached_property
    def _table(self) -> pd.DataFrame:
        """The score first, and then the inputs that moved most."""
        table = self.monitor.table()
        table["shift"] = list(map(_shift, table["psi"], table["psi_by_chance"]))
        order = np.argsort(-table["psi"].to_numpy()[:-1], kind="stable")
        return table.iloc[[len(table) - 1, *order]]

    def _verdict(self) -> list[str]:
        table, rows = self._table, counted(self.monitor.n_rows, "new row")
        sentences = [
            f"There is a {size} shift in {_names(names)}."
            for size in ("large", "moderate")
            if (names := table.index[table["shift"] == size].tolist())
        ]
        if not sentences and (table["shift"] == "unclear").any():
            sentences = ["They are too few to distinguish a shift from chance."]
        sentences = [
            f"Compared {rows} with the training rows.",
            *(sentences or ["The score and the inputs are stable."]),
        ]
        found, expected = table["reject_rate"].iloc[0], table["reject_rate_expected"].iloc[0]
        if found or expected:
            sentences.append(f"{percent(found)} are left undecided, where {percent(expected)} was expected.")
        return sentences + self._verdict_on_measures()

    def _verdict_on_measures(self) -> list[str]:
        if not self.monitor.formula.classes.size:
            return ["To measure the model's performance on them, use evaluate."]
        if self.comparison is None:
            return ["The rows have no labels, so the model's performance on them is not measured."]

        expected, found = self.comparison.expected.estimates(), self.comparison.found.estimates()
        names = set(self.comparison.names_of(self.comparison.found)) - {"gini"}  # It only repeats the AUC.
        apart = [
            STYLES[name].title
            for name, own in expected.items()
            if name in names and (found[name].low > own.high or found[name].high < own.low)
        ]
        if not apart:
            return ["Each measure's confidence interval overlaps the one estimated in training."]
        return [f"These measures' confidence intervals do not overlap those estimated in training: {', '.join(apart)}."]

    def _drift_grid(self) -> Grid:
        shares = ["gaps", "gaps_expected", "unusual", "unusual_expected"]
        lines = [
            [
                Cell(str(name)),
                Cell(f"{row['psi']:.3f}"),
                Cell(row["shift"]),
                *(Cell(percent(row[own])) for own in shares),
            ]
            for name, row in self._table.iterrows()
        ]
        return Grid(["Column", "PSI", "Shift", "Missing", "in training", "Unusual", "in training"], lines)

    def _measure_grid(self) -> Grid | None:
        if self.comparison is None:
            return None
        expected, found, names_of = self.comparison
        return side_by_side({"Estimated": expected, f"On {counted(found.n_rows, 'new row')}": found}, names_of)

    def data(self) -> dict[str, Any]:
        """For JSON."""
        table = self._table
        columns = table.drop(columns=["reject_rate", "reject_rate_expected"]).reset_index()
        data = {
            "n_rows": self.monitor.n_rows,
            "columns": json.loads(columns.to_json(orient="records", double_precision=15)),
            "reject_rate": table["reject_rate"].iloc[0],
            "reject_rate_expected": table["reject_rate_expected"].iloc[0],
            "estimated": None,
            "measured": None,
            "notes": self.notes,
        }
        if self.comparison:
            data |= {"estimated": measures(self.comparison.expected), "measured": measures(self.comparison.found)}
        return data

    def text(self) -> str:
        parts = [paragraph(" ".join(self._verdict())), self._drift_grid().text("Drift"), paragraph(_LEGEND)]
        if grid := self._measure_grid():
            parts.append(grid.text("Measures, with 95% intervals"))
        return "\n\n".join(parts)

    def html(self) -> str:
        from marginwise.plots.drift import DriftDisplay
        from marginwise.report.rendering import picture, render

        shares = self.monitor.shares()
        return render(
            "drift.html",
            verdict=self._verdict(),
            notes=self.notes,
            legend=_LEGEND,
            drift=self._drift_grid(),
            measures=self._measure_grid(),
            pictures={name: picture(DriftDisplay(*shares[name])) for name in self._table.index[:_MOST_PICTURES]},
        )
