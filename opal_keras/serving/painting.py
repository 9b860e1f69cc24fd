"""`opal_keras.painting` as a TensorFlow graph, and PNG files.

A part covers little of the picture. So the picture is cut into tiles, and only a *piece* (a tile that a part's box
touches) is ever computed, which takes dynamic shapes that `keras.ops` and JAX do not have.
"""

import io
import math

import tensorflow as tf
from PIL import Image

from opal_keras.ops import Tensor
from opal_keras.painting import MASK_SIZE, MIN_VISIBLE
from opal_keras.palette import PALETTE

_TILE = 16
_GREY_HEADER = 33  # the bytes of a PNG's signature and IHDR chunk


def label_maps(masks: Tensor, places: Tensor, boxes: Tensor, values: Tensor, size: int) -> Tensor:
    """`[B, size, size]` `uint8`, as from `Layout.label_map`.

    Args:
        masks: `[n, 64, 64]` `uint8`.
        places: `[n, 2]`, sorted: each mask's object, and its place in that object's paint order.
        boxes: `[B, S, 4]` by place, zero where there is no part.
        values: `[B, S]` label values by place.
        size: The side of a map.
    """
    low, high = tf.minimum(tf.reduce_min(boxes[..., :2], 1), -1.0), tf.maximum(tf.reduce_max(boxes[..., 2:], 1), 1.0)
    side = tf.reduce_max(high - low, axis=1, keepdims=True)
    in_pixels = (boxes - tf.tile(low + high - side, (1, 2))[:, None] / 2) * (size / side)[:, None]
    boxes, (owner, place) = tf.gather_nd(in_pixels, places), tf.unstack(places, 2, axis=1)

    part, tile, coverage = _pieces(masks, boxes, size)
    across, objects, everything = -(-size // _TILE), tf.shape(side)[0], tf.range(tf.size(part))
    tile += tf.gather(owner, part) * across**2

    def by_part(counts: Tensor) -> Tensor:
        return tf.math.unsorted_segment_sum(counts, part, tf.size(owner))

    def stack(pieces: Tensor, rank: Tensor, marks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        own, own_tile = tf.gather(part, pieces), tf.gather(tile, pieces)
        order = tf.argsort(tf.cast(own_tile, "int64") * 2**32 - tf.cast(tf.gather(rank, own), "int64"))
        return _stack(coverage, *(tf.gather(x, order) for x in (pieces, own_tile, tf.gather(marks, own))))

    def assemble(tiles: Tensor, pixels: Tensor) -> Tensor:
        source = tf.scatter_nd(tiles[:, None], tf.range(tf.size(tiles)) + 1, (objects * across**2,))
        pixels = tf.gather(tf.pad(pixels, ((1, 0), (0, 0))), source)
        rows = tf.transpose(tf.reshape(pixels, (-1, across, _TILE, _TILE)), (0, 2, 1, 3))
        return tf.reshape(rows, (-1, across * _TILE, across * _TILE))[:, :size, :size]

    marks = tf.gather_nd(values, places)
    tiles, pixels, visible = stack(everything, place, marks)
    area = by_part(tf.reduce_sum(tf.cast(coverage > 127, "int32"), axis=1))
    hidden = tf.cast(by_part(visible), "float32") < MIN_VISIBLE * tf.cast(area, "float32")
    # Hidden parts come to the top, the smallest last, which changes only the tiles that they touch.
    rank = place + tf.where(hidden, (size**2 + 1 - area) * 256, 0)
    changes = tf.math.unsorted_segment_max(tf.cast(tf.gather(hidden, part), "int32"), tile, objects * across**2) > 0
    changed, new_pixels, newly_visible = stack(everything[tf.gather(changes, tile)], rank, marks)
    pixels = tf.tensor_scatter_nd_update(pixels, tf.searchsorted(tiles, changed)[:, None], new_pixels)
    shown = by_part(tf.where(tf.gather(changes, tile), newly_visible, visible))

    def with_missing_parts() -> Tensor:
        instances = tf.cast(assemble(*stack(everything, rank, place + 1)[:2]), "int32")
        instances = _mark_missing(instances, places[shown == 0], boxes[shown == 0])
        return tf.gather(tf.cast(tf.pad(values, ((0, 0), (1, 0))), "uint8"), instances, batch_dims=1)

    maps = tf.cond(tf.reduce_all(shown > 0), lambda: assemble(tiles, pixels), with_missing_parts)
    return tf.ensure_shape(maps, (None, size, size))


def _pieces(masks: Tensor, boxes: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each piece: its part, its tile, and `[_TILE ** 2]` coverage from 0 to 255."""
    step = (boxes[:, 2:] - boxes[:, :2]) / MASK_SIZE
    starts = tf.range(0, size, _TILE, dtype="float32")
    touches = (starts < (boxes[:, 2:] + step)[..., None]) & (starts + _TILE > (boxes[:, :2] - step)[..., None])
    part, row, column = tf.unstack(tf.cast(tf.where(touches[:, 1, :, None] & touches[:, 0, None]), "int32"), 3, axis=1)
    corner = tf.cast(tf.stack([row, column], axis=1) * _TILE, "float32")
    origin, step = tf.gather(boxes, part)[:, 1::-1], tf.maximum(tf.gather(step, part)[:, ::-1], 1e-9)
    # Where a tile's first and last pixel centres fall in the mask, which fades out over a border of zeros.
    window = [((corner + centre - origin) / step + 0.5) / (MASK_SIZE + 1) for centre in (0.5, _TILE - 0.5)]
    bordered = tf.pad(masks, ((0, 0), (1, 1), (1, 1)))[..., None]
    coverage = tf.image.crop_and_resize(bordered, tf.concat(window, axis=1), part, (_TILE, _TILE))[..., 0]
    if size % _TILE:
        inside = tf.cast(corner[..., None] + tf.range(_TILE, dtype="float32") < size, "float32")
        coverage *= inside[:, 0, :, None] * inside[:, 1, None]
    return part, row * -(-size // _TILE) + column, tf.floor(tf.reshape(coverage, (-1, _TILE**2)) + 0.5)


def _stack(coverage: Tensor, pieces: Tensor, tile: Tensor, marks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Paint some pieces, given by tile and from the top down, each with its mark from 1 to 255.

    Returns:
        Their tiles; those tiles' `uint8` pixels; and for each row of `coverage`, the number of pixels that it won.
    """
    tiles, segment = tf.unique(tile)
    top, number = tf.searchsorted(tile, tiles), tf.range(tf.size(tile))
    from_top = tf.ragged.range(tf.gather(top, segment), number + 1, row_splits_dtype=tf.int32)
    filled = tf.sparse.segment_sum(coverage, tf.gather(pieces, from_top.values), from_top.value_rowids())
    share = tf.gather(coverage, pieces) - tf.nn.relu(filled - 255)
    # One maximum finds the largest share, of equal ones the uppermost, and its mark: 24 bits, exact in float32.
    low_bits = tf.cast((255 - number + tf.gather(top, segment)) * 256 + marks, "float32")
    best = tf.math.unsorted_segment_max(share * 65536 + low_bits[:, None], segment, tf.size(tiles))
    is_full = tf.gather(filled, tf.searchsorted(tile, tiles, "right") - 1) > 127
    best = tf.bitwise.bitwise_and(tf.cast(tf.where(is_full, best, 0.0), "int32"), 65535)
    # The background counts as a depth of 255, which no piece has.
    depths = tf.math.bincount(tf.bitwise.right_shift(best, 8), minlength=256, maxlength=256, axis=-1)
    won = tf.gather_nd(depths, tf.stack([segment, tf.cast(low_bits, "int32") // 256], axis=1))
    return tiles, tf.cast(best, "uint8"), tf.scatter_nd(pieces[:, None], won, tf.shape(coverage)[:1])


def _mark_missing(instances: Tensor, places: Tensor, boxes: Tensor) -> Tensor:
    """Each of these parts takes the pixel nearest its centre, but never another part's last."""
    size = tf.shape(instances)[1]
    centres = tf.range(size, dtype="float32") + 0.5

    def mark(i: Tensor, instances: Tensor) -> tuple[Tensor, Tensor]:
        own = tf.reshape(instances[places[i, 0]], (-1,))
        x, y = tf.unstack((boxes[i, :2] + boxes[i, 2:]) / 2, 2)
        distance = tf.reshape(tf.square(centres - x) + tf.square(centres - y)[:, None], (-1,))
        pixel = tf.argmin(tf.where(tf.gather(tf.math.bincount(own), own) > 1, distance, math.inf), output_type="int32")
        at = tf.stack([places[i, 0], pixel // size, pixel % size])
        return i + 1, tf.tensor_scatter_nd_update(instances, [at], [places[i, 1] + 1])

    return tf.while_loop(lambda i, _: i < tf.shape(places)[0], mark, (0, instances))[1]


def to_png(maps: Tensor) -> Tensor:
    """`[B, size, size]` `uint8` -> `[B]` PNG files whose pixels hold the values and whose palette colours them.

    TensorFlow writes no palettes, but a grey picture's data is the same, so only the header is exchanged.
    """
    blank, buffer = Image.new("P", tuple(maps.shape[1:])), io.BytesIO()
    blank.putpalette(PALETTE.tobytes())
    blank.save(buffer, "PNG")
    header = buffer.getvalue()[: buffer.getvalue().rindex(b"IDAT") - 4]
    grey = tf.io.encode_png(maps[..., None], compression=1)
    return tf.strings.join([header, tf.strings.substr(grey, _GREY_HEADER, -1)])
