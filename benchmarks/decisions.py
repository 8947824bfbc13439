"""Costs and rejection against the Bayes risk and logistic regression, and the certificate against MAPIE."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import arguments, finish, print_table, target
from benchmarks.peers import logistic
from benchmarks.tables import splits
from marginwise import AdaptiveClassifier, RejectOptionClassifier
from marginwise.theory import GaussianClasses

TWO, THREE = GaussianClasses([[0, 0, 0], [1.6, 1, 0]], [0.65, 0.35]), GaussianClasses(1.7 * np.eye(3, 4))
GENERATED = {"2 classes": (TWO, [[0, 1], [3, 0]]), "3 classes": (THREE, [[0, 1, 2], [1.5, 0, 1], [3, 1, 0]])}
CREDIT = [[0, 5], [1, 0]]  # the classes are bad and good
REAL = [("spambase", None, 0.15), ("german_credit", CREDIT, None), ("german_credit", CREDIT, 0.4)]
REAL += [("vehicle", None, 0.15), ("satellite", None, 0.15)]


def excess(problem, **costs):
    return problem.excess_risk(AdaptiveClassifier(n_jobs=1, **costs).fit(*problem.sample(5000, 0)), **costs)


def generated():
    reviews = (0.05, 0.15, 0.3, 0.6)
    rows = []
    for name, (problem, matrix) in GENERATED.items():
        risks = Parallel(-1)(delayed(excess)(problem, cost_matrix=matrix, reject_cost=cost) for cost in reviews)
        rows.append(
            {"excess risk": name, **{f"review at {cost}": risk for cost, risk in zip(reviews, risks, strict=True)}}
        )
    print_table(rows)
    target("largest excess risk", pd.DataFrame(rows).iloc[:, 1:].max(axis=None), at_most=0.015)


def row_costs(split, matrix, review):
    """On the test rows: ours, and those of logistic regression with the Bayes rule."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = split
    model = AdaptiveClassifier(cost_matrix=matrix, reject_cost=review, n_jobs=1).fit(X, y)
    m = model.classes_.size
    table = np.c_[1 - np.eye(m) if matrix is None else matrix, np.full(m, review or 1e9)]
    truth, decision = np.searchsorted(model.classes_, y_test), model.decide(X_test)
    ours = np.where(decision.rejected, m, np.searchsorted(model.classes_, decision.label))
    theirs = (logistic(X, y)[0](X_test) @ table).argmin(axis=1)
    return table[truth, ours], table[truth, theirs]


def real(folder, repeats):
    rows = []
    for name, matrix, review in REAL:
        parts = splits(folder, name, repeats if name in ("spambase", "satellite") else 3 * repeats)
        costs = np.array(Parallel(-1)(delayed(row_costs)(split, matrix, review) for split in parts))
        ours, theirs = costs.mean(axis=(0, 2))
        error = costs[:, 1].std() / np.sqrt(costs.shape[2])
        rows.append({"data": name, "review": review, "marginwise": ours, "logistic": theirs, "standard error": error})
    print_table(rows)
    table = pd.DataFrame(rows)
    target("mean cost, against logistic's", table["marginwise"].mean(), at_most=table["logistic"].mean())
    target(
        "most standard errors above it",
        ((table["marginwise"] - table["logistic"]) / table["standard error"]).max(),
        at_most=1,
    )


def certify_once(problem, model, seed, X_new, wrong):
    """(error, coverage) in the population, for our certificate and for MAPIE's."""
    from mapie.risk_control import BinaryClassificationController

    warnings.simplefilter("ignore")
    X, y = problem.sample(2000, seed)
    ours = ~RejectOptionClassifier(FrozenEstimator(model), max_error=0.05).fit(X, y).decide(X_new).rejected

    def sureness(X):
        best = model.predict_proba(X).max(axis=1)
        return np.c_[1 - best, best]

    # Being right is MAPIE's positive class, so its precision is the accuracy among accepted rows.
    grid = np.quantile(sureness(X_new)[:, 1], np.arange(20) / 20)
    peer = BinaryClassificationController(sureness, "precision", 0.95, 0.95, list_predict_params=grid)
    threshold = peer.calibrate(X, (model.predict(X) == y).astype(int)).best_predict_param
    theirs = sureness(X_new)[:, 1] >= (np.inf if threshold is None else threshold)
    return [(wrong[accepted].mean() if accepted.any() else 0.0, accepted.mean()) for accepted in (ours, theirs)]


def certificates(runs):
    rows = []
    for name, (problem, _) in GENERATED.items():
        model, X_new = LogisticRegression().fit(*problem.sample(1000, 10**6)), problem.sample(50_000, 10**6 + 1)[0]
        wrong = 1 - problem.probabilities(X_new)[np.arange(len(X_new)), model.predict(X_new)]
        best = np.mean(np.sort(wrong).cumsum() / np.arange(1, wrong.size + 1) <= 0.05)
        results = np.array(Parallel(-1)(delayed(certify_once)(problem, model, s, X_new, wrong) for s in range(runs)))
        false, coverage = (results[:, :, 0] > 0.05).mean(axis=0), results[:, :, 1].mean(axis=0)
        rows.append({"problem": name, "false": false[0], "coverage": coverage[0], "MAPIE false": false[1]})
        rows[-1] |= {"MAPIE coverage": coverage[1], "best possible": best}
    print_table(rows)
    target("share of false certificates", max(row["false"] for row in rows), at_most=0.05)
    target("share of the best coverage", min(row["coverage"] / row["best possible"] for row in rows), at_least=0.75)


def main():
    options = arguments(__doc__, repeats=3, runs=300)
    certificates(options.runs)
    generated()
    real(options.data, options.repeats)
    finish()


if __name__ == "__main__":
    main()
