"""Excess risk against n, beside the exponents of the theorems."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from marginwise import DyadicTreeClassifier, SparseSVC, SparseSVCCV
from marginwise.dictionaries import Haar
from marginwise.selection import Intervals, PenalizedSearch
from marginwise.theory import BoundaryFragment, RejectBand, Segments, boundary_fragment_exponent, entropy_exponent

SIZES = [250, 500, 1000, 2000, 4000]
KNOTS = np.arange(1, 512) / 512


def steps(X):
    return (X > KNOTS).astype(np.float32)


HAAR = make_pipeline(
    Haar(bounds=(0, 1)), SparseSVCCV(np.geomspace(0.2, 0.01, 7), cv=3, standardize=False, n_jobs=1, loss="hinge")
)
# A budget on steps bounds the total variation, a class whose entropy exponent is 1/2. The Bayes rule needs 6.
MULTI_HINGE = make_pipeline(
    FunctionTransformer(steps), SparseSVC(budget=7, standardize=False, multiclass="multi_hinge")
)
TREE = DyadicTreeClassifier(20, None, reject_cost=0.25, max_depth=12, bounds=(0, 1))
LOCAL = PenalizedSearch(Intervals(), {"k": range(12)}, "local_rademacher", n_resamples=8)

#: For each panel: the model, the runs at each n, and {curve: (problem, the theorem's exponent)}.
PANELS = {
    "Haar, Theorem 3.4.1": (
        HAAR,
        10,
        {
            f"kappa {1 + g}, roughness {r}": (BoundaryFragment(r, g), boundary_fragment_exponent(1 + g, r))
            for g, r in [(0, 1), (1, 1), (0, 3)]
        },
    ),
    "Multi-hinge, Theorem 4.2.1": (
        MULTI_HINGE,
        20,
        {f"kappa {1 + g}": (Segments(3, g), entropy_exponent(1 + g, 0.5)) for g in (0, 1)},
    ),
    "Reject option, Theorem 5.3.1": (
        TREE,
        60,
        {f"kappa {1 + g}": (RejectBand(0.25, g), entropy_exponent(1 + g, 0)) for g in (0, 1)},
    ),
    "Local Rademacher, (18)": (
        LOCAL,
        20,
        {
            f"{name} margin": (Segments(2, g, 0.8, 5), entropy_exponent(1 + g, 0))
            for g, name in enumerate(["hard", "soft"])
        },
    ),
}


def excess_risks(model, problem, seed):
    review = getattr(problem, "reject_cost", None)
    return [problem.excess_risk(model.fit(*problem.sample(n, [n, seed])), reject_cost=review) for n in SIZES]


def exponent(risks):
    """Minus the slope of the log mean excess risk on log n, and a bootstrap interval over the runs."""
    draws = np.random.default_rng(0).integers(len(risks), size=(2000, len(risks)))
    means = np.vstack([risks.mean(axis=0), risks[draws].mean(axis=1)])
    slopes = -np.polyfit(np.log(SIZES), np.log(means).T, 1)[0]
    return slopes[0], *np.quantile(slopes[1:], [0.025, 0.975])


def write(page):
    page.text(
        "## Rates of convergence",
        "Mean excess risk, by integration, against n. A dotted line falls at the theorem's rate from the first point.",
    )
    rows = []
    with page.figure("rates", "Excess risk against n on log axes", 2, 2) as axes:
        for ax, (title, (model, runs, curves)) in zip(axes, PANELS.items(), strict=True):
            for name, (problem, theorem) in curves.items():
                risks = np.array(Parallel(-1)(delayed(excess_risks)(model, problem, seed) for seed in range(runs)))
                (line,) = ax.loglog(SIZES, risks.mean(axis=0), "o-", label=name)
                ax.loglog(
                    SIZES, risks[:, 0].mean() * (np.array(SIZES) / SIZES[0]) ** -theorem, ":", color=line.get_color()
                )
                fitted = "{:.2f} ({:.2f} to {:.2f})".format(*exponent(risks))
                rows.append({"estimator": title, "problem": name, "theorem": theorem, "fitted (95% interval)": fitted})
            ax.set(title=title, xlabel="n", ylabel="excess risk")
            ax.set_xticks(SIZES, map(str, SIZES))
            ax.set_xticks([], minor=True)
            ax.legend(fontsize=8)
    page.table(rows)
    page.text(
        "The theorems bound the worst case over a class of laws, for large n, so on one law the risk may fall\n"
        "faster. The first two bound the excess hinge risk, which is at least the excess error shown here.",
        "Haar under a hard margin falls more slowly than the exponent alone says. Its theorem has the rate\n"
        "`(ln(n)^2 / n)^beta`, whose slope near n = 1000 is only 0.71 beta: 0.35 and 0.18 for these two curves.\n"
        "Its alpha is cross-validated, because (3.9) gives the empty model.",
        "Haar under the soft margin shows no rate at these n. It drops to the risk of the best level line and\n"
        "stays there, so its fitted slope means little.",
        "The multi-hinge has a fixed budget on step functions. The reject option uses dyadic trees of 20 leaves.\n"
        "Local Rademacher selection is among unions of intervals, with the calibrated scale.",
    )
