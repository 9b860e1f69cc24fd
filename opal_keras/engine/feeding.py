"""How batches reach the steps of `fit` and `evaluate`."""

from typing import Any

import keras
import numpy as np

from opal_keras.data.batches import Batches
from opal_keras.engine.steps import unpack
from opal_keras.errors import OpalError
from opal_keras.ops.packing import ROW_BUDGET

_BATCHES_AHEAD = 2


class _Whole(keras.utils.PyDataset):
    """Batches that reach the step as they were dealt, so it can pack their parts into the rows that they need."""

    def __init__(self, batches: Batches, sample_weight: Any) -> None:
        super().__init__(batches.workers, batches.use_multiprocessing, batches.max_queue_size)
        self.batches, self.weights = batches, None if sample_weight is None else np.asarray(sample_weight, "float32")
        if self.weights is not None and not (
            self.weights.shape == (len(batches.dataset),) and np.isfinite(self.weights).all()
        ):
            raise OpalError(
                f"sample_weight is one finite number for each of the {len(batches.dataset)} objects. "
                f"Received: shape {self.weights.shape}."
            )

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Any:
        batch = self.batches[index]
        batch = {**batch, ROW_BUDGET: np.zeros((len(batch["keys"]), self.batches.rows), "uint8")}
        if self.weights is None:
            return batch
        return batch, np.zeros_like(batch["warp"]), self.weights[self.batches.objects_of(index)]

    def on_epoch_begin(self) -> None:
        self.batches.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.batches.on_epoch_end()


def feed(data: Any, each: str, sample_weight: Any = None) -> tuple[Any, list[keras.callbacks.Callback]]:
    """What to hand Keras in place of `data`, and the callbacks that start it anew for `each` `"epoch"` or `"test"`.

    On TensorFlow, Keras would read `Batches` that have no workers through an autotuned pipeline. Its tuning thread can
    miss the end of an epoch, and `fit` then sleeps until that thread's timer rings, up to as long again as the epoch.
    """
    if not isinstance(data, Batches):
        if sample_weight is not None:
            raise OpalError("sample_weight goes with an opal.Dataset. Other data yields (batch, anything, weights).")
        return data, []
    data = _Whole(data, sample_weight)
    if keras.backend.backend() != "tensorflow" or data.workers > 1 or data.use_multiprocessing:
        return data, []
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_warm_start = False  # Keras opens a spare iterator before the next epoch is dealt
    specs = keras.tree.map_structure(lambda array: tf.TensorSpec(array.shape, array.dtype), data[0])
    dataset = tf.data.Dataset.from_generator(lambda: (data[i] for i in range(len(data))), output_signature=specs)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(data))).prefetch(_BATCHES_AHEAD)
    hooks = {f"on_{each}_begin": lambda *_: data.on_epoch_begin(), f"on_{each}_end": lambda *_: data.on_epoch_end()}
    return dataset.with_options(options), [keras.callbacks.LambdaCallback(**hooks)]


def noting_sources(dataset: Any, seen: set[str]) -> Any:
    """A `tf.data.Dataset` of batches that adds the `source_id` of each object to `seen` as it passes."""
    import tensorflow as tf  # loaded already, by whoever made the dataset

    def note(sources: np.ndarray) -> np.ndarray:
        seen.update(row.tobytes().hex() for row in sources if row.any())
        return sources

    def watch(*data: Any) -> Any:
        batch = unpack(data)[0]
        noted = tf.ensure_shape(tf.numpy_function(note, [batch["source"]], tf.uint8), batch["source"].shape)
        return keras.utils.pack_x_y_sample_weight({**batch, "source": noted}, *data[1:])

    return dataset.map(watch)
