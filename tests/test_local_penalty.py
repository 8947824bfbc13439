"""The local Rademacher penalty over l1 balls, and bounded scores in the sparse SVMs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from marginwise import SparseSVC, SparseSVCCV, load, save
from marginwise.decisions.costs import Costs
from marginwise.decisions.schemes import Scheme
from marginwise.selection.rademacher import MultiplierBounds
from marginwise.solvers.simplex.samples import as_matrix
from marginwise.svm import tilted_hinges
from marginwise.svm.hinge_fits import SvmData
from marginwise.svm.hinge_tasks import hinge_tasks
from marginwise.theory import CorrelatedGaussians, GaussianClasses
from tests.oracles import awkward_data, bounded_optimum, three_classes

BUDGETS = np.array([0.0, 0.3, 2.0, 50.0])


def local(**options):
    return SparseSVCCV(**{"alphas": 10, "selection": "local_rademacher", "n_jobs": 1, **options})


def suprema(X, y, bound, signs, multiplier, weights=None, costs=(1.0, 1.0)):
    scheme = Scheme("binary", Costs(np.array([[0, costs[0]], [costs[1], 0]]), None))
    weights = np.ones(len(y)) if weights is None else weights
    training = SvmData(as_matrix(X), (y > 0).astype(int), weights, scheme, standardize=False, score_bound=bound)
    return tilted_hinges.tilted_suprema(training.X, training, hinge_tasks(scheme)[0], signs, multiplier, BUDGETS)


@pytest.mark.parametrize("multiplier", [0.0, 0.1, 3.0])
@pytest.mark.parametrize("kind", ["plain", "wide", "separable", "both labels", "mostly zero", "imbalanced"])
def test_the_suprema_equal_a_linear_programs(kind, multiplier, monkeypatch):
    X, y = awkward_data(kind, 0)
    rng = np.random.default_rng(1)
    signs, bound = rng.choice([-1.0, 1.0], len(y)), {0.0: 0.5, 0.1: 4.0, 3.0: 1.0}[multiplier]
    given = sparse.csr_array(X) if kind == "mostly zero" else X
    optima = [-bounded_optimum(X, y, bound, budget=budget, tilt=signs, multiplier=multiplier) for budget in BUDGETS]
    assert_allclose(suprema(given, y, bound, signs, multiplier), optima, rtol=0, atol=1e-8)

    # Some alpha of the grid is within a tenth of the best, and the dual's value is concave and rises with alpha.
    monkeypatch.setattr(tilted_hinges, "_MOST_EXACT_ROWS", 0)
    excess = suprema(given, y, bound, signs, multiplier) - optima
    assert np.all(excess >= -1e-8)
    assert np.all(excess <= (np.array(optima) - optima[0]) / 9 + 1e-8)


def test_costs_and_class_weights_scale_each_rows_loss_and_its_tilt():
    X, y = awkward_data("plain", 1)
    signs, weights = np.random.default_rng(0).choice([-1.0, 1.0], len(y)), np.where(y > 0, 0.5, 1.0)
    both = weights * np.where(y > 0, 3.0, 1.0)
    optima = [-bounded_optimum(X, y, 2, budget=one, weights=both, tilt=signs, multiplier=0.2) for one in BUDGETS]
    found = suprema(X, y, 2, signs, 0.2, weights, costs=(1.0, 3.0))
    assert_allclose(found, np.array(optima) * both.sum() / weights.sum(), rtol=0, atol=1e-8)


@pytest.mark.parametrize("s", [0.02, 0.3, 10.0])
def test_phi_is_the_range_over_the_minimal_set(s):
    X, y = awkward_data("plain", 2)
    X, y, signs = X[:40, :4], y[:40], np.random.default_rng(0).choice([-1.0, 1.0], 40)
    multipliers = np.append(0, np.geomspace(0.01, 20, 80))
    risks = np.array([bounded_optimum(X, y, 2, budget=budget) for budget in BUDGETS])
    found = np.array([[[suprema(X, y, 2, side * signs, mu) for mu in multipliers] for side in (1, -1)]])
    phi = MultiplierBounds(risks, found, multipliers, 40).phi(np.full(4, s))
    exact = [
        -sum(
            bounded_optimum(X, y, 2, budget=one, tilt=side * signs, most_loss=risk + s, multiplier=0)
            for side in (1, -1)
        )
        for one, risk in zip(BUDGETS, risks, strict=True)
    ]
    # The multipliers are a tenth apart.
    assert np.all(phi >= np.array(exact) - 1e-8)
    assert np.all(phi <= 1.11 * np.array(exact))


def test_the_choice_comes_near_the_bayes_risk_and_knows_its_error():
    problem = CorrelatedGaussians(40)
    X, y = problem.sample(400, 0)
    model = local(alphas=25).fit(X, y)
    results = model.cv_results_
    assert problem.excess_risk(model) < 0.03
    assert model.error_.low < problem.risk(model) < model.error_.high
    assert_allclose(results["criterion"], results["risk"] + results["penalty"])
    assert model.budget_ == results["budget"][results["criterion"].argmin()] < results["budget"][-1]
    bound = np.sqrt(400 / np.log(400)) / 2
    assert_allclose([np.abs(model.decision_function(X)).max(), *results["score_bound"]], bound)
    assert model.objective_ == pytest.approx(
        SparseSVC(budget=model.budget_, score_bound=bound).fit(X, y).objective_, abs=1e-8
    )


def test_few_rows_of_many_columns_still_get_a_model():
    problem = GaussianClasses(np.outer([0, 2.5], np.arange(500) < 10))
    assert local().fit(*problem.sample(36, 0)).score(*problem.sample(500, 1)) > 0.9


@pytest.mark.parametrize("bound", [1e-6, 1e9])
def test_extreme_bounds_are_certified(bound):
    model = local(score_bound=bound).fit(*awkward_data("separable", 3))
    assert np.isfinite(model.cv_results_["criterion"]).all()


def test_noise_gets_a_small_ball_and_more_rows_a_smaller_complexity():
    rng = np.random.default_rng(0)
    few, many = (
        local(budgets=[0, 0.1, 1, 5], score_bound=3).fit(rng.standard_normal((n, 20)), np.arange(n) % 2)
        for n in (100, 1000)
    )
    assert max(few.budget_, many.budget_) < 5
    assert np.all(many.cv_results_["complexity"][1:] < few.cv_results_["complexity"][1:])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multiclass": "ovr"},
        {"reject_cost": 0.2},
        {"class_weight": "balanced"},
        {"cost_matrix": three_classes(0)[2]},
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_costs_and_rejection(n_classes, options):
    problem = GaussianClasses(3 * np.eye(n_classes, 5), np.arange(n_classes) + 2)
    if "cost_matrix" in options:
        options = {"cost_matrix": options["cost_matrix"][:n_classes, :n_classes]}
    X, y = problem.sample(300, 0)
    model = local(score_bound=3, **options).fit(X, y)
    costs = {name: options[name] for name in options.keys() & {"reject_cost", "cost_matrix"}}
    assert problem.excess_risk(model, **costs) < 0.04
    assert np.all(model.cv_results_["complexity"] > 0)


def test_cores_storage_and_saving_change_nothing(tmp_path):
    X, y = awkward_data("mostly zero", 0)
    one, two = local(score_bound=2).fit(X, y), local(score_bound=2, n_jobs=2).fit(sparse.csr_array(X), y)
    assert_allclose(one.cv_results_["complexity"], two.cv_results_["complexity"], atol=1e-7)
    save(one, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (loaded.score_bound, loaded.budget_) == (2, one.budget_)
    assert_array_equal(loaded.cv_results_["penalty"], one.cv_results_["penalty"])


@pytest.mark.parametrize("bound", [0.5, 2.0])
def test_the_estimators_solve_the_bounded_problem(bound):
    X, y = awkward_data("imbalanced", 0)
    for model in SparseSVC(0.002), SparseSVCCV(8, n_jobs=1):
        model.set_params(score_bound=bound, standardize=False, class_weight="balanced").fit(X, y)
        weights = np.where(y > 0, np.mean(y < 0), np.mean(y > 0))
        assert model.objective_ == pytest.approx(bounded_optimum(X, y, bound, model.alpha_, weights=weights), abs=1e-8)


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (local(score_bound=0), {}, "score_bound must be"),
        (SparseSVC(score_bound=-1), {}, "score_bound must be"),
        (SparseSVC(score_bound=2, loss="logistic"), {}, "need the hinge"),
        (SparseSVCCV(score_bound=2, max_features=2), {}, "max_features"),
        (local(l1_ratio=0.5), {}, "l1_ratio"),
        (local(multiclass="multi_hinge"), {}, "multi_hinge"),
        (local(alphas=[0.1]), {}, "give budgets"),
        (local(), {"groups": np.arange(60) // 2}, "independent, equally weighted rows"),
        (local(), {"sample_weight": np.arange(60)}, "independent, equally weighted rows"),
        (SparseSVCCV(selection="local"), {}, "selection must be.*local_rademacher"),
    ],
)
def test_bad_options_are_refused_by_cause(model, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*three_classes(0)[:2], **arguments)
