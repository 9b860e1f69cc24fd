"""Layouts as a client sends and receives them, to and from a model's slots, inside the graph."""

import numpy as np
import tensorflow as tf

from opal_keras.layers.basic import Tensor
from opal_keras.models.engine import Tensors
from opal_keras.painting import MASK_SIZE
from opal_keras.part import MAX_COORDINATE, MIN_SIDE
from opal_keras.serving.padding import remove_padding
from opal_keras.serving.painting import label_maps, to_png
from opal_keras.serving.requests import Vocabulary, error_if, first_error, first_in_row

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
    """Slot the parts as `Slotted.of` does. A bad row becomes one harmless part, with an `error`.

    Args:
        category: `[B]` indices.
        names: `[B, n]`. An empty name is no part.
        boxes: `[B, n, 4]`, or whatever shape a client and the batcher have given them.
        masks: `[B]`: the bytes of each named part's mask in turn, or none.

    Returns:
        By slot: `present`, `boxes`, `masks`, and `order`, a part's place in the paint order. By row: `has_masks`,
        `counts` `[B, P]` and `error`.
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

    # Instances fill their part's slots from left to right.
    x = boxes[..., 0] + boxes[..., 2]
    before = (x[:, None] < x[..., None]) | ((x[:, None] == x[..., None]) & (entry < entry[:, None]))
    instance = _count(before & (kind[:, None] == kind[..., None]))
    first_slots = (taxonomy.slot_parts[:, None] == np.arange(taxonomy.part_count)[:, None]).argmax(-1).astype("int32")
    slot = tf.gather(tf.gather(first_slots, category), tf.maximum(kind, 0), batch_dims=1) + instance
    holds = tf.one_hot(tf.where(kind >= 0, slot, -1), slots)  # [B, entry, slot]
    present, order = tf.reduce_sum(holds, axis=1), tf.argmax(holds, axis=1, output_type="int32")

    has_masks = good & (length > 0)
    masks = tf.io.decode_raw(
        tf.where(has_masks, masks, b"\xff" * slots * MASK_BYTES), "uint8", fixed_length=slots * MASK_BYTES
    )
    masks = tf.gather(tf.reshape(masks, (-1, slots, MASK_SIZE, MASK_SIZE)), order, batch_dims=1)
    return {
        "present": present,
        "boxes": tf.gather(boxes, order, batch_dims=1) * present[..., None],
        "masks": masks * tf.cast(present[..., None, None], "uint8"),
        "order": order,
        "has_masks": tf.cast(has_masks, "float32"),
        "counts": counts,
        "error": error,
    }


def order_with_new_parts(old: Tensor, order: Tensor, present: Tensor) -> Tensor:
    """A paint order by slot in which the `old` slots keep theirs, and each new one stands where its slot does."""
    slots, usual = present.shape[1], tf.cumsum(tf.cast(present, "int32"), axis=1, exclusive=True)
    is_taken = tf.reduce_sum(tf.one_hot(tf.where(present > old, usual, -1), slots, dtype="int32"), axis=1)
    return tf.where(old > 0, tf.gather(tf.argsort(is_taken, stable=True), order, batch_dims=1), usual)


def write_layouts(vocabulary: Vocabulary, objects: Tensors, masks: Tensor | None, size: int) -> Tensors:
    """The outputs of every signature. A row with an error has nothing else.

    Args:
        objects: `category` and `error` `[B]`; `present`, `order` and `boxes` by slot.
        masks: `[B, S, 64, 64]` `uint8` by slot, or `None` from a model that draws boxes alone.
        size: The side of the label maps.
    """
    taxonomy, category = vocabulary.taxonomy, objects["category"]
    slots, labels = taxonomy.slot_count, tf.gather(vocabulary.parts, category)
    slot = tf.argsort(tf.where(objects["present"] > 0, objects["order"], slots), stable=True)
    present, boxes = (tf.gather(objects[name], slot, batch_dims=1) for name in ("present", "boxes"))
    kind = tf.maximum(tf.gather(tf.gather(taxonomy.slot_parts, category), slot, batch_dims=1), 0)
    names = tf.where(present > 0, tf.gather(labels, kind, batch_dims=1), "")
    # A part that is added to a box at the limits can come out beyond them.
    error = first_error(objects["error"], _box_errors(names, boxes))
    shown = (present > 0) & (error == "")[:, None]

    places = tf.cast(tf.where(shown), "int32")
    owner = places[:, 0]
    has_masks = tf.gather([c.has_masks and masks is not None for c in taxonomy], category)
    drawn = tf.fill((tf.size(owner), MASK_SIZE, MASK_SIZE), np.uint8(255))
    if masks is not None:
        own = tf.gather_nd(masks, tf.stack([owner, tf.gather_nd(slot, places)], axis=1))
        drawn = (
            own
            if all(c.has_masks for c in taxonomy)
            else tf.where(tf.gather(has_masks, owner)[:, None, None], own, drawn)
        )
    boxes = tf.where(shown[..., None], boxes, 0.0)
    label_map = label_maps(drawn, places, boxes, kind + 1, size)
    return {
        "label_map": label_map,
        "labels": tf.where((error == "")[:, None], labels, ""),
        "png_bytes": tf.where(error == "", to_png(label_map), ""),
        "names": tf.where(shown, names, ""),
        "boxes": boxes,
        "masks_bytes": tf.where(has_masks, _to_bytes(drawn, _count(shown)), ""),
        "error": error,
    }


def _to_bytes(masks: Tensor, counts: Tensor) -> Tensor:
    """Each row's run of masks as one string. No op is the inverse of `decode_raw`, but a serialized tensor ends so."""
    serialized = tf.io.serialize_tensor(masks)
    start = tf.strings.length(serialized) - MASK_BYTES * tf.cumsum(counts, reverse=True)
    return tf.strings.substr(serialized[None], start, MASK_BYTES * counts)
