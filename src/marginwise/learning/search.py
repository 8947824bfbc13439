"""Choosing the reference: its dictionary, its scheme and its penalty, on held-out loss."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.descents import Descent, Grid, alpha_grid, race
from marginwise.learning.dictionary import Dictionary
from marginwise.learning.factors import Form
from marginwise.learning.families import Family
from marginwise.learning.objectives import Setting
from marginwise.learning.options import RUNGS, Options, Rung
from marginwise.learning.preparation import Rows
from marginwise.learning.reference import Model, outcomes
from marginwise.learning.responses import AnyScheme, responses
from marginwise.learning.signal import has_weak_signal
from marginwise.selection.ledger import Ledger, assess, first_least
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import effective_count
from marginwise.support.parallel import without_threads
from marginwise.tables.binning import bin_table
from marginwise.tables.columns import Column

#: A candidate whose criterion is this much above all others is never chosen.
_RULED_OUT = 10.0
#: Products join the additive fits for this many of the alphas that every path takes, from a little above the noise.
_PAIRWISE_ALPHAS = 4
#: They go on after the first few of those only if they have gained this share of what they need.
_TRIAL_ALPHAS, _TRIAL_GAIN = 2, 0.4
#: Below this many rows times columns times scores, a smooth loss is fitted quicker on one thread than on several.
#: The work on each row that does not depend on the columns counts as some more of them.
_CELLS_FOR_THREADS, _COLUMNS_OF_OVERHEAD = 400_000, 10


class Search(ABC):
    """Fits families of candidates, simplest first, and keeps one criterion over them all.

    Candidate 0 is the empty model. Each family's alphas follow. A subclass knows the kind of target.
    """

    #: The classes that have training rows, if the target has classes.
    present: Mask
    #: The standard deviation of the loss's slope in a row's score, under the empty model.
    slope_deviation: float

    def __init__(self, table: Floats, columns: list[Column], labels: Labels, plan: Plan, options: Options) -> None:
        self.labels, self.plan, self.options = labels, plan, options
        self.n_rows = effective_count(plan.weights)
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
        self.n_jobs = options.n_jobs if self._gains_from_threads() else without_threads(options.n_jobs)
        self.families: list[Family] = []
        self._overall = self._constants(plan.weights)
        self.ledger = assess(plan, self._empty_losses)
        self.criterion = self.ledger.criterion
        self.choice = 0
        self._is_tested = False  # whether the empty model is ruled out, whatever the held-out rows say

    @abstractmethod
    def _schemes(self) -> list[AnyScheme]:
        """Those that are tried on the first dictionary."""

    @abstractmethod
    def _setting(self, scheme: AnyScheme) -> Setting: ...

    @abstractmethod
    def _constants(self, weights: Floats) -> Floats:
        """The predictions of the empty model, fitted with these weights."""

    @abstractmethod
    def empty_model(self, weights: Floats) -> Model: ...

    @abstractmethod
    def losses(self, predictions: Floats, rows: Ints, rejected: Mask | None = None) -> dict[str, Floats]:
        """Named losses (rows, candidates), of which "loss" is tuned on."""

    @abstractmethod
    def _chance(self, predictions: Floats, rows: Ints) -> Floats:
        """A loss whose mean is 0 for any predictions if the labels are noise."""

    @abstractmethod
    def price_of_a_term(self, loss: float) -> float:
        """In distance from a reference that has this held-out loss."""

    def softening(self) -> tuple[float, float]:
        """What the reference's scores are divided by before a formula is fitted to them, and what the price is."""
        return 1.0, 1.0

    def decimals(self) -> int:
        """Of the formula's coefficients. An l1 fit has many small ones."""
        return 4 if self.options.max_terms is None else 2

    @abstractmethod
    def candidate_measures(self) -> dict[str, Floats]:
        """What users are shown of each candidate."""

    @abstractmethod
    def size_measures(self, ledger: Ledger) -> dict[str, Floats]:
        """... and of each size of the formula, whose `losses` are in this ledger."""

    def _gains_from_threads(self) -> bool:
        scheme = self._schemes()[0]
        n_scores = self.present.size if self.present.size > 2 else 1
        n_cells = self.table.n_rows * (len(self.table.columns) + _COLUMNS_OF_OVERHEAD) * n_scores
        return n_cells >= _CELLS_FOR_THREADS or self._setting(scheme).needs_simplex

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
        if self.options.constraints.is_kept.any():
            self._add_kept_alone()
        self._climb()
        if not self._is_tested:
            self._test_for_signal()

    def _climb(self) -> None:
        first, *higher = self.rungs
        descents = [self._descent(first, scheme) for scheme in self._schemes()]
        below = descents[0].family
        if len(descents) > 1:  # Only the best scheme climbs on.
            self._add(descents)
            below, descents = self._best_family(), []
        # A rung that brings nothing does not end the climb: products can matter where no column does alone.
        for rung in higher:
            descents.append(
                self._with_products(below) if rung == "pairwise" else self._descent(rung, below.setting.scheme)
            )
            below = descents[-1].family
        self._add(descents)

    def _add_kept_alone(self) -> None:
        """The kept columns take the place of the empty model."""
        rung = "linear" if self.rungs == ["linear"] else "additive"
        self._add([self._descent(rung, self._schemes()[0], self.options.constraints.kept)])
        self.criterion[0] = self.criterion.max() + _RULED_OUT
        self.choice, self._is_tested = int(first_least(self.criterion)), True

    def alpha_grid(self, rung: str) -> Grid:
        return alpha_grid(self.slope_deviation, self.n_rows, rung)

    def _family(self, rung: str, scheme: AnyScheme, columns: Ints | None = None) -> Family:
        dictionary = self.linear_dictionary if rung == "linear" else self._additive_dictionary
        setting = replace(self._setting(scheme), has_products=rung == "pairwise", columns=columns)
        return Family(rung, setting, dictionary, self.labels, self.plan)

    def _descent(self, rung: str, scheme: AnyScheme, columns: Ints | None = None) -> Descent:
        return Descent(self._family(rung, scheme, columns), self.alpha_grid(rung), self.n_jobs)

    def _with_products(self, additive: Family) -> Descent:
        """Let products join the additive fits, and give up early if they bring next to nothing."""
        family, grid = self._family("pairwise", additive.setting.scheme), self.alpha_grid("pairwise")
        first = max(grid.n_first - _PAIRWISE_ALPHAS, 0)
        trial = Grid(grid.alphas[first : first + _TRIAL_ALPHAS], _TRIAL_ALPHAS)
        family.start_from(additive, first)
        family.extend(trial.alphas, self.n_jobs)
        gains = 1 - np.array(family.losses) / additive.losses[first : first + _TRIAL_ALPHAS]
        is_promising = gains.max() > _TRIAL_GAIN * defaults.product_gain(self.n_rows)
        return Descent(family, grid.after(first) if is_promising else trial, self.n_jobs)

    def _add(self, descents: list[Descent]) -> None:
        # A simpler family wins a tie, and so must go on even if it will stay a little behind.
        race(descents, tie=2 * defaults.product_gain(self.n_rows))
        for descent in descents:
            self._judge(descent.family)

    def _judge(self, family: Family) -> None:
        ledger = assess(self.plan, lambda draw, rows: self._losses(family, draw, rows), self.n_jobs)
        self.ledger = self.ledger.beside(ledger)
        criterion = ledger.criterion
        if self.families:
            challenger = self.criterion.size + int(first_least(criterion))
            criterion = criterion - criterion.min() + self.criterion[self.choice] - self._lead(family, challenger)
        self.families.append(family)
        self.criterion = np.r_[self.criterion, criterion]
        self.choice = int(first_least(self.criterion))

    def _lead(self, family: Family, challenger: int) -> float:
        """By how much a later family's best beats the best so far, beyond what would be a tie."""
        values, holder = self.ledger.criterion, self.choice
        error = self.ledger.standard_error("loss", holder)[challenger]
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
            targets = responses(self._schemes()[0], self.labels, self.plan.weights)
            self._is_tested = has_weak_signal(self.linear_dictionary, rows, targets)
            self.choice = self.choice if self._is_tested else 0

    def choose_on(self, counts: Floats) -> Ints:
        """The choice on each of several samples of the blocks, which is how its error is estimated.

        Its held-out predictions must go with the labels clearly more than chance would have them.
        """
        best = self.ledger.choose_on(counts, self.criterion)
        if self._is_tested:
            return best
        by_chance = np.sqrt(2 * np.log(len(self.table.columns)))  # what the best of so many noise columns reaches
        return np.where(self.ledger.leads(counts, "chance", best, 0) > max(defaults.SIGNAL, by_chance), best, 0)

    def weights_of(self, draw: int | None) -> Floats:
        """The rows' weights in a draw's fit, or in that on all rows."""
        return self.plan.weights if draw is None else self.plan.draws[draw].weigh(self.plan.weights)

    def _empty_losses(self, draw: int | None, rows: Ints) -> dict[str, Floats]:
        own, overall = (
            self.losses(np.broadcast_to(constants[:, None, None], (constants.size, rows.size, 1)), rows)
            for constants in (self._constants(self.weights_of(draw)), self._overall)
        )
        # Its loss is set against those of fits whose intercepts were calibrated on all rows.
        return {**own, "loss": overall["loss"], "chance": np.zeros((rows.size, 1))}

    def _losses(self, family: Family, draw: int | None, rows: Ints) -> dict[str, Floats]:
        fits = zip(family.paths[0 if draw is None else draw + 1], family.calibrations, strict=True)
        models = [Model([fit], family.setting.scheme, calibration, self.present) for fit, calibration in fits]
        predictions, rejected = outcomes(models, family.dictionary.take(rows))
        return {**self.losses(predictions, rows, rejected), "chance": self._chance(predictions, rows)}
