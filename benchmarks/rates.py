"""`AdaptiveRegressor` on French motor claims, beside glum's cross-validated lasso, on Wüthrich and Merz's split."""

import warnings

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressorCV, TweedieDistribution
from sklearn.metrics import mean_tweedie_deviance
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, finish, print_table, target, timed
from marginwise import AdaptiveRegressor

#: The published network's test deviance, times 100.
NETWORK = 23.82
#: For each loss, its target and its power.
TASKS = {"poisson": ("label", 1.0), "tweedie": ("amount", 1.5)}


def rating_factors(X):
    """The inputs of the published GLM: ages in bands, and the density on the log scale."""
    return pd.DataFrame(
        {
            "Area": X["Area"].map("ABCDEF".index),
            "VehPower": pd.Categorical(X["VehPower"].clip(upper=9)),
            "VehAge": pd.Categorical(np.digitize(X["VehAge"], [6, 13])),
            "DrivAge": pd.Categorical(np.digitize(X["DrivAge"], [21, 26, 31, 41, 51, 71])),
            "BonusMalus": X["BonusMalus"].clip(upper=150),
            "Density": np.log(X["Density"]),
            **{name: pd.Categorical(X[name]) for name in ("VehBrand", "VehGas", "Region")},
        }
    )


def lasso(X, totals, exposure, weights, power):
    family = TweedieDistribution(power)
    model = GeneralizedLinearRegressorCV(family=family, l1_ratio=1, cv=5, n_alphas=20, scale_predictors=True, n_jobs=1)
    return model.fit(X, totals / exposure, sample_weight=weights * exposure)


def trial(claims, loss):
    name, power = TASKS[loss]
    X, totals, exposure = claims.drop(columns=["label", "amount", "test", "weight"]), claims[name], claims["Exposure"]
    train, test, factors = claims["test"] == 0, claims["test"] == 1, rating_factors(X)
    weights = claims["weight"][train]

    def deviance(rates):
        per_year = mean_tweedie_deviance(
            totals[test] / exposure[test], rates, sample_weight=exposure[test], power=power
        )
        return 100 * per_year * exposure[test].mean()

    model = AdaptiveRegressor(loss, n_jobs=1)
    seconds, _ = timed(lambda: model.fit(X[train], totals[train], weights, exposure="Exposure", weight_kind="sampling"))
    glum_seconds, glm = timed(lasso, factors[train], totals[train], exposure[train], weights, power)
    return {
        "loss": loss,
        "size": model.formula_.size,
        "glum's size": np.count_nonzero(glm.coef_),
        "deviance": deviance(model.predict(X[test])),
        "glum's deviance": deviance(glm.predict(factors[test])),
        "seconds": seconds,
        "glum's seconds": glum_seconds,
    }


def main():
    """With ``--share`` below 1, only that share of the training rows with no claim is used, with weights."""
    options = arguments(__doc__, share=1.0)
    warnings.simplefilter("ignore")
    claims = pd.read_csv(f"{options.data}/motor_claims.csv.gz")
    chances = np.where((claims["label"] > 0) | (claims["test"] == 1), 1.0, options.share)
    claims = claims.assign(weight=1 / chances)[np.random.default_rng(0).random(len(claims)) < chances]
    with threadpool_limits(1):
        some = claims.sample(5000, random_state=0)
        AdaptiveRegressor("poisson").fit(some[["Region", "BonusMalus"]], some["label"])  # This loads the compiled code.
        counts, amounts = (trial(claims, loss) for loss in TASKS)
    print_table(
        [{name: f"{own:.5g}" if "deviance" in name else own for name, own in row.items()} for row in (counts, amounts)]
    )
    target("Poisson deviance times 100", counts["deviance"], at_most=NETWORK)
    target("its size", counts["size"], at_most=45)
    target("its time over glum's", counts["seconds"] / counts["glum's seconds"], at_most=1)
    target("Tweedie deviance over glum's", amounts["deviance"] / amounts["glum's deviance"], at_most=1)
    finish()


if __name__ == "__main__":
    main()
