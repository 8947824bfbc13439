"""How often the interval of a kept treatment holds its true effect, and how long a revision takes beside the fit.

python -m benchmarks.revisions DATA [--only coverage|time] [--laws logistic,poisson,cox] [--runs 300] [--rows 600]
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from joblib import Parallel, delayed
from scipy.special import expit

import marginwise
from benchmarks.harness import arguments, finish, print_table, race, target

N_NOISE = 200
LOG_RATIO = 0.5
#: For each column that is not noise: its coefficient in the treatment's log-odds, and in the target's score.
#: The weak confounders are the hard case: a search for a short formula leaves them out.
COLUMNS = {
    "strong_confounder": (0.6, 0.6),
    "weak_confounder_1": (0.9, 0.15),
    "weak_confounder_2": (0.7, 0.12),
    "weak_confounder_3": (0.4, 0.1),
    "risk_factor_1": (0.0, 0.5),
    "risk_factor_2": (0.0, -0.3),
}


def draw(law, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, len(COLUMNS) + N_NOISE)))
    X.columns = [*COLUMNS, *(f"noise_{at}" for at in range(N_NOISE))]
    of_treatment, score = np.array(list(COLUMNS.values())).T @ X[list(COLUMNS)].to_numpy().T
    treated = (rng.random(n_rows) < expit(of_treatment)).astype(int)
    X, score = X.assign(treated=treated), score + LOG_RATIO * treated
    if law == "logistic":
        return X, (rng.random(n_rows) < expit(score - 0.8)).astype(int)
    if law == "poisson":
        return X, rng.poisson(np.exp(score - 1.5))
    time, censoring = rng.weibull(1.5, n_rows) * np.exp(-score / 1.5), rng.exponential(1.2, n_rows)
    return X, pd.DataFrame({"event": time <= censoring, "time": np.minimum(time, censoring)})


def estimator(law, **options):
    if law == "logistic":
        return marginwise.AdaptiveClassifier(**options)
    return (
        marginwise.AdaptiveRegressor("poisson", **options)
        if law == "poisson"
        else marginwise.AdaptiveSurvival(**options)
    )


def classical_interval(law, X, y):
    """Of the log ratio of the treatment, which is the last column."""
    if law == "cox":
        return sm.PHReg(y["time"].to_numpy(), X.to_numpy(float), y["event"].to_numpy()).fit().conf_int()[-1]
    family = sm.families.Binomial() if law == "logistic" else sm.families.Poisson()
    return sm.GLM(y, sm.add_constant(X.to_numpy(float)), family).fit().conf_int()[-1]


def trial(law, n_rows, seed):
    """Our interval, that of the true model, and that of a plain fit on the columns that the formula reads."""
    warnings.simplefilter("ignore")
    X, y = draw(law, n_rows, seed)
    model = estimator(law, keep=["treated"], n_jobs=1).fit(X, y)
    ours = model.contrast("treated", 1, 0)
    chosen = [name for name in model.selected_features_ if name != "treated"]
    others = (classical_interval(law, X[[*names, "treated"]], y) for names in (COLUMNS, chosen))
    return [np.log([ours.low, ours.high]), *others]


def coverage(laws, n_runs, n_rows, n_jobs):
    for law in laws:
        ends = np.array(Parallel(n_jobs)(delayed(trial)(law, n_rows, seed) for seed in range(n_runs)))
        covered = ((ends[..., 0] <= LOG_RATIO) & (ends[..., 1] >= LOG_RATIO)).mean(axis=0)
        widths, biases = np.diff(ends)[..., 0].mean(axis=0), ends.mean(axis=(0, 2)) - LOG_RATIO
        names = ["contrast", "true model", "plain fit on the chosen columns"]
        print_table({law: names, "coverage": covered, "width": widths / widths[1], "bias": biases})
        target(f"{law}, {n_runs} runs of {n_rows} rows: coverage", covered[0], at_least=0.92)
        target(f"{law}: width over the true model's", widths[0] / widths[1], at_most=1.3)


def timed_tables(folder):
    """(name, estimator, X, y, further arguments), with 5,000 rows or more."""

    def read(name):
        X = pd.read_csv(Path(folder) / f"{name}.csv.gz").drop(columns=["test", "amount"], errors="ignore")
        return X, X.pop("label")

    yield "home_equity", marginwise.ScorecardClassifier(), *read("home_equity"), {}
    yield "telco_churn", marginwise.AdaptiveClassifier(), *read("telco_churn"), {}
    yield "wine_quality", marginwise.AdaptiveClassifier(), *read("wine_quality"), {}
    X, event = read("support")
    yield "support", marginwise.AdaptiveSurvival(), X, pd.concat([event, X.pop("duration")], axis=1), {}
    yield "california_housing", marginwise.AdaptiveRegressor(), *read("california_housing"), {}
    yield "adult", marginwise.AdaptiveClassifier(), *read("adult"), {}
    yield "motor_claims", marginwise.AdaptiveRegressor("poisson"), *read("motor_claims"), {"exposure": "Exposure"}


def times(folder):
    """The revision drops the weakest column, and then also refits the rest."""
    lines = []
    for name, model, X, y, extras in timed_tables(folder):
        weakest = model.fit(X, y, **extras).formula_.importances.index[-1]
        contenders = {
            "fit": partial(model.fit, X, y, **extras),
            "drop": partial(model.revise, X, y, drop=[weakest], **extras),
            "refit": partial(model.revise, X, y, drop=[weakest], refit=True, **extras),
        }
        fit, drop, refit = (seconds for seconds, _ in race(contenders, 5).values())
        lines.append({"table": name, "rows": len(X), "fit (s)": fit, "drop": drop / fit, "refit": refit / fit})
    print_table(lines)
    for name in "drop", "refit":
        target(f"{name}: its time over the fit's, at worst", max(line[name] for line in lines), at_most=0.1)


def main():
    options = arguments(__doc__, only="", laws="logistic,poisson,cox", runs=300, rows=600, jobs=-1)
    if options.only != "time":
        coverage(options.laws.split(","), options.runs, options.rows, options.jobs)
    if options.only != "coverage":
        warnings.simplefilter("ignore")
        times(options.data)
    finish()


if __name__ == "__main__":
    main()
