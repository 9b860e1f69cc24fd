"""A model that has `generate`."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from keras import ops

from opal_keras.data.batches import GROUP
from opal_keras.engine.steps import has_accelerator
from opal_keras.errors import unknown_name
from opal_keras.layout import Layout
from opal_keras.models.settings import Config
from opal_keras.models.trainable import Trainable
from opal_keras.ops import Arrays, Tensors, noise
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import part_names
from opal_keras.painting import MIN_SIZE
from opal_keras.pipeline import generation
from opal_keras.pipeline.likelihood import Autoencoder
from opal_keras.pipeline.part_lists import PartLists
from opal_keras.pipeline.requests import MAX_COUNT, MAX_TEMPERATURE, attribute_request, check_number, part_request
from opal_keras.saving.migrations import model_config
from opal_keras.taxonomy import PartList, Taxonomy, Where

_ROWS_ON_CPU, _ROWS_ON_ACCELERATOR = 352, 7168  # in a call: enough to hide the cost of launching its operations
_LEAST_ROWS = 7  # an object's boxes and canvas cost as much as several rows
_PLENTY = 3000  # objects, from which a category is drawn unbent


class Generator(Trainable):
    """A subclass defines `draw`.

    Attributes:
        default_where, default_parts: The default request, which `set_default_request` changes.
    """

    learns_attributes = False

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        self.part_lists, self.draws_masks = PartLists(taxonomy), any(category.has_masks for category in taxonomy)
        self.set_default_request()

    def set_default_request(self, where: Where = None, parts: Iterable[str] = ()) -> None:
        """Say what `generate` draws unless it is asked otherwise. It is saved with the model.

        Args:
            where: Attribute values, for the categories whose objects state them.
            parts: Parts that a list always has if the model chooses it, in the categories that have them.
        """
        parts = [parts] if isinstance(parts, str) else list(parts)
        for name in set(parts) - set(part_names(self.taxonomy)):
            raise unknown_name("part", name, part_names(self.taxonomy))
        chosen = self.taxonomy.named(self.taxonomy.where(where))
        self.__dict__.update(default_where=chosen, default_parts=tuple(parts))  # Keras would wrap them

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """`boxes` `[B, S, 4]` within [-1, 1], and if the model draws them `masks` `[B, S, 64, 64]` `uint8`.

        The objects have `category`, `present`, `attributes`, `temperature`, `keys`, and what `add_conditions` adds.
        """
        raise NotImplementedError

    def autoencoders(self) -> dict[str, Autoencoder]:
        """The VAEs by which it scores objects, by name."""
        return {}

    def add_conditions(self, objects: Tensors) -> Tensors:
        """Add `has_masks`, and `warp`: the fewer objects a category had, the more it borrows from their bent copies.

        The category enters the keys too, or one seed's cat, dog and horse would strike the same pose.
        """
        counts, category = np.array([max(each.objects, 1) for each in self.taxonomy]), objects["category"]
        warp = np.clip((1 - np.log(counts) / np.log(_PLENTY)) * self.settings.variety, 0, 1).astype("float32")
        return {
            **objects,
            "keys": objects["keys"] + noise.scramble(category)[:, None] * np.array([0, 1, 0], "int32"),
            "warp": ops.take(warp * (self.settings.augment is True), category, axis=0),
            "has_masks": ops.take(np.array([each.has_masks for each in self.taxonomy], "float32"), category, axis=0),
        }

    def call_shape(self) -> tuple[int, Rows]:
        """How many objects a call of `draw` has, and their rows."""
        lists = [entry for category in self.taxonomy for entry in category.part_lists]
        usual = sum(sum(counts) * objects for counts, objects in lists) / max(sum(objects for _, objects in lists), 1)
        rows = math.ceil(max(usual, self.taxonomy.slot_count / GROUP))
        budget = _ROWS_ON_ACCELERATOR if has_accelerator() else _ROWS_ON_CPU
        return GROUP * max(budget // (GROUP * max(rows, _LEAST_ROWS)), 1), Rows(rows, GROUP)

    def generate(
        self,
        category: str,
        parts: PartList = None,
        count: int = 1,
        seed: int = 0,
        temperature: float = 1.0,
        where: Where = None,
        intact: bool = True,
    ) -> list[Layout]:
        """Draw new objects. Object i depends only on the request, the seed and i.

        Args:
            category: One of `taxonomy.names`.
            parts: Such as `["head", "body", "leg=4"]`. A bare name comes as often as the model sees fit, and parts that
                are not named stay out. `None` lets the model choose.
            count: How many objects.
            seed: Any 64-bit integer.
            temperature: Below 1 gives more typical objects, above 1 more varied ones.
            where: Values of `taxonomy.attributes`, such as `{"pose": "left"}`. They go before `default_where`.
            intact: Draw an object that has `flaws()` again, with the same parts, up to 8 times in all, and keep the
                draw that has fewest. False gives first draws.
        """
        return list(self.stream(category, parts, count, seed, temperature, where, intact))

    def stream(
        self,
        category: str,
        parts: PartList = None,
        count: int = 1,
        seed: int = 0,
        temperature: float = 1.0,
        where: Where = None,
        intact: bool = True,
    ) -> Iterator[Layout]:
        """`generate`, one object at a time in constant memory. A bad request fails at once."""
        return generation.stream(self._request(category, parts, count, seed, temperature, where, intact))

    def stream_arrays(
        self,
        category: str,
        parts: PartList = None,
        count: int = 1,
        seed: int = 0,
        temperature: float = 1.0,
        where: Where = None,
        intact: bool = True,
        size: int = 256,
    ) -> Iterator[Arrays]:
        """The objects of `stream`, painted on the model's device at a `size` of up to 256, some n at a time.

        Yields:
            `label_maps` and `instance_maps` `[n, size, size]`; and for the S slots, of which slot s is instance s + 1,
            `values` `[n, S]`, the label value or 0 where there is no part, and `boxes` `[n, S, 4]`.
        """
        check_number("size", size, MIN_SIZE, generation.MAX_ARRAY_SIZE, whole=True)
        return generation.stream_arrays(self._request(category, parts, count, seed, temperature, where, intact), size)

    def _request(
        self, category: str, parts: PartList, count: int, seed: int, temperature: float, where: Where, intact: bool
    ) -> generation.Request:
        index = self.taxonomy.index(category)
        check_number("count", count, 0, MAX_COUNT, whole=True)
        check_number("temperature", temperature, 0, MAX_TEMPERATURE)
        noise.make_keys(seed, np.arange(0))
        asked = {
            "category": np.array([index], "int32"),
            "request": part_request(self, self.taxonomy[index], parts)[None],
            "attributes": attribute_request(self, self.taxonomy[index], where)[None],
            "temperature": np.array([temperature], "float32"),
        }
        return generation.Request(self, asked, count, seed, intact)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "default_where": self.default_where, "default_parts": list(self.default_parts)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        model, current = super().from_config(config), model_config(config)
        model.set_default_request(current["default_where"], current["default_parts"])
        return model
