"""What a formula's scores mean. Scores have the shape (scores, rows), and probabilities (classes, rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from marginwise.decisions.calibration import Calibration, log_softmax
from marginwise.decisions.schemes import Scheme
from marginwise.formula.intervals import Intervals
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import non_negative
from marginwise.support.text import number_text

#: Beyond this, a hazard ratio times a cumulative hazard could overflow.
LARGEST_LOG_RATIO = 300.0


@dataclass(frozen=True)
class Logit:
    """One score: the log-odds of the class at the index ``positive``."""

    positive: int = 1

    def score_names(self, classes: Labels) -> list[str]:
        return [f"{classes[self.positive]} vs {classes[1 - self.positive]}"]

    def log_proba(self, scores: Floats) -> Floats:
        signed = np.concatenate([-scores, scores] if self.positive else [scores, -scores])
        return np.minimum(signed, 0.0) - np.log1p(np.exp(-np.abs(scores)))

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        """(rows, scores): the combination of scores that sets each row's class against its rival."""
        return np.asarray(labels - rivals if self.positive else rivals - labels, dtype=np.float64)[:, None]


@dataclass(frozen=True)
class Points:
    """One score: a whole number of points. The log-odds of the ``positive`` class is ``intercept + slope * points``."""

    positive: int
    intercept: float
    slope: float

    def score_names(self, classes: Labels) -> list[str]:
        return ["points"]

    def log_proba(self, scores: Floats) -> Floats:
        return Logit(self.positive).log_proba(self.intercept + self.slope * scores)

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        return np.asarray(np.sign(self.slope) * Logit(self.positive).contrasts(labels, rivals, n_classes))


@dataclass(frozen=True)
class Softmax:
    """A score for each class: the logarithm of its probability, up to a constant.

    If the classes have an ``order``, it holds their indices from the lowest up, and they are shown so.
    """

    order: tuple[int, ...] | None = None

    def score_names(self, classes: Labels) -> list[str]:
        return [str(name) for name in classes]

    def log_proba(self, scores: Floats) -> Floats:
        return log_softmax(scores)

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        return np.eye(n_classes)[labels] - np.eye(n_classes)[rivals]


def level_log_proba(log_odds: Floats) -> Floats:
    """(levels, ...), from the log-odds (levels - 1, ...) of being above each level but the last."""
    log_above = np.minimum(log_odds, 0.0) - np.log1p(np.exp(-np.abs(log_odds)))
    log_at_most = log_above - log_odds
    # As a product, the difference of two probabilities keeps its digits however near 0 or 1 both are.
    between = log_above[:-1] + log_at_most[1:] + np.log(np.maximum(-np.expm1(np.diff(log_odds, axis=0)), 1e-300))
    return np.concatenate([log_at_most[:1], between, log_above[-1:]])


@dataclass(frozen=True)
class Ordinal:
    """The proportional odds link. The score minus a class's threshold is the log-odds of any higher class."""

    order: tuple[int, ...]  # the classes' places, from the lowest up
    thresholds: tuple[float, ...]  # of each of those but the highest

    def score_names(self, classes: Labels) -> list[str]:
        return ["higher vs lower"]

    def log_proba(self, scores: Floats) -> Floats:
        return level_log_proba(scores - np.array(self.thresholds)[:, None])[np.argsort(self.order)]

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        ranks = np.argsort(self.order)
        return np.sign(ranks[labels] - ranks[rivals]).astype(np.float64)[:, None]


@dataclass(frozen=True)
class Margins:
    """The margins of the problems of a ``scheme``. They give probabilities only with a ``calibration``."""

    scheme: Scheme
    calibration: Calibration | None = None

    def score_names(self, classes: Labels) -> list[str]:
        return self.scheme.score_names(classes)

    def log_proba(self, scores: Floats) -> Floats:
        if self.calibration is None:
            raise ValueError(
                "The scores of a support vector machine are not probabilities. RejectOptionClassifier calibrates them."
            )
        return self.calibration.log_proba(self.scheme.evidence(scores))

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        return self.scheme.contrasts(labels, rivals)


