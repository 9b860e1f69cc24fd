"""The convolutional network of the denoiser. It alone computes in the dtype of Keras' policy."""

from typing import Any

from keras import ops

from opal_keras.layers.attention import Attention
from opal_keras.layers.basic import Block, conv, dense
from opal_keras.ops import Tensor
from opal_keras.ops.patches import from_patches, to_patches

_HEADS = 2


class Residual(Block):
    """Two 3x3 convolutions, between which a `[B, conditions]` vector scales and shifts the channels."""

    def __init__(self, channels: int, conditions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = conv(channels, channels, 1.3, None), conv(channels, channels, 0.3, None)
        self.modulation = dense(conditions, 2 * channels, 0.2, None)

    def call(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = ops.split(self.modulation(condition)[:, None, None], 2, axis=-1)
        return x + self.second(ops.relu(self.first(ops.relu(x)) * (1 + scale) + shift))


class UNet(Block):
    """`[B, n, n, channels]` -> the same, by way of half and a quarter of the resolution, where all cells attend."""

    def __init__(self, channels: int, conditions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = channels, 2 * channels, 4 * channels
        self.falling = [Residual(width, conditions) for width in widths]
        self.down = [dense(4 * width, 2 * width, 1.0, None) for width in widths[:2]]
        self.attention = Attention(widths[2], _HEADS)
        self.up = [dense(2 * width, 4 * width, 0.5, None) for width in widths[:2]]
        self.rising = [Residual(width, conditions) for width in widths]

    def call(self, x: Tensor, condition: Tensor) -> Tensor:
        x, skipped = self.falling[0](ops.cast(x, self.compute_dtype), condition), []
        for down, block in zip(self.down, self.falling[1:], strict=True):
            skipped.append(x)
            x = block(per_cell(down, to_patches(x, 2)), condition)
        _, side, _, width = x.shape
        cells = self.attention(ops.cast(ops.reshape(x, (-1, width)), "float32"), ops.zeros((1, 1, 1, side**2)))
        x = self.rising[2](ops.cast(ops.reshape(cells, (-1, side, side, width)), self.compute_dtype), condition)
        for level in (1, 0):
            x = self.rising[level](skipped[level] + from_patches(per_cell(self.up[level], x), 2), condition)
        return ops.relu(x)


def per_cell(layer: Any, x: Tensor) -> Tensor:
    """A dense layer over `[B, n, n, channels]` as one matrix product. TensorFlow would make one for each row."""
    return ops.reshape(layer(ops.reshape(x, (-1, x.shape[-1]))), (-1, *x.shape[1:-1], layer.units))
