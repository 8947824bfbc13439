"""The entry for a `Formula`."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from marginwise.decisions.rules import NO_RULE
from marginwise.formula import Formula, Profile, Term
from marginwise.formula.profiles import Marginal
from marginwise.storage.decision_entries import MarginRuleEntry, RuleEntry
from marginwise.storage.entries import (
    Classes,
    Count,
    Entry,
    Finite,
    Number,
    Plain,
    Share,
    floats,
    number,
    numbers,
    require_shape,
    require_size,
)
from marginwise.storage.link_entries import (
    HazardsEntry,
    LinkEntry,
    LogitEntry,
    MarginsEntry,
    NumericLinkEntry,
    OrdinalEntry,
    PointsEntry,
    Side,
    SoftmaxEntry,
    link_entry,
)
from marginwise.storage.term_entries import (
    ColumnEntry,
    CombinationEntry,
    FactorEntry,
    HeaderEntry,
    IntervalEntry,
    LevelsEntry,
    MissingEntry,
    build_input,
    check_factor,
    check_inputs,
    factor_entry,
)
from marginwise.tables.columns import UNKNOWN


class MarginalEntry(Plain):
    values: list[Finite | Literal["nan"]]
    shares: list[Share]

    @classmethod
    def of(cls, marginal: Marginal) -> Self:
        return cls(numbers(marginal.values), list(marginal.shares))

    def __post_init__(self) -> None:
        require_size("shares", self.shares, len(self.values))
        if not any(self.shares):
            raise ValueError("`shares` must not all be 0")

    def build(self) -> Marginal:
        return Marginal(tuple(map(float, self.values)), tuple(self.shares))


class ProfileEntry(Plain):
    typical: Number
    low: Number
    high: Number
    least: Number
    most: Number
    importance: Number
    marginal: MarginalEntry | None

    @classmethod
    def of(cls, profile: Profile) -> Self:
        typical, low, high, least, most, importance = map(number, profile[:-1])
        marginal = None if profile.marginal is None else MarginalEntry.of(profile.marginal)
        return cls(typical, low, high, least, most, importance, marginal)

    def build(self) -> Profile:
        typical, low, high, least, most, importance = map(float, msgspec.structs.astuple(self)[:-1])
        marginal = None if self.marginal is None else self.marginal.build()
        return Profile(typical, low, high, least, most, importance, marginal)


class TermEntry(Plain):
    factors: Annotated[list[FactorEntry], msgspec.Meta(min_length=1, max_length=2)]
    coefficients: list[Finite]
    mean: Number
    deviation: Number
    rows: Count | None

    def __post_init__(self) -> None:
        if len(self.factors) > 1 and any(isinstance(factor.input, CombinationEntry) for factor in self.factors):
            raise ValueError("a factor whose `input` is a combination must be the only one of the `factors`")


#: No card's points add up to more. Its text goes through every total.
_MOST_TOTAL = 10**7


def _check_values(field: str, values: Iterable[Number], column: ColumnEntry) -> None:
    if column.kind == "category" and not {"nan", UNKNOWN, *range(len(column.levels))}.issuperset(values):
        raise ValueError(f"`{field}` is out of range")


class FormulaEntry(Entry, tag="formula"):
    classes: Classes | None  # None for a number, and so is its rule
    header: HeaderEntry
    inputs: list[ColumnEntry]
    profiles: list[ProfileEntry]
    terms: list[TermEntry]
    intercepts: list[Finite]
    link: LinkEntry
    rule: RuleEntry | None
    margin_rule: MarginRuleEntry | None
    adverse: Side | None
    typical_rows: list[list[Number]] | None

    @classmethod
    def of(cls, formula: Formula) -> Self:
        places = {name: at for at, name in enumerate(formula.input_names)}
        terms, rows = [], formula.typical_rows
        for term, coefficients in zip(formula.terms, formula.coefficients.tolist(), strict=True):
            factors = [factor_entry(factor, places) for factor in term.factors]
            terms.append(TermEntry(factors, coefficients, number(term.mean), number(term.deviation), term.rows))
        return cls(
            classes=Classes.of(formula.classes) if formula.classes.size else None,
            header=HeaderEntry.of(formula.header),
            inputs=[ColumnEntry.of(column) for column in formula.inputs],
            profiles=[ProfileEntry.of(profile) for profile in formula.profiles],
            terms=terms,
            intercepts=formula.intercepts.tolist(),
            link=link_entry(formula.link),
            rule=RuleEntry.of(formula.rule) if formula.classes.size else None,
            margin_rule=None if formula.margin_rule is None else MarginRuleEntry.of(formula.margin_rule),
            adverse=formula.adverse,
            typical_rows=None if rows is None else [list(map(number, row)) for row in rows],
        )

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def is_card(self) -> bool:
        link = self.link
        return isinstance(link, PointsEntry) or (isinstance(link, HazardsEntry) and link.per_point is not None)

    def __post_init__(self) -> None:
        check_inputs(self.header, self.inputs)
        require_size("profiles", self.profiles, len(self.inputs))
        self._check_row("profiles[{}].typical", [profile.typical for profile in self.profiles])
        for at, (column, profile) in enumerate(zip(self.inputs, self.profiles, strict=True)):
            if profile.marginal is not None:
                _check_values(f"profiles[{at}].marginal.values", profile.marginal.values, column)
        if self.typical_rows is not None:
            require_size("classes.values", self.classes or (), 2)
            require_shape("typical_rows", self.typical_rows, 2, len(self.inputs))
            for side, row in enumerate(self.typical_rows):
                self._check_row(f"typical_rows[{side}][{{}}]", row)
        n_scores = self._n_scores()
        require_size("intercepts", self.intercepts, n_scores)
        for at, term in enumerate(self.terms):
            require_size(f"terms[{at}].coefficients", term.coefficients, n_scores)
            for side, factor in enumerate(term.factors):
                check_factor(f"terms[{at}].factors[{side}]", factor, self.inputs)
        if self.adverse is not None and self.n_classes != 2:
            raise ValueError("`adverse` needs two `classes`")
        if self.is_card:
            self._check_card()

    def _check_row(self, field: str, row: list[Number]) -> None:
        for at, (column, value) in enumerate(zip(self.inputs, row, strict=True)):
            _check_values(field.format(at), [value], column)

    def _check_card(self) -> None:
        factors = [factor for term in self.terms for factor in term.factors]
        are_conditions = all(isinstance(factor, IntervalEntry | LevelsEntry | MissingEntry) for factor in factors)
        has_combinations = any(isinstance(factor.input, CombinationEntry) for factor in factors)
        if len(factors) > len(self.terms) or has_combinations or not are_conditions:
            raise ValueError("the `factors` of a card's `terms` must each be one condition on one `input`")
        if len({factor.input for factor in factors}) < len(self.inputs):
            raise ValueError("a card needs `terms` for each of its `inputs`")
        points = [*self.intercepts, *(term.coefficients[0] for term in self.terms)]
        if any(own % 1 for own in points) or sum(map(abs, points)) > _MOST_TOTAL:
            raise ValueError("a card's `coefficients` and `intercepts` must be whole points")

    def _n_scores(self) -> int:
        """Check that the link and the rules fit the classes and each other."""
        n_classes, link, margin_rule = self.n_classes, self.link, self.margin_rule
        if isinstance(link, NumericLinkEntry | HazardsEntry):
            if (self.classes, self.rule, margin_rule) != (None, None, None):
                raise ValueError(
                    "a `link` of the `type` identity, log or hazards can have no `classes`, `rule` or `margin_rule`"
                )
            return 1
        if self.classes is None or self.rule is None:
            raise ValueError("`classes` and `rule` are needed")
        require_size("classes.values", self.classes, len(self.rule.costs.matrix))
        n_scores = n_classes
        if isinstance(link, LogitEntry | PointsEntry):
            require_size("classes.values", self.classes, 2)
            n_scores = 1
        elif isinstance(link, OrdinalEntry | SoftmaxEntry) and link.order is not None:
            require_size("link.order", link.order, n_classes)
            n_scores = 1 if isinstance(link, OrdinalEntry) else n_classes
        elif isinstance(link, MarginsEntry):
            require_size("link.scheme.costs.matrix", link.scheme.costs.matrix, n_classes)
            n_scores = link.scheme.build().n_scores
            if link.calibration is None and margin_rule is None:
                raise ValueError("`margin_rule` is needed where the link has no `calibration`")
        if margin_rule is not None:
            require_size("margin_rule.present", margin_rule.present, n_classes)
            if margin_rule.scheme.build().n_scores != n_scores:
                raise ValueError("`margin_rule.scheme` does not fit the `link`")
        return n_scores

    def build(self) -> Formula:
        inputs = tuple(column.build() for column in self.inputs)
        terms, rows = [], self.typical_rows
        for term in self.terms:
            factors = tuple(factor.build(build_input(factor.input, inputs)) for factor in term.factors)
            terms.append(Term(factors, float(term.mean), float(term.deviation), term.rows))
        return Formula(
            classes=np.empty(0) if self.classes is None else self.classes.build(),
            header=self.header.build(),
            inputs=inputs,
            profiles=tuple(profile.build() for profile in self.profiles),
            terms=tuple(terms),
            coefficients=floats([term.coefficients for term in self.terms], len(terms), len(self.intercepts)),
            intercepts=floats(self.intercepts),
            link=self.link.build(),
            rule=NO_RULE if self.rule is None else self.rule.build(),
            margin_rule=None if self.margin_rule is None else self.margin_rule.build(),
            adverse=self.adverse,
            typical_rows=None if rows is None else tuple(tuple(map(float, row)) for row in rows),
        )
