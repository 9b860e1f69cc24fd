"""Choose the parts that a request leaves open, from the part lists that the training objects had."""

import numpy as np
from keras import ops

from opal_keras.layers import noise
from opal_keras.layers.basic import Tensor
from opal_keras.taxonomy import ANY, SOME, Taxonomy

_STREAM = 30
_MISMATCH, _MISSING = 3.0, 12.0  # log odds against a list, for each count that differs and each asked part it lacks


def cannot_add(request: Tensor, have: Tensor, capacity: Tensor) -> Tensor:
    """Which parts of a request to add parts ask for no more than the object has, or has room for."""
    return (request != 0) & ((have == capacity) | ((request != SOME) & (request <= have)))


class PartLists:
    """A taxonomy as tables, and the graph that reads them. A request is `[B, part_count]`: see `Category.request`."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        length = max(max(len(category.part_lists) for category in taxonomy), 2)  # Keras warns of a softmax of 1
        self.counts = np.zeros((len(taxonomy), length, taxonomy.part_count), "int8")
        self.log_weights = np.full((len(taxonomy), length), -1e9, "float32")
        for index, category in enumerate(taxonomy):
            counts, objects = zip(*(category.part_lists or [(category.capacity, 1)]), strict=True)
            self.counts[index, : len(counts), : len(category.parts)] = counts
            self.log_weights[index, : len(counts)] = np.log(objects)
        self.slot_parts = parts = taxonomy.slot_parts
        # Which instance of its part a slot is.
        self.slot_ranks = np.tril(parts[:, None] == parts[..., None], -1).sum(-1).astype("float32")

    def _slots(self, category: Tensor) -> Tensor:
        parts = ops.take(self.slot_parts, category, axis=0)
        return ops.cast(parts[..., None] == ops.arange(self.counts.shape[-1], dtype="int32"), "float32")

    def choose(self, category: Tensor, request: Tensor, keys: Tensor, temperature: Tensor = 1.0) -> Tensor:
        """`[B, S]` presence: one list is drawn, by its frequency and its likeness to the request, to fill the gaps.

        A `[B, 1]` temperature below 1 favours the frequent lists. All but `keys` may have one row for the whole batch.
        """
        lists, wanted = ops.cast(ops.take(self.counts, category, axis=0), "int32"), request[:, None]
        against = _MISMATCH * ops.cast((wanted >= 0) & (lists != wanted), "float32")
        against += _MISSING * ops.cast((wanted == SOME) & (lists == 0), "float32")
        fit = ops.take(self.log_weights, category, axis=0) - ops.sum(against, -1)
        odds = ops.cumsum(ops.softmax(fit / ops.square(ops.minimum(ops.maximum(temperature, 0.1), 1.0))), axis=1)
        draw = noise.uniform(keys, _STREAM + 256 * category, (1,))
        index = ops.sum(ops.cast(odds < draw * odds[:, -1:], "int32"), axis=1)
        _, length, width = self.counts.shape
        drawn = ops.cast(ops.take(self.counts.reshape(-1, width), category * length + index, axis=0), "int32")
        counts = ops.where(request == ANY, drawn, ops.where(request == SOME, ops.maximum(drawn, 1), request))
        by_slot = ops.matmul(self._slots(category), ops.cast(counts, "float32")[..., None])[..., 0]
        return ops.cast(ops.take(self.slot_ranks, category, axis=0) < by_slot, "float32")

    def grow(self, category: Tensor, present: Tensor, request: Tensor, keys: Tensor) -> Tensor:
        """`present`, with the request's parts too. A bare name that the object already has adds one more."""
        have = ops.cast(ops.sum(self._slots(category) * present[..., None], axis=1), "int32")
        request = ops.where(request == SOME, ops.where(have > 0, have + 1, SOME), ops.maximum(request, have))
        return ops.maximum(self.choose(category, request, keys), present)
