"""`AdaptiveClassifier` on ordered classes, beside statsmodels' proportional odds and a score for each class."""

import warnings

import numpy as np
import pandas as pd
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, finish, print_table, target
from benchmarks.tables import read, split_with_copies_together
from marginwise import AdaptiveClassifier

LEVELS = {"poverty_views": ["Too Little", "About Right", "Too Much"], "wine_quality": ["low", "medium", "high"]}


def proportional_odds_loss(X, y, X_test, y_test):
    numbers = pd.get_dummies(pd.concat([X, X_test]), drop_first=True).astype(float)
    train, test = np.split(((numbers - numbers.mean()) / numbers.std()).to_numpy(), [len(X)])
    fit = OrderedModel(y.codes, train, distr="logit").fit(method="bfgs", maxiter=500, disp=False)
    return -np.log(fit.predict(test)[np.arange(len(test)), y_test.codes]).mean()


def trial(X, y, seed):
    X, X_test, y, y_test = split_with_copies_together(X, y, seed, len(y))
    models = {
        "default": AdaptiveClassifier(n_jobs=1).fit(X, y),
        "ordinal": AdaptiveClassifier(multiclass="ordinal", n_jobs=1).fit(X, y),
        "nominal": AdaptiveClassifier(n_jobs=1).fit(X, y.as_unordered()),
    }
    row = {"took one score": float(models["default"].multiclass_ == "ordinal")}
    for name, model in models.items():
        row[name] = model.evaluate(X_test, y_test).log_loss.value
        row[f"coefficients: {name}"] = np.count_nonzero(model.formula_.coefficients)
    return row | {"proportional odds": proportional_odds_loss(X, y, X_test, y_test)}


def main():
    options = arguments(__doc__, repeats=5)
    warnings.simplefilter("ignore")
    runs = []
    with threadpool_limits(1):
        for name, levels in LEVELS.items():
            X, y = read(options.data, name)
            y = pd.Categorical(y, levels, ordered=True)
            runs += [{"data": name, **trial(X, y, seed)} for seed in range(options.repeats)]
    means = pd.DataFrame(runs).groupby("data").mean()
    print_table(means.reset_index())
    for name, row in means.iterrows():
        best = min(row["nominal"], row["proportional odds"])
        target(f"log loss over the better of the two on {name}", row["default"] / best, at_most=1.01)
        fewer = row["coefficients: nominal"] - row["coefficients: default"]
        target(f"coefficients fewer than the nominal model's on {name}", fewer, at_least=1)
    finish()


if __name__ == "__main__":
    main()
