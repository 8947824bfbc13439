"""A threshold on the positive class's probability that gives a wanted sensitivity or specificity."""

from dataclasses import dataclass
from math import ceil
from typing import Literal, NamedTuple

import numpy as np

from marginwise.decisions.rules import Rule
from marginwise.support.arrays import Floats, Ints, trial_count
from marginwise.support.warning import warn_caller
from marginwise.tables.rounding import roundest_numbers

#: Probabilities count as at least this far from 0 and 1, and as tied within this.
_TIE = 1e-12
#: To be round, a threshold may move by this share of its distance from 0 or 1.
_LEEWAY = 0.01


class Sample(NamedTuple):
    labels: Ints
    proba: Floats
    weights: Floats


@dataclass(frozen=True)
class OperatingPoint:
    measure: Literal["sensitivity", "specificity"]
    least: float

    def caught_class(self, positive: int) -> int:
        """The place of the class of which the measure is a share."""
        return positive if self.measure == "sensitivity" else 1 - positive

    def rule(self, positive: int, held_out: Sample, own: Sample) -> Rule:
        """The rule that reaches the point on both samples.

        The folds show how new rows score, and the final model's ``own`` rows show where its scores tie.
        """
        # Scores are turned so that the class to be caught lies above the threshold.
        caught = self.caught_class(positive)
        sign = 1.0 if caught == positive else -1.0
        # Round coefficients often add up to even odds, so the threshold stays clear of those too.
        every_score = [np.array([sign / 2])]
        edges = []
        for sample in (held_out, own):
            scores = sign * sample.proba[:, positive].clip(_TIE, 1 - _TIE)
            rows = (sample.labels == caught) & (sample.weights > 0)
            if not rows.any():
                raise ValueError(f"min_{self.measure} needs held-out rows of both classes, but one class has none.")
            edges.append(self._edge(scores[rows], sample.weights[rows], may_warn=sample is held_out))
            every_score.append(scores)
        threshold = _just_below(min(edges), np.concatenate(every_score))
        if threshold < every_score[-1].min():
            warn_caller(
                f"min_{self.measure}={self.least:g} is reached only by predicting the same label for every training "
                "row. Lower it, or allow more terms."
            )
        return Rule.at_probability(sign * threshold, positive)

    def _edge(self, scores: Floats, weights: Floats, *, may_warn: bool) -> float:
        """The lowest score that must be caught. A new row falls below the k-th of n in k of n + 1 cases."""
        n_rows = trial_count(weights)
        order = np.argsort(scores)
        ranks = weights[order].cumsum() * (n_rows / weights.sum())
        allowed = (1 - self.least) * (n_rows + 1) + 1e-9
        if allowed < 1 and may_warn:
            warn_caller(
                f"min_{self.measure}={self.least:g} needs {ceil(self.least / (1 - self.least) - 1e-9):,} held-out rows "
                f"of its class, and there are {n_rows:.0f}. The threshold classifies them all correctly, but expect "
                f"only {n_rows / (n_rows + 1):.1%} on new rows."
            )
        return float(scores[order[max(ranks.searchsorted(allowed, side="right") - 1, 0)]])


def _just_below(edge: float, scores: Floats) -> float:
    """A round number that is clear of every score, so that no rounding can move a row across it."""
    furthest = edge - _LEEWAY * min(abs(edge), 1 - abs(edge))
    low = float(np.max(scores[scores < edge - _TIE], initial=furthest))
    margin = (edge - low) / 10
    return float(roundest_numbers(np.array([low + margin]), np.array([edge - margin]), np.array([edge - margin]))[0])
