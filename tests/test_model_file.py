import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from marginwise import KernelSVC, RejectOptionClassifier, SparseSVC, SparseSVCCV, load, save
from marginwise.report import Report
from marginwise.report.text import any_model_text
from marginwise.storage import files as models
from tests.saved_models import DATA, answers, examples, loans

X, y = np.arange(40.0).reshape(20, 2) % 7, np.arange(20) % 2


@pytest.mark.parametrize("name", examples())
def test_a_loaded_model_is_the_saved_one(name, tmp_path):
    model, columns, target = examples()[name]
    table = loans()[0][columns]
    save(model.fit(table, target), tmp_path / "first.json", allow_training_rows=True)
    loaded = load(tmp_path / "first.json")
    save(loaded, tmp_path / "second.json", allow_training_rows=True)
    assert answers(loaded, table) == answers(model, table)
    assert answers(clone(loaded).fit(table, target), table) == answers(model, table)
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()


@pytest.mark.parametrize("version", range(1, models.FORMAT_VERSION + 1))
def test_files_of_every_released_format_open(version):
    folder, table = DATA / f"format_{version}", loans()[0][:12]
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        model = load(folder / f"{name}.json")
        assert any_model_text(model)
        for method, said in answers(model, table[expected["columns"]]).items():
            if np.array(said).dtype.kind == "f":
                assert_allclose(said, expected["answers"][method], rtol=1e-9, atol=1e-9)
            else:
                assert said == expected["answers"][method]
    assert "separated by commas" in Report(load(folder / "adaptive.json")).html()


def test_what_may_not_be_saved_is_named(tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(ValueError, match=r"model\.estimator: it is a LogisticRegression"):
        save(RejectOptionClassifier(LogisticRegression()).fit(X, y), path)
    with pytest.raises(ValueError, match=r"model\.kernel: it is the function <lambda>"):
        save(KernelSVC(lambda A, B: A @ B.T).fit(X, y), path, allow_training_rows=True)
    with pytest.raises(ValueError, match="support_vectors_ holds rows of the training data"):
        save(KernelSVC().fit(X, y), path)
    with pytest.raises(NotFittedError):
        save(SparseSVC(), path)
    assert not list(tmp_path.iterdir())


def test_a_model_file_holds_nothing_per_row(tmp_path):
    sizes = []
    for copies in (1, 50):
        rows = np.tile(X, (copies, 1)) + np.random.default_rng(0).random((20 * copies, 2))
        save(SparseSVCCV(5).fit(rows, np.tile(y, copies)), tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0]


def test_layout_does_not_matter_and_only_listed_classes_are_built(tmp_path):
    path = tmp_path / "model.json"
    save(SparseSVC().fit(X, y), path)
    document = json.loads(path.read_text())
    path.write_bytes(json.dumps(document, indent=2).replace("\n", "\r\n").encode("utf-16"))
    assert load(path).n_features_in_ == 2
    document["model"]["saved"]["kind"] = "pathlib.Path"
    path.write_text(json.dumps({**document, "checksum": models.checksum(document["model"])}))
    with pytest.raises(ValueError, match="does not hold a valid model"):
        load(path)
