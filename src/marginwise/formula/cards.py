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
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.value_text import value_text

OTHER_LEVEL = "(other)"
#: The most that a band may give. A card's search goes a point at a time.
MOST_POINTS = 1000
#: The table of risks has at most this many totals.
_MOST_TOTALS = 30


@dataclass(frozen=True)
class Bands:
    """The parts of a column within which some conditions on it do not change. The last is for unknown values."""

    column: Column
    names: list[str]
    examples: Floats  # an encoded value from each
    cuts: Floats  # for a number, the upper ends of all but its highest band
    by_code: Ints  # for a category, the band of each level, then of a gap, and then of an unknown level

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
        reads_gaps = any(isinstance(factor, Levels) and factor.with_gaps is not None for factor in factors)
        codes = np.r_[np.arange(len(column.levels)), [np.nan] * reads_gaps]
        patterns = np.array([factor.values(codes) for factor in factors]).T.tolist()
        members: dict[tuple[float, ...], list[int]] = {}
        for place, pattern in enumerate(patterns):
            members.setdefault(tuple(pattern), []).append(place)
        levels = [*column.levels, MISSING_LEVEL]
        names = [level_list([levels[place] for place in own]) for own in members.values()]
        names.append(OTHER_LEVEL if reads_gaps else f"{OTHER_LEVEL}, {MISSING_LEVEL}")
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

    def tables_with(self, by_band: Floats, by_total: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The two tables, with what `observe` gave."""
        return (
            self.band_table().assign(share=by_band[:, 0], rate=by_band[:, 1]),
            self.risk_table().assign(share=by_total[:, 0], rate=by_total[:, 1]),
        )

    def observe(self, table: Floats, labels: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """For the bands, and for the listed totals: (rows, 2), the share of these rows and their rate of positives."""
        assert isinstance(self.link, Points)
        is_positive = labels == self.link.positive
        return self.observe_rates(table, weights, lambda rows: np.average(is_positive[rows], weights=weights[rows]))

    def observe_rates(self, table: Floats, weights: Floats, rate_of: Callable[[Mask], float]) -> tuple[Floats, Floats]:
        """The same for any rate, such as that of an event by a time."""

        def counted(places: Ints, size: int) -> Floats:
            members = ((places == place) & (weights > 0) for place in range(size))
            # The rate of so few rows would give away their labels.
            rates = [rate_of(rows) if np.count_nonzero(rows) >= LEAST_ROWS else np.nan for rows in members]
            return np.column_stack([sum_by(places, weights / weights.sum(), size), rates])

        by_band = [np.empty((0, 2))]
        for bands, points in self.questions:
            x = table[:, self.formula.input_names.index(bands.column.name)]
            by_band.append(counted(bands.locate(x), points.size))
        totals = self.listed_totals()
        places = totals.searchsorted(self.formula.scores_of(table)[0], side="right") - 1
        return np.concatenate(by_band), counted(places, totals.size)
