"""The whole model as text, from the input columns to the decision."""

import numpy as np

from marginwise.decisions.rules import Rule
from marginwise.dictionaries.terms import GAP, LEVEL, NONE, STEP, number_text
from marginwise.learning.model import Model
from marginwise.support.arrays import Floats, Labels
from marginwise.tables.frames import RARE


def formula_text(model: Model, rule: Rule, classes: Labels, digits: int) -> str:
    names = [str(name) for name in classes]
    scores = ["score"] if model.scheme.kind == "binary" else [f"score[{s}]" for s in model.scheme.score_names(classes)]
    sections = [_score_lines(model, output, score, digits) for output, score in enumerate(scores)]
    sections += [_input_lines(model), _probability_lines(model, names, scores, digits)]
    sections.append(_label_lines(rule, names, digits) + _rejection_lines(model, rule, names, scores, digits))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"


def _score_lines(model: Model, output: int, score: str, digits: int) -> list[str]:
    coef, intercept, dictionary = model.coef[output], model.intercept[output], model.dictionary
    # Large terms that cancel need more digits for their sum to keep as many.
    largest = np.max(np.abs(coef * model.term_means), initial=1.0)
    digits = min(17, digits + int(np.log10(largest)))
    names = dictionary.names(model.columns)
    is_test = (dictionary.kinds[dictionary.terms[:, 0]] >= STEP) & (dictionary.terms[:, 1] == NONE)
    lines = [f"{score} = {intercept + 0.0:.{digits}g}"]
    for term in np.argsort(-np.abs(coef) * model.term_deviations, kind="stable"):
        if coef[term]:
            lines.append(f"  {_signed(coef[term], digits)} * " + (f"({names[term]})" if is_test[term] else names[term]))
    return lines


def _input_lines(model: Model) -> list[str]:
    dictionary, lines = model.dictionary, []
    if (dictionary.kinds >= STEP).any():
        lines.append("A condition in brackets is 1 if it holds, and else 0.")
    for at, column in enumerate(model.columns):
        fill, own = dictionary.fills[at], dictionary.columns == at
        if column.kind == "date":
            lines.append(f"{column.name} is in days since 1970-01-01.")
        if column.kind != "category":
            if column.has_gaps and (dictionary.kinds[own] != GAP).any():
                lines.append(f"A missing {column.name} counts as {number_text(fill)}.")
            continue
        recode = dictionary.recodes[at]
        if recode[-1] in dictionary.knots[own & (dictionary.kinds == LEVEL)]:
            kept = ", ".join(repr(level) for code, level in enumerate(column.levels) if recode[code] == code)
            other = "rare" if recode[-1] == RARE else repr(column.levels[int(recode[-1])])
            gaps = ", but not a missing one," if np.isnan(fill) else ""
            lines.append(f"Any {column.name} other than {kept}{gaps} counts as {other}.")
    return lines


def _probability_lines(model: Model, names: list[str], scores: list[str], digits: int) -> list[str]:
    if model.scheme.kind == "binary":
        return [f"P[{names[1]}] = 1 / (1 + exp(-score))", f"P[{names[0]}] = 1 - P[{names[1]}]"]
    (clipped, plain), lines = model.calibration.slopes, []
    for k, name in enumerate(names):
        if model.scheme.kind == "ovo":
            own = [
                ("-" if k == a else "") + s for s, a, b in zip(scores, *model.scheme.pairs, strict=True) if k in (a, b)
            ]
            evidence = f"({' + '.join(f'clip({s})' for s in own)})", f"min(0, {', '.join(own)})"
        else:
            evidence = f"clip({scores[k]})", scores[k]
        parts = [
            f" {_signed(slope, digits)} * {text}"
            for slope, text in zip((clipped, plain), evidence, strict=True)
            if slope
        ]
        lines.append(f"logit[{name}] = {model.calibration.biases[k]:.{digits}g}{''.join(parts)}")
    clip = ", and clip limits a score to the range from -1 to 1" if clipped else ""
    return [*lines, f"P[class] is exp(logit[class]) divided by the sum of that over all classes{clip}."]


def _expectation(costs: Floats, names: list[str], digits: int) -> str:
    parts = [f"{_signed(cost, digits)} * P[{name}]" for cost, name in zip(costs, names, strict=True) if cost]
    return " ".join(parts).removeprefix("+ ") or "0"


def _label_lines(rule: Rule, names: list[str], digits: int) -> list[str]:
    if rule.costs.without_rejection().is_plain:
        return ["Predict the class with the largest P."]
    costs = [f"cost[{name}] = {_expectation(rule.costs.matrix[:, k], names, digits)}" for k, name in enumerate(names)]
    return [*costs, "Predict the class with the least cost."]


def _rejection_lines(model: Model, rule: Rule, names: list[str], scores: list[str], digits: int) -> list[str]:
    if model.scheme.rejects:
        if model.scheme.kind == "binary":
            low, high = model.score_of(np.array([-0.5, 0.5]))
            condition = f"{low:.{digits}g} <= score <= {high:.{digits}g}"
        else:
            best = f"max({', '.join(scores[: len(names)])})"
            condition = f"{best} <= 0" if model.scheme.kind == "ovr" else f"{best} < {scores[-1]}"
        return [f"Leave the row undecided if {condition}."]
    if not np.isfinite(rule.threshold):
        return [] if rule.threshold > 0 else ["Leave every row undecided."]
    is_error = rule.doubt_is == "error" or rule.costs.without_rejection().is_plain
    doubt = "1 - P[predicted]" if is_error else "cost[predicted]"
    threshold, review = rule.threshold, rule.costs.reject
    if review is not None and np.ptp(review) > 0:
        doubt += f" - ({_expectation(review, names, digits)})"
    elif review is not None:
        threshold += review[0]
    # A threshold learned from the data sits just above a tie, and rounding it down would split that tie.
    shown = threshold if rule.threshold == 0 else threshold + abs(threshold) * 10.0 ** (2 - digits)
    return [f"Leave the row undecided if {doubt} > {shown:.{digits}g}."]
