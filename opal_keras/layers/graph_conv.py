"""Graph convolution."""

import math
from typing import Any

import keras
from keras import ops

from opal_keras.layers.initializers import HostNormal, serializable
from opal_keras.ops import Tensor
from opal_keras.saving.migrations import layer_config


@serializable
class GraphConv(keras.Layer):
    """Mix each node's features with its neighbours': `activation(D^-1/2 (A + I) D^-1/2 H W)`.

    It is called on the features `H` `[batch, nodes, any width]` and the adjacency `A` `[batch, nodes, nodes]`, which
    has no self-loops. `D` holds the degrees of `A + I`.

    Args:
        units: Width of the result, `[batch, nodes, units]`.
        activation: The paper's is ReLU. `None` is linear.

    Example:
        `GraphConv(32)(features, adjacency)`
    """

    def __init__(self, units: int, activation: Any = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.activation = units, keras.activations.get(activation)

    def build(self, features_shape: tuple[int, ...]) -> None:
        inputs = features_shape[-1]
        self.kernel = self.add_weight((inputs, self.units), HostNormal(math.sqrt(2 / inputs)), name="kernel")

    def call(self, features: Tensor, adjacency: Tensor) -> Tensor:
        looped = ops.cast(adjacency, self.compute_dtype) + ops.eye(ops.shape(adjacency)[-1], dtype=self.compute_dtype)
        scale = ops.rsqrt(ops.sum(looped, axis=-1, keepdims=True))
        return self.activation(ops.matmul(scale * ops.matmul(looped, scale * features), self.kernel))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "activation": keras.activations.serialize(self.activation)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GraphConv":
        return cls(**layer_config(config))
