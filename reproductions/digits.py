"""The thesis's Table 2.2 and Figure 2.7."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold

from benchmarks.jobs import real
from marginwise import hinge_path
from reproductions.page import errors_at_budgets

BUDGETS = 1 + np.arange(601) / 100
#: The digits that the thesis used, those that it names, and what it prints: rows, CV error, s, pixels, test error.
TASKS = [((2, 4), (3, 5), (1383, 0.038, 3.76, 12, 0.055)), ((2, 7), (3, 8), (1376, 0.006, 6.05, 31, 0.014))]
HEADER = ["digits", "training rows", "CV error", "s", "pixels", "test error"]


def held_out_errors(X, y, train, test):
    return errors_at_budgets(hinge_path(X[train], y[train]), BUDGETS, X[test], y[test])


def study(folder, digits, printed_budget):
    """Rows of the table, the path, and the budget that cross-validation picks."""
    (X, y), (X_test, y_test) = (real(folder, f"usps_{part}", list(digits)) for part in ("train", "test"))
    X, X_test, folds = X.to_numpy(), X_test.to_numpy(), StratifiedKFold(10, shuffle=True, random_state=0)
    errors = np.mean(Parallel(-1)(delayed(held_out_errors)(X, y, *fold) for fold in folds.split(X, y)), axis=0)
    path, rows = hinge_path(X, y), []
    for how, at in (("at the printed s", np.abs(BUDGETS - printed_budget).argmin()), ("by CV", errors.argmin())):
        pixels, error = (
            np.count_nonzero(path.at(budget=BUDGETS[at]).coef),
            errors_at_budgets(path, BUDGETS[[at]], X_test, y_test),
        )
        rows.append([f"{digits[0]} vs {digits[1]}, {how}", len(y), errors[at], BUDGETS[at], pixels, error[0]])
    return rows, path, BUDGETS[errors.argmin()]


def write(page, folder):
    rows, paths = [], {}
    for used, named, printed in TASKS:
        rows.append([f'printed as "{named[0]} vs {named[1]}"', *printed])
        for digits in (used, named):
            own, *paths[digits] = study(folder, digits, printed[2])
            rows += own
    page.text(
        "## USPS digits: Table 2.2 and Figure 2.7",
        "Raw pixels, with s chosen between 1 and 7 by 10-fold cross-validation.",
    )
    page.table([dict(zip(HEADER, row, strict=True)) for row in rows])
    page.text(
        "The printed row counts are those of 2 vs 4 and 2 vs 7, not of the digits that the thesis names. Its\n"
        "pixel counts are not those of the exact optimum at its s, on which this package and HiGHS agree. The\n"
        "cause is not known."
    )
    with page.figure("digits", "Coefficient paths on four pairs of digits", 2, 2) as axes:
        for ax, (digits, (path, budget)) in zip(axes, paths.items(), strict=True):
            shown = np.flatnonzero(path.budgets <= 7.2)
            ax.plot(path.budgets[shown], path.coefs[shown].toarray(), linewidth=0.6)
            ax.axvline(budget, linestyle="--", color="gray")
            ax.set(title=f"{digits[0]} vs {digits[1]}", xlabel="budget s", ylabel="coefficient")
