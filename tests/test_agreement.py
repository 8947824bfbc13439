"""The tests behind column screening keep their nominal error rates, and names are read as whole words."""

import numpy as np
import pytest

from marginwise.tables.agreement import TREND_LEVEL, Ties, has_trend, outcomes_of
from marginwise.tables.name_hints import Hint, hint_of

N_DRAWS = 400
TARGETS = {
    "binary": lambda rng, size: rng.integers(2, size=size),
    "rare": lambda rng, size: rng.random(size) < 0.03,
    "classes": lambda rng, size: rng.integers(5, size=size),
    "skewed": lambda rng, size: rng.lognormal(0, 2, size),
}


def at_most(rate):
    """Three standard errors above it."""
    return rate + 3 * np.sqrt(rate * (1 - rate) / N_DRAWS)


@pytest.mark.parametrize("kind", TARGETS)
def test_independent_targets_seldom_seem_tied_or_to_have_a_trend(kind):
    rng = np.random.default_rng(0)
    values = rng.integers(60, size=300).astype(float)
    outcomes = [outcomes_of(TARGETS[kind](rng, 300)) for _ in range(N_DRAWS)]
    ties = Ties.of(values)
    assert np.mean([ties.p_value(own) < 0.05 for own in outcomes]) < at_most(0.05)
    assert np.mean([has_trend(values, own) for own in outcomes]) < at_most(TREND_LEVEL)


@pytest.mark.parametrize("beyond_neighbours", [False, True])
@pytest.mark.parametrize("true", [0.1, 0.5, 0.9])
def test_the_limit_of_a_correlation_has_its_coverage(true, beyond_neighbours):
    rng = np.random.default_rng(0)
    subject = rng.integers(100, size=600)
    ties = Ties.of(subject.astype(float))
    draws = np.sqrt(true) * rng.normal(size=(N_DRAWS, 100))[:, subject]
    draws += np.sqrt(1 - true) * rng.normal(size=draws.shape)
    limits = np.array([ties.correlation(own[None], beyond_neighbours=beyond_neighbours, level=0.1) for own in draws])
    assert 0.02 < np.mean(limits > true) < at_most(0.1)


def test_a_smooth_effect_is_nothing_beyond_neighbours():
    values = np.random.default_rng(0).integers(100, size=1000).astype(float)
    outcomes, ties = np.sin(values / 10)[None], Ties.of(values)
    assert ties.correlation(outcomes, beyond_neighbours=False) > 0.99
    assert ties.correlation(outcomes, beyond_neighbours=True) < 0.01


@pytest.mark.parametrize(
    ("hint", "names"),
    [
        (Hint.SUBJECT, ["patient", "PatientID", "customer_no", "USUBJID", "subject#"]),
        (Hint.IDENTIFIER, ["id", "statement_id", "index", "row_index"]),
        (Hint.NUMBERING, ["hospital_number", "batch_code"]),
        (Hint.CATEGORY, ["postcode", "hospital_id", "job_title", "ZipCode"]),
        (Hint.QUANTITY, ["year", "dose_mg", "patient_age", "body_mass_index", "day_id"]),
        (Hint.NONE, ["statement", "valid", "price_index", "hospital_stay", "", "年"]),
    ],
)
def test_a_name_is_read_in_whole_words(hint, names):
    assert {hint_of(name) for name in names} == {hint}
