import json
from contextlib import ExitStack

import keras
import numpy as np
import pytest
from PIL import Image

import opal_keras as opal
from opal_keras import training
from opal_keras.models.canvas.unet import UNet
from tests.processes import RECIPES, free_port, output_of, python, run

pytestmark = pytest.mark.keras


def train_here(data, config, out, **options):
    train, validation, _ = opal.load_dataset(data).split()
    model = training.new_model(train.taxonomy, config)
    return training.train(model, train, validation, out=out, epochs=1, **options)[0], model.get_weights()


@pytest.fixture(scope="module")
def config(quick):
    # Rounding differs between devices, and large steps would blow that up over an epoch.
    return {**quick, "learning_rate": 1e-3, "box_prior_depth": 0, "denoiser_channels": 0, "optimizer": "adam"}


@pytest.fixture(scope="module")
def one_device(label_maps, config, tmp_path_factory):
    return train_here(label_maps, config, tmp_path_factory.mktemp("one") / "mine.keras")


def recipe(data, config):
    return RECIPES / "several_devices.py", data, "mine.keras", "--epochs", 1, "--config", json.dumps(config)


def assert_matches(output, folder, one_device):
    logs, weights = one_device
    (line,) = (line for line in output.splitlines() if line.startswith("[{"))
    assert "on 2 devices" in output and json.loads(line)[0] == pytest.approx(logs, rel=1e-2)
    gaps = [
        np.abs(a - b).ravel()
        for a, b in zip(opal.load_model(folder / "mine.keras").get_weights(), weights, strict=True)
    ]
    assert np.mean(np.concatenate(gaps)) < 2e-4


@pytest.mark.slow
def test_two_devices_take_the_steps_of_one(label_maps, config, one_device, tmp_path):
    assert_matches(run(*recipe(label_maps, config), "--virtual", 2, cwd=tmp_path), tmp_path, one_device)


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="several machines means JAX")
@pytest.mark.slow
def test_two_machines_take_the_steps_of_one_and_only_the_first_writes(boxes_file, config, tmp_path):
    one_device, command = train_here(boxes_file, config, tmp_path / "one.keras"), recipe(boxes_file, config)
    address, folders = f"127.0.0.1:{free_port()}", [tmp_path / "0", tmp_path / "1"]
    with ExitStack() as stack:
        processes = []
        for rank, folder in enumerate(folders):
            folder.mkdir()
            processes.append(stack.enter_context(python(*command, "--cluster", address, 2, rank, cwd=folder)))
        outputs = list(map(output_of, processes))
    assert_matches(outputs[0], folders[0], one_device)
    assert not any(folders[1].iterdir())


@pytest.mark.slow
def test_bfloat16_trains_the_denoiser_and_saves_float32(label_maps, config, tmp_path, monkeypatch):
    monkeypatch.setattr("opal_keras.training.plan._STEPS_ON_CPU", 1)
    dtypes, call = set(), UNet.call
    monkeypatch.setattr(
        UNet, "call", lambda self, x, condition: dtypes.add(self.compute_dtype) or call(self, x, condition)
    )
    monkeypatch.setattr("opal_keras.training.run.sample_sheet", lambda _: Image.new("RGB", (8, 8)))
    data = opal.load_dataset(label_maps)
    model = training.new_model(data.taxonomy, config | {"denoiser_channels": 8})
    history = training.train(model, data, out=tmp_path / "mine.keras", epochs=24, precision="mixed_bfloat16")
    first, _, last = np.reshape([epoch["silhouette"] + epoch["labels"] for epoch in history], (3, -1)).mean(1)
    assert dtypes == {"bfloat16"} and last < 0.9 * first
    assert opal.load_model(tmp_path / "mine.keras").canvas.denoiser.unet.compute_dtype == "float32"
    assert keras.config.dtype_policy().name == "float32"
