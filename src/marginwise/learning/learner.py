"""The whole fit: search for a reference, shorten it, and judge the result on held-out rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from marginwise.formula import Formula
from marginwise.formula.spreads import Spread
from marginwise.formula.terms import term_values
from marginwise.learning import results
from marginwise.learning.assessment import Assessment, HeldOut
from marginwise.learning.cautions import cautions, wild_targets
from marginwise.learning.class_search import ClassSearch
from marginwise.learning.contradictions import contradicted
from marginwise.learning.dictionary import Dictionary
from marginwise.learning.formulas import for_class, make_formula
from marginwise.learning.frontier import make_frontier
from marginwise.learning.numeric_search import NumericSearch
from marginwise.learning.options import ClassOptions, NumericOptions
from marginwise.learning.search import Search
from marginwise.learning.spreads import effect_spreads
from marginwise.metrics.estimates import Estimate
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Labels
from marginwise.support.memory import reuse_freed_memory
from marginwise.support.parallel import sharing
from marginwise.tables.columns import Column
from marginwise.tables.headers import Header


@dataclass(frozen=True)
class Learned:
    """A formula that still lacks its decision rule or its intervals, and what its estimator says about it."""

    formula: Formula
    held_out: HeldOut
    fitted_table: Floats  # the formula's inputs in the same rows
    unseen_share: float  # of its rows, the share that the draws' fits lacked
    estimates: dict[str, Estimate]  # a classifier's error and cost
    optimism: float  # the share of the held-out gain in loss that is the luck of the tuning
    decimals: int  # of its coefficients
    spreads: dict[str, Spread]
    stability: pd.Series
    frontier: pd.DataFrame
    notes: list[str]
    # Of the reference:
    dictionary: str
    multiclass: str
    route: str
    alpha: float
    gap: float
    candidates: pd.DataFrame
    path: pd.DataFrame


def _places_read(formula: Formula, search: Search) -> list[int]:
    places = {column.name: at for at, column in enumerate(search.table.columns)}
    return [places[name] for name in formula.input_names]


def _unseen_share(plan: Plan) -> float:
    seen = np.mean([plan.weights[draw.weigh(plan.weights) > 0].sum() for draw in plan.draws])
    return float(1 - seen / plan.weights.sum())


def _contradictions(
    formula: Formula, search: Search, dictionary: Dictionary, table: Floats, counts: Floats
) -> list[str]:
    if not search.options.constraints.directions.any():
        return []
    names = [column.name for column in search.table.columns]
    table = table[:, _places_read(formula, search)]
    terms = term_values(formula.terms, formula.inputs, table)
    if isinstance(search, NumericSearch):
        pulls = search.scheme.pulls(search.labels - search.scheme.standardized(formula.scores_of(table)[0]))
        residuals, variances = pulls / max(np.average(pulls**2, weights=counts) ** 0.5, 1e-300), np.ones(counts.size)
    else:
        proba = formula.proba_of(table)[:, 1]
        residuals, variances = search.labels - proba, proba * (1 - proba)
    return [
        f"The data clearly contradict the direction given for {names[at]!r}, over some or all of its range. The "
        "formula keeps to that direction."
        for at in contradicted(dictionary, terms, counts * residuals, counts * variances)
    ]


def learn(
    table: Floats,
    columns: list[Column],
    header: Header,
    classes: Labels,
    labels: Labels,
    plan: Plan,
    options: ClassOptions | NumericOptions,
    *,
    is_in_time: bool = False,
) -> Learned:
    """``table`` is encoded, and has just these ``columns``. A plan that ``is_in_time`` holds out later rows."""
    reuse_freed_memory()
    search: Search
    if isinstance(options, NumericOptions):
        search = NumericSearch(table, columns, labels, plan, options)
    else:
        search = ClassSearch(table, columns, labels, plan, options)
    with sharing(search.table.codes):
        search.run()
        frontier = make_frontier(search)
    model = frontier.models[frontier.chosen]
    decimals = search.decimals()
    formula = make_formula(model, frontier.dictionary, table, plan.weights, classes, header, options, decimals)

    assessment = Assessment(search, frontier, is_in_time=is_in_time)
    shares, sizes = assessment.fold_shares(), assessment.table()
    # Rounding may have taken a term's whole coefficient.
    sizes.loc[frontier.chosen, ["n_terms", "n_features"]] = len(formula.terms), len(formula.inputs)
    sizes = sizes[sizes["chosen"] | (sizes["n_terms"] != len(formula.terms))]
    names, counts = formula.importances.index, plan.weights * (search.n_rows / plan.weights.sum())
    notes = cautions(formula.input_names, search.table, table, search.labels, counts)
    if isinstance(search, NumericSearch) and search.scheme.loss == "squared":
        notes += wild_targets(search.labels, counts)
    notes += _contradictions(formula, search, frontier.family.dictionary, table, counts)
    held_out = assessment.held_out()
    return Learned(
        formula=formula,
        held_out=held_out,
        fitted_table=table[:, _places_read(formula, search)][held_out.rows],
        unseen_share=_unseen_share(plan),
        estimates=assessment.estimates(),
        decimals=decimals,
        optimism=assessment.optimism(),
        spreads=effect_spreads(for_class(formula, options.positive), frontier, decimals),
        stability=pd.Series([shares.get(name, 0.0) for name in names], names, dtype=float, name="fold_share"),
        frontier=sizes.sort_values("n_terms", ignore_index=True),
        notes=notes,
        dictionary=frontier.family.rung,
        multiclass=frontier.family.setting.scheme.kind,
        route=results.route_of(frontier.family),
        alpha=frontier.alpha,
        gap=frontier.gap,
        candidates=results.candidate_table(search),
        path=results.path_table(frontier, formula.input_names),
    )
