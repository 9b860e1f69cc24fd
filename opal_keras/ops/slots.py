"""From an object's parts in its own paint order to a model's slots."""

import numpy as np
from keras import ops

from opal_keras.ops import Tensor, Tensors
from opal_keras.ops.parts import slot_table
from opal_keras.taxonomy import Taxonomy

_BY_ENTRY = ("boxes", "masks", "has_mask", "known", "frozen")


def to_slots(taxonomy: Taxonomy, entries: Tensors) -> Tensors:
    """The entries of `pipeline.entries` by slot, with `present`, and in `entry` the one that each slot holds.

    Instances fill their part's slots from left to right, the known ones first, as in training.
    """
    part, known, slots = entries["part"], entries["known"], taxonomy.slot_count
    x, earlier = entries["boxes"][..., 0] + entries["boxes"][..., 2], np.tri(slots, k=-1, dtype=bool)
    before = ops.logical_or(x[:, None] < x[..., None], ops.logical_and(x[:, None] == x[..., None], earlier))
    before = ops.where(known[:, None] == known[..., None], before, known[:, None] > known[..., None])
    rank = ops.sum(ops.cast(before & (part[:, None] == part[..., None]), "int32"), axis=-1)
    slot_part, slot_rank = (slot_table(taxonomy, what, entries["category"])[..., None] for what in ("part", "rank"))
    holds = ops.cast((slot_part == part[:, None]) & (slot_rank == rank[:, None]) & (slot_part >= 0), "float32")
    present, entry = ops.sum(holds, axis=-1), ops.cast(ops.argmax(holds, axis=-1), "int32")
    rows = entry + slots * ops.arange(ops.shape(entry)[0], dtype="int32")[:, None]

    def moved(values: Tensor) -> Tensor:
        kept = ops.reshape(ops.cast(present, values.dtype), (-1, slots, *[1] * (len(values.shape) - 2)))
        return ops.take(ops.reshape(values, (-1, *values.shape[2:])), rows, axis=0) * kept

    return {**entries, **{name: moved(entries[name]) for name in _BY_ENTRY}, "present": present, "entry": entry}


def paint_order(objects: Tensors, present: Tensor) -> Tensor:
    """`[B, S]` places: the parts of `to_slots` keep their order, and a new `present` one stands as its slot does."""
    old, usual = objects["present"], ops.cumsum(ops.cast(present, "int32"), axis=1) - 1
    is_taken = ops.sum(ops.one_hot(usual, present.shape[1], dtype="float32") * (present - old)[..., None], axis=1)
    left_before = ops.cumsum(ops.cast(1 - is_taken, "int32"), axis=1)
    kept = ops.sum(ops.cast(left_before[:, None] <= objects["entry"][..., None], "int32"), axis=-1)
    return ops.where(old > 0, kept, usual)
