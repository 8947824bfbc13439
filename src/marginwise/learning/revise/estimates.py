"""What a changed formula can be expected to do on new rows, and what the change cost."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, cast

import numpy as np

from marginwise.formula import Formula
from marginwise.learning import tuning
from marginwise.learning.assess.held_out import Validation, held_out_of
from marginwise.learning.assess.results import Assessor, Findings, Verdict
from marginwise.learning.data.training import Training
from marginwise.learning.finish.drafts import Sample, sides_of
from marginwise.learning.finish.formulas import AllRows, Finished
from marginwise.learning.revise.anchoring import anchored, is_surer
from marginwise.learning.revise.bench import Bench, Changed
from marginwise.learning.revise.jackknife import Folds, Jackknife
from marginwise.learning.revise.levels import with_best_level
from marginwise.learning.revise.scoring import Scoring
from marginwise.metrics.estimates import Estimate
from marginwise.selection.cv_scores import CvScores
from marginwise.selection.estimates import Rechoices
from marginwise.tables.columns import Column


class Record(NamedTuple):
    """What the search's own folds said of the formula as it stands."""

    performance: Any
    loss: float | None  # as in the table of sizes. A file of format 1 has none.
    has_level_of_fit: bool  # whether nothing has moved its mean prediction since


@dataclass(frozen=True)
class Estimates(Generic[Findings]):
    verdict: Verdict[Findings]
    performance: Any  # that of the verdict, with what the search's own folds showed beyond it
    loss: float
    loss_change: Estimate
    are_rows_seen: bool


def _growth(scoring: Scoring, training: Training, old: Formula, new: Formula) -> float:
    """By which the scores have been multiplied. Undoing their shrinkage also multiplies the luck that is in them."""
    before, after = (scoring.scores(own, training.table_of(own.inputs)) for own in (old, new))
    if len(before) > 1 and scoring.linked.is_relative:
        before = before - before.mean(axis=0)
    before = (before - (before @ training.rows.shares)[:, None]) * training.rows.shares**0.5
    return float(np.vdot(before, after * training.rows.shares**0.5) / (np.vdot(before, before) + 1e-300))


def _unfixed(formula: Formula, fixed: Collection[str]) -> set[str]:
    return {term.name for term in formula.terms} - set(fixed)


def _on_training_rows(bench: Bench, changed: Changed, training: Training, record: Record) -> tuple[Folds, Folds, float]:
    """Those of the old formula and of the new, and the luck of the search in standard errors."""
    scoring, formula = bench.scoring, bench.formula
    old = Jackknife.of(formula, scoring, training, _unfixed(formula, bench.fixed))
    new = Jackknife.of(changed.formula, scoring, training, _unfixed(changed.formula, changed.fixed))
    stretch, luck = 1.0, np.inf
    if record.loss is not None:
        as_fitted = old
        if not record.has_level_of_fit:  # That loss was not of a formula whose level had been moved by hand.
            as_fitted = replace(old, formula=with_best_level(scoring, formula, *bench.sample, None))
        stretch, luck = as_fitted.stretch_for(record.loss)
    growth = max(_growth(scoring, training, formula, changed.formula), 1.0)
    fitted_share = len(changed.fitted) / max(len(changed.formula.terms), 1)
    return old.stretched(stretch), new.stretched(max(growth * stretch, fitted_share)), luck


def _on_new_rows(bench: Bench, changed: Changed, training: Training) -> tuple[Folds, Folds]:
    no_step = np.zeros((1 + len(bench.formula.terms), bench.formula.intercepts.size))
    old = Jackknife(bench.formula, bench.scoring.target, training, [no_step] * len(training.plan.draws))
    new = Jackknife.of(changed.formula, bench.scoring, training, changed.fitted)
    return old.stretched(0.0), new.stretched(1.0, with_own_links=changed.is_level_fitted)


def _performance_of(verdict: Verdict[Any]) -> Any:
    return getattr(verdict.findings, "performance", verdict.findings)


