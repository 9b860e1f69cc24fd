"""Self-attention."""

from typing import Any

from keras import ops

from opal_keras.layers.basic import Block, dense, serializable, unit_size
from opal_keras.ops import Tensor


@serializable
class Attention(Block):
    """Residual self-attention within blocks of rows.

    `x` is `[blocks * rows, width]`, and `bias` `[blocks or 1, heads or 1, rows, rows]`. A head is a quarter as wide.
    """

    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.inner = heads, max(width // 4, 1)
        self.project, self.out = dense(width, 3 * heads * self.inner), dense(heads * self.inner, width, 0.3)

    def call(self, x: Tensor, bias: Tensor) -> Tensor:
        projected = ops.reshape(self.project(unit_size(x)), (-1, ops.shape(bias)[-1], 3 * self.heads, self.inner))
        query, key, value = ops.split(ops.transpose(projected, (0, 2, 1, 3)), 3, axis=1)
        # Scaled last: TensorFlow fuses scaling, product and sum, in that order, into one operation that breaks a loop.
        scale = self.inner**-0.5
        weights = ops.softmax((ops.einsum("bhik,bhjk->bhij", query, key) + bias / scale) * scale)
        mixed = ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3))
        return x + self.out(ops.reshape(mixed, (-1, self.heads * self.inner)))
