PYTHON ?= python3
BIN := .venv/bin
# The torch release that the published figures were measured with.
TORCH ?= torch==2.13.0

.PHONY: report test lint

report: .venv/models
	$(BIN)/ctxlab compare --out report.html

test: .venv/dev
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/models .venv/dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-compile $(TORCH) -e ".[$(@F)]"
	touch $@
