"""The tables that show users how the reference was chosen."""

import numpy as np
import pandas as pd

from marginwise.formula import Term
from marginwise.learning.conversion import factors_of
from marginwise.learning.dictionary import term_keys
from marginwise.learning.families import EMPTY_ALPHA, Family
from marginwise.learning.frontier import Frontier
from marginwise.learning.search import Search

_TERMS_IN_PATH = 12


def route_of(family: Family) -> str:
    return "trained" if family.setting.scheme.rejects else "calibrated"


def candidate_table(search: Search) -> pd.DataFrame:
    """A row for each candidate for the reference, the empty model first."""
    first = search.families[0]
    rows = [(first.rung, first.setting.scheme.kind, route_of(first), EMPTY_ALPHA, 0, 0)]
    for family in search.families:
        dictionary = family.dictionary.for_terms_of(family.paths[0][0].groupings)
        for alpha, fit in zip(family.alphas, family.paths[0], strict=True):
            n_features = np.unique(dictionary.columns_of(fit.terms)).size
            rows.append((family.rung, family.setting.scheme.kind, route_of(family), alpha, len(fit.terms), n_features))
    names = ["dictionary", "multiclass", "route", "alpha", "n_terms", "n_features"]
    table = {
        **dict(zip(names, zip(*rows, strict=True), strict=True)),
        **search.candidate_measures(),
        "criterion": search.criterion,
        "chosen": np.arange(len(rows)) == search.choice,
    }
    return pd.DataFrame(table).drop(columns=[] if search.present.size else ["multiclass", "route"])


def path_table(frontier: Frontier, read: list[str]) -> pd.DataFrame:
    """The l1 fit's strongest terms along the penalty, each per standard deviation in its main score.

    It keeps to the columns that the formula reads, since the others may leave only their names in a model.
    """
    family = frontier.family
    index = pd.Index(family.alphas, name="alpha")
    if frontier.alpha not in family.alphas:
        return pd.DataFrame(index=index)
    chosen = family.paths[0][family.alphas.index(frontier.alpha)]
    rows = np.flatnonzero(family.plan.weights > 0)
    dictionary = family.dictionary.take(rows[:: 1 + rows.size // 2000]).with_groupings(list(chosen.groupings))
    is_read = np.isin([column.name for column in dictionary.table.columns], read)
    is_shown = is_read[dictionary.columns_of(chosen.terms)].all(axis=1)
    chosen = chosen._replace(terms=chosen.terms[is_shown], coefs=chosen.coefs[is_shown])
    deviations = dictionary.values(chosen.terms).std(axis=1)
    strongest = np.argsort(-np.linalg.norm(chosen.coefs, axis=1) * deviations, kind="stable")[:_TERMS_IN_PATH]
    keys, outputs = term_keys(chosen.terms[strongest]), np.abs(chosen.coefs[strongest]).argmax(axis=1)
    path = np.zeros((index.size, strongest.size))
    for coefs, fit in zip(path, family.paths[0], strict=True):
        shown, place = np.nonzero(keys[:, None] == term_keys(fit.terms))
        coefs[shown] = fit.coefs[place, outputs[shown]]
    names = [Term(factors).name for factors in factors_of(dictionary, chosen.terms[strongest])]
    return pd.DataFrame(path * deviations[strongest], index, names)
