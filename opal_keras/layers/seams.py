"""Mend the gaps between an object's pieces with what a model drew there."""

import math

from keras import ops

from opal_keras.layers import composition
from opal_keras.ops import Tensor, Tensors, geometry
from opal_keras.painting import MASK_SIZE

_SIZE, _REACH = 128, 8  # in pixels: the canvas, and the widest gap
_TOUCHING = 0.5  # the product of two parts' coverage, summed along their border


def heal(objects: Tensors, drawn: Tensor) -> Tensor:
    """The objects' `masks`, which gain what the `drawn` ones have near a part of another piece, unless `frozen`."""
    present, masks, slots = objects["present"], objects["masks"], objects["present"].shape[1]
    boxes = ops.reshape(geometry.normalise(objects["boxes"], present), (-1, 4))
    placed = composition.place(ops.cast(ops.reshape(masks, (-1, MASK_SIZE, MASK_SIZE)), "float32") / 255, boxes, _SIZE)
    flat = ops.reshape(placed, (-1, slots, _SIZE**2)) * present[..., None]
    joined = ops.cast(ops.einsum("bip,bjp->bij", flat, flat) > _TOUCHING, "float32") + ops.eye(slots, dtype="float32")
    for _ in range(math.ceil(math.log2(slots))):
        joined = ops.minimum(ops.matmul(joined, joined), 1.0)
    others = ops.reshape(ops.matmul(ops.relu(1 - joined), flat), (-1, _SIZE, _SIZE))
    near = composition.crop(ops.minimum(composition.widened(others, _REACH), 1.0), boxes, MASK_SIZE)
    may_grow = ops.reshape(near, (-1, slots, MASK_SIZE, MASK_SIZE)) * (1 - objects["frozen"])[..., None, None] > 0.5
    return ops.where(may_grow & (ops.cast(drawn, "int32") > ops.cast(masks, "int32")), drawn, masks)
