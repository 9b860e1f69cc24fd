"""Compute only the parts that are present."""

from typing import NamedTuple

import keras
from keras import ops

from opal_keras.data.batches import GROUP
from opal_keras.ops import Tensor, Tensors, noise

ROW_BUDGET = "row_budget"  # `[B, R]`, whose shape alone counts. `fit` adds it to the batches that it reads whole.


class Rows(NamedTuple):
    """How many rows an object has on average, and how many objects share theirs. No group has more parts than rows."""

    count: Tensor
    group: int = 1

    @classmethod
    def of(cls, batch: Tensors) -> "Rows":
        """The budget that a batch was dealt to fit, or else a row for each slot, which fits any batch."""
        return cls(ops.shape(batch[ROW_BUDGET])[1], GROUP) if ROW_BUDGET in batch else cls(batch["present"].shape[1])


def every_nth_group(batch: Tensors, n: int) -> Tensors:
    """A smaller batch, taken evenly so that each device keeps a share."""

    def take(x: Tensor) -> Tensor:
        rest = ops.shape(x)[1:]
        groups = ops.reshape(x, (ops.shape(x)[0] // group, group, *rest))
        # Only a slice leaves JAX's devices their shares, but TensorFlow's takes 40 times as long as a gather.
        if keras.backend.backend() == "jax":
            taken = groups[::n]
        else:
            taken = ops.take(groups, ops.arange(0, ops.shape(groups)[0], n, dtype="int32"), axis=0)
        return ops.reshape(taken, (ops.shape(taken)[0] * group, *rest))

    group = Rows.of(batch).group
    return batch if n == 1 else {name: take(value) for name, value in batch.items()}


class Packing:
    """Move between slots, `[B, S, ...]`, and rows, `[B * R, ...]`, which hold the present slots alone.

    Most slots are empty, and JAX needs static shapes. So each group of objects shares a fixed block of `group * R`
    rows, which its present slots fill in order. Parts only ever meet within their block, so the cost is linear in
    the batch, and a batch splits between devices at any group.

    Args:
        present: `[B, S]`, 1 or 0. B is a multiple of the group.
        rows: R, and the group.

    Attributes:
        valid: `[B * R]`, 1 for a row that holds a part.
        slot: `[B * R]`, the slot that a row holds.
        together: `[blocks, group * R, group * R]`, 1 where two rows hold parts of one object.
    """

    def __init__(self, present: Tensor, rows: Rows) -> None:
        self.present, self.group, group = present, rows.group, rows.group
        self.slots, self.block = present.shape[1], group * rows.count
        ends = ops.cumsum(ops.reshape(ops.cast(present, "int32"), (-1, group * self.slots)), axis=1)
        row, first = ops.arange(self.block, dtype="int32"), ops.arange(ops.shape(ends)[0], dtype="int32")[:, None]
        source = ops.sum(ops.cast(ends[:, None, :-1] <= row[None, :, None], "int32"), axis=2)
        valid = ops.cast(row[None] < ends[:, -1:], "float32")
        self._source = ops.reshape(source + first * group * self.slots, (-1,))
        self._row = ops.reshape(ops.clip(ends - 1, 0, self.block - 1) + first * self.block, (-1, self.slots))
        self._members = ops.one_hot(source // self.slots, group, dtype="float32") * valid[..., None]
        self.valid, self.slot = ops.reshape(valid, (-1,)), self._source % self.slots
        self.together = ops.matmul(self._members, ops.swapaxes(self._members, 1, 2))

    def pack(self, x: Tensor) -> Tensor:
        """`[B, S, ...]` -> `[B * R, ...]`. What a spare row gets means nothing."""
        return ops.take(ops.reshape(x, (-1, *x.shape[2:])), self._source, axis=0)

    def unpack(self, x: Tensor) -> Tensor:
        """`[B * R, ...]` -> `[B, S, ...]`, zero in the empty slots."""
        present = ops.reshape(self.present, (-1, self.slots, *[1] * (len(x.shape) - 1)))
        return ops.take(x, self._row, axis=0) * ops.cast(present, x.dtype)

    def spread(self, x: Tensor) -> Tensor:
        """`[B, ...]` -> `[B * R, ...]`: each row gets its object's value."""
        return ops.take(x, self._source // self.slots, axis=0)

    def beside(self, x: Tensor) -> Tensor:
        """`[B * R, ...]` -> `[B * R, S, ...]`: each row gets the values of all its object's rows, by slot."""
        return self.spread(self.unpack(x))

    def blocks(self, x: Tensor) -> Tensor:
        """`[B * R, ...]` -> `[blocks, group * R, ...]`."""
        return ops.reshape(x, (-1, self.block, *x.shape[1:]))

    def mix(self, weights: Tensor, x: Tensor) -> Tensor:
        """Weighted sums of the rows `[B * R, width]`, by `weights` of the shape of `together`."""
        return ops.reshape(ops.matmul(weights, self.blocks(x)), (-1, x.shape[-1]))

    def _by_object(self, vectors: Tensor) -> Tensor:
        spread = self._members[..., None] * self.blocks(vectors)[:, :, None]
        return ops.reshape(spread, (-1, self.block, self.group * vectors.shape[-1]))

    def collect(self, vectors: Tensor, pictures: Tensor) -> Tensor:
        """Sum `vectors` `[B * R, E]` times `pictures` `[B * R, pixels]` over each object: `[B, E, pixels]`."""
        summed = ops.matmul(ops.swapaxes(self._by_object(vectors), 1, 2), self.blocks(pictures))
        return ops.reshape(summed, (-1, vectors.shape[-1], pictures.shape[-1]))

    def look_up(self, vectors: Tensor, canvases: Tensor) -> Tensor:
        """Each row's `vectors` `[B * R, E]` against its object's `canvases` `[B, E, pixels]`: `[B * R, pixels]`."""
        _, channels, pixels = canvases.shape
        stacked = ops.reshape(canvases, (-1, self.group * channels, pixels))
        return ops.reshape(ops.matmul(self._by_object(vectors), stacked), (-1, pixels))

    def normal(self, keys: Tensor, stream: int, width: int) -> Tensor:
        """`[B * R, width]` normal noise that depends on the object's key and the slot, not on the row."""
        return noise.normal(self.spread(keys), stream + 256 * self.slot, (width,))
