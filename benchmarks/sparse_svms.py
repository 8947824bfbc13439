"""The sparse SVMs at their defaults, against l1 logistic regression with as many columns on the same splits."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, finish, print_table, race, target
from benchmarks.tables import read, splits
from marginwise import SparseSVC, SparseSVCCV
from marginwise.theory import CorrelatedGaussians

#: For each case: its table, the sizes to ask for, and the estimators' options.
CASES = {
    "German credit": ("german_credit", (2, 3, 5, 10, 15), {}),
    "German credit, costs 5 to 1": ("german_credit", (5,), {"cost_matrix": [[0, 1], [5, 0]]}),
    "German credit, balanced": ("german_credit", (5,), {"class_weight": "balanced"}),
    "German credit, rejecting": ("german_credit", (5,), {"reject_cost": 0.3}),
    "telco churn": ("telco_churn", (2, 10), {}),
    "Taiwan default": ("taiwan_default", (2, 10), {}),
    "bank marketing": ("bank_marketing", (2, 10), {}),
    "thyroid": ("thyroid_sick", (5,), {}),
    "mammography": ("mammography", (3,), {}),
    "fetal health, 3 classes": ("fetal_health", (5,), {}),
    "SMS, sparse": ("sms_spam", (10,), {}),
    "leukemia, wide": ("leukemia", (5,), {}),
}
#: The logistic path has this many penalties, down to this share of the first.
N_PENALTIES, LEAST_PENALTY = 50, 0.003


def rarest_last(y):
    """Classes numbered from the most common to the rarest."""
    return pd.Index(pd.Series(y).value_counts().index).get_indexer(y)


def matrices(folder, name, repeats, most_rows):
    """Splits as scaled numbers: levels are one-hot, gaps are medians, and a text is the words that it has."""
    if name == "sms_spam":
        frame, y = read(folder, name)
        for seed in range(repeats):
            texts = frame.iloc[:, 0].fillna("")
            train, test, *labels = train_test_split(texts, rarest_last(y), test_size=0.5, random_state=seed)
            words = CountVectorizer(binary=True, min_df=3, dtype=np.float64).fit(train)
            scale = StandardScaler(with_mean=False).fit(words.transform(train))
            yield scale.transform(words.transform(train)), scale.transform(words.transform(test)), *labels
        return
    for split in splits(folder, name, repeats, most_rows):
        n = len(split.y)
        table = pd.get_dummies(pd.concat([split.X, split.X_test])).astype(float)
        X = table.fillna(table[:n].median().fillna(0)).to_numpy()
        X = StandardScaler().fit(X[:n]).transform(X)
        y = rarest_last(np.r_[split.y, split.y_test])
        yield X[:n], X[n:], y[:n], y[n:]


def mistake_costs(y, options):
    """What it costs to mistake a row of each class."""
    if "class_weight" in options:
        return y.size / (2 * np.bincount(y))
    return np.sum(options.get("cost_matrix", 1 - np.eye(y.max() + 1)), axis=1) / y.max()


def logistic_path(X, y, weights):
    """From the empty model down. The large intercept_scaling keeps liblinear from penalizing the intercept."""
    targets = np.eye(y.max() + 1)[y]
    top = np.abs(X.T @ (weights[:, None] * (targets - np.average(targets, axis=0, weights=weights)))).max()
    solver = {"solver": "liblinear", "intercept_scaling": 30} if y.max() == 1 else {"solver": "saga", "tol": 1e-3}
    return [
        LogisticRegression(l1_ratio=1, C=1 / penalty, random_state=0, **solver).fit(X, y, weights)
        for penalty in np.geomspace(top, LEAST_PENALTY * top, N_PENALTIES)
    ]


def auc(model, X, y):
    """With more classes, the mean over all pairs of that of the difference of their scores."""
    scores = model.decision_function(X)
    if scores.ndim == 1:
        return roc_auc_score(y, scores)
    pairs = [(a, b, np.isin(y, (a, b))) for a, b in zip(*np.triu_indices(y.max() + 1, 1), strict=True)]
    return np.mean([roc_auc_score(y[rows] == b, scores[rows, b] - scores[rows, a]) for a, b, rows in pairs])


def row_costs(model, X, y, costs, reject_cost):
    paid = costs[y] * (model.predict(X) != y)
    if reject_cost is None:
        return paid
    if hasattr(model, "decide"):
        return np.where(model.decide(X).rejected, reject_cost, paid)
    return np.where(1 - model.predict_proba(X).max(axis=1) > reject_cost, reject_cost, paid)


def compare(X, X_test, y, y_test, sizes, options):
    """A row for each estimator. Its rival is the last logistic fit with no more columns than it has."""
    costs = mistake_costs(y, options)
    path = logistic_path(X, y, costs[y])
    path_sizes = np.array([np.count_nonzero(model.coef_.any(axis=0)) for model in path])
    models = {f"SparseSVC, k = {k}": SparseSVC(max_features=k, **options) for k in sizes}
    models[f"SparseSVCCV, k = {sizes[-1]}"] = SparseSVCCV(max_features=sizes[-1], n_jobs=1, **options)
    models["SparseSVCCV"] = SparseSVCCV(n_jobs=1, **options)
    for name, model in models.items():
        size = len(model.fit(X, y).selected_features_)
        rival = path[np.flatnonzero(path_sizes <= (model.max_features or max(size, 1)))[-1]]
        ours, theirs = (row_costs(one, X_test, y_test, costs, options.get("reject_cost")) for one in (model, rival))
        yield {
            "estimator": name,
            "rarest class": np.mean(y == y.max()),
            "columns": size,
            "AUC": auc(model, X_test, y_test),
            "logistic AUC": auc(rival, X_test, y_test),
            "error or cost": ours.mean(),
            "logistic's": theirs.mean(),
            "standard error": theirs.std() / np.sqrt(theirs.size),
            "missing": (model.max_features or size) - size if isinstance(model, SparseSVC) else 0,
        }


def balanced_slowdown():
    """The default's time against the plain hinge's, on equal classes."""
    X, y = CorrelatedGaussians(50).sample(20_000, 0)
    times = race({loss: partial(SparseSVCCV(n_jobs=1, loss=loss).fit, X, y) for loss in ("auto", "hinge")}, 5)
    return times["auto"][0] / times["hinge"][0]


def main():
    args = arguments(__doc__, repeats=3, most_rows=3000)
    warnings.simplefilter("ignore")
    rows = [
        {"case": case, **row}
        for case, (name, sizes, options) in CASES.items()
        for split in matrices(args.data, name, args.repeats, args.most_rows)
        for row in compare(*split, sizes, options)
    ]
    means = pd.DataFrame(rows).groupby(["case", "estimator"], sort=False).mean().reset_index()
    print_table(means.drop(columns="missing"))
    excess = (means["error or cost"] - means["logistic's"]) / means["standard error"]
    target("largest loss of AUC", (means["logistic AUC"] - means["AUC"]).max(), at_most=0.02)
    target("largest excess error or cost, in standard errors", excess.max(), at_most=1)
    target("columns that SparseSVC falls short of k", means["missing"].max(), at_most=0)
    target("time on equal classes, against loss='hinge'", balanced_slowdown(), at_most=1.2)
    finish()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
