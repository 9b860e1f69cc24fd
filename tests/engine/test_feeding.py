import keras
import numpy as np
import pytest
from keras import ops

from opal_keras.data.batches import Batches
from opal_keras.engine.feeding import feed
from opal_keras.models.trainable import Trainable
from opal_keras.ops.parts import Parts
from tests import drawn

pytestmark = pytest.mark.keras
on_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="JAX is not fed by tf.data")


class Echo(Trainable):
    """Its metric tells which batches it was given."""

    def __init__(self, taxonomy):
        super().__init__(taxonomy)
        self.idle = self.add_weight((), "zeros")
        self.track(["warp"])

    def reconstruct(self, batch):
        return {}

    def loss_terms(self, batch, step):
        return {"loss": ops.square(self.idle), "warp": ops.sum(batch["warp"])}


def dealt(batches, epochs):
    for _ in range(epochs):
        batches.on_epoch_begin()
        yield np.mean([batches[index]["warp"].sum() for index in range(len(batches))])


@pytest.mark.parametrize("workers", [1, 2])
def test_each_epoch_and_each_test_gets_the_batches_of_its_own_deal(workers):
    data = drawn.dataset()

    def batches(seed):
        return Batches(data, 8, augment=True, seed=seed, workers=workers)

    model, validation = Echo(data.taxonomy), batches(1)
    model.compile()
    history = model.fit(batches(0), validation_data=validation, epochs=3, verbose=0).history
    tests = [*history["val_warp"], model.evaluate(validation, return_dict=True, verbose=0)["warp"]]
    assert history["warp"] == pytest.approx(list(dealt(batches(0), 3)))
    assert tests == pytest.approx(list(dealt(batches(1), 4)))
    assert len({*history["warp"], *tests}) == 7


@on_tensorflow
def test_no_tuning_thread_can_hold_up_the_end_of_an_epoch():
    batches = drawn.dataset().batches(16)
    dataset, _ = feed(batches, "epoch")
    assert dataset.options().autotune.enabled is False
    assert len(dataset) == len(batches)


@on_tensorflow
@pytest.mark.parametrize("side", [1, 64])
def test_a_step_that_has_met_datasets_with_and_without_masks_reads_both(side):
    import tensorflow as tf

    batch = drawn.dataset().batches(8)[0] | {"masks": np.full((8, 7, side, side), 255, "uint8")}
    specs = {name: tf.TensorSpec.from_tensor(tf.constant(rows)) for name, rows in batch.items()}
    specs["masks"] = tf.TensorSpec((8, 7, None, None), "uint8")
    relaxed = tf.function(
        lambda x: Parts(drawn.dataset().taxonomy, x).masks(), input_signature=[specs], autograph=False
    )
    np.testing.assert_array_equal(relaxed(batch), np.ones((56, 64, 64)))
