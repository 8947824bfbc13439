"""Arlot and Bartlett's Theorems 2 and 3, section 6.3 and Proposition 2."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import KFold

from marginwise.selection import FiniteClass, PenalizedSearch, local_rademacher_complexity
from marginwise.theory import LocalMargins, TwoPoints

CONSTANTS = [lambda X: 0, lambda X: 1]
RULES = {
    "least risk": {"penalty": "vfold", "cv": 2},  # Every penalty of a single function is 0.
    "hold-out": {"penalty": "holdout", "cv": KFold(2)},
    "local Rademacher": {"penalty": "local_rademacher", "n_resamples": 1, "scale": "theorem"},
}
RUNS = 300


def theorem_2(page):
    rows = []
    for n in (10, 100, 1000, 10_000, 100_000):
        problem, t = TwoPoints(n), np.log(n)
        moments = [problem.excess_moments(constant) for constant in CONSTANTS]
        oracle = min(mean + np.sqrt(2 * t * variance / n) + t * variance / (n * mean) for mean, variance in moments)
        ones = np.random.default_rng(n).binomial(n, problem.masses @ problem.eta, 200_000)
        rows.append(
            {"n": n, "wrong choice, exact": problem.wrong_choice_probability(), "simulated": np.mean(ones < n / 2)}
            | {"loss factor": moments[0][0] / oracle, "sqrt(n) / ln n": np.sqrt(n) / t}
        )
    page.text(
        "## Theorem 2",
        "Two constant classifiers that are not nested. The paper claims that the worse one is chosen with a\n"
        "probability that stays above 0, and that it then loses a factor of order sqrt(n) / ln n against the\n"
        "margin-adaptive bound of (21), here with t = ln n. The probability tends to 0.0786.",
    )
    page.table(rows)


def wrong_share(n, mirrored, rule):
    warnings.filterwarnings("ignore", "The models are not nested")  # That is the point here.
    problem, wrong = TwoPoints(n, mirrored), 0
    for seed in range(RUNS):
        X, y = problem.sample(n, [n, mirrored, seed])
        if rule in RULES:
            grid = {"functions": [CONSTANTS[:1], CONSTANTS[1:]]}
            choice = PenalizedSearch(FiniteClass(), grid, **RULES[rule]).fit(X, y).best_index_
        else:
            choice = int(y.mean() + 1 / np.sqrt(n) > 0.5)
        wrong += choice == int(mirrored)
    return wrong / RUNS


def theorem_3(page):
    rules, laws = (
        [*RULES, "a bonus of 2 / sqrt(n) for 1"],
        [(n, mirrored) for n in (101, 1001) for mirrored in (False, True)],
    )
    shares = iter(Parallel(-1)(delayed(wrong_share)(*law, rule) for rule in rules for law in laws))
    page.text(
        "## Theorem 3",
        f"The share of {RUNS} runs with the wrong choice, under the law P1 and its mirror image P2. The paper claims\n"
        "that no rule makes both small: one that favours a model pays under the other law.",
    )
    page.table(
        [{"rule": rule, **{f"n = {n}, P{1 + mirrored}": next(shares) for n, mirrored in laws}} for rule in rules]
    )


def nesting(page):
    rows = []
    for n in (100, 1000, 10_000):
        problem, rng, wrong = TwoPoints(n), np.random.default_rng(n), np.zeros(3)
        for _ in range(1000):
            y = problem.sample(n, rng)[1]
            losses, settings = np.array([y, 1 - y]), {"t": 1, "signs": rng.choice([-1, 1], n), "K": 1, "c": 1, "q": 2}
            for at, models in enumerate([([0], [1]), ([0], [0, 1]), ([1], [0, 1])]):
                penalties = [3.5 * local_rademacher_complexity(losses[model], **settings) for model in models]
                model = models[np.argmin([losses[model].mean(axis=1).min() for model in models] + np.array(penalties))]
                wrong[at] += model[losses[model].mean(axis=1).argmin()] == 0
        rows.append(
            {"n": n, **dict(zip(["not nested", "F0 within both", "F1 within both"], wrong / 1000, strict=True))}
        )
    page.text(
        "## Section 6.3: two ways of nesting",
        "The share of 1000 runs that end with the worse classifier, under P1, with 7/2 times the exact complexity at\n"
        "t = K = c = 1 and q = 2. The paper says that the result depends on which model is made the smaller, and that\n"
        "the data cannot tell which to take. Here the smaller model nearly always wins, right or wrong.",
    )
    page.table(rows)


def proposition_2(page):
    problem, rows = LocalMargins(kappa=4), []
    for k in (2, 5, 10, 15):
        (excess, loose), (same, tight) = (problem.excess_moments(problem.classifier(k, label)) for label in (0, 1))
        rows.append(
            {"k": k, "excess risk of f0": excess, "of f1": same, "variance ratio": tight / loose, "its bound": 2.0**-k}
            | {"variance^2 / excess, f0": loose**2 / excess, "variance / excess, f1": tight / same}
        )
    page.text(
        "## Proposition 2",
        "With kappa = 4. The two classifiers have the same excess risk (27) and ever more different variances (28).\n"
        "The global margin condition is tight for f0 at every scale (29), while f1 meets the hard margin's.",
    )
    page.table(rows)


def write(page):
    for section in (theorem_2, theorem_3, nesting, proposition_2):
        section(page)
