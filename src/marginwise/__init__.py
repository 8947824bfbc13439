"""Self-tuning models that are a short readable formula."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marginwise.decisions.certification import Certificate
    from marginwise.estimators.adaptive import AdaptiveClassifier
    from marginwise.estimators.dyadic_tree import DyadicTreeClassifier
    from marginwise.estimators.kernel_svc import KernelSVC
    from marginwise.estimators.regressor import AdaptiveRegressor
    from marginwise.estimators.reject_option import RejectOptionClassifier
    from marginwise.estimators.scorecard import ScorecardClassifier
    from marginwise.estimators.sparse_svc import SparseSVC
    from marginwise.estimators.sparse_svc_cv import SparseSVCCV
    from marginwise.estimators.survival import AdaptiveSurvival
    from marginwise.formula import Formula
    from marginwise.metrics.estimates import Estimate
    from marginwise.metrics.performance import Performance
    from marginwise.metrics.rates import RatePerformance
    from marginwise.metrics.regression import RegressionPerformance
    from marginwise.metrics.survival import SurvivalPerformance
    from marginwise.solvers.newton.elastic_net_path import elastic_net_path
    from marginwise.solvers.simplex import CertificateError, HingePath, Solution
    from marginwise.solvers.simplex.hinge import hinge_path
    from marginwise.storage.files import load, load_formula, save
    from marginwise.tables.frames import read_columns

__all__ = [
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "AdaptiveSurvival",
    "Certificate",
    "CertificateError",
    "DyadicTreeClassifier",
    "Estimate",
    "Formula",
    "HingePath",
    "KernelSVC",
    "Performance",
    "RatePerformance",
    "RegressionPerformance",
    "RejectOptionClassifier",
    "ScorecardClassifier",
    "Solution",
    "SparseSVC",
    "SparseSVCCV",
    "SurvivalPerformance",
    "elastic_net_path",
    "hinge_path",
    "load",
    "load_formula",
    "read_columns",
    "save",
]
__version__ = "0.3.0"

# Names load on first use, so that the command line answers --help and Ctrl-C at once.
_HOMES = {
    "AdaptiveClassifier": "estimators.adaptive",
    "AdaptiveRegressor": "estimators.regressor",
    "AdaptiveSurvival": "estimators.survival",
    "Certificate": "decisions.certification",
    "CertificateError": "solvers.simplex",
    "DyadicTreeClassifier": "estimators.dyadic_tree",
    "Estimate": "metrics.estimates",
    "Formula": "formula",
    "HingePath": "solvers.simplex",
    "KernelSVC": "estimators.kernel_svc",
    "Performance": "metrics.performance",
    "RatePerformance": "metrics.rates",
    "RegressionPerformance": "metrics.regression",
    "RejectOptionClassifier": "estimators.reject_option",
    "ScorecardClassifier": "estimators.scorecard",
    "Solution": "solvers.simplex",
    "SparseSVC": "estimators.sparse_svc",
    "SparseSVCCV": "estimators.sparse_svc_cv",
    "SurvivalPerformance": "metrics.survival",
    "elastic_net_path": "solvers.newton.elastic_net_path",
    "hinge_path": "solvers.simplex.hinge",
    "load": "storage.files",
    "load_formula": "storage.files",
    "read_columns": "tables.frames",
    "save": "storage.files",
}
_MODULES = ("dictionaries", "export", "formula", "metrics", "plots", "report", "selection", "theory")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"marginwise.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"marginwise.{name}")
    raise AttributeError(f"module 'marginwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
