"""The parts of a batch, as rows, and what a network is told about each."""

from functools import cache
from typing import Any

import numpy as np
from keras import ops

from opal_keras.data.batches import GROUP
from opal_keras.layers import geometry
from opal_keras.layers.basic import Block, Embedding, Linear, Tensor, serializable
from opal_keras.layers.packing import Packing
from opal_keras.taxonomy import Taxonomy


def part_names(taxonomy: Taxonomy) -> list[str]:
    """Every part name once. Categories that use a name share what is learned about it."""
    return sorted({name for category in taxonomy for name in category.parts})


@cache
def _slot_names(taxonomy: Taxonomy) -> np.ndarray:
    number = {name: index for index, name in enumerate(part_names(taxonomy))}
    rows = zip(taxonomy, taxonomy.slot_parts, strict=True)
    return np.array([[number[category.parts[part]] for part in parts] for category, parts in rows], "int32")


class Parts(Packing):
    """A `Packing` of a batch's `category`, `present`, `boxes` and `warp`.

    Attributes:
        category, name, boxes, warp: For each row: its category, its index in `part_names`, its box and its warp.
        objects: The batch.
    """

    def __init__(self, taxonomy: Taxonomy, objects: dict[str, Tensor], rows: Tensor, group: int = GROUP) -> None:
        super().__init__(objects["present"], rows, group)
        self.objects = objects
        self.category, self.boxes = self.spread(objects["category"]), self.pack(objects["boxes"])
        self.name = self.pack(ops.take(_slot_names(taxonomy), objects["category"], axis=0))
        self.warp = self.spread(objects["warp"])


@serializable
class PartFeatures(Block):
    """A vector for each row, from its category, its part name and its box."""

    def __init__(self, categories: int, names: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.part = Embedding(categories, width), Embedding(names, width, of="name")
        self.box = Linear(geometry.BOX_FEATURES, width)

    def call(self, category: Tensor, name: Tensor, boxes: Tensor) -> Tensor:
        return self.category(category) + self.part(name) + self.box(geometry.features(boxes))

    def of(self, parts: Parts) -> Tensor:
        """`[rows, width]`."""
        return self(parts.category, parts.name, parts.boxes)
