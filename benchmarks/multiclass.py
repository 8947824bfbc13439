"""The multi-hinge solvers beside general ones, and the three multiclass schemes beside each other."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import highs
from benchmarks.accuracy import splits
from benchmarks.harness import arguments, finish, print_table, race, target, timed
from benchmarks.jobs import standardized
from benchmarks.tables import read
from marginwise import KernelSVC, SparseSVCCV
from marginwise.decisions.schemes import MULTICLASS
from marginwise.dictionaries import KernelSections
from marginwise.solvers.simplex.engine import Engine
from marginwise.solvers.simplex.joints import alpha_bound
from marginwise.solvers.simplex.losses import multi_hinge
from marginwise.solvers.simplex.path_building import build_path
from marginwise.solvers.simplex.problem import Problem


def encoded(folder, name):
    X, y = read(folder, name)
    return standardized(np.log(X) if name.startswith("srbct") else X), np.unique(y, return_inverse=True)[1]


def l1_path(folder, name):
    X, y = encoded(folder, name)
    make = partial(Problem, X, y, np.ones(len(y)), multi_hinge(1 - np.eye(y.max() + 1)))
    alphas = alpha_bound(make()) * np.geomspace(1, 0.01, 50)

    def ours():
        engine = Engine(make())
        return build_path(engine, engine.solve(alphas), "alphas").objectives

    ours()
    peers = {batch: partial(highs.multi_hinge_objectives, X, y, alphas, batch) for batch in (None, 5, 20)}
    results = race({"ours": ours, **peers}, 5, patience=3.0)
    seconds, objectives = results.pop("ours")
    for _, theirs in results.values():
        np.testing.assert_allclose(objectives, theirs, rtol=0, atol=1e-8)
    best = min(time for time, _ in results.values())
    target(f"l1 path on {name}, {seconds:.3f} s against HiGHS's {best:.3f} s", best / seconds, at_least=3)


def dual_programme(K, y):
    """(Q, c, A) for: minimise a'Qa / 2 + c'a with A a = 0 and 0 <= a <= C."""
    m = y.max() + 1
    sample, score = np.nonzero(y[:, None] != np.arange(m))
    Q = K[np.ix_(sample, sample)] * ((score[:, None] == score) - 1 / m)
    return Q, np.full(sample.size, -1 / (m - 1)), (score == np.arange(m - 1)[:, None]) - 1 / m


def by_clarabel(Q, c, A, C):
    import clarabel

    settings, identity = clarabel.DefaultSettings(), sparse.eye_array(c.size)
    settings.verbose, settings.max_threads = False, 1
    rows, sides = sparse.csc_matrix(sparse.vstack([A, identity, -identity])), np.r_[np.zeros(len(A)), C + 0 * c, 0 * c]
    cones = [clarabel.ZeroConeT(len(A)), clarabel.NonnegativeConeT(2 * c.size)]
    return -clarabel.DefaultSolver(sparse.csc_matrix(np.triu(Q)), c, rows, sides, cones, settings).solve().obj_val


def by_cvxopt(Q, c, A, C):
    from cvxopt import matrix, solvers, spmatrix

    bounds = spmatrix(np.repeat([1.0, -1.0], c.size), range(2 * c.size), [*range(c.size)] * 2)
    arrays = matrix(Q), matrix(c), bounds, matrix(np.r_[C + 0 * c, 0 * c]), matrix(A), matrix(np.zeros(len(A)))
    return -solvers.qp(*arrays, options={"show_progress": False, "reltol": 1e-7})["primal objective"]


def kernel_solver(folder):
    X, y = encoded(folder, "satellite")
    X, X_test, y, y_test = train_test_split(X, y, train_size=4400, stratify=y, random_state=0)
    small = KernelSVC(C=10, gamma=1 / 36, multiclass="multi_hinge").fit(X[:50], y[:50])
    programme = dual_programme(rbf_kernel(X[:600], gamma=1 / 36), y[:600])
    peers = {peer.__name__: partial(peer, *programme, 10.0) for peer in (by_clarabel, by_cvxopt)}
    with threadpool_limits(1):
        results = race({"ours": lambda: small.fit(X[:600], y[:600]).objective_, **peers}, 3, patience=3.0)
    seconds, objective = results.pop("ours")
    for name, (theirs, value) in results.items():
        np.testing.assert_allclose(objective, value, rtol=1e-5)
        print(f"{name}: {theirs:.2f} s")
    target(f"kernel solver at 600 rows, {seconds:.2f} s", min(t for t, _ in results.values()) / seconds, at_least=10)

    tuned = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.03, 0.1, 0.3]}, cv=3, n_jobs=-1).fit(X, y)
    model = KernelSVC(multiclass="multi_hinge", **tuned.best_params_)
    target(f"seconds on 4,400 rows at {tuned.best_params_}", timed(model.fit, X, y)[0], at_most=60)
    print(f"relative gap {model.gap_ / model.objective_:.0e}")
    target("its test error", 1 - model.score(X_test, y_test), at_most=1 - tuned.score(X_test, y_test) + 0.015)


def schemes(folder):
    """Test error in per cent."""
    makers = {
        "vehicle, linear": ("vehicle", lambda scheme: SparseSVCCV(20, multiclass=scheme, loss="hinge")),
        "SRBCT, linear": ("srbct", lambda scheme: SparseSVCCV(20, multiclass=scheme, loss="hinge")),
        "vehicle, 100 Gaussian sections": (
            "vehicle",
            lambda scheme: make_pipeline(
                StandardScaler(),
                KernelSections(n_landmarks=100),
                SparseSVCCV(12, cv=3, multiclass=scheme, loss="hinge"),
            ),
        ),
        "vehicle, Gaussian kernel, C = 100": (
            "vehicle",
            lambda scheme: make_pipeline(StandardScaler(), KernelSVC(C=100, multiclass=scheme)),
        ),
    }
    rows = []
    for title, (name, make) in makers.items():
        parts = list(splits(folder, name, 3))
        errors = {s: np.mean([1 - make(s).fit(X, y).score(Xt, yt) for X, Xt, y, yt in parts]) for s in MULTICLASS}
        rows.append({"data and terms": title, **{scheme: 100 * error for scheme, error in errors.items()}})
    print_table(rows)


def main():
    options = arguments(__doc__)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        l1_path(options.data, "srbct_train")
        l1_path(options.data, "vehicle")
    kernel_solver(options.data)
    schemes(options.data)
    finish()


if __name__ == "__main__":
    main()
