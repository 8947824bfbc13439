"""Under NUMBA_DISABLE_JIT=1 every solver runs as plain Python, and reaches the same optimum."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from marginwise import AdaptiveClassifier, DyadicTreeClassifier, KernelSVC, SparseSVC, SparseSVCCV, hinge_path
from marginwise.selection import Intervals


def results():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((70, 4)) * (rng.random((70, 4)) < 0.8)
    three = (X[:, :3] + rng.standard_normal((70, 3))).argmax(axis=1)
    two = three == 0
    # Both working sets come into play only with this many rows, or columns.
    tall, wide = rng.standard_normal((5200, 2)), rng.standard_normal((12, 150))
    found = {
        "tall": hinge_path(tall, tall[:, 0] > rng.standard_normal(5200), [0.2, 0.17, 0.15]).objectives,
        "wide": hinge_path(wide, np.arange(12) % 2, [0.3, 0.1, 0.01]).objectives,
        "tree": DyadicTreeClassifier(8, None).fit(X[:, :2], three).results_["risk"],
        "intervals": Intervals(2).fit(X[:, :1], two).score(X[:, :1], two),
        "kernel": KernelSVC(multiclass="multi_hinge").fit(X[:30], three[:30]).objective_,
        "cv": SparseSVCCV(4, cv=2).fit(X, two).coef_,
        "adaptive": AdaptiveClassifier(dictionary="linear", cv=2).fit(X, two).predict_proba(X),
    }
    for name, matrix in {"dense": X, "sparse": sparse.csr_array(X)}.items():
        found[f"exact path, {name}"] = hinge_path(matrix, two).objectives
        found[f"multi-hinge, {name}"] = SparseSVC(alpha=0.02, multiclass="multi_hinge").fit(matrix, three).objective_
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def test_plain_python_gives_the_compiled_results():
    code = "import json, tests.test_without_jit as module; print(json.dumps(module.results()))"
    process = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", code],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    plain = json.loads(process.stdout)
    for name, expected in results().items():
        # The kernel solver stops at a relative gap of 1e-7, and the simplex at an absolute one of 1e-8.
        assert_allclose(plain[name], expected, rtol=1e-7, atol=1e-8, err_msg=name)
