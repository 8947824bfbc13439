"""The only classes that a model file can name, with their parameters and the types that those may have."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

#: For each parameter, the types of value that it may have in a file.
Parameters: TypeAlias = dict[str, set[str]]


class Kind(NamedTuple):
    module: str
    class_name: str
    state: str | None  # the type of the entry for what it learns
    parameters: Parameters

    def load(self) -> "type[BaseEstimator]":
        return getattr(import_module(self.module), self.class_name)


_NULL = {"null"}
_TEXT = {"str"}
_WHOLE = {"int"}
_NUMBER = {"bool", "int", "float"}
_FLAG = {"bool", "int", "null"}
_SEQUENCE = {"list", "tuple", "array", "series"}
_TABLE = _SEQUENCE | {"frame", "dict"}

_CV = {"cv": _NULL | _WHOLE | _SEQUENCE | {"splitter"}}
_JOBS = {"n_jobs": _NULL | _WHOLE}
_SEED = {"random_state": _NULL | _WHOLE | {"random_state"}}
_INNER = {"estimator": {"estimator"}}
_BOUNDS = {"bounds": _NULL | _SEQUENCE}
_COST_MATRIX = {"cost_matrix": _NULL | _TABLE}
_COSTS = {**_COST_MATRIX, "reject_cost": _NULL | _NUMBER | _TEXT | _TABLE}
_PROMISES = {"max_reject_rate": _NULL | _NUMBER, "max_error": _NULL | _NUMBER, "confidence": _NUMBER}
# A precomputed kernel ignores gamma, and so fits with the "scale" of scikit-learn.
_KERNEL = {"kernel": _TEXT, "gamma": _NULL | _NUMBER | _TEXT, "degree": _WHOLE, "power": _NUMBER}
_SVM = {"multiclass": _TEXT, "class_weight": _NULL | _TEXT | _TABLE, **_COSTS, **_JOBS}

_SPARSE = {
    "max_features": _NULL | _WHOLE,
    "standardize": _FLAG,
    "loss": _TEXT,
    "l1_ratio": _NUMBER,
    "score_bound": _NULL | _NUMBER,
    **_SVM,
}
_SPARSE_SVC = {"alpha": _NULL | _NUMBER, "budget": _NULL | _NUMBER, **_SPARSE}
_SPARSE_SVC_CV = {
    "alphas": _NULL | _NUMBER | _SEQUENCE,
    "selection": _TEXT,
    "rule": _TEXT,
    "budgets": _NULL | _WHOLE | _SEQUENCE,
    **_SPARSE,
    **_CV,
    **_SEED,
}
_FORMULA = {
    "selection": _TEXT,
    "max_features": _NULL | _WHOLE,
    "max_terms": _NULL | _WHOLE | _TEXT,
    "monotone": _NULL | {"dict"},
    "keep": _NULL | _SEQUENCE,
    "knots": _NULL | {"dict"},
    "allow": _NULL | _SEQUENCE,
    **_CV,
    **_JOBS,
    **_SEED,
}
_OF_CLASSES = {
    "pos_label": _NULL | _NUMBER | _TEXT,
    "min_sensitivity": _NULL | _NUMBER,
    "min_specificity": _NULL | _NUMBER,
    **_COSTS,
    **_PROMISES,
}
_ADAPTIVE = {"dictionary": _TEXT, "multiclass": _TEXT, "loss": _TEXT, **_FORMULA, **_OF_CLASSES}
_REGRESSOR = {"dictionary": _TEXT, "loss": _TEXT, "quantile": _NUMBER, "link": _TEXT, "power": _NUMBER, **_FORMULA}
_SURVIVAL = {
    "horizon": _NULL | _NUMBER,
    "min_band_share": _NUMBER,
    "max_points": _NULL | _WHOLE,
    "pos_label": _OF_CLASSES["pos_label"],
    "dictionary": _TEXT,
    **_FORMULA,
}
_SCORECARD = {
    "max_points": _NULL | _WHOLE,
    **dict.fromkeys(["points_to_double", "base_points", "base_odds", "min_band_share"], _NUMBER),
    **_FORMULA,
    **_OF_CLASSES,
}
_TREE = {
    "max_leaves": _NULL | _WHOLE,
    "selection": _NULL | _TEXT,
    "max_depth": _NULL | _WHOLE,
    **_COSTS,
    **_BOUNDS,
    **_CV,
    **_JOBS,
    **_SEED,
}
_SEARCH = {
    "param_grid": {"dict", "list", "tuple"},
    "penalty": _TEXT,
    "n_resamples": _WHOLE,
    "scale": _NUMBER | _TEXT,
    "constants": _NULL | _TABLE,
    "extra_term": _NUMBER,
    "shape": _NULL | _TEXT,
    "loss": _NULL,
    **_INNER,
    **_CV,
    **_JOBS,
    **_SEED,
}
_REJECT_OPTION = {**_INNER, **_COSTS, **_PROMISES, **_CV, **_JOBS, **_SEED}
_REGRESSOGRAM = {"n_bins": _WHOLE, "y_bounds": _NULL | _SEQUENCE, "n_values": _WHOLE, **_BOUNDS}
_SECTIONS = {**_KERNEL, "n_landmarks": _WHOLE, **_SEED}
_EIGENFUNCTIONS = {**_SECTIONS, "n_components": _WHOLE}
_PIPELINE = {
    "steps": {"list", "tuple"},
    "transform_input": _NULL | _SEQUENCE,
    "memory": _NULL | _TEXT,
    "verbose": _FLAG,
}

KINDS = {
    "adaptive_classifier": Kind("marginwise", "AdaptiveClassifier", "adaptive", _ADAPTIVE),
    "adaptive_regressor": Kind("marginwise", "AdaptiveRegressor", "regressor", _REGRESSOR),
    "adaptive_survival": Kind("marginwise", "AdaptiveSurvival", "survival", _SURVIVAL),
    "scorecard": Kind("marginwise", "ScorecardClassifier", "scorecard", _SCORECARD),
    "sparse_svc": Kind("marginwise", "SparseSVC", "linear", _SPARSE_SVC),
    "sparse_svc_cv": Kind("marginwise", "SparseSVCCV", "tuned_linear", _SPARSE_SVC_CV),
    "kernel_svc": Kind("marginwise", "KernelSVC", "kernel_machine", {"C": _NUMBER, "loss": _TEXT, **_KERNEL, **_SVM}),
    "dyadic_tree": Kind("marginwise", "DyadicTreeClassifier", "tree", _TREE),
    "reject_option": Kind("marginwise", "RejectOptionClassifier", "reject_option", _REJECT_OPTION),
    "penalized_search": Kind("marginwise.selection", "PenalizedSearch", "search", _SEARCH),
    "threshold": Kind("marginwise.selection", "Threshold", "cuts", _COST_MATRIX),
    "intervals": Kind("marginwise.selection", "Intervals", "cuts", {"k": _WHOLE, **_COST_MATRIX}),
    "histogram": Kind("marginwise.selection", "Histogram", "cells", {"n_bins": _WHOLE, **_BOUNDS, **_COST_MATRIX}),
    "regressogram": Kind("marginwise.selection", "Regressogram", "cells", _REGRESSOGRAM),
    "additive": Kind("marginwise.dictionaries", "Additive", "additive", {"n_knots": _WHOLE | _TEXT}),
    "polynomial": Kind(
        "marginwise.dictionaries", "Polynomial", "polynomial", {"degree": _WHOLE, "kernel_scaling": _FLAG}
    ),
    "haar": Kind("marginwise.dictionaries", "Haar", "haar", {"levels": _WHOLE | _TEXT, **_BOUNDS}),
    "kernel_sections": Kind("marginwise.dictionaries", "KernelSections", "sections", _SECTIONS),
    "kernel_eigenfunctions": Kind("marginwise.dictionaries", "KernelEigenfunctions", "eigenfunctions", _EIGENFUNCTIONS),
    # These hold our own estimators among their parameters, and learn nothing themselves.
    "pipeline": Kind("sklearn.pipeline", "Pipeline", None, _PIPELINE),
    "frozen": Kind("sklearn.frozen", "FrozenEstimator", None, _INNER),
}
SPLITTERS = (
    *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut", "LeavePGroupsOut"),
    *("LeavePOut", "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit"),
    *("StratifiedGroupKFold", "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit"),
)
#: Which of these a splitter has depends on the version of scikit-learn, so none is required.
SPLITTER_PARAMETERS: Parameters = {
    **dict.fromkeys(["n_splits", "n_repeats", "n_groups", "p", "gap"], _WHOLE),
    **dict.fromkeys(["test_size", "train_size", "max_train_size"], _NULL | _NUMBER),
    "shuffle": _FLAG,
    "test_fold": _SEQUENCE,
    **_SEED,
}
