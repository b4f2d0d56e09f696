PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Installing compiles these, so a change to one installs again.
CORE := setup.py $(wildcard heuristics/fragpack_heuristics/core/*.py heuristics/fragpack_heuristics/core/*.pyx)

.PHONY: demo test lint benchmark clean

demo: $(VENV)/installed
	$(BIN)/fragpack solve instances/greedy-trap.json
	$(BIN)/fragpack compare instances/greedy-trap.json

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed
	$(BIN)/python -m benchmarks.cluster "$(TRACE)"

clean:
	rm -rf $(VENV) build dist heuristics/fragpack_heuristics/core/_compiled.*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml $(CORE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[report]'
	touch $@

$(VENV)/installed-dev: pyproject.toml $(CORE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
