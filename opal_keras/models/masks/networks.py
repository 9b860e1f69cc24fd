"""The convolutional and recurrent networks of the mask stage."""

from typing import Any

import keras
from keras import ops

from opal_keras.layers.basic import Block, built, conv, dense, serializable
from opal_keras.layers.initializers import HostNormal, next_seed
from opal_keras.ops import Tensor
from opal_keras.ops.patches import from_patches, to_patches

_RELU = 1.4  # the gain that keeps a signal's size through a ReLU


@serializable
class MaskEncoder(Block):
    """`[n, 64, 64]` masks in [0, 1] -> `[n, width]`, by strided convolutions."""

    def __init__(self, channels: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to_eight, self.to_four = dense(64, channels, _RELU), dense(4 * channels, 2 * channels, _RELU)
        self.out, self.output_shape = dense(32 * channels, width), (None, width)

    def call(self, masks: Tensor) -> Tensor:
        x = ops.relu(self.to_eight(to_patches(masks[..., None] * 2 - 1, 8)))
        x = ops.relu(self.to_four(to_patches(x, 2)))
        return self.out(ops.reshape(x, (-1, self.out.kernel.shape[0])))


@serializable
class MaskDecoder(Block):
    """`[n, width]` -> `[n, 32, 32]` coefficients of a smooth field of logits, which `composition.enlarge` reads."""

    def __init__(self, channels: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to_four, self.to_eight = dense(width, 32 * channels), dense(2 * channels, 4 * channels, _RELU)
        self.blend, self.out = conv(channels, channels, _RELU), dense(channels, 16, 0.1)
        self.output_shape = (None, 32, 32)

    def call(self, features: Tensor) -> Tensor:
        x = ops.relu(ops.reshape(self.to_four(features), (-1, 4, 4, self.to_eight.kernel.shape[0])))
        x = ops.relu(self.blend(from_patches(ops.relu(self.to_eight(x)), 2)))
        return 3 * from_patches(self.out(x), 4)[..., 0]


def recurrent_options(kernel: float, recurrent: float) -> dict[str, Any]:
    """For a Keras RNN over the slots whose first weights have these deviations."""
    starts = {"kernel_initializer": HostNormal(kernel), "recurrent_initializer": HostNormal(recurrent)}
    return {"dtype": "float32", "seed": next_seed(), **starts}


@serializable
class TwoWayGRU(Block):
    """A bidirectional GRU over the slots: `[B, S, inputs]` -> `[B, S, width]`."""

    def __init__(self, inputs: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Without cuDNN, so that a model exported beside a GPU holds only kernels that a CPU server has.
        gru = keras.layers.GRU(
            width // 2, return_sequences=True, use_cudnn=False, **recurrent_options(inputs**-0.5, (width // 2) ** -0.5)
        )
        self.gru = built(keras.layers.Bidirectional(gru, dtype="float32"), (None, None, inputs))

    def call(self, sequence: Tensor) -> Tensor:
        return self.gru(sequence)
