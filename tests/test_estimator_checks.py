import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginwise import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    DyadicTreeClassifier,
    KernelSVC,
    RejectOptionClassifier,
    ScorecardClassifier,
    SparseSVC,
    SparseSVCCV,
)
from marginwise.dictionaries import Additive, Haar, KernelEigenfunctions, KernelSections, Polynomial
from marginwise.selection import PenalizedSearch

pytestmark = pytest.mark.filterwarnings("ignore")

SCHEMES = ("ovo", "ovr", "multi_hinge")
ESTIMATORS = [
    *(SparseSVC(multiclass=scheme) for scheme in SCHEMES),
    *(KernelSVC(loss=loss, multiclass=scheme) for scheme in SCHEMES for loss in ("hinge", "squared_hinge")),
    SparseSVC(budget=3.0),
    SparseSVC(max_features=3),
    SparseSVC(l1_ratio=0.5),
    SparseSVC(loss="huberized", l1_ratio=0.5),
    SparseSVC(loss="logistic"),
    SparseSVCCV(10, n_jobs=1),
    SparseSVCCV(4, cv=2, n_jobs=1, loss="logistic", l1_ratio=0.5),
    SparseSVCCV(5, cv=2, max_features=3, n_jobs=1),
    AdaptiveClassifier(),
    *(AdaptiveRegressor(loss) for loss in ("squared", "huber", "absolute", "poisson")),
    ScorecardClassifier(),
    ScorecardClassifier(5, max_points=5),
    DyadicTreeClassifier(32),
    RejectOptionClassifier(LogisticRegression(tol=1e-10, max_iter=1000)),
    PenalizedSearch(SparseSVC(), {"alpha": [0.1, 0.01]}, cv=3),
    Additive(),
    Polynomial(),
    Haar(levels=2),
    KernelSections(),
    KernelEigenfunctions(),
]
NEED_MORE_COLUMNS = [
    "check_classifiers_one_label_sample_weights",
    "check_dtype_object",
    "check_sample_weight_equivalence_on_dense_data",
]


def expected_failures(estimator):
    is_tree = isinstance(estimator, DyadicTreeClassifier)
    return dict.fromkeys(NEED_MORE_COLUMNS if is_tree else [], "it uses more columns than exact dyadic trees take")


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
