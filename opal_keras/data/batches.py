"""Turn a dataset into the batches that every model trains on."""

import math
from typing import Any, Protocol, Self

import keras
import numpy as np

from opal_keras.data import augmentation
from opal_keras.data.part_table import PartTable, unpack_masks
from opal_keras.data.splitting import source_id
from opal_keras.errors import OpalError
from opal_keras.painting import MASK_SIZE
from opal_keras.sides import mirror_pairs
from opal_keras.taxonomy import Taxonomy

GROUP = 8  # objects that are dealt to have about as many parts as any other eight
_KNOWN_SHARE = 0.25
_UNWARPED_SHARE = 0.2
_UNSTATED_SHARE = 0.1  # of the attributes are hidden, as they are when an object is edited


class Objects(Protocol):
    """What batches need of a `Dataset`."""

    @property
    def taxonomy(self) -> Taxonomy: ...
    @property
    def table(self) -> PartTable: ...
    @property
    def sources(self) -> tuple[str, ...]: ...
    def conform(self, taxonomy: Taxonomy) -> Self: ...
    def __len__(self) -> int: ...


class Batches(keras.utils.PyDataset):
    """Batches of one fixed shape. With B objects and S slots, each is a dict of arrays that have a row an object:

    - `category` `[B]`; `present` `[B, S]`; `boxes` `[B, S, 4]`; `adjacency` `[B, S, S]`; `has_masks` `[B]`.
    - `masks` `[B, S, 64, 64]` `uint8`, or `[B, S, 1, 1]` where no category has masks.
    - `attributes` `[B, A]`: the index of each attribute's value, or -1.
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
        shuffle: False keeps the dataset's order.
        **options: `workers` and the other arguments of `keras.utils.PyDataset`.

    Attributes:
        rows: No group of 8 objects has more than 8 times so many parts.
    """

    def __init__(
        self,
        dataset: Objects,
        batch_size: int = 64,
        augment: bool | str = False,
        seed: int = 0,
        repeats: int = 1,
        shuffle: bool = True,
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
        self.shuffle = shuffle
        self.epoch = 0  # the epoch that begins next
        self._use(dataset)

    def _use(self, dataset: Objects) -> None:
        self.dataset, self._table = dataset, dataset.table
        self._counts = np.append(np.diff(self._table.start), 0)  # object -1 is a spare
        self._first_slot, self._mirror_image = _part_tables(dataset.taxonomy)
        ids = bytes.fromhex("".join(map(source_id, dataset.sources)))
        self._sources = np.frombuffer(ids, "uint8").reshape(len(dataset), -1)
        self._mirror_value = _mirror_values(dataset.taxonomy)
        self._has_masks = self._table.masks.shape[1] > 0 and any(category.has_masks for category in dataset.taxonomy)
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
        return Batches(dataset, self.batch_size, self.augment, self.seed, self.repeats, self.shuffle, **options)

    def __len__(self) -> int:
        return len(self._plan)

    def on_epoch_begin(self) -> None:
        self._deal()
        self.epoch += 1

    def _deal(self) -> None:
        """Deal the objects like cards, those with most parts first, so that all groups need about the same rows."""
        self._entropy = [self.seed % 2**64, self.epoch if self.augment else 0]
        random = np.random.default_rng(self._entropy)
        objects = np.tile(np.arange(len(self.dataset)), self.repeats)
        batches, groups = math.ceil(len(objects) / self.batch_size), math.ceil(self.batch_size / GROUP)
        if not self.shuffle:
            plan = np.pad(objects, (0, -len(objects) % self.batch_size), constant_values=-1).reshape(batches, -1)
            self._plan = np.pad(plan, ((0, 0), (0, -self.batch_size % GROUP)), constant_values=-1)
            return
        objects = random.permutation(objects)
        objects = objects[np.argsort(-self._counts[objects], kind="stable")]
        cards = np.full((GROUP, groups * batches), -1)
        cards.ravel()[: len(objects)] = objects
        cards[1::2] = cards[1::2, ::-1].copy()
        plan = random.permuted(cards.reshape(GROUP, groups, batches).transpose(2, 1, 0), axis=2)
        self._plan = random.permutation(plan[:, random.permutation(groups)].reshape(batches, -1))

    def objects_of(self, index: int) -> np.ndarray:
        """`[B]`: where in the dataset each object of a batch is, or -1 for a spare."""
        return self._plan[index]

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
        strength, known, attributes = np.zeros(len(objects)), np.zeros(len(rows), bool), table.attributes[objects]

        if self.augment is True:
            strength = random.random(len(objects)) * (random.random(len(objects)) > _UNWARPED_SHARE)
            if (bent := np.flatnonzero(strength[owner])).size:
                warp, before = augmentation.Warp.draw(strength, owner[bent], random), boxes[bent]
                boxes[bent] = warp.boxes(before, self._hulls_of(rows[bent], table.has_masks[objects][owner[bent]]))
                if masks is not None:
                    masks[bent] = warp.masks(masks[bent], before, boxes[bent])
            attributes[random.random(attributes.shape) < _UNSTATED_SHARE] = -1
            boxes, known = augmentation.normalise(boxes, owner), _draw_known(owner, rank, counts, random)
        elif self.augment:
            boxes = augmentation.jitter(boxes, owner, random)
        if self.augment:
            mirrored = random.random(len(objects)) < 0.5
            part, boxes, masks = self.mirror(mirrored[owner], category, part, boxes, masks)
            attributes[mirrored] = self._mirror_value[np.arange(attributes.shape[1]), attributes[mirrored]]

        # Instances fill their part's slots from left to right, the known ones first.
        slot = self._first_slot[category, part]
        order = np.lexsort((boxes[:, 0] + boxes[:, 2], ~known, slot, owner))
        run = (owner * self.dataset.taxonomy.slot_count + slot)[order]
        slot[order] += np.arange(len(order)) - np.searchsorted(run, run)

        size, slots, place = self._plan.shape[1], self.dataset.taxonomy.slot_count, places[owner]
        touching, other = np.nonzero(table.touches[rows])
        other += touching - rank[touching]
        side = MASK_SIZE if self._has_masks else 1

        def filled(shape: tuple[int, ...], dtype: str, where: Any, values: Any) -> np.ndarray:
            array = np.zeros(shape, dtype)
            array[where] = values
            return array

        return {
            "category": filled((size,), "int32", places, table.category[objects]),
            "present": filled((size, slots), "float32", (place, slot), 1),
            "boxes": filled((size, slots, 4), "float32", (place, slot), boxes),
            "adjacency": filled((size, slots, slots), "float32", (place[touching], slot[touching], slot[other]), 1),
            "masks": filled((size, slots, side, side), "uint8", (place, slot), 0 if masks is None else masks),
            "attributes": filled((size, attributes.shape[1]), "int32", places, attributes),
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

    def _hulls_of(self, rows: np.ndarray, has_mask: np.ndarray) -> np.ndarray:
        new = ~self._hull_ready[rows]
        if new.any():
            hulls = np.tile(augmentation.ELLIPSE, (new.sum(), 1, 1))
            if (masked := rows[new & has_mask]).size:
                hulls[has_mask[new]] = augmentation.hull_points(unpack_masks(self._table.masks[masked]))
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


def _mirror_values(taxonomy: Taxonomy) -> np.ndarray:
    """`[attributes, values]`: the value that each becomes in a mirror, as left becomes right. The last column is -1."""
    width = max((len(attribute.values) for attribute in taxonomy.attributes), default=0)
    table = np.tile([*range(width), -1], (len(taxonomy.attributes), 1))
    for row, attribute in zip(table, taxonomy.attributes, strict=True):
        for pair in mirror_pairs(attribute.values):
            left, right = map(attribute.values.index, pair)
            row[[left, right]] = right, left
    return table


def _draw_known(owner: np.ndarray, rank: np.ndarray, counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For some objects, all parts but one (as when a part is added), or a random share (as when one is completed)."""
    chosen, share = random.random((2, len(counts)))
    hidden = (random.random(len(counts)) * counts).astype(int)
    return (chosen < _KNOWN_SHARE)[owner] & (random.random(len(owner)) < 2 * share[owner]) & (rank != hidden[owner])
