"""The last step: the formula with its decision rule or its intervals, and all that its estimator says of it."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from marginwise.formula import Formula
from marginwise.formula.contrasts import AdjustedEffect
from marginwise.formula.drift import Baseline
from marginwise.formula.spreads import Spread
from marginwise.learning.assess import tables
from marginwise.learning.assess.held_out import Validation, validate
from marginwise.learning.assess.notes import notes_on
from marginwise.learning.assess.spreads import effect_spreads
from marginwise.learning.effects.double_selection import adjusted_effects
from marginwise.learning.finish.formulas import Finished
from marginwise.learning.reference.candidates import Candidates

Findings = TypeVar("Findings", covariant=True)


class Verdict(NamedTuple, Generic[Findings]):
    formula: Formula  # complete
    findings: Findings  # its measures, and whatever else this kind of model has
    reject_rate: float = 0.0


class Assessor(Protocol[Findings]):
    """What is particular to a kind of estimator: how its formula decides, and by what it is measured."""

    def verdict(self, validation: Validation) -> Verdict[Findings]: ...


@dataclass(frozen=True)
class Result(Generic[Findings]):
    formula: Formula
    findings: Findings
    n_rows: int  # of positive weight, that it was fitted on
    baseline: Baseline
    spreads: dict[str, Spread]
    adjusted_effects: dict[str, AdjustedEffect]  # of the kept columns
    stability: pd.Series
    frontier: pd.DataFrame
    left_out: dict[str, str]
    notes: list[str]
    # Of the reference:
    dictionary: str
    variant: dict[str, str]
    alpha: float
    gap: float
    candidates: pd.DataFrame
    path: pd.DataFrame


def assess(candidates: Candidates, finished: Finished, assessor: Assessor[Findings]) -> Result[Findings]:
    validation = validate(candidates, finished)
    formula, findings, reject_rate = assessor.verdict(validation)
    training, frontier = validation.training, finished.frontier
    origin = training.examples.origin
    kept = [name for name in candidates.problem.options.constraints.kept if name in formula.input_names]
    point = None if frontier.at is None else frontier.path.points[frontier.at]
    return Result(
        formula=formula,
        findings=findings,
        n_rows=int(np.count_nonzero(training.rows.weights)) if origin is None else origin.n_rows,
        baseline=Baseline.of(formula, finished.table, training.examples.rows.weights, reject_rate),
        spreads=effect_spreads(finished),
        adjusted_effects=adjusted_effects(formula, frontier.path.target, training, kept),
        stability=tables.stability(finished),
        frontier=tables.size_table(validation),
        left_out=training.left_out,
        notes=notes_on(finished),
        dictionary=frontier.path.name,
        variant=frontier.path.target.description,
        alpha=tables.EMPTY_ALPHA if point is None else point.alpha,
        gap=0.0 if point is None else point.fits[0].gap,
        candidates=tables.candidate_table(candidates),
        path=tables.path_table(frontier, formula.input_names),
    )
