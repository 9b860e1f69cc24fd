"""Two ways between the parts' mask features and a latent code: the paper's one code an object, or one a part."""

from typing import Any

from keras import ops

from opal_keras.layers.basic import Block, Embedding, FeedForward, Gaussian, Linear, Tensor, serializable
from opal_keras.layers.gate import Gate
from opal_keras.layers.mask_networks import BothWays
from opal_keras.layers.parts import PartFeatures, Parts

_CONDITION = 32


@serializable
class ObjectCoder(Block):
    """The paper's: bidirectional GRUs over the slots, and one `[B, latent]` code, gated by category and boxes."""

    def __init__(self, categories: int, slots: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.boxes = Embedding(categories, _CONDITION), Linear(5 * slots, width)
        self.read, self.read_gate = BothWays(width, width), Gate(_CONDITION + width, width)
        self.gaussian = Gaussian(width, latent)
        self.write_gate, self.spread = Gate(_CONDITION + width, latent), Linear(latent, width)
        self.write = BothWays(width, width)

    def _condition(self, objects: dict[str, Tensor]) -> Tensor:
        slots = ops.concatenate([objects["present"][..., None], objects["boxes"]], -1)
        boxes = ops.relu(self.boxes(ops.reshape(slots, (-1, self.boxes.inputs))))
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


@serializable
class PartCoder(Block):
    """A `[rows, latent]` code, one for each part, gated by the part's category, name and box."""

    def __init__(self, categories: int, names: int, width: int, latent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.part = PartFeatures(categories, names, _CONDITION)
        self.read, self.gaussian = FeedForward(width, width // 2), Gaussian(width, latent)
        self.spread, self.gate = Linear(latent, width), Gate(_CONDITION, width)
        self.write = FeedForward(width, width)

    def encode(self, features: Tensor, parts: Parts) -> tuple[Tensor, Tensor]:
        """`[rows, width]` -> the posterior. It ignores the box, so a code keeps its character in another one."""
        return self.gaussian(self.read(features))

    def decode(self, code: Tensor, parts: Parts) -> Tensor:
        """A code -> `[rows, width]`."""
        return self.write(self.gate(self.spread(code), self.part.of(parts)))
