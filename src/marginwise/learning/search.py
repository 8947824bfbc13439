"""Choosing the dictionary, the multiclass scheme, the penalty and the route to rejection, on held-out cost."""

from dataclasses import dataclass

import numpy as np

from marginwise.decisions.calibration import Calibration, calibrate
from marginwise.decisions.costs import Costs, action_losses
from marginwise.dictionaries.learning import default_knots
from marginwise.learning.rungs import MOST_PRODUCTS, RUNGS, Member, Setup, fit_member
from marginwise.learning.schemes import Scheme
from marginwise.selection.ledger import Ledger, assess, first_least
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.checks import effective_count
from marginwise.support.memory import fits_in_memory
from marginwise.support.parallel import checkpoint, run_all

#: Calibration has a few parameters only, and learns them from at most this many held-out rows.
_CALIBRATION_ROWS = 100_000
#: With more classes than this, one-vs-one has too many problems to be tried unasked.
_MOST_CLASSES_IN_PAIRS = 30
#: With more columns than this, or than half the rows, the data are very wide and stay linear.
_WIDE = 1000
#: In standard errors of the difference: a smaller lead over a simpler family is a tie.
_TIE = 0.5
#: In standard errors, what the test for signal must reach. It is high because the best candidate takes it.
_SIGNAL = 3.0
#: The width of the ramp that smooths the cost, as a share of the cost of a mistake.
_RAMP = 0.4
#: Log loss in the criterion keeps the probabilities good where no candidate changes a decision. Under
#: unequal costs few rows carry the cost, which makes it noisy, and log loss gets the second weight.
_LOG_LOSS_WEIGHTS = 0.3, 1.5


@dataclass(frozen=True)
class Family:
    """The candidates of one rung and scheme, along the grid of alphas."""

    rung: str
    scheme: Scheme
    full: Member
    folds: list[Member]
    #: For each candidate: calibrations for each draw, which never saw its held-out rows, and then one for all.
    calibrations: list[list[Calibration]]

    def outcomes(self, draw: int | None, table: Floats) -> tuple[Floats, Floats]:
        """Margins (outputs, rows, candidates) and log probabilities (classes, rows, candidates)."""
        margins = (self.full if draw is None else self.folds[draw]).margins(table)
        evidence = self.scheme.evidence(margins)
        own = -1 if draw is None else draw
        return margins, np.stack(
            [some[own].log_proba(evidence[..., at]) for at, some in enumerate(self.calibrations)], -1
        )


