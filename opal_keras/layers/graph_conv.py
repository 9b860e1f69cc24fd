"""Graph convolution."""

import math
from typing import Any

from keras import ops

from opal_keras.layers.basic import Block, Tensor, serializable


@serializable
class GraphConv(Block):
    """Mix each node's features with its neighbours': `ReLU(D^-1/2 (A + I) D^-1/2 H W)`.

    `D` holds the degrees of `A + I`.

    Args:
        inputs: Width of the node features `H`, `[batch, nodes, inputs]`.
        units: Width of the result, `[batch, nodes, units]`.

    Example:
        `GraphConv(5, 32)(features, adjacency)`, with `adjacency` `[batch, nodes, nodes]` and no self-loops.
    """

    def __init__(self, inputs: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.weight("kernel", (inputs, units), math.sqrt(2 / inputs))

    def call(self, features: Tensor, adjacency: Tensor) -> Tensor:
        looped = adjacency + ops.eye(adjacency.shape[-1], dtype="float32")
        scale = ops.rsqrt(ops.sum(looped, axis=-1, keepdims=True))
        return ops.relu(ops.matmul(scale * ops.matmul(looped, scale * features), self.kernel))
