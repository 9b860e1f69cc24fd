"""What a network is told about an object and about each of its parts."""

from typing import Any

import numpy as np
from keras import ops

from opal_keras.layers.basic import Block, dense, embedding, serializable
from opal_keras.ops import Tensor, Tensors, geometry
from opal_keras.ops.parts import Parts
from opal_keras.taxonomy import Taxonomy


def attribute_values(taxonomy: Taxonomy) -> list[tuple[str, str | None]]:
    """Each attribute with `None`, which stands for an object that does not say, and then with each of its values."""
    return [(attribute.name, value) for attribute in taxonomy.attributes for value in (None, *attribute.values)]


class ObjectFeatures(Block):
    """`[B, width]` from the objects' `category`, `attributes` and `warp`."""

    def __init__(self, taxonomy: Taxonomy, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.warp = embedding(len(taxonomy), width), dense(1, width, 0.5)
        values = attribute_values(taxonomy)
        self.first_values = np.array([row + 1 for row, (_, value) in enumerate(values) if value is None], "int32")
        self.attribute = embedding(max(len(values), 1), width, "attribute", 0.2)

    def of(self, objects: Tensors) -> Tensor:
        features = self.category(objects["category"]) + self.warp(objects["warp"][:, None] - 0.5)
        if not len(self.first_values):
            return features
        return features + ops.sum(self.attribute(objects["attributes"] + self.first_values), axis=1)


@serializable
class PartFeatures(Block):
    """A vector for each row, from its category, its part name and its box."""

    def __init__(self, categories: int, names: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.part = embedding(categories, width), embedding(names, width, "part")
        self.box = dense(geometry.BOX_FEATURES, width)

    def call(self, category: Tensor, name: Tensor, boxes: Tensor) -> Tensor:
        return self.category(category) + self.part(name) + self.box(geometry.features(boxes))

    def of(self, parts: Parts) -> Tensor:
        """`[rows, width]`."""
        return self(parts.category, parts.name, parts.boxes)
