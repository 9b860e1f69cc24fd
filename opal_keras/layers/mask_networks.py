"""The convolutional and recurrent networks of the mask stage."""

from typing import Any

import keras
from keras import ops

from opal_keras.layers.basic import Block, Conv, Linear, Tensor, from_patches, serializable, to_patches

_RELU = 1.4  # the gain that keeps a signal's size through a ReLU


@serializable
class MaskEncoder(Block):
    """`[n, 64, 64]` masks in [0, 1] -> `[n, width]`, by strided convolutions."""

    def __init__(self, channels: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to_eight, self.to_four = Linear(64, channels, _RELU), Linear(4 * channels, 2 * channels, _RELU)
        self.out = Linear(32 * channels, width)

    def call(self, masks: Tensor) -> Tensor:
        x = ops.relu(self.to_eight(to_patches(masks[..., None] * 2 - 1, 8)))
        x = ops.relu(self.to_four(to_patches(x, 2)))
        return self.out(ops.reshape(x, (-1, self.out.inputs)))


@serializable
class MaskDecoder(Block):
    """`[n, width]` -> `[n, 32, 32]` coefficients of a smooth field of logits, which `composition.enlarge` reads."""

    def __init__(self, channels: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to_four, self.to_eight = Linear(width, 32 * channels), Linear(2 * channels, 4 * channels, _RELU)
        self.blend, self.out = Conv(channels, channels, _RELU), Linear(channels, 16, 0.1)

    def call(self, features: Tensor) -> Tensor:
        x = ops.relu(ops.reshape(self.to_four(features), (-1, 4, 4, self.to_eight.inputs)))
        x = ops.relu(self.blend(from_patches(ops.relu(self.to_eight(x)), 2)))
        return 3 * from_patches(self.out(x), 4)[..., 0]


@serializable
class BothWays(Block):
    """A bidirectional GRU over the slots: `[B, S, inputs]` -> `[B, S, width]`."""

    def __init__(self, inputs: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Without cuDNN, so that a model exported beside a GPU holds only kernels that a CPU server has.
        self.gru = keras.layers.Bidirectional(keras.layers.GRU(width // 2, return_sequences=True, use_cudnn=False))
        self.gru.build((None, None, inputs))

    def call(self, sequence: Tensor) -> Tensor:
        return ops.cast(self.gru(sequence), "float32")
