"""What a finished formula says of its training rows."""

from dataclasses import replace

import numpy as np

from marginwise.formula import Formula, Softmax
from marginwise.formula.profiles import profile_of, typical_value
from marginwise.learning.data.rows import Rows
from marginwise.support.arrays import Floats
from marginwise.support.sampling import at_most
from marginwise.tables.disclosure import unweighted_levels

#: All but the columns' ranges are taken from a sample of about this many rows.
_SAMPLE_ROWS = 50_000


def _typical_rows(formula: Formula, table: Floats, weights: Floats) -> tuple[tuple[float, ...], ...]:
    proba = formula.proba_of(table)[:, 1]
    median = np.quantile(proba, unweighted_levels(np.array([0.5]), weights[proba.argsort()])).item()
    halves = proba <= median, proba >= median
    return tuple(
        tuple(typical_value(column, x[half], weights[half]) for column, x in zip(formula.inputs, table.T, strict=True))
        for half in halves
    )


def with_importances(formula: Formula, table: Floats, rows: Rows) -> Formula:
    """All in its profiles that depends on its coefficients."""
    drawn = at_most(np.flatnonzero(rows.weights > 0), _SAMPLE_ROWS)
    sample, weights = table[drawn], rows.take(drawn).shares
    shares = formula.shares_of(sample, centered=True)
    if isinstance(formula.link, Softmax):
        shares = shares - shares.mean(axis=1, keepdims=True)
    importances = np.sqrt(np.einsum("r,rsc->c", weights, shares**2)).tolist()
    profiles = [own._replace(importance=size) for own, size in zip(formula.profiles, importances, strict=True)]
    typical_rows = _typical_rows(formula, sample, weights) if formula.classes.size == 2 else None
    return replace(formula, profiles=tuple(profiles), typical_rows=typical_rows)


def with_profiles(formula: Formula, table: Floats, rows: Rows) -> Formula:
    """``table`` is the encoded one of its inputs."""
    used = np.flatnonzero(rows.weights > 0)
    profiles = [
        profile_of(column, table[used, at], rows.weights[used], 0.0) for at, column in enumerate(formula.inputs)
    ]
    return with_importances(replace(formula, profiles=tuple(profiles)), table, rows)
