"""`opal_keras.painting` for a whole batch in fixed shapes, as an accelerator needs them."""

import numpy as np
from keras import ops

from opal_keras.layers import composition
from opal_keras.ops import Tensor
from opal_keras.painting import MASK_SIZE, MIN_VISIBLE


def instance_maps(masks: Tensor, boxes: Tensor, present: Tensor, size: int) -> Tensor:
    """`[B, size, size]` `int32`, in which slot s has the value s + 1. Later slots lie on top.

    Args:
        masks: `[B, S, 64, 64]`, from 0 to 255.
        boxes: `[B, S, 4]`, within [-1, 1].
        present: `[B, S]`.
        size: The side of a map.
    """
    slots = present.shape[1]
    rows = ops.cast(ops.reshape(masks, (-1, MASK_SIZE, MASK_SIZE)), "float32")
    placed = ops.reshape(composition.place(rows, ops.reshape(boxes, (-1, 4)), size), (-1, slots, size * size))
    coverage = ops.floor(placed + 0.5) * present[..., None]
    order = ops.zeros_like(present, "int32") + np.arange(slots, dtype="int32")
    area = ops.sum(ops.cast(coverage > 127, "int32"), axis=-1)
    visible = _areas(_stack(coverage, order), slots)[:, 1:]
    hidden = ops.cast(visible, "float32") < MIN_VISIBLE * ops.cast(area, "float32")
    instances = _stack(coverage, order + ops.where(hidden, (size**2 + 1 - area) * slots, 0))
    return ops.reshape(_mark_missing(instances, boxes, present, size), (-1, size, size))


def _stack(coverage: Tensor, rank: Tensor) -> Tensor:
    """`[B, pixels]`: who gives each pixel most of `[B, S, pixels]`, when they fill it from the highest rank down."""
    above = ops.cast(rank[:, None] > rank[..., None], "float32")
    share = ops.minimum(coverage, ops.relu(255 - ops.matmul(above, coverage)))
    winner = ops.argmax(256 * share - ops.sum(above, axis=-1, keepdims=True), axis=1)
    return ops.where(ops.sum(coverage, axis=1) > 127, ops.cast(winner, "int32") + 1, 0)


def _areas(instances: Tensor, slots: int) -> Tensor:
    """`[B, 1 + S]`: the pixels of the background, and of each slot."""
    return ops.sum(ops.cast(instances[:, None] == np.arange(slots + 1, dtype="int32")[:, None], "int32"), axis=-1)


def _mark_missing(instances: Tensor, boxes: Tensor, present: Tensor, size: int) -> Tensor:
    """A part that shows nowhere takes the pixel nearest its centre, but never another part's last."""
    slots, pixels = present.shape[1], np.arange(size * size, dtype="int32")
    places = (np.stack([pixels % size, pixels // size]) + 0.5).astype("float32")
    centres = ((boxes[..., :2] + boxes[..., 2:]) / 2 + 1) * (size / 2)

    def missing(areas: Tensor) -> Tensor:
        return (areas[:, 1:] == 0) & (present > 0)

    def mark_first(instances: Tensor, areas: Tensor, left: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        slot = ops.cast(ops.argmax(ops.cast(missing(areas), "int32"), axis=1), "int32")[:, None]
        centre = ops.take_along_axis(centres, slot[..., None], axis=1)[:, 0, :, None]
        distance = ops.sum(ops.square(places - centre), axis=1)
        distance = ops.where(ops.take_along_axis(areas, instances, axis=1) > 1, distance, np.inf)
        nearest = ops.cast(ops.argmin(distance, axis=1), "int32")[:, None]
        instances = ops.where(ops.any(missing(areas), axis=1)[:, None] & (nearest == pixels), slot + 1, instances)
        return ops.reshape(instances, (-1, size * size)), _areas(instances, slots), left - 1

    def unfinished(_: Tensor, areas: Tensor, left: Tensor) -> Tensor:
        return ops.any(missing(areas)) & (left > 0)

    return ops.while_loop(unfinished, mark_first, (instances, _areas(instances, slots), slots))[0]
