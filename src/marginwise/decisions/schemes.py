"""How classes are split among scores, and how those margins become a decision.

Margins have shape (outputs, ...), and merits (actions, ...): the action of greatest merit is taken.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marginwise.decisions.costs import Costs, first_best
from marginwise.decisions.rules import Decision
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import require_choice

Multiclass = Literal["ovo", "ovr", "multi_hinge"]
SchemeKind = Literal["binary", "multinomial", Multiclass]
MULTICLASS = ("ovo", "ovr", "multi_hinge")
#: The multi-hinge has a column for each feature and pair of classes, and a row for each sample and class.
MAX_MULTI_HINGE_CLASSES = 50
#: Merits this close are tied, whatever rounding did to them.
TIE = 1e-9
_OTHER_ROUTES = (
    "Use multiclass='multi_hinge', which takes any costs, or the calibrated route of AdaptiveClassifier or "
    "RejectOptionClassifier."
)


@dataclass(frozen=True)
class Scheme:
    """Two classes have one "binary" margin, unless they are given to the multi-hinge."""

    kind: SchemeKind
    costs: Costs

    @classmethod
    def of(cls, multiclass: Multiclass, costs: Costs) -> "Scheme":
        require_choice("multiclass", multiclass, MULTICLASS)
        kind: SchemeKind = multiclass
        if multiclass != "multi_hinge" and len(costs.matrix) == 2:
            kind = "binary"
        elif multiclass == "ovo" and costs.reject is not None:
            kind = "ovr"  # No consistent one-vs-one loss rejects.
        scheme = cls(kind, costs)
        if refusal := scheme.refusal():
            raise ValueError(refusal)
        return scheme

    @property
    def n_classes(self) -> int:
        return len(self.costs.matrix)

    @property
    def n_scores(self) -> int:
        if self.kind in ("binary", "ovo"):
            return self.pairs[0].size
        return self.costs.actions.shape[1] if self.kind == "multi_hinge" else self.n_classes

    @property
    def rejects(self) -> bool:
        """Whether the margins themselves are trained to reject."""
        return self.costs.reject is not None

    @property
    def regrets(self) -> Floats:
        """What each action costs beyond the right label."""
        return self.costs.actions - np.diag(self.costs.matrix)[:, None]

    @property
    def pairs(self) -> tuple[Ints, Ints]:
        """The negative and the positive class of each one-vs-one problem."""
        first, second = np.triu_indices(self.n_classes, 1)
        return first, second

    def refusal(self) -> str | None:
        """Why no consistent loss of this kind exists for these costs, if none does."""
        m = self.n_classes
        regrets = self.regrets
        if self.kind == "multi_hinge":
            too_many = f"The multi-hinge is limited to {MAX_MULTI_HINGE_CLASSES} classes. Use multiclass='ovr'."
            return too_many if m > MAX_MULTI_HINGE_CLASSES else None
        if self.costs.reject is None:
            mistakes = regrets[~np.eye(m, dtype=np.bool_)].reshape(m, -1)
            if self.kind == "ovr" and np.ptp(mistakes, axis=1).any():
                return (
                    f"multiclass='ovr' needs a cost_matrix whose costs depend on the true class alone. {_OTHER_ROUTES}"
                )
            return None
        review = regrets[:, m] / self.costs.scale
        if review.min() < 0:
            return f"The reject hinge needs a reject_cost of at least the cost of a correct prediction. {_OTHER_ROUTES}"
        if self.kind == "ovo":
            return f"One-vs-one cannot train with reject_cost. {_OTHER_ROUTES}"
        if self.kind == "ovr" and not (self.costs.is_uniform and np.ptp(review) == 0):
            return f"The one-vs-rest reject hinge takes one reject_cost and a 0-1 cost_matrix. {_OTHER_ROUTES}"
        if self.kind == "ovr" and not 0 < review[0] <= 0.5:
            return f"One-vs-rest needs a reject_cost above 0 and at most half the cost of an error. {_OTHER_ROUTES}"
        return None

    def reject_band(self) -> tuple[float, float] | None:
        """The probabilities of the positive class between which a binary rule rejects, if there are any."""
        if self.costs.reject is None:
            return None
        (_, false_alarm, review_negative), (miss, _, review_positive) = self.regrets
        if review_positive >= miss or review_negative >= false_alarm:
            return None
        low = review_negative / (miss - review_positive + review_negative)
        high = (false_alarm - review_negative) / (false_alarm - review_negative + review_positive)
        return (low, high) if low < high else None

    def merits(self, margins: Floats, present: Mask) -> Floats:
        """``present`` marks the classes that had training rows; no other is ever best."""
        m = self.n_classes
        if self.kind == "binary":
            merits = np.concatenate([-margins, margins])
        elif self.kind == "ovo":
            merits = self._votes(margins)
        else:
            merits = margins[:m].copy()
        if not present.all():
            merits[~present] = merits[present].min(axis=0) - 1.0
        if self.costs.reject is None:
            return merits
        # Ties go to rejection in the two reject hinges, and to a class in the multi-hinge.
        if self.kind == "multi_hinge":
            review = margins[m:] - TIE
        elif self.kind == "ovr":
            review = np.full_like(margins[:1], TIE)
        else:
            review = np.full_like(margins, 0.5 + TIE if self.reject_band() else -1.0)
        return np.concatenate([merits, review])

    def _votes(self, margins: Floats) -> Floats:
        """Each class's margins against the others, clipped to [-1, 1] and summed."""
        identity = np.eye(self.n_classes)
        first, second = self.pairs
        return np.tensordot(identity[:, second] - identity[:, first], np.clip(margins, -1.0, 1.0), 1)

    def evidence(self, margins: Floats) -> Floats:
        """What calibration reads, (kinds, classes, ...): the scores themselves, or their clipped and plain form.

        For one-vs-one the two are the summed clipped margins, and the margin of the class's worst defeat.
        """
        if self.kind == "binary":
            return np.concatenate([0.0 * margins, margins])[None]
        if self.kind == "multinomial":
            return margins[None]
        if self.kind == "ovo":
            defeat = np.zeros((self.n_classes, *margins.shape[1:]))
            for margin, a, b in zip(margins, *self.pairs, strict=True):
                defeat[a], defeat[b] = np.minimum(defeat[a], -margin), np.minimum(defeat[b], margin)
            return np.stack([self._votes(margins), defeat])
        scores = margins[: self.n_classes]
        return np.stack([np.clip(scores, -1.0, 1.0), scores])

    def contrasts(self, classes: Ints, rivals: Ints) -> Floats:
        """(rows, outputs): the combination of margins that sets each row's class against its rival."""
        if self.kind in ("binary", "ovo"):
            first, second = self.pairs
            classes = classes[:, None]
            rivals = rivals[:, None]
            return 1.0 * ((second == classes) & (first == rivals)) - ((first == classes) & (second == rivals))
        identity = np.eye(self.n_scores)
        return np.asarray(identity[classes] - identity[rivals])

    def score_names(self, classes: Labels) -> list[str]:
        """What each margin speaks for."""
        if self.kind in ("binary", "ovo"):
            return [f"{classes[b]} vs {classes[a]}" for a, b in zip(*self.pairs, strict=True)]
        if self.kind == "ovr":
            return [f"{name} vs rest" for name in classes]
        names = [str(name) for name in classes]
        return [*names, "(undecided)"] if self.rejects else names


