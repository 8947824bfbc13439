"""`AdaptiveSurvival` with default settings beside scikit-survival's forest and a tuned ridge Cox model."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import datasets
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, finish, print_table, target, timed
from marginwise import AdaptiveSurvival

#: For each published split, the least concordance.
GOALS = {"gbsg": 0.68, "support": 0.615, "metabric": 0.64}
COHORT_ROWS = (300, 600, 900)
MOST_TEST_ROWS = 2000


def read(folder, name):
    """The inputs, the target, and which rows are the published test rows."""
    names = ["rotterdam", "gbsg"] if name == "gbsg" else [name]
    frames = [pd.read_csv(f"{folder}/{own}.csv.gz") for own in names]
    if name == "gbsg":
        frames = [frame.assign(test=at) for at, frame in enumerate(frames)]
    X = pd.concat(frames, ignore_index=True)
    return X, Surv.from_arrays(X.pop("label"), X.pop("duration")), X.pop("test").to_numpy() == 1


def as_numbers(X):
    numbers = pd.get_dummies(X, drop_first=True).astype(float)
    return numbers.fillna(numbers.median())


def ridge_cox(X, y):
    model = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())
    return GridSearchCV(model, {"coxphsurvivalanalysis__alpha": [1.0, 10.0, 100.0, 1000.0]}, cv=5).fit(X, y)


def published_split(folder, name):
    X, y, is_test = read(folder, name)
    numbers = as_numbers(X)
    seconds, model = timed(AdaptiveSurvival(n_jobs=1).fit, X[~is_test], y[~is_test])
    forest = RandomSurvivalForest(min_samples_leaf=15, low_memory=True, n_jobs=1, random_state=0)
    forest_seconds, _ = timed(forest.fit, numbers[~is_test], y[~is_test])
    return {
        "data": name,
        "size": model.formula_.size,
        "marginwise": model.score(X[is_test], y[is_test]),
        "forest": forest.score(numbers[is_test], y[is_test]),
        "ridge Cox": ridge_cox(numbers[~is_test], y[~is_test]).score(numbers[is_test], y[is_test]),
        "seconds": seconds,
        "seconds: forest": forest_seconds,
    }


def cohorts(folder, repeats):
    """Yield a name, the inputs, the target, and the training and the test rows of each small cohort."""
    large = {name: read(folder, name)[:2] for name in ("support", "metabric")}
    X, y, is_gbsg = read(folder, "gbsg")
    large["rotterdam"] = X[~is_gbsg], y[~is_gbsg]
    X, y = datasets.load_flchain()
    large["flchain"] = X.drop(columns="chapter"), y  # That is the cause of death.
    small = {"gbsg2": datasets.load_gbsg2(), "whas500": datasets.load_whas500(), "aids": datasets.load_aids()}
    for name, (X, y) in (large | small).items():
        for n_rows in COHORT_ROWS if name in large else [int(0.7 * len(y))]:
            for seed in range(repeats * (1 if name in large else len(COHORT_ROWS))):
                rows = np.arange(len(y))
                train, test = train_test_split(rows, train_size=n_rows, stratify=y[y.dtype.names[0]], random_state=seed)
                yield name, X, y, train, test[:MOST_TEST_ROWS]


def small_cohort(name, X, y, train, test):
    model, numbers = AdaptiveSurvival(n_jobs=1).fit(X.iloc[train], y[train]), as_numbers(X)
    return {
        "data": name,
        "size": model.formula_.size,
        "marginwise": model.score(X.iloc[test], y[test]),
        "ridge Cox": ridge_cox(numbers.iloc[train], y[train]).score(numbers.iloc[test], y[test]),
    }


def main():
    options = arguments(__doc__, repeats=3)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        AdaptiveSurvival().fit(*read(options.data, "metabric")[:2])  # This loads the compiled code.
        published = [published_split(options.data, name) for name in GOALS]
        small = pd.DataFrame([small_cohort(*cohort) for cohort in cohorts(options.data, options.repeats)])
    means = small.groupby("data").mean()
    print_table(published)
    print_table(means.reset_index())
    for row in published:
        target(f"concordance on {row['data']}", row["marginwise"], at_least=GOALS[row["data"]])
        target(f"size on {row['data']}", row["size"], at_most=20)
        target(f"the forest's time over ours on {row['data']}", row["seconds: forest"] / row["seconds"], at_least=5)
    lead = (means["marginwise"] - means["ridge Cox"]).mean()
    target("mean lead in concordance over ridge Cox on small cohorts", lead, at_least=0)
    finish()


if __name__ == "__main__":
    main()
