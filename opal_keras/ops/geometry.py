"""Arithmetic on `[..., 4]` boxes `(x0, y0, x1, y1)`."""

import numpy as np
from keras import ops

from opal_keras.ops import Tensor

MIN_SIDE = 0.03  # of a generated box: two pixels of a 128-pixel map
_TINY = 1e-4
_OVERLAP, _WIDEST_GAP = 0.025, 0.2
_OUTWARDS = np.array([-1, -1, 1, 1], "float32")
_FREQUENCIES = np.kron(np.eye(4), [3.0, 7.0, 15.0]).astype("float32")
BOX_FEATURES = 8 + 2 * _FREQUENCIES.shape[1]


def centres(boxes: Tensor) -> Tensor:
    """`[..., 2]`."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Tensor) -> Tensor:
    """`[..., 2]`, never zero."""
    return ops.maximum(boxes[..., 2:] - boxes[..., :2], _TINY)


def from_centres(centre: Tensor, side: Tensor) -> Tensor:
    """The boxes with these centres and sides."""
    return ops.concatenate([centre - side / 2, centre + side / 2], axis=-1)


def from_outputs(outputs: Tensor) -> Tensor:
    """Read four network outputs as a centre and a positive size, so that corners never cross."""
    return from_centres(outputs[..., :2], ops.softplus(4 * outputs[..., 2:] + 1) / 4)


def to_standard(boxes: Tensor) -> Tensor:
    """Centres and roots of sides, scaled to about zero mean and unit spread."""
    return ops.concatenate([centres(boxes) * 2.5, (ops.sqrt(sides(boxes)) - 0.7) * 4], axis=-1)


def from_standard(x: Tensor) -> Tensor:
    """The inverse of `to_standard`."""
    return from_centres(x[..., :2] / 2.5, ops.square(ops.relu(x[..., 2:] / 4 + 0.7)))


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union, `[...]`."""

    def area(side: Tensor) -> Tensor:
        return side[..., 0] * side[..., 1]

    shared = area(ops.relu(ops.minimum(a[..., 2:], b[..., 2:]) - ops.maximum(a[..., :2], b[..., :2])))
    return shared / (area(sides(a)) + area(sides(b)) - shared)


def frame(boxes: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The centre `[B, 1, 4]` and half side `[B, 1, 1]` of the square around each object's present boxes."""
    chosen = present[..., None] > 0
    low = ops.min(ops.where(chosen, boxes[..., :2], 1e9), axis=1, keepdims=True)
    high = ops.max(ops.where(chosen, boxes[..., 2:], -1e9), axis=1, keepdims=True)
    half = ops.max(high - low, axis=-1, keepdims=True) / 2
    return ops.tile((low + high) / 2, (1, 1, 2)), ops.where(half > 0, half, 1.0)


def normalise(boxes: Tensor, present: Tensor) -> Tensor:
    """Centre each object and fit it to [-1, 1]. Absent slots become zero."""
    centre, half = frame(boxes, present)
    return (boxes - centre) / half * present[..., None]


def widen(boxes: Tensor) -> Tensor:
    """Grow boxes to `MIN_SIDE`, staying inside [-1, 1]."""
    side = ops.maximum(sides(boxes), MIN_SIDE)
    return ops.clip(from_centres(ops.clip(centres(boxes), side / 2 - 1, 1 - side / 2), side), -1, 1)


def finish_boxes(boxes: Tensor, present: Tensor) -> Tensor:
    """Fit drawn boxes to the frame, none too small to see."""
    return widen(normalise(boxes, present)) * present[..., None]


def close_gaps(boxes: Tensor, joined: Tensor, movable: Tensor) -> Tensor:
    """Stretch `[B, S, 4]` boxes towards those that they are `joined` `[B, S, S]` to, until they overlap a little.

    Two `movable` `[B, S]` boxes meet half-way. Boxes that lie far apart stay so.
    """
    before = boxes[:, :, None, :2] - boxes[:, None, :, 2:]  # [B, i, j, 2]: how far j ends before i begins
    gaps = ops.concatenate([before, ops.swapaxes(before, 1, 2)], axis=-1)
    share = movable[:, :, None] / ops.maximum(movable[:, :, None] + movable[:, None], 1.0)
    pull = joined * share * ops.cast(ops.max(gaps, axis=-1) < _WIDEST_GAP, "float32")
    return boxes + ops.max(ops.relu(gaps + _OVERLAP) * pull[..., None], axis=2) * _OUTWARDS


def features(boxes: Tensor) -> Tensor:
    """`[..., BOX_FEATURES]`: corners, sides, log sides, and waves that let a network tell close corners apart."""
    side, waves = sides(boxes), ops.matmul(boxes, _FREQUENCIES)
    return ops.concatenate([2 * boxes, side, ops.log(side + 0.02) + 1, ops.sin(waves) / 2, ops.cos(waves) / 2], -1)
