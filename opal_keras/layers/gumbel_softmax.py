"""Differentiable draws from a categorical distribution."""

from typing import Any

from keras import ops

from opal_keras.errors import OpalError
from opal_keras.layers.basic import Block, Tensor, serializable


@serializable
class GumbelSoftmax(Block):
    """`softmax((logits + g) / temperature)` over the last axis, with Gumbel noise `g = -log(-log(uniform))`.

    Randomness is an argument: `uniform` has the shape of `logits` and lies in (0, 1). Without it there is no noise.

    Args:
        temperature: Towards 0 the result nears a one-hot draw.
        straight_through: Return the one-hot draw itself, with the gradient of the soft one.

    Example:
        `GumbelSoftmax(0.5, straight_through=True)(logits, noise.uniform(keys, 0, logits.shape[1:]))`
    """

    def __init__(self, temperature: float = 1.0, straight_through: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not temperature > 0:
            raise OpalError(f"The temperature must be above 0. Received: {temperature}.")
        self.temperature, self.straight_through = temperature, straight_through

    def call(self, logits: Tensor, uniform: Tensor | None = None) -> Tensor:
        if uniform is not None:
            logits = logits - ops.log(-ops.log(uniform))
        soft = ops.softmax(logits / self.temperature)
        if not self.straight_through:
            return soft
        return with_gradient_of(soft, ops.one_hot(ops.argmax(logits, axis=-1), logits.shape[-1], dtype="float32"))


def with_gradient_of(soft: Tensor, hard: Tensor) -> Tensor:
    """`hard` going forward, `soft` going back."""
    return ops.stop_gradient(hard) + (soft - ops.stop_gradient(soft))
