import os

import pytest

from opal_keras.errors import OpalError
from opal_keras.extras import require_extra
from tests.processes import python, run

START = "from opal_keras.cli.backend import choose_backend; name = choose_backend()\n"


@pytest.mark.keras
def test_a_backend_starts_silently_and_saving_on_jax_leaves_tensorflow_alone(tmp_path):
    script = (
        "import keras, sys\n"
        "keras.Sequential([keras.Input((1,)), keras.layers.ReLU()]).save('relu.keras')\n"
        "print(name, int(keras.ops.ones(())), 'tensorflow' in sys.modules)"
    )
    backend = os.environ.get("KERAS_BACKEND", "tensorflow")
    assert run("-c", START + script, cwd=tmp_path) == f"{backend} 1 {backend == 'tensorflow'}\n"


@pytest.mark.parametrize(
    ("backend", "words"), [("torch", "tensorflow or jax"), ("jax", "pip install 'opal-keras[jax]'")]
)
def test_a_backend_that_cannot_run_is_named(backend, words):
    with python("-c", "import sys; sys.modules['jax'] = None\n" + START, KERAS_BACKEND=backend) as process:
        assert words in process.communicate()[0].splitlines()[-1]


def test_a_missing_extra_names_the_install_command():
    require_extra("tune", "json")
    with pytest.raises(OpalError, match=r"needs no_such_module.*pip install 'opal-keras\[tune\]'"):
        require_extra("tune", "json", "no_such_module")
