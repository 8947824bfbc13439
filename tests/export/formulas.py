"""Formulas to export: the saved models, and random and hand-made ones with every kind of factor, link and rule."""

from dataclasses import replace

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Rule
from marginwise.decisions.schemes import MarginRule, Scheme
from marginwise.formula import (
    Formula,
    Interval,
    Levels,
    Line,
    Logit,
    Margins,
    Missing,
    Numbers,
    Ordinal,
    Profile,
    Ramp,
    Softmax,
    Term,
)
from marginwise.storage.files import ModelFile
from marginwise.tables.columns import Column, Notation
from marginwise.tables.headers import Header
from tests.new_forms import form_formulas
from tests.saved_models import DATA

CYRILLIC = "\u0430\u0431\u0432\u0433\u0434\u0435\u0436\u0437\u0438\u043a\u043b\u043c\u043d\u043e\u043f"
GREEK = "\u039f\u03b4\u03cc\u03c2"
#: A column, and the least and the most of its values in training.
COLUMNS = [
    (Column("amount", "number"), -50, 50),
    (Column("visits", "number", has_gaps=True, notation=Notation(missing=("-999", "unknown"))), 0, 9),
    (Column("insured", "number"), 0, 1),
    (Column("opened", "date"), 18_000, 19_000),
    (Column("job", "category", ("Clerk", "NA", "None", "café owner", "etc..", "Straße 1", CYRILLIC, GREEK)), 0, 7),
    (Column("genotype", "category", ("AA", "Aa", "aa"), notation=Notation(letter_case="keep")), 0, 2),
    (Column("grade", "category", ("-1", "0", "007", "2", "A型"), notation=Notation(missing=("2", "n.k."))), 0, 4),
    (Column("old", "category", (".", "Yes", "no", "yes", "yes ")), 0, 4),  # As format 1 may have it.
]
AWKWARD_TEXTS = [
    "it's",
    'say "when"',
    "a; DROP TABLE data; --",
    "back\\slash\\",
    "two\nlines\n",
    "carriage\rreturn",
    "select",
    "=1+1",
    "@SUM(A1)",
    "*/ 1 /*",
    '"""',
    "`tick` [bracket]",
    ":name %s ? $1 {x}",
    "a*",
    "_x000A_",
    "名前",
    "\u05e9\u05dc\u05d5\u05dd",
    "prediction",
    "cell",
]


def saved_formulas():
    paths = [path for path in sorted(DATA.glob("format_*/*.json")) if not path.name.startswith("expected")]
    formulas = {f"{path.parent.name}-{path.stem}": ModelFile(path).formula() for path in paths}
    return {name: formula for name, formula in formulas.items() if formula is not None}


def plain_costs(n_classes, reject=None):
    return Costs(1.0 - np.eye(n_classes), None if reject is None else np.full(n_classes, reject))


def formula_of(factors, coefficients, intercepts=(0.0,), classes=("no", "yes"), **fields):
    """Each entry of ``factors`` is a term: one factor, or a tuple of two. By default it is a logit with no costs."""
    terms = tuple(Term(own if isinstance(own, tuple) else (own,)) for own in factors)
    inputs = tuple(dict.fromkeys(factor.column for term in terms for factor in term.factors))
    ranges = {column: (least, most) for column, least, most in COLUMNS}
    profiles = [Profile(low, low, high, low, high, 1.0) for low, high in (ranges.get(own, (0, 9)) for own in inputs)]
    return Formula(
        classes=np.array(classes, dtype=object if isinstance(classes[0], str) else None),
        header=Header(tuple(column.name for column in inputs), is_named=True),
        inputs=inputs,
        profiles=tuple(profiles),
        terms=terms,
        coefficients=np.reshape(coefficients, (len(terms), len(intercepts))).astype(float),
        intercepts=np.array(intercepts, dtype=float),
        **{"link": Logit(), "rule": Rule(plain_costs(len(classes))), **fields},
    )


def _random_factor(rng, column, least, most):
    fallback = float(rng.choice([0.0, 0.25, 0.625]))
    if column.kind == "category":
        levels = tuple(level for level in column.levels if rng.random() < 0.4)
        return Levels(column, levels, [None, True, False][rng.integers(3)], fallback)
    start, end = rng.choice(np.linspace(least, most, 21).round(2), 2, replace=False).tolist()
    if column.kind == "date":  # Twenty past nine is no round share of a day.
        start = (start * 86_400 + 33_600) / 86_400
    kinds = [
        Ramp(column, start, end, fallback),
        Interval(column, start, np.inf, fallback),
        Interval(column, -np.inf, start, fallback),
        Interval(column, min(start, end), max(start, end), fallback),
        Missing(column, is_negated=bool(rng.integers(2))),
    ]
    if column.kind == "number":
        kinds.append(Numbers(column, (0.0, 3.0), fallback))
    if column.name == "visits":
        kinds.append(Line(column, int(rng.integers(-1, 2)), start, fallback))
    return kinds[rng.integers(len(kinds))]


