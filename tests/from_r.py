"""The manual's recipe for R runs through reticulate. `make test-r` runs this file, which pytest does not collect."""

import os
import re
import subprocess
import sys

import pandas as pd
from numpy.testing import assert_allclose

from marginwise import load
from tests.manual import ROOT

# These follow the recipe, and hand its results to the test.
EPILOGUE = """
stopifnot(is.matrix(risk), is.numeric(model$performance_$concordance$value), is.data.frame(model$terms_))
write.csv(data.frame(X, risk = risk[, 1]), "from_r.csv", row.names = FALSE)
"""


def test_the_recipe_gives_the_model_that_python_reads(tmp_path):
    page = (ROOT / "docs" / "guides" / "r.md").read_text("utf-8")
    recipe = "".join(re.findall(r"^```r\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    (tmp_path / "recipe.R").write_text(recipe + EPILOGUE, "utf-8")
    command = [os.environ.get("RSCRIPT", "Rscript"), "recipe.R"]
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "log relative hazard of death" in result.stdout

    model, rows = load(tmp_path / "model.json"), pd.read_csv(tmp_path / "from_r.csv")
    assert rows.isna().any(axis=None), "The recipe should show that NA arrives as a missing value."
    assert model.performance_.concordance.low > 0.5
    assert_allclose(model.predict_risk(rows)[:, 0], rows["risk"], rtol=1e-9)
