"""From predictions to a `Performance`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marginwise.decisions.costs import Costs
from marginwise.metrics import class_measures, probabilities
from marginwise.metrics.breakdowns import breakdown
from marginwise.metrics.curves import Curves
from marginwise.metrics.decisions import errors_by_coverage
from marginwise.metrics.estimates import UNDEFINED, Estimate, proportion
from marginwise.metrics.optimism import Optimism, chance_values
from marginwise.metrics.performance import Performance, as_cells
from marginwise.metrics.predictions import Predictions
from marginwise.metrics.ranking import Ranking
from marginwise.metrics.statistics import Statistic, as_mean, as_ratio, as_share, macro_average, mean_of
from marginwise.support.arrays import Floats, Labels, Mask, sum_by
from marginwise.support.measure_names import FURTHER_MEASURES
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.subgroups import Subgroups

_BINS = 10
_CURVE_POINTS = 100
#: The log loss's interval allows for a mistake of this size that the rows happen not to have.
_UNSEEN_LOG_LOSS = 5.0


class _OfClass(NamedTuple):
    statistics: dict[str, Statistic]
    by_chance: dict[str, float]
    ranking: Ranking | None


def _mean_of_classes(each: list[_OfClass]) -> _OfClass:
    first = each[0]
    if len(each) == 1:
        return first
    statistics = {name: macro_average([own.statistics[name] for own in each]) for name in first.statistics}
    by_chance = {name: float(np.mean([own.by_chance[name] for own in each])) for name in first.by_chance}
    return _OfClass(statistics, by_chance, None)


def _share(holds: Mask, weights: Floats, rows: Predictions) -> Estimate:
    return as_share(mean_of(holds, weights), rows.units) if weights.any() else proportion(0, 0)


@dataclass(frozen=True)
class Measurer:
    """What measuring needs to know of a model."""

    classes: Labels
    costs: Costs
    positive: int = 1  # of two classes
    has_probabilities: bool = True
    optimism: Optimism = field(default_factory=Optimism)

    def performance(
        self, rows: Predictions, by: Sequence[Subgroups] = (), periods: Subgroups | None = None
    ) -> Performance:
        """``by`` and ``periods`` have a code for each of the rows."""

        def of_subgroup(is_member: Mask) -> dict[str, float]:
            return self._of_subgroup(rows.where(is_member))

        counted = rows.where(rows.weights > 0)
        known = counted.where(counted.truth < self.classes.size)
        of_classes = self._of_classes(known)
        estimates: dict[str, Any] = self._of_decisions(counted) | self._overall(known, of_classes)
        class_weights = sum_by(counted.truth, counted.weights, self.classes.size + 1)
        return Performance(
            n_rows=rows.truth.size,
            baseline_error=float(1 - class_weights[:-1].max() / class_weights.sum()),
            baseline_cost=float((class_weights @ self._cost_table).min() / class_weights.sum()),
            confusion=_confusion(counted),
            calibration=_calibration(counted),
            risk_coverage=_risk_coverage(counted),
            curves=tuple(
                Curves.of(place, own.ranking, known.units, is_only=self.classes.size == 2)
                for place, own in of_classes.items()
                if own.ranking and own.ranking.has_both
            ),
            per_class=self._per_class(known, of_classes),
            subgroups=breakdown(by, rows.weights, of_subgroup),
            periods=breakdown([periods] if periods else [], rows.weights, of_subgroup),
            observed_over_expected=self._observed_over_expected(known),
            **estimates,
        )

    def estimates(self, rows: Predictions) -> dict[str, Estimate]:
        """The measures alone, for rows of positive weight."""
        known = rows.where(rows.truth < self.classes.size)
        return self._of_decisions(rows) | self._overall(known, self._of_classes(known))

    @property
    def _cost_table(self) -> Floats:
        """With a last row for a class that the model does not know."""
        return np.vstack([self.costs.actions, self.costs.actions.max(axis=0)])

    def _of_decisions(self, rows: Predictions) -> dict[str, Estimate]:
        size, weights = self.classes.size, rows.weights
        is_wrong = rows.labels != rows.truth
        agreement_by_chance = sum_by(rows.truth, weights, size + 1) @ sum_by(rows.labels, weights, size + 1)
        error_by_chance = float(1 - agreement_by_chance / weights.sum() ** 2)
        error = self.optimism.of_error(_share(is_wrong, weights, rows), error_by_chance)
        cost = error
        if not self.costs.is_plain:
            table = self._cost_table
            actions = rows.labels if self.costs.reject is None else np.where(rows.rejected, size, rows.labels)
            cost = as_mean(mean_of(table[rows.truth, actions], weights), rows.units, table.min(), table.max())
        return {
            "error": error,
            "cost": cost,
            "reject_rate": _share(rows.rejected, weights, rows),
            "accepted_error": _share(is_wrong, weights * ~rows.rejected, rows) if rows.rejected.any() else error,
        }

    def _of_classes(self, rows: Predictions) -> dict[int, _OfClass]:
        if not rows.truth.size:
            return {}
        shares = rows.weights / rows.weights.sum()
        of_classes = {}
        for place in [self.positive] if self.classes.size == 2 else range(self.classes.size):
            is_positive = rows.truth == place
            statistics, ranking = class_measures.of_labels(rows, place), None
            if self.has_probabilities:
                ranking = Ranking(is_positive, rows.proba[:, place], rows.weights)
                statistics = class_measures.of_probabilities(rows, place, ranking) | statistics
            by_chance = chance_values(float(shares @ is_positive), float(shares @ (rows.labels == place)))
            of_classes[place] = _OfClass(statistics, by_chance, ranking)
        return of_classes

    def _corrected(self, own: _OfClass, rows: Predictions) -> dict[str, Estimate]:
        return self.optimism.of_class(class_measures.with_intervals(own.statistics, rows), own.by_chance)

    def _overall(self, rows: Predictions, of_classes: dict[int, _OfClass]) -> dict[str, Estimate]:
        if not of_classes:
            return dict.fromkeys(FURTHER_MEASURES, UNDEFINED)
        estimates = self._corrected(_mean_of_classes(list(of_classes.values())), rows)
        if self.has_probabilities:
            estimates |= self._proper_scores(rows)
        return estimates

    def _proper_scores(self, rows: Predictions) -> dict[str, Estimate]:
        shares = sum_by(rows.truth, rows.weights, self.classes.size) / rows.weights.sum()
        constant = np.broadcast_to(shares, (shares.size, shares.size))
        estimates = {}
        for name, score, most in (
            ("log_loss", probabilities.log_loss, _UNSEEN_LOG_LOSS),
            ("brier", probabilities.brier, 1.0 if shares.size == 2 else 2.0),
        ):
            statistic = score(rows.truth, rows.proba, rows.weights)._replace(folds=rows.folds)
            by_chance = score(np.arange(shares.size), constant, shares).value
            estimates[name] = self.optimism.of_loss(as_mean(statistic, rows.units, 0.0, most), by_chance)
        return estimates

    def _observed_over_expected(self, rows: Predictions) -> Estimate | None:
        if self.classes.size != 2 or not self.has_probabilities:
            return None
        expected, observed = (mean_of(own, rows.weights) for own in _claims(rows, self.positive))
        return as_ratio(observed, expected, np.arange(rows.truth.size) if rows.units is None else rows.units)

    def _per_class(self, rows: Predictions, of_classes: dict[int, _OfClass]) -> pd.DataFrame | None:
        if len(of_classes) < 2:
            return None
        sizes = np.bincount(rows.truth, minlength=self.classes.size)
        lines = [
            {"class": str(self.classes[place]), "n_rows": sizes[place], **as_cells(self._corrected(own, rows))}
            for place, own in of_classes.items()
        ]
        return pd.DataFrame(lines)

    def _of_subgroup(self, rows: Predictions) -> dict[str, float]:
        """The calibration in the large, and the measures."""
        predicted, came_true = _claims(rows, self.positive)
        mean_predicted = np.average(predicted, weights=rows.weights) if self.has_probabilities else np.nan
        observed = np.average(came_true, weights=rows.weights)
        return {"stated": float(mean_predicted), "observed": float(observed), **as_cells(self.estimates(rows))}


def _claims(rows: Predictions, place: int) -> tuple[Floats, Mask]:
    """The probability of this one of two classes, or else of the predicted class, and whether it came true."""
    if rows.n_classes == 2:
        return rows.proba[:, place], rows.truth == place
    return rows.proba[np.arange(rows.truth.size), rows.labels], rows.truth == rows.labels


def _confusion(rows: Predictions) -> Floats:
    side = rows.n_classes + 1
    actions = np.where(rows.rejected, rows.n_classes, rows.labels)
    return sum_by(rows.truth * side + actions, rows.weights, side * side).reshape(side, side)


def _calibration(rows: Predictions) -> Floats:
    predicted, came_true = _claims(rows, 1)
    n_bins = min(max(predicted.size // 20, 2), _BINS)
    bins = np.minimum((predicted * n_bins).astype(np.int64), n_bins - 1)
    # A bin of fewer rows would give away their labels, so it joins the next one down.
    filled = np.flatnonzero(np.bincount(bins) >= LEAST_ROWS)
    bins = np.maximum(filled.searchsorted(bins, side="right") - 1, 0)
    lines = []
    for at in np.unique(bins):
        weights = rows.weights * (bins == at)
        seen = _share(came_true, weights, rows)
        lines.append([weights @ predicted / weights.sum(), seen.value, seen.low, seen.high])
    return np.array(lines)


def _risk_coverage(rows: Predictions) -> Floats:
    coverage, risk, _ = errors_by_coverage(rows.labels != rows.truth, rows.doubt, rows.weights)
    points = np.unique(coverage.searchsorted(np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS - 1e-9))
    return np.column_stack([coverage[points], risk[points]])
