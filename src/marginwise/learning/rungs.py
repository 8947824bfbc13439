"""Fitting one rung of the ladder of dictionaries on one weighting of the rows. Nothing here sees a held-out row."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.decisions.costs import Costs
from marginwise.dictionaries.learning import default_knots, learn_dictionary, screen_products
from marginwise.dictionaries.terms import ABOVE, BELOW, NONE, STEP, Dictionary
from marginwise.learning.hinge_fits import Fits, Training, fit_grids
from marginwise.learning.schemes import Scheme
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.checks import effective_count
from marginwise.tables.frames import Column

RUNGS = ("linear", "additive", "pairwise")
MOST_PRODUCTS = 100
_ROUNDS = 2
#: There are many more terms with a knot, and many more products, than columns, so chance favours them.
_KNOT_PENALTY, _PRODUCT_PENALTY = 1.15, 1.4
_LIGHTEST_CLASS = 0.35


class Setup(NamedTuple):
    """What all fits of one search share."""

    columns: list[Column]
    labels: Ints
    costs: Costs  # in unit scale
    alphas: Floats
    max_features: int | None

    @property
    def counts_errors(self) -> bool:
        """Whether only the likeliest class matters. Otherwise decisions rest on the probabilities' whole range."""
        return self.costs.reject is None and self.costs.is_uniform


def alpha_grid(n_rows: float) -> Floats:
    """From the empty model down to well below the correlation that noise reaches. It needs no label."""
    return np.r_[1e3, np.geomspace(0.7, 0.02 / np.sqrt(n_rows), 27)]


@dataclass(frozen=True)
class Member:
    """The fits along the grid, over just the terms that any of them uses."""

    dictionary: Dictionary
    fits: Fits

    def margins(self, table: Floats) -> Floats:
        """(outputs, rows, candidates)."""
        return self.fits.margins(self.dictionary.evaluate(table))

    def columns_read(self, candidate: int) -> Ints:
        return np.unique(self.dictionary.term_columns[self.fits.coef(candidate).any(axis=0)])


def _lifted(weights: Floats, setup: Setup, least: float) -> Floats:
    """Weights under which no class is lighter than ``least`` times the heaviest.

    The hinge ignores a class that never has the majority. Calibration later restores the true odds.
    """
    totals = sum_by(setup.labels, weights)
    return weights * (np.maximum(totals, least * totals.max()) / np.maximum(totals, 1e-300))[setup.labels]


def _fit(table: Floats, dictionary: Dictionary, training: Training, alphas: Floats) -> tuple[Fits, Floats]:
    """The fits along the grid, and the terms' values."""
    if not len(dictionary):
        return fit_grids([training._replace(X=np.zeros((len(table), 1)))], alphas, 1)[0], np.zeros((len(table), 0))
    values, (first, second) = dictionary.evaluate(table), dictionary.terms.T
    has_knot = np.isin(dictionary.kinds[first], (ABOVE, BELOW, STEP))
    penalty = np.where(second != NONE, _PRODUCT_PENALTY, np.where(has_knot, _KNOT_PENALTY, 1.0))
    return fit_grids([training._replace(X=values, penalty_weight=penalty)], alphas, 1)[0], values


def deviations(values: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum()
    return np.sqrt(shares @ (values - shares @ values) ** 2)


def _first_columns(fits: Fits, values: Floats, dictionary: Dictionary, weights: Floats, count: int) -> Ints:
    """The columns of the last fit that reads at most ``count``, filled up with the strongest of the next."""
    sizes = np.zeros((fits.alphas.size, dictionary.fills.size))
    terms = fits.support()[:, fits.used].toarray() * deviations(values[:, fits.used], weights)
    np.add.at(sizes.T, dictionary.term_columns[fits.used, 0], terms.T)
    beyond = int(np.r_[np.count_nonzero(sizes[:-1], axis=1) > count, True].argmax())
    return np.lexsort((-sizes.max(axis=0), -sizes[beyond], sizes[beyond - 1] == 0))[:count]


def _with_products(table: Floats, additive: Dictionary, training: Training, alphas: Floats) -> Dictionary:
    """Add the products that a moderately penalized fit most wants, in a few rounds."""
    n_rows = effective_count(training.weights)
    alphas = alphas[alphas >= 0.5 / np.sqrt(n_rows)]
    dictionary, count = additive, int(min(MOST_PRODUCTS, n_rows / 4)) // _ROUNDS + 1
    for _ in range(_ROUNDS):
        fits, values = _fit(table, dictionary, training, alphas)
        residuals = np.concatenate(
            [
                task.pulls(path.at(alpha=alphas[-1]).dual, training.labels)
                for task, path in zip(training.scheme.tasks(), fits.paths, strict=True)
            ]
        )
        values = values[:, : len(additive)]
        spreads = np.maximum(deviations(values, training.weights), 1e-300)
        pressure = np.abs(residuals @ values).max(axis=0) / spreads / alphas[-1]
        strengths = pressure + fits.support().toarray()[:, : len(additive)].sum(axis=0) * spreads
        pairs = screen_products(values, additive.columns, training.weights, residuals, strengths, count)
        known = set(map(tuple, dictionary.terms.tolist()))
        is_new = [tuple(pair) not in known for pair in additive.terms[pairs, 0].tolist()]
        dictionary = dictionary.with_products(pairs[np.array(is_new, dtype=np.bool_)])
    return dictionary


def fit_member(table: Floats, setup: Setup, weights: Floats, rung: str, scheme: Scheme) -> Member:
    n_knots = 0 if rung == "linear" else default_knots(effective_count(weights), len(setup.columns))
    dictionary = learn_dictionary(table, setup.columns, weights, n_knots)
    lightest = _LIGHTEST_CLASS if setup.counts_errors else 1.0
    lifted = weights if scheme.rejects else _lifted(weights, setup, lightest)
    training = Training(None, setup.labels, lifted, scheme)
    if setup.max_features is not None and np.unique(dictionary.columns).size > setup.max_features:
        # With balanced classes the columns enter one at a time. The chosen ones are then refitted on their
        # own, free of the heavy penalty that it took to keep the others out.
        balanced = training._replace(weights=_lifted(weights, setup, 1.0))
        fits, values = _fit(table, dictionary, balanced, setup.alphas)
        panel = _first_columns(fits, values, dictionary, balanced.weights, setup.max_features)
        dictionary = dictionary.subset(np.flatnonzero(np.isin(dictionary.columns, panel)))
    if rung == "pairwise" and np.unique(dictionary.columns).size > 1:
        dictionary = _with_products(table, dictionary, training, setup.alphas)
    fits = _fit(table, dictionary, training, setup.alphas)[0]
    return Member(dictionary.subset(fits.used), replace(fits, coefs=fits.coefs[:, fits.used], paths=[]))
