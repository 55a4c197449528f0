PYTHON ?= python3
BIN := .venv/bin
# Options for pytest, such as `make test ARGS="-k olmes"`.
ARGS ?=

.PHONY: run test test-slow lint format generated perf world olmix

run: .venv/.run
	$(BIN)/snakemake

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -m slow $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: .venv/.dev
	$(BIN)/ruff format
	$(BIN)/snakefmt Snakefile rules

generated: .venv/.dev
	$(BIN)/python docs/generate.py

perf: .venv/.dev
	$(BIN)/python perf/peers.py $(ARGS)

world: .venv/.dev
	$(BIN)/python -m validation.world $(ARGS)

olmix: .venv/.dev
	$(BIN)/snakemake --configfile config/web.yaml -- map
	$(BIN)/python -m validation.olmix $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml envs/constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
