"""Follow the denoiser from a noisy picture to a clean one."""

from typing import NamedTuple

from keras import ops

from opal_keras.models.canvas.denoiser import Context, Denoiser, by_channel, clean
from opal_keras.models.canvas.pictures import Picture
from opal_keras.ops import Tensor, Tensors

_STREAM = 74
_CALM = 0.6  # the share of the colours' noise that is left at the last step: with all of it, borders are ragged
_LEAN = 0.45  # added to the silhouette's logits: a thin leg whose place is in doubt is likely nowhere, and would break


class Bounds(NamedTuple):
    """What every step must respect.

    Attributes:
        given: The cells that keep the guess, as `Denoiser.call` takes them.
        least, most: `[B, n, n]` bounds on the silhouette. `least` goes first.
        bias: `[B, S, n * n / 4]`, added to the slots' logits.
    """

    given: Tensor
    least: Tensor
    most: Tensor
    bias: Tensor


def sample(
    denoiser: Denoiser, guess: Picture, levels: Tensor, context: Context, bounds: Bounds, objects: Tensors
) -> Picture:
    """Add noise to a guess, by the objects' `keys` and `temperature`, and remove it through `[steps, B]` levels.

    Returns:
        The last step's picture, whose shares add up to 1 everywhere.
    """
    fixed, start, half = clean(bounds.given), denoiser.state(guess), denoiser.size // 2
    spread = (levels[0] * objects["temperature"])[:, None, None, None]
    x, last = start + spread * (1 - fixed) * denoiser.noise(objects["keys"], _STREAM), levels.shape[0] - 1

    def denoise(step: Tensor, x: Tensor) -> Picture:
        silhouette, labels = denoiser(x, levels[step], bounds.given, context)
        silhouette = ops.maximum(ops.minimum(ops.tanh((silhouette + _LEAN) / 2), bounds.most), bounds.least)
        return Picture(silhouette, ops.softmax(labels + bounds.bias, axis=1))

    def advance(step: Tensor, x: Tensor) -> Tensor:
        silhouette, shares = denoise(step, x)
        inside = ops.mean(ops.reshape((silhouette + 1) / 2, (-1, half, 2, half, 2)), axis=(2, 4))
        denoised = denoiser.state(Picture(silhouette, shares * ops.reshape(inside, (-1, 1, half**2))))
        ratio = (levels[step + 1] / levels[step])[:, None, None, None] * by_channel(1.0, _CALM) ** (1 / last)
        return ops.where(fixed > 0, start, denoised + ratio * (x - denoised))

    return denoise(last, ops.fori_loop(0, last, advance, x) if last else x)
