"""The whole fit: search for a reference, shorten it, and judge the result on held-out rows."""

from dataclasses import dataclass, replace

import pandas as pd

from marginwise.formula import Formula
from marginwise.learning import results
from marginwise.learning.assessment import Assessment, HeldOut
from marginwise.learning.cautions import cautions
from marginwise.learning.formulas import L1_DECIMALS, SHORT_DECIMALS, make_formula
from marginwise.learning.frontier import make_frontier
from marginwise.learning.search import Options, Search
from marginwise.learning.tall import Piece, pieces_of, refitted, search_sample
from marginwise.metrics.estimates import Estimate
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Labels, sum_by
from marginwise.support.parallel import sharing
from marginwise.tables.columns import Column
from marginwise.tables.headers import Header


@dataclass(frozen=True)
class Learned:
    """A formula that still lacks its decision rule, and what `AdaptiveClassifier` says about it."""

    formula: Formula
    held_out: HeldOut
    error: Estimate
    cost: Estimate
    class_shares: Floats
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


def learn(
    table: Floats, columns: list[Column], header: Header, classes: Labels, labels: Ints, plan: Plan, options: Options
) -> Learned:
    """``table`` is encoded, and has just these ``columns``."""
    sample = search_sample(plan, labels, columns) if options.may_sample else None
    if sample is None:
        return _learn(table, columns, header, classes, labels, plan, options)
    rows, on_sample = sample
    learned = _learn(table[rows], columns, header, classes, labels[rows], on_sample, options)
    names = [column.name for column in columns]
    read = [names.index(name) for name in learned.formula.input_names]
    whole = Piece(table, labels, plan.weights)
    searched = Piece(table[rows][:, read], labels[rows], on_sample.weights)
    return replace(
        learned,
        formula=refitted(learned.formula, searched, lambda: pieces_of(whole, read)),
        class_shares=sum_by(labels, plan.weights, classes.size) / plan.weights.sum(),
    )


def _learn(
    table: Floats, columns: list[Column], header: Header, classes: Labels, labels: Ints, plan: Plan, options: Options
) -> Learned:
    search = Search(table, columns, labels, plan, options)
    with sharing(search.table.codes):
        search.run()
        frontier = make_frontier(search)
    decimals = L1_DECIMALS if options.max_terms is None else SHORT_DECIMALS
    model = frontier.models[frontier.chosen]
    formula = make_formula(model, frontier.dictionary, table, plan.weights, classes, header, decimals=decimals)

    assessment = Assessment(search, frontier)
    estimates, shares, sizes = assessment.estimates(), assessment.fold_shares(), assessment.table()
    # Rounding may have taken a term's whole coefficient.
    sizes.loc[frontier.chosen, ["n_terms", "n_features"]] = len(formula.terms), len(formula.inputs)
    sizes = sizes[sizes["chosen"] | (sizes["n_terms"] != len(formula.terms))]
    names, counts = formula.importances.index, plan.weights * (search.n_rows / plan.weights.sum())
    return Learned(
        formula=formula,
        held_out=assessment.held_out(),
        error=estimates["error"],
        cost=estimates.get("cost", estimates["error"]).scaled(options.cost_scale),
        class_shares=search.shares,
        stability=pd.Series([shares.get(name, 0.0) for name in names], names, dtype=float, name="fold_share"),
        frontier=sizes.sort_values("n_terms", ignore_index=True),
        notes=cautions(formula.input_names, search.table, table, labels, counts),
        dictionary=frontier.family.rung,
        multiclass=frontier.family.setting.scheme.kind,
        route=results.route_of(frontier.family),
        alpha=frontier.alpha,
        gap=frontier.gap,
        candidates=results.candidate_table(search),
        path=results.path_table(frontier, formula.input_names),
    )
