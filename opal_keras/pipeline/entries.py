"""Layouts as arrays for a graph, and back.

*Entries* list an object's parts in its own paint order, padded to the S slots: `part` `[B, S]`, an index into the
category's parts or -1; `boxes`; `masks`; and the flags `has_mask`, `known` and `frozen`. `ops.slots` slots them.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layout import Layout, Part
from opal_keras.ops import Arrays, noise
from opal_keras.painting import MASK_SIZE
from opal_keras.pipeline.requests import attribute_request
from opal_keras.taxonomy import Category

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator


def to_entries(model: "Generator", layout: Layout, seed: int = 0, known: Collection[int] | None = None) -> Arrays:
    """A layout as a batch of one. A part without a mask fills its box. By default all parts are known."""
    if not isinstance(layout, Layout):
        raise OpalError(f"Expected one Layout; `generate` returns a list of them. Received: {layout!r:.80}.")
    index, slots, parts = model.taxonomy.index(layout.category), model.taxonomy.slot_count, layout.parts
    category = model.taxonomy[index]
    kinds = [category.part_index(name) for name in layout.names]
    for kind in set(kinds):
        if kinds.count(kind) > category.capacity[kind]:
            raise OpalError(
                f"The count of {category.name} part {category.parts[kind]!r} must be from 0 to "
                f"{category.capacity[kind]}. Received: {kinds.count(kind)}."
            )

    def padded(values: Sequence, dtype: str, shape: tuple[int, ...] = (), spare: int = 0) -> np.ndarray:
        array = np.full((1, slots, *shape), spare, dtype)
        for i, value in enumerate(values):
            array[0, i] = value
        return array

    return {
        "category": np.array([index], "int32"),
        "part": padded(kinds, "int32", spare=-1),
        "boxes": padded([part.box for part in parts], "float32", (4,)),
        "masks": padded([255 if part.mask is None else part.mask for part in parts], "uint8", (MASK_SIZE, MASK_SIZE)),
        "has_mask": padded([part.mask is not None for part in parts], "float32"),
        "known": padded([known is None or i in known for i in range(len(parts))], "float32"),
        "frozen": padded([part.locked for part in parts], "float32"),
        "attributes": attribute_request(model, category)[None],
        "temperature": np.ones(1, "float32"),
        "keys": noise.make_keys(seed, np.arange(1)),
        "attempt": np.zeros(1, "int32"),
    }


def joined(batches: Sequence[Arrays], size: int) -> Arrays:
    """Batches of one, as one batch that is filled up to `size` with the first. Calls of one shape compile once."""
    padded = [*batches, *[batches[0]] * (size - len(batches))]
    return {name: np.concatenate([batch[name] for batch in padded]) for name in padded[0]}


def check_finite(drawn: float) -> None:
    """Refuse a number that a diverged model drew."""
    if not np.isfinite(drawn):
        raise OpalError("The model's weights are not finite, so its training diverged. Lower the learning rate.")


def to_part(category: Category, drawn: Arrays, row: int, slot: int) -> Part:
    """The part in a slot of a graph's `boxes` and `masks`."""
    box, has_mask = drawn["boxes"][row, slot].tolist(), category.has_masks and "masks" in drawn
    check_finite(sum(box))
    return Part(category.parts[category.slots[slot]], box, drawn["masks"][row, slot] if has_mask else None)


def to_layout(category: Category, drawn: Arrays, row: int) -> Layout:
    """The layout of all `present` slots."""
    parts = tuple(to_part(category, drawn, row, slot) for slot in drawn["present"][row].nonzero()[0].tolist())
    return Layout(category.name, parts, category.parts, category.norms)
