"""Scale masks into their boxes and paint them in order, as a differentiable graph.

Scaling a picture is two small matrix products, one for each axis. `opal_keras.painting` paints by the same rule on
the host.
"""

from collections.abc import Callable

import numpy as np
from keras import ops

from opal_keras.layers.gumbel_softmax import with_gradient_of
from opal_keras.ops import Tensor, geometry
from opal_keras.ops.packing import Packing

_STEPS = 512  # in the table of spline weights
_LEAST_PEAK, _FIRM_PEAK = 0.7, 4.0


def _pixel_centres(count: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) / count).astype("float32")


def _bilinear(positions: Tensor, count: int) -> Tensor:
    """`[..., count]` weights that read `count` pixels at positions from 0 to 1, with zeros beyond."""
    return ops.relu(1 - ops.abs((positions * count)[..., None] - np.arange(0.5, count, dtype="float32")))


def _spline(positions: np.ndarray, count: int) -> np.ndarray:
    """The same by a quadratic B-spline, whose level lines have no corners."""
    distance = np.abs(positions[:, None] * count - np.arange(0.5, count))
    weights = np.maximum(1.5 - distance, 0) ** 2 - 3 * np.maximum(0.5 - distance, 0) ** 2
    return (weights / weights.sum(axis=1, keepdims=True)).astype("float32")


def _tabled_spline(positions: Tensor, count: int) -> Tensor:
    """`_spline` for tensors. Working the weights out would cost more than using them, so they come from a table.

    Taking the nearest entry would let a box's rounding, which differs between Python and a server, make a mask jump.
    """
    table, steps = _spline(np.linspace(0, 1, _STEPS + 1), count), ops.clip(positions, 0, 1) * _STEPS
    index = ops.minimum(ops.cast(steps, "int32"), _STEPS - 1)
    start, slope = (ops.take(rows, index, axis=0) for rows in (table, np.diff(table, axis=0)))
    return start + slope * (steps - ops.cast(index, "float32"))[..., None]


def _resample(pictures: Tensor, positions: Tensor, weigh: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Read `[m, a, a]` pictures at `[n, 2, b]` positions along x and y: `[n, b, b]`. Each serves `n / m` in a row."""
    side, size = pictures.shape[-1], positions.shape[-1]
    across, down = (weigh(positions[:, axis], side) for axis in range(2))
    strips = ops.matmul(ops.reshape(down, (ops.shape(pictures)[0], -1, side)), pictures)
    return ops.matmul(ops.reshape(strips, (-1, size, side)), ops.swapaxes(across, 1, 2))


def place(masks: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Scale `[n, m, m]` masks into `[n, 4]` boxes on a canvas that spans [-1, 1]: `[n, size, size]`."""
    positions = (2 * _pixel_centres(size) - 1 - boxes[:, :2, None]) / geometry.sides(boxes)[..., None]
    return _resample(masks, positions, _bilinear)


def crop(canvases: Tensor, boxes: Tensor, size: int) -> Tensor:
    """The other way: smoothly read `[n, c, c]` canvases inside `[n, 4]` boxes, as `[n, size, size]`."""
    positions = (boxes[:, :2, None] + geometry.sides(boxes)[..., None] * _pixel_centres(size) + 1) / 2
    return _resample(canvases, positions, _tabled_spline)


def enlarge(fields: Tensor, size: int) -> Tensor:
    """Smoothly scale `[n, m, m]` up to `[n, size, size]`."""
    count = fields.shape[-1]
    weights = _spline(_pixel_centres(size), count)
    wide = ops.matmul(ops.reshape(fields, (-1, count)), weights.T)
    return ops.matmul(weights, ops.reshape(wide, (-1, count, size)))


def finish_masks(logits: Tensor) -> Tensor:
    """`[n, 64, 64]` logits -> `uint8` coverage. A nearly empty mask is raised, and a faint one made firm."""
    peak = ops.max(logits, axis=(1, 2), keepdims=True)
    firm = (logits + ops.relu(_LEAST_PEAK - peak)) * (_FIRM_PEAK / ops.clip(peak, _LEAST_PEAK, _FIRM_PEAK))
    return ops.cast(ops.sigmoid(firm) * 255 + 0.5, "uint8")


def visible(coverage: Tensor, packing: Packing) -> Tensor:
    """What shows of each row's `[B * R, pixels]` coverage once the rows above it have taken their share."""
    rank = packing.blocks(packing.slot)
    above = packing.together * ops.cast(rank[:, None] > rank[..., None], "float32")
    return ops.minimum(coverage, ops.relu(1 - packing.mix(above, coverage))) * packing.valid[:, None]


def hard_labels(shares: Tensor, packing: Packing) -> Tensor:
    """Round the shares from `visible` to 1 for the row that takes a pixel, keeping their gradient."""
    soft = ops.stop_gradient(shares)
    # Eighth powers find the largest share by a sum, which rows can exchange by a matrix product.
    sharp = ops.square(ops.square(ops.square(soft)))
    wins = (2 * sharp > packing.mix(packing.together, sharp)) & (packing.mix(packing.together, soft) > 0.5)
    return with_gradient_of(shares, ops.cast(wins, "float32"))


def widened(pictures: Tensor, reach: int = 1) -> Tensor:
    """The sum over the pixels within `reach` of each, in `[n, size, size]`."""
    pixel = np.arange(pictures.shape[-1])
    near = ops.convert_to_tensor(np.abs(pixel[:, None] - pixel) <= reach, "float32")
    return ops.matmul(near, ops.matmul(pictures, near))


def contacts(shares: Tensor, packing: Packing, size: int) -> Tensor:
    """`[blocks, rows, rows]`: how many pairs of neighbouring pixels two rows' shares from `visible` have."""
    firm = ops.square(shares)  # faint coverage is not painted, so it makes no contact
    wide = ops.reshape(widened(ops.reshape(firm, (-1, size, size))), (-1, size * size))
    return ops.einsum("bip,bjp->bij", packing.blocks(firm), packing.blocks(wide)) * packing.together


def touching(masks: Tensor, boxes: Tensor, present: Tensor, size: int = 64) -> Tensor:
    """`[B, S, S]` adjacency of `[B, S, m, m]` masks in `[B, S, 4]` boxes: those that come within a pixel."""
    slots, side = masks.shape[1], masks.shape[-1]
    placed = place(ops.reshape(masks, (-1, side, side)), ops.reshape(boxes, (-1, 4)), size)
    inside = ops.cast(placed > 0.3, "float32") * ops.reshape(present, (-1, 1, 1))
    grown = ops.reshape(widened(inside), (-1, slots, size * size))
    overlap = ops.einsum("bip,bjp->bij", grown, ops.reshape(inside, (-1, slots, size * size)))
    return ops.cast(overlap > 0, "float32") * (1 - ops.eye(slots, dtype="float32"))
