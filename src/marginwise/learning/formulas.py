"""From a fit on the binned table to a `Formula` with round coefficients."""

from dataclasses import replace

import numpy as np

from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.decisions.schemes import MarginRule
from marginwise.formula import Formula, Identity, Link, Logit, Margins, Profile, Softmax, Term
from marginwise.formula.terms import term_values
from marginwise.learning.card_terms import card_sum
from marginwise.learning.conversion import factors_of
from marginwise.learning.dictionary import Dictionary
from marginwise.learning.numeric import NumericScheme
from marginwise.learning.options import Options
from marginwise.learning.reference import Model
from marginwise.learning.tidying import Sum, tidy
from marginwise.support.arrays import Floats, Ints, Labels, sum_by
from marginwise.tables.columns import Column
from marginwise.tables.headers import Header

#: What a formula says of its training rows is taken from an even sample of about this many.
_SAMPLE_ROWS = 50_000


def _linked(model: Model) -> tuple[Floats, Floats, Link, MarginRule | None]:
    """Coefficients and intercepts, into which the calibration goes where it is linear, and what they mean."""
    (fit,), scheme, calibration, present = model.fits, model.scheme, model.calibration, model.present
    slope = float(calibration.slopes[0])
    if isinstance(scheme, NumericScheme):
        intercepts = scheme.centre + scheme.scale * (slope * fit.intercepts + calibration.biases)
        return scheme.scale * slope * fit.coefs, intercepts, Identity(), None
    if scheme.kind == "binary":
        shift = float(calibration.biases[1] - calibration.biases[0])
        rule = MarginRule(scheme, present, max(slope, 1e-9), shift) if scheme.rejects else None
        return slope * fit.coefs, slope * fit.intercepts + shift, Logit(), rule
    if scheme.kind == "multinomial":
        return slope * fit.coefs, slope * fit.intercepts + calibration.biases, Softmax(), None
    return (
        fit.coefs,
        fit.intercepts,
        Margins(scheme, calibration),
        MarginRule(scheme, present) if scheme.rejects else None,
    )


def _from_the_middle(values: Floats) -> Floats:
    """Only differences between the classes' scores matter, so one class of each row can have 0."""
    return np.asarray(values - np.quantile(values, 0.5, axis=-1, keepdims=True, method="lower"))


def rounded(coefs: Floats, intercepts: Floats, means: Floats, link: Link, decimals: int) -> tuple[Floats, Floats]:
    """Round coefficients, and intercepts that make up for their rounding. ``means`` are those of the terms."""
    if isinstance(link, Softmax):
        coefs, intercepts = _from_the_middle(coefs), _from_the_middle(intercepts)
    if not len(coefs) and not isinstance(link, Identity):  # The intercepts alone give the exact class shares.
        return coefs, intercepts
    round_coefs = coefs.round(decimals) + 0.0
    return round_coefs, (intercepts + means @ (coefs - round_coefs)).round(decimals) + 0.0


def _remaining(terms: list[Term], coefs: Floats, must_stay: list[Column]) -> Ints:
    """The terms that rounding has left a coefficient. A kept column stays even with none, which says as much."""
    remains = np.asarray(coefs.any(axis=1))
    for column in must_stay:
        own = [at for at, term in enumerate(terms) if term.columns == (column.name,)]
        remains[own[:1]] |= not remains[own].any()
    return np.flatnonzero(remains)


def for_class(formula: Formula, positive: int) -> Formula:
    """The same model, with log-odds that speak of the class at this place."""
    if not isinstance(formula.link, Logit) or formula.link.positive == positive:
        return formula
    rule = formula.margin_rule
    return replace(
        formula,
        coefficients=0.0 - formula.coefficients,
        intercepts=0.0 - formula.intercepts,
        link=Logit(positive),
        margin_rule=rule and replace(rule, scale=-rule.scale, shift=-rule.shift),
    )


def _typical(column: Column, x: Floats, weights: Floats) -> float:
    """The median, or the most common level."""
    is_known = x >= 0 if column.kind == "category" else ~np.isnan(x)
    if not is_known.any():
        return np.nan
    if column.kind == "category":
        return float(sum_by(x[is_known].astype(np.int64), weights[is_known]).argmax())
    return float(np.median(x[is_known]))


