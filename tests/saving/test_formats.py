"""Files of every released format open whole. The stored files are never written again.

`format_1/` was written at commit a4a665c: a briefly trained model of each kind, the preset, and a user's model with our
layers. `drawn.npz` holds what each then drew, and the sums of its weights' and its optimizer's sizes.
`format_2/numbered.keras` has every stage of the default settings, and each weight is filled with its own number.
"""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import keras
import numpy as np
import pytest

import opal_keras as opal
from opal_keras.saving import migrations
from tests import drawn

pytestmark = pytest.mark.keras
STORED = Path(__file__).with_name("format_1")
THEN = np.load(STORED / "drawn.npz")
GENERATORS = ["default", "large", "paper", "tiny", "adversarial", "boxes", "bm_vae", "bs_lstm", "cg_gan", "preset"]


def sizes(variables):
    return [np.abs(variable.numpy()).sum() for variable in variables]


@pytest.mark.parametrize("name", [*GENERATORS, "box_vae", "label_map_vae"])
def test_format_1_opens_whole_and_draws_what_it_drew(name):
    model = keras.saving.load_model(STORED / f"{name}.keras")
    np.testing.assert_allclose(sizes(model.weights), THEN[f"{name} weights"], rtol=1e-5)
    assert model.compiled == (f"{name} optimizer" in THEN)
    if model.compiled:
        np.testing.assert_allclose(sizes(model.optimizer.variables), THEN[f"{name} optimizer"], rtol=1e-5)
    if name in GENERATORS and name not in ("large", "tiny"):  # those two draw as "default" does
        layouts = model.generate("horse", count=3, seed=1, intact=False)
        layouts += model.generate("person", count=2, seed=2, intact=False)
        np.testing.assert_allclose(np.concatenate([each.boxes for each in layouts]), THEN[f"{name} boxes"], atol=1e-3)
        assert (np.array([each.label_map(64) for each in layouts]) != THEN[f"{name} maps"]).mean() < 0.002


def test_format_1_trains_on_and_is_saved_in_todays_format(tmp_path):
    model = opal.load_model(STORED / "adversarial.keras", compile=True)
    steps = int(model.optimizer.iterations)
    assert np.isfinite(model.fit(drawn.dataset()[:16], verbose=0).history["loss"]).all()
    model.save(tmp_path / "again.keras")
    again = opal.load_model(tmp_path / "again.keras", compile=True)
    assert int(again.optimizer.iterations) == steps + 1 and sizes(again.weights) == sizes(model.weights)


def test_format_1_draws_the_layout_that_it_stored():
    (horse,) = opal.load_model(STORED / "first.keras").generate("horse", seed=7, intact=False)
    then = opal.Layout.load(STORED / "first_horse.json")
    np.testing.assert_allclose(horse.boxes, then.boxes, atol=1e-4)
    assert (horse.label_map(128) != then.label_map(128)).mean() < 0.002


def test_a_users_model_with_our_format_1_layers_opens():
    features, adjacency = np.linspace(-1, 1, 15, dtype="float32").reshape(1, 3, 5), 1 - np.eye(3, dtype="float32")[None]
    outputs = keras.saving.load_model(STORED / "layers.keras")([features, adjacency, np.ones((1, 3, 2), "float32")])
    np.testing.assert_allclose(outputs, THEN["layers outputs"], atol=1e-5)


def test_format_2_opens_whole():
    model = opal.load_model(STORED.with_name("format_2") / "numbered.keras")
    assert sorted(float(weight.mean()) for weight in model.get_weights()) == list(range(len(model.weights)))
    assert (model.default_where, model.default_parts) == ({"pose": "left"}, ("tail",))
    assert model.taxonomy["horse"].parents == (-1, 0, 0, 0) and model.taxonomy["horse"].norms.solid == 100


def test_a_missing_setting_takes_the_default_of_its_format(tmp_path):
    path = rewritten(tmp_path / "old.keras", lambda files, config: config["config"]["settings"].pop("weight_decay"))
    assert opal.load_model(path).settings.weight_decay == 0.1 != opal.models.Settings().weight_decay
    assert migrations.SETTINGS[migrations.FORMAT_VERSION].keys() == asdict(opal.models.Settings()).keys()


def rewritten(path, change):
    with zipfile.ZipFile(STORED / "first.keras") as source, zipfile.ZipFile(path, "w") as target:
        files = {name: source.read(name) for name in source.namelist()}
        config = json.loads(files["config.json"])
        change(files, config)
        for name, content in (files | {"config.json": json.dumps(config)}).items():
            target.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files, config: config["config"].update(format_version=99), "upgrade opal-keras"),
        (lambda files, config: config["config"].pop("taxonomy"), "did not write it"),
        (lambda files, config: config["config"]["settings"].update(box_width=10**9), "box_width must be"),
        (lambda files, config: config.update(module="os", class_name="system", registered_name=None), "system"),
        (lambda files, config: files.update({"model.weights.h5": b"cut"}), "Cannot read"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(change, message, tmp_path):
    with pytest.raises(opal.OpalError, match=message) as raised:
        opal.load_model(rewritten(tmp_path / "bad.keras", change))
    assert "bad.keras" in str(raised.value) and "\n" not in str(raised.value)
