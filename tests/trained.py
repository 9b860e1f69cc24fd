"""One tiny OpalNet, trained for a few seconds on drawn objects and shared by the tests that need learning."""

from functools import cache

import keras

import opal_keras as opal
from tests import drawn


@cache
def run():
    """The model and the history of its `fit`."""
    keras.utils.set_random_seed(0)
    data = drawn.dataset()
    model = opal.OpalNet(data.taxonomy, "tiny")
    model.compile()
    history = model.fit(data.batches(16, augment=True, repeats=10), validation_data=data, epochs=10, verbose=0)
    return model, history.history


def model():
    return run()[0]
