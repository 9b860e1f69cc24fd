"""Between an object's parts and its picture on the canvas, which spans [-1, 1]."""

from typing import NamedTuple

import numpy as np
from keras import ops

from opal_keras.layers import composition
from opal_keras.ops import Tensor, geometry
from opal_keras.ops.parts import Parts
from opal_keras.painting import MASK_SIZE

_FAINTEST = 0.02  # a part that is nowhere likelier than this is not raised further
_OVERLAP = 0.1  # a part reaches a little under its neighbours, so that no seam opens between them
_FIRMNESS = 4.5
_SOFT_OUTLINE, _SOFT_BORDERS = 0.2, 0.25  # a neighbour's weight beside the pixel's own


class Picture(NamedTuple):
    """An object as the denoiser sees it.

    Attributes:
        silhouette: `[B, n, n]`, from -1 outside to 1 inside.
        shares: `[B, S, n * n / 4]`: how much each slot shows of each pixel, at half the resolution.
    """

    silhouette: Tensor
    shares: Tensor


def compose(masks: Tensor, parts: Parts, size: int) -> Picture:
    """The picture of rows of masks in [0, 1]."""
    fine, coarse = (ops.reshape(composition.place(masks, parts.boxes, n), (-1, n * n)) for n in (size, size // 2))
    coverage = ops.reshape(parts.collect(ops.ones_like(fine[:, :1]), fine), (-1, size, size))
    return Picture(ops.clip(3 * coverage - 1.5, -1, 1), parts.unpack(composition.visible(coarse, parts)))


def spans(boxes: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For each box, axis and pixel, `[B, S, 2, size]`: how much of the pixel it covers, and the pixel's place in it.

    The place is -1 and 1 at the box's edges, or half a pixel further out, which keeps it finite for a tiny box.
    """
    edges = np.linspace(-1, 1, size + 1, dtype="float32")
    low, high = boxes[..., :2, None], boxes[..., 2:, None]
    cover = ops.relu(ops.minimum(high, edges[1:]) - ops.maximum(low, edges[:-1])) * (size / 2)
    return cover, ((edges[1:] + edges[:-1]) - (low + high)) / (high - low + 2 / size)


def within(boxes: Tensor, chosen: Tensor, size: int) -> Tensor:
    """`[B, size, size]`: 1 where a pixel meets one of the `[B, S]` chosen boxes."""
    cover = spans(boxes, size)[0]
    return ops.cast(ops.einsum("bsy,bsx->byx", cover[:, :, 1] * chosen[..., None], cover[:, :, 0]) > 0, "float32")


def grow(boxes: Tensor, margin: Tensor) -> Tensor:
    """Boxes that reach further on every side, by `[..., 2]` or by one number."""
    return geometry.from_centres(geometry.centres(boxes), geometry.sides(boxes) + 2 * margin)


def softened(picture: Picture) -> Picture:
    """Without specks: each pixel is mixed with its neighbours."""

    def blur(pictures: Tensor, weight: float) -> Tensor:
        side = pictures.shape[-1]
        mixing = np.eye(side) + weight * (np.eye(side, k=1) + np.eye(side, k=-1))
        mixing = (mixing / mixing.sum(0)).astype("float32")
        return ops.matmul(
            mixing.T, ops.reshape(ops.matmul(ops.reshape(pictures, (-1, side)), mixing), (-1, side, side))
        )

    half = picture.silhouette.shape[-1] // 2
    shares = blur(ops.reshape(picture.shares, (-1, half, half)), _SOFT_BORDERS)
    return Picture(blur(picture.silhouette, _SOFT_OUTLINE), ops.reshape(shares, (-1, *picture.shares.shape[1:])))


def enclosing(boxes: Tensor, links: Tensor) -> Tensor:
    """`[B, S, 4]` boxes, of which j has grown to hold i wherever `links` `[B, i, j]` is 1."""
    outwards = np.array([-1, -1, 1, 1], "float32")
    held = ops.where(links[..., None] > 0, boxes[:, :, None], boxes[:, None])
    return ops.max(held * outwards, axis=1) * outwards


def cut(picture: Picture, boxes: Tensor) -> Tensor:
    """`[B * S, 64, 64]` logits of each slot's mask inside its box. Its shares count relative to their peak there."""
    half, boxes = picture.silhouette.shape[-1] // 2, ops.reshape(boxes, (-1, 4))
    own = composition.crop(ops.reshape(picture.shares, (-1, half, half)), boxes, MASK_SIZE)
    own /= ops.maximum(ops.max(own, axis=(1, 2), keepdims=True), _FAINTEST)
    return _FIRMNESS * ops.minimum(composition.crop(picture.silhouette, boxes, MASK_SIZE), 2 * own - 1 + _OVERLAP)


def tighten(boxes: Tensor, logits: Tensor) -> Tensor:
    """Shrink `[B, S, 4]` boxes to within a pixel of their masks from `cut`, or of their peaks if they are empty."""
    reach = ops.stack([ops.max(logits, axis=1), ops.max(logits, axis=2)], axis=1)  # [B * S, x and y, 64]
    peak = ops.max(reach, axis=-1, keepdims=True)
    inside, edges = reach >= ops.minimum(peak - 0.5, -0.5), np.linspace(0, 1, MASK_SIZE + 1, dtype="float32")
    low, high = (
        ops.min(ops.where(inside, edges[:-1], 1.0), axis=-1),
        ops.max(ops.where(inside, edges[1:], 0.0), axis=-1),
    )
    shares = ops.reshape(ops.concatenate([low, high], -1), (-1, boxes.shape[1], 4))
    return ops.tile(boxes[..., :2], (1, 1, 2)) + ops.tile(geometry.sides(boxes), (1, 1, 2)) * shares
