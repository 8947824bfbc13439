"""The population stability index as an analyst would script it, to time `monitor` against."""

import numpy as np
import pandas as pd


def _shares(column, edges):
    bands = column if edges is None else pd.cut(column, edges)
    return bands.value_counts(normalize=True, dropna=False, sort=False).clip(lower=1e-4)


def baseline(table, scores):
    """For each column and for the score: the edges of its deciles, or None for a category, and its shares."""
    kept = {}
    for name, column in table.assign(score=scores).items():
        edges = None
        if column.dtype != "category":
            edges = [-np.inf, *column.quantile(np.arange(1, 10) / 10).unique(), np.inf]
        kept[name] = edges, _shares(column, edges)
    return kept


def indices(table, model, kept):
    table = table.assign(score=model.predict_proba(table)[:, 1])
    found = {}
    for name, (edges, old) in kept.items():
        new = _shares(table[name], edges).reindex(old.index, fill_value=1e-4)
        found[name] = ((new - old) * np.log(new / old)).sum()
    return found