class Search:
    """Fits families of candidates, and keeps one criterion over them all, simplest first."""

    def __init__(self, table: Floats, setup: Setup, plan: Plan, n_jobs: int | None) -> None:
        self.table, self.setup, self.plan, self._n_jobs = table, setup, plan, n_jobs
        self.families: list[Family] = []
        self.ledger: Ledger
        self.choice = 0
        self.shares = sum_by(setup.labels, plan.weights, len(setup.costs.matrix)) / plan.weights.sum()
        self.criterion = np.empty(0)

    def locate(self, index: int) -> tuple[Family, int]:
        """The family of an entry of the criterion, and its place on the grid."""
        family, candidate = divmod(index, self.setup.alphas.size)
        return self.families[family], candidate

    @property
    def best(self) -> tuple[Family, int]:
        return self.locate(self.choice)

    def run(self, dictionary: str, multiclass: str, may_train_rejection: bool) -> None:
        first, *higher = self._rungs() if dictionary == "auto" else [dictionary]
        plain = Costs(1.0 - np.eye(len(self.setup.costs.matrix)))
        for kind in self._kinds() if multiclass == "auto" else [multiclass]:
            self._add(first, Scheme.of(kind, plain))
        scheme = self.best[0].scheme
        # A rung that brings nothing does not end the climb: products can matter where no column does alone.
        for rung in higher:
            self._add(rung, scheme)
        if may_train_rejection and self.setup.costs.reject is not None and self.setup.costs.reject_note() is None:
            kind = "ovr" if scheme.kind == "ovo" and multiclass == "auto" else scheme.kind
            trained = Scheme(kind, self.setup.costs)
            if trained.refusal() is None:
                self._add(self.best[0].rung, trained)
        self.choice = int(self.choose_on(np.ones((1, self.ledger.mass.size)))[0])

    def _is_wide(self) -> bool:
        return len(self.setup.columns) > min(_WIDE, effective_count(self.plan.weights) / 2)

    def _rungs(self) -> list[str]:
        n_rows, n_columns = self.table.shape
        n_terms = n_columns * (1 + 3 * default_knots(n_rows, n_columns)) + MOST_PRODUCTS
        return [RUNGS[0]] if self._is_wide() or not fits_in_memory(32 * n_rows * n_terms) else list(RUNGS)

    def _kinds(self) -> list[str]:
        n_classes = len(self.setup.costs.matrix)
        if n_classes == 2 or n_classes > _MOST_CLASSES_IN_PAIRS:
            return ["ovr"]
        return ["ovr", "ovo"]

    def _add(self, rung: str, scheme: Scheme) -> None:
        plan = self.plan
        weightings = [plan.weights] + [draw.weigh(plan.weights) for draw in plan.draws]
        tasks = [(self.table, self.setup, weights, rung, scheme) for weights in weightings]
        full, *folds = run_all(fit_member, tasks, self._n_jobs, f"Fitting the {rung} dictionary")
        family = Family(rung, scheme, full, folds, self._calibrations(scheme, folds))
        ledger = assess(plan, lambda draw, rows: self._losses(family, draw, rows), self._n_jobs)
        self.families.append(family)
        self.ledger = self.ledger.beside(ledger) if self.criterion.size else ledger
        criterion = ledger.criterion
        if self.criterion.size:
            # A later family must beat the best so far by more than a tie.
            joined, holder = self.ledger, self.choice
            challenger = self.criterion.size + int(first_least(criterion))
            name = "cost" if family.scheme.rejects else "loss"  # The two routes smooth their costs differently.
            values = joined.mean(name) if family.scheme.rejects else joined.criterion
            lead = values[holder] - values[challenger] - _TIE * joined.standard_error(name, holder)[challenger]
            criterion = criterion - criterion.min() + self.criterion[holder] - lead
        self.criterion = np.r_[self.criterion, criterion]
        self.choice = int(first_least(self.criterion))

    def choose_on(self, counts: Floats) -> Ints:
        """The choice on each of several samples of the blocks, which is how its error is estimated.

        The best of many candidates beats the empty model by chance, so its predictions must also pass a score
        test: they must raise the true class's probability clearly more than that of a random class.
        """
        best = self.ledger.choose_on(counts, self.criterion)
        needed = max(_SIGNAL, np.sqrt(2 * np.log(len(self.setup.columns))))  # what the best of noise columns reaches
        return np.where(self.ledger.leads(counts, "chance", best, 0) > needed, best, 0)

    def _calibrations(self, scheme: Scheme, folds: list[Member]) -> list[list[Calibration]]:
        plan = self.plan
        step = 1 + sum(draw.test.size for draw in plan.draws) // _CALIBRATION_ROWS
        held_out = [draw.test[::step] for draw in plan.draws]
        margins = np.concatenate(
            [fold.margins(self.table[rows]) for fold, rows in zip(folds, held_out, strict=True)], 1
        )
        rows = np.concatenate(held_out)
        labels, weights = self.setup.labels[rows], plan.weights[rows]
        parts = _calibration_parts(plan, rows)

        def for_candidate(at: int) -> list[Calibration]:
            evidence = scheme.evidence(margins[:, :, at])
            if at == 0:  # The empty model's scores differ between folds, but say nothing.
                evidence = np.zeros_like(evidence)
            whole = calibrate(evidence, labels, weights)
            own = []
            for keep in parts:
                checkpoint()
                own.append(
                    whole if keep is None else calibrate(evidence[..., keep], labels[keep], weights[keep], whole)
                )
            return [*own, whole]

        return run_all(for_candidate, [(at,) for at in range(margins.shape[2])], plan.threads(self._n_jobs), local=True)

    def _losses(self, family: Family, draw: int | None, rows: Ints) -> dict[str, Floats]:
        labels, costs = self.setup.labels[rows], self.setup.costs
        margins, log_proba = family.outcomes(draw, self.table[rows])
        merits = -np.tensordot(costs.actions.T, np.exp(log_proba), 1)
        losses = action_losses(merits, labels, costs, _RAMP if costs.reject is None else _RAMP / 3)
        if family.scheme.rejects:
            by_margin = family.scheme.merits(margins, family.full.fits.present)
            review = by_margin[-1:] - by_margin[:-1].max(axis=0) + merits[:-1].max(axis=0)
            losses["cost"] = action_losses(np.concatenate([merits[:-1], review]), labels, costs, 1.0)["cost"]
            losses["loss"] = action_losses(by_margin, labels, costs, 0.5)["loss"]
        truth = labels, np.arange(rows.size)
        losses["loss"] += _LOG_LOSS_WEIGHTS[not self.setup.counts_errors] * np.minimum(-log_proba[truth], 10.0)
        # Where the labels are noise this has mean 0, for any predictions. The first candidate is the empty one.
        lifts = np.clip(log_proba - log_proba[..., :1], -2.0, 2.0)
        losses["chance"] = np.tensordot(self.shares, lifts, 1) - lifts[truth]
        return losses


def _calibration_parts(plan: Plan, rows: Ints) -> list[Ints | None]:
    """For each draw, the places in ``rows`` that it does not hold out. None if there are none."""
    parts: list[Ints | None] = []
    for draw in plan.draws:
        keep = np.flatnonzero(~np.isin(rows, draw.test) & (plan.weights[rows] > 0))
        parts.append(keep if keep.size else None)
    return parts
