"""From the errors of objects or parts to one number for a batch."""

from keras import ops

from opal_keras.ops import Tensor, Tensors


def per_object(values: Tensor, weights: Tensor, batch: Tensors) -> Tensor:
    """The weighted sum of objects' or rows' values, divided among those objects of the batch that are not spares."""
    return ops.sum(values * weights) / ops.maximum(count_objects(batch), 1.0)


def count_objects(batch: Tensors) -> Tensor:
    """How many objects of a batch are not spares."""
    return ops.sum(ops.max(batch["present"], axis=1))
