"""A survival formula's predictions of some rows, in the form that the measures take. It loads no compiler."""

import pandas as pd

from marginwise.formula import Formula, Hazards
from marginwise.learning.data.rows import Rows
from marginwise.metrics.survival import SurvivalRows
from marginwise.support.arrays import Floats, Ints


def contributions_of(formula: Formula, table: Floats) -> pd.DataFrame:
    """Each input's part of the log relative hazard, the strongest first."""
    assert isinstance(formula.link, Hazards)
    parts = formula.link.predictions(formula.shares_of(table, centered=True)[:, 0])
    return pd.DataFrame(parts, columns=formula.input_names)[formula.importances.index]


def survival_rows(formula: Formula, table: Floats, rows: Rows, units: Ints, horizon: float) -> SurvivalRows:
    """``table`` is the encoded one of the formula's inputs."""
    assert isinstance(formula.link, Hazards)
    scores = formula.link.predictions(formula.scores_of(table)[0])
    risks = formula.link.risks(scores, [horizon])[:, 0]
    return SurvivalRows(rows.y["event"], rows.y["time"], scores, risks, rows.weights, units)
