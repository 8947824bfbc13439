"""A formula of whole points as a card: the bands of each column, and what each total means."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.factors import MISSING_LEVEL, Factor, Levels, level_list
from marginwise.formula.links import Hazards, Points
from marginwise.support.arrays import Floats, Ints, Mask, sum_by
from marginwise.support.checks import require_share
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.value_text import value_text

OTHER_LEVEL = "(other)"
#: The most that a band may give. A card's search goes a point at a time.
MOST_POINTS = 1000
#: The table of risks has at most this many totals.
_MOST_TOTALS = 30


def require_band_share(share: float) -> None:
    require_share("min_band_share", share, ends=True)
    if share >= 0.5:
        raise ValueError(f"min_band_share must be below 0.5, or no column could have two bands; got {share!r}.")


@dataclass(frozen=True)
class Bands:
    """The parts of a column within which some conditions on it do not change. The last is for unknown values."""

    column: Column
    names: list[str]
    examples: Floats  # an encoded value from each
    cuts: Floats  # for a number, the upper ends of all but its highest band
    by_code: Ints  # for a category, the band of each level, then of a missing value, and then of an unknown level

    @classmethod
    def of(cls, column: Column, factors: list[Factor]) -> "Bands":
        return cls._of_category(column, factors) if column.kind == "category" else cls._of_number(column, factors)

    @classmethod
    def _of_number(cls, column: Column, factors: list[Factor]) -> "Bands":
        cuts = np.unique([knot for factor in factors for knot in factor.knots])
        texts = [value_text(cut, column) for cut in cuts.tolist()]
        names = ["any value"]
        if texts:
            names = [f"<= {texts[0]}", *(f"> {low}, <= {high}" for low, high in pairwise(texts)), f"> {texts[-1]}"]
        examples = np.r_[cuts, np.nextafter(cuts[-1], np.inf) if texts else 0.0, np.nan]
        return cls(column, [*names, MISSING_LEVEL], examples, cuts, np.empty(0, dtype=np.int64))

    @classmethod
    def _of_category(cls, column: Column, factors: list[Factor]) -> "Bands":
        reads_missing = any(isinstance(factor, Levels) and factor.with_gaps is not None for factor in factors)
        codes = np.r_[np.arange(len(column.levels)), [np.nan] * reads_missing]
        patterns = np.array([factor.values(codes) for factor in factors]).T.tolist()
        members: dict[tuple[float, ...], list[int]] = {}
        for place, pattern in enumerate(patterns):
            members.setdefault(tuple(pattern), []).append(place)
        levels = [*column.levels, MISSING_LEVEL]
        names = [level_list([levels[place] for place in own]) for own in members.values()]
        names.append(OTHER_LEVEL if reads_missing else f"{OTHER_LEVEL}, {MISSING_LEVEL}")
        by_code = np.full(len(column.levels) + 2, len(members))
        for band, own in enumerate(members.values()):
            by_code[own] = band
        examples = np.append(codes[[own[0] for own in members.values()]], UNKNOWN)
        return cls(column, names, examples, np.empty(0), by_code)

    def locate(self, x: Floats) -> Ints:
        """The band of each encoded value."""
        if self.column.kind == "category":
            return self.by_code[np.where(np.isnan(x), len(self.column.levels), x).astype(np.intp)]
        return np.where(np.isnan(x), len(self.names) - 1, self.cuts.searchsorted(x))


class Question(NamedTuple):
    bands: Bands
    points: Ints  # for each band


class Counts(NamedTuple):
    """For each band, and then from each listed total up to the next. Those of several blocks of rows add up."""

    n_rows: Floats
    weights: Floats
    positives: Floats  # their weight
    risks: Floats  # their weighted sum


class Observed(NamedTuple):
    by_band: Floats  # (bands, 2): the share of the rows, and their rate
    by_total: Floats  # the same from each listed total up to the next
    predicted: Floats  # the mean risk of those rows


class Card:
    """A row's total is the sum of its bands' points. The formula's intercept is shared out among the columns."""

    def __init__(self, formula: EncodedFormula) -> None:
        assert isinstance(formula.link, Points | Hazards)
        self.formula, self.link = formula, formula.link
        self.questions: list[Question] = []
        intercept = round(formula.intercepts.item())
        share, left_over = divmod(intercept, max(len(formula.inputs), 1))
        for rank, name in enumerate(formula.importances.index):
            places = [at for at, term in enumerate(formula.terms) if term.columns == (name,)]
            factors = [formula.terms[at].factors[0] for at in places]
            bands = Bands.of(factors[0].column, factors)
            points = formula.coefficients[places, 0] @ [factor.values(bands.examples) for factor in factors]
            self.questions.append(Question(bands, points.round().astype(np.int64) + share + (rank < left_over)))
        self.least_total = sum(int(points.min()) for _, points in self.questions) if self.questions else intercept
        self.most_total = self.least_total + sum(int(np.ptp(points)) for _, points in self.questions)

    @property
    def has_long_scale(self) -> bool:
        """Whether it has too many totals to list them all."""
        return self.most_total - self.least_total >= _MOST_TOTALS

    def proba_at(self, totals: Ints) -> Floats:
        """(totals, classes)."""
        return np.exp(self.link.log_proba(totals[None].astype(np.float64))).T

    def risks_at(self, totals: Ints) -> Floats:
        """Of the positive class, or of the event by the horizon."""
        if isinstance(self.link, Points):
            return self.proba_at(totals)[:, self.link.positive]
        return self.link.risks(self.link.predictions(totals.astype(np.float64)), self.link.horizon)[:, 0]

    def listed_totals(self) -> Ints:
        """Every total of a short scale. Of a long one, the least and then the round ones."""
        steps = (multiple * 10**power for power in range(19) for multiple in (1, 2, 5))
        step = next(step for step in steps if (self.most_total - self.least_total) / step < _MOST_TOTALS)
        return np.r_[self.least_total, np.arange((self.least_total // step + 1) * step, self.most_total + 1, step)]

    def lines_of(self, totals: Floats) -> Ints:
        """For each total, the place of the listed one that it is at or above."""
        return self.listed_totals().searchsorted(totals, side="right") - 1

    def band_table(self) -> pd.DataFrame:
        rows = [
            (bands.column.name, name, own)
            for bands, points in self.questions
            for name, own in zip(bands.names, points.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=["column", "band", "points"]).astype({"points": np.int64})

    def risk_table(self) -> pd.DataFrame:
        totals = self.listed_totals()
        return pd.DataFrame({"total": totals, "risk": self.risks_at(totals)})

    def tables_with(self, by_band: Floats, by_total: Floats, predicted: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The two tables, with what `observe` gave. A model file of format 2 has no ``predicted`` risks."""
        means = predicted if len(predicted) else np.nan
        return (
            self.band_table().assign(share=by_band[:, 0], rate=by_band[:, 1]),
            self.risk_table().assign(share=by_total[:, 0], rate=by_total[:, 1], predicted=means),
        )

    def _places(self, table: Floats) -> list[tuple[Ints, int]]:
        """For each column and then for the total: the band or the line of each encoded row, and how many there are."""
        names = self.formula.input_names
        of_bands = [
            (bands.locate(table[:, names.index(bands.column.name)]), len(bands.names)) for bands, _ in self.questions
        ]
        return [*of_bands, (self.lines_of(self.formula.scores_of(table)[0]), self.listed_totals().size)]

    def count(self, table: Floats, is_positive: Mask, weights: Floats) -> Counts:
        """Of these encoded rows."""
        risks = self.risks_at(self.formula.scores_of(table)[0].astype(np.int64))
        places = self._places(table)
        amounts = weights > 0, weights, weights * is_positive, weights * risks
        return Counts(*(np.concatenate([sum_by(own, amount, size) for own, size in places]) for amount in amounts))

    def observed(self, counts: Counts, rates: Floats | None = None) -> Observed:
        """``rates`` take the place of those of the positives."""
        lines = slice(-self.listed_totals().size, None)
        # The rate of so few rows would give away their labels.
        weights = np.where(counts.n_rows >= LEAST_ROWS, counts.weights, np.nan)
        rates = counts.positives / weights if rates is None else np.where(np.isnan(weights), np.nan, rates)
        both = np.column_stack([counts.weights / counts.weights[lines].sum(), rates])
        return Observed(both[: lines.start], both[lines], (counts.risks / weights)[lines])

    def observe(self, table: Floats, labels: Ints, weights: Floats) -> Observed:
        """Count these encoded rows, and their rates of the positive class."""
        assert isinstance(self.link, Points)
        return self.observed(self.count(table, labels == self.link.positive, weights))

    def observe_rates(self, table: Floats, weights: Floats, rate_of: Callable[[Mask], float]) -> Observed:
        """The same for a rate that is no sum over the rows, such as Kaplan and Meier's."""
        members = ((own == place) & (weights > 0) for own, size in self._places(table) for place in range(size))
        rates = np.array([rate_of(rows) if rows.any() else np.nan for rows in members])
        return self.observed(self.count(table, np.zeros(len(table), dtype=np.bool_), weights), rates)
