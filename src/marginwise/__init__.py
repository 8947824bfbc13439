"""Sparse, exact, self-tuning classifiers that are a short readable formula."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marginwise.adaptive import AdaptiveClassifier
    from marginwise.files.models import load, save
    from marginwise.reject_option import RejectOptionClassifier
    from marginwise.solver import CertificateError, hinge_path
    from marginwise.svm.kernel import KernelSVC
    from marginwise.svm.sparse import SparseSVC
    from marginwise.svm.sparse_cv import SparseSVCCV
    from marginwise.trees import DyadicTreeClassifier

__all__ = [
    "AdaptiveClassifier",
    "CertificateError",
    "DyadicTreeClassifier",
    "KernelSVC",
    "RejectOptionClassifier",
    "SparseSVC",
    "SparseSVCCV",
    "hinge_path",
    "load",
    "save",
]
__version__ = "0.1.0"

# Names load on first use, so that the command line answers --help and Ctrl-C at once.
_HOMES = {
    "AdaptiveClassifier": "adaptive",
    "CertificateError": "solver",
    "DyadicTreeClassifier": "trees",
    "KernelSVC": "svm.kernel",
    "RejectOptionClassifier": "reject_option",
    "SparseSVC": "svm.sparse",
    "SparseSVCCV": "svm.sparse_cv",
    "hinge_path": "solver",
    "load": "files.models",
    "save": "files.models",
}
_MODULES = ("dictionaries", "metrics", "plots", "report", "selection", "theory")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"marginwise.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"marginwise.{name}")
    raise AttributeError(f"module 'marginwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
