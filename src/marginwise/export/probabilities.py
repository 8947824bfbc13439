"""The steps from the scores to the probabilities. A new link is added here, for all targets."""

import math
from collections.abc import Sequence

from marginwise.export.expressions import (
    Expression,
    Name,
    Product,
    call,
    clip,
    combined,
    difference,
    negated,
    shifted,
    total,
    weighted,
)
from marginwise.export.margins import add_evidence
from marginwise.export.program import Steps
from marginwise.formula import Link, Logit, Margins, Ordinal, Points, Softmax

#: A little beyond this, exp overflows or underflows, and several targets stop with an error.
_LARGEST_EXPONENT = 700.0


def _logistic(log_odds: Name, positive: int) -> list[Expression]:
    bounded = clip(log_odds, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    # Each class has its own quotient, since 1 - p would lose a small probability.
    exponents = [negated(bounded) if own == positive else bounded for own in range(2)]
    return [call("/", 1, total([Product(1.0), Product(1.0, (call("exp", exponent),))])) for exponent in exponents]


def _softmax(steps: Steps, logits: Sequence[Name], stems: Sequence[str]) -> list[Expression]:
    largest = steps.add("largest_logit", combined("max", logits))
    weights = [
        steps.add(f"weight_{name}", call("exp", call("max", difference(logit, largest), -_LARGEST_EXPONENT)))
        for name, logit in zip(stems, logits, strict=True)
    ]
    whole = steps.add_sum("total_weight", [Product(1.0, (weight,)) for weight in weights])
    return [call("/", weight, whole) for weight in weights]


def _ordinal(steps: Steps, link: Ordinal, score: Name, stems: Sequence[str]) -> list[Expression]:
    """As in `level_log_proba`, a class in the middle gets a product and not a difference."""
    at_most, above = [], []
    for place, threshold in zip(link.order, link.thresholds, strict=False):
        lower, higher = _logistic(steps.add(f"log_odds_above_{stems[place]}", shifted(score, -threshold)), 1)
        at_most.append(steps.add(f"at_most_{stems[place]}", lower))
        above.append(steps.add(f"above_{stems[place]}", higher))
    by_rank: list[Expression] = [at_most[0]]
    for rank in range(1, len(above)):
        share = -math.expm1(link.thresholds[rank - 1] - link.thresholds[rank])
        by_rank.append(total([Product(share, (above[rank - 1], at_most[rank]))]))
    by_rank.append(above[-1])
    return [by_rank[link.order.index(place)] for place in range(len(stems))]


def add_probabilities(steps: Steps, link: Link, scores: Sequence[Name], stems: Sequence[str]) -> list[Name]:
    """A step for each class, or none for bare margins. ``stems`` name the classes."""
    steps.stage = "probabilities"
    match link:
        case Logit(positive):
            values = _logistic(scores[0], positive)
        case Points(positive, intercept, slope):
            values = _logistic(steps.add("log_odds", weighted([slope], scores, intercept)), positive)
        case Softmax():
            values = _softmax(steps, scores, stems)
        case Ordinal():
            values = _ordinal(steps, link, scores[0], stems)
        case Margins(scheme, calibration):
            if calibration is None:
                return []
            evidence = add_evidence(steps, scheme, scores, stems)
            logits = [
                steps.add(f"logit_{name}", weighted(calibration.slopes, own, bias))
                for name, own, bias in zip(stems, evidence, calibration.biases, strict=True)
            ]
            values = _softmax(steps, logits, stems)
        case _:
            raise ValueError(f"A link of the kind {type(link).__name__} cannot be exported.")
    return [steps.add(f"probability_{name}", value) for name, value in zip(stems, values, strict=True)]
