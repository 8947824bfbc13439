"""The thesis's Table 2.1 and Figures 2.3 to 2.5."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from marginwise import elastic_net_path, hinge_path
from marginwise.dictionaries import Polynomial
from marginwise.theory import Ring
from reproductions.page import errors_at_budgets

#: Noise inputs: the printed errors of the l2 and the l1 penalty, and the l1 model's number of terms.
PRINTED = {
    0: ("7.3 (0.9)", "7.2 (0.9)", 2.7),
    2: ("7.4 (1.0)", "7.4 (1.0)", 4.7),
    4: ("7.9 (1.4)", "7.3 (0.9)", 4.5),
    6: ("10.9 (1.1)", "7.5 (0.8)", 3.6),
    8: ("13.3 (5.6)", "7.3 (1.0)", 3.2),
    10: ("12.4 (1.7)", "7.9 (2.2)", 3.5),
}
#: ... and the number of terms that is printed for l2.
PRINTED_L2_TERMS = {0: 2.7, 2: 4.7, 4: 7.8, 6: 28.7, 8: 38.2, 10: 41.4}
L1_RATIOS, ALPHAS = (0.9, 0.5, 0.1), np.geomspace(10, 0.003, 30)
BUDGETS, COSTS = np.geomspace(0.1, 10, 60), np.geomspace(1e-3, 3, 12)


def draw(n_noise, seed):
    rng = np.random.default_rng([n_noise, seed])
    (X, y), (X_test, y_test) = Ring(n_noise).balanced_sample(50, rng), Ring(n_noise).balanced_sample(500, rng)
    dictionary = Polynomial(kernel_scaling=True).fit(X)
    return dictionary.transform(X), y, dictionary.transform(X_test), y_test


def trial(n_noise, seed):
    X, y, X_test, y_test = draw(n_noise, seed)
    folds, path = list(StratifiedKFold(5).split(X, y)), hinge_path(X, y)
    at_joints = errors_at_budgets(path, path.budgets, X_test, y_test)
    held_out = np.mean([errors_at_budgets(hinge_path(X[a], y[a]), BUDGETS, X[b], y[b]) for a, b in folds], axis=0)
    machines = [SVC(kernel="linear", C=C) for C in COSTS]
    l2 = [1 - machine.fit(X, y).score(X_test, y_test) for machine in machines]
    l2_choice = np.argmax([cross_val_score(machine, X, y, cv=folds).mean() for machine in machines])
    l1_honest = errors_at_budgets(path, BUDGETS[[held_out.argmin()]], X_test, y_test)[0]
    return min(l2), at_joints.min(), l2[l2_choice], l1_honest, path.coefs[[at_joints.argmin()]].nnz, X.shape[1]


def elastic_net_trial(n_noise, seed):
    """For each share of l1 penalty, the least test error along alpha, and the terms there."""
    X, y, X_test, y_test = draw(n_noise, seed)
    results = []
    for l1_ratio in L1_RATIOS:
        path = elastic_net_path(X, y, ALPHAS, l1_ratio=l1_ratio)
        errors = np.mean((X_test @ path.coefs.T + path.intercepts > 0) != (y_test[:, None] > 0), axis=0)
        results.append([100 * errors.min(), path.coefs[[errors.argmin()]].nnz])
    return results


def elastic_net_table():
    for n_noise, printed in PRINTED.items():
        means = np.mean(Parallel(-1)(delayed(elastic_net_trial)(n_noise, seed) for seed in range(50)), axis=0)
        row = {"noise inputs": n_noise, "l2 printed": f"{printed[0].split()[0]}; {PRINTED_L2_TERMS[n_noise]}"}
        for l1_ratio, (error, terms) in zip(L1_RATIOS, means, strict=True):
            row[f"l1_ratio {l1_ratio}"] = f"{error:.1f}; {terms:.1f}"
        yield row


def write(page):
    rows = []
    for n_noise, printed in PRINTED.items():
        results = np.array(Parallel(-1)(delayed(trial)(n_noise, seed) for seed in range(50)))
        errors = [f"{100 * column.mean():.1f} ({100 * column.std(ddof=1):.1f})" for column in results.T[:4]]
        rows.append(
            {"noise inputs": n_noise, "q": int(results[0, 5]), "l2 printed": printed[0], "l2": errors[0]}
            | {"l1 printed": printed[1], "l1": errors[1], "terms printed": printed[2], "terms": results[:, 4].mean()}
            | {"l2 by CV": errors[2], "l1 by CV": errors[3]}
        )
    page.text(
        "## The ring: Table 2.1",
        "Test error in per cent over 50 runs of 100 training and 1000 test rows, with the standard deviation. The\n"
        "thesis picks the penalty that is best on the test rows, and so do the first columns. The last two choose it\n"
        f"by 5-fold cross-validation. The Bayes error is {100 * Ring().bayes_risk():.2f}%.",
    )
    page.table(rows)
    page.text(
        "The l1 penalty stands up to noise and the l2 penalty does not, as the thesis says. Choosing on the test rows\n"
        "flatters both. The printed q of 54 and 88 should be 44 and 90.",
        "Our l2 errors grow much faster than the printed ones. The thesis counts selected terms for l2 too, although\n"
        "an l2 solution has no zeros, so its fit may have been an elastic net. Here is the hinge with that one, on\n"
        "the same samples and at the alpha that is best on the test rows: the error in per cent, and then the terms.",
    )
    page.table(elastic_net_table())
    page.text(
        "With up to four noise inputs the elastic net is near the printed errors, where the plain ridge is far off.\n"
        "With more, the printed errors and terms lie between those of `l1_ratio=0.1` and of the ridge. So an elastic\n"
        "net with little l1 penalty could explain that column, but none of these three reproduces it.",
        "## The ring: Figures 2.3 to 2.5",
    )
    X, y, X_test, y_test = draw(0, 0)
    path = hinge_path(X, y)
    errors = errors_at_budgets(path, path.budgets, X_test, y_test)
    best = path.at(budget=path.budgets[errors.argmin()])
    with page.figure("ring", "The sample, the coefficient paths and the test error", columns=3) as (
        sample,
        paths,
        curve,
    ):
        sample.scatter(*(X[:, :2] / np.sqrt(2)).T, c=np.where(y, "white", "black"), edgecolors="black", s=18)
        sample.set(xlabel="x1", ylabel="x2", aspect="equal")
        paths.plot(path.budgets, path.coefs.toarray(), label=["x1", "x2", "x1^2", "x1 x2", "x2^2"])
        paths.legend(fontsize=8)
        curve.plot(path.budgets, errors, color="black")
        for ax, label in ((paths, "coefficient"), (curve, "test error")):
            ax.axvline(best.budget, linestyle="--", color="gray")
            ax.set(xlabel="budget s", ylabel=label)
    page.table(
        [
            {"": "printed", "s": 0.49, "intercept": -1.04, "x1^2": 0.27, "x2^2": 0.23, "test error": 0.07},
            {"": "our sample", "s": best.budget, "intercept": best.intercept}
            | {"x1^2": best.coef[2], "x2^2": best.coef[4], "test error": errors.min()},
        ]
    )
    page.text("The test error is nearly flat beyond s = 0.6, so where its minimum falls depends on the sample.")
