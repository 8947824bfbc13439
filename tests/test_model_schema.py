"""The schema of the model file agrees with the estimators, and with its page in the manual."""

import inspect
import re
from pathlib import Path

import pytest

from marginwise.storage import files  # noqa: F401  (it imports every entry)
from marginwise.storage.entries import Entry, Plain
from marginwise.storage.fit_entries import FitState
from marginwise.storage.kinds import KINDS, SPLITTER_PARAMETERS

PAGE = (Path(__file__).parent.parent / "docs" / "model-file.md").read_text("utf-8")
#: For each row of a table, the words that it has in backticks.
ROWS = [set(re.findall(r"`(\w+)`", line)) for line in PAGE.splitlines() if line.startswith("|")]
ENTRIES = [entry for base in (Entry, Plain, FitState) for entry in base.__subclasses__() if entry is not FitState]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.__name__)
def test_an_entry_has_a_row_with_its_type_and_all_its_keys(entry):
    keys = set(entry.__struct_encode_fields__) | {entry.__struct_config__.tag} - {None}
    assert any(keys <= row for row in ROWS), f"docs/model-file.md has no row with {sorted(keys)}"


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_has_a_row_with_its_state_and_all_its_parameters(name):
    kind = KINDS[name]
    words = {name, kind.class_name, kind.state, *kind.parameters} - {None}
    assert any(words <= row for row in ROWS), f"docs/model-file.md has no row with {sorted(words)}"


def test_the_parameters_of_splitters_have_a_row():
    assert any(set(SPLITTER_PARAMETERS) <= row for row in ROWS)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.module.startswith("marginwise")])
def test_a_kind_lists_the_parameters_of_its_class(name):
    kind = KINDS[name]
    assert set(kind.parameters) == set(inspect.signature(kind.load()).parameters)
