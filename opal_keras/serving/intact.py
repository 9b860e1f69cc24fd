"""`pipeline.intact` as a TensorFlow graph."""

from collections.abc import Callable

import tensorflow as tf

from opal_keras import flaws
from opal_keras.ops import Tensor, Tensors
from opal_keras.painting import MASK_SIZE
from opal_keras.pipeline.intact import ATTEMPTS, MENDING_ATTEMPTS
from opal_keras.serving.flaws import count_flaws
from opal_keras.serving.layouts import paint
from opal_keras.taxonomy import Taxonomy

_UNDRAWN = 2**30


def flaw_counts(taxonomy: Taxonomy, objects: Tensors) -> Tensor:
    """`[B]`, for objects as `write_layouts` takes them."""
    slots = tf.ones_like(objects["order"]) * tf.range(1, taxonomy.slot_count + 1)
    instances = paint(taxonomy, objects, slots, flaws.SIZE)
    return count_flaws(taxonomy, objects["category"], objects["present"], objects["boxes"], instances)


def fewest_flaws(
    draw: Callable[[Tensors], Tensors],
    count: Callable[[Tensors], Tensor],
    inputs: Tensors,
    slots: int,
    as_it_is: Tensors | None,
) -> Tensors:
    """`present`, `order`, `boxes` and `masks` by slot: each row's first draw without a flaw, or else with fewest.

    Args:
        draw: Some rows of `inputs`, with their `attempt` -> those four, or no `masks` from a model that draws none.
        count: `flaw_counts`.
        inputs: A row that has an `error` is not drawn.
        as_it_is: Those four, which are the first attempt of the rows that are `usable`, and the last if `final`.
    """
    rows = tf.size(inputs["category"])
    best = {
        "present": tf.zeros((rows, slots)),
        "order": tf.zeros((rows, slots), "int32"),
        "boxes": tf.zeros((rows, slots, 4)),
        "masks": tf.zeros((rows, slots, MASK_SIZE, MASK_SIZE), "uint8"),
    }
    attempt, least, most = tf.zeros((rows,), "int32"), tf.fill((rows,), _UNDRAWN), ATTEMPTS
    if as_it_is:
        best, attempt = {name: as_it_is[name] for name in best}, tf.cast(as_it_is["usable"], "int32")
        most = tf.where(as_it_is["usable"], MENDING_ATTEMPTS, ATTEMPTS)
        least = tf.where(as_it_is["final"], 0, tf.where(as_it_is["usable"], count(inputs | best), least))

    def pending(attempt: Tensor, least: Tensor, best: Tensors) -> Tensor:
        return (least > 0) & (attempt < most) & (inputs["error"] == "")

    def again(attempt: Tensor, least: Tensor, best: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        chosen = tf.where(pending(attempt, least, best))
        own = tf.nest.map_structure(lambda rows: tf.gather(rows, chosen[:, 0]), inputs | {"attempt": attempt})
        drawn = {"masks": tf.gather_nd(best["masks"], chosen)} | draw(own)
        found = count(own | drawn)
        better = found < tf.gather_nd(least, chosen)
        best = {name: tf.tensor_scatter_nd_update(best[name], chosen[better], drawn[name][better]) for name in best}
        return attempt + 1, tf.tensor_scatter_nd_min(least, chosen, found), best

    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), (attempt, least, best))
    return tf.while_loop(lambda *state: tf.reduce_any(pending(*state)), again, (attempt, least, best), shapes)[2]
