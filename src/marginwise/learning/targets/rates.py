"""A count or an amount per unit of exposure, under the Poisson, gamma or Tweedie deviance.

A row's ``total`` has the mean ``exposure * rate``. The score is the logarithm of the rate, over that of all rows. The
fit sees the rates and the exposures over their means, so that the same defaults serve any unit of either.

Amounts can have so heavy a tail that a few rows would decide every choice. So their pull on the fit is limited, and
what that leaves out goes into the base rate, much as an actuary caps large claims.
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
from marginwise.solvers.newton.tweedie import deviance_loss, excess_losses
from marginwise.support.arrays import Codes, Floats, Ints, Labels
from marginwise.support.deviances import deviances, rates_of
from marginwise.support.text import counted

#: The positive totals are cut into this many strata.
_N_STRATA = 3


def _most_pull(residuals: Floats, counts: Floats, n_wild: float) -> float:
    """The size at which a residual has one part in ``n_wild`` of the sum of their squares, if all are capped there."""
    order = np.argsort(-np.abs(residuals))
    squares, counts = residuals[order] ** 2, counts[order]
    n_capped, of_others = counts.cumsum() - counts, (counts * squares)[::-1].cumsum()[::-1]
    is_within = (n_capped < n_wild) & (squares * (n_wild - n_capped) <= of_others) & (of_others > 0)
    first = is_within.argmax()
    return float(np.sqrt(of_others[first] / (n_wild - n_capped[first]))) if is_within.any() else np.inf


@dataclass(frozen=True)
class RateTarget(OneScoreTarget):
    name: str
    power: float  # of the mean, as which the variance grows
    exposure: str | None = None  # its name, if there is one
    # What `fitted_to` learns of the training rows:
    mean_rate: float = 1.0
    mean_exposure: float = 1.0
    most_pull: float = np.inf  # of a total with up to the mean exposure
    # ... and of the empty model on them:
    empty_score: float = 0.0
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
        if self.power > 1:
            totals, exposures = scaled._standardized(rows.y)
            n_wild = tuning.wild_rows(rows.n_rows, int(np.count_nonzero(totals)))
            scaled = replace(scaled, most_pull=1 + _most_pull(totals - exposures, rows.counts, n_wild))
        (score,) = scaled.empty(rows)[2]
        at_empty = scaled.smooth_loss(rows).expand(np.full((1, rows.y.size), score))
        dispersion = self.dispersion(at_empty, rows)
        return replace(scaled, empty_score=score, empty_loss=max(at_empty.value, 1e-12), empty_dispersion=dispersion)

    @property
    def description(self) -> dict[str, str]:
        return {"link": "log"}

    def exposures(self, rows: Rows) -> Floats:
        return self._standardized(rows.y)[1]

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        totals, exposures = self._standardized(rows.y)
        limits = self._limits(exposures) / np.maximum(exposures, 1e-100)
        return deviance_loss(rates_of(totals, exposures)[None], (rows.shares * exposures)[None], self.power, limits)

    def _limits(self, exposures: Floats) -> Floats:
        return self.most_pull * np.maximum(exposures, 1.0)

    def _slopes(self, y: Labels, rates: Floats | float) -> Floats:
        """Minus those of the rows' losses, at these standardized rates."""
        totals, exposures = self._standardized(y)
        pulls = np.minimum(totals * rates ** (1 - self.power), self._limits(exposures))
        return np.asarray(pulls - exposures * rates ** (2 - self.power))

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

    def _best_biases(self, scores: Floats, rows: Rows) -> Floats:
        balanced = self.best_intercepts(scores, rows)
        if self.power == 1 or not rows.y["total"] @ rows.weights:
            return balanced
        return self._best_line(np.ones(scores.shape), scores, rows, balanced)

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
        limited = losses
        if self.power > 1:
            limited = losses - excess_losses(totals * rates ** (1 - self.power), self._limits(exposures), self.power)
        return {"loss": limited, "deviance": 2 * losses, "squared": residuals**2, "absolute": np.abs(residuals)}

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        lifts = np.log(predicted.values[0] / self.mean_rate) - self.empty_score
        slopes = self._slopes(y, np.exp(self.empty_score))
        return np.asarray(-slopes[:, None] * lifts.clip(-tuning.MOST_LIFT, tuning.MOST_LIFT))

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
            "deviance": self.mean_exposure * self.mean_rate ** (2 - self.power) * scores.mean("deviance"),
            "rmse": mean_total * np.sqrt(scores.mean("squared")),
            "mae": mean_total * scores.mean("absolute"),
        }

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        """It gives the total, or whether there is one, as the amount of a claim gives away their number."""
        totals = self._standardized(rows.y)[0]
        return is_explained(bins, totals, rows.counts) or is_explained(bins, np.sign(totals), rows.counts)

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        rates = predicted.values[0, :, 0] / self.mean_rate
        pulls, variances = self._slopes(rows.y, rates), self.exposures(rows) * rates ** (2 - self.power)
        dispersion = (pulls**2 @ rows.shares) / (variances @ rows.shares) + 1e-300
        return pulls / dispersion, variances / dispersion

    def notes(self, rows: Rows) -> list[str]:
        totals, exposures = self._standardized(rows.y)
        squares = np.sort(rows.weights * (totals - exposures) ** 2)[::-1]
        n_wild = int(squares.cumsum().searchsorted(squares.sum() / 2)) + 1
        n_positive = np.count_nonzero(totals * rows.weights)
        if n_positive < 50 or n_wild > max(1, tuning.FEW_ROWS * n_positive):
            return []
        effect = "The Poisson loss is sensitive to outliers, so check that they are not errors."
        if self.power > 1:
            effect = "Such outliers have limited influence on the terms, but full influence on the base rate."
        return [f"Half of the target's variance comes from {counted(n_wild, 'row')}. {effect}"]
