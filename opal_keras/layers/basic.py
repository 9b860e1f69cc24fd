"""The smallest layers, from which the networks are put together.

They differ from Keras' own in three ways. They take their input width, so a model is built without being run. Their
first weights come from NumPy, which spares JAX a compilation for each shape and gives both backends the same start.
And they return `float32` under a mixed-precision policy, because box coordinates need more than `bfloat16` holds.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
serializable = keras.saving.register_keras_serializable(package="opal_keras")


def normal_start(deviation: float) -> Callable[..., Tensor]:
    """An initializer that follows `keras.utils.set_random_seed`."""

    def initialize(shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        random = np.random.default_rng(np.random.randint(2**31))
        # Given no dtype, JAX would compile a copy for each shape.
        return ops.convert_to_tensor(random.standard_normal(shape, "float32") * np.float32(deviation), "float32")

    return initialize


class Block(keras.Layer):
    """A layer that is built when it is constructed, and whose inputs stay `float32`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.built = True

    def weight(self, name: str, shape: tuple[int, ...], deviation: float) -> keras.Variable:
        """A trainable weight that starts as normal noise."""
        return self.add_weight(shape, normal_start(deviation), name=name, autocast=False)

    def narrow(self, tensor: Tensor) -> Tensor:
        """Cast an operand of a large product to the policy's dtype."""
        return ops.cast(tensor, self.compute_dtype)


@serializable
class Linear(Block):
    """`x W + b` over the last axis, which is also a 1x1 convolution. `gain=0` starts it at zero."""

    def __init__(self, inputs: int, units: int, gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inputs, self.units = inputs, units
        self.kernel = self.weight("kernel", (inputs, units), gain / math.sqrt(inputs))
        self.bias = self.weight("bias", (units,), 0)

    def call(self, x: Tensor) -> Tensor:
        rows = ops.matmul(self.narrow(ops.reshape(x, (-1, self.inputs))), self.narrow(self.kernel))
        return ops.reshape(ops.cast(rows, "float32") + self.bias, (*ops.shape(x)[:-1], self.units))


@serializable
class Conv(Block):
    """A 3x3 convolution that keeps the size of `[batch, height, width, inputs]`."""

    def __init__(self, inputs: int, units: int, gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.weight("kernel", (3, 3, inputs, units), gain / math.sqrt(9 * inputs))
        self.bias = self.weight("bias", (units,), 0)

    def call(self, x: Tensor) -> Tensor:
        y = ops.conv(self.narrow(x), self.narrow(self.kernel), padding="same", data_format="channels_last")
        return ops.cast(y, "float32") + self.bias


@serializable
class Embedding(Block):
    """One learned vector for each category (`of="category"`) or part name (`of="name"`).

    `of` tells `models.transfer` how to carry the rows over to another taxonomy.
    """

    def __init__(self, count: int, units: int, of: str = "category", deviation: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count, self.of = count, of
        self.table = self.weight("table", (count, units), deviation)

    def call(self, indices: Tensor) -> Tensor:
        return ops.take(self.table, indices, axis=0)


@serializable
class FeedForward(Block):
    """A residual block with a gated hidden layer: `x + W3 (silu(W1 n) * W2 n)`, where `n` is `x` at unit size."""

    def __init__(self, width: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate, self.value, self.out = Linear(width, hidden), Linear(width, hidden), Linear(hidden, width, 0.3)

    def call(self, x: Tensor) -> Tensor:
        unit = unit_size(x)
        gate = self.gate(unit)
        # Not `ops.silu`: TensorFlow never frees a graph that holds its custom gradient, so a search would fill memory.
        return x + self.out(gate * ops.sigmoid(gate) * self.value(unit))


@serializable
class Gaussian(Block):
    """Features -> the mean and log variance of a diagonal Gaussian, which starts narrow."""

    def __init__(self, inputs: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean, self.log_variance = Linear(inputs, latent), Linear(inputs, latent, 0.1)

    def call(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.mean(features), ops.clip(self.log_variance(features) - 4, -12, 4)


def unit_size(x: Tensor) -> Tensor:
    """Scale the last axis to a root mean square of 1."""
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-6)


def to_patches(x: Tensor, side: int) -> Tensor:
    """`[n, h, w, c]` -> `[n, h / side, w / side, side * side * c]`. A `Linear` after it is a strided convolution."""
    _, height, width, channels = x.shape
    x = ops.reshape(x, (-1, height // side, side, width // side, side * channels))
    return ops.reshape(ops.transpose(x, (0, 1, 3, 2, 4)), (-1, height // side, width // side, side * side * channels))


def from_patches(x: Tensor, side: int) -> Tensor:
    """The inverse of `to_patches`. A `Linear` before it is a transposed convolution."""
    _, height, width, channels = x.shape
    x = ops.reshape(x, (-1, height, width, side, channels // side))
    return ops.reshape(ops.transpose(x, (0, 1, 3, 2, 4)), (-1, height * side, width * side, channels // side**2))
