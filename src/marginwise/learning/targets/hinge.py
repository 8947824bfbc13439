"""A target of classes under the hinge, which is the thesis's estimator. It can be trained to reject."""

from dataclasses import dataclass, replace
from typing import Self

from marginwise.decisions.calibration import Calibration
from marginwise.decisions.schemes import MarginRule, Scheme
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores, Target
from marginwise.learning.targets.classes import ClassTarget
from marginwise.learning.targets.hinge_objective import HingeObjective, lifted, soft_hinges
from marginwise.learning.targets.objectives import Objective
from marginwise.solvers.newton.losses import SmoothLoss, Squared
from marginwise.support.arrays import Floats

#: With more classes than this, one-vs-one has too many problems to be tried unasked.
_MOST_CLASSES_IN_PAIRS = 30
#: The simplex starts afresh whenever terms join. From this many rows on, or with signs, that takes too long.
_SOFTENED_ROWS = 1000


@dataclass(frozen=True)
class HingeTarget(ClassTarget):
    """A "multinomial" scheme stands for the better of one-vs-rest and one-vs-one."""

    may_train_rejection: bool = False
    is_slow: bool = False  # on the simplex
    is_shortened: bool = False  # The l1 fit then only guides the search, and its kinks stay rounded off.

    def fitted_to(self, rows: Rows, options: Options) -> Self:
        is_slow = rows.n_rows >= _SOFTENED_ROWS or bool(options.constraints.monotone)
        return replace(super().fitted_to(rows, options), is_slow=is_slow, is_shortened=options.is_shortened)

    def variants(self) -> list[Target]:
        if self.scheme.kind != "multinomial":
            return [self]
        one_vs_rest, one_vs_one = (replace(self, scheme=Scheme(kind, self.scheme.costs)) for kind in ("ovr", "ovo"))
        return [one_vs_rest] if self.classes.size > _MOST_CLASSES_IN_PAIRS else [one_vs_rest, one_vs_one]

    def trained_to_reject(self) -> Target | None:
        if not self.may_train_rejection or self.costs.reject is None or self.costs.reject_note():
            return None
        scheme = Scheme("ovr" if self.scheme.kind == "multinomial" else self.scheme.kind, self.costs.in_unit_scale())
        return None if scheme.refusal() else replace(self, scheme=scheme)

    @property
    def needs_simplex(self) -> bool:
        return not (self.is_shortened and self.has_stand_in)

    @property
    def rejects(self) -> bool:
        return self.scheme.rejects

    @property
    def has_stand_in(self) -> bool:
        return (self.is_shortened or self.is_slow) and self.scheme.kind != "multi_hinge"

    def slope_deviation(self, rows: Rows) -> float:
        return 1.0

    def _weights(self, rows: Rows) -> Floats:
        """Under costs, decisions rest on the whole range of the probabilities, so the classes are then balanced."""
        if self.rejects:
            return rows.counts
        has_costs = self.costs.reject is not None or not self.costs.is_uniform
        return lifted(rows.y, rows.counts, 1.0 if has_costs else tuning.LIGHTEST_CLASS)

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        return soft_hinges(self.scheme, rows.y, self._weights(rows))

    def objective(self, rows: Rows, ridge: float, *, is_exact: bool) -> Objective:
        if (is_exact and self.needs_simplex) or not self.has_stand_in:
            return HingeObjective(self.scheme, rows.y, self._weights(rows))
        return super().objective(rows, ridge, is_exact=is_exact)

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        predicted = super().predict(scores, calibrations)
        if self.rejects:
            return predicted._replace(rejected=MarginRule(self.scheme, self.shares > 0).rejected(scores))
        return predicted

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        if self.rejects:  # Its margins decide which rows are rejected, so the formula must keep them.
            return Squared(scores.values, weights), scores.values
        return super().projection(scores, weights, temperature)

    def projected(self, calibration: Calibration) -> tuple[Target, Calibration]:
        return (self, calibration) if self.rejects else super().projected(calibration)

    def temperature(self, crowding: float) -> float:
        return 1.0 if self.rejects else super().temperature(crowding)

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        linked = super().link(coefs, intercepts, calibration)
        if not self.rejects:
            return linked
        rule = MarginRule(self.scheme, self.shares > 0)
        if self.scheme.kind == "binary":  # The formula shows log-odds, and the rule finds the margins in those.
            scale, shift = max(float(calibration.slopes[0]), 1e-9), float(calibration.biases[1] - calibration.biases[0])
            rule = replace(rule, scale=linked.unit * scale, shift=linked.unit * shift)
        return linked._replace(margin_rule=rule, is_refittable=False)
