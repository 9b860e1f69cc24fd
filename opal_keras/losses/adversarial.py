"""Least-squares adversarial losses, which need no gradient penalty and so no second derivative."""

from keras import ops

from opal_keras.ops import Tensor


def _distance(scores: Tensor, target: float) -> Tensor:
    return ops.mean(ops.square(scores - target), axis=tuple(range(1, len(scores.shape))))


def discriminator_loss(real: Tensor, generated: Tensor) -> Tensor:
    """`[B]`, from `[B, ...]` scores: real objects should score 1, generated ones -1. Guessing gives 1."""
    return (_distance(real, 1) + _distance(generated, -1)) / 2


def generator_loss(generated: Tensor) -> Tensor:
    """`[B]`: generated objects should score 0, where the discriminator cannot tell.

    Aiming higher would reward overdoing what it takes for real, which combs the outlines.
    """
    return _distance(generated, 0)
