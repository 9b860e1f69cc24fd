"""Two ways between the parts' mask features and a latent code: the paper's one code an object, or one a part."""

from typing import Any

from keras import ops

from opal_keras.layers.basic import Block, FeedForward, Gaussian, dense, embedding, serializable
from opal_keras.layers.conditions import PartFeatures
from opal_keras.layers.gate import gate
from opal_keras.models.masks.networks import TwoWayGRU
from opal_keras.ops import Tensor, Tensors, noise
from opal_keras.ops.parts import Parts

_CONDITION = 32


@serializable
class ObjectCoder(Block):
    """The paper's: bidirectional GRUs over the slots, and one `[B, latent]` code, gated by category and boxes."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.boxes = embedding(categories, _CONDITION), dense(5 * slots, width)
        self.read, self.read_gate = TwoWayGRU(width, width), gate(_CONDITION + width, width)
        self.gaussian = Gaussian(width, latent)
        self.write_gate, self.spread = gate(_CONDITION + width, latent), dense(latent, width)
        self.write, self.output_shape = TwoWayGRU(width, width), (None, latent)

    def _condition(self, objects: Tensors) -> Tensor:
        slots = ops.concatenate([objects["present"][..., None], objects["boxes"]], -1)
        boxes = ops.relu(self.boxes(ops.reshape(slots, (-1, self.boxes.kernel.shape[0]))))
        return ops.concatenate([self.category(objects["category"]), 2 * boxes], -1)

    def encode(self, features: Tensor, parts: Parts) -> tuple[Tensor, Tensor]:
        """`[rows, width]` -> the posterior."""
        present = parts.present[..., None]
        pooled = ops.sum(self.read(parts.unpack(features)) * present, 1) / ops.sqrt(ops.sum(present, 1) + 1)
        return self.gaussian(self.read_gate(pooled, self._condition(parts.objects)))

    def decode(self, code: Tensor, parts: Parts) -> Tensor:
        """A code -> `[rows, width]`."""
        gated = self.spread(self.write_gate(code, self._condition(parts.objects)))
        return 2 * parts.pack(self.write(ops.repeat(gated[:, None], parts.slots, axis=1)))

    def code_shape(self, slots: int) -> tuple[int, ...]:
        """Of one object's code, as it is kept."""
        return self.output_shape[1:]

    def normal(self, parts: Parts, stream: int) -> Tensor:
        """A standard normal code."""
        return noise.normal(parts.objects["keys"], stream, self.output_shape[1:])

    def least(self, values: Tensor, parts: Parts) -> Tensor:
        """`[B, S]` values -> `[codes]`: the least among the parts that each code stands for, or 0 for none."""
        return ops.min(ops.where(parts.present > 0, values, ops.max(values)), axis=1) * ops.max(parts.present, axis=1)

    def pack(self, code: Tensor, parts: Parts) -> Tensor:
        """A code as it is kept, with a row for each object -> as `decode` takes it."""
        return code

    unpack = pack


@serializable
class PartCoder(Block):
    """A `[rows, latent]` code, one for each part, gated by the part's category, name and box."""

    def __init__(self, categories: int, names: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.part = PartFeatures(categories, names, _CONDITION)
        self.read, self.gaussian = FeedForward(width, width // 2), Gaussian(width, latent)
        self.spread, self.gate = dense(latent, width), gate(_CONDITION, width)
        self.write, self.output_shape = FeedForward(width, width), (None, latent)

    def encode(self, features: Tensor, parts: Parts) -> tuple[Tensor, Tensor]:
        """`[rows, width]` -> the posterior. It ignores the box, so a code keeps its character in another one."""
        return self.gaussian(self.read(features))

    def decode(self, code: Tensor, parts: Parts) -> Tensor:
        """A code -> `[rows, width]`."""
        return self.write(self.gate(self.spread(code), self.part.of(parts)))

    def code_shape(self, slots: int) -> tuple[int, ...]:
        return slots, self.output_shape[1]

    def normal(self, parts: Parts, stream: int) -> Tensor:
        return parts.normal(parts.objects["keys"], stream, self.output_shape[1])

    def least(self, values: Tensor, parts: Parts) -> Tensor:
        return parts.pack(values) * parts.valid

    def pack(self, code: Tensor, parts: Parts) -> Tensor:
        return parts.pack(code)

    def unpack(self, code: Tensor, parts: Parts) -> Tensor:
        return parts.unpack(code)
