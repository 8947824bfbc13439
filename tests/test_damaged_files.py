"""Every field of a model file is removed or spoiled in turn. The file is then refused by that field, or still works."""

import json
import re
import warnings

import pytest

from marginwise import load
from marginwise.report.text import any_model_text
from marginwise.storage.files import FORMAT_VERSION, checksum
from tests.saved_models import DATA, answers, loans

LATEST = DATA / f"format_{FORMAT_VERSION}"
COLUMNS = {name: entry["columns"] for name, entry in json.loads((LATEST / "expected.json").read_text()).items()}
ROWS = loans()[0][:5]
GONE = object()


def places(value, path=()):
    """The path to each value. Of the entries of a list that are alike, only the first."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from places(item, (*path, key))
    elif isinstance(value, list):
        kinds = {
            str(item.get("type")) if isinstance(item, dict) else type(item): at for at, item in enumerate(value[:8])
        }
        for at in kinds.values():
            yield from places(value[at], (*path, at))


def changed(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], new)
    if copy[path[0]] is GONE:
        del copy[path[0]]
    return copy


def outcome(document, path, new, file, columns):
    """The message with which the changed file is refused, or None if it opens and works."""
    content = changed(document["model"], path, new)
    file.write_text(json.dumps({**document, "model": content, "checksum": checksum(content)}))
    try:
        model = load(file)
    except ValueError as error:
        return str(error)
    with warnings.catch_warnings(action="ignore"):
        try:
            any_model_text(model)
            answers(model, ROWS[columns])
        except ValueError:  # Another name or size is no fault of the file, and the rows then do not fit it.
            pass
    return None


@pytest.mark.parametrize("name", COLUMNS)
def test_a_missing_field_or_a_wrong_type_is_named(name, tmp_path):
    document = json.loads((LATEST / f"{name}.json").read_text())
    for path, value in places(document["model"]):
        if not path or isinstance(path[-1], int) or {"work", "conventions", "left_out"} & set(path[:-1]):
            continue
        if path[-1] == "type":  # It is needed only where entries of several types may stand.
            continue
        # A parameter may be of many types, but is never a bare object.
        for new in (GONE, {"odd": 1} if not isinstance(value, dict) else [1]):
            message = outcome(document, path, new, tmp_path / "model.json", COLUMNS[name])
            if "parameters" in path[-3:]:
                assert message is None or "parameters" in message or path[-1] in message, (path, message)
            else:
                assert re.search(rf"\b{path[-1]}\b", message or ""), (path, new, message)


@pytest.mark.parametrize("folder", [DATA / "format_1", LATEST], ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    "name", ["adaptive", "certified", "sparse_cv", "kernel", "tree", "histogram", "additive", "search"]
)
def test_no_damage_gives_another_kind_of_failure(folder, name, tmp_path):
    document, n_refused = json.loads((folder / f"{name}.json").read_text()), 0
    for path, value in list(places(document["model"]))[1:]:
        for new in (GONE, 10**6 if isinstance(value, int) else "odd"):
            n_refused += outcome(document, path, new, tmp_path / "model.json", COLUMNS[name]) is not None
    assert n_refused > 20


@pytest.mark.parametrize(
    ("name", "path", "field"),
    [
        ("adaptive", ("formula", "terms", 0, "factors", 0, "input"), r"terms\[0\].factors\[0\].input"),
        ("tree", ("nodes", 0, "child"), r"nodes\[0\].child"),
        ("tree", ("nodes", 0, "axis"), r"nodes\[0\].axis"),
        ("histogram", ("actions", 0), "actions"),
        ("search", ("best",), "best"),
    ],
)
def test_an_index_out_of_range_is_named(name, path, field, tmp_path):
    document = json.loads((LATEST / f"{name}.json").read_text())
    message = outcome(document, ("saved", "fitted", *path), 9999, tmp_path / "model.json", COLUMNS[name])
    assert re.search(f"`{field}` has the index 9999, which is out of range", message)


def test_a_fault_in_a_file_of_format_1_is_named_too(tmp_path):
    document = json.loads((DATA / "format_1" / "adaptive.json").read_text())
    model = ("$AdaptiveClassifier", "_model", "$Model")
    for path, new, words in [
        ((*model, "hinge_coef"), GONE, "_model.hinge_coef` is missing"),
        ((*model, "term_means"), "odd", "_model.term_means` must be"),
        ((*model, "dictionary", "$Dictionary", "columns", "$array", 2, 0), 99, "dictionary.columns` has an index"),
    ]:
        assert words in outcome(document, path, new, tmp_path / "model.json", COLUMNS["adaptive"])
