"""What the targets that are a number share. The fit sees it standardized, so that the same defaults serve any unit."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.formula import Formula, Identity, Log
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores, Target
from marginwise.learning.targets.one_score import (
    OneScoreTarget,
    calibrated,
    each_calibrated,
    is_explained,
    sandwich_dispersion,
)
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.losses import Expansion, SmoothLoss, Squared
from marginwise.support.arrays import Codes, Floats, Ints, Labels

LinkName = Literal["auto", "identity", "log"]

_N_STRATA = 4


@dataclass(frozen=True)
class NumericTarget(OneScoreTarget):
    """One score, which predicts ``(y - centre) / scale``, or the same of ``log y``.

    A subclass has the loss of a residual. Under either link, fits are judged by that loss of ``y`` itself.
    """

    name: str
    link_name: LinkName = "identity"
    # What `fitted_to` learns of the training rows:
    centre: float = 0.0
    scale: float = 1.0
    unit: float = 1.0  # of the residuals by which fits are judged
    least: float = 0.0  # under the log link, any smaller target counts as this
    is_never_negative: bool = False
    log_rival: "NumericTarget | None" = None
    # ... and of the empty model on them:
    constant: float = 0.0
    mean_pull: float = 0.0
    empty_loss: float = 1.0

    @property
    @abstractmethod
    def statistic(self) -> str:
        """What is predicted, such as the mean."""

    @abstractmethod
    def location_and_scale(self, rows: Rows) -> tuple[float, float]: ...

    @abstractmethod
    def residual_losses(self, residuals: Floats) -> Floats:
        """By which fits are judged."""

    @abstractmethod
    def pulls(self, residuals: Floats) -> Floats:
        """The loss's slopes in the residuals."""

    def noise_variance(self, mean_loss: float) -> float:
        """About that of normal residuals with this mean loss."""
        return 2 * mean_loss

    def with_log_link(self, rows: Rows) -> "NumericTarget":
        """The loss of the logarithm. A quantile of that is the logarithm of the quantile."""
        least = rows.y[rows.y > 0].min() / 2
        centre, scale = self.location_and_scale(rows._replace(y=np.log(np.maximum(rows.y, least))))
        return replace(self, link_name="log", centre=centre, scale=scale, least=least)

    @property
    def _link(self) -> Identity | Log:
        kind = Log if self.link_name == "log" else Identity
        return kind(self.name, self.statistic, is_never_negative=self.is_never_negative)

    def standardized(self, y: Floats) -> Floats:
        linked = np.log(np.maximum(y, self.least)) if self.link_name == "log" else y
        return (linked - self.centre) / self.scale

    def residuals(self, y: Floats, scores: Floats) -> Floats:
        return self.standardized(y) - scores

    def _predictions(self, scores: Floats) -> Floats:
        return self._link.predictions(self.centre + self.scale * scores)

    def strata(self, y: Labels) -> Ints:
        return np.quantile(y, np.arange(1, _N_STRATA) / _N_STRATA).searchsorted(y)

    def _with_empty_model(self, rows: Rows) -> "NumericTarget":
        constant = self._predictions(self.empty(rows)[2]).item()
        residuals = (rows.y - constant) / self.unit
        mean_pull, empty_loss = np.array([self.pulls(residuals), self.residual_losses(residuals)]) @ rows.shares
        return replace(self, constant=constant, mean_pull=mean_pull, empty_loss=empty_loss)

    def fitted_to(self, rows: Rows, options: Options) -> Target:
        rows = rows.take(np.flatnonzero(rows.weights > 0))
        centre, scale = self.location_and_scale(rows)
        is_never_negative = bool(rows.y.min() >= 0)
        plain = replace(
            self, link_name="identity", centre=centre, scale=scale, unit=scale, is_never_negative=is_never_negative
        )
        # Over a narrow range the logarithm is a straight line.
        may_be_log = is_never_negative and rows.y.max() >= tuning.LEAST_LOG_RANGE * rows.y.min()
        if self.link_name == "identity" or (self.link_name == "auto" and not may_be_log):
            return plain._with_empty_model(rows)
        logarithmic = plain.with_log_link(rows)._with_empty_model(rows)
        return logarithmic if self.link_name == "log" else replace(plain._with_empty_model(rows), log_rival=logarithmic)

    def other_link(self) -> Target | None:
        return self.log_rival

    @property
    def description(self) -> dict[str, str]:
        return {"link": self.link_name}

    def responses(self, rows: Rows) -> Floats:
        pulls = self.pulls(self.residuals(rows.y, self.empty(rows)[2]))
        return np.asarray(pulls - pulls @ rows.shares)[None]

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        start = np.median(self.residuals(rows.y, scores)[:, rows.weights > 0], axis=1)
        return self._best_line(np.ones(scores.shape), scores, rows, start)

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        return Predicted(self._predictions(each_calibrated(scores, calibrations)))

    def predicted_by(self, formula: Formula, table: Floats) -> Predicted:
        return Predicted(self._link.predictions(formula.scores_of(table))[..., None])

    def row_losses(self, predicted: Predicted, y: Labels) -> dict[str, Floats]:
        residuals = (y[:, None] - predicted.values[0]) / self.unit
        return {"loss": self.residual_losses(residuals), "squared": residuals**2, "absolute": np.abs(residuals)}

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        pulls = self.pulls((y - self.constant) / self.unit) - self.mean_pull
        return np.asarray(-pulls[:, None] * (predicted.values[0] - self.constant) / self.unit)

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        standardized = calibrated(scores)
        return Squared(standardized, weights), standardized

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        variance = max(self.noise_variance(loss), tuning.LEAST_NOISE_VARIANCE)
        per_score = self.scale * (np.exp(self.centre) if self.link_name == "log" else 1.0)
        distance = variance * (self.unit / per_score) ** 2 / 2
        return tuning.price_of_a_mention(2 * distance, distance, n_rows, is_capped=is_capped)

    def dispersion(self, expansion: Expansion, rows: Rows) -> float:
        return sandwich_dispersion(expansion, rows)

    def decimals(self, scores: Floats, rows: Rows) -> int:
        """Two if the noise's standard deviation is from 1 to 10, or under the log link from a tenth on."""
        variance = self.noise_variance(float(self.residual_losses(self.residuals(rows.y, scores[0])) @ rows.shares))
        noise = max(
            np.sqrt(variance), 10 * tuning.LEAST_NOISE
        )  # Rounding then adds a tenth of the least noise at most.
        decimals = 2 - int(np.floor(np.log10(self.scale * noise)))
        return max(decimals - 1, 2) if self.link_name == "log" else decimals

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        slope, (bias,) = calibration.slopes[0], calibration.biases
        return Linked(slope * coefs, slope * intercepts + bias, self._link, origin=self.centre, unit=self.scale)

    def size_measures(self, scores: CvScores) -> dict[str, Floats]:
        """The loss is a share of that of the best constant."""
        unit = max(self.empty_loss, 1e-300)
        return {
            "loss": scores.mean("loss") / unit,
            "standard_error": scores.standard_error("loss") / unit,
            "rmse": self.unit * np.sqrt(scores.mean("squared")),
            "mae": self.unit * scores.mean("absolute"),
        }

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        return is_explained(bins, rows.y / self.unit, rows.counts)

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        pulls = self.pulls((rows.y - predicted.values[0, :, 0]) / self.unit)
        return pulls / np.sqrt(pulls**2 @ rows.shares + 1e-300), np.ones(pulls.size)
