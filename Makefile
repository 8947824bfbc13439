PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
SPARK := .venv/spark
RSCRIPT ?= Rscript
# Between them, these read every file format, compile the solvers, draw a report, save each kind of model,
# write SQL and run the manual's guides.
QUICK_TESTS := tests/test_formula.py tests/test_model_file.py tests/test_format_1.py tests/solver/test_engine.py \
	tests/cli/test_commands.py tests/cli/test_file_forms.py tests/export/test_sql.py \
	tests/test_manual.py::test_a_page_shows_its_real_output

.PHONY: demo test test-oldest test-spark test-r docs docs-output wheel

demo: .venv/with-base
	$(BIN)/marginwise demo

test: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

test-oldest: $(OLDEST)/with-floors
	$(OLDEST)/bin/pytest -q -n 2 $(QUICK_TESTS)

test-spark: $(SPARK)/with-spark
	$(SPARK)/bin/pytest -q tests/export/on_spark.py

test-r: .venv/with-dev
	RSCRIPT=$(RSCRIPT) $(BIN)/pytest -q tests/from_r.py

docs: .venv/with-dev
	$(BIN)/mkdocs build --strict

docs-output: .venv/with-dev
	$(BIN)/python -m tests.manual

wheel: .venv/with-base
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

.venv/with-base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/with-dev: .venv/with-base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@

$(OLDEST)/with-floors: pyproject.toml .ci/floors.py
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python .ci/floors.py > $(OLDEST)/floors.txt
	$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint $(OLDEST)/floors.txt \
		--editable ".[dask]" clarabel openpyxl pyarrow pytest pytest-xdist
	touch $@

$(SPARK)/with-spark: pyproject.toml
	$(PYTHON) -m venv $(SPARK)
	$(SPARK)/bin/pip install --quiet --disable-pip-version-check --no-compile --editable . duckdb pyspark pytest
	touch $@
