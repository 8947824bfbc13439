"""The steps from the score to a number, a rate or a hazard, and to what users ask for beside it."""

from collections.abc import Sequence

import numpy as np

from marginwise.export.expressions import (
    Branch,
    Expression,
    Measure,
    Name,
    Product,
    call,
    case,
    clip,
    number,
    total,
    weighted,
)
from marginwise.export.program import Output, Steps, column_stem, stem
from marginwise.formula import Hazards, Log, NumericLink
from marginwise.formula.links import LARGEST_LOG_RATIO, risk_title
from marginwise.tables.columns import Column

#: A little beyond this, exp underflows, and several targets stop with an error.
_LARGEST_EXPONENT = 700.0
#: No logarithm is taken of less.
_TINY = 1e-300


def _add_unit(steps: Steps, prediction: Name, power: float) -> tuple[Name, ...]:
    """The prediction to the ``power``, as factors."""
    if power in (0, 1):
        return (prediction,) if power else ()
    raised = call("exp", weighted([power], [call("ln", call("max", prediction, _TINY))]))
    return (steps.add("unit_of_error", raised),)


def _add_interval(steps: Steps, link: NumericLink, prediction: Name, coverage: float) -> list[Output]:
    """It follows `NumericLink.around`."""
    assert link.intervals is not None
    intervals, at = link.intervals, link.intervals.place_of(coverage)
    if np.isinf(intervals.upper[:, at]).any():
        raise ValueError(f"The model had too few training rows for an interval with a coverage of {coverage:g}.")
    unit, outputs = _add_unit(steps, prediction, intervals.power), []
    for title, ends in ("lower", intervals.lower[:, at]), ("upper", intervals.upper[:, at]):
        bands = zip(intervals.cuts.tolist(), ends.tolist(), strict=False)
        branches = [Branch(call("<=", prediction, cut), number(end)) for cut, end in bands]
        error = steps.add(f"{title}_error", case(branches, number(ends[-1])))
        end: Expression = total([Product(1.0, (prediction,)), Product(1.0, (error, *unit))])
        if link.is_never_negative:
            end = call("max", end, 0)
        outputs.append(Output(title, steps.add(f"{title}_end", end), float))
    return outputs


def add_exposure(steps: Steps, column: Column) -> Name:
    """A row that lacks it has no answer."""
    return steps.add(f"{column_stem(column.name)}_value", Measure(column, (), is_required=True, is_flag=False))


def add_number(
    steps: Steps, link: NumericLink, score: Name, exposure: Name | None, coverage: float | None
) -> list[Output]:
    prediction, outputs = score, []
    if isinstance(link, Log):
        prediction = steps.add("rate" if exposure else "prediction", call("exp", score))
    elif link.is_never_negative:
        prediction = steps.add("prediction", call("max", score, 0))
    if exposure:
        outputs.append(Output("rate", prediction, float))
        prediction = steps.add("prediction", total([Product(1.0, (prediction, exposure))]))
    if coverage is not None:
        outputs += _add_interval(steps, link, prediction, coverage)
    return [Output("prediction", prediction, float), *outputs]


def add_risks(steps: Steps, link: Hazards, score: Name, times: Sequence[float]) -> list[Output]:
    """It follows `Hazards.risks`."""
    prediction = steps.add("prediction", weighted([link.per_point], [score])) if link.per_point else score
    steps.stage = "probabilities"
    ratio = steps.add("hazard_ratio", call("exp", clip(prediction, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)))
    outputs = [Output("prediction", prediction, float)]
    for time, hazard in dict(zip(times, link.cumulative_hazards(times).tolist(), strict=True)).items():
        survival = call("exp", call("max", weighted([-hazard], [ratio]), -_LARGEST_EXPONENT))
        title = risk_title(time)
        outputs.append(Output(title, steps.add(stem(title, "risk"), weighted([-1], [survival], 1.0)), float))
    return outputs
