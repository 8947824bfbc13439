"""What a finished search gives: the model, predictions for held-out rows, and the tables that users read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.learning.model import Model
from marginwise.learning.rungs import deviations
from marginwise.learning.search import Search
from marginwise.selection.estimates import choices_without
from marginwise.support.arrays import Floats, Ints, Labels, Mask

#: Summaries of held-out rows and of the terms use an even sample of at most this many rows.
_SAMPLE = 100_000
_TERMS_IN_PATH = 12


def chosen_model(search: Search) -> tuple[Model, Ints]:
    """The model, and where its columns are in the search's table."""
    family, candidate = search.best
    fits = family.full.fits
    coef = fits.coef(candidate)
    terms = np.flatnonzero(coef.any(axis=0))
    dictionary, used = family.full.dictionary.subset(terms).on_used_columns()
    rows = np.flatnonzero(search.plan.weights > 0)
    rows = rows[:: 1 + rows.size // _SAMPLE]
    table, weights = search.table[np.ix_(rows, used)], search.plan.weights[rows]
    values = dictionary.evaluate(table)
    ranges = np.quantile(np.where(np.isnan(table), np.nan_to_num(dictionary.fills), table), [0.01, 0.99], axis=0)
    model = Model(
        columns=[search.setup.columns[at] for at in used],
        dictionary=dictionary,
        hinge_coef=coef[:, terms],
        hinge_intercept=fits.intercepts[candidate],
        scheme=family.scheme,
        present=fits.present,
        calibration=family.calibrations[candidate][-1],
        term_means=weights @ values / weights.sum(),
        term_deviations=deviations(values, weights),
        ranges=ranges.T.reshape(-1, 2),
    )
    return model, used


class HeldOut(NamedTuple):
    rows: Ints
    proba: Floats
    by_margin: Mask  # whether a trained rule decides on rejection
    rejected_by_margin: Mask


def held_out_predictions(search: Search) -> HeldOut:
    """For each held-out row, the prediction of a model that was fitted, calibrated and chosen without it."""
    plan, parts = search.plan, []
    choices = choices_without(plan, search.choose_on)
    step = 1 + sum(draw.test.size for draw in plan.draws) // _SAMPLE
    for at, draw in enumerate(plan.draws):
        tested = draw.test[plan.weights[draw.test] > 0][::step]
        for choice in np.unique(choices[tested]):
            rows = tested[choices[tested] == choice]
            family, candidate = search.locate(int(choice))
            margins = family.folds[at].margins(search.table[rows])[..., candidate]
            proba = family.calibrations[candidate][at].proba(family.scheme.evidence(margins))
            rejected = family.scheme.rejected(margins, family.full.fits.present)
            parts.append((rows, proba, np.full(rows.size, family.scheme.rejects), rejected))
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def fold_shares(search: Search, used: Ints) -> Floats:
    """For each of these columns, the share of the folds whose fit of the chosen candidate read it too."""
    family, candidate = search.best
    return np.asarray(np.mean([np.isin(used, fold.columns_read(candidate)) for fold in family.folds], axis=0))


def candidate_table(search: Search) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {
                "dictionary": family.rung,
                "multiclass": family.scheme.kind,
                "route": "trained" if family.scheme.rejects else "calibrated",
                "alpha": search.setup.alphas,
                "n_terms": family.full.fits.n_features(),
                "n_features": [family.full.columns_read(at).size for at in range(search.setup.alphas.size)],
            }
        )
        for family in search.families
    ]
    table = pd.concat(tables, ignore_index=True)
    return table.assign(
        held_out_error=search.ledger.mean("error"),
        standard_error=search.ledger.standard_error("error"),
        criterion=search.criterion,
        chosen=table.index == search.choice,
    )


def path_table(search: Search, model: Model) -> pd.DataFrame:
    """The strongest terms' coefficients along the penalty, each per standard deviation in its main score."""
    family, candidate = search.best
    coefs = np.stack([family.full.fits.coef(at) for at in range(1, search.setup.alphas.size)])
    terms = np.flatnonzero(family.full.fits.coef(candidate).any(axis=0))
    strongest = np.argsort(-model.importances(), kind="stable")[:_TERMS_IN_PATH]
    path = coefs[:, np.abs(model.hinge_coef).argmax(axis=0), terms] * model.term_deviations
    names = np.array(model.dictionary.names(model.columns), dtype=object)
    return pd.DataFrame(path[:, strongest], pd.Index(search.setup.alphas[1:], name="alpha"), names[strongest])


def term_table(model: Model, classes: Labels, stability: Floats) -> pd.DataFrame:
    owners, names = model.dictionary.term_columns, model.scheme.score_names(classes)
    coefs = ["coefficient"] if len(names) == 1 else [f"coefficient[{name}]" for name in names]
    table = pd.DataFrame(
        {
            "term": model.dictionary.names(model.columns),
            **dict(zip(coefs, model.coef, strict=True)),
            "importance": model.importances(),
            "columns": [tuple(model.columns[at].name for at in dict.fromkeys(pair)) for pair in owners],
            "fold_share": stability[owners].min(axis=1, initial=1.0),
        }
    )
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
