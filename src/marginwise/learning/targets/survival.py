"""A right-censored time, under proportional hazards.

Fits take Cox's partial likelihood. That is no sum over the rows, so held-out rows are judged by a full likelihood: in
each period of the baseline's table, a row's hazard is a multiple of that of all rows together. A calibration has a
bias for each period, and what is `Predicted` is the logarithm of that multiple in each.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from marginwise.decisions.calibration import Calibration
from marginwise.formula import Formula, Hazards, Link, Points
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores, Target
from marginwise.learning.targets.baselines import cumulative_hazards, round_survival, table_times
from marginwise.learning.targets.one_score import OneScoreTarget, each_calibrated, is_explained
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.cox import Cox, RiskSets
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.solvers.newton.poisson import LARGEST_SCORE, Poisson
from marginwise.support.arrays import Codes, Floats, Ints, Labels, sum_by
from marginwise.support.deviances import rates_of

#: The events are cut into this many strata by their times.
_N_STRATA = 3


class StepHazard(NamedTuple):
    """A cumulative hazard that jumps at the times of the events."""

    times: Floats
    values: Floats  # before the first, and at each

    @classmethod
    def of(cls, scores: Floats, rows: Rows) -> "StepHazard":
        sets = RiskSets.of(rows.y["event"], rows.y["time"], rows.weights)
        return cls(sets.times, sets.breslow(np.minimum(scores, LARGEST_SCORE)))

    def at(self, times: Floats) -> Floats:
        return self.values[self.times.searchsorted(times, side="right")]

    def of_rows(self, y: Labels) -> Floats:
        """At each row's time. An event before any that it was fitted to has the hazard of the first."""
        return np.maximum(self.at(y["time"]), y["event"] * self.values[:2].max())


def _log_multiples(own: Floats, of_all: Floats) -> Floats:
    """Of two hazards, or two numbers of events, in each period. One with no events follows its neighbours."""
    known = np.flatnonzero((own > 0) & (of_all > 0))
    if not known.size:
        return np.zeros(own.size)
    return np.asarray(np.interp(np.arange(own.size), known, np.log(own[known]) - np.log(of_all[known])))


