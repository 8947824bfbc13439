"""The l1 path over a whole dictionary, by column generation. Nothing here sees a held-out row.

    minimise  mean loss  +  alpha * sum over terms and outputs of  weight * |coefficient|

Each round solves this on a working set of terms, prices all the other factors from the histograms of the
gradient, and adds those that the penalty fails to keep out. One loop serves every `Objective`.
"""

from typing import NamedTuple

import numpy as np

from marginwise.learning.data.rows import Rows
from marginwise.learning.reference.rounds import strongest_of_each_form
from marginwise.learning.reference.working_set import WorkingSet
from marginwise.learning.targets.base import Target
from marginwise.learning.targets.objectives import Solution
from marginwise.learning.terms.dictionary import Dictionary, Fit
from marginwise.learning.terms.learned import Learned, in_use
from marginwise.learning.terms.level_sets import with_rate_groupings
from marginwise.learning.terms.prices import deviations, surcharges
from marginwise.learning.terms.products import ProductSearch
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.hessians import combine, correlate
from marginwise.solvers.newton.signs import usable_slopes
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.parallel import checkpoint

#: A term joins if its KKT ratio exceeds 1 by this share. A smaller excess would gain next to nothing.
_ROUGH_EXCESS, _SETTLED_EXCESS, _EXACT_EXCESS = 0.02, 0.001, 1e-9
_SETTLING_ROUNDS, _MOST_EXACT_ROUNDS = 6, 200
#: An exact round on the simplex also takes up to this many factors whose KKT ratio is above that.
_SPARE_TERMS, _NEARLY = 300, 0.8
#: A round adds at most this many factors, and half as many again as are in use.
_NEW_TERMS = 10
#: ... and at most this many products, and a quarter as many again as there are terms.
_NEW_PRODUCTS = 25
#: A rough fit takes a second round only if some KKT ratio is above this.
_FAR_FROM_DONE = 1.2


class PathTask(NamedTuple):
    """What one path fits, apart from the penalty."""

    target: Target
    rows: Rows
    blocks: Ints  # as in the plan
    learned: Learned
    ridge: float  # as a share of the l1 penalty
    has_products: bool = False
    columns: Ints | None = None  # the only ones of the user's that may be read
    combinations: tuple[int, ...] = ()  # the places in the table of those that it may use
    relief: float = 0.0  # of the penalty on strong terms


def _are_allowed(dictionary: Dictionary, task: PathTask) -> Mask:
    """Which factors the task may use."""
    table = dictionary.table
    is_open = np.arange(len(table.columns)) < len(table.own_codes)
    has_codes = np.zeros(is_open.size, dtype=np.bool_)
    has_codes[: task.learned.has_codes.size] = task.learned.has_codes
    is_open[list(task.combinations)] = True
    if task.columns is not None:
        is_open &= np.isin(table.reads, task.columns).all(axis=1)
    return is_open[dictionary.sources] & dictionary.is_supported & (has_codes[dictionary.sources] | ~dictionary.is_code)


