PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-tensorflow test-jax

demo: .venv/installed
	$(BIN)/opal generate horse --count 32 --out out/demo --overwrite

# Two processes side by side. The tests that use no backend run once.
test: .venv/installed
	@$(MAKE) --no-print-directory -j2 --output-sync test-tensorflow test-jax

test-tensorflow:
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q -p no:cacheprovider

test-jax:
	KERAS_BACKEND=jax $(BIN)/pytest -q -p no:cacheprovider -m keras

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[jax,studio,tune,dev]'
	touch $@
