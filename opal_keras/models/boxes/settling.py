"""From the decoder's rough boxes to final ones: as they are, or through a flow over all slots at once."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers.basic import Block, FeedForward, dense, embedding
from opal_keras.losses import adjacency_error, per_object
from opal_keras.models.boxes.networks import LINK, flat, links
from opal_keras.models.settings import Settings
from opal_keras.ops import Tensor, Tensors, flow, geometry, noise
from opal_keras.ops.packing import Rows
from opal_keras.taxonomy import Taxonomy

_FLOW, _ANGLE, _SETTLE = 2, 3, 5  # noise streams
_DRAWS = 4  # the flow is cheap and slow to learn, so it sees each object at several angles
_HANDOVER = 0.3  # the angle at which the flow takes over the decoder's boxes
_BLURRED = flow.END - 0.25  # the angle at which it says which parts touch: small gaps do not show there
_REACH = 0.15


class AsDecoded(Block):
    """The paper's way: the decoded boxes are final. `rough` is `[B, S, 4]`, from `geometry.to_standard`."""

    term_names: tuple[str, ...] = ()
    learns_attributes = False

    def __init__(self, taxonomy: Taxonomy, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_shape = (None, taxonomy.slot_count, 4)

    def loss_terms(self, batch: Tensors) -> Tensors:
        """The terms of `term_names`."""
        return {}

    def settle(self, rough: Tensor, objects: Tensors, strength: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes, and `[B, S, S]` flags of the parts that should touch."""
        return geometry.from_standard(rough), ops.zeros_like(objects["present"][:, None] * rough[..., :1])

    def sample(self, rough: Tensor, objects: Tensors, strength: Tensor, rows: Rows) -> Tensor:
        """Boxes that stay near the rough ones at a `[B, 1]` strength of 0."""
        return geometry.close_gaps(*self.settle(rough, objects, strength), objects["present"])

    def complete(self, rough: Tensor, objects: Tensors, rows: Rows) -> Tensor:
        """Boxes around the `known` ones, which span [-1, 1]."""
        known, given = objects["known"], objects["boxes"]
        drawn, joined = self.settle(rough, objects, ops.ones_like(known[:, :1]))
        boxes = ops.where(known[..., None] > 0, given, _follow_known(drawn, given, known))
        return geometry.close_gaps(boxes, joined, objects["present"] - known)


class JointFlow(AsDecoded):
    """A flow over one vector of all boxes, given the category, the part list and any boxes that are known.

    It also says which parts should touch, so that the gaps between them can be closed.
    """

    term_names = ("box_prior",)

    def __init__(self, taxonomy: Taxonomy, settings: Settings, **kwargs: Any) -> None:
        super().__init__(taxonomy, settings, **kwargs)
        slots, width, self.steps = taxonomy.slot_count, settings.box_prior_width, settings.box_steps
        self.category, self.slots, self.warp = embedding(len(taxonomy), width), dense(6 * slots, width), dense(1, width)
        self.boxes, self.angle = dense(4 * slots, width), dense(flow.ANGLE_FEATURES, width, 0.5)
        self.hidden = [FeedForward(width, width) for _ in range(settings.box_prior_depth)]
        self.out, self.joints = dense(width, 4 * slots, 0), dense(width, slots * 2 * LINK, 0.2)

    def _context(self, objects: Tensors) -> Tensor:
        """`[B, width]`: all that stays the same from step to step. Known boxes count in their own frame."""
        present, known = objects["present"][..., None], objects["known"]
        slots = ops.concatenate([present, known[..., None], 2 * geometry.normalise(objects["boxes"], known)], -1)
        warp = self.warp(objects["warp"][:, None] - 0.5)
        return self.category(objects["category"]) + 2 * self.slots(flat(slots)) + warp

    def _features(self, x: Tensor, angle: Tensor, context: Tensor) -> Tensor:
        hidden = 2 * self.boxes(x) + self.angle(flow.angle_features(angle)) + context
        for block in self.hidden:
            hidden = block(hidden)
        return hidden

    def _velocity(self, x: Tensor, angle: Tensor, context: Tensor, present: Tensor) -> Tensor:
        return self.out(self._features(x, angle, context)) * ops.repeat(present, 4, axis=1)

    def _links(self, x: Tensor, context: Tensor) -> Tensor:
        """`[B, S, S]` logits of which parts touch, in real objects whose blurred boxes are `x`."""
        features = self._features(x, ops.full_like(x[:, :1], _BLURRED), context)
        return links(ops.reshape(self.joints(features), (-1, x.shape[1] // 4, 2 * LINK)))

    def loss_terms(self, batch: Tensors) -> Tensors:
        present, keys, context = batch["present"], batch["keys"], self._context(batch)
        boxes, slots = _present_alone(geometry.to_standard(batch["boxes"]), present), present.shape[1]
        starts = noise.normal(keys, _FLOW, (_DRAWS, slots, 4))
        angle = (noise.uniform(keys, _ANGLE, (_DRAWS,)) + ops.arange(_DRAWS, dtype="float32")) * flow.END / _DRAWS
        each = [ops.repeat(x, _DRAWS, axis=0) for x in (boxes, context, present)]
        velocity = partial(self._velocity, context=each[1], present=each[2])
        error = flow.error(velocity, _present_alone(starts, each[2]), each[0], ops.reshape(angle, (-1, 1)))
        touching = self._links(flow.between(_present_alone(starts[:, 0], present), boxes, _BLURRED), context)
        error = ops.mean(ops.reshape(error, (-1, _DRAWS)), axis=1) * slots
        error += adjacency_error(present, batch["adjacency"], touching)
        return {"box_prior": per_object(error, batch["weight"], batch)}

    def settle(self, rough: Tensor, objects: Tensors, strength: Tensor) -> tuple[Tensor, Tensor]:
        present, slots = objects["present"], rough.shape[1]
        context, start = self._context(objects), flow.END - strength * (flow.END - _HANDOVER)
        draw = _present_alone(noise.normal(objects["keys"], _SETTLE, (slots, 4)), present)
        x = flow.between(objects["temperature"][:, None] * draw, _present_alone(rough, present), start)
        x = flow.follow(partial(self._velocity, context=context, present=present), x, start, self.steps)
        joined = ops.cast(self._links(x * ops.sin(_BLURRED), context) > 0, "float32")
        joined *= present[:, None] * present[..., None] * (1 - ops.eye(slots, dtype="float32"))
        return geometry.from_standard(ops.reshape(x, (-1, slots, 4))), joined


def _present_alone(boxes: Tensor, present: Tensor) -> Tensor:
    """`[..., S, 4]` -> `[n, S * 4]`, zero in the absent slots."""
    return ops.reshape(boxes, (-1, 4 * present.shape[1])) * ops.repeat(present, 4, axis=1)


def _follow_known(drawn: Tensor, given: Tensor, known: Tensor) -> Tensor:
    """Bend each axis so that the drawn copies of the known boxes land on the given ones, and the new boxes follow."""
    centre, half = geometry.frame(drawn, known)
    slots = known.shape[1]
    edges, targets = (ops.reshape(boxes, (-1, 2 * slots, 2)) for boxes in ((drawn - centre) / half, given))
    weights = ops.exp(-ops.abs(edges[:, :, None] - edges[:, None]) / _REACH) * ops.repeat(known, 2, 1)[:, None, :, None]
    shift = ops.sum(weights * (targets - edges)[:, None], axis=2) / (ops.sum(weights, axis=2) + 1e-6)
    boxes = ops.reshape(edges + shift, (-1, slots, 4))
    return geometry.from_centres(geometry.centres(boxes), ops.maximum(geometry.sides(boxes), 2 * geometry.MIN_SIDE))
