"""Start Keras for a command: on the right backend, and without the backend's chatter.

This changes the whole process, so nothing outside the `opal` command calls it.
"""

import gc
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from opal_keras.cli.memory import keep_freed_memory
from opal_keras.errors import OpalError

_INSTALL = {"tensorflow": "pip install tensorflow", "jax": "pip install 'opal-keras[jax]'"}
_LOGGERS = ("absl", "tensorflow", "jax._src.xla_bridge")


def choose_backend(prefer: str | None = None) -> str:
    """Import Keras on `prefer`, or else on `KERAS_BACKEND`, or else on a backend that is installed, and return which.

    A Keras that is already imported stays as it is.
    """
    if "keras" in sys.modules:
        return str(sys.modules["keras"].backend.backend())
    installed = [name for name in _INSTALL if importlib.util.find_spec(name)]
    name = prefer or os.environ.get("KERAS_BACKEND") or (installed or ["tensorflow"])[0]
    if name not in _INSTALL:
        raise OpalError(f"KERAS_BACKEND must be tensorflow or jax. Received: {name!r}.")
    if name not in installed:
        raise OpalError(f"The {name} backend is not installed. Run: {_INSTALL[name]}")
    os.environ["KERAS_BACKEND"] = name
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:  # the user wants the backend's log
        _import_keras(name)
        return name
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with _silenced(2):
        _import_keras(name)
    for logger in _LOGGERS:
        logging.getLogger(logger).setLevel(logging.ERROR)
    return name


def _import_keras(backend: str) -> None:
    keep_freed_memory()
    # When Keras first saves anything it imports TensorFlow if it can, and remembers if it cannot. On JAX that would
    # cost seconds and 500 MB for nothing, so it is made to look while TensorFlow is hidden.
    hidden = _without_tensorflow() if backend == "jax" and "tensorflow" not in sys.modules else nullcontext()
    with hidden, _uncollected():
        import keras

        keras.saving.serialize_keras_object(keras.initializers.Zeros())


@contextmanager
def _uncollected() -> Iterator[None]:
    """Never search what is made in here for garbage. A backend's million objects all stay, and it takes a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _without_tensorflow() -> Iterator[None]:
    """Imports in here find no TensorFlow."""
    sys.modules["tensorflow"] = None  # type: ignore[assignment]  # Python's own way to say that a module is absent
    try:
        yield
    finally:
        del sys.modules["tensorflow"]


@contextmanager
def _silenced(descriptor: int) -> Iterator[None]:
    """Discard what is written to a file descriptor. Native libraries write there before they read any setting."""
    sys.stdout.flush()
    sys.stderr.flush()
    kept = os.dup(descriptor)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(kept, descriptor)
        os.close(kept)
