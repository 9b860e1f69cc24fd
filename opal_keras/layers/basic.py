"""Keras' own layers, built at once so that a model is built without being run, and the smallest blocks made of them.

They compute in `float32` under any policy unless they are given another, as boxes need more than `bfloat16` holds.
"""

import math
from collections.abc import Iterator
from typing import Any

import keras
from keras import ops

from opal_keras.layers.initializers import HostNormal, serializable
from opal_keras.ops import Tensor


def built(layer: keras.Layer, *shapes: tuple[int | None, ...]) -> Any:
    """The layer, built for inputs of these shapes."""
    layer.build(*shapes)
    return layer


def _start(fan_in: int, gain: float) -> dict[str, Any]:
    return {"kernel_initializer": HostNormal(gain / math.sqrt(fan_in)), "bias_initializer": HostNormal(0)}


def dense(inputs: int, units: int, gain: float = 1.0, dtype: Any = "float32") -> keras.layers.Dense:
    """`x W + b` over the last axis, which is also a 1x1 convolution. `gain=0` starts it at zero."""
    return built(keras.layers.Dense(units, dtype=dtype, **_start(inputs, gain)), (None, inputs))


def conv(inputs: int, units: int, gain: float = 1.0, dtype: Any = "float32") -> keras.layers.Conv2D:
    """A 3x3 convolution that keeps the size of `[batch, height, width, inputs]`."""
    options = {"padding": "same", "data_format": "channels_last", "dtype": dtype, **_start(9 * inputs, gain)}
    return built(keras.layers.Conv2D(units, 3, **options), (None, None, None, inputs))


def embedding(count: int, units: int, of: str = "category", deviation: float = 0.5) -> keras.layers.Embedding:
    """A vector for each `"category"`, `"part"` name or `"attribute"` value. `models.transfer` goes by that name."""
    return built(keras.layers.Embedding(count, units, HostNormal(deviation), dtype="float32", name=f"{of}_embedding"))


def children(layer: keras.Layer) -> dict[tuple, keras.Layer]:
    """The layers that a layer holds, by their attribute and their place in it."""
    found = keras.tree.flatten_with_path(
        {name: value for name, value in vars(layer).items() if not name.startswith("_")}
    )
    return {path: child for path, child in found if isinstance(child, keras.Layer)}


def sublayers(layer: keras.Layer) -> Iterator[keras.Layer]:
    """The layer and all those inside it."""
    yield layer
    for child in children(layer).values():
        yield from sublayers(child)


class Block(keras.Layer):
    """A layer that is built when it is constructed. `summary` shows its `output_shape`, if it sets one."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.built = True

    def build(self, input_shape: Any = None) -> None:
        """Nothing is left to do."""


@serializable
class FeedForward(Block):
    """A residual block with a gated hidden layer: `x + W3 (silu(W1 n) * W2 n)`, where `n` is `x` at unit size."""

    def __init__(self, width: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate, self.value, self.out = dense(width, hidden), dense(width, hidden), dense(hidden, width, 0.3)

    def call(self, x: Tensor) -> Tensor:
        unit = unit_size(x)
        return x + self.out(silu(self.gate(unit)) * self.value(unit))


@serializable
class Gaussian(Block):
    """Features -> the mean and log variance of a diagonal Gaussian, which starts narrow."""

    def __init__(self, inputs: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean, self.log_variance = dense(inputs, latent), dense(inputs, latent, 0.1)

    def call(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.mean(features), ops.clip(self.log_variance(features) - 4, -12, 4)


def silu(x: Tensor) -> Tensor:
    """Not `ops.silu`: TensorFlow never frees a graph that holds its custom gradient, so a search would fill memory."""
    return x * ops.sigmoid(x)


def unit_size(x: Tensor) -> Tensor:
    """Scale the last axis to a root mean square of 1."""
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-6)
