"""Undo the padding of TensorFlow Serving's batcher.

To join requests, the batcher grows each one's tensors to the largest shape among them, and fills the new places with
that tensor's *first element*: `names` with a name, and `boxes` with a coordinate. A request can have several rows, and
the graph is not told where it starts, so the filler of a row is the first element of some row.
"""

import tensorflow as tf

from opal_keras.ops import Tensor
from opal_keras.serving.requests import error_if, first_error


def _starts_a_row(values: Tensor) -> Tensor:
    """For each element of a batch, whether some row begins with its value."""
    rows = tf.reshape(values, (tf.shape(values)[0], tf.reduce_prod(tf.shape(values)[1:])))
    firsts = tf.reshape(rows[:, :1], (-1,))
    _, index = tf.unique(tf.concat([firsts, tf.reshape(values, (-1,))], 0))  # numbered in order of appearance
    return tf.reshape(index[tf.size(firsts) :] <= tf.reduce_max(index[: tf.size(firsts)]), tf.shape(values))


def remove_padding(names: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`[B, m]` names and `[B, n, k]` boxes -> `[B, l]` names, `[B, l, 4]` boxes and the errors of misshapen rows.

    Padding gets the empty name. One misshapen request changes m, n or k for its whole batch, so they prove nothing.
    """
    name_count, box_count, width = tf.shape(names)[1], tf.shape(boxes)[1], tf.shape(boxes)[2]
    bits = tf.bitcast(boxes, "int32")  # so that a NaN equals itself
    is_filler = _starts_a_row(bits)
    misshapen = (width < 4) | ~tf.reduce_all(is_filler[..., 4:], axis=(1, 2))

    entries = tf.maximum(name_count, box_count)
    names = tf.pad(names, ((0, 0), (0, entries - name_count)), constant_values="")
    boxes = tf.pad(boxes, ((0, 0), (0, entries - box_count), (0, 4)))[..., :4]
    bits, entry = tf.bitcast(boxes, "int32"), tf.range(entries)
    is_point = tf.reduce_all(bits == bits[..., :1], axis=-1)
    names = tf.where(is_point & _starts_a_row(names) & (entry > 0), "", names)
    error = first_error(
        error_if(misshapen, "Each box must have four coordinates: (x0, y0, x1, y1)."),
        error_if(tf.reduce_any((names != "") & (entry >= box_count), axis=1), "Each name needs a box."),
        error_if(tf.reduce_any(~is_point & (entry >= name_count), axis=1), "Each box needs a name."),
    )
    return names, boxes, error
