"""Flow matching along a quarter circle, by which the priors learn where the VAEs' codes really lie.

At angle `a`, `x = cos(a) noise + sin(a) code`. If the codes were standard normal the best velocity would be zero,
so a network learns only how they differ from that, and a few steps are enough.
"""

import math
from collections.abc import Callable

from keras import ops

from opal_keras.ops import Tensor

END = math.pi / 2
ANGLE_FEATURES = 6
Velocity = Callable[[Tensor, Tensor], Tensor]  # (x [n, width], angle [n, 1]) -> [n, width]


def angle_features(angle: Tensor) -> Tensor:
    """`[n, 1]` -> `[n, ANGLE_FEATURES]`."""
    multiples = ops.concatenate([angle, 3 * angle, 8 * angle], axis=-1)
    return ops.concatenate([ops.sin(multiples), ops.cos(multiples)], axis=-1)


def between(noise: Tensor, code: Tensor, angle: Tensor) -> Tensor:
    """The point at `angle` on the way from `noise` to `code`."""
    return ops.cos(angle) * noise + ops.sin(angle) * code


def error(velocity: Velocity, noise: Tensor, code: Tensor, angle: Tensor) -> Tensor:
    """`[n]`: the mean squared error of the velocity at `angle`."""
    target = between(noise, code, angle + END)
    return ops.mean(ops.square(velocity(between(noise, code, angle), angle) - target), axis=-1)


def follow(velocity: Velocity, x: Tensor, start: Tensor, steps: int) -> Tensor:
    """Carry `x` from the angles `start` `[n, 1]` to the end, by the two-step Adams-Bashforth rule."""
    stride = (END - start) / steps

    def step(index: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        x, before = state
        count = ops.cast(index, "float32")
        now = velocity(x, start + count * stride)
        return x + stride * (now + ops.minimum(count, 1.0) * (now - before) / 2), now

    return ops.fori_loop(0, steps, step, (x, ops.zeros_like(x)))[0]
