"""Open a saved model."""

import os
from typing import Any

import keras

from opal_keras.errors import OpalError
from opal_keras.models.generator import Generator
from opal_keras.saving.model_file import model_path, read_taxonomy


def load_model(path: str | os.PathLike[str] | None = None, compile: bool = False) -> Any:
    """The model in a `.keras` file, or the preset. With `compile`, its optimizer too, to train on.

    Keras' safe mode applies, so no code from the file runs.
    """
    file = model_path(path)
    read_taxonomy(file)
    try:
        model = keras.saving.load_model(file, compile=compile)
    except Exception as error:  # a damaged archive fails in many ways, deep inside Keras
        cause = str(error).rpartition("Exception encountered: ")[2].strip().partition("\n")[0]
        raise OpalError(f"Cannot read the model {file}: {cause:.300}") from error
    if not isinstance(model, Generator):
        raise OpalError(f"{file} holds a {type(model).__name__}, which cannot generate objects.")
    return model
