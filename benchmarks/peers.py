"""The peers of the adaptive models, each on one thread.

A peer is a function of (X, y). It returns a function from rows to class probabilities, in the order of the sorted
classes, and the size of its model. One for regression returns just a function from rows to predictions.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def _as_numbers():
    """One-hot levels, and medians with an indicator for missing values."""
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_include="category")
    return make_pipeline(
        make_column_transformer(levels, remainder="passthrough"), SimpleImputer(strategy="median", add_indicator=True)
    )


def _boosted(X, targets, objective):
    """At a rate of 0.03, with the rounds chosen by 5-fold cross-validation: its predictions, and its splits."""
    import lightgbm as lgb

    settings = {"learning_rate": 0.03, "min_data_in_leaf": min(20, len(X) // 10), "num_threads": 1, "verbosity": -1}
    settings |= objective
    if X.shape[1] > 2:
        settings["feature_fraction_bynode"] = 0.5

    def numbered(frame):  # LightGBM refuses some characters in names.
        return frame.set_axis([f"c{at}" for at in range(frame.shape[1])], axis=1)

    data = lgb.Dataset(numbered(X), targets, free_raw_data=False)
    stopping, has_classes = (
        lgb.early_stopping(50, verbose=False),
        "num_class" in objective or objective["objective"] == "binary",
    )
    history = lgb.cv(settings, data, 5000, nfold=5, stratified=has_classes, callbacks=[stopping])
    model = lgb.train(settings, data, len(next(iter(history.values()))))
    return lambda rows: model.predict(numbered(rows), num_threads=1), int(model.feature_importance("split").sum())


def lightgbm(X, y):
    classes, labels = np.unique(y, return_inverse=True)
    if classes.size > 2:
        return _boosted(X, labels, {"objective": "multiclass", "num_class": classes.size})
    predict, size = _boosted(X, labels, {"objective": "binary"})
    return lambda rows: np.outer(predict(rows), [-1, 1]) + np.array([1, 0]), size


def lightgbm_regression(X, y, objective="regression"):
    return _boosted(X, y, {"objective": objective})[0]


def aplr_regression(X, y, max_terms):
    """One validation set keeps it within ``max_terms``. It gets the better of pairs and no products on that set."""
    from aplr import APLRRegressor

    numbers = _as_numbers().fit(X)
    options = {"max_terms": max_terms, "validation_ratio": 0.2, "n_jobs": 1}
    models = [APLRRegressor(max_interaction_level=level, **options) for level in (0, 1)]
    for model in models:
        model.fit(numbers.transform(X), y.astype(float))
    best = min(models, key=lambda model: model.get_cv_error())
    return lambda rows: best.predict(numbers.transform(rows))


def logistic(X, y):
    """With a ridge penalty cross-validated on log loss."""
    regression = LogisticRegressionCV(
        Cs=np.geomspace(1e-3, 1e2, 11),
        l1_ratios=(0.0,),
        max_iter=1000,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    )
    model = make_pipeline(_as_numbers(), StandardScaler(), regression).fit(X, y)
    return model.predict_proba, regression.coef_.shape[1]


def explainable_boosting(X, y):
    """Its size is the number of cells in its tables."""
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(n_jobs=1).fit(X, y)
    return model.predict_proba, sum(scores.size for scores in model.term_scores_)


def explainable_boosting_regression(X, y):
    from interpret.glassbox import ExplainableBoostingRegressor

    return ExplainableBoostingRegressor(n_jobs=1).fit(X, y).predict


def aplr(X, y, max_terms):
    """Automatic piecewise linear regression, for two classes.

    It merges the terms of its folds' models, so one validation set is what keeps it within ``max_terms``.
    """
    from aplr import APLRClassifier

    numbers = _as_numbers().fit(X)
    model = APLRClassifier(max_terms=max_terms, validation_ratio=0.2, n_jobs=1)
    labels = np.unique(y, return_inverse=True)[1]
    model.fit(numbers.transform(X), labels.astype(str).tolist())
    size = len(model.get_logit_model("1").get_term_names()) - 1
    return lambda rows: model.predict_class_probabilities(numbers.transform(rows)), size


def fast_sparse(X, y, max_terms):
    """fastSparse on steps at 20 quantiles, for two classes. Its ridge and its size are cross-validated."""
    import fastsparsegams

    numbers = _as_numbers().fit(X)
    training = numbers.transform(X)
    quantiles = np.quantile(training, np.arange(1, 21) / 21, axis=0, method="lower")
    cuts = [
        (at, cut) for at, column in enumerate(training.T) for cut in np.unique(quantiles[:, at]) if cut < column.max()
    ]
    columns, thresholds = (np.array(part) for part in zip(*cuts, strict=True))
    signs = np.where(y == np.unique(y)[1], 1.0, -1.0)
    ridges = {"num_gamma": 3, "gamma_max": 0.01, "gamma_min": 1e-5}

    def steps(rows):
        return np.asfortranarray(numbers.transform(rows)[:, columns] > thresholds, dtype=float)

    def largest_models(features, signs):
        """{(ridge, limit): the coefficients of the last model within that limit, the intercept first}."""
        options = {"loss": "Logistic", "penalty": "L0L2", "algorithm": "CDPSI", "max_support_size": max_terms}
        path = fastsparsegams.fit(np.asfortranarray(features), signs, **options, **ridges)
        models = {}
        for ridge, coefs in enumerate(path.coeffs):
            coefs = coefs.toarray()
            for limit in range(1, max_terms + 1):
                fitting = np.flatnonzero(np.count_nonzero(coefs, axis=0) <= limit)
                last = fitting[-1] if fitting.size else 0
                models[ridge, limit] = np.r_[path.intercepts[ridge][last], coefs[:, last]]
        return models

    def proba(features, coefs):
        positive = 1 / (1 + np.exp(-coefs[0] - features @ coefs[1:]))
        return np.c_[1 - positive, positive]

    features, losses = steps(X), []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(features, signs):
        models = largest_models(features[train], signs[train])
        losses.append({key: log_loss(signs[test], proba(features[test], coefs)) for key, coefs in models.items()})
    best = largest_models(features, signs)[pd.DataFrame(losses).mean().idxmin()]
    return lambda rows: proba(steps(rows), best), int(np.count_nonzero(best[1:]))
