import os
from dataclasses import replace

import pytest

import opal_keras as opal
from opal_keras import rendering
from tests import drawn

QUICK = {"base": "tiny", "canvas_size": 32}  # every stage, with the box flow


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def label_maps(tmp_path_factory):
    return drawn.write_label_maps(tmp_path_factory.mktemp("label-maps"))


@pytest.fixture(scope="session")
def boxes_file(tmp_path_factory):
    """The drawn objects as COCO boxes, which train fastest."""
    layouts = [replace(x, parts=[opal.Part(part.name, part.box) for part in x.parts]) for x in drawn.dataset()]
    path = tmp_path_factory.mktemp("boxes") / "boxes.json"
    path.write_text(rendering.to_coco(layouts))
    return path


@pytest.fixture(autouse=True)
def jax_alone(tmp_path_factory, monkeypatch):
    """On JAX, the processes that a test starts cannot import TensorFlow."""
    if os.environ.get("KERAS_BACKEND") == "jax":
        (tmp_path_factory.getbasetemp() / "tensorflow.py").write_text("raise ImportError")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path_factory.getbasetemp()), os.pathsep)


@pytest.fixture(scope="session", autouse=True)
def compile_once():
    """Runs of the same model share one compiled copy, set back to its start."""
    from opal_keras.training import run

    replicate, copies = run._replicate, {}

    def reuse(model, *options):
        key = type(model), model.taxonomy, *options
        if key not in copies:
            copy = replicate(model, *options)
            copies[key] = copy, [variable.numpy().copy() for variable in copy.optimizer.variables]
        copy, fresh = copies[key]
        copy.set_weights(model.get_weights())
        copy.optimizer.set_weights(fresh)
        return copy

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "_replicate", reuse)
        yield