def _loss_change(scoring: Scoring, old: CvScores, new: CvScores) -> tuple[float, Estimate]:
    """The new loss, and the change with the interval of a paired difference."""
    both = old.concat(new)
    (before, after), means = next(iter(scoring.target.size_measures(both).values())), both.mean("loss")
    unit = before / means[0] if means[0] else 1.0
    change, reach = float(after - before), float(1.96 * unit * both.standard_error("loss", versus=0)[1])
    return float(after), Estimate(change, change - reach, change + reach)


def _all_rows(bench: Bench) -> AllRows:
    """For what is counted on every row, though the estimates come from a sample."""

    def in_one_block(columns: list[Column], function: Callable[[Sample], Any]) -> Any:
        places = [bench.formula.input_names.index(column.name) for column in columns]
        return function(Sample(bench.table[:, places], bench.rows))

    return AllRows(
        lambda draft: draft.coefs[0], lambda draft: sides_of(draft.features(bench.table)[1:]).min(axis=0), in_one_block
    )


def _validation(folds: Folds, bench: Bench, training: Training) -> Validation:
    """There was no search, and so there is no frontier and no choice. A verdict needs neither."""
    all_rows = _all_rows(bench) if len(training.table) < len(bench.table) else None
    finished = Finished(
        cast(Any, None), folds.formula, training.table_of(folds.formula.inputs), folds.by_draw, all_rows
    )
    only_choice = Rechoices(folds.scores, lambda counts: np.zeros(len(counts), dtype=np.int64), 0)
    held_out = held_out_of(training, folds.predicted)
    periods = None if training.periods is None else training.periods.take(held_out.places)
    return Validation(training, finished, held_out, folds.scores, only_choice, 0.0, periods)


def _has_other_targets(bench: Bench) -> bool:
    """The same rows may come with new outcomes. The level that the fit gave the formula then suits them no more."""
    scoring, formula, (table, rows) = bench.scoring, bench.formula, bench.sample
    scores = scoring.scores(formula, table)
    best = with_best_level(scoring, formula, table, rows, scoring.decimals(scores, rows))
    predicted = (scoring.target.predicted_by(own, table) for own in (formula, best))
    gains = rows.shares * np.subtract(*(scoring.target.row_losses(own, rows.y)["loss"][:, 0] for own in predicted))
    return bool(gains.sum() > tuning.OTHER_TARGETS * np.linalg.norm(gains - rows.shares * gains.sum()) + 1e-12)


def estimate(
    bench: Bench, changed: Changed, training: Training, assessor: Assessor[Findings], record: Record | None
) -> Estimates[Findings]:
    """With no ``record``, the rows are new to the formula."""
    if record is None or (record.has_level_of_fit and _has_other_targets(bench)):
        old, new = _on_new_rows(bench, changed, training)
        verdict = assessor.verdict(_validation(new, bench, training))
        loss, change = _loss_change(bench.scoring, old.scores, new.scores)
        return Estimates(verdict, _performance_of(verdict), loss, change, are_rows_seen=False)
    old, new, luck = _on_training_rows(bench, changed, training, record)
    verdict = assessor.verdict(_validation(new, bench, training))
    performance = _performance_of(verdict)
    # The stretch matches the loss alone. To learn what it misses of the other measures, the old formula is measured.
    is_sample = len(training.table) < len(bench.table)
    if is_sample or tuning.is_worth_anchoring(luck, len(training.table)) or is_surer(performance, record.performance):
        with warnings.catch_warnings(action="ignore"):  # They were given when that formula was made.
            before = _performance_of(assessor.verdict(_validation(old, bench, training)))
        performance = anchored(performance, before, record.performance)
    loss, change = _loss_change(bench.scoring, old.scores, new.scores)
    loss = loss if record.loss is None else record.loss + change.value
    return Estimates(verdict, performance, loss, change, are_rows_seen=True)
