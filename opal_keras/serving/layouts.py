"""Layouts as a client sends and receives them, to and from arrays, inside the graph."""

import numpy as np
import tensorflow as tf

from opal_keras.ops import Tensor, Tensors
from opal_keras.painting import MASK_SIZE
from opal_keras.part import MAX_COORDINATE, MIN_SIDE
from opal_keras.serving.padding import remove_padding
from opal_keras.serving.painting import label_maps, to_png
from opal_keras.serving.requests import Vocabulary, error_if, first_error, first_in_row
from opal_keras.taxonomy import Taxonomy

MASK_BYTES = MASK_SIZE**2
_HARMLESS_BOX = (-1.0, -1.0, 1.0, 1.0)


def _count(flags: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(flags, "int32"), axis=-1)


def _box_errors(names: Tensor, boxes: Tensor) -> Tensor:
    # Written so that a NaN fails.
    fine = tf.reduce_all(abs(boxes) <= MAX_COORDINATE, -1) & tf.reduce_all(
        boxes[..., 2:] - boxes[..., :2] >= MIN_SIDE, -1
    )
    rule = f"' must be (x0, y0, x1, y1) with x0 < x1 and y0 < y1, all finite and within {MAX_COORDINATE:g} of 0."
    return first_in_row(error_if((names != "") & ~fine, "The box of '", names, rule))


def read_layouts(vocabulary: Vocabulary, category: Tensor, names: Tensor, boxes: Tensor, masks: Tensor) -> Tensors:
    """Do what `pipeline.entries.to_entries` does. A bad row becomes one harmless part, with an `error`.

    Args:
        category: `[B]` indices.
        names: `[B, n]`. An empty name is no part.
        boxes: `[B, n, 4]`, or whatever shape a client and the batcher have given them.
        masks: `[B]`: the bytes of each named part's mask in turn, or none.

    Returns:
        The entries, and by row `counts` `[B, P]` and `error`.
    """
    taxonomy, slots = vocabulary.taxonomy, vocabulary.taxonomy.slot_count
    names, boxes, misshapen = remove_padding(names, boxes)
    named = _count(names != "")
    # The named entries first, and exactly as many entries as there are slots.
    names = tf.pad(names, ((0, 0), (0, slots)), constant_values="")
    first = tf.argsort(tf.cast(names == "", "int32"), stable=True)[:, :slots]
    boxes = tf.pad(boxes, ((0, 0), (0, slots), (0, 0)))
    names, boxes = (tf.gather(x, first, batch_dims=1) for x in (names, boxes))
    names, boxes = tf.ensure_shape(names, (None, slots)), tf.ensure_shape(boxes, (None, slots, 4))

    kind, unknown = vocabulary.part(tf.repeat(category[:, None], slots, axis=1), names)
    kind = tf.where(names != "", kind, -1)
    counts = tf.reduce_sum(tf.one_hot(kind, taxonomy.part_count, dtype="int32"), axis=1)
    length = tf.strings.length(masks)
    error = first_error(
        misshapen,
        first_in_row(tf.where(names != "", unknown, "")),
        vocabulary.check_counts(category, counts),
        error_if(named > slots, f"An object has at most {slots} parts. Received: ", tf.as_string(named), "."),
        _box_errors(names, boxes),
        error_if(
            (length != 0) & (length != named * MASK_BYTES),
            f"masks_bytes must be empty, or hold {MASK_BYTES} bytes for each named part. Received: ",
            tf.as_string(length),
            " bytes.",
        ),
    )
    good, entry = error == "", tf.range(slots)
    kind = tf.where(good[:, None], kind, tf.where(entry == 0, 0, -1))
    boxes = tf.where((good[:, None] & (kind >= 0))[..., None], boxes, _HARMLESS_BOX)

    has_masks = good & (length > 0)
    masks = tf.where(has_masks, masks, b"\xff" * slots * MASK_BYTES)
    masks = tf.io.decode_raw(masks, "uint8", fixed_length=slots * MASK_BYTES)
    is_part = tf.cast(kind >= 0, "float32")
    return {
        "part": kind,
        "boxes": boxes,
        "masks": tf.reshape(masks, (-1, slots, MASK_SIZE, MASK_SIZE)),
        "has_mask": is_part * tf.cast(has_masks, "float32")[:, None],
        "known": is_part,
        "frozen": 0 * is_part,
        "counts": counts,
        "error": error,
    }


