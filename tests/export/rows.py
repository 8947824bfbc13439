"""Awkward rows for a formula, and the comparison of an engine's answers with the model's."""

import math
import unicodedata
import warnings
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from marginwise.formula import Hazards, Line

EPOCH = datetime(1970, 1, 1)
_NO_LEVELS = [None, None, "", " ", "N/A", "null", "None", "none", "?", ".", "na.", "never seen", "a%", "\\N"]


def _respelled(level):
    """Spellings that the model takes for the level, and some that it does not."""
    # LibreOffice reads a tab as a control character in a cell that has a line break too.
    spaced = "  " + level.replace(" ", " \u00a0") + ("\t" if level.isprintable() else " ")
    texts = [level.upper(), level.lower(), level.title(), spaced, unicodedata.normalize("NFD", level)]
    texts += [f"{level}.", f"{level}..", f"{level} .", f"{level}.0", f"+{level}", level[:-1]]
    return [*texts, level.replace("A型", "\uff21型")]


def _levels(rng, column, n_rows):
    respelled = [text for level in column.levels for text in _respelled(level)]
    pools = [column.levels, respelled, [*_NO_LEVELS, *column.notation.missing]]
    return [pool[rng.integers(len(pool))] for pool in (pools[at] for at in rng.choice(3, n_rows, p=[0.4, 0.35, 0.25]))]


def _measures(rng, column, profile, factors, n_rows):
    knots = [knot for factor in factors for knot in factor.knots]
    if column.kind == "date":
        awkward = [*knots, *knots, *(knot + step / 86_400 for knot in knots for step in (-1, 1)), -20_000, 80_000]
    else:
        awkward = [*knots, *knots, *(knot + step * 1e-6 * abs(knot) for knot in knots for step in (-1, 1))]
        if column.notation.unit != "%":  # The model refuses these among fractions.
            # Two unbounded terms of 1e100 can cancel, and the model's own answer is then rounding noise.
            n_lines = sum(isinstance(factor, Line) for factor in factors)
            awkward += [-1e6, 1e6] if n_lines > 1 else [-1e300, -1e6, 1e6, 1e300]
        awkward += [-999.0] * ("-999" in column.notation.missing)
    if math.isnan(profile.least):  # Format 1 kept no range for a support vector machine.
        values = (10 ** rng.uniform(-2, 2, n_rows)).round(3)
    else:
        values = rng.uniform(profile.least, profile.most, n_rows).round(3)
    values = np.where(rng.random(n_rows) < 0.5, rng.choice([0.0, *awkward], n_rows), values)
    if not any(isinstance(factor, Line) and math.isnan(factor.fallback) for factor in factors):
        values[rng.random(n_rows) < 0.15] = np.nan
    if column.kind == "date":
        return [None if math.isnan(days) else EPOCH + timedelta(seconds=round(days * 86_400)) for days in values]
    return [None if math.isnan(value) else value for value in values.tolist()]


def awkward_rows(formula, n_rows, seed=0):
    """{column: values}, with missing values, new and respelled levels, and values on, beside and far from knots."""
    rng = np.random.default_rng(seed)
    rows = {}
    for column, profile in zip(formula.inputs, formula.profiles, strict=True):
        factors = [factor for term in formula.terms for factor in term.factors if factor.column.name == column.name]
        if column.kind == "category":
            rows[column.name] = _levels(rng, column, n_rows)
        else:
            rows[column.name] = _measures(rng, column, profile, factors, n_rows)
    return numbered(rows, n_rows)


def numbered(rows, n_rows=None):
    """With the key column that every engine carries through."""
    return {"id": list(range(n_rows or len(next(iter(rows.values()))))), **rows}


class Asked(dict):
    """Rows, with the options that the model is to be exported with."""

    def __init__(self, rows, **options):
        super().__init__(rows)
        self.options = options


def options_of(rows):
    return getattr(rows, "options", {})


def read_names(formula, rows):
    """The columns that the export reads."""
    return list(dict.fromkeys([*formula.input_names, *filter(None, [options_of(rows).get("exposure")])]))


def model_answers(formula, rows):
    """{column that ``predict`` writes: values}."""
    frame, options = pd.DataFrame(dict(rows))[read_names(formula, rows) or ["id"]], options_of(rows)
    exposure = options.get("exposure")
    with warnings.catch_warnings(action="ignore"):
        decision = formula.decide(frame)
        answers = {"prediction": decision.label.tolist()}
        if exposure:
            answers = {"prediction": formula.predict(frame, exposure=exposure).tolist(), "rate": answers["prediction"]}
        if "coverage" in options:
            ends = formula.predict_interval(frame, options["coverage"], exposure=exposure)
            answers["lower"], answers["upper"] = ends.T.tolist()
        if isinstance(formula.link, Hazards):
            times = options.get("times", [formula.link.horizon])
            for time, risks in zip(times, formula.predict_risk(frame, times).T, strict=True):
                answers[f"risk_{time:g}"] = risks.tolist()
        if formula.classes.size:
            answers["rejected"] = decision.rejected.tolist()
        if formula.has_probabilities:
            proba = formula.predict_proba(frame)
            answers |= {f"probability_{formula.classes[at]}": proba[:, at].tolist() for at in formula.class_order}
        if formula.is_card:
            answers["points"] = formula.scores(frame)["points"].tolist()
    return answers


def assert_same_answers(found, expected, name=""):
    assert list(found) == list(expected), name
    for title, values in expected.items():
        if title.startswith("probability_") or "rejected" not in expected:
            assert_allclose(found[title], values, rtol=0, atol=1e-9, err_msg=f"{name}: {title}")
        else:
            assert found[title] == values, f"{name}: {title}"