@dataclass(frozen=True)
class SurvivalTarget(OneScoreTarget):
    name: str
    duration: str
    horizon: float | None = None
    # What `fitted_to` learns of the training rows:
    times: Floats = field(default_factory=lambda: np.empty(0))  # at which the periods end. The last one goes on.
    overall: StepHazard = field(default_factory=lambda: StepHazard(np.empty(0), np.zeros(1)))  # Nelson and Aalen's
    overall_table: Floats = field(default_factory=lambda: np.empty(0))  # the baseline of a formula with no terms
    event_share: float = 1.0
    #: From `near`. With it the loss is Poisson's, and a sum over any rows.
    frozen: StepHazard | None = None

    def strata(self, y: Labels) -> Ints:
        """The censored rows, and then early, middling and late events."""
        times = y["time"][y["event"]]
        cuts = np.quantile(times, np.arange(1, _N_STRATA) / _N_STRATA) if times.size else np.empty(0)
        return np.where(y["event"], 1 + cuts.searchsorted(y["time"]), 0)

    def fitted_to(self, rows: Rows, options: Options) -> Self:
        (times, horizon), no_scores = table_times(rows, self.horizon), np.zeros(rows.y.size)
        return replace(
            self,
            horizon=horizon,
            times=times,
            overall=StepHazard.of(no_scores, rows),
            overall_table=cumulative_hazards(no_scores, rows, times),
            event_share=min(float(rows.y["event"] @ rows.shares), 1.0),
        )

    @property
    def description(self) -> dict[str, str]:
        return {}

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        if self.frozen is None:
            return Cox(RiskSets.of(rows.y["event"], rows.y["time"], rows.shares))
        exposures = self.frozen.of_rows(rows.y)
        return Poisson(rates_of(rows.y["event"], exposures)[None], (rows.shares * exposures)[None])

    def near(self, scores: Floats, rows: Rows) -> Self:
        return replace(self, frozen=StepHazard.of(scores[0], rows))

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        """Any will do, since the baseline follows. With these it is that of a row with the mean score."""
        return -(scores @ rows.shares)

    def influences(self, scores: Floats, gradient: Floats, moves: Floats, rows: Rows) -> Floats:
        """Lin and Wei's score residuals. At each time, a row's move counts from the mean of those at risk."""
        sets = RiskSets.of(rows.y["event"], rows.y["time"], rows.shares)
        hazards = sets.weights * np.exp(scores[0] - scores.max())
        totals = sets.at_risk(hazards)
        means = sets.ending(hazards * moves[0])[::-1].cumsum()[::-1] / totals
        expected = hazards * np.append(0.0, (means * sets.events / totals).cumsum())[sets.n_reached]
        return np.asarray(
            moves[0] * gradient[0] - expected + sets.event_weights * np.append(0.0, means)[sets.n_reached]
        )

    def _periods(self, y: Labels) -> Ints:
        return self.times[:-1].searchsorted(y["time"])

    def _exposures_by_period(self, y: Labels) -> Floats:
        """(periods, rows): the hazard of all rows together that each has lived through."""
        borders = np.r_[0.0, self.overall.at(self.times[:-1]), np.inf][:, None]
        return np.asarray((self.overall.at(y["time"]) - borders[:-1]).clip(0.0, np.diff(borders, axis=0)))

    def _best_biases(self, scores: Floats, rows: Rows) -> Floats:
        observed = sum_by(self._periods(rows.y), rows.shares * rows.y["event"], self.times.size)
        expected = self._exposures_by_period(rows.y) @ (rows.shares * np.exp(np.minimum(scores[0], LARGEST_SCORE)))
        return _log_multiples(observed, expected)

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        return Predicted(each_calibrated(scores, calibrations))

    def predicted_by(self, formula: Formula, table: Floats) -> Predicted:
        link = formula.link
        assert isinstance(link, Hazards)
        # These may be new rows with a longer follow-up. Beyond its table, the baseline keeps its ratio to their hazard.
        reached = np.minimum(self.times, link.times[-1])
        growth = self.overall_table / np.maximum(np.interp(reached, [0, *self.times], [0, *self.overall_table]), 1e-300)
        cumulative = link.cumulative_hazards(reached) * np.where(reached < self.times, growth, 1.0)
        own, of_all = (np.diff(ends, prepend=0.0) for ends in (cumulative, self.overall_table))
        return Predicted((link.predictions(formula.scores_of(table)) + _log_multiples(own, of_all)[:, None])[..., None])

    def _expected_events(self, predicted: Predicted, y: Labels) -> Floats:
        """(rows, models)."""
        multiples = np.exp(np.minimum(predicted.values, LARGEST_SCORE))
        return np.asarray(np.einsum("pr,prm->rm", self._exposures_by_period(y), multiples))

    def row_losses(self, predicted: Predicted, y: Labels) -> dict[str, Floats]:
        """Minus the log-likelihood, less a part that no model changes. With no terms it averages the events."""
        at_own_time = predicted.values[self._periods(y), np.arange(y.size)]
        losses = self._expected_events(predicted, y) - y["event"][:, None] * at_own_time
        return {"loss": np.minimum(losses, tuning.MOST_ROW_LOSS)}

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        lifts = predicted.values.mean(axis=0).clip(-tuning.MOST_LIFT, tuning.MOST_LIFT)
        return np.asarray((self.overall.at(y["time"]) - y["event"])[:, None] * lifts)

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        """A row tells as much as its event is likely to be seen, which is taken from Koziol and Green's model."""
        logs = scores.calibration.slopes * scores.values + scores.calibration.biases.mean()
        logs = logs.clip(-LARGEST_SCORE, LARGEST_SCORE)
        is_seen = expit(logs + logit(self.event_share))
        return Poisson(np.exp(logs), weights * is_seen / np.exp(logs)), logs

    def projected(self, calibration: Calibration) -> tuple[Target, Calibration]:
        return self, Calibration(np.ones(1), calibration.biases - calibration.biases.mean())

    def empty(self, rows: Rows) -> tuple[Target, Calibration, Floats]:
        return self, Calibration(np.ones(1), self._best_biases(np.zeros((1, rows.y.size)), rows)), np.zeros(1)

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        """Chance gains half a nat. The unexplained share follows from the likelihood's gain for each event."""
        unexplained = np.exp(2 * min(loss / self.event_share - 1, 0.0))
        at_stake = self.event_share / 2 * tuning.share_at_stake(max(unexplained, tuning.LEAST_NOISE_VARIANCE))
        return tuning.price_of_a_mention(at_stake, 0.5, n_rows, is_capped=is_capped)

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        slope = calibration.slopes[0]
        return Linked(slope * coefs, slope * intercepts, Hazards(self.name, duration=self.duration))

    def fitted_link(self, link: Link, scores: Floats, rows: Rows) -> Link:
        """With its baseline. That of a card is for a total of 0."""
        assert self.horizon is not None
        per_point = link.slope if isinstance(link, Points) else getattr(link, "per_point", None)
        hazards = Hazards(self.name, duration=self.duration, horizon=self.horizon, per_point=per_point)
        cumulative = cumulative_hazards(hazards.predictions(scores[0]), rows, self.times)
        return replace(hazards, times=tuple(self.times.tolist()), survival=round_survival(cumulative))

    @property
    def loss_name(self) -> str:
        return "negative log-likelihood"

    def size_measures(self, scores: CvScores) -> dict[str, Floats]:
        return {"loss": scores.mean("loss"), "standard_error": scores.standard_error("loss")}

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        """It gives whether there was an event, or the rank of the time."""
        parts = rows.y["event"].astype(np.float64), np.sort(rows.y["time"]).searchsorted(rows.y["time"]) / rows.y.size
        return any(is_explained(bins, part, rows.counts) for part in parts)

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        expected = self._expected_events(predicted, rows.y)[:, 0]
        return rows.y["event"] - expected, expected
