"""Choose the parts and attributes that a request leaves open, from those that the training objects had."""

import numpy as np
from keras import ops

from opal_keras.ops import Tensor, Tensors, noise
from opal_keras.ops.parts import slot_table
from opal_keras.taxonomy import ANY, SOME, Category, Profile, Taxonomy

_STREAM = 30
_MISMATCH, _MISSING = 3.0, 12.0  # log odds against a list, for each count that differs and each asked part it lacks


def cannot_add(request: Tensor, have: Tensor, capacity: Tensor) -> Tensor:
    """Which parts of a request to add parts ask for no more than the object has, or has room for."""
    return (request != 0) & ((have == capacity) | ((request != SOME) & (request <= have)))


def _profiles(category: Category, attributes: int) -> list[Profile]:
    """Those of the objects with masks, if there are any: the others may lack a part that only an outline gives."""
    if masked := [profile for profile in category.profiles if profile[2]]:
        return masked
    lists = category.part_lists or [(category.capacity, 1)]
    return list(category.profiles) or [(counts, (-1,) * attributes, False, objects) for counts, objects in lists]


class PartLists:
    """A taxonomy as tables, and the graph that reads them. A request is `[B, part_count]`: see `Category.request`."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy, profiles = taxonomy, [_profiles(category, len(taxonomy.attributes)) for category in taxonomy]
        shape = len(taxonomy), max(*map(len, profiles), 2)  # Keras warns of a softmax of 1
        self.counts = np.zeros((*shape, taxonomy.part_count), "int8")
        self.attributes = np.full((*shape, len(taxonomy.attributes)), -1, "int32")
        self.log_weights = np.full(shape, -1e9, "float32")
        for index, (category, own) in enumerate(zip(taxonomy, profiles, strict=True)):
            counts, attributes, _, objects = zip(*own, strict=True)
            self.counts[index, : len(own), : len(category.parts)] = counts
            self.attributes[index, : len(own)] = attributes
            self.log_weights[index, : len(own)] = np.log(objects)

    def _slots(self, category: Tensor) -> Tensor:
        parts = slot_table(self.taxonomy, "part", category)
        return ops.cast(parts[..., None] == ops.arange(self.counts.shape[-1], dtype="int32"), "float32")

    def choose(self, objects: Tensors) -> Tensors:
        """`present` `[B, S]` and `attributes` `[B, A]` for a `category`, a `request` and some `attributes`.

        One profile is drawn by the `keys`, by its frequency and its likeness to all that, and fills the gaps. A
        `temperature` below 1 favours the frequent ones. All but `keys` may have one row for the whole batch.
        """
        category, request, attributes = (objects[name] for name in ("category", "request", "attributes"))
        lists, wanted = ops.cast(ops.take(self.counts, category, axis=0), "int32"), request[:, None]
        against = _MISMATCH * ops.cast((wanted >= 0) & (lists != wanted), "float32")
        against += _MISSING * ops.cast((wanted == SOME) & (lists == 0), "float32")
        fit = ops.take(self.log_weights, category, axis=0) - ops.sum(against, -1)
        if self.taxonomy.attributes:
            stated, asked = ops.take(self.attributes, category, axis=0), attributes[:, None]
            fit -= ops.sum(
                ops.where((asked < 0) | (stated == asked), 0.0, ops.where(stated < 0, _MISMATCH, _MISSING)), -1
            )
        odds = ops.cumsum(ops.softmax(fit / ops.square(ops.clip(objects["temperature"][:, None], 0.1, 1.0))), axis=1)
        draw = noise.uniform(objects["keys"], _STREAM + 256 * category, (1,))
        row = category * self.counts.shape[1] + ops.sum(ops.cast(odds < draw * odds[:, -1:], "int32"), axis=1)
        drawn, values = (ops.take(np.concatenate(table), row, axis=0) for table in (self.counts, self.attributes))
        drawn = ops.cast(drawn, "int32")
        counts = ops.where(request == ANY, drawn, ops.where(request == SOME, ops.maximum(drawn, 1), request))
        by_slot = ops.matmul(self._slots(category), ops.cast(counts, "float32")[..., None])[..., 0]
        present = ops.cast(ops.cast(slot_table(self.taxonomy, "rank", category), "float32") < by_slot, "float32")
        return {"present": present, "attributes": ops.where(attributes < 0, values, attributes)}

    def grow(self, objects: Tensors) -> Tensor:
        """`present`, with the parts of the `request` too. A bare name that the object already has adds one more."""
        present, request = objects["present"], objects["request"]
        have = ops.cast(ops.sum(self._slots(objects["category"]) * present[..., None], axis=1), "int32")
        request = ops.where(request == SOME, ops.where(have > 0, have + 1, SOME), ops.maximum(request, have))
        chosen = self.choose({**objects, "request": request, "temperature": ops.ones_like(present[:, 0])})
        return ops.maximum(chosen["present"], present)
