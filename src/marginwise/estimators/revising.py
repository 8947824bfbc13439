"""A fitted formula estimator after a change: the copy, and all that it must then say of itself."""

import copy
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.estimators import new_rows
from marginwise.estimators.arguments import Arguments
from marginwise.formula import Formula
from marginwise.formula.cards import Card
from marginwise.formula.companions import pass_on
from marginwise.formula.drift import Baseline
from marginwise.formula.revisions import Revision
from marginwise.learning.data.constraints import NamedConstraints
from marginwise.learning.revise import rounds
from marginwise.learning.revise.bench import Bench, Changed
from marginwise.learning.revise.estimates import Record
from marginwise.learning.revise.rows import material_of
from marginwise.metrics.estimates import Estimate
from marginwise.support.arrays import Floats
from marginwise.support.text import listing
from marginwise.support.warning import warn_caller
from marginwise.tables.backends import is_dask
from marginwise.tables.counts import WeightKind

if TYPE_CHECKING:
    from marginwise.estimators.formula_estimator import FormulaEstimator, Task

Model = TypeVar("Model", bound="FormulaEstimator")

_WITHOUT_LABELS = (
    "There were no labels to evaluate it on, so the estimates and any prediction intervals are still those from before."
)


def _constraints_of(model: "FormulaEstimator") -> NamedConstraints:
    """By the names of the columns, also where the parameters number them."""
    names = pd.DataFrame(columns=list(model.formula_.header.names))
    return NamedConstraints.of(names, model.monotone, model.keep, model.knots)


def _frame_of(model: "FormulaEstimator", arguments: Arguments) -> pd.DataFrame:
    formula = model._fitted_formula()
    if is_dask(arguments.X):
        raise ValueError(
            "This needs rows in memory, but X is a table in partitions. Pass it as one table, or a sample."
        )
    arguments.require_aligned()
    return formula.header.match(arguments.X, formula.input_names)


def _task_of(model: "FormulaEstimator", arguments: Arguments, weight_kind: WeightKind) -> "Task":
    """That of a fit which may choose nothing that this model has chosen, and knows only of its inputs."""
    frame, formula, constraints = _frame_of(model, arguments), model.formula_, _constraints_of(model)
    if arguments.y is None:
        raise ValueError("y must have the target of each row; got None.")
    pinned = copy.copy(model).set_params(
        monotone={name: sign for name, sign in constraints.monotone.items() if name in formula.input_names},
        keep=[name for name in constraints.kept if name in formula.input_names],
        knots=None,
        allow=None,
        cv=model.cv if isinstance(model.cv, Integral) else 5,  # Splits may list the rows of the fit.
    )
    task = pinned._task(pinned._pin(arguments._replace(X=frame)), weight_kind)
    for note in task.given.observations.notes if task.given.observations.rows is not None else []:
        warn_caller(note)
    return task


def _standing(model: "FormulaEstimator") -> rounds.Standing:
    losses = [revision.loss for revision in model.revisions_ if revision.loss is not None]
    if not losses and model.frontier_ is not None:
        chosen = model.frontier_[model.frontier_["chosen"]]
        losses = chosen["log_loss" if "log_loss" in chosen else "loss"].tolist()
    fixed = model.revisions_[-1].fixed if model.revisions_ else ()
    has_level_of_fit = all(own.kind == "revise" and not own.fixed for own in model.revisions_)
    record = Record(model.performance_, losses[-1] if losses else None, has_level_of_fit)
    return rounds.Standing(model.formula_, record, fixed)


def _shapes(formula: Formula) -> dict[str, set[object]]:
    """For each input, its terms with their coefficients."""
    shapes: dict[str, set[object]] = {name: set() for name in formula.input_names}
    for term, coefs in zip(formula.terms, formula.coefficients.tolist(), strict=True):
        for name in term.columns:
            shapes[name].add((term.factors, *coefs))
    return shapes


def _successor(model: Model, formula: Formula, baseline: Baseline | None, revision: Revision) -> Model:
    """A copy with this formula. What it said of a column stays for as long as it is true."""
    revised, old, constraints = copy.copy(model), model.formula_, _constraints_of(model)
    pass_on(old, formula)
    before, after = _shapes(old), _shapes(formula)
    dropped = before.keys() - after.keys()
    revised.formula_, revised.baseline_, revised.revisions_ = formula, baseline, [*model.revisions_, revision]
    revised.stability_ = model.stability_[formula.importances.index]
    revised.spreads_ = {name: own for name, own in model.spreads_.items() if after.get(name) == before[name]}
    revised.adjusted_effects_ = {name: own for name, own in model.adjusted_effects_.items() if name in after}
    revised.notes_ = [note for note in model.notes_ if not any(repr(name) in note for name in dropped)]
    if dropped & set(constraints.kept):
        revised.keep = [name for name in constraints.kept if name not in dropped] or None
    if recut := {name for name in constraints.knots if _knots(old, name) != _knots(formula, name)}:
        revised.knots = {name: own for name, own in constraints.knots.items() if name not in recut} or None  # type: ignore[misc]
    return revised


