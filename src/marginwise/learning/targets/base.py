"""`Target`: all that the fit knows of a kind of target and its loss.

Scores have the shape (outputs, rows), and are on the scale of the fit: log-odds, margins or a standardized number.
A last axis of *models* may follow.
"""

from typing import NamedTuple, Protocol

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.decisions.schemes import MarginRule
from marginwise.formula import Formula, Link
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.objectives import Objective, SmoothObjective
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.support.arrays import Codes, Floats, Ints, Labels, Mask


class Predicted(NamedTuple):
    values: Floats  # (outputs, rows, models): the classes' log probabilities, or the number or rate
    rejected: Mask | None = None  # (rows, models), if the scores were trained to reject


class Scores(NamedTuple):
    """A model's scores, with what turns them into predictions."""

    values: Floats
    calibration: Calibration


class Linked(NamedTuple):
    """A model's coefficients with its calibration folded in, and how a formula shows them."""

    coefs: Floats  # (terms, outputs)
    intercepts: Floats
    link: Link
    classes: Labels = np.empty(0)
    margin_rule: MarginRule | None = None
    #: The formula's scores are ``origin + unit * scores``.
    origin: float = 0.0
    unit: float = 1.0
    #: Whether the scores are those of the `projected` target, so that they can be fitted again.
    is_refittable: bool = True
    #: Whether only the differences between the scores matter.
    is_relative: bool = False


class Target(Protocol):
    # Setting out

    def strata(self, y: Labels) -> Ints:
        """What each fold should have its share of."""

    def fitted_to(self, rows: Rows, options: Options) -> "Target":
        """With what it must know of the training rows, such as their scale."""

    def variants(self) -> list["Target"]:
        """The forms of it that compete on held-out loss. The first wins a tie."""
        return [self]

    def other_link(self) -> "Target | None":
        """A competitor on every dictionary but the first, which loses a tie."""
        return None

    def trained_to_reject(self) -> "Target | None":
        """A last competitor, on the best dictionary, whose scores themselves say which rows to reject."""
        return None

    @property
    def description(self) -> dict[str, str]:
        """What tells it from its other variants, as users are shown it."""

    @property
    def n_scores(self) -> int:
        """How many of a formula's scores are free: the classes after the first, or the one number."""
        return 1

    @property
    def needs_simplex(self) -> bool:
        """For an exact fit."""
        return False

    @property
    def rejects(self) -> bool:
        """Whether its scores are trained to reject."""
        return False

    @property
    def has_stand_in(self) -> bool:
        """Whether rough fits take a smooth loss in place of its own."""
        return False

    # The l1 fit

    def responses(self, rows: Rows) -> Floats:
        """(outputs, rows): what each row asks of a model that has no terms, up to a constant."""

    def slope_deviation(self, rows: Rows) -> float:
        """The standard deviation of the loss's slope in a row's score, under the empty model."""

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        """Its mean loss, with any kink rounded off."""

    def objective(self, rows: Rows, ridge: float, *, is_exact: bool) -> Objective:
        """For the solver. ``ridge`` is a share of the l1 penalty."""
        return SmoothObjective(self.smooth_loss(rows), ridge, rows.n_rows, is_exact=is_exact)

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        """What to add to the scores for the least loss. It is exact, and the last step of every fit."""

    def excess(self, scores: Floats, rows: Rows) -> float | None:
        """Unless the `best_intercepts` are those of the `smooth_loss`: a sum over the rows that is 0 at them.

        It rises with the intercept.
        """
        return None

    # Judging fits

    def calibrate(self, scores: Floats, rows: Rows, start: Calibration | None = None) -> Calibration:
        """The scale and the shift with which held-out scores do best."""

    def recentred(self, scores: Scores, rows: Rows) -> Calibration:
        """The same scale, with the shift that suits these rows."""

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        """With a calibration for each model."""

    def predicted_by(self, formula: Formula, table: Floats) -> Predicted:
        """Of a finished formula, on the encoded table of its inputs."""

    def row_losses(self, predicted: Predicted, y: Labels) -> dict[str, Floats]:
        """Named losses (rows, models), of which "loss" is tuned on."""

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        """A loss whose mean is 0 for any predictions if the targets are noise."""

    # Shortening and finishing

    def exposures(self, rows: Rows) -> Floats:
        """How much each row tells of its score, beside its weight and whatever its target. Their mean is about 1."""
        return np.ones(rows.y.size)

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        """The loss whose excess is a formula's distance from these scores, and the scores at which it is least."""

    def projected(self, calibration: Calibration) -> tuple["Target", Calibration]:
        """What a formula's scores mean, once it has been fitted to the `projection` of a model so calibrated."""

    def empty(self, rows: Rows) -> tuple["Target", Calibration, Floats]:
        """The same for a model with no terms, and its intercepts."""

    def temperature(self, crowding: float) -> float:
        """What its scores are divided by in the projection."""
        return 1.0

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        """In distance from a reference that has this held-out loss."""

    def near(self, scores: Floats, rows: Rows) -> "Target":
        """For a refit from these scores. Any kink is rounded off over less than their errors."""
        return self

    def dispersion(self, expansion: Expansion, rows: Rows) -> float:
        """The variance of the `smooth_loss`'s slopes over its curvature, which is 1 for a likelihood."""
        return 1.0

    def influences(self, scores: Floats, gradient: Floats, moves: Floats, rows: Rows) -> Floats:
        """For a sandwich: each row's part in the `smooth_loss`'s slope, as the scores make these ``moves``."""
        return np.asarray((moves * gradient).sum(axis=0))

    def decimals(self, scores: Floats, rows: Rows) -> int:
        """Of the coefficients of a short formula that gives these scores."""
        return 2

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked: ...

    def fitted_link(self, link: Link, scores: Floats, rows: Rows) -> Link:
        """With whatever it must learn from a finished formula's own scores, such as a baseline hazard."""
        return link

    # Telling users

    @property
    def loss_name(self) -> str:
        """Of the first of its `size_measures`. By default that is a share of the loss of the best constant."""
        return "relative loss"

    def candidate_measures(self, scores: CvScores) -> dict[str, Floats]:
        """What they are shown of each candidate for the reference."""
        measures = self.size_measures(scores)
        return {name if name == "standard_error" else f"held_out_{name}": own for name, own in measures.items()}

    def size_measures(self, scores: CvScores) -> dict[str, Floats]:
        """... and of each size of the formula."""

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        """Whether the bins of one column among so many all but give the target."""

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        """For the score test of one more term in a model of one score: each row's residual, and its variance."""

    def notes(self, rows: Rows) -> list[str]:
        """What a reader must know of the target itself."""
        return []
