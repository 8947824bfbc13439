"""How classes and costs become hinge problems, and how the problems' margins become a decision.

Margins have shape (outputs, ...), and merits (actions, ...): the action of greatest merit is taken.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginwise.decisions.costs import Costs, first_best
from marginwise.decisions.rules import Decision
from marginwise.solvers.simplex import losses
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import require_choice

MULTICLASS = ("ovo", "ovr", "multi_hinge")
#: The multi-hinge has a column for each feature and pair of classes, and a row for each sample and class.
MAX_MULTI_HINGE_CLASSES = 50
#: Merits this close are tied, whatever rounding did to them.
_TIE = 1e-9
_OTHER_ROUTES = (
    "Use multiclass='multi_hinge', which takes any costs, or the calibrated route of AdaptiveClassifier or "
    "RejectOptionClassifier."
)


class Task(NamedTuple):
    """One hinge problem."""

    sides: Ints  # for each class, its label in this problem, or -1 if it takes no part
    loss: losses.Loss

    def pulls(self, dual: Floats, labels: Ints) -> Floats:
        """(outputs, rows): how hard each row pulls each margin up, from the dual of a solution."""
        signed = dual.reshape(len(dual), -1) * self.loss.signs[self.sides[labels], None]
        return np.eye(self.loss.directions.shape[1])[:, self.loss.outputs] @ signed.T


@dataclass(frozen=True)
class Scheme:
    """``kind`` is "binary" or one of `MULTICLASS`."""

    kind: str
    costs: Costs

    @classmethod
    def of(cls, multiclass: str, costs: Costs) -> "Scheme":
        require_choice("multiclass", multiclass, MULTICLASS)
        if multiclass != "multi_hinge" and len(costs.matrix) == 2:
            multiclass = "binary"
        elif multiclass == "ovo" and costs.reject is not None:
            multiclass = "ovr"  # No consistent one-vs-one loss rejects.
        scheme = cls(multiclass, costs)
        if refusal := scheme.refusal():
            raise ValueError(refusal)
        return scheme

    @property
    def n_classes(self) -> int:
        return len(self.costs.matrix)

    @property
    def rejects(self) -> bool:
        """Whether the margins themselves are trained to reject."""
        return self.costs.reject is not None

    @property
    def _regrets(self) -> Floats:
        """What each action costs beyond the right label."""
        return self.costs.actions - np.diag(self.costs.matrix)[:, None]

    @property
    def pairs(self) -> tuple[Ints, Ints]:
        """The negative and the positive class of each one-vs-one problem."""
        first, second = np.triu_indices(self.n_classes, 1)
        return first, second

    def refusal(self) -> str | None:
        """Why no consistent loss of this kind exists for these costs, if none does."""
        m, regrets = self.n_classes, self._regrets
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
            return f"The reject hinge needs a reject_cost of at least the cost of being right. {_OTHER_ROUTES}"
        if self.kind == "ovo":
            return f"One-vs-one cannot train with reject_cost. {_OTHER_ROUTES}"
        if self.kind == "ovr" and not (self.costs.is_uniform and np.ptp(review) == 0):
            return f"The one-vs-rest reject hinge takes one reject_cost and a 0-1 cost_matrix. {_OTHER_ROUTES}"
        if self.kind == "ovr" and not 0 < review[0] <= 0.5:
            return f"One-vs-rest needs a reject_cost above 0 and at most 1/2 of a mistake's cost. {_OTHER_ROUTES}"
        return None

    def _reject_band(self) -> tuple[float, float] | None:
        """The probabilities of the positive class between which a binary rule rejects, if there are any."""
        if self.costs.reject is None:
            return None
        (_, false_alarm, review_negative), (miss, _, review_positive) = self._regrets
        if review_positive >= miss or review_negative >= false_alarm:
            return None
        low = review_negative / (miss - review_positive + review_negative)
        high = (false_alarm - review_negative) / (false_alarm - review_negative + review_positive)
        return (low, high) if low < high else None

    def tasks(self) -> list[Task]:
        m, regrets, classes = self.n_classes, self._regrets, np.arange(self.n_classes)
        if self.kind == "multi_hinge":
            return [Task(classes, losses.multi_hinge(self.costs.regrets))]
        if self.kind == "binary" and (band := self._reject_band()):
            return [Task(classes, losses.reject_hinge(*band))]
        if self.kind != "ovr":
            return [
                Task((classes == a) + 2 * (classes == b) - 1, losses.hinge(regrets[a, b], regrets[b, a]))
                for a, b in zip(*self.pairs, strict=True)
            ]
        if self.costs.reject is None:
            negative = positive = regrets.max(axis=1)
        else:
            positive = regrets[:, m] / self.costs.scale
            negative = 1.0 - positive
        return [Task(classes, losses.one_vs_rest(k, np.where(classes == k, positive, negative))) for k in range(m)]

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
            review = margins[m:] - _TIE
        elif self.kind == "ovr":
            review = np.full_like(margins[:1], _TIE)
        else:
            review = np.full_like(margins, 0.5 + _TIE if self._reject_band() else -1.0)
        return np.concatenate([merits, review])

    def _votes(self, margins: Floats) -> Floats:
        """Each class's margins against the others, clipped to [-1, 1] and summed."""
        identity, (first, second) = np.eye(self.n_classes), self.pairs
        return np.tensordot(identity[:, second] - identity[:, first], np.clip(margins, -1.0, 1.0), 1)

    def decision_function(self, margins: Floats, present: Mask) -> Floats:
        """(rows,) for two classes, and else (rows, classes). Near ties are made exact."""
        merits = self.merits(margins, present)[: self.n_classes]
        if self.n_classes == 2:
            score = (merits[1] - merits[0]) / 2
            return np.where(np.abs(score) < _TIE, 0.0, score)
        best = merits.max(axis=0)
        return np.where(merits > best - _TIE, best, merits).T

    def rejected(self, margins: Floats, present: Mask) -> Mask:
        return np.asarray(first_best(self.merits(margins, present)) == self.n_classes)

    def decide(self, margins: Floats, present: Mask, classes: Labels) -> Decision:
        """The decision from the margins alone, with no calibration."""
        scores = self.decision_function(margins, present)
        labels = (scores > 0).astype(np.int64) if scores.ndim == 1 else scores.argmax(axis=1)
        return Decision(classes[labels], self.rejected(margins, present), np.full(labels.size, np.nan))

    def evidence(self, margins: Floats) -> Floats:
        """What calibration reads, (kinds, classes, ...): the one margin, or each class's clipped and plain one.

        For one-vs-one the two are the summed clipped margins, and the margin of the class's worst defeat.
        """
        if self.kind == "binary":
            return np.concatenate([0.0 * margins, margins])[None]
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
            (first, second), classes, rivals = self.pairs, classes[:, None], rivals[:, None]
            return 1.0 * ((second == classes) & (first == rivals)) - ((first == classes) & (second == rivals))
        identity = np.eye(self.costs.actions.shape[1] if self.kind == "multi_hinge" else self.n_classes)
        return np.asarray(identity[classes] - identity[rivals])

    def score_names(self, classes: Labels) -> list[str]:
        """What each margin speaks for."""
        if self.kind in ("binary", "ovo"):
            return [f"{classes[b]} vs {classes[a]}" for a, b in zip(*self.pairs, strict=True)]
        if self.kind == "ovr":
            return [f"{name} vs rest" for name in classes]
        return [str(name) for name in classes] + ["(undecided)"] * (self.costs.reject is not None)
