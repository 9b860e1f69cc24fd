"""`opal_keras.flaws.count` as a TensorFlow graph.

TensorFlow has no kernel for connected components. They are found among *runs*, the stretches of one value in a row, of
which an object has about a thousand.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from opal_keras.flaws import SIZE
from opal_keras.norms import Norms, PartNorms
from opal_keras.taxonomy import Taxonomy

Tensor = Any

_WIDTH = SIZE + 1  # a blank column ends each row, and a blank row each picture
_JUMPS = 6  # a round shortens chains of up to 2 ** this many runs to one step


def count_flaws(taxonomy: Taxonomy, category: Tensor, present: Tensor, boxes: Tensor, instances: Tensor) -> Tensor:
    """`[B]` `int32`: each object's number of flaws.

    Args:
        taxonomy: Gives the norms.
        category: `[B]` positions in the taxonomy.
        present: `[B, S]`, not 0 in the slots that hold a part.
        boxes: `[B, S, 4]`.
        instances: `[B, 256, 256]` `uint8`, in which slot s has the value s + 1.
    """
    limit = {name: tf.gather(table, category) for name, table in _limits(taxonomy).items()}
    present = tf.cast(present, "bool")
    solid, part_solid, attached = _measure_pixels(instances, taxonomy.slot_count)

    centres, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    apart, others = tf.abs(centres[:, :, None] - centres[:, None]), present[:, None]
    gap = _least(apart - halves[:, :, None] - halves[:, None], others & ~np.eye(taxonomy.slot_count, dtype=bool))
    reach = _least(apart / halves[:, None], others & limit["holder"])

    by_part = (
        part_solid < limit["solid"],
        (gap > limit["gap"]) | (limit["attached"] & ~attached),
        reach > limit["reach"],
    )
    in_parts = tf.reduce_sum(tf.cast(tf.stack(by_part) & present, "int32"), axis=(0, 2))
    return in_parts + tf.cast(solid < limit["object"], "int32")


def _limits(taxonomy: Taxonomy) -> dict[str, np.ndarray]:
    """By category: the object's `solid`, each field of `PartNorms` by slot, and `[S, S]` which slot holds which."""
    norms = [category.norms or Norms.assumed(category.parts) for category in taxonomy]
    names = [
        [c.parts[part] if part >= 0 else "" for part in row]
        for c, row in zip(taxonomy, taxonomy.slot_parts, strict=True)
    ]
    rows = np.array([[each.of(name) for name in row] for each, row in zip(norms, names, strict=True)], object)
    fields = dict(zip(PartNorms._fields, rows.transpose(2, 0, 1), strict=True))
    types = {"solid": "int32", "attached": "bool", "gap": "float32", "reach": "float32"}
    return {name: fields[name].astype(kind) for name, kind in types.items()} | {
        "holder": fields["holder"][..., None] == np.array(names, object)[:, None],
        "object": np.array([each.solid for each in norms], "int32"),
    }


def _least(by_axis: Tensor, where: Tensor) -> Tensor:
    least = tf.reduce_min(tf.where(where, tf.reduce_max(by_axis, axis=3), np.inf), axis=2)
    return tf.where(tf.reduce_any(where, axis=2), least, 0.0)


def _measure_pixels(instances: Tensor, slots: int) -> tuple[Tensor, Tensor, Tensor]:
    """`solid` `[B]`, `part_solid` `[B, S]` and `attached` `[B, S]`, as in `flaws.Measures`."""
    objects = tf.shape(instances)[0]
    pixels = tf.pad(tf.reshape(tf.pad(instances, ((0, 0), (0, 1), (0, 1))), (-1,)), ((1, 0),))
    changes = tf.cast(tf.where(tf.not_equal(pixels[1:], pixels[:-1]))[:, 0], "int32")
    values = tf.cast(tf.gather(pixels, changes[:-1] + 1), "int32")
    start, end, value = (tf.boolean_mask(column, values > 0) for column in (changes[:-1], changes[1:], values))

    below = tf.ragged.range(
        tf.searchsorted(end, start + _WIDTH), tf.searchsorted(start, end + _WIDTH, "right"), row_splits_dtype=tf.int32
    )
    beside = tf.cast(tf.where(tf.equal(end[:-1], start[1:]))[:, 0], "int32")
    a, b = tf.concat([below.value_rowids(), beside], 0), tf.concat([below.values, beside + 1], 0)
    alike = tf.equal(tf.gather(value, a), tf.gather(value, b))
    fragment = _join(tf.range(tf.size(start)), a[alike], b[alike])
    piece = _join(fragment, a, b)

    def measure(group: Tensor, owner: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        sizes = tf.gather(tf.math.unsorted_segment_sum(end - start, group, tf.size(group)), group)
        largest = tf.maximum(tf.math.unsorted_segment_max(sizes, owner, owners), 1)
        total = tf.maximum(tf.math.unsorted_segment_sum(end - start, owner, owners), 1)
        return 100 * largest // total, tf.cast(tf.equal(sizes, tf.gather(largest, owner)), "int32")

    owner = start // _WIDTH**2
    slot = owner * slots + value - 1
    solid, in_largest = measure(piece, owner, objects)
    attached = tf.math.unsorted_segment_max(in_largest, slot, objects * slots) > 0
    return solid, *(tf.reshape(x, (-1, slots)) for x in (measure(fragment, slot, objects * slots)[0], attached))


def _join(group: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Give one number to all runs that links from `a` to `b` connect. `group` numbers each run by an earlier one."""

    def unfinished(group: Tensor) -> Tensor:
        return tf.reduce_any(tf.not_equal(tf.gather(group, a), tf.gather(group, b)))

    def hook_and_jump(group: Tensor) -> tuple[Tensor]:
        ends = tf.gather(group, a), tf.gather(group, b)
        group = tf.minimum(group, tf.math.unsorted_segment_min(tf.minimum(*ends), tf.maximum(*ends), tf.size(group)))
        for _ in range(_JUMPS):
            group = tf.gather(group, group)
        return (group,)

    return tf.while_loop(unfinished, hook_and_jump, (group,), shape_invariants=(tf.TensorShape([None]),))[0]