def _random_formula(rng, classes, n_scores, **fields):
    """Coefficients are eighths, whose sums are exact, so that ties are frequent and the model's are true ones."""
    singles = [_random_factor(rng, *column) for column in COLUMNS + COLUMNS[:4]]
    products = [(singles[first], singles[second]) for first, second in rng.choice(len(COLUMNS), (3, 2), replace=False)]
    coefficients = rng.integers(-6, 7, (len(singles) + len(products), n_scores)) / 8
    return formula_of(singles + products, coefficients, rng.integers(-2, 3, n_scores) / 8, classes, **fields)


def _hinge(rng, kind, costs, classes, *, is_calibrated):
    scheme = Scheme(kind, costs)
    present = np.arange(len(classes)) != 2 if len(classes) == 4 else np.ones(len(classes), dtype=bool)
    link = Margins(scheme)
    if is_calibrated:  # The calibration of one margin is part of its coefficients.
        link = Logit() if kind == "binary" else Margins(scheme, Calibration(rng.random(2), rng.random(len(classes))))
    margin_rule = MarginRule(scheme, present, 2.0, 0.25) if scheme.rejects or not is_calibrated else None
    fields = {"link": link, "rule": Rule.bayes(costs), "margin_rule": margin_rule}
    return _random_formula(rng, classes, scheme.n_scores, **fields)


def random_formulas(seed):
    rng = np.random.default_rng(seed)
    unequal = Costs(np.array([[-1.0, 1.0], [3.0, 0.0]]), np.array([0.2, 0.6]))
    three = Costs(np.array([[0.0, 1.0, 2.0], [1.5, 0.0, 1.0], [3.0, 1.0, 0.0]]), np.full(3, 0.7))
    logistic = {
        "logit": ((False, True), Logit(), Rule(plain_costs(2))),
        "logit-costs": ((0.0, 2.5), Logit(positive=0), Rule.bayes(unequal)),
        "logit-queue": ((-1, 1), Logit(), Rule(plain_costs(2, 0.3), 0.1)),
        "logit-certified": (("a", "b"), Logit(), Rule(unequal.without_rejection(), 0.4, "error")),
        "softmax": ((1, 2, 3), Softmax(), Rule.bayes(plain_costs(3, 0.45))),
        "softmax-costs": (("a", "b", "c"), Softmax(), Rule.bayes(three)),
        "ordinal": (("a", "b", "c"), Ordinal((2, 0, 1), (-0.4, 0.7)), Rule.bayes(three)),
    }
    formulas = {
        name: _random_formula(rng, classes, len(link.score_names(classes)), link=link, rule=rule)
        for name, (classes, link, rule) in logistic.items()
    }
    hinges = [("binary", 2, None), ("binary", 2, 0.3), ("ovo", 4, None), ("ovr", 3, 0.3), ("multi_hinge", 4, 0.3)]
    for kind, n_classes, reject in hinges:
        costs, classes = plain_costs(n_classes, reject), tuple("abcd"[:n_classes])
        name = kind if reject is None else f"{kind}-rejecting"
        formulas[name] = _hinge(rng, kind, costs, classes, is_calibrated=False)
        formulas[f"{name}-calibrated"] = _hinge(rng, kind, costs, classes, is_calibrated=True)
    formulas = {f"random-{name}": formula for name, formula in formulas.items()}
    return formulas | {f"forms-{name}": formula for name, formula in form_formulas().items()}


def awkward_formula():
    """Each awkward text is a column's name, a level and a class."""
    levels = tuple(sorted(AWKWARD_TEXTS))
    factors = []
    for at, name in enumerate(AWKWARD_TEXTS):
        if at % 2:
            factors.append(Levels(Column(name, "category", levels), levels[at % 5 :: 5], at % 4 == 1, 0.25))
        else:
            factors.append(Ramp(Column(name, "number"), 1.0, 8.0, 0.5))
    n_classes = len(AWKWARD_TEXTS)
    formula = formula_of(factors, np.diag(np.linspace(3, 4, n_classes)), np.zeros(n_classes), tuple(AWKWARD_TEXTS))
    return replace(formula, link=Softmax(), rule=Rule.bayes(plain_costs(n_classes, 0.85)))
