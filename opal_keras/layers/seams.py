"""Mend the gaps between an object's pieces with what a model drew there."""

import math

from keras import ops

from opal_keras import flaws
from opal_keras.layers import composition
from opal_keras.ops import Tensor, Tensors, geometry
from opal_keras.painting import MASK_SIZE

_SIZE, _REACH = 64, 3  # in pixels: the canvas on which masks grow, and how far
_SHOWN = 0.4  # the coverage from which a part counts where it meets another


def _same_piece(masks: Tensor, boxes: Tensor, slots: int) -> Tensor:
    """`[B, S, S]` flags, from rows of masks and boxes, in the picture by which flaws are judged."""
    inside = ops.cast(composition.place(masks, boxes, flaws.SIZE) > _SHOWN, "float32")
    inside = ops.transpose(ops.reshape(inside, (-1, slots, flaws.SIZE, flaws.SIZE)), (0, 2, 3, 1))
    grown = ops.max_pool(inside, 3, 1, "same", "channels_last")
    meetings = ops.einsum("bpi,bpj->bij", *(ops.reshape(x, (-1, flaws.SIZE**2, slots)) for x in (inside, grown)))
    joined = ops.minimum(meetings + ops.eye(slots, dtype="float32"), 1.0)
    for _ in range(math.ceil(math.log2(slots))):
        joined = ops.minimum(ops.matmul(joined, joined), 1.0)
    return joined


def heal(objects: Tensors, drawn: Tensor) -> Tensor:
    """The objects' `masks`, which gain what the `drawn` ones have near a part of another piece, unless `frozen`."""
    present, masks, slots = objects["present"], objects["masks"], objects["present"].shape[1]
    boxes = ops.reshape(geometry.normalise(objects["boxes"], present), (-1, 4))
    rows = ops.reshape(ops.cast(masks, "float32") * (present / 255)[..., None, None], (-1, MASK_SIZE, MASK_SIZE))
    flat = ops.reshape(composition.place(rows, boxes, _SIZE), (-1, slots, _SIZE**2))
    others = ops.reshape(ops.matmul(1 - _same_piece(rows, boxes, slots), flat), (-1, _SIZE, _SIZE))
    near = composition.crop(ops.minimum(composition.widened(others, _REACH), 1.0), boxes, MASK_SIZE)
    may_grow = ops.reshape(near, (-1, slots, MASK_SIZE, MASK_SIZE)) * (1 - objects["frozen"])[..., None, None] > 0.5
    return ops.where(may_grow & (ops.cast(drawn, "int32") > ops.cast(masks, "int32")), drawn, masks)
