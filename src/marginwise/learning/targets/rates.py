"""A count or an amount per unit of exposure, under the Poisson, gamma or Tweedie deviance.

A row's ``total`` has the mean ``exposure * rate``. The score is the logarithm of the rate, over that of all rows. The
fit sees the rates and the exposures over their means, so that the same defaults serve any unit of either.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.formula import Formula, Log
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores
from marginwise.learning.targets.one_score import (
    OneScoreTarget,
    calibrated,
    each_calibrated,
    is_explained,
    sandwich_dispersion,
)
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.solvers.newton.poisson import LARGEST_SCORE
from marginwise.solvers.newton.tweedie import deviance_loss
from marginwise.support.arrays import Codes, Floats, Ints, Labels
from marginwise.support.deviances import deviances, rates_of
from marginwise.support.text import counted

#: The positive totals are cut into this many strata.
_N_STRATA = 3


@dataclass(frozen=True)
class RateTarget(OneScoreTarget):
    name: str
    power: float  # of the mean, as which the variance grows
    exposure: str | None = None  # its name, if there is one
    # What `fitted_to` learns of the training rows:
    mean_rate: float = 1.0
    mean_exposure: float = 1.0
    # ... and of the empty model on them:
    empty_loss: float = 1.0
    empty_dispersion: float = 1.0

    def _standardized(self, y: Labels) -> tuple[Floats, Floats]:
        """The totals and the exposures."""
        return y["total"] / (self.mean_rate * self.mean_exposure), y["exposure"] / self.mean_exposure

    def strata(self, y: Labels) -> Ints:
        """The rows with no claim, and then small, middling and large claims."""
        totals = y["total"]
        positive = totals[totals > 0]
        cuts = np.quantile(positive, np.arange(1, _N_STRATA) / _N_STRATA) if positive.size else np.empty(0)
        return np.append(0.0, cuts).searchsorted(totals)

    def fitted_to(self, rows: Rows, options: Options) -> Self:
        return self.scaled_to(rows)

    def scaled_to(self, rows: Rows) -> Self:
        rows = rows.take(np.flatnonzero(rows.weights > 0))
        mean_total, mean_exposure = float(rows.y["total"] @ rows.shares), float(rows.y["exposure"] @ rows.shares)
        scaled = replace(self, mean_rate=mean_total / mean_exposure, mean_exposure=mean_exposure)
        at_empty = scaled.smooth_loss(rows).expand(np.zeros((1, rows.y.size)))
        return replace(scaled, empty_loss=max(at_empty.value, 1e-12), empty_dispersion=self.dispersion(at_empty, rows))

    @property
    def description(self) -> dict[str, str]:
        return {"link": "log"}

    def exposures(self, rows: Rows) -> Floats:
        return self._standardized(rows.y)[1]

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        totals, exposures = self._standardized(rows.y)
        return deviance_loss(rates_of(totals, exposures)[None], (rows.shares * exposures)[None], self.power)

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        """Those with which the predicted total is the observed one. Only for Poisson is that also the least loss."""
        totals, exposures = self._standardized(rows.y)
        expected = np.exp(np.minimum(scores, LARGEST_SCORE)) @ (rows.shares * exposures)
        return np.log(max(float(totals @ rows.shares), 1e-12) / np.maximum(expected, 1e-300))

    def excess(self, scores: Floats, rows: Rows) -> float | None:
        if self.power == 1:
            return None
        totals, exposures = self._standardized(rows.y)
        return float(rows.weights @ (exposures * np.exp(np.minimum(scores[0], LARGEST_SCORE)) - totals))

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        logs = each_calibrated(scores, calibrations).clip(-LARGEST_SCORE, LARGEST_SCORE)
        return Predicted(self.mean_rate * np.exp(logs))

    def predicted_by(self, formula: Formula, table: Floats) -> Predicted:
        return Predicted(np.exp(formula.scores_of(table))[..., None])

    def row_losses(self, predicted: Predicted, y: Labels) -> dict[str, Floats]:
        totals, exposures = (part[:, None] for part in self._standardized(y))
        rates = predicted.values[0] / self.mean_rate
        residuals = totals - exposures * rates
        losses = deviances(totals, exposures, rates, self.power) / 2
        return {"loss": losses, "squared": residuals**2, "absolute": np.abs(residuals)}

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        totals, exposures = self._standardized(y)
        lifts = np.log(predicted.values[0] / self.mean_rate).clip(-tuning.MOST_LIFT, tuning.MOST_LIFT)
        return np.asarray((exposures - totals)[:, None] * lifts)

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        logs = calibrated(scores)
        return deviance_loss(np.exp(logs), weights[None], self.power), logs

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        """What chance gains is in proportion to the dispersion that the rows show, not to that of the law."""
        unexplained = float(np.clip(loss / self.empty_loss, tuning.LEAST_NOISE_VARIANCE, 1.0))
        at_stake = self.empty_loss * tuning.share_at_stake(unexplained)
        by_chance = self.empty_dispersion * unexplained / 2
        return tuning.price_of_a_mention(at_stake, by_chance, n_rows, is_capped=is_capped)

    def dispersion(self, expansion: Expansion, rows: Rows) -> float:
        return sandwich_dispersion(expansion, rows)

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        slope, (bias,) = calibration.slopes[0], calibration.biases
        link = Log(self.name, exposure=self.exposure)
        return Linked(slope * coefs, slope * intercepts + bias, link, origin=float(np.log(self.mean_rate)))

    def size_measures(self, scores: CvScores) -> dict[str, Floats]:
        """The loss is a share of that of one rate for all rows."""
        mean_total = self.mean_rate * self.mean_exposure
        return {
            "loss": scores.mean("loss") / self.empty_loss,
            "standard_error": scores.standard_error("loss") / self.empty_loss,
            "deviance": 2 * self.mean_exposure * self.mean_rate ** (2 - self.power) * scores.mean("loss"),
            "rmse": mean_total * np.sqrt(scores.mean("squared")),
            "mae": mean_total * scores.mean("absolute"),
        }

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        """It gives the total, or whether there is one, as the amount of a claim gives away their number."""
        totals = self._standardized(rows.y)[0]
        return is_explained(bins, totals, rows.counts) or is_explained(bins, np.sign(totals), rows.counts)

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        totals, exposures = self._standardized(rows.y)
        rates = predicted.values[0, :, 0] / self.mean_rate
        pulls = (totals - exposures * rates) * rates ** (1 - self.power)
        variances = exposures * rates ** (2 - self.power)
        dispersion = (pulls**2 @ rows.shares) / (variances @ rows.shares) + 1e-300
        return pulls / dispersion, variances / dispersion

    def notes(self, rows: Rows) -> list[str]:
        totals, exposures = self._standardized(rows.y)
        squares = np.sort(rows.weights * (totals - exposures) ** 2)[::-1]
        n_wild = int(squares.cumsum().searchsorted(squares.sum() / 2)) + 1
        n_positive = np.count_nonzero(totals * rows.weights)
        if n_positive < 50 or n_wild > max(1, tuning.FEW_ROWS * n_positive):
            return []
        return [
            f"Half of the target's variance comes from {counted(n_wild, 'row')}, which hides the effects on the "
            "others. Consider capping such values, and adding their excess to the base rate."
        ]
