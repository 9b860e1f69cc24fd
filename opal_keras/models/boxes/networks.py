"""The encoder and decoder of the BoxVAE. Every flat vector of slots lists them slot by slot, for `models.transfer`."""

from typing import Any

from keras import ops

from opal_keras.layers import GraphConv
from opal_keras.layers.basic import Block, FeedForward, Gaussian, built, dense, embedding, serializable
from opal_keras.layers.gate import gate
from opal_keras.ops import Tensor, geometry

_GRAPH, _NODE, _SKIP, LINK, _CONDITION = 32, 8, 8, 4, 32


def flat(x: Tensor) -> Tensor:
    """`[B, S, width]` -> `[B, S * width]`."""
    return ops.reshape(x, (-1, x.shape[1] * x.shape[2]))


def links(ends: Tensor) -> Tensor:
    """`[B, S, 2 * LINK]` -> symmetric `[B, S, S]` logits, by weights that grow with S and not its square."""
    scores = ops.einsum("bik,bjk->bij", ends[..., :LINK], ends[..., LINK:])
    return scores + ops.swapaxes(scores, 1, 2)


@serializable
class BoxEncoder(Block):
    """Two graph convolutions and 1x1 skip features of the boxes, gated by category -> a Gaussian."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = (
            built(GraphConv(units, dtype="float32"), (None, None, inputs))
            for inputs, units in ((5, _GRAPH), (_GRAPH, _NODE))
        )
        self.skip = dense(4, _SKIP, 3.0)
        self.join, self.hidden = dense(slots * (_NODE + _SKIP), width), FeedForward(width, width // 2)
        self.category, self.gate = embedding(categories, _CONDITION), gate(_CONDITION, width)
        self.gaussian, self.output_shape = Gaussian(width, latent), (None, latent)

    def call(self, category: Tensor, present: Tensor, boxes: Tensor, adjacency: Tensor) -> tuple[Tensor, Tensor]:
        graph = self.second(self.first(ops.concatenate([present[..., None], boxes], -1), adjacency), adjacency)
        nodes = ops.concatenate([graph, self.skip(boxes)], -1) * present[..., None]
        return self.gaussian(self.hidden(self.gate(self.join(flat(nodes)), self.category(category))))


@serializable
class BoxDecoder(Block):
    """A code, gated by category and part list -> presence logits, boxes and adjacency logits."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slots, self.output_shape = slots, (None, slots, 4)
        self.category, self.part_list = embedding(categories, 2 * _CONDITION), dense(slots, 2 * _CONDITION)
        self.gate, self.code = gate(2 * _CONDITION, latent), dense(latent, width)
        self.context = dense(2 * _CONDITION, width)
        self.hidden = [FeedForward(width, width // 2) for _ in range(2)]
        self.boxes, self.graph = dense(width, slots * 4, 0.1), dense(width, slots * (1 + 2 * LINK), 0.5)

    def call(self, code: Tensor, category: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        condition = self.category(category) + self.part_list(present)
        hidden = self.code(self.gate(code, condition)) + self.context(condition)
        for block in self.hidden:
            hidden = block(hidden)
        boxes = geometry.from_outputs(ops.reshape(self.boxes(hidden), (-1, self.slots, 4)) / 2)
        graph = ops.reshape(self.graph(hidden), (-1, self.slots, 1 + 2 * LINK))
        return graph[..., 0], boxes, links(graph[..., 1:])
