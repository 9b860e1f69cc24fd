"""A flow over boxes in which the parts attend to each other, and a small part is placed within its holder."""

from functools import partial
from typing import Any

from keras import ops

from opal_keras.layers.attention import Attention
from opal_keras.layers.basic import Block, FeedForward, dense, embedding, unit_size
from opal_keras.layers.conditions import ObjectFeatures
from opal_keras.losses import per_object
from opal_keras.models.settings import Settings
from opal_keras.ops import Tensor, Tensors, flow, geometry, noise
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import Parts, holders, part_names, slot_table, without_details
from opal_keras.taxonomy import Taxonomy

_FLOW, _ANGLE, _SETTLE = 2, 3, 5  # noise streams
_HEADS, _RANKS = 4, 8
_HANDOVER = 0.05  # the angle at which it takes over the decoder's boxes, which know no attributes
_LATE = 1.4  # above 1, training dwells on the late angles, where joints are decided
_CALM = 0.8  # the share of the noise that a draw starts from: rare layouts are mostly faulty ones
_SIDE_FLOOR, _LARGEST_CODE = 0.1, 7.0


def _to_code(boxes: Tensor) -> Tensor:
    """About zero mean and unit spread. Far and large boxes, as around a small known part, stay within reach."""
    side = ops.log(geometry.sides(boxes) + _SIDE_FLOOR)
    return ops.concatenate([1.2 * ops.arcsinh(2.5 * geometry.centres(boxes)), 1.5 * (side + 0.4)], axis=-1)


def _from_code(code: Tensor) -> Tensor:
    code = ops.clip(code, -_LARGEST_CODE, _LARGEST_CODE)
    side = ops.maximum(ops.exp(code[..., 2:] / 1.5 - 0.4) - _SIDE_FLOOR, geometry.MIN_SIDE / 2)
    return geometry.from_centres(ops.sinh(code[..., :2] / 1.2) / 2.5, side)


def _frames(boxes: Tensor, within: Tensor) -> tuple[Tensor, Tensor]:
    """The `[B, S, 4]` centres and half sides of the box that each part lies `within`, or of [-1, 1] if none."""
    centre, half = ops.matmul(within, geometry.centres(boxes)), 1 + ops.matmul(within, geometry.sides(boxes) / 2 - 1)
    return ops.tile(centre, (1, 1, 2)), ops.tile(half, (1, 1, 2))


class PartFlow(Block):
    """A transformer with a token for each part gives the velocity. It has the interface of `AsDecoded`.

    Known parts enter without noise, and the object is then drawn in their frame, so new parts meet them as they are.
    """

    term_names = ("box_prior",)
    learns_attributes = True

    def __init__(self, taxonomy: Taxonomy, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taxonomy, self.steps, width = taxonomy, settings.box_steps, settings.box_prior_width
        self.object, self.part = ObjectFeatures(taxonomy, width), embedding(len(part_names(taxonomy)), width, "part")
        self.flags = dense(4 + _RANKS, width)
        self.box = dense(4 + geometry.BOX_FEATURES + flow.ANGLE_FEATURES, width, 1.5)
        self.attention = [Attention(width, _HEADS) for _ in range(settings.box_prior_depth)]
        self.hidden = [FeedForward(width, 2 * width) for _ in range(settings.box_prior_depth)]
        self.out, self.output_shape = dense(width, 4, 0), (None, taxonomy.slot_count, 4)

    def _prepare(self, objects: Tensors, boxes: Tensor, rows: Rows) -> tuple[Parts, Tensor, Tensor, flow.Velocity]:
        """The rows; the `[B, S, S]` flags of whose frame each part is coded in; the rows' codes; and the velocity."""
        known, parts = objects["known"], Parts(self.taxonomy, objects, rows)
        within = holders(self.taxonomy, objects) * (1 - known[..., None] * (1 - known[:, None]))
        centre, half = _frames(boxes, within)
        ones = ops.ones_like(known)
        flags = known, ops.sum(within, -1), objects["has_masks"][:, None] * ones, ops.max(known, 1)[:, None] * ones
        rank = ops.one_hot(slot_table(self.taxonomy, "rank", objects["category"]), _RANKS, dtype="float32")
        context = parts.spread(self.object.of(objects)) + self.part(parts.name)
        context += self.flags(parts.pack(ops.concatenate([ops.stack(flags, -1), rank], -1)))
        fixed = {"context": context, "bias": 1e9 * (parts.together[:, None] - 1), "free": parts.pack(1 - known)}
        return parts, within, parts.pack(_to_code((boxes - centre) / half)), partial(self._velocity, **fixed)

    def _velocity(self, x: Tensor, angle: Tensor, context: Tensor, bias: Tensor, free: Tensor) -> Tensor:
        corners = geometry.features(ops.clip(_from_code(x), -3, 3)) * ops.square(ops.sin(angle))
        hidden = context + self.box(ops.concatenate([2 * x, corners, flow.angle_features(angle)], -1))
        for attend, block in zip(self.attention, self.hidden, strict=True):
            hidden = block(attend(hidden, bias))
        return self.out(unit_size(hidden)) * free[:, None]

    def loss_terms(self, batch: Tensors) -> Tensors:
        present, keys = without_details(self.taxonomy, batch), batch["keys"]
        known = batch["known"] * present
        centre, half = geometry.frame(batch["boxes"], known)
        objects = {**batch, "present": present, "known": known}
        parts, _, code, velocity = self._prepare(objects, (batch["boxes"] - centre) / half, Rows.of(batch))
        free = parts.pack(1 - known)
        angle = flow.END * (1 - parts.spread(noise.uniform(keys, _ANGLE, (1,)) ** _LATE) * free[:, None])
        error = flow.error(velocity, parts.normal(keys, _FLOW, 4), code, angle)
        return {"box_prior": per_object(error, parts.valid * free * parts.spread(batch["weight"]), batch)}

    def _follow(self, boxes: Tensor, objects: Tensors, start: Tensor, rows: Rows) -> Tensor:
        """Disturb the boxes back to the `[B, S]` angles `start`, and carry them to the end."""
        parts, within, code, velocity = self._prepare(objects, boxes, rows)
        draw = _CALM * parts.spread(objects["temperature"])[:, None] * parts.normal(objects["keys"], _SETTLE, 4)
        start = parts.pack(start)[:, None]
        x = flow.between(draw, ops.clip(code, -_LARGEST_CODE, _LARGEST_CODE), start)
        drawn = _from_code(parts.unpack(flow.follow(velocity, x, start, self.steps)))
        centre, half = _frames(drawn, within)
        return drawn * half + centre

    def sample(self, rough: Tensor, objects: Tensors, strength: Tensor, rows: Rows) -> Tensor:
        start = flow.END - strength * (flow.END - _HANDOVER) * ops.ones_like(objects["present"])
        return self._follow(geometry.from_standard(rough), objects, start, rows)

    def complete(self, rough: Tensor, objects: Tensors, rows: Rows) -> Tensor:
        return self._follow(objects["boxes"], objects, flow.END * objects["known"], rows)
