"""What the baselines share: the paper's way of training, and the condition that they draw under."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
from keras import ops

from opal_keras.layers.basic import Block, dense, embedding, serializable
from opal_keras.models.generator import Generator
from opal_keras.models.settings import Config, Settings
from opal_keras.ops import Tensor, Tensors
from opal_keras.ops.packing import Rows
from opal_keras.taxonomy import Taxonomy

CONDITION = 64


@serializable
class Condition(Block):
    """`[B, CONDITION]` from the category and the part list."""

    def __init__(self, categories: int, slots: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.category, self.part_list = embedding(categories, CONDITION), dense(slots, CONDITION)

    def call(self, category: Tensor, present: Tensor) -> Tensor:
        return self.category(category) + self.part_list(present)


class Baseline(Generator):
    """A generator with the sizes and augmentation of `config="paper"`, and its own optimizer, rate and batch size.

    Args:
        taxonomy: Usually `dataset.taxonomy`.
        config: `"default"` or `"paper"`, which are the same; `"tiny"`; or a dict of changes, such as
            `{"learning_rate": 1e-3}`.

    Attributes:
        epochs: How long the paper trains it.
        has_best_epoch: Whether the validation loss says which epoch is best.
    """

    epochs: ClassVar[int]
    paper_settings: ClassVar[dict[str, Any]]
    has_best_epoch: ClassVar[bool] = True

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        if not isinstance(config, Settings):
            changes = dict(config) if isinstance(config, Mapping) else {"base": config}
            base = changes.pop("base", "default")
            config = {"base": "paper" if base == "default" else base, **self.paper_settings, **changes}
        super().__init__(taxonomy, config, **kwargs)

    def default_optimizer(self) -> keras.Optimizer:
        return keras.optimizers.Adam(self.settings.learning_rate)

    def compile(self, optimizer: Any = None, **options: Any) -> None:
        """Keras' `compile`, needing no arguments. The paper names no schedule, so the learning rate stays."""
        super().compile(optimizer or self.default_optimizer(), **options)

    def add_conditions(self, objects: Tensors) -> Tensors:
        return {**super().add_conditions(objects), "keys": objects["keys"]}

    def reconstruct(self, batch: Tensors) -> Tensors:
        """Draw new objects with a batch's categories and part lists."""
        return self.draw({**batch, "temperature": ops.ones_like(batch["warp"])}, Rows.of(batch))
