"""HiGHS at its best on these problems: the dual form, warm-started, with or without column generation."""

import highspy
import numpy as np
from scipy import sparse


def _model(offset, cost):
    """Maximise ``offset . u`` over ``0 <= u <= cost``."""
    model = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1, "solver": "simplex", "presolve": "off"}.items():
        model.setOptionValue(option, value)
    model.addVars(len(cost), np.zeros(len(cost)), cost)
    model.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), -offset)
    return model


def _add_rows(model, rows, limit):
    rows = sparse.csr_array(rows)
    bounds = np.full(rows.shape[0], limit)
    model.addRows(rows.shape[0], -bounds, bounds, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)


def _set_limit(model, first, limit):
    rows = np.arange(first, model.getNumRow(), dtype=np.int32)
    model.changeRowsBounds(rows.size, rows, np.full(rows.size, -limit), np.full(rows.size, limit))


def hinge_objectives(X, y, alphas, batch=None):
    """The optimal objective at each alpha. With ``batch``, add that many violated features at a time."""
    n = len(y)
    Zt = (sparse.diags_array(y) @ X).T.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X.T * y)
    model = _model(np.ones(n), np.ones(n))
    _add_rows(model, y[None], 0.0)
    outside = np.full(X.shape[1], batch is not None)
    if batch is None:
        _add_rows(model, Zt, 0.0)
    objectives = []
    for limit in n * alphas:
        _set_limit(model, 1, limit)
        model.run()
        while outside.any():
            excess = np.where(outside, np.abs(Zt @ np.array(model.getSolution().col_value)) - limit, 0.0)
            violated = np.flatnonzero(excess > 1e-7)
            if not violated.size:
                break
            worst = violated[np.argsort(-excess[violated])[:batch]]
            outside[worst] = False
            _add_rows(model, Zt[worst], limit)
            model.run()
        objectives.append(-model.getInfo().objective_function_value / n)
    return np.array(objectives)
