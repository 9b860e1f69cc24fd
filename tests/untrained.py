"""One tiny model with random weights, compiled once for all the tests of the commands and the studio."""

import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

import opal_keras
from opal_keras.cli import main
from tests import drawn

_FOLDER = tempfile.TemporaryDirectory()


@cache
def model_file():
    import keras

    keras.utils.set_random_seed(0)
    opal_keras.OpalNet(drawn.dataset().taxonomy, "tiny").save(Path(_FOLDER.name, "tiny.keras"))
    return Path(_FOLDER.name, "tiny.keras")


@cache
def model():
    return opal_keras.load_model(model_file())


def opal(*arguments):
    """Run a command with this model. The result's `loaded` says whether it got as far as loading it."""
    with mock.patch("opal_keras.models.load_model", return_value=model()) as load:
        result = CliRunner().invoke(main, [*map(str, arguments), "--model", str(model_file())], catch_exceptions=False)
    result.loaded = load.called
    return result
