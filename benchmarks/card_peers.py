"""The peers of `ScorecardClassifier`. FasterRisk pins old libraries, so this runs as a script in any environment.

    python card_peers.py PEER SIZE TRAIN.csv TEST.csv

It prints, as JSON, the test rows' probabilities of the label 1, the card's size, and the fit's processor time.
"""

import json
import sys
import time
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

MOST_POINTS = 5


def _conditions(X):
    """A function from rows to indicators: of 20 quantiles of each number, of each level, and of gaps."""
    cuts = {name: X[name].quantile(np.arange(1, 21) / 21, "lower").unique() for name in X.select_dtypes("number")}
    levels = {name: X[name].dropna().unique() for name in X if name not in cuts}

    def indicators(rows):
        parts = [rows[name].to_numpy()[:, None] > own for name, own in cuts.items()]
        parts += [rows[name].to_numpy()[:, None] == np.asarray(own) for name, own in levels.items()]
        return np.hstack([*parts, rows.isna()]).astype(float)

    is_used = indicators(X).std(axis=0) > 0
    return lambda rows: indicators(rows)[:, is_used]


def faster_risk(X, y, size):
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    indicators = _conditions(X)
    optimizer = RiskScoreOptimizer(indicators(X), 2.0 * y - 1, size, lb=-MOST_POINTS, ub=MOST_POINTS)
    optimizer.optimize()
    multiplier, intercept, points = optimizer.get_models(0)
    model = RiskScoreClassifier(multiplier, intercept, points)
    return lambda rows: model.predict_prob(indicators(rows)), int(np.count_nonzero(points))


def fast_risk_score(X, y, size):
    from imodels import FastRiskScoreClassifier

    model = FastRiskScoreClassifier(size, MOST_POINTS, n_thresholds=99).fit(X, y)
    return lambda rows: model.predict_proba(rows)[:, 1], len(model.points_)


def _binned_card(X, y, n_bands, most_bins, least_share):
    """The columns of the highest information value that fit into so many bands."""
    from optbinning import BinningProcess, Scorecard

    options = {"max_n_bins": most_bins, "min_bin_size": least_share, "min_prebin_size": least_share}
    process = BinningProcess(list(X), **options).fit(X, y)
    names, size = [], 0
    for name in process.summary().sort_values("iv", ascending=False)["name"]:
        counts = process.get_binned_variable(name).binning_table.build(add_totals=False)["Count"]
        if 1 < np.count_nonzero(counts) <= n_bands - size:
            names.append(name)
            size += np.count_nonzero(counts)
    scale = {"scaling_method": "pdo_odds", "scaling_method_params": {"pdo": 20, "odds": 50, "scorecard_points": 600}}
    card = Scorecard(BinningProcess(names, **options), LogisticRegression(), **scale)
    card.fit(X[names], y, metric_missing="empirical")
    return lambda rows: card.predict_proba(rows[names])[:, 1], int(size)


def optbinning(X, y, size):
    """With the number of bins of a column, and their least share of the rows, chosen on a quarter of the rows."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, stratify=y, random_state=0)

    def held_out_auc(settings):
        return roc_auc_score(y_held, _binned_card(X_fit, y_fit, size, *settings)[0](X_held))

    best = max([(2, 0.05), (3, 0.05), (3, 0.01), (4, 0.02), (6, 0.02), (10, 0.02)], key=held_out_auc)
    return _binned_card(X, y, size, *best)


def main():
    name, size, train, test = sys.argv[1:]
    peer = {"FasterRisk": faster_risk, "FastRiskScore": fast_risk_score, "optbinning": optbinning}[name]
    X, X_test = (pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in (train, test))
    y = X.pop("label").to_numpy()
    warnings.simplefilter("ignore")
    with redirect_stdout(sys.stderr):
        if name != "optbinning":  # This loads the library and its compiled code.
            peer(X.iloc[:, :3], y, 1)
        start = time.process_time()
        predict_proba, n_parts = peer(X, y, int(size))
        seconds = time.process_time() - start
    print(json.dumps({"proba": predict_proba(X_test).tolist(), "size": n_parts, "seconds": seconds}))


if __name__ == "__main__":
    main()
