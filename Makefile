PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-tensorflow test-jax

demo: .venv/installed
	$(BIN)/opal generate horse --count 32 --out out/demo --overwrite

# Two processes side by side, whose tiny models gain nothing from threads. The tests that use no backend run once.
# So do the slow ones that only string together what others test on both: the recipes, `opal tune` and the browser.
test: export OMP_NUM_THREADS = 1
test: export TF_NUM_INTRAOP_THREADS = 1
test: .venv/installed
	@$(MAKE) --no-print-directory -j2 --output-sync test-tensorflow test-jax

test-tensorflow:
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q -p no:cacheprovider --ignore tests/recipes

test-jax:
	KERAS_BACKEND=jax $(BIN)/pytest -q -p no:cacheprovider -m keras \
		--ignore tests/cli/test_tune.py --ignore tests/studio/test_page.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[jax,studio,tune,dev]'
	touch $@
