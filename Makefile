PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-tensorflow test-jax test-all check-install

demo: .venv/installed
	$(BIN)/opal generate horse --count 32 --out out/demo --overwrite

# Two processes side by side, whose tiny models gain nothing from threads. The tests of the networks and of `fit` run on
# both backends. The others string those together and take minutes to compile, so they run once; `test-all` runs them twice.
ON_BOTH := $(addprefix tests/,layers losses engine models/test_keras_contract.py cli/test_backend.py)
ON_TENSORFLOW := $(addprefix tests/,serving saving cli data rendering scenes test_source_map.py test_docs.py test_preset.py models/test_gradients.py)
PYTEST := OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 $(BIN)/pytest -q -p no:cacheprovider

test: .venv/installed
	@$(MAKE) --no-print-directory -j2 --output-sync test-tensorflow test-jax

test-tensorflow:
	KERAS_BACKEND=tensorflow $(PYTEST) -m "not slow" $(ON_BOTH) $(ON_TENSORFLOW)

test-jax:
	KERAS_BACKEND=jax $(PYTEST) -m "not slow" tests $(ON_BOTH) $(addprefix --ignore ,$(ON_TENSORFLOW))

test-all: .venv/installed
	KERAS_BACKEND=tensorflow $(PYTEST)
	KERAS_BACKEND=jax $(PYTEST) -m keras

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
	$(BIN)/pip install --quiet --no-compile --editable '.[jax,studio,tune,dev]'
	touch $@
