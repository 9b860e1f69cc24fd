"""The networks of the box stage. Every flat vector of slots lists them slot by slot, for `models.transfer`."""

from typing import Any

from keras import ops

from opal_keras.layers import flow, geometry
from opal_keras.layers.basic import Block, Embedding, FeedForward, Gaussian, Linear, Tensor, serializable
from opal_keras.layers.gate import Gate
from opal_keras.layers.graph_conv import GraphConv

_GRAPH, _NODE, _SKIP, _LINK, _CONDITION = 32, 8, 8, 4, 32


def _flat(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, x.shape[1] * x.shape[2]))


def _links(ends: Tensor) -> Tensor:
    """`[B, S, 2 * _LINK]` -> symmetric `[B, S, S]` logits, by weights that grow with S and not its square."""
    links = ops.einsum("bik,bjk->bij", ends[..., :_LINK], ends[..., _LINK:])
    return links + ops.swapaxes(links, 1, 2)


@serializable
class BoxEncoder(Block):
    """Two graph convolutions and 1x1 skip features of the boxes, gated by category -> a Gaussian."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = GraphConv(5, _GRAPH), GraphConv(_GRAPH, _NODE)
        self.skip = Linear(4, _SKIP, 3.0)
        self.join, self.hidden = Linear(slots * (_NODE + _SKIP), width), FeedForward(width, width // 2)
        self.category, self.gate = Embedding(categories, _CONDITION), Gate(_CONDITION, width)
        self.gaussian = Gaussian(width, latent)

    def call(self, category: Tensor, present: Tensor, boxes: Tensor, adjacency: Tensor) -> tuple[Tensor, Tensor]:
        graph = self.second(self.first(ops.concatenate([present[..., None], boxes], -1), adjacency), adjacency)
        nodes = ops.concatenate([graph, self.skip(boxes)], -1) * present[..., None]
        return self.gaussian(self.hidden(self.gate(self.join(_flat(nodes)), self.category(category))))


@serializable
class BoxDecoder(Block):
    """A code, gated by category and part list -> presence logits, boxes and adjacency logits."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slots = slots
        self.category, self.part_list = Embedding(categories, 2 * _CONDITION), Linear(slots, 2 * _CONDITION)
        self.gate, self.code = Gate(2 * _CONDITION, latent), Linear(latent, width)
        self.context = Linear(2 * _CONDITION, width)
        self.hidden = [FeedForward(width, width // 2) for _ in range(2)]
        self.boxes, self.graph = Linear(width, slots * 4, 0.1), Linear(width, slots * (1 + 2 * _LINK), 0.5)

    def call(self, code: Tensor, category: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        condition = self.category(category) + self.part_list(present)
        hidden = self.code(self.gate(code, condition)) + self.context(condition)
        for block in self.hidden:
            hidden = block(hidden)
        boxes = geometry.from_outputs(ops.reshape(self.boxes(hidden), (-1, self.slots, 4)) / 2)
        graph = ops.reshape(self.graph(hidden), (-1, self.slots, 1 + 2 * _LINK))
        return graph[..., 0], boxes, _links(graph[..., 1:])


@serializable
class BoxPrior(Block):
    """The velocity of a flow over an object's boxes, given its category, its part list and any boxes that are known.

    `x` is `[B, S * 4]`, from `geometry.to_standard`, and zero in the absent slots.
    """

    def __init__(self, categories: int, slots: int, width: int, depth: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.slots, self.warp = Embedding(categories, width), Linear(6 * slots, width), Linear(1, width)
        self.boxes, self.angle = Linear(4 * slots, width), Linear(flow.ANGLE_FEATURES, width, 0.5)
        self.hidden = [FeedForward(width, width) for _ in range(depth)]
        self.out, self.joints = Linear(width, 4 * slots, 0), Linear(width, slots * 2 * _LINK, 0.2)

    def context(self, category: Tensor, present: Tensor, known: Tensor, boxes: Tensor, warp: Tensor) -> Tensor:
        """`[B, width]`: all that stays the same from step to step. Known boxes count in their own frame."""
        slots = ops.concatenate([present[..., None], known[..., None], 2 * geometry.normalise(boxes, known)], -1)
        return self.category(category) + 2 * self.slots(_flat(slots)) + self.warp(warp[:, None] - 0.5)

    def _features(self, x: Tensor, angle: Tensor, context: Tensor) -> Tensor:
        hidden = 2 * self.boxes(x) + self.angle(flow.angle_features(angle)) + context
        for block in self.hidden:
            hidden = block(hidden)
        return hidden

    def call(self, x: Tensor, angle: Tensor, context: Tensor, present: Tensor) -> Tensor:
        return self.out(self._features(x, angle, context)) * ops.repeat(present, 4, axis=1)

    def links(self, x: Tensor, angle: Tensor, context: Tensor) -> Tensor:
        """`[B, S, S]` logits of which parts touch, in real objects whose boxes are about `x`."""
        return _links(ops.reshape(self.joints(self._features(x, angle, context)), (-1, x.shape[1] // 4, 2 * _LINK)))
