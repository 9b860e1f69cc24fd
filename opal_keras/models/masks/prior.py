"""A learned prior over the parts' mask codes, in which the parts of an object attend to each other."""

from typing import Any

from keras import ops

from opal_keras.layers.attention import Attention
from opal_keras.layers.basic import Block, FeedForward, dense, serializable
from opal_keras.layers.conditions import PartFeatures
from opal_keras.ops import Tensor, flow, geometry
from opal_keras.ops.parts import Parts

_HEADS, _PAIR = 2, 16


@serializable
class MaskPrior(Block):
    """The velocity of a flow over the mask codes of an object's parts, given all its boxes."""

    def __init__(self, categories: int, names: int, width: int, latent: int, depth: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.part, self.warp = PartFeatures(categories, names, width), dense(1, width)
        self.offset, self.neighbour = dense(8, _PAIR, 2.0), dense(width, _PAIR)
        self.surroundings, self.bias = dense(5 * _PAIR, width, 0.5), dense(_PAIR, _HEADS)
        self.code, self.angle = dense(latent, width), dense(flow.ANGLE_FEATURES, width, 0.5)
        self.attention = [Attention(width, _HEADS) for _ in range(depth)]
        self.hidden = [FeedForward(width, width) for _ in range(depth)]
        self.out, self.output_shape = dense(width, latent, 0), (None, latent)

    def context(self, parts: Parts) -> tuple[Tensor, Tensor]:
        """All that stays the same from step to step: a vector for each row, and the attention bias.

        A part's shape depends on where its neighbours meet it, so each sees the others' boxes in its own frame.
        """
        own, boxes = self.part.of(parts), parts.boxes
        others, names = ops.split(parts.beside(ops.concatenate([boxes, self.neighbour(own)], -1)), [4], axis=-1)
        centre, half = (ops.tile(x, (1, 2))[:, None] for x in (geometry.centres(boxes), geometry.sides(boxes) / 2))
        offset = (others - centre) / (half + 0.02)  # [rows, S, 4]
        inside = ops.clip(offset, -1, 1)
        pair = ops.relu(self.offset(ops.concatenate([inside, ops.tanh(offset / 3)], -1)) + names)
        gap = ops.max(ops.relu(ops.concatenate([offset[..., :2], -offset[..., 2:]], -1) - 1), axis=-1)
        near = (parts.beside(parts.valid) * parts.valid[:, None] * ops.exp(-2 * gap))[..., None]
        moments = ops.einsum("ijm,ijk->imk", ops.concatenate([near, near * inside], -1), pair)
        rows = own + self.surroundings(ops.reshape(moments, (-1, 5 * _PAIR)) / 2) + self.warp(parts.warp[:, None] - 0.5)
        slots = parts.blocks(ops.one_hot(parts.slot, parts.slots, dtype="float32"))
        bias = ops.einsum("bish,bjs->bhij", parts.blocks(self.bias(pair)), slots)
        return rows, bias + 1e9 * (parts.together[:, None] - 1)

    def call(self, x: Tensor, angle: Tensor, rows: Tensor, bias: Tensor) -> Tensor:
        hidden = self.code(x) + self.angle(flow.angle_features(angle)) + rows
        for attend, block in zip(self.attention, self.hidden, strict=True):
            hidden = block(attend(hidden, bias))
        return self.out(hidden)
