import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from opal_keras.cli.memory import keep_freed_memory

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


# Compiling takes most of the tests' time, and their models are too small to gain from it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")
gc.set_threshold(200_000, 20, 50)  # tracing makes millions of objects that stay
keep_freed_memory()


def optimise_graphs(wanted):
    import keras

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not wanted})


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("keras"):
        optimise_graphs(bool(item.get_closest_marker("optimised")))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("OPAL_DATA"):
        pytest.skip("OPAL_DATA names no folder")
    return Path(os.environ["OPAL_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
