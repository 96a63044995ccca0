PYTHON ?= python3
BIN := .venv/bin

.PHONY: repro test lint pytest

repro: .venv/installed
	$(BIN)/causalshift repro

test: .venv/installed
	$(MAKE) --jobs=2 lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: .venv/installed
	$(BIN)/pytest -n 3 --dist loadgroup

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable '.[dev]'
	touch $@
