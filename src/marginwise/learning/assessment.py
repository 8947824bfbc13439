"""What the held-out rows say of the models of a frontier."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.learning.frontier import Frontier
from marginwise.learning.reference import outcomes
from marginwise.learning.search import Search, row_losses
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.ranking import auc
from marginwise.selection.estimates import after_selection
from marginwise.selection.ledger import assess
from marginwise.support.arrays import Floats, Ints, Mask

#: Curves and tables of held-out rows use an even sample of about this many, and the AUC of each size fewer.
_SAMPLE_ROWS, _AUC_ROWS = 100_000, 20_000


class HeldOut(NamedTuple):
    """For some rows, the prediction of a model that was fitted, calibrated and shortened without them."""

    labels: Ints
    weights: Floats
    proba: Floats
    rejected: Mask | None  # only if the models were trained to reject


class Assessment:
    def __init__(self, search: Search, frontier: Frontier) -> None:
        self._search, self._frontier = search, frontier
        # A penalty only serves a choice. These losses are plainly held out.
        self._ledger = assess(replace(search.plan, method="cv"), self._losses, search.options.n_jobs)

    def _losses(self, draw: int | None, rows: Ints) -> dict[str, Floats]:
        assert draw is not None
        log_proba, rejected = outcomes(self._frontier.by_draw[draw], self._frontier.dictionary.take(rows))
        return row_losses(log_proba, self._search.labels[rows], self._search.options.costs, rejected)

    def _sample(self, sizes: slice, n_rows: int) -> tuple[Ints, Floats, Mask | None]:
        plan, frontier = self._search.plan, self._frontier
        step = 1 + sum(draw.test.size for draw in plan.draws) // n_rows
        tested = [draw.test[plan.weights[draw.test] > 0][::step] for draw in plan.draws]
        parts = [
            outcomes(own[sizes], frontier.dictionary.take(rows))
            for own, rows in zip(frontier.by_draw, tested, strict=True)
        ]
        rejections = [rejected for _, rejected in parts if rejected is not None]
        log_proba = np.concatenate([own for own, _ in parts], axis=1)
        return np.concatenate(tested), log_proba, np.concatenate(rejections) if rejections else None

    def held_out(self) -> HeldOut:
        chosen = self._frontier.chosen
        rows, log_proba, rejected = self._sample(slice(chosen, chosen + 1), _SAMPLE_ROWS)
        labels, weights = self._search.labels[rows], self._search.plan.weights[rows]
        return HeldOut(labels, weights, np.exp(log_proba[..., 0].T), None if rejected is None else rejected[:, 0])

    def estimates(self) -> dict[str, Estimate]:
        """The chosen model's error and cost, corrected for the choice of its reference.

        The correction needs every candidate's losses. Only the chosen one was shortened, so the others are
        charged what shortening cost it.
        """
        search, costs = self._search, self._search.options.costs
        sums = dict(search.ledger.sums)
        for name in sums.keys() & {"error", "cost"}:
            surplus = self._ledger.sums[name][:, self._frontier.chosen] - sums[name][:, search.choice]
            is_shortened = np.arange(search.criterion.size) > 0
            sums[name] = sums[name] + np.outer(surplus, is_shortened)
        bounds = costs.actions.min(), costs.actions.max()
        return after_selection(
            search.plan, replace(search.ledger, sums=sums), search.choose_on, bounds, search.options.random_state
        )

    def table(self) -> pd.DataFrame:
        """A row for each size."""
        frontier, ledger, search = self._frontier, self._ledger, self._search
        named = frontier.dictionary.for_terms_of(frontier.models[0].fits[0].groupings)
        terms = [model.fits[0].terms for model in frontier.models]
        table = {
            "n_terms": [len(own) for own in terms],
            "n_features": [np.unique(named.columns_of(own)).size for own in terms],
            "log_loss": ledger.mean("loss"),
            "standard_error": ledger.standard_error("loss"),
            "error": ledger.mean("error"),
        }
        if search.shares.size == 2:
            rows, log_proba, _ = self._sample(slice(None), _AUC_ROWS)
            is_positive, weights = search.labels[rows] == 1, search.plan.weights[rows]
            table["auc"] = [
                auc(is_positive, own, weights) if len(some) else 0.5
                for own, some in zip(log_proba[1].T, terms, strict=True)
            ]
        if "cost" in ledger.sums:
            table["cost"] = search.options.cost_scale * ledger.mean("cost")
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