def _in_order(taxonomy: Taxonomy, objects: Tensors) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """By place in the paint order, the `[B, S]` slots and `[B, S, 4]` boxes; and each part's place and mask."""
    slot = tf.argsort(tf.where(objects["present"] > 0, objects["order"], taxonomy.slot_count), stable=True)
    present, boxes = (tf.gather(objects[name], slot, batch_dims=1) for name in ("present", "boxes"))
    places = tf.cast(tf.where(present > 0), "int32")
    masks = tf.gather_nd(objects["masks"], tf.stack([places[:, 0], tf.gather_nd(slot, places)], axis=1))
    if not all(category.has_masks for category in taxonomy):
        has_masks = tf.gather(
            tf.gather([category.has_masks for category in taxonomy], objects["category"]), places[:, 0]
        )
        masks = tf.where(has_masks[:, None, None], masks, np.uint8(255))
    return slot, tf.where(present[..., None] > 0, boxes, 0.0), places, masks


def paint(taxonomy: Taxonomy, objects: Tensors, values: Tensor, size: int) -> Tensor:
    """`[B, size, size]` `uint8` maps, in which each slot has its `[B, S]` value, of objects as for `write_layouts`."""
    slot, boxes, places, masks = _in_order(taxonomy, objects)
    return label_maps(masks, places, boxes, tf.gather(values, slot, batch_dims=1), size)


def write_layouts(vocabulary: Vocabulary, objects: Tensors, size: int) -> Tensors:
    """The outputs of every signature. A row with an error has nothing else.

    Args:
        objects: `category` and `error` `[B]`; `present`, `order`, `boxes` and `masks` by slot.
        size: The side of the label maps.
    """
    taxonomy, category = vocabulary.taxonomy, objects["category"]
    labels, kind = tf.gather(vocabulary.parts, category), tf.maximum(tf.gather(taxonomy.slot_parts, category), 0)
    names = tf.where(objects["present"] > 0, tf.gather(labels, kind, batch_dims=1), "")
    # A part that is added to a box at the limits can come out beyond them.
    error = first_error(objects["error"], _box_errors(names, objects["boxes"]))
    objects = objects | {"present": tf.where((error == "")[:, None], objects["present"], 0.0)}
    slot, boxes, _, masks = _in_order(taxonomy, objects)
    label_map, has_masks = (
        paint(taxonomy, objects, kind + 1, size),
        tf.gather([c.has_masks for c in taxonomy], category),
    )
    return {
        "label_map": label_map,
        "labels": tf.where((error == "")[:, None], labels, ""),
        "png_bytes": tf.where(error == "", to_png(label_map), ""),
        "names": tf.gather(tf.where(objects["present"] > 0, names, ""), slot, batch_dims=1),
        "boxes": boxes,
        "masks_bytes": tf.where(has_masks, _to_bytes(masks, _count(objects["present"] > 0)), ""),
        "error": error,
    }


def _to_bytes(masks: Tensor, counts: Tensor) -> Tensor:
    """Each row's run of masks as one string. No op is the inverse of `decode_raw`, but a serialized tensor ends so."""
    serialized = tf.io.serialize_tensor(masks)
    start = tf.strings.length(serialized) - MASK_BYTES * tf.cumsum(counts, reverse=True)
    return tf.strings.substr(serialized[None], start, MASK_BYTES * counts)
