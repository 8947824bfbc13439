"""Whether new rows are like the training rows: coarse counts of both, and the population stability index."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from marginwise.formula.encoded import Outcome
from marginwise.formula.links import Logit, Points
from marginwise.formula.model import Formula
from marginwise.support.arrays import Floats, Ints, sum_by, trial_count
from marginwise.tables.columns import Column
from marginwise.tables.quantiles import round_cuts

SCORE = "(score)"
NEEDS_REFIT = (
    "This model was saved in format 1, which does not store the training distribution that monitoring needs. A refit "
    "is needed: fit it again with this release."
)
#: Each band adds noise to the index, so a small table gets fewer than the usual ten.
_LEAST_BANDS, _MOST_BANDS, _ROWS_A_BAND = 4, 10, 100
#: The training rows are counted on a random sample of about this many.
_SAMPLE_ROWS = 30_000
#: Every band is given this many more rows, so that an empty one leaves the index finite.
_ADDED_ROWS = 0.5
#: With no drift, the index exceeds ``psi_by_chance`` this often.
_BY_CHANCE = 0.01
_DECIMALS = 6
#: Probabilities that agree to this many decimals tie. A sum of the same terms in another order may differ beyond.
_SCORE_DECIMALS = 12
_PROBABILITY = Column(SCORE, "number")


@dataclass(frozen=True)
class Histogram:
    """The training rows' shares in a column's bands. The last is for missing values.

    A number's bands end at the ``cuts``. A category has one for each level, and then one for other levels.
    """

    cuts: Floats
    shares: Floats

    @classmethod
    def of(cls, column: Column, x: Floats, weights: Floats, n_bands: int) -> Self:
        cuts = np.empty(0)
        if column.kind != "category":
            is_known = ~np.isnan(x)
            cuts = round_cuts(x[is_known], weights[is_known], n_bands, is_date=column.kind == "date")
        counts = band_counts(column, cuts, x, weights)
        return cls(cuts, (counts / counts.sum()).round(_DECIMALS))


def band_counts(column: Column, cuts: Floats, x: Floats, weights: Floats) -> Floats:
    if column.kind == "category":
        size = len(column.levels) + 2
        bands = np.where(x < 0, size - 2, x)
    else:
        size = cuts.size + 2
        bands = cuts.searchsorted(x)
    return sum_by(np.where(np.isnan(x), size - 1, bands).astype(np.int64), weights, size)


def _n_bands(n_rows: float) -> int:
    return min(max(int(n_rows // _ROWS_A_BAND), _LEAST_BANDS), _MOST_BANDS)


def _score_origin(outcome: Outcome) -> float:
    """A round number just below the bulk of the predicted numbers, and 0 for probabilities."""
    if outcome.proba is not None:
        return 0.0
    predictions = outcome.decision.label
    low, high = np.quantile(predictions, [0.05, 0.95])
    spread = high - low if high > low else np.ptp(predictions)
    step = 10.0 ** np.ceil(np.log10(spread)) if spread else 1.0
    return float((np.floor(low / step) - 1) * step)


def _watched_scores(formula: Formula, outcome: Outcome, origin: float) -> Floats:
    """(scores, rows): the predicted number, the probability of the positive class, or else that of each class."""
    proba = outcome.proba
    if proba is None:
        # Predictions tie if they agree in single precision. Counted from the origin, that is fine beside their spread.
        return origin + (outcome.decision.label[None] - origin).astype(np.float32).astype(np.float64)
    if isinstance(formula.link, Logit | Points):
        proba = proba[:, [formula.link.positive]]
    return proba.T.round(_SCORE_DECIMALS)


@dataclass(frozen=True)
class Baseline:
    """What a model keeps of its training rows, to compare new ones with."""

    n_rows: float  # as many equally weighted rows would be as informative
    inputs: tuple[Histogram, ...]
    scores: tuple[Histogram, ...]  # of the probability of the positive class, or else of each class
    unusual: Floats  # the share of unusual values in each input, and then of rows with any
    with_gaps: float  # the share of rows with a missing value in any input
    reject_rate: float  # as estimated for new rows
    score_origin: float  # from which a predicted number is counted when it is rounded

    @classmethod
    def of(cls, formula: Formula, table: Floats, weights: Floats, reject_rate: float) -> Self:
        """``table`` is the encoded one of the formula's inputs."""
        rows = np.flatnonzero(weights > 0)
        if rows.size > _SAMPLE_ROWS:  # A fixed step could fall in with a period of the table.
            rows = rows[np.random.default_rng(0).random(rows.size) < _SAMPLE_ROWS / rows.size]
        table, shares = table[rows], weights[rows] / weights[rows].sum()
        n_rows = trial_count(shares)
        n_bands = _n_bands(n_rows + 1e-6)
        outcome, is_unusual = formula.outcome_of(table), formula.unusual_of(table)
        inputs = [Histogram.of(column, x, shares, n_bands) for column, x in zip(formula.inputs, table.T, strict=True)]
        origin = _score_origin(outcome)
        scores = [Histogram.of(_PROBABILITY, x, shares, n_bands) for x in _watched_scores(formula, outcome, origin)]
        unusual = np.append(shares @ is_unusual, shares @ is_unusual.any(axis=1)).round(_DECIMALS)
        with_gaps = round(float(shares @ np.isnan(table).any(axis=1)), _DECIMALS)
        return cls(n_rows, tuple(inputs), tuple(scores), unusual, with_gaps, reject_rate, origin)


