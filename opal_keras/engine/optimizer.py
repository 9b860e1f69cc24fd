"""The optimizer of the default models."""

import keras
from keras import ops

from opal_keras.layers.initializers import serializable
from opal_keras.ops import Tensor

_NARROWEST = 24  # a kernel with fewer inputs or outputs reads or writes features that differ in kind
_ROUNDS, _QUINTIC = 3, (3.4445, -4.7750, 2.0315)


@serializable
class OrthogonalAdam(keras.optimizers.Adam):
    """Adam, in which a kernel's update keeps its size but is spread evenly over its singular directions, as in Muon.

    A small network then learns as much in about half the steps. Keras' own `Muon` leaves convolutions to Adam.
    """

    def assign_sub(self, variable: Tensor, value: Tensor) -> None:
        if "kernel" in variable.name and min(variable.shape[-2:]) >= _NARROWEST:
            value = ops.reshape(orthogonalised(ops.reshape(value, (-1, variable.shape[-1]))), tuple(variable.shape))
        super().assign_sub(variable, value)


def orthogonalised(matrix: Tensor) -> Tensor:
    """A matrix of the same norm and singular vectors, whose singular values are nearer each other (Newton-Schulz)."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalised(ops.transpose(matrix)))
    size, (a, b, c) = _norm(matrix), _QUINTIC
    x = ops.cast(matrix / size, keras.config.dtype_policy().compute_dtype)
    for _ in range(_ROUNDS):
        gram = ops.matmul(x, ops.transpose(x))
        x = a * x + ops.matmul(b * gram + c * ops.matmul(gram, gram), x)
    x = ops.cast(x, "float32")
    return x * (size / _norm(x))


def _norm(x: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(x))) + 1e-20
