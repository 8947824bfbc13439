"""What a change starts from, and what it gives."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Formula, Term
from marginwise.learning.data.rows import Rows
from marginwise.learning.finish.drafts import Sample, sides_of
from marginwise.learning.finish.profiles import with_importances
from marginwise.learning.revise.editing import Editor, Factors
from marginwise.learning.revise.scoring import Scoring
from marginwise.support.arrays import Floats


class Changed(NamedTuple):
    formula: Formula
    sentences: list[str]
    fitted: set[str]  # the names of the terms whose coefficients came from these rows
    fixed: set[str]  # ... and of those that have been set by hand
    is_level_fitted: bool = False  # to the rows' targets


@dataclass(frozen=True)
class Bench:
    """A formula, with rows of positive weight to change it on."""

    formula: Formula
    fixed: Collection[str]
    scoring: Scoring
    table: Floats
    rows: Rows
    sample: Sample  # some of those if they are many, for what need not be exact

    def _inputs_of(self, formula: Formula, table: Floats) -> Floats:
        """A changed formula reads no other columns."""
        if formula.inputs == self.formula.inputs:
            return table
        return table.T[[self.formula.input_names.index(name) for name in formula.input_names]].T

    def table_of(self, formula: Formula) -> Floats:
        return self._inputs_of(formula, self.table)

    def sample_of(self, formula: Formula) -> Floats:
        return self._inputs_of(formula, self.sample.table)

    @property
    def directions(self) -> dict[str, int]:
        """The monotonic constraints, for the formula's own score."""
        sign = 1 if self.scoring.unit(self.formula) > 0 else -1
        return {name: sign * own for name, own in self.scoring.options.constraints.monotone.items()}


def formula_of(editor: Editor, bench: Bench) -> Formula:
    """What it says of its training rows stays, wherever that still applies."""
    old, draft, rows = editor.formula, editor.draft(), bench.rows
    known: dict[Factors, Term] = {term.factors: term for term in old.terms}
    new = replace(draft, terms=[term for term in draft.terms if term.factors not in known])
    values = new.features(editor.table)[1:]
    means = values @ rows.shares
    deviations = np.sqrt((values - means[:, None]) ** 2 @ rows.shares)
    for term, mean, deviation, n_rows in zip(new.terms, means, deviations, sides_of(values).min(axis=0), strict=True):
        known[term.factors] = Term(term.factors, float(mean), float(deviation), int(n_rows))
    read = editor.columns()
    places = [at for at, name in enumerate(old.input_names) if name in read]
    formula = replace(
        old,
        inputs=tuple(old.inputs[at] for at in places),
        terms=tuple(known[term.factors] for term in draft.terms),
        coefficients=draft.coefs[1:],
        intercepts=draft.coefs[0],
        profiles=tuple(old.profiles[at] for at in places),
    )
    return with_importances(formula, bench.sample_of(formula), bench.sample.rows)


def names_of(terms: Collection[Factors]) -> set[str]:
    return {Term(factors).name for factors in terms}
