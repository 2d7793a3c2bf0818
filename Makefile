PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
LOWEST := .venv-lowest/bin
TEST := pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-lowest lint

demo: .venv/.installed
	$(BIN)/pareto-shell demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/$(TEST)

# Old libraries have warnings of their own, so here none is an error.
test-lowest: .venv-lowest/.installed
	OMP_NUM_THREADS=1 $(LOWEST)/$(TEST) -W default

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PyTorch goes first and alone, so that no other package's range chooses its build.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable ".[dev]"
	touch $@

# The lowest version of each dependency that pyproject.toml allows. uv keeps what is installed, so
# PyTorch and the test tools stay as in constraints.txt.
# The materials extra is left out, as it would raise SciPy.
.venv-lowest/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/pip install --quiet --constraint constraints.txt --no-deps torch
	$(LOWEST)/pip install --quiet --constraint constraints.txt --no-warn-conflicts \
		hypothesis pytest pytest-xdist setuptools uv
	$(LOWEST)/uv pip install --python $(LOWEST)/python --resolution lowest-direct \
		--editable ".[chemistry,cluster,formulas,sql]"
	touch $@
