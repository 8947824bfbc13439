"""A target of classes, under the logistic loss."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from marginwise.decisions.calibration import Calibration, best_biases, calibrate, log_proba_of, log_softmax
from marginwise.decisions.costs import Costs, first_best
from marginwise.decisions.schemes import Multiclass, Scheme
from marginwise.formula import Formula, Logit, Margins, Softmax
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores, Target
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.losses import Logistic, SmoothLoss, cross_entropy
from marginwise.support.arrays import Codes, Floats, Ints, Labels, sum_by


def _as_scores(log_proba: Floats) -> Floats:
    """Two classes have one score, the log-odds of the second."""
    return log_proba[1:] - log_proba[:1] if len(log_proba) == 2 else log_proba


def plain_scheme(n_classes: int, multiclass: Literal["auto", Multiclass] = "auto") -> Scheme:
    """The scores of a model that is fitted without costs."""
    plain = Costs(1.0 - np.eye(n_classes))
    if multiclass == "auto":
        return Scheme("binary" if n_classes == 2 else "multinomial", plain)
    return Scheme.of(multiclass, plain)


@dataclass(frozen=True)
class ClassTarget(Target):
    classes: Labels
    scheme: Scheme
    costs: Costs  # the user's, by which decisions are judged
    positive: int = 1  # of two classes, the place of the one that the formula's score speaks of
    shares: Floats = field(default_factory=lambda: np.empty(0))  # of the training rows
    order: tuple[int, ...] | None = None  # if the classes have one, their places from the lowest up

    def strata(self, y: Labels) -> Ints:
        return y

    def fitted_to(self, rows: Rows, options: Options) -> Self:
        return replace(self, shares=sum_by(rows.y, rows.shares, self.classes.size))

    @property
    def description(self) -> dict[str, str]:
        return {"multiclass": self.scheme.kind, "route": "trained" if self.rejects else "calibrated"}

    @property
    def n_scores(self) -> int:
        return self.classes.size - 1

    def _indicators(self, y: Labels) -> Floats:
        """(classes, rows)."""
        return np.asarray(y == np.arange(self.classes.size)[:, None], dtype=np.float64)

    def responses(self, rows: Rows) -> Floats:
        indicators = self._indicators(rows.y)
        return indicators[1:] if len(indicators) == 2 else indicators

    def slope_deviation(self, rows: Rows) -> float:
        return float(np.sqrt(np.max(self.shares * (1 - self.shares))))

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        indicators = self._indicators(rows.y)
        if self.scheme.kind == "ovr":
            return Logistic(indicators, rows.shares)
        if self.scheme.kind == "ovo":
            negative, positive = (indicators[classes] for classes in self.scheme.pairs)
            return Logistic(positive, rows.shares * (negative + positive))
        return cross_entropy(indicators, rows.shares)

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        return _as_scores(best_biases(self.scheme.evidence(scores)[0], *rows))

    def calibrate(self, scores: Floats, rows: Rows, start: Calibration | None = None) -> Calibration:
        # Scores that are all alike say nothing, though a scheme may turn them into evidence that differs by class.
        return calibrate(self.scheme.evidence(scores) * scores.any(), *rows, start)

    def _log_proba(self, scores: Scores) -> Floats:
        return scores.calibration.log_proba(self.scheme.evidence(scores.values))

    def recentred(self, scores: Scores, rows: Rows) -> Calibration:
        shifts = best_biases(self._log_proba(scores), *rows)
        return replace(scores.calibration, biases=scores.calibration.biases + shifts)

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        return Predicted(log_proba_of(calibrations, self.scheme.evidence(scores)))

    def predicted_by(self, formula: Formula, table: Floats) -> Predicted:
        scores, rule = formula.scores_of(table), formula.margin_rule
        rejected = None if rule is None else rule.rejected(scores)[:, None]
        return Predicted(formula.link.log_proba(scores)[..., None], rejected)

    def row_losses(self, predicted: Predicted, y: Labels) -> dict[str, Floats]:
        """Under the Bayes rule, in whose place any trained rejections come."""
        costs, n_classes = self.costs.in_unit_scale(), self.classes.size
        merits = -np.tensordot(costs.actions.T, np.exp(predicted.values), 1)
        labels = first_best(merits[:n_classes])
        losses = {
            "loss": np.minimum(-predicted.values[y, np.arange(y.size)], tuning.MOST_ROW_LOSS),
            "error": np.asarray(labels != y[:, None], dtype=np.float64),
        }
        if not costs.is_plain:
            actions = first_best(merits)
            if predicted.rejected is not None:
                actions = np.where(predicted.rejected, n_classes, labels)
            losses["cost"] = costs.actions[y[:, None], actions]
        return losses

    def chance_losses(self, predicted: Predicted, y: Labels) -> Floats:
        lifts = predicted.values - np.log(np.maximum(self.shares, 1e-300))[:, None, None]
        lifts = lifts.clip(-tuning.MOST_LIFT, tuning.MOST_LIFT)
        return np.asarray(np.tensordot(self.shares, lifts, 1) - lifts[y, np.arange(y.size)])

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        log_proba = log_softmax(self._log_proba(scores) / temperature)
        return cross_entropy(np.exp(log_proba), weights), _as_scores(log_proba)

    def _of_log_odds(self) -> tuple["ClassTarget", Calibration]:
        target = ClassTarget(
            self.classes, plain_scheme(self.classes.size), self.costs, self.positive, self.shares, self.order
        )
        return target, Calibration(np.ones(1), np.zeros(self.classes.size))

    def projected(self, calibration: Calibration) -> tuple[Target, Calibration]:
        return self._of_log_odds()

    def empty(self, rows: Rows) -> tuple[Target, Calibration, Floats]:
        shares = sum_by(rows.y, rows.weights, self.classes.size) / rows.weights.sum()
        log_shares = np.log(np.maximum(shares.round(14), 1e-300))  # Equally common classes tie exactly.
        return *self._of_log_odds(), _as_scores(log_shares)

    def temperature(self, crowding: float) -> float:
        return tuning.temperature(crowding)

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        by_chance = max(loss, tuning.LEAST_LOG_LOSS) * np.sqrt(self.n_scores)
        return tuning.price_of_a_mention(loss, by_chance, n_rows, is_capped=is_capped)

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        slope, biases = calibration.slopes[0], calibration.biases
        if self.scheme.kind == "binary":
            intercepts, unit = slope * intercepts + _as_scores(biases), 1.0 if self.positive else -1.0
            return Linked(slope * coefs, intercepts, Logit(self.positive), self.classes, unit=unit)
        if self.scheme.kind == "multinomial":
            return Linked(
                slope * coefs, slope * intercepts + biases, Softmax(self.order), self.classes, is_relative=True
            )
        return Linked(coefs, intercepts, Margins(self.scheme, calibration), self.classes, is_refittable=False)

    @property
    def loss_name(self) -> str:
        return "log loss"

    def candidate_measures(self, scores: CvScores) -> dict[str, Floats]:
        return {
            "held_out_error": scores.mean("error"),
            "standard_error": scores.standard_error("error"),
            "held_out_log_loss": scores.mean("loss"),
        }

    def size_measures(self, scores: CvScores) -> dict[str, Floats]:
        measures = {
            "log_loss": scores.mean("loss"),
            "standard_error": scores.standard_error("loss"),
            "error": scores.mean("error"),
        }
        if "cost" in scores.sums:
            measures["cost"] = self.costs.scale * scores.mean("cost")
        return measures

    def is_given_away(self, bins: Codes, rows: Rows, n_columns: int) -> bool:
        """The majority of each bin errs on few rows, with one more counted for each choice that it takes."""
        n_classes, n_bins = self.classes.size, int(bins.max()) + 1
        by_bin = sum_by(bins.astype(np.int64) * n_classes + rows.y, rows.counts, n_bins * n_classes)
        by_bin = by_bin.reshape(n_bins, n_classes)
        by_bin, totals = by_bin[by_bin.any(axis=1)], by_bin.sum(axis=0)
        n_choices = np.count_nonzero(np.diff(by_bin.argmax(axis=1))) + np.log(n_columns)
        n_errors = totals.sum() - by_bin.max(axis=1).sum() + n_choices
        of_majority = totals.sum() - totals.max()
        return bool(n_errors <= min(tuning.LEAK_ERROR * totals.sum(), tuning.LEAK_OF_MAJORITY_ERROR * of_majority))

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        proba = np.exp(predicted.values[1, :, 0])
        return rows.y - proba, proba * (1 - proba)
