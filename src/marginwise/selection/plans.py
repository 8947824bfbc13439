"""Which rows each refit learns from and is judged on, for cross-validation and the resampling penalties."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from marginwise.support.arrays import Floats, Folds, Ints, Labels, Seed, Table, sum_by
from marginwise.support.checks import require_choice, require_count
from marginwise.tables.copies import joined_units

Method = Literal["cv", "holdout", "vfold", "efron", "rademacher", "subsample"]
HELD_OUT = ("cv", "holdout")
PENALTIES = ("vfold", "efron", "rademacher", "subsample")
METHODS = HELD_OUT + PENALTIES

#: Losses are summed over at most this many blocks of rows, so the bootstrap's cost does not grow with n.
_BLOCKS = 500
_ROWS_FOR_THREADS = 5000


class Draw(NamedTuple):
    train: Ints  # a row may come more than once
    test: Ints
    factor: float = 0.0  # this draw's multiplier in the penalty

    def weigh(self, weights: Floats) -> Floats:
        """The rows' weights in this draw's fit."""
        return weights * np.bincount(self.train, minlength=weights.size)


@dataclass(frozen=True)
class Plan:
    method: Method
    draws: list[Draw]
    weights: Floats
    blocks: Ints  # for each row, a block that is independent of the others

    @property
    def is_penalty(self) -> bool:
        return self.method in PENALTIES

    def threads(self, n_jobs: int | None) -> int | None:
        """For NumPy work on the rows. On small arrays, threads would only fight over the interpreter."""
        return n_jobs if self.weights.size >= _ROWS_FOR_THREADS else 1

    @cached_property
    def held_out(self) -> Ints:
        """The rows that one draw after another holds out."""
        return np.concatenate([draw.test for draw in self.draws])

    @cached_property
    def held_out_by_block(self) -> sparse.csr_array:
        """(blocks, `held_out` rows): it takes weighted sums within each block that has any weight."""
        rows = self.held_out
        matrix = sparse.csr_array((self.weights[rows], (self.blocks[rows], np.arange(rows.size))))
        return matrix[matrix.sum(axis=1) > 0]

    def tested(self) -> Ints:
        """The rows of positive weight that some draw holds out."""
        times = np.bincount(self.held_out, minlength=self.weights.size)
        return np.flatnonzero(times * self.weights > 0)


def warn_of_lone_classes(classes: Labels, labels: Ints, weights: Floats) -> None:
    lone = classes[sum_by(labels, weights > 0, classes.size) == 1].tolist()
    if lone:
        subject = f"Class {lone[0]!r} has" if len(lone) == 1 else f"Classes {str(lone)[1:-1]} each have"
        warnings.warn(
            f"{subject} only one member. The fit that leaves it out cannot predict it, so it counts as an error.",
            stacklevel=3,
        )


def make_plan(
    method: Method,
    cv: Folds,
    X: Table,
    strata: Ints,
    weights: Floats,
    groups: ArrayLike | None,
    random_state: Seed,
    *,
    y: ArrayLike | None = None,
    n_resamples: int = 10,
    copies: Ints | None = None,
) -> Plan:
    """``strata`` are the encoded classes, or zeros. X and ``y`` are only shown to a splitter.

    Rows that share a number in ``copies`` are held out together, as groups are, unless ``cv`` lists the rows.
    """
    require_choice("selection", method, METHODS)
    require_count("n_resamples", n_resamples)
    rng = check_random_state(random_state)
    units = unit_numbers(groups, weights.size)
    if copies is not None:
        joined = joined_units(units, copies)
        units = joined if np.ptp(joined[weights > 0]) else units
    used = np.flatnonzero(np.bincount(units[weights > 0]))
    if used.size < 2:
        kind = "rows (n_samples = 1)" if groups is None else "groups"
        raise ValueError(f"Tuning needs at least two {kind} with a positive weight.")
    blocks = rng.permutation(units.max() + 1)[units] % _BLOCKS
    if method in PENALTIES and method != "vfold":
        draws = [_resample(method, units, used, rng, n_resamples) for _ in range(n_resamples)]
    elif isinstance(cv, int | np.integer):
        require_count("cv", cv, 2)
        n_folds = min(int(cv), used.size)
        fold = _deal_folds(n_folds, strata, units, used, rng)
        del units, used  # A tall table's memory peaks with the next line.
        draws = [Draw(np.flatnonzero((fold != at) & (fold >= 0)), np.flatnonzero(fold == at)) for at in range(n_folds)]
    else:
        rows = np.arange(weights.size)
        splits = check_cv(cv, strata, classifier=True).split(X, strata if y is None else y, groups)
        draws = [Draw(rows[train], rows[test]) for train, test in splits]
        if copies is not None and hasattr(cv, "split"):
            apart = _kept_together(draws, copies)
            draws = apart if all(draw.train.size for draw in apart) else draws
    draws = [draw for draw in draws if weights[draw.train].any() and weights[draw.test].any()]
    if not draws:
        raise ValueError("cv gave no split in which both the training and the test rows have a positive weight.")
    if method == "vfold":
        draws = _as_vfold(draws, weights)
    return Plan(method, draws[:1] if method == "holdout" else draws, weights, blocks)


def splits_among(places: Ints, cv: Folds, X: Table, y: Labels, groups: ArrayLike | None) -> Folds:
    """The splits that ``cv`` makes of all of X, for just its rows at these sorted places."""
    rows = np.arange(y.size)

    def among_them(side: ArrayLike) -> Ints:
        return np.repeat(np.arange(places.size), np.bincount(rows[np.asarray(side)], minlength=y.size)[places])

    splits = [(among_them(train), among_them(test)) for train, test in check_cv(cv).split(X, y, groups)]
    return check_cv(splits) if hasattr(cv, "split") else splits  # A splitter's splits yield to copied rows.


def unit_numbers(groups: ArrayLike | None, n_rows: int) -> Ints:
    """What is independent: the groups, or else the rows."""
    if groups is None:
        return np.arange(n_rows)
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have one entry for each of the {n_rows} rows; got shape {groups.shape}.")
    require_all_groups(groups)
    return pd.factorize(groups, sort=True)[0].astype(np.int64)


def require_all_groups(groups: ArrayLike) -> None:
    is_missing = pd.isna(np.asarray(groups))
    if is_missing.any():
        raise ValueError(f"groups has a missing value in row {is_missing.argmax()}.")


def _kept_together(draws: list[Draw], units: Ints) -> list[Draw]:
    """A splitter's draws, with no unit on both sides."""
    if not any(np.isin(units[draw.test], units[draw.train]).any() for draw in draws):
        return draws
    if np.bincount(np.concatenate([draw.test for draw in draws]), minlength=units.size).all():
        # These are folds, so a unit can follow its first row.
        _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
        leaders = firsts[numbers]
        return [
            Draw(np.flatnonzero(np.isin(leaders, draw.train)), np.flatnonzero(np.isin(leaders, draw.test)))
            for draw in draws
        ]
    # They may be in order of time, so no row may change sides.
    return [Draw(draw.train[~np.isin(units[draw.train], units[draw.test])], draw.test) for draw in draws]


