"""The steps that read the margins of a hinge. They follow `decisions.schemes`."""

from collections.abc import Sequence

from marginwise.decisions.schemes import TIE, MarginRule, Scheme
from marginwise.export.expressions import (
    Constant,
    Expression,
    Name,
    Product,
    call,
    clip,
    combined,
    difference,
    negated,
    number,
    shifted,
)
from marginwise.export.program import Steps


def _contests(scheme: Scheme, margins: Sequence[Name], own: int) -> list[tuple[float, Name]]:
    """The one-vs-one margins of a class, each with the sign that speaks for it."""
    pairs = zip(margins, *scheme.pairs, strict=True)
    return [(1.0 if own == second else -1.0, margin) for margin, first, second in pairs if own in (first, second)]


def _add_votes(steps: Steps, scheme: Scheme, margins: Sequence[Name], stems: Sequence[str]) -> list[Name]:
    votes = []
    for own, name in enumerate(stems):
        products = [Product(sign, (clip(margin, -1, 1),)) for sign, margin in _contests(scheme, margins, own)]
        votes.append(steps.add_sum(f"votes_{name}", products))
    return votes


def add_evidence(steps: Steps, scheme: Scheme, margins: Sequence[Name], stems: Sequence[str]) -> list[list[Expression]]:
    """For each class, what calibration reads. See `Scheme.evidence`.

    Only hinges with several margins come here. Any other calibration is part of the coefficients.
    """
    if scheme.kind != "ovo":
        return [[clip(margin, -1, 1), margin] for margin in margins[: scheme.n_classes]]
    evidence: list[list[Expression]] = []
    for own, votes in enumerate(_add_votes(steps, scheme, margins, stems)):
        leads = [margin if sign > 0 else negated(margin) for sign, margin in _contests(scheme, margins, own)]
        evidence.append([votes, steps.add(f"defeat_{stems[own]}", combined("min", [number(0), *leads]))])
    return evidence


class Merits:
    """The merit of each class under a `MarginRule`. See `Scheme.merits`."""

    def __init__(self, steps: Steps, rule: MarginRule, scores: Sequence[Name], stems: Sequence[str]) -> None:
        self._scheme = scheme = rule.scheme
        self._margins = list(scores)
        if (rule.scale, rule.shift) != (1, 0):
            self._margins = [steps.add("margin", call("/", shifted(own, -rule.shift), rule.scale)) for own in scores]

        merits: Sequence[Expression] = self._margins[: scheme.n_classes]
        if scheme.kind == "binary":
            merits = [negated(self._margins[0]), self._margins[0]]
        elif scheme.kind == "ovo":
            merits = _add_votes(steps, scheme, self._margins, stems)
        present = [merit for merit, is_present in zip(merits, rule.present, strict=True) if is_present]
        absent = shifted(combined("min", present), -1)
        self._merits = [
            steps.named(f"merit_{name}", merit if is_present else absent)
            for name, merit, is_present in zip(stems, merits, rule.present, strict=True)
        ]
        self._best = steps.add("best_merit", combined("max", self._merits))

    def wins(self) -> list[Expression]:
        """For each class but the last, whether it is predicted if no earlier one is. Near ties go to the first."""
        if len(self._merits) == 2:
            return [call(">", 2 * TIE, difference(self._merits[1], self._merits[0]))]
        return [call(">=", TIE, difference(self._best, merit)) for merit in self._merits[:-1]]

    def rejected(self) -> Expression:
        scheme = self._scheme
        if not scheme.rejects:
            return Constant(False)
        if scheme.kind == "multi_hinge":
            return call(">", shifted(self._margins[-1], -TIE), self._best)
        if scheme.kind == "ovr":
            return call(">", TIE, self._best)
        return call(">", 0.5 + TIE if scheme.reject_band() else -1.0, self._best)
