"""Fitting someone else's estimator on some of the rows, whatever kind of X it takes."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # _safe_indexing is public, despite its name
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from marginwise.support.arrays import Floats, Ints, Table


def take(X: Table, rows: Ints) -> Table:
    return _safe_indexing(X, rows)


def _weight_argument(estimator: BaseEstimator) -> str:
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"sample_weight was given, but {type(estimator).__name__}.fit does not take it.")
    return "sample_weight"


def _declines_weights(estimator: BaseEstimator) -> bool:
    """Whether it, or a pipeline's last step, has ``set_fit_request(sample_weight=False)``."""
    if isinstance(estimator, Pipeline):
        return _declines_weights(estimator[-1])
    request = getattr(get_routing_for_object(estimator), "fit", None)  # A router has none of its own.
    return request is not None and request.requests.get("sample_weight") is False


def _fit_weighted(estimator: BaseEstimator, X: Table, y: ArrayLike, weights: Floats) -> BaseEstimator:
    """With metadata routing on, the estimator's requests decide. Without any, the weights go to its last step."""
    if get_config()["enable_metadata_routing"]:
        if get_routing_for_object(estimator).consumes("fit", ["sample_weight"]):
            return estimator.fit(X, y, sample_weight=weights)
        if _declines_weights(estimator):
            return estimator.fit(X, y)
    with config_context(enable_metadata_routing=False):  # Routing refuses an argument such as step__sample_weight.
        return estimator.fit(X, y, **{_weight_argument(estimator): weights})


def fit_on(
    estimator: BaseEstimator, X: Table, y: ArrayLike, weights: Floats | None, rows: Ints | None = None
) -> BaseEstimator:
    """Fit on ``rows``, which may repeat, or on all."""
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "An estimator on a precomputed kernel cannot be refitted on some rows. Pass the kernel as a function."
        )
    if rows is not None:
        X = take(X, rows)
        y = np.asarray(y)[rows]
        weights = None if weights is None else weights[rows]
    return estimator.fit(X, y) if weights is None else _fit_weighted(estimator, X, y, weights)
