"""TensorFlow Probability's distributions on NumPy arrays, against which our formulas are tested."""

import importlib
import sys
from functools import cache


@cache
def distributions():
    """TFP demands `tf-keras` if it sees TensorFlow, which its NumPy substrate does not need."""
    loaded, sys.modules["tensorflow"] = sys.modules.get("tensorflow"), None
    try:
        return importlib.import_module("tensorflow_probability.substrates.numpy.distributions")
    finally:
        del sys.modules["tensorflow"]
        if loaded:
            sys.modules["tensorflow"] = loaded
