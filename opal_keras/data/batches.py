"""Turn a dataset into the batches that every model trains on."""

import math
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from opal_keras.data import augmentation
from opal_keras.data.part_table import unpack_masks
from opal_keras.data.splitting import source_id
from opal_keras.errors import OpalError
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

if TYPE_CHECKING:
    from opal_keras.data.dataset import Dataset

GROUP = 8  # objects that share a block of mask rows
_KNOWN_SHARE = 0.25
_UNWARPED_SHARE = 0.2


class Batches(keras.utils.PyDataset):
    """Batches of one fixed shape. With B objects, S slots and R mask rows an object, each is a dict of:

    - `category` `[B]`; `present` `[B, S]`; `boxes` `[B, S, 4]`; `adjacency` `[B, S, S]`; `has_masks` `[B]`.
    - `masks` `[B, R, 64, 64]` `uint8`. Only present slots have a row: each group of 8 objects fills its 8 R rows
      with its present slots, in order. `layers.Packing` finds them.
    - `known` `[B, S]`: parts that the priors may look at, so that they learn to complete an object.
    - `warp` `[B]`: how strongly the object was bent. The priors are told, so that they can draw unbent objects.
    - `keys` `[B, 3]`: where the object's noise comes from.
    - `source` `[B, 6]`: the bytes of its image's `source_id`.

    B is `batch_size` rounded up to a multiple of 8. The spare objects have no parts, and count in no loss.

    Args:
        dataset: The objects.
        batch_size: Objects in a batch.
        augment: `True` mirrors objects and bends them with their joints together. `"parts"` mirrors them and moves
            each part on its own, as the paper does. `False` gives the same batches every epoch.
        seed: With `epoch`, it decides the order, the augmentation and the keys.
        repeats: Passes over the data in one epoch. Longer epochs keep a GPU busy on a small dataset.
        **options: `workers` and the other arguments of `keras.utils.PyDataset`.
    """

    def __init__(
        self,
        dataset: "Dataset",
        batch_size: int = 64,
        augment: bool | str = False,
        seed: int = 0,
        repeats: int = 1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not len(dataset):
            raise OpalError("Batches need at least one object. Received: an empty dataset.")
        if min(batch_size, repeats) < 1:
            raise OpalError(f"batch_size and repeats must be at least 1. Received: {batch_size} and {repeats}.")
        if augment not in (True, False, "parts"):
            raise OpalError(f"augment must be True, False or 'parts'. Received: {augment!r}.")
        self.batch_size, self.augment, self.seed, self.repeats = batch_size, augment, seed, repeats
        self.epoch = 0  # the epoch that begins next
        self._use(dataset)

    def _use(self, dataset: "Dataset") -> None:
        self.dataset, self._table = dataset, dataset.table
        self._counts = np.append(np.diff(self._table.start), 0)  # object -1 is a spare
        self._first_slot, self._mirror_image = _part_tables(dataset.taxonomy)
        ids = bytes.fromhex("".join(map(source_id, dataset.sources)))
        self._sources = np.frombuffer(ids, "uint8").reshape(len(dataset), -1)
        self._has_masks = self._table.masks.shape[1] > 0
        self._hulls = np.zeros((len(self._table.part), augmentation.HULL_POINTS, 2), "uint8")
        self._hull_ready = np.zeros(len(self._table.part), bool)
        self._deal()
        self.rows = math.ceil(self._counts[self._plan].reshape(-1, GROUP).sum(1).max() / GROUP)

    def conform(self, taxonomy: Taxonomy) -> "Batches":
        """These batches, indexed and slotted by a model's taxonomy."""
        dataset = self.dataset.conform(taxonomy)
        if dataset is self.dataset:
            return self
        options = {name: getattr(self, name) for name in ("workers", "use_multiprocessing", "max_queue_size")}
        return Batches(dataset, self.batch_size, self.augment, self.seed, self.repeats, **options)

    def __len__(self) -> int:
        return len(self._plan)

    def on_epoch_begin(self) -> None:
        self._deal()
        self.epoch += 1

    def _deal(self) -> None:
        """Deal the objects like cards, those with most parts first, so that all groups need about the same rows."""
        self._entropy = [self.seed % 2**64, self.epoch if self.augment else 0]
        random = np.random.default_rng(self._entropy)
        objects = random.permutation(np.tile(np.arange(len(self.dataset)), self.repeats))
        objects = objects[np.argsort(-self._counts[objects], kind="stable")]
        batches, groups = math.ceil(len(objects) / self.batch_size), math.ceil(self.batch_size / GROUP)
        cards = np.full((GROUP, groups * batches), -1)
        cards.ravel()[: len(objects)] = objects
        cards[1::2] = cards[1::2, ::-1].copy()
        plan = random.permuted(cards.reshape(GROUP, groups, batches).transpose(2, 1, 0), axis=2)
        self._plan = random.permutation(plan[:, random.permutation(groups)].reshape(batches, -1))

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([*self._entropy, index % len(self) + 1])
        table, places = self._table, np.flatnonzero(self._plan[index] >= 0)
        objects = self._plan[index][places]
        counts = self._counts[objects]
        owner = np.repeat(np.arange(len(objects)), counts)
        rank = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        rows, category = table.start[objects][owner] + rank, table.category[objects][owner]
        part, boxes = table.part[rows], table.boxes[rows]
        masks = unpack_masks(table.masks[rows]) if self._has_masks else None
        strength, known = np.zeros(len(objects)), np.zeros(len(rows), bool)

        if self.augment is True:
            strength = random.random(len(objects)) * (random.random(len(objects)) > _UNWARPED_SHARE)
            if (bent := np.flatnonzero(strength[owner])).size:
                warp, before = augmentation.Warp.draw(strength, owner[bent], random), boxes[bent]
                own = None if masks is None else masks[bent]
                boxes[bent] = warp.boxes(before, self._hulls_of(rows[bent], own, table.has_masks[objects][owner[bent]]))
                if masks is not None and own is not None:
                    masks[bent] = warp.masks(own, before, boxes[bent])
            boxes, known = augmentation.normalise(boxes, owner), _draw_known(owner, rank, counts, random)
        elif self.augment:
            boxes = augmentation.jitter(boxes, owner, random)
        if self.augment:
            part, boxes, masks = self.mirror((random.random(len(objects)) < 0.5)[owner], category, part, boxes, masks)

        # Instances fill their part's slots from left to right, the known ones first.
        slot = self._first_slot[category, part]
        order = np.lexsort((boxes[:, 0] + boxes[:, 2], ~known, slot, owner))
        run = (owner * self.dataset.taxonomy.slot_count + slot)[order]
        slot[order] += np.arange(len(order)) - np.searchsorted(run, run)

        size, slots, place = self._plan.shape[1], self.dataset.taxonomy.slot_count, places[owner]
        touching, other = np.nonzero(table.touches[rows])
        other += touching - rank[touching]
        row = np.arange(len(order)) - np.searchsorted(place // GROUP, place // GROUP)
        side = MASK_SIZE if self._has_masks else 1

        def filled(shape: tuple[int, ...], dtype: str, where: Any, values: Any) -> np.ndarray:
            array = np.zeros(shape, dtype)
            array[where] = values
            return array

        packed = filled(
            (size // GROUP, GROUP * self.rows, side, side),
            "uint8",
            (place // GROUP, row),
            0 if masks is None else masks[order],
        )
        return {
            "category": filled((size,), "int32", places, table.category[objects]),
            "present": filled((size, slots), "float32", (place, slot), 1),
            "boxes": filled((size, slots, 4), "float32", (place, slot), boxes),
            "adjacency": filled((size, slots, slots), "float32", (place[touching], slot[touching], slot[other]), 1),
            "masks": packed.reshape(size, self.rows, side, side),
            "has_masks": filled((size,), "float32", places, table.has_masks[objects]),
            "known": filled((size, slots), "float32", (place, slot), known),
            "warp": filled((size,), "float32", places, strength),
            "keys": random.integers(-(2**31), 2**31, (size, 3), "int32"),
            "source": filled((size, self._sources.shape[1]), "uint8", places, self._sources[objects]),
        }

    def mirror(
        self, chosen: np.ndarray, category: np.ndarray, part: np.ndarray, boxes: np.ndarray, masks: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Reflect the chosen part rows: a left part becomes the right one. `masks` changes in place."""
        if masks is not None and chosen.any():
            masks[chosen] = augmentation.mirror_masks(masks[chosen])
        part = np.where(chosen, self._mirror_image[category, part], part)
        return part, np.where(chosen[:, None], augmentation.mirror_boxes(boxes), boxes), masks

    def _hulls_of(self, rows: np.ndarray, masks: np.ndarray | None, has_mask: np.ndarray) -> np.ndarray:
        new = ~self._hull_ready[rows]
        if new.any():
            hulls = np.tile(augmentation.ELLIPSE, (new.sum(), 1, 1))
            if masks is not None:
                hulls[has_mask[new]] = augmentation.hull_points(masks[new & has_mask])
            self._hulls[rows[new]], self._hull_ready[rows[new]] = hulls, True
        return self._hulls[rows]


def _part_tables(taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    """`[categories, parts]` each: a part's first slot, and the part that it becomes in a mirror."""
    first_slot = np.zeros((len(taxonomy), taxonomy.part_count), "int64")
    mirror_image = np.tile(np.arange(taxonomy.part_count), (len(taxonomy), 1))
    for index, category in enumerate(taxonomy):
        first_slot[index, : len(category.parts)] = [category.slots.index(part) for part in range(len(category.parts))]
        for pair in category.mirror_pairs:
            left, right = map(category.parts.index, pair)
            mirror_image[index, [left, right]] = right, left
    return first_slot, mirror_image


def _draw_known(owner: np.ndarray, rank: np.ndarray, counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For some objects, all parts but one (as when a part is added), or a random share (as when one is completed)."""
    chosen, share = random.random((2, len(counts)))
    hidden = (random.random(len(counts)) * counts).astype(int)
    return (chosen < _KNOWN_SHARE)[owner] & (random.random(len(owner)) < 2 * share[owner]) & (rank != hidden[owner])
