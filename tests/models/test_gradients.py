"""Which weights a loss reaches. Weight decay moves them all, so their change would show nothing."""

import keras
import numpy as np
import pytest
from keras import ops

import opal_keras as opal
from opal_keras.layers.initializers import seeded
from tests import drawn
from tests.gradients import gradient
from tests.slotted import weighted

pytestmark = pytest.mark.keras
REFINER = {"base": "tiny", "box_attention": False, "mask_prior_depth": 1, "refiner_channels": 4}
ADVERSARIAL = REFINER | {"box_prior_depth": 0, "mask_prior_depth": 0, "adversarial_weight": 0.1}


def disturbed(config):
    """No weight is zero, so none hides those before it."""
    with seeded(0):
        model = opal.OpalNet(drawn.dataset().taxonomy, config)
    random = np.random.default_rng(0)
    model.set_weights([weight + random.normal(0, 0.02, weight.shape) for weight in model.get_weights()])
    return model


def slopes(groups, loss):
    """The slope of a loss along each group of weights."""

    def value(scales):
        scaled = [(w, w.value * scales[i]) for i, weights in enumerate(groups) for w in weights]
        with keras.StatelessScope(scaled):
            return loss()

    return gradient(value, np.ones(len(groups), "float32"))


def batch(size=16):
    return weighted(drawn.dataset().batches(size, augment=True)[0])


@pytest.mark.parametrize("config", ["tiny", REFINER], ids=["denoiser", "refiner"])
def test_the_loss_reaches_every_weight(config):
    model, objects = disturbed(config), batch()
    found = slopes([[weight] for weight in model.weights], lambda: model.loss_terms(objects, ops.array(20))["loss"])
    # No drawn object has attributes, and a softmax ignores what is added to all its logits.
    idle = [w for w, slope in zip(model.weights, found, strict=True) if not slope and "attribute" not in w.path]
    assert [weight.path for weight in idle] == []


@pytest.mark.parametrize(
    ("term", "config", "moved"),
    [
        ("loss", ADVERSARIAL | {"adversarial_weight": 0}, {"refiner"}),
        ("generator", ADVERSARIAL, {"decoder", "refiner"}),
        ("discriminator", ADVERSARIAL, {"canvas discriminator", "part discriminator"}),
    ],
)
def test_each_term_of_the_refiner_trains_its_own_side(term, config, moved):
    model, objects = disturbed(config), batch(8)
    stage, masks = model.canvas, model.label_map_vae
    networks = {"encoder": masks.encoder, "decoder": masks.decoder, "refiner": stage.refiner}
    networks |= dict(zip(("canvas discriminator", "part discriminator"), stage.discriminators, strict=False))
    found = slopes([each.weights for each in networks.values()], lambda: stage.loss_terms(objects, ops.array(1))[term])
    assert {name for name, slope in zip(networks, found, strict=True) if slope} == moved


def test_masks_every_trains_on_every_second_object_and_evaluates_all():
    model, objects = opal.LabelMapVAE(drawn.dataset().taxonomy, {"base": "tiny", "masks_every": 2}), batch(8)

    def error(spoiled, step):
        masks = np.array(objects["masks"])
        masks[spoiled] = 255 - masks[spoiled]
        return float(model.loss_terms(objects | {"masks": ops.array(masks)}, step)["mask_reconstruction"])

    step = ops.array(1)
    assert error([1, 3], step) == error([], step) != error([2], step)
    assert error([1], None) != error([], None)
