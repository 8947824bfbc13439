"""The one description of a model's arithmetic, of which each target is a printer."""

from collections.abc import Sequence

import numpy as np

from marginwise.export.decisions import add_decision, class_values
from marginwise.export.expressions import Name, call
from marginwise.export.numbers import add_exposure, add_number, add_risks
from marginwise.export.probabilities import add_probabilities
from marginwise.export.program import Output, Program, Steps, stem
from marginwise.export.scores import add_scores
from marginwise.formula import Formula, Hazards, NumericLink
from marginwise.tables.columns import Column


def _formula_of(model: object) -> Formula:
    formula = model if isinstance(model, Formula) else getattr(model, "formula_", None)
    if not isinstance(formula, Formula):
        raise ValueError(
            f"This {type(model).__name__} has no formula to export. An AdaptiveClassifier, an AdaptiveRegressor, "
            "an AdaptiveSurvival, a ScorecardClassifier, a SparseSVC and a SparseSVCCV have one, once they are fitted."
        )
    return formula


def _add_classes(steps: Steps, formula: Formula, scores: list[Name]) -> list[Output]:
    stems = [stem(str(name), f"class_{place}") for place, name in enumerate(formula.classes, 1)]
    proba = add_probabilities(steps, formula.link, scores, stems)
    prediction, rejected = add_decision(steps, formula, scores, proba, stems)
    outputs = [Output("prediction", prediction, type(class_values(formula)[0])), Output("rejected", rejected, bool)]
    if proba:
        outputs += [Output(f"probability_{formula.classes[at]}", proba[at], float) for at in formula.class_order]
    return outputs


def describe(
    model: object, coverage: float | None = None, exposure: str | None = None, times: Sequence[float] | None = None
) -> Program:
    """The steps of a fitted estimator or a `Formula`. The options are those of `to_sql`."""
    formula, steps = _formula_of(model), Steps()
    formula.check_request(coverage=coverage, exposure=exposure, times=times)
    if not isinstance(exposure, str | None):
        raise TypeError(f"exposure takes the name of a column; got {type(exposure).__name__}.")
    inputs, of_exposure = {column.name: column for column in formula.inputs}, None
    if exposure is not None:
        of_exposure = add_exposure(steps, inputs.setdefault(exposure, Column(exposure, "number")))

    scores = add_scores(steps, formula)
    if formula.is_card:
        scores = [steps.add("points", call("round", scores[0]))]
    if isinstance(formula.link, Hazards):
        asked = np.atleast_1d(formula.link.horizon if times is None else times).tolist()
        outputs = add_risks(steps, formula.link, scores[0], asked)
    elif isinstance(formula.link, NumericLink):
        outputs = add_number(steps, formula.link, scores[0], of_exposure, coverage)
    else:
        outputs = _add_classes(steps, formula, scores)
    if formula.is_card:
        outputs.append(Output("points", scores[0], int))
    return Program(formula, tuple(inputs.values()), steps.needed_by(outputs), tuple(outputs))
