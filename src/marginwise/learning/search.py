"""Choosing the reference: its dictionary, its scheme, its penalty and its route to rejection, on held-out loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from marginwise.decisions.calibration import log_proba_of
from marginwise.decisions.costs import Costs, first_best
from marginwise.decisions.schemes import MarginRule, Multiclass, Scheme
from marginwise.learning import defaults
from marginwise.learning.constraints import Constraints
from marginwise.learning.dictionary import Dictionary
from marginwise.learning.factors import Form
from marginwise.learning.families import Family, alpha_grid, scores_of
from marginwise.learning.objectives import LossName, Setting
from marginwise.learning.path import Rows
from marginwise.learning.points import Scale
from marginwise.learning.signal import has_weak_signal
from marginwise.selection.ledger import assess, first_least
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Mask, Seed, sum_by
from marginwise.support.checks import effective_count
from marginwise.tables.binning import bin_table
from marginwise.tables.columns import Column

Rung = Literal["linear", "additive", "pairwise"]
RUNGS: tuple[Rung, ...] = ("linear", "additive", "pairwise")
#: No row's log loss counts for more than this, so that one confident mistake cannot decide a choice.
MOST_LOG_LOSS = 10.0
#: The test for signal counts a prediction's change of log probability up to this size.
_MOST_LIFT = 2.0
#: With more classes than this, one-vs-one has too many problems to be tried unasked.
_MOST_CLASSES_IN_PAIRS = 30
#: The simplex starts afresh whenever terms join. From this many rows on, or with signs, that takes too long.
_SOFTENED_ROWS = 1000
#: Products join the additive fits for this many of the alphas that every path takes, from a little above the noise.
_PAIRWISE_ALPHAS = 4
#: They go on after the first few of those only if they have gained this share of what they need.
_TRIAL_ALPHAS, _TRIAL_GAIN = 2, 0.4


@dataclass(frozen=True)
class Options:
    """What the user asked for."""

    costs: Costs  # in unit scale
    cost_scale: float  # ... and the factor back to the user's
    may_train_rejection: bool
    max_terms: int | Literal["auto"] | None
    max_features: int | None
    n_jobs: int | None
    random_state: Seed
    constraints: Constraints
    positive: int  # the place of the class that the formula's score speaks of
    dictionary: Literal["auto", Rung] = "auto"
    multiclass: Literal["auto", Multiclass] = "auto"
    loss: LossName = "logistic"
    scale: Scale | None = None  # for a card

    @property
    def tries_trained_rejection(self) -> bool:
        is_useful = self.costs.reject is not None and self.costs.reject_note() is None
        return self.loss == "hinge" and self.may_train_rejection and is_useful

    @property
    def may_sample(self) -> bool:
        """An l1 fit as it is, and margins that were trained to reject, cannot be refitted on other rows."""
        return self.max_terms is not None and not self.tries_trained_rejection


def row_losses(log_proba: Floats, labels: Ints, costs: Costs, rejected: Mask | None = None) -> dict[str, Floats]:
    """Losses (rows, candidates) for log probabilities (classes, rows, candidates) under the Bayes rule.

    ``rejected`` takes the place of that rule's rejections.
    """
    n_classes = len(log_proba)
    merits = -np.tensordot(costs.actions.T, np.exp(log_proba), 1)
    predicted = first_best(merits[:n_classes])
    losses = {
        "loss": np.minimum(-log_proba[labels, np.arange(labels.size)], MOST_LOG_LOSS),
        "error": np.asarray(predicted != labels[:, None], dtype=np.float64),
    }
    if not costs.is_plain:
        actions = first_best(merits) if rejected is None else np.where(rejected, n_classes, predicted)
        losses["cost"] = costs.actions[labels[:, None], actions]
    return losses


class Search:
    """Fits families of candidates, simplest first, and keeps one criterion over them all.

    Candidate 0 is the empty model. Each family's alphas follow.
    """

    def __init__(self, table: Floats, columns: list[Column], labels: Ints, plan: Plan, options: Options) -> None:
        self.labels, self.plan, self.options = labels, plan, options
        self.n_rows = effective_count(plan.weights)
        self.shares = sum_by(labels, plan.weights, len(options.costs.matrix)) / plan.weights.sum()
        self._log_shares = self.log_shares()
        self.rungs = self._rungs(len(columns))
        n_knots = 2 if self.rungs == ["linear"] else defaults.n_knots(self.n_rows)
        self._least_rows = min(defaults.LEAST_ROWS, self.n_rows / 10)
        self.table = bin_table(
            table,
            columns,
            plan.weights,
            n_knots=n_knots,
            n_bins=defaults.n_bins(self.n_rows),
            least_rows=self._least_rows,
            knots=options.constraints.knots,
        )
        self.families: list[Family] = []
        self.ledger = assess(plan, self._empty_losses)
        self.criterion = self.ledger.criterion
        self.choice = 0
        self._is_tested = False  # whether the empty model is ruled out, whatever the held-out rows say

    def _rungs(self, n_columns: int) -> list[Rung]:
        if self.options.dictionary != "auto":
            return [self.options.dictionary]
        is_wide = n_columns > min(defaults.WIDE, self.n_rows / 2)
        if is_wide:
            return ["linear"]
        return list(RUNGS) if self.options.scale is None else ["linear", "additive"]

    def dictionary_of(self, form: Form) -> Dictionary:
        constraints = self.options.constraints
        dictionary = Dictionary.of(self.table, self.plan.weights, form, constraints, least_rows=self._least_rows)
        for column in np.setdiff1d(constraints.kept, dictionary.sources[dictionary.is_anchor]):
            raise ValueError(
                f"{self.table.columns[column].name!r} cannot be kept: nearly all rows have the same value in it, or "
                "lie on one side of its knots."
            )
        return dictionary

    @cached_property
    def linear_dictionary(self) -> Dictionary:
        return self.dictionary_of("linear")

    @cached_property
    def _additive_dictionary(self) -> Dictionary:
        return self.dictionary_of("additive")

    @property
    def present(self) -> Mask:
        return self.shares > 0

    def locate(self, candidate: int) -> tuple[Family, int]:
        """The family of a candidate that is not the empty one, and its place on that family's grid."""
        place = candidate - 1
        for family in self.families:
            if place < len(family.alphas):
                return family, place
            place -= len(family.alphas)
        raise IndexError(candidate)

    def _best_family(self) -> Family:
        return self.locate(max(self.choice, 1))[0]

    def run(self) -> None:
        first, *higher = self.rungs
        if self.options.constraints.is_kept.any():
            self._add_kept_alone()
        for scheme in self._schemes():
            self._add(first, scheme)
        scheme = self._best_family().setting.scheme
        # A rung that brings nothing does not end the climb: products can matter where no column does alone.
        for rung in higher:
            self._add(rung, scheme)
        if trained := self._rejecting_scheme(scheme):
            self._add(self._best_family().rung, trained)
        if not self._is_tested:
            self._test_for_signal()

    def _add_kept_alone(self) -> None:
        """The kept columns take the place of the empty model."""
        self._add(
            "linear" if self.rungs == ["linear"] else "additive", self._schemes()[0], self.options.constraints.kept
        )
        self.criterion[0] = self.criterion.max() + MOST_LOG_LOSS
        self.choice, self._is_tested = int(first_least(self.criterion)), True

    def _schemes(self) -> list[Scheme]:
        n_classes, multiclass = self.shares.size, self.options.multiclass
        plain = Costs(1.0 - np.eye(n_classes))
        if multiclass != "auto":
            return [Scheme.of(multiclass, plain)]
        if n_classes == 2:
            return [Scheme("binary", plain)]
        if self.options.loss == "logistic":
            return [Scheme("multinomial", plain)]
        return [Scheme("ovr", plain), Scheme("ovo", plain)][: 1 if n_classes > _MOST_CLASSES_IN_PAIRS else 2]

    def _rejecting_scheme(self, scheme: Scheme) -> Scheme | None:
        """The hinge that is trained to reject, if one applies."""
        options = self.options
        if not options.tries_trained_rejection:
            return None
        trained = Scheme("ovr" if scheme.kind == "ovo" and options.multiclass == "auto" else scheme.kind, options.costs)
        return trained if trained.refusal() is None else None

    def _add(self, rung: str, scheme: Scheme, columns: Ints | None = None) -> None:
        dictionary = self.linear_dictionary if rung == "linear" else self._additive_dictionary
        costs = self.options.costs
        # Under costs, decisions rest on the whole range of the probabilities, so the hinge gets balanced classes.
        lightest = defaults.LIGHTEST_CLASS if costs.reject is None and costs.is_uniform else 1.0
        # A fit that will not be shortened must stay sparse.
        is_shortened = self.options.max_terms is not None
        is_hinge = self.options.loss == "hinge"
        has_ridge = is_shortened and not is_hinge
        is_slow = self.n_rows >= _SOFTENED_ROWS or bool(self.options.constraints.directions.any())
        setting = Setting(
            loss=self.options.loss,
            scheme=scheme,
            has_products=rung == "pairwise",
            lightest_class=0.0 if scheme.rejects else lightest,
            ridge=defaults.ridge(len(self.table.columns), self.n_rows) if has_ridge else defaults.SLIGHT_RIDGE,
            is_softened=is_hinge and scheme.kind != "multi_hinge" and (is_shortened or is_slow),
            columns=columns,
        )
        family = Family(rung, setting, dictionary, self.labels, self.plan)
        alphas, n_first = alpha_grid(self.shares, self.n_rows, self.options.loss, rung)
        if rung == "pairwise" and "additive" in self.rungs:
            self._grow_from_additive(family, self.families[-1], alphas, n_first)
        else:
            family.grow(alphas, n_first, self.options.n_jobs)

        ledger = assess(self.plan, lambda draw, rows: self._losses(family, draw, rows), self.options.n_jobs)
        self.ledger = self.ledger.beside(ledger)
        criterion = ledger.criterion
        if self.families:
            challenger = self.criterion.size + int(first_least(criterion))
            criterion = criterion - criterion.min() + self.criterion[self.choice] - self._lead(family, challenger)
        self.families.append(family)
        self.criterion = np.r_[self.criterion, criterion]
        self.choice = int(first_least(self.criterion))

    def _grow_from_additive(self, family: Family, additive: Family, alphas: Floats, n_first: int) -> None:
        """Let products join the additive fits, and give up early if they bring next to nothing."""
        first = max(n_first - _PAIRWISE_ALPHAS, 0)
        family.starts = [path[first] for path in additive.paths]
        family.extend(alphas[first : first + _TRIAL_ALPHAS], self.options.n_jobs)
        gains = 1 - np.array(family.log_losses) / additive.log_losses[first : first + _TRIAL_ALPHAS]
        if gains.max() > _TRIAL_GAIN * defaults.product_gain(self.n_rows):
            family.grow(alphas[first:], _PAIRWISE_ALPHAS, self.options.n_jobs)

    def _lead(self, family: Family, challenger: int) -> float:
        """By how much a later family's best beats the best so far, beyond what would be a tie."""
        ledger, holder = self.ledger, self.choice
        if family.setting.scheme.rejects:  # Log loss cannot tell the two routes to rejection apart.
            values, tie = ledger.mean("cost"), defaults.ROUTE_TIE * ledger.standard_error("cost", holder)[challenger]
        else:
            values, error = ledger.criterion, ledger.standard_error("loss", holder)[challenger]
            tie = defaults.TIE * error
            if family.rung == "pairwise":
                tie = max(defaults.PRODUCT_TIE * error, defaults.product_gain(self.n_rows) * values[holder])
            if self._best_family().setting.columns is not None:
                tie = max(defaults.KEPT_TIE * error, tie)
        return float(values[holder] - values[challenger] - tie)

    def _test_for_signal(self) -> None:
        """The best of many candidates beats the empty model by chance, so one of two tests must agree."""
        if self.choice and not self.choose_on(np.ones((1, self.ledger.mass.size)))[0]:
            rows = Rows(self.labels, self.plan.weights, self.plan.blocks)
            self._is_tested = has_weak_signal(self.linear_dictionary, rows, self.shares.size)
            self.choice = self.choice if self._is_tested else 0

    def choose_on(self, counts: Floats) -> Ints:
        """The choice on each of several samples of the blocks, which is how its error is estimated.

        Its held-out predictions must raise the true class's probability clearly more than that of a random class.
        """
        best = self.ledger.choose_on(counts, self.criterion)
        if self._is_tested:
            return best
        by_chance = np.sqrt(2 * np.log(len(self.table.columns)))  # what the best of so many noise columns reaches
        return np.where(self.ledger.leads(counts, "chance", best, 0) > max(defaults.SIGNAL, by_chance), best, 0)

    def log_shares(self, draw: int | None = None) -> Floats:
        """The empty model's log probabilities, on all rows or on a draw. Equally common classes tie exactly."""
        weights = self.plan.weights if draw is None else self.plan.draws[draw].weigh(self.plan.weights)
        shares = sum_by(self.labels, weights, self.shares.size) / weights.sum()
        return np.log(np.maximum(shares.round(14), 1e-300))

    def _empty_losses(self, draw: int | None, rows: Ints) -> dict[str, Floats]:
        log_proba = np.broadcast_to(self.log_shares(draw)[:, None, None], (self.shares.size, rows.size, 1))
        losses = row_losses(log_proba, self.labels[rows], self.options.costs)
        # Its log loss is set against those of fits whose intercepts were calibrated on all rows.
        losses["loss"] = np.minimum(-self._log_shares[self.labels[rows], None], MOST_LOG_LOSS)
        return {**losses, "chance": np.zeros((rows.size, 1))}

    def _losses(self, family: Family, draw: int | None, rows: Ints) -> dict[str, Floats]:
        scheme, labels = family.setting.scheme, self.labels[rows]
        scores = scores_of(family.dictionary.take(rows), family.paths[0 if draw is None else draw + 1])
        log_proba = log_proba_of(family.calibrations, scheme.evidence(scores))
        rejected = MarginRule(scheme, self.present).rejected(scores) if scheme.rejects else None
        losses = row_losses(log_proba, labels, self.options.costs, rejected)
        # Where the labels are noise this has mean 0, for any predictions.
        lifts = np.clip(log_proba - self._log_shares[:, None, None], -_MOST_LIFT, _MOST_LIFT)
        losses["chance"] = np.tensordot(self.shares, lifts, 1) - lifts[labels, np.arange(rows.size)]
        return losses
