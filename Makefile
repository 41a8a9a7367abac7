PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint

demo: .venv/.product
	$(BIN)/somlens cluster examples/iris.csv -k 3 --truth species -o iris.somlens --force

test: .venv/.tools
	$(BIN)/python -m pytest -q -n 2

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.tools: .venv/.product
	$(BIN)/python -m pip install -q -e ".[plot,dask]" --group test --group lint
	touch $@
