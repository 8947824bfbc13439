"""What the held-out rows say of the models of a frontier."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.learning.class_search import ClassSearch
from marginwise.learning.forward import with_own_intercepts
from marginwise.learning.frontier import Frontier
from marginwise.learning.reference import Model, outcomes
from marginwise.learning.search import Search
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.ranking import Ranking
from marginwise.selection.estimates import Rechoices
from marginwise.selection.ledger import assess
from marginwise.support.arrays import Floats, Ints, Labels, Mask

#: Curves and tables of held-out rows use an even sample of about this many, and the AUC of each size fewer.
_SAMPLE_ROWS, _AUC_ROWS = 100_000, 20_000


class HeldOut(NamedTuple):
    """For some rows, the prediction of a model that was fitted, calibrated and shortened without them."""

    rows: Ints  # a row comes once for each draw that holds it out
    folds: Ints  # ... which is this one
    units: Ints | None  # rows that share a number are not independent
    labels: Labels
    weights: Floats
    predictions: Floats  # (rows, outputs): the classes' probabilities, or the standardized number
    rejected: Mask | None  # only if the models were trained to reject


def _fold_numbers(tested: list[Ints]) -> Ints:
    return np.repeat(np.arange(len(tested)), [rows.size for rows in tested])


class Assessment:
    def __init__(self, search: Search, frontier: Frontier, *, is_in_time: bool) -> None:
        self._is_in_time = is_in_time
        if is_in_time and search.choice:
            frontier = with_own_intercepts(frontier, search.plan, search.labels)
        self._search, self._frontier = search, frontier
        # A penalty only serves a choice. These losses are plainly held out.
        self._ledger = assess(replace(search.plan, method="cv"), self._losses, search.n_jobs)

    def _losses(self, draw: int | None, rows: Ints) -> dict[str, Floats]:
        assert draw is not None
        predictions, rejected = outcomes(self._frontier.by_draw[draw], self._frontier.dictionary.take(rows))
        return self._search.losses(predictions, rows, rejected)

    def _tested(self, n_rows: int) -> list[Ints]:
        """For each draw, its part of a sample of about so many held-out rows."""
        plan = self._search.plan
        step = 1 + sum(draw.test.size for draw in plan.draws) // n_rows
        return [draw.test[plan.weights[draw.test] > 0][::step] for draw in plan.draws]

    def _outcomes(self, by_draw: list[list[Model]], tested: list[Ints]) -> tuple[Floats, Mask | None]:
        dictionary = self._frontier.dictionary
        parts = [outcomes(own, dictionary.take(rows)) for own, rows in zip(by_draw, tested, strict=True)]
        rejections = [rejected for _, rejected in parts if rejected is not None]
        predictions = np.concatenate([own for own, _ in parts], axis=1)
        return predictions, np.concatenate(rejections) if rejections else None

    def held_out(self) -> HeldOut:
        frontier, plan = self._frontier, self._search.plan
        by_draw = [[own[frontier.chosen]] for own in frontier.by_draw]
        # The folds' class shares differ by chance, but the empty model ranks no row above another.
        if not self._search.choice and not self._is_in_time:
            by_draw = [frontier.models] * len(by_draw)
        tested = self._tested(_SAMPLE_ROWS)
        predictions, rejected = self._outcomes(by_draw, tested)
        if isinstance(self._search, ClassSearch):
            predictions = np.exp(predictions)
        rows = np.concatenate(tested)
        return HeldOut(
            rows=rows,
            folds=_fold_numbers(tested),
            units=plan.blocks[rows],
            labels=self._search.labels[rows],
            weights=plan.weights[rows],
            predictions=predictions[..., 0].T,
            rejected=None if rejected is None else rejected[:, 0],
        )

    def estimates(self) -> dict[str, Estimate]:
        """A classifier's error and cost, corrected for the choice of its reference."""
        search = self._search
        if not isinstance(search, ClassSearch):
            return {}
        actions = search.options.costs.actions
        estimates = self._rechoices.estimates(search.plan, (actions.min(), actions.max()))
        return {**estimates, "cost": estimates.get("cost", estimates["error"]).scaled(search.options.cost_scale)}

    def optimism(self) -> float:
        """The share of the chosen reference's held-out gain in loss that it owes to having been chosen."""
        search = self._search
        if not search.choice:
            return 0.0
        excess = self._rechoices.optimism(search.choice)
        losses = search.ledger.mean("loss")
        gain = losses[0] - losses[search.choice]
        return float(excess / max(gain, excess)) if excess else 0.0

    @cached_property
    def _rechoices(self) -> Rechoices:
        """The correction needs every candidate's losses. Only the chosen one was shortened, so the others are
        charged what shortening cost it.
        """
        search = self._search
        sums = dict(search.ledger.sums)
        for name in sums.keys() & {"error", "cost"}:
            surplus = self._ledger.sums[name][:, self._frontier.chosen] - sums[name][:, search.choice]
            is_shortened = np.arange(search.criterion.size) > 0
            sums[name] = sums[name] + np.outer(surplus, is_shortened)
        return Rechoices(replace(search.ledger, sums=sums), search.choose_on, search.options.random_state)

    def table(self) -> pd.DataFrame:
        """A row for each size."""
        frontier, ledger, search = self._frontier, self._ledger, self._search
        named = frontier.dictionary.for_terms_of(frontier.models[0].fits[0].groupings)
        terms = [model.fits[0].terms for model in frontier.models]
        table = {
            "n_terms": [len(own) for own in terms],
            "n_features": [np.unique(named.columns_of(own)).size for own in terms],
            **search.size_measures(ledger),
        }
        if search.present.size == 2:
            tested = self._tested(_AUC_ROWS)
            log_proba, _ = self._outcomes(frontier.by_draw, tested)
            rows, folds = np.concatenate(tested), _fold_numbers(tested)
            is_positive, weights = search.labels[rows] == 1, search.plan.weights[rows]
            table["auc"] = [
                Ranking(is_positive, own, weights).auc_value(folds) if len(some) else 0.5
                for own, some in zip(log_proba[1].T, terms, strict=True)
            ]
        return pd.DataFrame({**table, "chosen": np.arange(len(terms)) == frontier.chosen})

    def fold_shares(self) -> dict[str, float]:
        """For each column that any draw's model reads, the share of the draws whose model does."""
        frontier = self._frontier
        read = np.concatenate([own[frontier.chosen].columns(frontier.dictionary) for own in frontier.by_draw])
        places, counts = np.unique(read, return_counts=True)
        columns = frontier.dictionary.table.columns
        return {
            columns[at].name: count / len(frontier.by_draw) for at, count in zip(places, counts.tolist(), strict=True)
        }
