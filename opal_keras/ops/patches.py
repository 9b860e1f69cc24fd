"""Trade a picture's resolution for channels, and back."""

from keras import ops

from opal_keras.ops import Tensor


def to_patches(x: Tensor, side: int) -> Tensor:
    """`[n, h, w, c]` -> `[n, h / side, w / side, side * side * c]`. A dense layer after it is a strided convolution."""
    _, height, width, channels = x.shape
    x = ops.reshape(x, (-1, height // side, side, width // side, side * channels))
    return ops.reshape(ops.transpose(x, (0, 1, 3, 2, 4)), (-1, height // side, width // side, side * side * channels))


def from_patches(x: Tensor, side: int) -> Tensor:
    """The inverse of `to_patches`. A dense layer before it is a transposed convolution."""
    _, height, width, channels = x.shape
    x = ops.reshape(x, (-1, height, width, side, channels // side))
    return ops.reshape(ops.transpose(x, (0, 1, 3, 2, 4)), (-1, height * side, width * side, channels // side**2))
