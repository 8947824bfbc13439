"""The peers of the elastic-net solver. adelie pins old libraries, so this runs as a script in any environment.

    python path_peers.py PEER JOB.npz

Each peer's tolerance is tightened until its objectives are within 1e-6 of the optima. For each try it prints, as a line
of JSON, its seconds and the most by which an objective exceeds the optimum.
"""

import json
import sys
import time
import warnings

import numpy as np

EQUAL = 1e-6
#: liblinear and ReHLine penalize the intercept, the less the larger this is.
INTERCEPT_SCALING = {"liblinear": 1000, "ReHLine": 100}


def liblinear(X, y, alphas, l1_ratio, tol):
    from sklearn.linear_model import LogisticRegression

    options = {"solver": "liblinear", "intercept_scaling": INTERCEPT_SCALING["liblinear"], "max_iter": 1000}
    for alpha in alphas:
        model = LogisticRegression(C=1 / (len(y) * alpha), l1_ratio=l1_ratio, tol=tol, **options).fit(X, y)
        yield model.coef_[0], model.intercept_[0]


def skglm(X, y, alphas, l1_ratio, tol):
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(l1_ratio=l1_ratio, tol=tol, max_iter=100, warm_start=True)
    for alpha in alphas:
        model.set_params(alpha=alpha).fit(X, y)
        yield model.coef_.ravel().copy(), model.intercept_


def adelie(X, y, alphas, l1_ratio, tol):
    import adelie

    options = {"early_exit": False, "progress_bar": False, "tol": tol / 100, "irls_tol": tol / 100}
    state = adelie.grpnet(X, adelie.glm.binomial((y + 1) / 2), lmda_path=alphas, alpha=l1_ratio, **options)
    yield from zip(state.betas.toarray(), state.intercepts, strict=True)


def rehline(X, y, alphas, l1_ratio, tol):
    from rehline import plq_ElasticNet_Classifier

    options = {"intercept_scaling": INTERCEPT_SCALING["ReHLine"], "max_iter": 100_000, "warm_start": 1}
    model = plq_ElasticNet_Classifier({"name": "svm"}, l1_ratio=l1_ratio, tol=tol, **options)
    for alpha in alphas:
        model.set_params(C=1 / (len(y) * alpha)).fit(X, y)
        yield model.coef_.copy(), model.intercept_


def objective(X, y, loss, alpha, l1_ratio, coef, intercept):
    margins = y * (X @ coef + intercept)
    losses = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(1 - margins, 0)
    return losses.mean() + alpha * (l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * coef @ coef / 2)


def main():
    name, file = sys.argv[1:]
    peer = {"liblinear": liblinear, "skglm": skglm, "adelie": adelie, "ReHLine": rehline}[name]
    job = np.load(file)
    X, y, alphas, loss, l1_ratio = job["X"], job["y"], job["alphas"], str(job["loss"]), float(job["l1_ratio"])
    X = np.asfortranarray(X) if name in ("skglm", "adelie") else X
    warnings.simplefilter("ignore")
    list(peer(X, y, alphas[:3], l1_ratio, 0.1))  # This loads the library and its compiled code.
    for tol in 10.0 ** -np.arange(1, 11):
        start = time.process_time()
        path = list(peer(X, y, alphas, l1_ratio, tol))
        seconds = time.process_time() - start
        found = [objective(X, y, loss, alpha, l1_ratio, *fit) for alpha, fit in zip(alphas, path, strict=True)]
        excess = float(np.max(found - job["optima"]))
        print(json.dumps({"seconds": seconds, "excess": excess}), flush=True)
        if excess <= EQUAL:
            break


if __name__ == "__main__":
    main()