def _deal_folds(
    n_folds: int, strata: Ints, units: Ints, used: Ints, rng: np.random.RandomState
) -> NDArray[np.signedinteger]:
    """Each row's fold, or -1 if its unit is not ``used``.

    The shuffled units are dealt out like cards, a class at a time. A group goes with its rarest class.
    """
    # Small types keep a tall table's memory down, and sort faster.
    ranks = np.bincount(strata).argsort(kind="stable").argsort()
    rarity = ranks.astype(np.min_scalar_type(ranks.size))[strata]
    unit_rarity = np.full(units.max() + 1, rarity.max())
    np.minimum.at(unit_rarity, units, rarity)
    shuffled = rng.permutation(used)
    fold = np.full(unit_rarity.size, -1, dtype=np.min_scalar_type(-n_folds - 1))
    dealt = shuffled[unit_rarity[shuffled].argsort(kind="stable")]
    for at in range(n_folds):
        fold[dealt[at::n_folds]] = at
    return fold[units]


def _as_vfold(draws: list[Draw], weights: Floats) -> list[Draw]:
    times_tested = np.bincount(np.concatenate([draw.test for draw in draws]), minlength=weights.size)
    shares = [weights[draw.train].sum() / weights.sum() for draw in draws]
    if np.any(times_tested[weights > 0] != 1) or not np.isclose(sum(shares), len(draws) - 1):
        raise ValueError("The V-fold penalty needs a cv that holds out each row once and trains on all the others.")
    return [draw._replace(factor=share) for draw, share in zip(draws, shares, strict=True)]


def _resample(method: Method, units: Ints, used: Ints, rng: np.random.RandomState, n_draws: int) -> Draw:
    counts = np.zeros(units.max() + 1, dtype=np.int64)
    constant = 1.0
    while counts[used].all() or not counts.any():
        if method == "efron":
            counts[used] = rng.multinomial(used.size, np.full(used.size, 1.0 / used.size))
        elif method == "rademacher":
            counts[used] = rng.randint(2, size=used.size)
        else:
            kept = used.size // 2
            counts[used] = rng.permutation(used.size) < kept
            constant = kept / (used.size - kept)
    return Draw(np.repeat(np.arange(units.size), counts[units]), np.flatnonzero(counts[units] == 0), constant / n_draws)
