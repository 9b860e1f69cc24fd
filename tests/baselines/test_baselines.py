from dataclasses import replace

import keras
import numpy as np
import pytest
from scipy import special, stats

import opal_keras as opal
from opal_keras.baselines import BASELINES, BMVAE, BSLSTM, CGGAN
from opal_keras.baselines.bs_lstm import COMPONENTS, BoxMixture
from opal_keras.evaluation.frames import distances, frames
from tests import drawn

pytestmark = pytest.mark.keras


@pytest.fixture(scope="module")
def data():
    return drawn.dataset(count=16)


@pytest.fixture(
    scope="module",
    params=[name if name == "bs-lstm" else pytest.param(name, marks=pytest.mark.slow) for name in BASELINES],
)
def trained(request, data):
    keras.utils.set_random_seed(0)
    model = BASELINES[request.param](data.taxonomy, {"base": "tiny", "learning_rate": 0.01, "augment": False})
    start = model.get_weights()
    model.compile()
    return model, start, model.fit(data.batches(16, repeats=15), epochs=4, verbose=0).history


@pytest.mark.parametrize(
    ("name", "optimizer", "rate", "epochs", "batch_size"),
    [("bm-vae", "Adam", 1e-3, 110, 8), ("bs-lstm", "Adam", 1e-5, 300, 32), ("cg-gan", "Adagrad", 1e-2, 110, 8)],
)
def test_the_defaults_are_the_papers(data, name, optimizer, rate, epochs, batch_size):
    model = BASELINES[name](data.taxonomy)
    found = model.default_optimizer()
    assert (type(found).__name__, float(found.learning_rate)) == (optimizer, pytest.approx(rate))
    assert (model.epochs, model.settings.batch_size) == (epochs, batch_size)


def test_training_moves_every_weight_at_a_constant_rate(trained):
    model, start, history = trained
    assert [w.path for w, before in zip(model.weights, start, strict=True) if np.array_equal(w.numpy(), before)] == []
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)
    assert np.isfinite(history["loss"]).all()
    if model.has_best_epoch:
        assert history["loss"][-1] < 0.8 * history["loss"][0]


def test_samples_have_the_requested_parts_and_depend_on_the_seed_alone(trained):
    model = trained[0]
    horses = model.generate("horse", "body,leg=2", count=40, seed=3)
    assert {tuple(sorted(horse.names)) for horse in horses} == {("body", "leg", "leg")}
    assert all(horse.has_masks for horse in horses)
    assert len(set(horses)) > 30
    np.testing.assert_allclose(model.generate("horse", "body,leg=2", seed=3)[0].boxes, horses[0].boxes, atol=1e-4)


def distance_from_real(model, data, weights):
    model.set_weights(weights)
    sides = model.generate("horse", count=16), data.select("horse")
    return distances(*(frames(side, data.taxonomy["horse"].parts) for side in sides)).mean()


def test_training_goes_the_right_way(trained, data):
    model, start, _ = trained
    learned = model.get_weights()
    if not isinstance(model, CGGAN):
        assert distance_from_real(model, data, start) > distance_from_real(model, data, learned) + 0.05
        return
    # A GAN takes too long to near real objects. But each player gains on an opponent that is held still.
    batch = data.batches(16, repeats=15)[0]
    model.set_weights(start)
    model.optimizer.learning_rate = 0.05
    for player, opponent in (("discriminator", model.generator), ("generator", model.discriminator)):
        still, losses = opponent.get_weights(), []
        for _ in range(40):
            losses.append(model.train_on_batch(batch, return_dict=True)[player])
            model.reset_metrics()
            opponent.set_weights(still)
        assert np.mean(losses[-10:]) < 0.9 * losses[0]
    model.optimizer.learning_rate = model.settings.learning_rate


def test_a_saved_baseline_opens_as_it_was(trained, tmp_path):
    model = trained[0]
    model.save(tmp_path / "model.keras")
    loaded, again = opal.load_model(tmp_path / "model.keras"), keras.saving.load_model(tmp_path / "model.keras")
    assert (type(loaded), loaded.settings, loaded.trained_on) == (type(model), model.settings, model.trained_on)
    assert all(map(np.array_equal, loaded.get_weights(), model.get_weights()))
    assert int(again.optimizer.iterations) == int(model.optimizer.iterations) > 0


def test_boxes_alone(data):
    bare = opal.Dataset.from_layouts(replace(x, parts=[replace(p, mask=None) for p in x.parts]) for x in data)
    for architecture in (BMVAE, BSLSTM):
        model = architecture(bare.taxonomy, "tiny")
        model.compile()
        losses = model.evaluate(bare[:8], return_dict=True, verbose=0)
        assert np.isfinite(losses["loss"])
        assert "mask_reconstruction" not in losses
    with pytest.raises(opal.OpalError, match="needs masks"):
        CGGAN(bare.taxonomy, "tiny")


def test_the_mixture_has_the_density_of_its_formula():
    random, mixture = np.random.default_rng(0), BoxMixture(5)
    features, box = random.normal(size=(3, 5)).astype("float32"), np.float32([[-0.5, 0, 0.5, 0.25]])
    weights, means, deviations = map(np.asarray, mixture(features))
    each = stats.norm(means, deviations).logpdf([0, 0.125, 0, np.log(0.25)]).sum(-1)
    np.testing.assert_allclose(mixture.log_density(features, box), special.logsumexp(weights + each, -1), rtol=1e-4)

    uniform = random.uniform(1e-6, 1, (4000, COMPONENTS)).astype("float32")
    boxes = np.asarray(mixture.sample(features[[0] * 4000], uniform, np.zeros((4000, 4), "float32")))
    assert (boxes[:, 0] + boxes[:, 2]).mean() / 2 == pytest.approx(np.exp(weights[0]) @ means[0, :, 0], abs=0.06)


def test_the_gans_real_maps_are_the_objects(data):
    batch = data[:1].batches(8)[0]
    model = CGGAN(data.taxonomy, "tiny")
    maps = model.run(CGGAN.real_maps, batch).argmax(-1)[batch["present"].any(1)][0]
    values = np.array([0, *(part + 1 for part in data.taxonomy["horse"].slots)])
    assert (values[maps] == data[0].label_map(64)).mean() > 0.99
