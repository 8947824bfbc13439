"""A whole revision: the change, the rule or the intervals that go with it, the estimates, and the entry in the log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple

import numpy as np

from marginwise.formula import Formula
from marginwise.formula.contrasts import AdjustedEffect
from marginwise.formula.drift import Baseline
from marginwise.formula.revisions import Revision
from marginwise.learning.assess.results import Assessor, Findings
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples
from marginwise.learning.data.tall import tall_table_of
from marginwise.learning.data.training import make_training
from marginwise.learning.effects.double_selection import adjusted_effects
from marginwise.learning.finish.drafts import Sample
from marginwise.learning.revise.bench import Bench, Changed
from marginwise.learning.revise.estimates import Record, estimate
from marginwise.learning.revise.rows import Material, for_screening, training_of
from marginwise.learning.revise.scoring import Scoring
from marginwise.learning.targets.base import Target
from marginwise.support.arrays import Floats
from marginwise.support.parallel import one_blas_thread

_OF_SEEN_ROWS = (
    "The model was trained on these rows, so its estimates are those of the original fit, adjusted for this change. "
    "They do not allow for a change that was itself chosen by looking at the rows."
)
_OF_NEW_ROWS = (
    "These rows were treated as new to the model, and its estimates now come from them alone. They do not allow for "
    "a change that was chosen by looking at the rows, nor for any rows that the model had learned from."
)
_OF_FORMAT_1 = "The model's file kept no held-out loss, so only the error and the cost allow for the first search."


class Standing(NamedTuple):
    """A model before the change."""

    formula: Formula
    record: Record
    fixed: tuple[str, ...]


@dataclass(frozen=True)
class Outcome(Generic[Findings]):
    formula: Formula
    findings: Findings
    performance: Any
    baseline: Baseline
    revision: Revision


def flipped_share(old: Formula, new: Formula, tables: tuple[Floats, Floats], weights: Floats) -> float | None:
    """Of the rows whose label or rejection differs. Each formula has its own table of them."""
    if not old.classes.size:
        return None
    before, after = (own.outcome_of(table).decision for own, table in zip((old, new), tables, strict=True))
    differs = (before.rejected != after.rejected) | (~after.rejected & (before.label != after.label))
    return float(np.average(differs, weights=weights))


def run(
    standing: Standing,
    material: Material,
    setting: tuple[Target, Options, Assessor[Findings]],
    kind: Literal["revise", "recalibrate"],
    change: Callable[[Bench], Changed],
) -> Outcome[Findings] | None:
    """None if nothing changes."""
    (target, options, assessor), old, rows = setting, standing.formula, material.examples.rows
    with one_blas_thread:
        training = training_of(old, material, target.strata(rows.y), options)
        sample = Sample(training.table, training.rows)
        bench = Bench(old, standing.fixed, Scoring.of(target, rows, options), material.table, rows, sample)
        changed = change(bench)
        if not changed.sentences:
            return None
        found = estimate(bench, changed, training, assessor, standing.record if material.are_seen else None)
        new = replace(found.verdict.formula, adverse=old.adverse)
        table = bench.table_of(new)
        notes = [_OF_SEEN_ROWS if found.are_rows_seen else _OF_NEW_ROWS]
        if found.are_rows_seen and standing.record.loss is None:
            notes.append(_OF_FORMAT_1)
        revision = Revision(
            kind=kind,
            changes=tuple(changed.sentences),
            n_rows=rows.y.size,
            loss_name=target.loss_name,
            loss=found.loss,
            loss_change=found.loss_change,
            flipped=flipped_share(old, new, (sample.table, bench.sample_of(new)), sample.rows.weights),
            fixed=tuple(sorted(changed.fixed)),
            notes=tuple(notes),
        )
        baseline = Baseline.of(new, table, rows.weights, found.verdict.reject_rate)
    return Outcome(new, found.verdict.findings, found.performance, baseline, revision)


def effects_of_inputs(
    formula: Formula, examples: Examples, target: Target, options: Options
) -> dict[str, AdjustedEffect]:
    """For each of them, on rows that are screened and sampled as in the fit."""
    options = for_screening(options, formula, options.constraints.kept)
    with one_blas_thread:
        if table := tall_table_of(examples, options, may_sample=True):
            from marginwise.learning.tall.draws import draw  # A table that is not tall need not compile it.

            examples = draw(table, target, options)
        training = make_training(examples, target.strata(examples.rows.y), options)
        return adjusted_effects(formula, target.fitted_to(training.rows, options), training, formula.input_names)
