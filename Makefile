PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-tensorflow test-jax check-install

demo: .venv/installed
	$(BIN)/opal generate horse --count 32 --out out/demo --overwrite

# Two processes side by side, whose tiny models gain nothing from threads. The tests that use no backend run once.
# So do the slow ones that only string together what others test on both: the recipes and `opal tune`.
test: export OMP_NUM_THREADS = 1
test: export TF_NUM_INTRAOP_THREADS = 1
test: .venv/installed
	@$(MAKE) --no-print-directory -j2 --output-sync test-tensorflow test-jax

test-tensorflow:
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q -p no:cacheprovider --ignore tests/recipes

test-jax:
	KERAS_BACKEND=jax $(BIN)/pytest -q -p no:cacheprovider -m keras \
		--ignore tests/cli/test_tune.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Not part of CI, as it downloads TensorFlow for each Python. The git URL gives what is committed; the wheel, the tree.
check-install: PYTHONS ?= 3.11 3.13
check-install: .venv/installed
	set -e; unset PYTHONPATH; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m build --outdir "$$scratch" >"$$scratch/log" || { cat "$$scratch/log"; exit 1; }; \
	for python in $(PYTHONS); do \
		micromamba create -qy -p "$$scratch/$$python" --override-channels -c conda-forge python=$$python; \
		for source in "$$scratch"/*.whl "git+file://$(CURDIR)"; do \
			tests/check_install.sh "$$scratch/$$python/bin/python" "$$source"; \
		done; \
	done

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[jax,studio,tune,dev]'
	touch $@
