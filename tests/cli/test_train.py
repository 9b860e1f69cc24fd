import json
from unittest import mock

import keras
import numpy as np
import pytest
from click.testing import CliRunner

import opal_keras as opal
from opal_keras.cli import main
from tests import drawn
from tests.untrained import model, model_file

pytestmark = pytest.mark.keras


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    drawn.write_label_maps(tmp_path / "maps", count=8)
    monkeypatch.chdir(tmp_path)


def command(arguments):
    return CliRunner().invoke(main, ["train", *arguments.split()], catch_exceptions=False)


def asked(arguments):
    """What the command would train: the model, the two splits, and the options."""
    with mock.patch("opal_keras.training.run.train") as train:
        assert command(f"maps --out mine.keras {arguments}").exit_code == 0
    return *train.call_args.args, train.call_args.kwargs


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="JAX compiles longer, and tests/training covers it")
@pytest.mark.slow
def test_one_object_trains_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr("opal_keras.training.plan._STEPS_ON_CPU", 2)
    drawn.write_label_maps(tmp_path / "one", count=1, categories=("horse",))
    config = {"base": "tiny", "box_prior_depth": 0, "denoiser_channels": 0}
    (tmp_path / "my config.json").write_text(json.dumps(config), "utf-8-sig")
    arguments = ["train", "one", "--out", "new/mine.keras", "--epochs", "2", "--config", "my config.json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "Epoch 2/2" in result.stderr and " left" in result.stderr and "Wrote new/mine.keras" in result.stdout
    assert opal.load_model("new/mine.keras").settings.denoiser_channels == 0


def test_the_seed_decides_the_first_weights_and_not_the_split():
    runs = [asked(f"--config tiny --seed {seed}") for seed in (1, 1, -2)]
    weights = [model.get_weights()[0] for model, *_ in runs]
    assert np.array_equal(weights[0], weights[1]) and not np.array_equal(weights[0], weights[2])
    train, validation, _ = opal.load_dataset("maps").split()
    assert all(run[1].sources == train.sources and run[2].sources == validation.sources for run in runs)
    assert runs[2][0].taxonomy == train.taxonomy and runs[2][3]["seed"] == -2


def test_only_a_long_run_without_a_denoiser_waits_for_xla(monkeypatch):
    monkeypatch.setattr("opal_keras.engine.steps.has_accelerator", lambda: False)
    lengths = {"": True, "--minutes 5": True, "--epochs 2": "auto", "--epochs 99 --minutes 1": "auto"}
    assert {length: asked(f"--config paper {length}")[3]["jit_compile"] for length in lengths} == lengths
    assert asked("--config tiny")[3]["jit_compile"] == "auto"


def test_it_adapts_a_model_or_builds_a_baseline():
    adapted = asked(f"--from {model_file()} --categories horse")[0]
    assert adapted.taxonomy.names == ("horse",)
    assert np.array_equal(adapted.label_map_vae.get_weights()[0], model().label_map_vae.get_weights()[0])
    assert type(asked("--architecture bs-lstm --config tiny")[0]).__name__ == "BSLSTM"


@pytest.mark.parametrize(
    ("arguments", "words", "reads"),
    [
        ("--out old.keras", "old.keras already exists", False),
        ("--out mine.h5", "must end in .keras", False),
        ("--out old.keras/mine.keras", "Cannot write", False),
        ("--out mine.keras --config none.json", "Cannot read the config none.json", False),
        ("--out mine.keras --config old.keras", "not valid JSON", False),
        ("--out mine.keras --from old.keras", "Cannot read the model", False),
        ("--out mine.keras --from preset --architecture bm-vae", "leave --architecture out", False),
        ("--out mine.keras --cluster 127.0.0.1:1 2 2", "a rank below", False),
        ("--out mine.keras --config papr", "Did you mean 'paper'", True),
        ("--out mine.keras --architecture bmvae", "Did you mean 'bm-vae'", True),
        ("--out mine.keras --config tiny --minutes nan", "minutes must be a number", True),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(arguments, words, reads, tmp_path):
    (tmp_path / "old.keras").write_text("mine")
    result = command(f"maps {arguments}")
    assert result.exit_code and words in result.stderr and ("Read 16 objects" in result.stderr) == reads
    assert {path.name for path in tmp_path.iterdir()} == {"maps", "old.keras"}
    assert (tmp_path / "old.keras").read_text() == "mine"
