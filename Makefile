PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/.installed

.PHONY: demo install test test-slow lint

demo: $(ENVIRONMENT)
	@$(BIN)/recsys run

install: $(ENVIRONMENT)

test: $(ENVIRONMENT)
	$(BIN)/pytest -m "not slow"

# Faults that take minutes to play out, installs outside the checkout, and a Ray cluster.
test-slow: $(ENVIRONMENT)
	$(BIN)/pytest -m slow

lint: $(ENVIRONMENT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(ENVIRONMENT): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
