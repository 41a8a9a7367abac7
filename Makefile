PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
BENCH := .venv-bench/$(SCRIPTS)

.PHONY: demo test lint bench

demo: .venv/.product
	$(BIN)/somlens cluster examples/iris.csv -k 3 --truth species -o iris.somlens --force

# Idle BLAS and OpenMP threads would spin on the other worker's core, and without bytecode each of
# the many processes would compile the package again.
test: export OPENBLAS_THREAD_TIMEOUT = 4
test: export OMP_WAIT_POLICY = passive
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/.tools
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-bench/.peers
	$(BENCH)/python -m benchmarks $(SUITES)

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.tools: .venv/.product
	$(BIN)/python -m pip install -q -e ".[plot,dask,sql]" --group test --group lint
	touch $@

.venv-bench/.peers: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	$(BENCH)/python -m pip install -q -e ".[plot,dask,sql]"
	$(BENCH)/python -m benchmarks.install
	touch $@
