"""Predicting must start fast, so what it needs is imported without the slow packages."""

import pickle
import subprocess
import sys

from marginwise import DyadicTreeClassifier, hinge_path
from marginwise.selection import Intervals


def loaded_packages(code, folder):
    code += "\nimport sys; print(*{name.split('.')[0] for name in sys.modules})"
    process = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return set(process.stdout.split())


def test_fitted_paths_trees_and_intervals_need_no_numba(tmp_path):
    X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]
    fitted = hinge_path(X, y), DyadicTreeClassifier(2, None).fit(X, y).tree_, Intervals().fit(X, y)
    (tmp_path / "fitted.pickle").write_bytes(pickle.dumps(fitted))
    code = """
import pickle
import numpy as np
import marginwise.selection
import marginwise.solvers.simplex.losses
from marginwise import CertificateError

with open("fitted.pickle", "rb") as file:
    path, tree, intervals = pickle.load(file)
solution = path.at(alpha=0.1)
assert abs(solution.dual.sum() - solution.objective) < 1e-8
assert tree.labels[tree.leaves(np.array([[0], [1000]]))].tolist() == [0, 1]
assert intervals.predict([[0.0], [3.0]]).tolist() == [0, 1]
"""
    assert "numba" not in loaded_packages(code, tmp_path)


def test_the_runtime_support_imports_nothing_slow(tmp_path):
    code = "from marginwise.support import memory, parallel, progress"
    assert loaded_packages(code, tmp_path).isdisjoint({"joblib", "numba", "sklearn"})


def test_the_commands_that_apply_a_model_import_nothing_slow(tmp_path):
    assert loaded_packages("import marginwise.cli.applying", tmp_path).isdisjoint({"numba", "scipy", "sklearn"})
