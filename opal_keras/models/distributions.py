"""TensorFlow Probability's distributions on NumPy arrays, the same on either backend."""

import importlib
from functools import cache
from types import ModuleType

from opal_keras.backend import without_tensorflow


@cache
def load_distributions() -> ModuleType:
    """`tfp.substrates.numpy.distributions`, imported with TensorFlow out of sight.

    The substrate needs no TensorFlow. But if that is loaded, TFP demands `tf-keras`; and if it is merely
    installed, TFP loads it, which costs a JAX user seconds.
    """
    with without_tensorflow():
        return importlib.import_module("tensorflow_probability.substrates.numpy.distributions")