@dataclass(frozen=True)
class MarginRule:
    """The decision from scores that are ``scale * margins + shift``, with no calibration."""

    scheme: Scheme
    present: Mask  # the classes that had training rows
    scale: float = 1.0
    shift: float = 0.0

    @property
    def band(self) -> tuple[float, float]:
        """The scores between which a binary reject hinge rejects."""
        return self.shift - abs(self.scale) / 2, self.shift + abs(self.scale) / 2

    def _merits(self, scores: Floats) -> Floats:
        return self.scheme.merits((scores - self.shift) / self.scale, self.present)

    def decision_function(self, scores: Floats) -> Floats:
        """(rows,) for two classes, and else (rows, classes). Near ties are made exact."""
        merits = self._merits(scores)[: self.scheme.n_classes]
        if self.scheme.n_classes == 2:
            lead = (merits[1] - merits[0]) / 2
            return np.where(np.abs(lead) < TIE, 0.0, lead)
        best = merits.max(axis=0)
        return np.where(merits > best - TIE, best, merits).T

    def rejected(self, scores: Floats) -> Mask:
        return np.asarray(first_best(self._merits(scores)) == self.scheme.n_classes)

    def decide(self, scores: Floats, classes: Labels) -> Decision:
        merits = self.decision_function(scores)
        labels = (merits > 0).astype(np.int64) if merits.ndim == 1 else merits.argmax(axis=1)
        return Decision(classes[labels], self.rejected(scores), np.full(labels.size, np.nan))
