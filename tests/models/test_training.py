import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest

import opal_keras as opal
from opal_keras.data import source_id
from opal_keras.models import Settings
from tests import drawn, trained

pytestmark = pytest.mark.keras
SMALL_PAPER = {"base": "paper", "box_latent": 8, "box_width": 16, "mask_latent": 8, "mask_width": 8, "mask_channels": 2}


def test_one_fit_trains_every_stage():
    model, history = trained.run()
    for term in ("loss", "box_reconstruction", "mask_reconstruction", "silhouette", "labels"):
        assert history[f"val_{term}"][-1] < 0.9 * history[f"val_{term}"][0], term
    assert history["box_kl"][-1] > 0 and history["mask_kl"][-1] > 0
    assert history["kl_share"][0] < history["kl_share"][-1] == 1 == history["val_kl_share"][0]
    assert history["box_prior"][-1] < 0.9 * history["box_prior"][0]
    assert float(model.optimizer.learning_rate) < 0.2 * model.settings.learning_rate
    assert model.trained_on == set(map(source_id, drawn.dataset().sources))


def test_evaluate_repeats_the_last_validation():
    model, history = trained.run()
    assert model.evaluate(drawn.dataset(), return_dict=True, verbose=0)["loss"] == pytest.approx(
        history["val_loss"][-1]
    )


ELSEWHERE = """
import json, sys
import keras
import opal_keras

model = keras.saving.load_model(sys.argv[1])
horses = [horse.to_dict() for horse in model.generate("horse", count=3, seed=5)]
print(json.dumps([keras.backend.backend(), horses, int(model.optimizer.iterations)]))
"""


def test_a_file_generates_the_same_and_keeps_its_optimizer_on_the_other_backend(tmp_path):
    other = "jax" if keras.backend.backend() == "tensorflow" else "tensorflow"
    if not importlib.util.find_spec(other):
        pytest.skip(f"{other} is not installed")
    model = trained.model()
    model.save(tmp_path / "model.keras")
    command = [sys.executable, "-c", ELSEWHERE, tmp_path / "model.keras"]
    output = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": other}, stdout=subprocess.PIPE, check=True)
    backend, horses, steps = json.loads(output.stdout)
    assert (backend, steps) == (other, int(model.optimizer.iterations))
    for theirs, ours in zip(map(opal.Layout.from_dict, horses), model.generate("horse", count=3, seed=5), strict=True):
        np.testing.assert_allclose(theirs.boxes, ours.boxes, atol=1e-4)
        assert (theirs.label_map(128) != ours.label_map(128)).mean() < 0.001


@pytest.mark.parametrize(("kind", "stage"), [(opal.BoxVAE, "box"), (opal.LabelMapVAE, "mask")])
def test_the_papers_vaes_fit_and_save_alone(kind, stage, tmp_path):
    data = drawn.dataset()
    model = kind(data.taxonomy, SMALL_PAPER | {"kl_ramp": 8})
    model.compile(keras.optimizers.Adam(0.01))
    history = model.fit(data, epochs=10, verbose=0).history
    assert history[f"{stage}_reconstruction"][-1] < 0.9 * history[f"{stage}_reconstruction"][0]
    assert history["kl_share"][8] < history["kl_share"][7] == 1
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)
    model.save(tmp_path / "vae.keras")
    copy = keras.saving.load_model(tmp_path / "vae.keras")
    assert type(copy) is kind and copy.settings == model.settings
    assert all(map(np.array_equal, copy.get_weights(), model.get_weights()))


@pytest.mark.slow
def test_boxes_alone_train_from_tf_data_and_generate_boxes():
    tf = pytest.importorskip("tensorflow")
    data = opal.Dataset.from_layouts(
        [replace(layout, parts=[replace(part, mask=None) for part in layout.parts]) for layout in drawn.dataset()]
    )
    model, batch = opal.OpalNet(data.taxonomy, {"base": "tiny", "box_prior_depth": 0}), data.batches(48)[0]
    model.compile()
    history = model.fit(tf.data.Dataset.from_tensors(batch).repeat(10), epochs=3, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] and "mask_kl" not in history
    assert model.trained_on == set(map(source_id, data.sources))
    (horse,) = model.generate("horse", "body,head")
    assert [part.mask for part in model.add_parts(horse, "tail").parts] == [None] * 3


def test_adapting_keeps_what_was_learned_by_name():
    model = trained.model()
    zebra = replace(model.taxonomy["horse"], name="zebra", parts=("body", "head", "leg", "whisk"))
    adapted = model.adapt(opal.Taxonomy((model.taxonomy["person"], zebra)))
    before, after = (each.box_vae.prior.object.category.get_weights()[0] for each in (model, adapted))
    np.testing.assert_array_equal(after[0], before[1])
    before, after = (each.canvas.denoiser.part.part.get_weights()[0] for each in (model, adapted))
    np.testing.assert_array_equal(after[[0, 1, 5]], before[[0, 1, 6]])  # body, head, torso
    assert all(map(np.array_equal, *(each.label_map_vae.decoder.get_weights() for each in (model, adapted))))
    assert adapted.trained_on == model.trained_on
    assert adapted.settings == replace(model.settings, learning_rate=1.5e-3)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("papr", "Did you mean 'paper'"),
        ({"box_widht": 3}, "Did you mean 'box_width'"),
        ({"box_width": 0}, "box_width must be a whole number above 0"),
        ({"box_width": 2.5}, "Received: 2.5"),
        ({"box_width": 10**6}, "up to 4096"),
        ({"learning_rate": float("nan")}, "Received: nan"),
        ({"optimizer": "sgd"}, "Choose from: orthogonal_adam, adam"),
        ({"canvas_size": 100}, "multiple of 16"),
        ({"adversarial_weight": 0.1}, "set refiner_channels"),
        ({"latent_per_part": False, "mask_prior_depth": 1}, "needs latent_per_part"),
    ],
)
def test_bad_settings_are_named(config, message):
    with pytest.raises(opal.OpalError, match=message):
        Settings.of(config)


def test_a_whole_number_serves_as_a_learning_rate():
    model = opal.BoxVAE(drawn.dataset().taxonomy, {"base": "tiny", "learning_rate": 1, "weight_decay": 0})
    model.compile()
    assert float(model.optimizer.learning_rate) == 1


def test_adapting_to_other_settings_keeps_the_networks_that_stay():
    model = trained.model()
    adapted = model.adapt(model.taxonomy, {"box_prior_depth": 0, "learning_rate": 0.01})
    assert adapted.settings == replace(model.settings, box_prior_depth=0, learning_rate=0.01)
    assert all(map(np.array_equal, adapted.canvas.get_weights(), model.canvas.get_weights()))


def test_a_dataset_is_not_a_taxonomy():
    with pytest.raises(opal.OpalError, match=r"dataset\.taxonomy"):
        opal.OpalNet(drawn.dataset())