@dataclass(frozen=True)
class NumericLink(ABC):
    """The link of a regression: one score predicts a ``statistic`` of the ``target``, such as its mean.

    If the target ``is_never_negative``, predictions and the bounds of intervals are clipped at 0.
    """

    target: str = "y"
    statistic: str = "mean"
    intervals: Intervals | None = None
    is_never_negative: bool = False

    @abstractmethod
    def predictions(self, scores: Floats) -> Floats: ...

    def around(self, predictions: Floats, coverage: float) -> Floats:
        """(rows, 2): the bounds of their prediction intervals."""
        assert self.intervals is not None
        ends = self.intervals.around(predictions, coverage)
        return np.maximum(ends, 0.0) if self.is_never_negative else ends

    def log_proba(self, scores: Floats) -> Floats:
        raise ValueError("This is a regression model, so it has no probabilities. See predict_interval.")

    def contrasts(self, labels: Ints, rivals: Ints, n_classes: int) -> Floats:
        return np.ones((labels.size, 1))


@dataclass(frozen=True)
class Identity(NumericLink):
    """The score is the prediction."""

    def score_names(self, classes: Labels) -> list[str]:
        return [self.target]

    def predictions(self, scores: Floats) -> Floats:
        return np.maximum(scores, 0.0) if self.is_never_negative else scores


@dataclass(frozen=True)
class Log(NumericLink):
    """The score is the logarithm of the prediction, so each term multiplies it by a factor.

    If ``exposure`` names the exposure of training, the prediction is a rate per unit of it.
    """

    is_never_negative: bool = True
    exposure: str | None = None

    def score_names(self, classes: Labels) -> list[str]:
        return [f"log {self.target}"]

    def predictions(self, scores: Floats) -> Floats:
        return np.exp(scores)


def risk_title(time: float) -> str:
    """Of the column that holds the risk by a time."""
    return f"risk_{number_text(float(time))}"


@dataclass(frozen=True)
class Hazards(NumericLink):
    """The prediction is the logarithm of the hazard of the event ``target``, relative to a baseline.

    The baseline has this ``survival`` at these ``times``, and a constant hazard between them. On a card the score is a
    total of points, and the prediction is ``per_point`` times that. Otherwise it is the score itself.
    """

    statistic: str = "log relative hazard"
    duration: str = "time"  # the name of the times
    horizon: float = np.nan  # by which risks are shown
    times: tuple[float, ...] = ()
    survival: tuple[float, ...] = ()
    per_point: float | None = None

    def score_names(self, classes: Labels) -> list[str]:
        return ["points" if self.per_point else self.statistic]

    def predictions(self, scores: Floats) -> Floats:
        return scores * self.per_point if self.per_point else scores

    def cumulative_hazards(self, times: ArrayLike) -> Floats:
        """The cumulative baseline hazard."""
        asked = non_negative(np.atleast_1d(times), "times")
        if asked.max() > self.times[-1]:
            raise ValueError(
                f"The time {asked.max():g} is beyond the follow-up: the baseline survival ends at {self.times[-1]:g}, "
                f"in the unit of {self.duration!r}."
            )
        return np.asarray(np.interp(asked, [0.0, *self.times], -np.log([1.0, *self.survival])))

    def risks(self, predictions: Floats, times: ArrayLike) -> Floats:
        """(rows, times): the probability of the event by then."""
        ratios = np.exp(predictions.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO))
        return np.asarray(-np.expm1(-np.outer(ratios, self.cumulative_hazards(times)))) + 0.0

    def log_proba(self, scores: Floats) -> Floats:
        raise ValueError("This is a survival model, so its probabilities need a time. See predict_risk.")


Link: TypeAlias = Identity | Log | Hazards | Logit | Points | Softmax | Ordinal | Margins
