"""Differentiable draws from a categorical distribution."""

from typing import Any

import keras
from keras import ops

from opal_keras.errors import OpalError
from opal_keras.layers.initializers import serializable
from opal_keras.ops import Tensor

_LEAST_UNIFORM = 1e-7


@serializable
class GumbelSoftmax(keras.Layer):
    """`softmax((logits + g) / temperature)` over the last axis, with Gumbel noise `g = -log(-log(uniform))`.

    It draws its noise when called with `training=True`, and otherwise adds none, as `Dropout` does. To decide the
    noise yourself, pass `uniform`, which has the shape of `logits` and lies in (0, 1).

    Args:
        temperature: Towards 0 the result nears a one-hot draw.
        straight_through: Return the one-hot draw itself, with the gradient of the soft one.
        seed: Of the noise.

    Example:
        `GumbelSoftmax(0.5, straight_through=True)(logits, training=True)`
    """

    def __init__(
        self, temperature: float = 1.0, straight_through: bool = False, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not temperature > 0:
            raise OpalError(f"The temperature must be above 0. Received: {temperature}.")
        self.temperature, self.straight_through = temperature, straight_through
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, logits: Tensor, uniform: Tensor | None = None, training: bool = False) -> Tensor:
        if uniform is None and training:
            uniform = keras.random.uniform(ops.shape(logits), _LEAST_UNIFORM, dtype="float32", seed=self.seed_generator)
        return gumbel_softmax(logits, uniform, self.temperature, self.straight_through)


def gumbel_softmax(logits: Tensor, uniform: Tensor | None, temperature: float = 1.0, hard: bool = True) -> Tensor:
    """The formula of `GumbelSoftmax`."""
    if uniform is not None:
        logits = logits - ops.cast(ops.log(-ops.log(uniform)), ops.dtype(logits))
    soft = ops.softmax(logits / temperature)
    if not hard:
        return soft
    return with_gradient_of(soft, ops.one_hot(ops.argmax(logits, axis=-1), logits.shape[-1], dtype=ops.dtype(soft)))


def with_gradient_of(soft: Tensor, hard: Tensor) -> Tensor:
    """`hard` going forward, `soft` going back."""
    return ops.stop_gradient(hard) + (soft - ops.stop_gradient(soft))
