"""`AdaptiveClassifier` with default settings beside l1 logistic regression and two kinds of boosting."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import arguments, finish, print_table, target, timed, within
from benchmarks.jobs import generated, read
from marginwise import AdaptiveClassifier

BINARY = ["spambase", "banana", "german_credit", "adult", "leukemia"]
SETS = [*BINARY, "srbct", "vehicle", "satellite", "usps"]
OURS, LOGISTIC, BOOSTING, EBM = "marginwise", "l1 logistic", "boosting", "EBM"


def splits(folder, name, repeats):
    """Yield (X, X_test, y, y_test): the original split if there is one, and else random ones of 2 to 1."""
    if name in ("srbct", "usps"):
        (X, y), (X_test, y_test) = read(folder, f"{name}_train"), read(folder, f"{name}_test")
        yield X, X_test, y, y_test
        return
    X, y = read(folder, name)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    if cut := {"adult": 32561, "leukemia": 38}.get(name):
        yield X[:cut], X[cut:], y[:cut], y[cut:]
        return
    for seed in range(repeats):
        yield train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)


def logistic(y, l1=True):
    """With one-hot levels, scaled columns, and the penalty cross-validated on log loss."""
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_include="category")
    solver = "lbfgs" if not l1 else "liblinear" if np.unique(y).size == 2 else "saga"
    model = LogisticRegressionCV(
        Cs=np.geomspace(1e-2, 1e2, 9),
        l1_ratios=(float(l1),),
        solver=solver,
        tol=1e-3 if l1 else 1e-4,
        max_iter=1000,
        intercept_scaling=10,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
        n_jobs=-1,
        random_state=0,
    )
    return make_pipeline(make_column_transformer(levels, remainder="passthrough"), StandardScaler(), model)


def contender(name, y):
    """The model, and how to count its terms."""
    if name == OURS:
        return AdaptiveClassifier(), lambda model: len(model.terms_)
    if name == LOGISTIC:
        return logistic(y), lambda model: np.count_nonzero(model[-1].coef_.any(axis=0))
    if name == BOOSTING:
        # The default of 20 rows in a leaf would leave the smallest sets with no tree at all.
        model = HistGradientBoostingClassifier(min_samples_leaf=min(20, len(y) // 10), random_state=0)
        return model, lambda model: np.nan
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=-1), lambda model: len(model.term_names_)


def trial(name, X, X_test, y, y_test):
    model, count_terms = contender(name, y)
    if name == OURS:
        AdaptiveClassifier("linear").fit(*generated(2000, 40))  # loads the compiled code
    seconds, _ = timed(model.fit, X, y)
    loss = log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
    error = np.mean(model.predict(X_test) != y_test)
    return {"error": error, "log loss": loss, "terms": count_terms(model), "seconds": seconds, "rows": len(y_test)}


def compare(folder, name, repeats, limit):
    """A peer stops on this set when its fits have taken ``limit`` seconds in all."""
    rows = []
    for model in (OURS, LOGISTIC, BOOSTING, EBM):
        left = np.inf if model == OURS else limit
        for split in splits(folder, name, repeats):
            result = within(min(left, 3600), trial, model, *split)
            if result is None:
                break
            rows.append({"data": name, "model": model, **result})
            left -= result["seconds"]
            if left < result["seconds"]:
                break
    return rows


def shuffled_label_errors(folder):
    X, y = read(folder, "leukemia")
    with warnings.catch_warnings(action="ignore"):
        errors = [AdaptiveClassifier().fit(X, np.random.default_rng(s).permutation(y)).error_.value for s in range(20)]
    return np.array(errors), 1 - pd.Series(y).value_counts(normalize=True).max()


def main():
    options = arguments(__doc__, repeats=5, limit=180.0)
    trials = pd.DataFrame([row for name in SETS for row in compare(options.data, name, options.repeats, options.limit)])
    means = trials.groupby(["data", "model"], sort=False).mean().assign(splits=trials.groupby(["data", "model"]).size())
    print_table(means.assign(error=100 * means["error"]).drop(columns="rows").reset_index())

    error, loss, seconds = (means[column].unstack() for column in ("error", "log loss", "seconds"))
    for name, most in {"spambase": 0.055, "banana": 0.11, "adult": 0.138, "srbct": 1 / 20}.items():
        target(f"error on {name}", error.loc[name, OURS], at_most=most)
    for name in error[LOGISTIC].dropna().index:
        peer, rows = error.loc[name, LOGISTIC], means.loc[(name, LOGISTIC), "rows"]
        bound = peer + np.sqrt(peer * (1 - peer) / rows)
        target(f"error on {name}, against logistic's plus a standard error", error.loc[name, OURS], at_most=bound)
    binary = error.loc[BINARY].mean()
    target("mean binary error, against boosting's", binary[OURS], at_most=binary[BOOSTING] + 0.005)
    binary = loss.loc[BINARY].mean()
    target("mean binary log loss, against logistic's", binary[OURS], at_most=binary[LOGISTIC])
    for name in ("spambase", "german_credit"):
        peer = seconds[EBM].fillna(options.limit)[name]
        target(f"share of the EBM's time on {name}", seconds.loc[name, OURS] / peer, at_most=0.2)
    target("seconds on adult", seconds.loc["adult", OURS], at_most=90)
    errors, majority = shuffled_label_errors(options.data)
    least = majority - errors.std(ddof=1) / np.sqrt(errors.size)
    target("reported error on leukemia with shuffled labels", errors.mean(), at_least=least)
    finish()


if __name__ == "__main__":
    main()
