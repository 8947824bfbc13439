import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from marginwise import SparseSVC, load, save
from tests.odd_models import TWO, X, odd_examples
from tests.saved_models import DATA, answers

EXPECTED = json.loads((DATA / "format_1" / "expected_odd.json").read_text())


def assert_answers(model, rows, expected):
    found = answers(model, rows[:12])
    for method, said in expected.items():
        assert np.array(found[method]).dtype == np.array(said).dtype
        assert_allclose(found[method], said, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_gives_its_answers_also_when_saved_again(name, tmp_path):
    _, rows, _, _ = odd_examples()[name]
    model = load(DATA / "format_1" / f"odd_{name}.json")
    assert_answers(model, rows, EXPECTED[name])
    save(model, tmp_path / "again.json")
    assert_answers(load(tmp_path / "again.json"), rows, EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_new_fit_is_saved_with_parameters_that_fit_the_same_again(name, tmp_path):
    model, rows, target, arguments = odd_examples()[name]
    save(model.fit(rows, target, **arguments), tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert answers(loaded, rows) == answers(model, rows)
    assert answers(clone(loaded).fit(rows, target, **arguments), rows) == answers(model, rows)


def test_classes_that_json_cannot_hold_are_refused(tmp_path):
    model = SparseSVC().fit(X, np.datetime64("2020-01-01") + TWO)
    with pytest.raises(ValueError, match="Cannot save labels or arrays of the type datetime64"):
        save(model, tmp_path / "model.json")
