"""What a reader must know about a formula's columns before trusting its estimated error."""

import numpy as np

from marginwise.formula import Formula, Profile
from marginwise.formula.terms import term_values
from marginwise.learning.assess.contradictions import contradicted
from marginwise.learning.finish.formulas import Finished
from marginwise.learning.prepare import Problem


def _period(profile: Profile) -> str:
    first, last = np.floor([profile.low, profile.high]).astype("datetime64[D]")
    return f"{first} to {last}"


def _of_inputs(problem: Problem, formula: Formula) -> list[str]:
    notes, table = [], problem.table
    places = {column.name: at for at, column in enumerate(table.columns)}
    for column, profile in zip(formula.inputs, formula.profiles, strict=True):
        if problem.target.is_given_away(table.codes[places[column.name]], problem.training.rows, len(places)):
            notes.append(
                f"{column.name!r} alone predicts the target almost perfectly, which may be leakage. "
                "If it is only known after the outcome, drop it: "
                "the estimated error will not hold without it."
            )
        if column.kind == "date":
            notes.append(
                f"The formula uses the calendar date {column.name!r}, so the estimated error holds only for dates "
                f"from about {_period(profile)}. For later rows, give the time since that date instead."
            )
    return notes


def _of_monotonic_constraints(problem: Problem, finished: Finished) -> list[str]:
    if not problem.options.constraints.monotone:
        return []
    formula, path, rows = finished.formula, finished.frontier.path, problem.training.rows
    table = problem.training.inputs_of(formula, np.arange(rows.y.size))
    residuals, variances = path.target.score_residuals(path.target.predicted_by(formula, table), rows)
    terms = term_values(formula.terms, formula.inputs, table)
    return [
        f"The data clearly contradict the monotonic constraint on {problem.table.columns[at].name!r}, "
        "over some or all of "
        "its range. The formula still obeys it."
        for at in contradicted(
            problem.linear if path.name == "linear" else problem.additive,
            terms,
            rows.counts * residuals,
            rows.counts * variances,
        )
    ]


def notes_on(finished: Finished) -> list[str]:
    problem = finished.frontier.path.problem
    return [
        *problem.training.notes,
        *_of_inputs(problem, finished.formula),
        *problem.target.notes(problem.training.rows),
        *_of_monotonic_constraints(problem, finished),
    ]
