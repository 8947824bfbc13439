"""What the user asked of a fit."""

from dataclasses import dataclass
from typing import Literal

from marginwise.decisions.costs import Costs
from marginwise.decisions.schemes import Multiclass
from marginwise.learning.constraints import Constraints
from marginwise.learning.numeric import NumericScheme
from marginwise.learning.objectives import LossName
from marginwise.learning.points import Scale
from marginwise.support.arrays import Seed

Rung = Literal["linear", "additive", "pairwise"]
RUNGS: tuple[Rung, ...] = ("linear", "additive", "pairwise")


@dataclass(frozen=True, kw_only=True)
class Options:
    max_terms: int | Literal["auto"] | None
    max_features: int | None
    n_jobs: int | None
    random_state: Seed
    constraints: Constraints
    dictionary: Literal["auto", Rung] = "auto"
    positive: int = 1  # of two classes, the place of the one that the formula's score speaks of
    scale: Scale | None = None  # for a card

    @property
    def may_sample(self) -> bool:
        """An l1 fit as it is cannot be refitted on other rows."""
        return self.max_terms is not None


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    costs: Costs  # in unit scale
    cost_scale: float  # ... and the factor back to the user's
    may_train_rejection: bool
    multiclass: Literal["auto", Multiclass] = "auto"
    loss: LossName = "logistic"

    @property
    def tries_trained_rejection(self) -> bool:
        is_useful = self.costs.reject is not None and self.costs.reject_note() is None
        return self.loss == "hinge" and self.may_train_rejection and is_useful

    @property
    def may_sample(self) -> bool:
        """Nor can margins that were trained to reject."""
        return super().may_sample and not self.tries_trained_rejection


@dataclass(frozen=True, kw_only=True)
class NumericOptions(Options):
    scheme: NumericScheme
