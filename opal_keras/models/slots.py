"""A layout in a model's slots, and back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layers import noise
from opal_keras.layout import Layout, Part
from opal_keras.models.engine import Arrays
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Category, Taxonomy


def joined(batches: Sequence[Arrays], size: int) -> Arrays:
    """Batches of one, as one batch that is filled up to `size` with the first. Calls of one shape compile once."""
    padded = [*batches, *[batches[0]] * (size - len(batches))]
    return {name: np.concatenate([batch[name] for batch in padded]) for name in padded[0]}


@dataclass(frozen=True)
class Slotted:
    """A layout as a batch of one.

    Args:
        category: The model's category of that name.
        slots: The slot of each of the layout's parts.
        arrays: `category`, `present`, `boxes`, `masks`, `temperature` and `keys`. A part without a mask fills its box.
    """

    category: Category
    slots: list[int]
    arrays: Arrays

    @classmethod
    def of(cls, layout: Layout, taxonomy: Taxonomy, seed: int = 0, first: Collection[int] = ()) -> "Slotted":
        """Instances fill their part's slots from left to right; those at the positions `first` go before the others."""
        if not isinstance(layout, Layout):
            raise OpalError(f"Expected one Layout; `generate` returns a list of them. Received: {layout!r:.80}.")
        index = taxonomy.index(layout.category)
        category, count = taxonomy[index], taxonomy.slot_count
        present, boxes = np.zeros((1, count), "float32"), np.zeros((1, count, 4), "float32")
        masks, slots = np.zeros((1, count, MASK_SIZE, MASK_SIZE), "uint8"), [0] * len(layout.parts)
        for i, part in sorted(enumerate(layout.parts), key=lambda e: (e[0] not in first, e[1].box[0] + e[1].box[2])):
            kind = category.part_index(part.name)
            free = [slot for slot, owner in enumerate(category.slots) if owner == kind and not present[0, slot]]
            if not free:
                raise OpalError(
                    f"The count of {category.name} part {part.name!r} must be from 0 to {category.capacity[kind]}. "
                    f"Received: {layout.names.count(part.name)}."
                )
            slots[i] = slot = free[0]
            present[0, slot], boxes[0, slot], masks[0, slot] = 1, part.box, 255 if part.mask is None else part.mask
        arrays = {"category": np.array([index], "int32"), "present": present, "boxes": boxes, "masks": masks}
        chance = {"temperature": np.ones(1, "float32"), "keys": noise.make_keys(seed, np.arange(1))}
        return cls(category, slots, arrays | chance)

    def flags(self, positions: Collection[int]) -> np.ndarray:
        """`[1, S]`: 1 in the slots of the layout's parts at these positions."""
        flags = np.zeros_like(self.arrays["present"])
        flags[0, [self.slots[position] for position in positions]] = 1
        return flags

    def part(self, slot: int, drawn: Arrays) -> Part:
        """The part in a slot of a graph's `boxes` and `masks`."""
        mask = drawn["masks"][0, slot] if self.category.has_masks and "masks" in drawn else None
        return Part(self.category.parts[self.category.slots[slot]], drawn["boxes"][0, slot], mask)

    def layout(self, present: np.ndarray, drawn: Arrays) -> Layout:
        """The layout of all present slots."""
        parts = tuple(self.part(slot, drawn) for slot in np.flatnonzero(present).tolist())
        return Layout(self.category.name, parts, self.category.parts)
