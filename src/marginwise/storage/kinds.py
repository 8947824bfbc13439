"""The only classes that a model file can name, and the types that their parameters may have."""

from importlib import import_module
from typing import Any, NamedTuple


class Kind(NamedTuple):
    module: str
    name: str
    state: str | None = None  # the type of the entry for what it learns

    def load(self) -> type[Any]:
        return getattr(import_module(self.module), self.name)


KINDS = {
    "adaptive_classifier": Kind("marginwise", "AdaptiveClassifier", "adaptive"),
    "sparse_svc": Kind("marginwise", "SparseSVC", "linear"),
    "sparse_svc_cv": Kind("marginwise", "SparseSVCCV", "tuned_linear"),
    "kernel_svc": Kind("marginwise", "KernelSVC", "kernel_machine"),
    "dyadic_tree": Kind("marginwise", "DyadicTreeClassifier", "tree"),
    "reject_option": Kind("marginwise", "RejectOptionClassifier", "reject_option"),
    "penalized_search": Kind("marginwise.selection", "PenalizedSearch", "search"),
    "threshold": Kind("marginwise.selection", "Threshold", "cuts"),
    "intervals": Kind("marginwise.selection", "Intervals", "cuts"),
    "histogram": Kind("marginwise.selection", "Histogram", "cells"),
    "regressogram": Kind("marginwise.selection", "Regressogram", "cells"),
    "additive": Kind("marginwise.dictionaries", "Additive", "additive"),
    "polynomial": Kind("marginwise.dictionaries", "Polynomial", "polynomial"),
    "haar": Kind("marginwise.dictionaries", "Haar", "haar"),
    "kernel_sections": Kind("marginwise.dictionaries", "KernelSections", "sections"),
    "kernel_eigenfunctions": Kind("marginwise.dictionaries", "KernelEigenfunctions", "eigenfunctions"),
    # These hold our own estimators among their parameters, and learn nothing themselves.
    "pipeline": Kind("sklearn.pipeline", "Pipeline"),
    "frozen": Kind("sklearn.frozen", "FrozenEstimator"),
}
SPLITTERS = (
    *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut", "LeavePGroupsOut"),
    *("LeavePOut", "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit"),
    *("StratifiedGroupKFold", "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit"),
)

_TABLES = "list tuple array series frame dict"
_BY_TYPES = {
    "str": "dictionary multiclass rule penalty kernel",
    "int": "degree n_landmarks n_components n_resamples n_bins n_values k",
    "int float": "C power confidence extra_term",
    "int bool": "standardize kernel_scaling verbose",
    "null str": "selection loss shape memory",
    "null int": "max_features max_leaves max_depth n_jobs",
    "null int float": "alpha budget gamma max_reject_rate max_error",
    "null int str": "max_terms",
    "int str": "n_knots levels",
    "int float str": "scale",
    "null int random_state": "random_state",
    "null int splitter list tuple": "cv",
    "estimator": "estimator",
    f"null {_TABLES}": "cost_matrix bounds y_bounds constants param_grid steps transform_input allow",
    f"null int float {_TABLES}": "reject_cost alphas",
    f"null str {_TABLES}": "class_weight",
}
#: For each parameter of any kind, the types of value that it may have in a file.
PARAMETER_TYPES = {name: types.split() for types, names in _BY_TYPES.items() for name in names.split()}
