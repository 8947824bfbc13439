"""The rows of a revision: which of them it learns from, and whether the model has seen them."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.decisions.policy import CERTIFICATION_SHARE
from marginwise.formula import Formula
from marginwise.formula.drift import Baseline
from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints, NamedConstraints
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples
from marginwise.learning.data.tall import is_tall
from marginwise.learning.data.training import Training, screened_quietly, splits_of
from marginwise.learning.revise.familiarity import are_last_rows, has_rows_of_terms, likenesses
from marginwise.selection.periods import ForwardSplits
from marginwise.selection.plans import make_plan
from marginwise.support.arrays import Floats, Ints, outcome_of
from marginwise.support.sampling import drawn_rows


class Material(NamedTuple):
    examples: Examples  # of positive weight
    table: Floats  # the encoded one of the formula's inputs
    aside: Examples | None  # for a certificate
    are_seen: bool


def for_screening(options: Options, formula: Formula, kept: list[str]) -> Options:
    """Under these, whatever the formula reads counts as an input, and no row is set aside."""
    return replace(options, constraints=NamedConstraints({}, kept, {}), allow=formula.input_names, policy=None)


def _with_rows_aside(formula: Formula, whole: Material, options: Options) -> Material:
    """The draw is that of the fit, so the training rows fall into the same two parts again."""
    assert options.policy is not None
    examples, table = whole.examples, whole.table
    units = screened_quietly(examples, for_screening(options, formula, [])).units
    places, others = options.policy.set_aside(len(table), CERTIFICATION_SHARE, options.random_state, units)
    return Material(examples.take(places), table[places], examples.take(others), whole.are_seen)


def material_of(
    formula: Formula, baseline: Baseline | None, n_learned: int | None, examples: Examples, options: Options
) -> Material:
    """Rows are set aside for a certificate only if it is known that the formula has never learned from them."""
    examples = examples.with_weight()
    table, has_certificate = formula.read(examples.frame), bool(options.policy and options.policy.max_error)
    # Of a tall table the model has the histograms of a sample only, but it has counted its terms' rows in all of it.
    n_rows = len(table) - round(CERTIFICATION_SHARE * len(table)) * has_certificate
    may_be_own = is_tall(n_rows) and n_rows == n_learned
    alike = [] if may_be_own else likenesses(formula, baseline, n_learned, table, examples.rows.weights)
    whole = Material(examples, table, None, any(own.is_too_alike for own in alike))
    if not has_certificate:
        return whole._replace(are_seen=has_rows_of_terms(formula, table)) if may_be_own else whole
    split = _with_rows_aside(formula, whole, options)
    if are_last_rows(formula, baseline, split.table, split.examples.rows.weights) or (
        may_be_own and has_rows_of_terms(formula, split.table)
    ):
        return split._replace(are_seen=True)
    if alike and not whole.are_seen and all(own.excludes_overlap(1 - CERTIFICATION_SHARE) for own in alike):
        return split
    return whole._replace(are_seen=True)


def training_of(formula: Formula, material: Material, strata: Ints, options: Options) -> Training:
    """With folds, for the estimates. Of many rows it has a sample, in which a rare stratum keeps more of its own."""
    examples, table, sizes = material.examples, material.table, np.bincount(strata)
    chances = np.minimum(np.maximum(tuning.REVISION_ROWS / strata.size, tuning.REVISION_STRATUM / sizes[strata]), 1.0)
    if chances.mean() < 0.8:
        drawn = drawn_rows(chances)
        examples, table, strata = examples.take(drawn), table[drawn], strata[drawn]
        lifts = chances.max() / chances[drawn]
        examples = replace(examples, rows=examples.rows._replace(weights=examples.rows.weights * lifts))
    (y, weights), cv = examples.rows, splits_of(examples, options)
    with warnings.catch_warnings(action="ignore"):
        plan = make_plan(
            options.selection,
            cv,
            examples.frame,
            strata,
            weights,
            examples.groups,
            options.random_state,
            y=outcome_of(y),
        )
    return Training(
        examples=examples,
        aside=material.aside,
        columns=list(formula.inputs),
        constraints=Constraints.none(len(formula.inputs)),
        table=table,
        plan=plan,
        periods=cv.periods if isinstance(cv, ForwardSplits) else None,
        has_units=examples.groups is not None,
        left_out={},
        notes=[],
    )
