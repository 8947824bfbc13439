"""A formula's data, and its arithmetic on encoded tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.decisions.rules import Decision, Rule
from marginwise.decisions.schemes import MarginRule
from marginwise.formula.factors import Factor
from marginwise.formula.links import Hazards, Link, Log, Margins, NumericLink, Ordinal, Points, Softmax
from marginwise.formula.profiles import Profile
from marginwise.formula.terms import Term, term_values
from marginwise.support.arrays import Floats, Labels, Mask, read_only
from marginwise.tables.columns import Column
from marginwise.tables.combinations import Combination
from marginwise.tables.headers import Header

#: Rows are evaluated in pieces of about this many values, which stay in the processor's cache.
_VALUES_AT_ONCE = 1 << 18
#: A value is far outside the training range beyond this share of that range's width.
_FAR = 0.5


class Outcome(NamedTuple):
    proba: Floats | None
    decision: Decision


@dataclass(frozen=True, eq=False, repr=False)
class EncodedFormula:
    """`Formula` describes the attributes, and adds the methods that read users' tables and write text."""

    classes: Labels
    header: Header
    inputs: tuple[Column, ...]
    profiles: tuple[Profile, ...]
    terms: tuple[Term, ...]
    coefficients: Floats
    intercepts: Floats
    link: Link
    rule: Rule
    margin_rule: MarginRule | None = None
    adverse: int | None = None
    typical_rows: tuple[tuple[float, ...], ...] | None = None

    def __post_init__(self) -> None:
        for name in ("classes", "coefficients", "intercepts"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()  # A copy of an array may be written to again.

    @property
    def input_names(self) -> list[str]:
        """The names of the columns that it uses."""
        return [column.name for column in self.inputs]

    @property
    def size(self) -> int:
        """The number of terms, with an interaction or a ratio counted twice."""
        return sum(len(term.columns) for term in self.terms)

    @property
    def combinations(self) -> list[Combination]:
        """The ratios, sums and differences that its terms use."""
        columns = (factor.column for term in self.terms for factor in term.factors)
        return list(dict.fromkeys(column for column in columns if isinstance(column, Combination)))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The pairs of columns that interact, each with the more important column first."""
        ranked = self.importances.index.tolist()
        products = (term for term in self.terms if len(term.factors) > 1 and len(term.columns) > 1)
        places = {tuple(sorted(map(ranked.index, term.columns))) for term in products}
        return [(ranked[first], ranked[second]) for first, second in sorted(places)]

    @property
    def score_names(self) -> list[str]:
        """The name of each score."""
        return self.link.score_names(self.classes)

    @property
    def class_order(self) -> list[int]:
        """The indices of the classes in display order: from the lowest up, if they are ordered."""
        order = self.link.order if isinstance(self.link, Ordinal | Softmax) else None
        return list(order or range(self.classes.size))

    @property
    def exposure(self) -> str | None:
        """The name of the exposure, if it predicts a rate."""
        return self.link.exposure if isinstance(self.link, Log) else None

    @property
    def per_point(self) -> float | None:
        """On a scorecard, the log-odds or the log relative hazard that a point adds."""
        if isinstance(self.link, Points):
            return self.link.slope
        return self.link.per_point if isinstance(self.link, Hazards) else None

    @property
    def is_card(self) -> bool:
        """Whether it is a scorecard, whose score is a total of integer points."""
        return self.per_point is not None

    @property
    def has_probabilities(self) -> bool:
        """False for a regression, and for the uncalibrated scores of a support vector machine."""
        return not isinstance(self.link, NumericLink) and not self.is_bare_margin

    @property
    def is_bare_margin(self) -> bool:
        """Whether it is an uncalibrated support vector machine, which takes only numeric inputs."""
        return isinstance(self.link, Margins) and self.link.calibration is None

    @property
    def importances(self) -> pd.Series:
        """For each input, the most important first, the standard deviation of its contribution to the scores."""
        values = [profile.importance for profile in self.profiles]
        importances = pd.Series(values, self.input_names, dtype=np.float64, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def factors_of(self, at: int) -> list[Factor]:
        """The factors of the input at this index, without those of its ratios, sums and differences."""
        name = self.inputs[at].name
        return [factor for term in self.terms for factor in term.factors if factor.column.name == name]

    def _pieces(self, table: Floats) -> list[slice]:
        size = max(_VALUES_AT_ONCE // max(len(self.terms), 1), 1024)
        return [slice(start, start + size) for start in range(0, len(table), size)]

    def scores_of(self, table: Floats) -> Floats:
        """The scores (scores, rows) of an encoded table."""
        scores = np.empty((self.intercepts.size, len(table)))
        for rows in self._pieces(table):
            scores[:, rows] = self.coefficients.T @ term_values(self.terms, self.inputs, table[rows])
        if np.isnan(scores).any():
            row, at = np.argwhere(np.isnan(table))[0]
            raise ValueError(f"Column {self.input_names[at]!r} has a missing value (NaN) in row {row}.")
        scores += self.intercepts[:, None]
        # An unknown value's points are whole too, but they come as a product that may be off in its last bit.
        return scores.round() if self.is_card else scores

    def proba_of(self, table: Floats) -> Floats:
        """The probabilities (rows, classes) for an encoded table."""
        return np.exp(self.link.log_proba(self.scores_of(table))).T

    def outcome_of(self, table: Floats) -> Outcome:
        """The probabilities (rows, classes), if there are any, and the decisions for an encoded table."""
        scores, is_unusual = self.scores_of(table), np.asarray(self.unusual_of(table).any(axis=1))
        if isinstance(self.link, NumericLink):
            decision = Decision(
                self.link.predictions(scores[0]), np.zeros(len(table), dtype=np.bool_), np.full(len(table), np.nan)
            )
            return Outcome(None, decision.marked(is_unusual))
        if self.margin_rule is not None and not self.has_probabilities:
            return Outcome(None, self.margin_rule.decide(scores, self.classes).marked(is_unusual))
        proba = np.exp(self.link.log_proba(scores)).T
        decision = self.rule.decide(proba, self.classes)
        if self.margin_rule is not None:
            decision = decision._replace(rejected=self.margin_rule.rejected(scores))
        return Outcome(proba, decision.marked(is_unusual))

    @cached_property
    def usual_ranges(self) -> Floats:
        """(2, inputs): the encoded values outside which each input is unusual. An unknown level's is below 0."""
        least, most = np.reshape([(profile.least, profile.most) for profile in self.profiles], (-1, 2)).T
        ranges = np.array([least - _FAR * (most - least), most + _FAR * (most - least)])
        ranges[:, [column.kind == "category" for column in self.inputs]] = [[0.0], [np.inf]]
        return read_only(ranges)

    def unusual_of(self, table: Floats) -> Mask:
        """Which cells of an encoded table are a rare or new level, unexpectedly missing, or far out of range."""
        low, high = self.usual_ranges
        had_missing = np.array([column.has_gaps for column in self.inputs], dtype=np.bool_)
        return np.asarray((table < low) | (table > high) | (np.isnan(table) & ~had_missing))

    def shares_of(self, table: Floats, *, centered: bool) -> Floats:
        """Each input's contribution to each score, (rows, scores, inputs), for an encoded table."""
        shares = np.zeros((len(self.inputs), self.intercepts.size, len(table)))
        places = {name: at for at, name in enumerate(self.input_names)}
        for rows in self._pieces(table):
            values = term_values(self.terms, self.inputs, table[rows])
            if centered:
                values -= self._term_means[:, None]
            for term, own, coefficients in zip(self.terms, values, self.coefficients, strict=True):
                for name in term.columns:
                    shares[places[name], :, rows] += np.outer(coefficients / len(term.columns), own)
        return shares.T

    @cached_property
    def _term_means(self) -> Floats:
        return np.array([term.mean for term in self.terms], dtype=np.float64)
