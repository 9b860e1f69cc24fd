"""TensorFlow Probability's distributions on NumPy arrays, the same on either backend."""

import importlib
import sys
from functools import cache
from types import ModuleType


@cache
def load_distributions() -> ModuleType:
    """`tfp.substrates.numpy.distributions`, imported with TensorFlow out of sight.

    The substrate needs no TensorFlow. But if that is loaded, TFP demands `tf-keras`; and if it is merely
    installed, TFP loads it, which costs a JAX user seconds.
    """
    loaded = sys.modules.get("tensorflow")
    sys.modules["tensorflow"] = None  # type: ignore[assignment]  # Python's own way to say that a module is absent
    try:
        return importlib.import_module("tensorflow_probability.substrates.numpy.distributions")
    finally:
        del sys.modules["tensorflow"]
        if loaded:
            sys.modules["tensorflow"] = loaded