def _typical_rows(formula: Formula, table: Floats, weights: Floats) -> tuple[tuple[float, ...], ...]:
    proba = formula.proba_of(table)[:, 1]
    halves = proba <= np.median(proba), proba >= np.median(proba)
    return tuple(
        tuple(_typical(column, x[half], weights[half]) for column, x in zip(formula.inputs, table.T, strict=True))
        for half in halves
    )


def _profile(column: Column, x: Floats, weights: Floats, share: Floats, every_x: Floats) -> Profile:
    """``share`` is the column's centred share of the scores, (rows, scores), on a sample ``x`` of ``every_x``."""
    typical, importance = _typical(column, x, weights), float(np.sqrt((weights @ share**2).sum()))
    if np.isnan(typical):
        return Profile(typical, 0.0, 0.0, np.nan, np.nan, importance)
    if column.kind == "category":
        return Profile(typical, 0.0, 0.0, 0.0, 0.0, importance)
    low, high = np.nanquantile(x, [0.01, 0.99]).tolist()
    return Profile(typical, low, high, float(np.nanmin(every_x)), float(np.nanmax(every_x)), importance)


def make_formula(
    model: Model,
    dictionary: Dictionary,
    table: Floats,
    weights: Floats,
    classes: Labels,
    header: Header,
    options: Options,
    decimals: int,
) -> Formula:
    """Under the Bayes rule for plain errors. ``table`` is the encoded one that the dictionary's was binned from.

    Log-odds are still those of the second class.
    """
    columns, fit = dictionary.table.columns, model.fits[0]
    rows = np.flatnonzero(weights > 0)
    rows = rows[:: 1 + rows.size // _SAMPLE_ROWS]
    dictionary = dictionary.for_terms_of(fit.groupings)
    read = np.unique(dictionary.columns_of(fit.terms))
    whole = table
    table, weights = table[np.ix_(rows, read)], weights[rows] / weights[rows].sum()
    inputs = [columns[at] for at in read]

    must_stay = [columns[at] for at in options.constraints.kept]
    link: Link
    if options.scale is None:
        coefs, intercepts, link, margin_rule = _linked(model)
        total = Sum({}, intercepts)
        for factors, own in zip(factors_of(dictionary, fit.terms), coefs, strict=True):
            total.add(factors, own)
        for at, x in zip(read, table.T, strict=True):
            tidy(total, columns[at], x, weights, has_direction=bool(options.constraints.directions[at]))
    else:
        total, link = card_sum(fit, factors_of(dictionary, fit.terms), must_stay, options.scale, options.positive)
        margin_rule = None
    terms = [Term(factors) for factors in total.terms]
    coefs = np.reshape(list(total.terms.values()), (-1, total.intercepts.size))

    values = term_values(terms, inputs, table)
    means = values @ weights
    deviations = np.sqrt((values - means[:, None]) ** 2 @ weights)
    coefs, intercepts = rounded(coefs, total.intercepts, means, link, decimals)
    kept = _remaining(terms, coefs, must_stay)
    terms = [Term(terms[at].factors, float(means[at]), float(deviations[at])) for at in kept]
    names = {name for term in terms for name in term.columns}
    places = [at for at, column in enumerate(inputs) if column.name in names]
    inputs, table = [inputs[at] for at in places], table[:, places]

    rule = Rule(Costs(1.0 - np.eye(classes.size)))
    formula = Formula(
        classes, header, tuple(inputs), (), tuple(terms), coefs[kept], intercepts, link, rule, margin_rule
    )
    shares = formula.shares_of(table, centered=True)
    if isinstance(link, Softmax):
        shares = shares - shares.mean(axis=1, keepdims=True)
    profiles = [
        _profile(column, table[:, at], weights, shares[:, :, at], whole[:, read[places[at]]])
        for at, column in enumerate(inputs)
    ]
    typical_rows = _typical_rows(formula, table, weights) if classes.size == 2 else None
    return replace(formula, profiles=tuple(profiles), typical_rows=typical_rows)
