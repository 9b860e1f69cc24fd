"""How batches reach the steps of `fit` and `evaluate` by way of tf.data."""

from typing import Any

import keras
import numpy as np

from opal_keras.data.batches import Batches
from opal_keras.models.engine import Tensors, as_batch

_BATCHES_AHEAD = 2


def feed(data: Any, each: str) -> tuple[Any, list[keras.callbacks.Callback]]:
    """What to hand Keras in place of `data`, and the callbacks that start it anew for `each` `"epoch"` or `"test"`.

    On TensorFlow, Keras would read `Batches` that have no workers through an autotuned pipeline. Its tuning thread can
    miss the end of an epoch, and `fit` then sleeps until that thread's timer rings, up to as long again as the epoch.
    """
    if keras.backend.backend() != "tensorflow" or not isinstance(data, Batches):
        return data, []
    if data.workers > 1 or data.use_multiprocessing:
        return data, []
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_warm_start = False  # Keras opens a spare iterator before the next epoch is dealt
    specs = {name: tf.TensorSpec(array.shape, array.dtype) for name, array in data[0].items()}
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

    def watch(*data: Any) -> Tensors:
        batch = as_batch(data)
        noted = tf.numpy_function(note, [batch["source"]], tf.uint8)
        return {**batch, "source": tf.ensure_shape(noted, batch["source"].shape)}

    return dataset.map(watch)
