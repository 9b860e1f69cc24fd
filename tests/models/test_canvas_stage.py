import keras
import numpy as np
import pytest
from keras import ops

import opal_keras as opal
from tests import drawn
from tests.gradients import gradient

pytestmark = pytest.mark.keras
NO_FLOWS = {"base": "tiny", "box_prior_depth": 0, "mask_prior_depth": 0}


def moved_by(term, adversarial_weight):
    """The networks that a term of the stage sends gradients to."""
    keras.utils.set_random_seed(0)
    model = opal.OpalNet(drawn.dataset().taxonomy, NO_FLOWS | {"adversarial_weight": adversarial_weight})
    batch = {name: ops.convert_to_tensor(array) for name, array in drawn.dataset().batches(8)[0].items()}
    stage, masks = model.canvas, model.label_map_vae
    networks = {"encoder": masks.encoder, "decoder": masks.decoder, "refiner": stage.refiner}
    networks |= dict(zip(("canvas judge", "part judge"), stage.judges, strict=False))

    def value(scales):
        scaled = [(w, w.value * scales[i]) for i, network in enumerate(networks.values()) for w in network.weights]
        with keras.StatelessScope(scaled):
            return stage.objective(batch, model.box_vae, masks, training=True)[term]

    slopes = np.asarray(gradient(value, np.ones(len(networks), "float32")))
    return {name for name, slope in zip(networks, slopes, strict=True) if slope}


@pytest.mark.parametrize(
    ("term", "adversarial_weight", "networks"),
    [
        ("loss", 0, {"refiner"}),
        ("generator", 0.1, {"decoder", "refiner"}),
        ("discriminator", 0.1, {"canvas judge", "part judge"}),
    ],
)
def test_each_term_trains_its_own_side(term, adversarial_weight, networks):
    assert moved_by(term, adversarial_weight) == networks