def _knots(formula: Formula, name: str) -> set[float]:
    factors = (factor for term in formula.terms for factor in term.factors if factor.column.name == name)
    return {knot for factor in factors for knot in factor.knots}


def _unchanged(model: Model, kind: Literal["revise", "recalibrate"], n_rows: int) -> Model:
    standing, no_change = _standing(model), Estimate(0.0, 0.0, 0.0)
    flipped = 0.0 if model.formula_.classes.size else None
    revision = Revision(kind, ("Nothing was changed.",), n_rows, "loss", None, no_change, flipped, standing.fixed, ())
    return _successor(model, model.formula_, model.baseline_, revision)


def changed_model(
    model: Model,
    arguments: Arguments,
    weight_kind: WeightKind,
    kind: Literal["revise", "recalibrate"],
    change: Callable[[Bench], Changed],
) -> Model:
    task, source = _task_of(model, arguments, weight_kind), model
    material = material_of(model.formula_, model.baseline_, model.n_samples_, task.examples, task.options)
    if material.aside is None and (source := model._without_promise()) is not model:
        task = _task_of(source, arguments, weight_kind)
    outcome = rounds.run(_standing(source), material, (task.target, task.options, task.assessor), kind, change)
    if outcome is None:
        return _unchanged(model, kind, len(material.table))
    revised = _successor(source, outcome.formula, outcome.baseline, outcome.revision)
    revised._adopt_findings(outcome.findings)
    revised.performance_ = outcome.performance
    notes = revised._after_revision(model, are_rows_seen=material.are_seen)
    revised.revisions_[-1] = replace(outcome.revision, notes=(*outcome.revision.notes, *notes))
    return revised


def recalibrated_to_rate(model: Model, arguments: Arguments, weight_kind: WeightKind, rate: object) -> Model:
    frame = _frame_of(model, arguments)
    exposures = model._exposures(arguments._replace(X=frame), len(frame))
    return model_at_rate(model, model.formula_.read(frame), arguments.sample_weight, exposures, weight_kind, rate)


def model_at_rate(
    model: Model,
    table: Floats,
    sample_weight: ArrayLike | None,
    exposures: Floats,
    weight_kind: WeightKind,
    rate: object,
) -> Model:
    """``table`` is the encoded one of its inputs."""
    old, source = model.formula_, model._without_promise()
    arguments = Arguments(pd.DataFrame(table), None, sample_weight)
    given = new_rows.given_rows(arguments, np.zeros(len(table)), weight_kind)
    table, exposures, weights = (
        given.observations.repeat(table),
        given.observations.repeat(exposures),
        given.rows.weights,
    )
    formula, sentence = source._at_rate(table, weights * exposures, rate)
    reject_rate = float(np.average(formula.outcome_of(table).decision.rejected, weights=weights))
    revision = Revision(
        kind="recalibrate",
        changes=(sentence,),
        n_rows=int(np.count_nonzero(weights)),
        loss_name="loss",
        loss=None,
        loss_change=None,
        flipped=rounds.flipped_share(old, formula, (table, table), weights),
        fixed=_standing(model).fixed,
        notes=(_WITHOUT_LABELS,),
    )
    revised = _successor(source, formula, Baseline.of(formula, table, weights, reject_rate), revision)
    if formula.is_card:  # Its bands are as they were, but its totals mean something else.
        card = Card(formula)
        bands, risks = card.tables_with(*card.observe_rates(table, weights, lambda _: np.nan))
        shown = cast(Any, revised)
        shown.table_, shown.risks_ = shown.table_.assign(points=bands["points"]), risks
    notes = revised._after_revision(model, are_rows_seen=False)
    revised.revisions_[-1] = replace(revision, notes=(*revision.notes, *notes))
    return revised


def model_with_intervals(model: Model, arguments: Arguments, weight_kind: WeightKind) -> Model:
    task, formula = _task_of(model._without_promise(), arguments, weight_kind), model.formula_
    not_inputs = {*model.left_out_, *task.examples.frame.columns, formula.exposure, task.examples.time_column}
    if absent := [name for name in formula.header.names if name not in not_inputs]:
        raise ValueError(f"The intervals adjust for every column of training, and X lacks {listing(absent)}.")
    frame = task.examples.frame
    examples = replace(task.examples, frame=frame[[name for name in formula.header.names if name in frame]])
    revised = copy.copy(model)
    revised.adjusted_effects_ = rounds.effects_of_inputs(formula, examples, task.target, task.options)
    return revised