def _pooled_levels(shares: Floats, n_bands: int) -> Ints:
    """For each band of a category, the band that it is compared in. Levels with few rows go together."""
    pools = np.arange(shares.size - 2)
    if pools.size > n_bands:
        order = np.argsort(-shares[:-2], kind="stable")
        share_before = shares[order].cumsum() - shares[order]
        pools[order] = np.minimum(share_before * n_bands, n_bands - 1)
    return np.append(pools, [n_bands, n_bands + 1])


def stability_index(expected: Floats, found: Floats) -> float:
    """Of two samples' counts in the same bands."""
    is_used = expected + found > 0
    old, new = expected[is_used] + _ADDED_ROWS, found[is_used] + _ADDED_ROWS
    old, new = old / old.sum(), new / new.sum()
    return float((new - old) @ np.log(new / old))


class Monitor:
    """Counts new rows, a piece at a time, in the bands of a baseline."""

    def __init__(self, formula: Formula, baseline: Baseline | None) -> None:
        if baseline is None:
            raise ValueError(NEEDS_REFIT)
        self.formula, self.baseline = formula, baseline
        self.n_rows = 0
        self._columns = [*formula.inputs, *[_PROBABILITY] * len(baseline.scores)]
        self._histograms = [*baseline.inputs, *baseline.scores]
        self._counts = [np.zeros(histogram.shares.size) for histogram in self._histograms]
        self._unusual = np.zeros(baseline.unusual.size)
        self._weight = self._squared_weight = self._with_missing = self._rejected = 0.0

    def add(self, table: Floats, weights: Floats, *, are_counts: bool = False) -> Outcome:
        """Count the rows of an encoded table, and give the formula's outcome for them.

        If the weights ``are_counts``, each row counts as so many rows of weight 1.
        """
        outcome = self.formula.outcome_of(table)
        values = [*table.T, *_watched_scores(self.formula, outcome, self.baseline.score_origin)]
        for counts, column, histogram, x in zip(self._counts, self._columns, self._histograms, values, strict=True):
            counts += band_counts(column, histogram.cuts, x, weights)
        self._unusual += np.append(weights @ self.formula.unusual_of(table), weights @ outcome.decision.unusual)
        self._with_missing += float(weights @ np.isnan(table).any(axis=1))
        self._rejected += float(weights @ outcome.decision.rejected)
        self._weight += weights.sum()
        self._squared_weight += float(weights.sum() if are_counts else weights @ weights)
        self.n_rows += int(weights.sum()) if are_counts else len(table)
        return outcome

    def __add__(self, other: "Monitor") -> "Monitor":
        """With the rows of both."""
        total = copy(self)
        total._counts = [own + others for own, others in zip(self._counts, other._counts, strict=True)]
        for name in ("n_rows", "_unusual", "_weight", "_squared_weight", "_with_missing", "_rejected"):
            setattr(total, name, getattr(self, name) + getattr(other, name))
        return total

    def _index(self, at: int) -> tuple[float, float]:
        """A histogram's index, and the level that chance alone seldom exceeds."""
        from scipy.special import chdtri  # It is slow to import, and no prediction needs it.

        n_old, n_new = self.baseline.n_rows, self._weight**2 / self._squared_weight
        shares = self._histograms[at].shares
        expected, found = n_old * shares, n_new * self._counts[at] / self._weight
        if self._columns[at].kind == "category":
            pools = _pooled_levels(shares, 2 * _n_bands(n_old))
            expected, found = sum_by(pools, expected), sum_by(pools, found)
        degrees = max(int(np.count_nonzero(expected)) - 1, 1)
        # The line of the score shows the largest of the classes' indices, so they share its level (Bonferroni).
        n_tests = 1 if at < len(self.formula.inputs) else len(self.baseline.scores)
        by_chance = chdtri(degrees, _BY_CHANCE / n_tests) * (1 / n_old + 1 / n_new)
        return stability_index(expected, found), float(by_chance)

    def shares(self) -> dict[str, tuple[Column, Histogram, Floats]]:
        """For each line of `table`: its column, its histogram in training, and the new rows' shares."""
        n_inputs = len(self.formula.inputs)
        score = max(range(n_inputs, len(self._columns)), key=self._index)
        return {
            self._columns[at].name: (self._columns[at], self._histograms[at], self._counts[at] / self._weight)
            for at in [*range(n_inputs), score]
        }

    def table(self) -> pd.DataFrame:
        """A line for each input, and one for the score and the whole row."""
        if not self._weight:
            raise ValueError("Every weight is zero, so there are no rows to compare.")
        baseline, n_inputs = self.baseline, len(self.formula.inputs)
        indices = [self._index(at) for at in range(len(self._columns))]
        psi, by_chance = zip(*indices[:n_inputs], max(indices[n_inputs:]), strict=True)
        missing = [counts[-1] for counts in self._counts[:n_inputs]]
        not_of_inputs = [np.nan] * n_inputs
        table = {
            "psi": psi,
            "psi_by_chance": by_chance,
            "gaps": np.array([*missing, self._with_missing]) / self._weight,
            "gaps_expected": [*(histogram.shares[-1] for histogram in baseline.inputs), baseline.with_gaps],
            "unusual": self._unusual / self._weight,
            "unusual_expected": baseline.unusual,
            "reject_rate": [*not_of_inputs, self._rejected / self._weight],
            "reject_rate_expected": [*not_of_inputs, baseline.reject_rate],
        }
        return pd.DataFrame(table, pd.Index([*self.formula.input_names, SCORE], name="column"))
