"""Pick the Keras backend for a command, before Keras is imported."""

import importlib.util
import os

from opal_keras.errors import OpalError

_INSTALL = {"tensorflow": "pip install tensorflow", "jax": "pip install jax"}


def choose_backend(prefer: str | None = None) -> str:
    """Set `KERAS_BACKEND` to `prefer`, or else keep it, or else take one that is installed, and return it."""
    installed = [name for name in _INSTALL if importlib.util.find_spec(name)]
    name = prefer or os.environ.get("KERAS_BACKEND") or (installed or ["tensorflow"])[0]
    if name not in _INSTALL:
        raise OpalError(f"KERAS_BACKEND must be tensorflow or jax. Received: {name!r}.")
    if name not in installed:
        raise OpalError(f"The {name} backend is not installed. Run: {_INSTALL[name]}")
    os.environ["KERAS_BACKEND"] = name
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return name