class PathState:
    """Solves at one alpha after another, each time from the last solution.

    A term's *KKT ratio* is the dual norm of the loss's slopes in it, over its penalty. Above 1 the term should join.
    """

    def __init__(self, dictionary: Dictionary, task: PathTask, start: Fit | None, *, is_exact: bool) -> None:
        dictionary, rows, blocks = in_use(dictionary, task.rows, task.blocks)
        dictionary = with_rate_groupings(dictionary, task.learned.rate_groupings, blocks)
        self._dictionary, n_rows, counts = dictionary, rows.n_rows, rows.weights
        self._objective = task.target.objective(rows, task.ridge, is_exact=is_exact)
        self._relief = task.relief
        if task.relief:
            self._loss = task.target.smooth_loss(rows)
        self._factors = np.arange(len(dictionary))
        singles = Terms.singles(self._factors)
        self._weights = deviations(dictionary.means, dictionary.variances, n_rows) * surcharges(dictionary, singles)
        self._weights[~_are_allowed(dictionary, task)] = np.inf
        self._products = None
        if task.has_products:
            is_allowed = np.isfinite(self._weights) & (dictionary.shapes.column < len(dictionary.table.columns))
            self._products = ProductSearch(dictionary, np.flatnonzero(is_allowed), n_rows)
        self._set = WorkingSet(dictionary, counts, self._objective.empty(), np.float64 if is_exact else np.float32)
        if start is not None:
            self._set.add(self._set.measure(start.terms))
            self._set.coefs = np.vstack([start.intercepts + self._set.means[1:] @ start.coefs, start.coefs])
        else:
            self._set.add(self._set.measure(Terms.singles(np.flatnonzero(dictionary.is_unpenalized))))
        self._signs = dictionary.signs_of(singles)
        self._solution: Solution | None = None
        self._slopes: Floats | None = None
        self._n_spare = _SPARE_TERMS if task.target.needs_simplex else 0

    def _relieve(self, alpha: float) -> None:
        """Times the loss's curvature, a term's strength is a slope, which can be set against the penalty."""
        if self._relief:
            expansion = self._loss.expand(combine(self._set.coefs, self._set.values))
            self._set.relieve(self._relief, expansion.own_curvature.sum(axis=1).mean() / alpha)

    def _solve(self, alpha: float, *, is_exact: bool = False) -> Solution:
        checkpoint()
        solution = self._objective.solve(self._set.problem(alpha), self._set.coefs, is_exact=is_exact)
        self._set.coefs, self._solution = solution.coefs, solution
        self._slopes = None
        return solution

    def _solve_and_prune(self, alpha: float) -> None:
        self._solve(alpha)
        self._objective.keep(self._set.drop_zeros())

    def _priced(self) -> Floats:
        """(factors, outputs): the loss's slope in each factor's coefficients, at the last solution."""
        if self._slopes is None:
            assert self._solution is not None
            gradient = self._solution.gradient
            slopes = self._dictionary.sums(self._factors, gradient)
            slopes -= np.outer(gradient.sum(axis=1), self._dictionary.means).T
            self._slopes = usable_slopes(self._signs, slopes)
        return self._slopes

    def _kkt_ratios(self, alpha: float) -> Floats:
        """Of each factor outside the working set."""
        kkt_ratios = self._objective.dual_norm(self._priced()) / (alpha * self._weights)
        kkt_ratios *= self._set.column_reliefs[self._dictionary.sources]
        kkt_ratios[self._set.terms.first[~self._set.terms.is_product]] = 0.0
        return kkt_ratios

    def _add_factors(self, kkt_ratios: Floats, excess: float) -> int:
        """Neighbouring factors are nearly alike, so each column sends only its best few."""
        slopes, dictionary = self._priced(), self._dictionary
        is_by_output = excess < _ROUGH_EXCESS  # To settle soon, it sends them for each output.
        best = np.full((len(dictionary.codes), 2, slopes.shape[1] if is_by_output else 1, 2), -1)
        strongest_of_each_form(
            kkt_ratios, 1 + excess, np.ascontiguousarray(slopes), dictionary.shapes, is_by_output, best
        )
        factors = best[best >= 0]
        order = np.argsort(-kkt_ratios[factors], kind="stable")
        terms = Terms.singles(factors[order[: _NEW_TERMS + len(self._set.terms) // 2]])
        self._set.add(self._set.measure(terms))
        return len(terms)

    def _add_products(self, search: ProductSearch, gradient: Floats, alpha: float) -> int:
        working = self._set
        count = _NEW_PRODUCTS + len(working.terms) // 4
        terms = search.propose(working.terms, working.strengths[1:], gradient, count)
        terms = terms[~terms.are_among(working.terms)]
        new = working.measure(terms)
        slopes = correlate(new.values, gradient)
        penalties = alpha * new.weights / working.inherited_reliefs(terms)
        joins = self._objective.dual_norm(usable_slopes(self._dictionary.signs_of(terms), slopes)) > penalties
        joins &= new.supports >= self._dictionary.least_rows
        working.add(new.only(joins))
        return int(joins.sum())

    def _fit(self) -> Fit:
        working = self._set
        used = np.flatnonzero(working.coefs[1:].any(axis=1))
        intercepts = working.coefs[0] - working.means @ working.coefs
        return Fit(working.terms[used], working.coefs[1 + used], intercepts, self._dictionary.groupings)

    def _rough_round(self, alpha: float, kkt_ratios: Floats) -> None:
        assert self._solution is not None
        self._add_factors(kkt_ratios, _ROUGH_EXCESS)
        if self._products:
            self._add_products(self._products, self._solution.gradient, alpha)
        self._solve_and_prune(alpha)

    def rough_fit(self, alpha: float) -> Fit:
        """A fit that is close enough to the optimum to be judged on held-out rows."""
        self._relieve(alpha)
        if self._solution is None:
            self._solve(alpha)
        self._rough_round(alpha, self._kkt_ratios(alpha))
        kkt_ratios = self._kkt_ratios(alpha)
        if kkt_ratios.max(initial=0.0) > _FAR_FROM_DONE:
            self._rough_round(alpha, kkt_ratios)
        return self._fit()

    def settled_fit(self, alpha: float) -> Fit:
        """Rough rounds until hardly a factor is missing, which leaves few for the costlier exact ones."""
        self._relieve(alpha)
        self._solve(alpha)
        for _ in range(_SETTLING_ROUNDS):
            if not self._add_factors(self._kkt_ratios(alpha), _SETTLED_EXCESS):
                break
            self._solve_and_prune(alpha)
        fit, near = self._fit(), self._nearly_joining(self._kkt_ratios(alpha))
        zeros = np.zeros((len(near), fit.intercepts.size))
        return fit._replace(terms=Terms.concat([fit.terms, near]), coefs=np.vstack([fit.coefs, zeros]))

    def gradient(self, alpha: float) -> Floats:
        """Of the loss in the scores, at the optimum on the working set."""
        self._relieve(alpha)
        return self._solve(alpha).gradient

    def _nearly_joining(self, kkt_ratios: Floats) -> Terms:
        """The simplex starts afresh in each exact round, so it gets the factors that the next might ask for."""
        strongest = np.argsort(-kkt_ratios, kind="stable")[: self._n_spare]
        return Terms.singles(strongest[kkt_ratios[strongest] > _NEARLY])

    def exact_fit(self, alpha: float) -> Fit:
        """The optimum over all single factors and the products in the working set, with its duality gap."""
        self._relieve(alpha)
        solution = self._solve(alpha)
        for _ in range(_MOST_EXACT_ROUNDS):
            n_new = self._add_factors(self._kkt_ratios(alpha), _EXACT_EXCESS)
            if solution.is_exact and not n_new:
                break
            self._set.add(self._set.measure(self._nearly_joining(self._kkt_ratios(alpha))))
            # While factors still join, the last digits would be wasted.
            solution = self._solve(alpha, is_exact=not n_new)
        excess = float(self._kkt_ratios(alpha).max(initial=0.0))
        return self._fit()._replace(gap=self._objective.gap(self._set.problem(alpha), solution, excess))


def gradient_at(dictionary: Dictionary, task: PathTask, alpha: float, fit: Fit) -> Floats:
    """(outputs, rows), which is 0 on the rows of no weight."""
    gradient = np.zeros((fit.intercepts.size, task.rows.y.size))
    gradient[:, task.rows.weights > 0] = PathState(dictionary, task, fit, is_exact=False).gradient(alpha)
    return gradient


def certified_fit(dictionary: Dictionary, task: PathTask, alpha: float, start: Fit) -> Fit:
    start = PathState(dictionary, task, start, is_exact=False).settled_fit(alpha)
    return PathState(dictionary, task, start, is_exact=True).exact_fit(alpha)
