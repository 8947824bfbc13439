"""The search for a target of classes: its schemes, its route to rejection, and its held-out losses."""

import numpy as np

from marginwise.decisions.costs import Costs, first_best
from marginwise.decisions.schemes import Scheme
from marginwise.learning import defaults
from marginwise.learning.families import Family
from marginwise.learning.objectives import Setting
from marginwise.learning.options import ClassOptions
from marginwise.learning.reference import Model
from marginwise.learning.responses import AnyScheme
from marginwise.learning.search import Search
from marginwise.selection.ledger import Ledger
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Mask, sum_by
from marginwise.tables.columns import Column

#: No row's log loss counts for more than this, so that one confident mistake cannot decide a choice.
_MOST_LOG_LOSS = 10.0
#: The test for signal counts a prediction's change of log probability up to this size.
_MOST_LIFT = 2.0
#: With more classes than this, one-vs-one has too many problems to be tried unasked.
_MOST_CLASSES_IN_PAIRS = 30
#: The simplex starts afresh whenever terms join. From this many rows on, or with signs, that takes too long.
_SOFTENED_ROWS = 1000


class ClassSearch(Search):
    options: ClassOptions

    def __init__(self, table: Floats, columns: list[Column], labels: Ints, plan: Plan, options: ClassOptions) -> None:
        self.shares = sum_by(labels, plan.weights, len(options.costs.matrix)) / plan.weights.sum()
        self.present = self.shares > 0
        self.slope_deviation = 1.0
        if options.loss == "logistic":
            self.slope_deviation = float(np.sqrt(np.max(self.shares * (1 - self.shares))))
        super().__init__(table, columns, labels, plan, options)

    def _schemes(self) -> list[AnyScheme]:
        n_classes, multiclass = self.shares.size, self.options.multiclass
        plain = Costs(1.0 - np.eye(n_classes))
        if multiclass != "auto":
            return [Scheme.of(multiclass, plain)]
        if n_classes == 2:
            return [Scheme("binary", plain)]
        if self.options.loss == "logistic":
            return [Scheme("multinomial", plain)]
        if n_classes > _MOST_CLASSES_IN_PAIRS:
            return [Scheme("ovr", plain)]
        return [Scheme("ovr", plain), Scheme("ovo", plain)]

    def _climb(self) -> None:
        """Last comes the hinge that is trained to reject, if one applies."""
        super()._climb()
        options, best = self.options, self._best_family()
        scheme = best.setting.scheme
        if options.tries_trained_rejection and isinstance(scheme, Scheme):
            kind = "ovr" if scheme.kind == "ovo" and options.multiclass == "auto" else scheme.kind
            if (trained := Scheme(kind, options.costs)).refusal() is None:
                self._add([self._descent(best.rung, trained)])

    def _setting(self, scheme: AnyScheme) -> Setting:
        costs = self.options.costs
        # Under costs, decisions rest on the whole range of the probabilities, so the hinge gets balanced classes.
        lightest = defaults.LIGHTEST_CLASS if costs.reject is None and costs.is_uniform else 1.0
        # A fit that will not be shortened must stay sparse.
        is_shortened = self.options.max_terms is not None
        is_hinge = self.options.loss == "hinge"
        has_ridge = is_shortened and not is_hinge
        is_slow = self.n_rows >= _SOFTENED_ROWS or bool(self.options.constraints.directions.any())
        return Setting(
            loss=self.options.loss,
            scheme=scheme,
            lightest_class=0.0 if scheme.rejects else lightest,
            ridge=defaults.ridge(len(self.table.columns), self.n_rows) if has_ridge else defaults.SLIGHT_RIDGE,
            is_softened=is_hinge and scheme.kind != "multi_hinge" and (is_shortened or is_slow),
        )

    def _lead(self, family: Family, challenger: int) -> float:
        if not family.setting.scheme.rejects:
            return super()._lead(family, challenger)
        costs = self.ledger.mean("cost")  # Log loss cannot tell the two routes to rejection apart.
        tie = defaults.ROUTE_TIE * self.ledger.standard_error("cost", self.choice)[challenger]
        return float(costs[self.choice] - costs[challenger] - tie)

    def empty_model(self, weights: Floats) -> Model:
        return Model.empty(self._constants(weights), self.present)

    def losses(self, predictions: Floats, rows: Ints, rejected: Mask | None = None) -> dict[str, Floats]:
        """Under the Bayes rule. ``rejected`` takes the place of that rule's rejections."""
        labels, costs, n_classes = self.labels[rows], self.options.costs, len(predictions)
        merits = -np.tensordot(costs.actions.T, np.exp(predictions), 1)
        predicted = first_best(merits[:n_classes])
        losses = {
            "loss": np.minimum(-predictions[labels, np.arange(labels.size)], _MOST_LOG_LOSS),
            "error": np.asarray(predicted != labels[:, None], dtype=np.float64),
        }
        if not costs.is_plain:
            actions = first_best(merits) if rejected is None else np.where(rejected, n_classes, predicted)
            losses["cost"] = costs.actions[labels[:, None], actions]
        return losses

    def _constants(self, weights: Floats) -> Floats:
        shares = sum_by(self.labels, weights, self.shares.size) / weights.sum()
        return np.log(np.maximum(shares.round(14), 1e-300))  # Equally common classes tie exactly.

    def _chance(self, predictions: Floats, rows: Ints) -> Floats:
        lifts = np.clip(predictions - self._overall[:, None, None], -_MOST_LIFT, _MOST_LIFT)
        return np.asarray(np.tensordot(self.shares, lifts, 1) - lifts[self.labels[rows], np.arange(rows.size)])

    def price_of_a_term(self, loss: float) -> float:
        is_capped = isinstance(self.options.max_terms, int)
        return defaults.price_of_a_term(loss, self.n_rows, self.shares.size, is_capped=is_capped)

    def softening(self) -> tuple[float, float]:
        """A formula that the user holds short is far from the reference, and only true probabilities calibrate it."""
        options = self.options
        if options.max_terms != "auto" or options.max_features is not None or options.scale is not None:
            return 1.0, 1.0
        return defaults.softening(len(self.table.columns), self.n_rows, self.shares.size)

    def candidate_measures(self) -> dict[str, Floats]:
        return {
            "held_out_error": self.ledger.mean("error"),
            "standard_error": self.ledger.standard_error("error"),
            "held_out_log_loss": self.ledger.mean("loss"),
        }

    def size_measures(self, ledger: Ledger) -> dict[str, Floats]:
        measures = {
            "log_loss": ledger.mean("loss"),
            "standard_error": ledger.standard_error("loss"),
            "error": ledger.mean("error"),
        }
        if "cost" in ledger.sums:
            measures["cost"] = self.options.cost_scale * ledger.mean("cost")
        return measures
