PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs wheel

demo: .venv/with-base
	$(BIN)/marginwise demo

test: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

docs: .venv/with-dev
	$(BIN)/mkdocs build --strict

wheel: .venv/with-base
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

.venv/with-base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/with-dev: .venv/with-base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
