"""The parts of a batch as rows, and a taxonomy's slots as tables."""

from functools import cache

import numpy as np
from keras import ops

from opal_keras.ops import Tensor, Tensors, noise
from opal_keras.ops.packing import Packing, Rows
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_DETAILS_STREAM, _WITHOUT_DETAILS = 6, 0.12


def part_names(taxonomy: Taxonomy) -> list[str]:
    """Every part name once. Categories that use a name share what is learned about it."""
    return sorted({name for category in taxonomy for name in category.parts})


@cache
def _slot_tables(taxonomy: Taxonomy) -> dict[str, np.ndarray]:
    number, parts = {name: index for index, name in enumerate(part_names(taxonomy))}, taxonomy.slot_parts
    holders, parents = np.full_like(parts, -1), np.full_like(parts, -1)
    for index, category in enumerate(taxonomy):
        for table, others in ((holders, category.holders), (parents, category.parents)):
            for slot, part in enumerate(category.slots):
                if others and others[part] >= 0:
                    table[index, slot] = category.slots.index(others[part])
    names = [[number[category.parts[part]] for part in row] for category, row in zip(taxonomy, parts, strict=True)]
    ranks = np.tril(parts[:, None] == parts[..., None], -1).sum(-1)
    return {
        "part": parts,
        "name": np.array(names, "int32"),
        "rank": ranks.astype("int32"),
        "holder": holders,
        "parent": parents,
    }


def slot_table(taxonomy: Taxonomy, what: str, category: Tensor) -> Tensor:
    """`[B, S]` `int32`: a fact about each slot of the `[B]` categories.

    Args:
        what: `"part"`, its index in the category's parts, or -1 for none; `"name"`, its index in `part_names`;
            `"rank"`, which instance of its part it is; or `"holder"` or `"parent"`, the first slot of that, or -1.
    """
    return ops.take(_slot_tables(taxonomy)[what], category, axis=0)


def holders(taxonomy: Taxonomy, objects: Tensors) -> Tensor:
    """`[B, S, S]`: 1 where the part in slot i has its holder in slot j, and both are present."""
    present = objects["present"]
    holder = slot_table(taxonomy, "holder", objects["category"])[..., None] == np.arange(
        present.shape[1], dtype="int32"
    )
    return ops.cast(holder, "float32") * present[..., None] * present[:, None]


def missing_links(taxonomy: Taxonomy, objects: Tensors) -> Tensor:
    """`[B, S, S]`: 1 where an absent part in slot i would join a present one to its own parent in slot j.

    A neck is such a link between a head and a body. There are as many instances as parts hang on it.
    """
    present = objects["present"]
    part, rank, parent = (slot_table(taxonomy, what, objects["category"]) for what in ("part", "rank", "parent"))
    hangs = ops.cast(parent[..., None] == np.arange(present.shape[1], dtype="int32"), "float32")
    alike = ops.cast(part[..., None] == part[:, None], "float32")
    children = ops.sum(hangs * present[..., None], axis=1)
    wanted, have = (ops.sum(alike * counts[:, None], axis=-1) for counts in (children, present))
    is_missing = ops.cast((have == 0) & (ops.cast(rank, "float32") < wanted), "float32")
    return hangs * is_missing[..., None] * present[:, None]


def without_details(taxonomy: Taxonomy, batch: Tensors) -> Tensor:
    """`present`, in which some objects lack the parts that others hold.

    In real objects those are missing only when seen from afar or behind, which a request for no eyes does not mean.
    """
    chosen = ops.cast(noise.uniform(batch["keys"], _DETAILS_STREAM, (1,)) < _WITHOUT_DETAILS, "float32")
    return batch["present"] - chosen * ops.sum(holders(taxonomy, batch), axis=-1)


class Parts(Packing):
    """A `Packing` of a batch's `category`, `present`, `boxes` and `warp`.

    Attributes:
        category, name, boxes, warp: For each row: its category, its index in `part_names`, its box and its warp.
        objects: The batch.
    """

    def __init__(self, taxonomy: Taxonomy, objects: Tensors, rows: Rows | None = None) -> None:
        super().__init__(objects["present"], rows or Rows.of(objects))
        self.objects = objects
        self.category, self.boxes = self.spread(objects["category"]), self.pack(objects["boxes"])
        self.name = self.pack(slot_table(taxonomy, "name", objects["category"]))
        self.warp = self.spread(objects["warp"])

    def masks(self) -> Tensor:
        """The objects' `masks` as `[B * R, 64, 64]` in [0, 1]. They come as `uint8`, or as floats in that range."""
        masks = self.objects["masks"]
        if masks.shape[-1] != MASK_SIZE:  # boxes alone, which no mask term counts, or a step traced for either kind
            masks = ops.broadcast_to(masks, (ops.shape(masks)[0], self.slots, MASK_SIZE, MASK_SIZE))
        return ops.cast(self.pack(masks), "float32") / (255 if "int" in ops.dtype(masks) else 1)
