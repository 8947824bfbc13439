"""Paths that stop early lose nothing against paths that are followed to the end."""

from types import SimpleNamespace
from unittest.mock import Mock, patch

import numpy as np
import pytest

from marginwise import AdaptiveClassifier
from marginwise.learning import tuning
from marginwise.learning.reference import early_stopping
from tests.test_short_formula import sample


class Curve:
    """A path whose held-out losses are known. Its alphas are minus their places."""

    def __init__(self, all_losses, length):
        self._all, self.losses = all_losses, all_losses[:length]
        self.points = [SimpleNamespace(alpha=-at, scores=Mock()) for at in range(length)]

    def extended(self, alphas):
        return Curve(self._all, len(self.losses) + len(alphas))

    def ended(self):
        return self


def lengths_after_race(*curves, tie=0.0, n_first=3):
    grid = early_stopping.Grid(-np.arange(6), n_first)
    with patch.multiple(early_stopping, alpha_grid=lambda path: grid, tie=lambda *_: tie):
        paths = early_stopping.early_stop([Curve(losses, n_first) for losses in curves])
    return [len(path.losses) for path in paths]


LEADER = [0.40, 0.35, 0.33, 0.34, 0.35, 0.36]


def test_a_path_ends_two_steps_after_its_least_loss_or_with_its_grid():
    assert lengths_after_race(LEADER) == [5]
    assert lengths_after_race([0.6, 0.5, 0.4, 0.3, 0.2, 0.1]) == [6]


def test_a_family_that_is_behind_goes_on_only_while_it_could_catch_up():
    slow, quick = [0.50, 0.485, 0.48, 0.475, 0.47, 0.465], [0.60, 0.50, 0.42, 0.36, 0.32, 0.30]
    assert lengths_after_race(slow, LEADER, quick) == [3, 5, 6]


def test_a_family_that_starts_late_is_not_given_up():
    assert lengths_after_race([0.70, 0.70, 0.68, 0.45, 0.25, 0.2], LEADER) == [6, 5]


def test_a_family_goes_on_if_it_could_tie():
    close = [0.385, 0.365, 0.36, 0.359, 0.358, 0.357]
    assert lengths_after_race(close, LEADER) == [3, 5]
    assert lengths_after_race(close, LEADER, tie=0.01) == [4, 5]


@pytest.mark.parametrize("seed", range(2))
def test_the_formula_is_that_of_a_search_that_gives_up_on_no_family(seed, monkeypatch):
    X, y = sample(2000, 6, lambda X: 2 * X[:, 0] * X[:, 1] + 2 * np.sin(3 * X[:, 2:]).sum(axis=1), seed)
    model = AdaptiveClassifier().fit(X, y)
    monkeypatch.setattr(tuning, "GAINS_TO_CATCH_UP", np.inf)
    patient = AdaptiveClassifier().fit(X, y)
    assert model.formula(17) == patient.formula(17)
    assert len(model.cv_results_["alpha"]) < len(patient.cv_results_["alpha"])
