import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, RepeatedKFold, TimeSeriesSplit, cross_val_predict

from marginwise import SparseSVC, SparseSVCCV
from marginwise.selection.plans import METHODS
from marginwise.theory import CorrelatedGaussians
from tests.oracles import awkward_data, three_classes


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"multiclass": "multi_hinge"}])
def test_each_fold_is_an_independent_fit(options):
    X, y, _ = three_classes(0, 91)
    alphas, folds = [0.11, 0.03, 0.004], KFold(4, shuffle=True, random_state=0)
    model = SparseSVCCV(alphas, cv=folds, **options).fit(X, y)
    errors = [np.mean(cross_val_predict(SparseSVC(alpha, **options), X, y, cv=folds) != y) for alpha in alphas]
    assert_allclose(model.cv_results_["held_out_error"], errors)
    assert_allclose(model.coef_, SparseSVC(model.alpha_, **options).fit(X, y).coef_, atol=1e-8)


def test_one_standard_error_rule():
    X, y = CorrelatedGaussians(40).sample(150, 0)
    least, sparser = SparseSVCCV().fit(X, y), SparseSVCCV(rule="1se").fit(X, y)
    results = least.cv_results_
    best = results["criterion"].argmin()
    within = results["criterion"] <= results["criterion"][best] + results["standard_error"][best]
    assert least.alpha_ == results["alpha"][best]
    assert sparser.alpha_ == results["alpha"][within].max() > least.alpha_


def test_the_reported_error_is_not_the_optimistic_minimum():
    reported, least, covered = [], [], 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        model = SparseSVCCV(20, n_jobs=1).fit(rng.standard_normal((40, 100)), np.arange(40) % 2)
        reported.append(model.error_.value)
        least.append(model.cv_results_["held_out_error"].min())
        covered += model.error_.low <= 0.5 <= model.error_.high
    assert np.mean(least) < 0.45
    assert np.mean(reported) > 0.47
    assert covered >= 22


@pytest.mark.parametrize("cv", [5, GroupKFold(4)])
def test_groups_are_held_out_whole(cv):
    """Each subject has five near copies of one row, so a split within subjects would look perfect."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    X, y = rng.standard_normal((40, 80))[groups] + 0.01 * rng.standard_normal((200, 80)), groups % 2
    assert SparseSVCCV().fit(X, y).error_.value < 0.05
    assert SparseSVCCV(cv=cv).fit(X, y, groups=groups).error_.high > 0.5


@pytest.mark.parametrize(
    "cv", [LeaveOneOut(), TimeSeriesSplit(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)]
)
def test_any_splitter(cv):
    X, y = CorrelatedGaussians(10).sample(50, 0)
    assert SparseSVCCV(8, cv=cv).fit(X, y).error_.value < 0.4


@pytest.mark.parametrize("selection", METHODS)
def test_no_criterion_is_fooled_by_the_interpolating_end_of_a_wide_path(selection):
    problem = CorrelatedGaussians(300)
    X, y = problem.sample(80, 0)
    model = SparseSVCCV(25, selection).fit(X, y)
    criterion = model.cv_results_["criterion"]
    assert criterion[-1] > 0.7 * model.cv_results_["held_out_error"][-1]
    assert problem.risk(model) < 0.33
    assert model.error_.low < problem.risk(model) < model.error_.high


def test_max_features_holds_for_every_candidate():
    X, y = CorrelatedGaussians(60).sample(120, 0)
    model = SparseSVCCV(max_features=4, class_weight="balanced").fit(X, y)
    assert model.cv_results_["n_features"].max() == 4
    limited = SparseSVC(max_features=4, class_weight="balanced").fit(X, y)
    assert model.selected_features_
    assert set(model.selected_features_) <= set(limited.selected_features_)


def test_cores_and_storage_do_not_change_the_result():
    X, y = awkward_data("mostly zero", 0)
    one, two = SparseSVCCV(n_jobs=1).fit(X, y), SparseSVCCV(n_jobs=2).fit(X, y)
    assert_array_equal(one.coef_, two.coef_)
    assert one.error_ == two.error_
    assert SparseSVCCV().fit(sparse.csc_array(X), y).objective_ == pytest.approx(one.objective_, abs=1e-9)


def test_a_class_with_one_member_is_named():
    X, y, _ = three_classes(0)
    with pytest.warns(UserWarning, match="Class 'lonely' has only one member"):
        model = SparseSVCCV().fit(X, np.r_[["lonely"], y[1:].astype(str)])
    assert model.error_.value < 0.45


def test_no_signal_gives_the_majority_class():
    y = np.arange(60) % 3 > 0
    model = SparseSVCCV().fit(np.ones((60, 3)), y)
    assert model.predict(np.zeros((2, 3))).all()
    assert model.error_.value == pytest.approx(1 / 3, abs=0.02)


def test_the_path_and_the_cost_describe_the_chosen_model():
    problem, costs = CorrelatedGaussians(12), {"cost_matrix": [[0, 1], [3, 0]], "reject_cost": 0.3}
    model = SparseSVCCV(15, **costs).fit(*problem.sample(600, 0))
    assert_allclose(model.path_.at(alpha=model.alpha_).coef, model.coef_[0])
    assert model.cost_.low < problem.risk(model, **costs) < model.cost_.high
