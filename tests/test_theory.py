import numpy as np
import pytest
from scipy.stats import norm

from marginwise import theory

PROBLEMS = [
    theory.Ring(2),
    theory.BoundaryFragment(2, 1),
    theory.Segments(4, 0.5),
    theory.RejectBand(0.2, 1),
    theory.GaussianClasses(np.eye(3), [3, 2, 1]),
    theory.CorrelatedGaussians(15),
    theory.TwoPoints(10),
    theory.LocalMargins(),
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_integrated_risks_agree_with_samples(problem):
    X, y = problem.sample(200_000, 0)
    for rule in (lambda X: (X[:, 0] > 0.4) * 1, lambda X: problem.probabilities(X).argmax(axis=1)):
        assert problem.risk(rule) == pytest.approx(np.mean(rule(X) != y), abs=0.005)
    assert problem.excess_risk(rule) == pytest.approx(0, abs=1e-12)


def test_closed_forms():
    assert theory.Ring().bayes_risk() == pytest.approx((np.exp(-2.25) - np.exp(-4)) / 2, abs=3e-5)
    assert theory.GaussianClasses([[0], [2]]).bayes_risk() == pytest.approx(norm.cdf(-1), abs=1e-4)
    assert theory.CorrelatedGaussians(10).bayes_risk() == pytest.approx(norm.cdf(-np.sqrt(2.5 / 1.9)), abs=2e-3)
    X, y = theory.Ring().balanced_sample(500, 0)
    assert np.all(np.abs((X[y == 1] ** 2).sum(axis=1) - 6.25) <= 1.75)


@pytest.mark.parametrize("gamma", [0, 0.5, 1, 2])
def test_the_margin_exponent_is_recovered(gamma):
    problems = [theory.BoundaryFragment(gamma=gamma), theory.Segments(gamma=gamma), theory.RejectBand(gamma=gamma)]
    for problem in problems:
        probabilities = problem.probabilities(problem.sample(50_000, 0)[0])
        estimate = theory.decision_margin_exponent(probabilities, reject_cost=getattr(problem, "reject_cost", None))
        assert estimate == pytest.approx(gamma, abs=0.08)


@pytest.mark.parametrize(
    ("law", "reject_cost", "gamma"),
    [
        (lambda x: [0.7 + 0 * x, 0.3 * x, 0.3 * (1 - x)], None, 1),  # The two lesser classes tie.
        (lambda x: [1 - 0.1 * x**2, 0.1 * x**2], None, 2),  # One class nears certainty.
        (lambda x: [1 - 0.1 * x**2, 0.1 * x**2], 0.3, 0),  # ... which does not count under rejection.
        (lambda x: [0.7 + 0.1 * np.sqrt(x), 0.3 - 0.1 * np.sqrt(x)], 0.3, 0.5),
    ],
)
def test_the_thesiss_margin_takes_every_pair(law, reject_cost, gamma):
    probabilities = np.column_stack(law(np.random.default_rng(0).random(50_000)))
    assert theory.margin_exponent(probabilities, reject_cost=reject_cost) == pytest.approx(gamma, abs=0.08)


def test_the_bounds_19_and_26_by_hand():
    bound = theory.vc_complexity_bound(0.1, 5, 0.4, 1000, t=3, epsilon=0.5, K3=2, K4=20 / np.e)
    assert bound == pytest.approx(0.05 + 0.005 * (6 + 20))
    with pytest.raises(ValueError, match="needs n above"):
        theory.vc_complexity_bound(0.1, 5, 0.4, 10, t=3, epsilon=0.5, K3=2, K4=1)
    # The v of the two models are 0.1 and 0.02. The second gives the oracle term, and the first the remainder.
    bound = theory.general_selection_bound(
        [0.2, 0.05], [0.1, 0], [0.02, 0.1], [0.25, 0.01], 300, t=6, epsilon=0.5, c=0.5
    )
    assert bound == pytest.approx(2 * ((0.05 + 0.1 + 0.02 + 4 / 300) + (0.1 - 0.05 - 0.01)))


@pytest.mark.parametrize("roughness", [1.5, 3])
def test_the_boundary_has_the_chosen_roughness(roughness):
    boundary, u, steps = theory.BoundaryFragment(roughness).boundary, np.linspace(0, 1, 3001), 2.0 ** -np.arange(5, 11)
    changes = [np.std(boundary(u + step) - boundary(u)) for step in steps]
    assert np.polyfit(np.log(steps), np.log(changes), 1)[0] == pytest.approx(1 / roughness, abs=0.05)


def test_theorem_2():
    assert theory.TwoPoints(10).wrong_choice_probability() == pytest.approx(0.057, abs=5e-4)
    assert theory.TwoPoints(10**8, mirrored=True).wrong_choice_probability() == pytest.approx(0.0786, abs=1e-4)
    problem = theory.TwoPoints(50)
    assert problem.excess_moments(lambda X: 1) == pytest.approx((0.01, 0.01 - 0.01**2))
    assert problem.excess_moments(lambda X: 0)[0] == pytest.approx(2 * 0.99 * 0.1)


def test_proposition_2():
    problem = theory.LocalMargins(kappa=5)
    tightness = []
    for k in (5, 10, 20):
        (mean_0, variance_0), (mean_1, variance_1) = (problem.excess_moments(problem.classifier(k, y)) for y in (0, 1))
        assert mean_0 == pytest.approx(mean_1)
        assert variance_1 / variance_0 <= 2.0**-k
        tightness.append(variance_0**2.5 / mean_0)
    assert np.ptp(tightness) < 0.1 * max(tightness)


def test_the_conjugate_is_the_supremum():
    y = np.linspace(0, 3, 300_001)
    assert theory.power_conjugate(0.7, 1.5)(0.9) == pytest.approx(np.max(0.9 * y - 0.7 * y**3))


def test_bounds_and_rates_by_hand():
    assert theory.theoretical_alpha(12_000_000) > 4 > theory.theoretical_alpha(13_000_000)
    assert theory.estimation_error(5, 0.1, kappa=1) == pytest.approx(2 * 2 * 18 * 0.01 * 5)
    slack = 0.02 * np.sqrt(np.log(100) / 100)
    assert theory.oracle_bound([0.5, 0.1], [1, 5], 0.01, 100, kappa=1) == pytest.approx(3 * (0.1 + 0.036 + slack))
    exponents = [theory.boundary_fragment_exponent(*pair) for pair in [(1, 1), (2, 3), (1, 0), (2, 0)]]
    assert exponents == pytest.approx([1 / 2, 1 / 3, 1 / 2, 2 / 3])
    model, common = ([0.1], [0.07], [theory.power_conjugate(1)], 100), {"t": 3, "epsilon": 0.5}
    bound = theory.penalized_selection_bound(*model, c=0.5, C1=1, C2=0.5, **common)
    assert bound == pytest.approx(2 * (0.2 + 0.105 + 2 * 0.06 + 0.02))
    bound = theory.local_rademacher_bound(*model, K=2, q=2, **common)
    assert bound == pytest.approx(2 * (0.2 + 0.09 + (1 + np.sqrt(2)) * 0.06 + 0.02))
