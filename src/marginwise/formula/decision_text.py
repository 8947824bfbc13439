"""The rest of a formula's text: from its scores to probabilities, a label and a rejection."""

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.decisions.rules import Rule
from marginwise.decisions.schemes import MarginRule, Scheme
from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.hazard_text import baseline_lines
from marginwise.formula.links import Hazards, Logit, Margins, NumericLink, Ordinal
from marginwise.support.arrays import Floats
from marginwise.support.text import number_text


def decision_sections(formula: EncodedFormula, digits: int) -> list[list[str]]:
    if isinstance(formula.link, Hazards):
        return [baseline_lines(formula.link)]
    if isinstance(formula.link, NumericLink):
        return []
    names = [str(name) for name in formula.classes]
    link, margin_rule = formula.link, formula.margin_rule
    scores = [f"score[{name}]" for name in formula.score_names]
    if len(scores) == 1:
        scores = ["log-odds" if isinstance(link, Logit) else "score"]

    labels = _label_lines(formula.rule, names, digits)
    if isinstance(link, Logit):
        positive, negative = names[link.positive], names[1 - link.positive]
        probabilities = [f"P[{positive}] = 1 / (1 + exp(-log-odds))", f"P[{negative}] = 1 - P[{positive}]"]
        if formula.rule.is_operating_point:
            threshold = number_text(formula.rule.probability_threshold(link.positive))
            labels = [f"Predict {positive} if P[{positive}] > {threshold}, otherwise {negative}."]
    elif isinstance(link, Ordinal):
        probabilities = _threshold_lines(link, names)
    elif not isinstance(link, Margins):
        probabilities = [_softmax_line("score") + "."]
    elif link.calibration is not None:
        probabilities = _calibration_lines(link.scheme, link.calibration, names, scores, digits)
    else:
        probabilities, labels = [], [_margin_label_line(link.scheme, names)]

    if margin_rule is None:
        return [probabilities, labels + _rejection_lines(formula.rule, names, digits)]
    return [probabilities, labels + _trained_rejection_lines(margin_rule, scores, digits)]


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"


def _softmax_line(of: str) -> str:
    return f"P[class] is exp({of}[class]) divided by the sum of that over all classes"


def _threshold_lines(link: Ordinal, names: list[str]) -> list[str]:
    ordered = [names[place] for place in link.order]
    events = [f"P[above {name}]" for name in ordered[:-1]]
    width = max(map(len, events))
    return [
        f"The classes are {' < '.join(ordered)}.",
        *(
            f"{event:<{width}} = 1 / (1 + exp({number_text(threshold)} - score))"
            for event, threshold in zip(events, link.thresholds, strict=True)
        ),
        "P[class] is P[above the class before it] - P[above it]. The first is 1 for the",
        "    lowest class, and the second is 0 for the highest.",
    ]


def _calibration_lines(
    scheme: Scheme, calibration: Calibration, names: list[str], scores: list[str], digits: int
) -> list[str]:
    lines = []
    for label, name in enumerate(names):
        evidence = f"clip({scores[label]})", scores[label]
        if scheme.kind == "ovo":
            pairs = zip(scores, *scheme.pairs, strict=True)
            own = [f"-{score}" if label == against else score for score, against, of in pairs if label in (against, of)]
            evidence = f"({' + '.join(f'clip({score})' for score in own)})", f"min(0, {', '.join(own)})"
        slopes = zip(calibration.slopes, evidence, strict=True)
        parts = "".join(f" {_signed(slope, digits)} * {text}" for slope, text in slopes if slope)
        lines.append(f"logit[{name}] = {calibration.biases[label]:.{digits}g}{parts}")
    clip = ", and clip limits a score to the range from -1 to 1" if calibration.slopes[0] else ""
    return [*lines, f"{_softmax_line('logit')}{clip}."]


def _margin_label_line(scheme: Scheme, names: list[str]) -> str:
    if scheme.kind == "binary":
        return f"Predict {names[1]} if score > 0, otherwise {names[0]}."
    if scheme.kind == "ovo":
        return "Predict the class whose scores against the others, each clipped to [-1, 1], have the largest sum."
    return "Predict the class with the largest score."


def _expectation(costs: Floats, names: list[str], digits: int) -> str:
    parts = [f"{_signed(cost, digits)} * P[{name}]" for cost, name in zip(costs, names, strict=True) if cost]
    return " ".join(parts).removeprefix("+ ") or "0"


def _label_lines(rule: Rule, names: list[str], digits: int) -> list[str]:
    if rule.costs.without_rejection().is_plain:
        return ["Predict the class with the largest P."]
    costs = [f"cost[{name}] = {_expectation(rule.costs.matrix[:, k], names, digits)}" for k, name in enumerate(names)]
    return [*costs, "Predict the class with the least cost."]


def _trained_rejection_lines(rule: MarginRule, scores: list[str], digits: int) -> list[str]:
    scheme = rule.scheme
    best = f"max({', '.join(scores[: scheme.n_classes])})"
    if not scheme.rejects or (scheme.kind == "binary" and scheme.reject_band() is None):
        return []
    if scheme.kind == "binary":
        low, high = rule.band
        condition = f"{low:.{digits}g} <= {scores[0]} <= {high:.{digits}g}"
    elif scheme.kind == "ovr":
        condition = f"{best} <= 0"
    else:
        condition = f"{best} < {scores[-1]}"
    return [f"Leave the row undecided if {condition}."]


def _rejection_lines(rule: Rule, names: list[str], digits: int) -> list[str]:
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
