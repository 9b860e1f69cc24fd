"""Learn a taxonomy from objects: the parts, their slots, their paint order and the lists in which they occur."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from opal_keras.data.annotations import is_background
from opal_keras.data.limits import MAX_CATEGORIES
from opal_keras.data.names import aliases_of
from opal_keras.data.part_table import PartTable
from opal_keras.data.preparation.attributes import learn_attributes
from opal_keras.data.preparation.pieces import Pieces
from opal_keras.errors import OpalError
from opal_keras.sides import mirror_pairs
from opal_keras.taxonomy import MAX_SLOTS, Category, Taxonomy

COVERAGE = 0.925  # a repeated part has enough slots for this share of the objects that have it
BROKEN = 0.08  # how often a single part may come in pieces
BROKEN_TRUNK = 0.25  # the same for the largest part, which the others cross and cut
SLOT_BUDGET = 32  # up to here, every instance that was annotated as one has a slot


def learn_taxonomy(pieces: Pieces, names: Sequence[str]) -> Taxonomy:
    """The taxonomy of the categories `names`, sorted, with their part lists and holders still to find."""
    if len(names) > MAX_CATEGORIES:
        raise OpalError(f"A dataset has at most {MAX_CATEGORIES} categories. Received: {len(names)}.")
    parts, names = pieces.parts, sorted(names)
    numbers = {(name, part): (i, j) for i, name in enumerate(names) for j, part in enumerate(parts[name])}
    category, part = np.array([numbers.get(kind, (-1, -1)) for kind in pieces.kinds])[pieces.kind].T
    rows, covers = _group(category, len(names)), _group(category[pieces.covers[:, 0]], len(names))
    return Taxonomy(
        tuple(
            _learn_category(name, parts[name], pieces, rows[i], part[rows[i]], part[pieces.covers[covers[i]]])
            for i, name in enumerate(names)
        ),
        learn_attributes([pieces.attributes[i] for i in np.unique(pieces.owner[category >= 0])]),
    )


def relabel(category: Category, labels: Sequence[str]) -> Category:
    """A category fresh from `learn_taxonomy` with these parts in this order. One that no object has gets one slot."""
    parts = tuple(label for label in labels if not is_background(label))
    slots = [*(category.parts[part] for part in category.slots), *(x for x in parts if x not in category.parts)]
    if len(slots) > MAX_SLOTS:
        raise OpalError(f"A category has at most {MAX_SLOTS} slots. Leave out the names that no {category.name} has.")
    return replace(category, parts=parts, slots=tuple(map(parts.index, slots)))


def _group(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions that hold each key from 0 to `count - 1`."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], np.arange(count)))[1:]


def _learn_category(
    name: str, parts: list[str], pieces: Pieces, rows: np.ndarray, part: np.ndarray, covers: np.ndarray
) -> Category:
    if len(parts) > MAX_SLOTS:
        raise OpalError(f"A category has at most {MAX_SLOTS} parts. Received: {len(parts)} in {name!r}.")
    owner = np.unique(pieces.owner[rows], return_inverse=True)[1]
    counts = _count(owner, part, len(parts))
    total_area = np.bincount(part, pieces.areas[rows])
    # Where an object has merged masks, so may be any part that other such objects merge.
    merged = np.outer(np.bincount(owner, pieces.merged[rows]) > 0, np.bincount(part, pieces.merged[rows]) > 0)
    pairs, mirror = mirror_pairs(parts), np.arange(len(parts))
    for left, right in pairs:
        mirror[[parts.index(left), parts.index(right)]] = parts.index(right), parts.index(left)
    capacity = _capacity(counts, merged, mirror, trunk=int(total_area.argmax()))
    order = _paint_order(total_area / np.minimum(counts, capacity).sum(0), covers)
    slots = tuple(index for index in order for _ in range(capacity[index]))
    has_masks = bool(pieces.has_masks[pieces.owner[rows]].any())
    return Category(name, tuple(parts), slots, pairs, aliases=aliases_of(name), has_masks=has_masks)


def _count(owner: np.ndarray, part: np.ndarray, width: int) -> np.ndarray:
    """`[objects, width]`: how often each object has each part."""
    objects = owner.max(initial=-1) + 1
    return np.bincount(owner * width + part, minlength=objects * width).reshape(objects, width)


def _usual(counts: np.ndarray, trunk: int) -> np.ndarray:
    """How many instances of each part suffice for nearly all objects."""
    usual = np.ones(counts.shape[1], int)
    for index, column in enumerate(counts.T):
        present = column[column > 0]
        rate = BROKEN_TRUNK if index == trunk else BROKEN
        # Repeated: in pieces in most objects, or in more than that rate explains, by two standard deviations.
        explained = len(present) * rate + 2 * np.sqrt(len(present) * rate * (1 - rate))
        if np.sum(present > 1) > min(explained, len(present) / 2):
            usual[index] = np.quantile(present, COVERAGE, method="inverted_cdf")
    return usual


def _capacity(counts: np.ndarray, merged: np.ndarray, mirror: np.ndarray, trunk: int) -> np.ndarray:
    """The slots of each part. A part and its mirror image have as many, since mirroring swaps them.

    Pieces of `merged` masks and annotated instances are counted apart, so that neither kind of source takes slots
    from the other.
    """
    pieces, instances = _usual(counts * merged, trunk), counts * ~merged
    usual, every = np.maximum(pieces, _usual(instances, trunk)), np.maximum(pieces, instances.max(0))
    usual, every = np.maximum(usual, usual[mirror]), np.maximum(every, every[mirror])
    if every.sum() <= SLOT_BUDGET:
        return every
    while usual.sum() > MAX_SLOTS:
        usual[[usual.argmax(), mirror[usual.argmax()]]] -= 1
    return usual


def _paint_order(mean_area: np.ndarray, covers: np.ndarray) -> list[int]:
    """Bottom first: the largest part that lies on none of those still to paint."""
    votes = np.zeros((len(mean_area),) * 2, int)
    np.add.at(votes, tuple(covers.T), 1)
    lies_on = np.maximum(votes - votes.T, 0)
    waiting, order = np.argsort(-mean_area.round(6), kind="stable").tolist(), []
    while waiting:
        order.append(waiting.pop(lies_on[np.ix_(waiting, waiting)].sum(1).argmin()))
    return order


def count_part_lists(taxonomy: Taxonomy, table: PartTable) -> Taxonomy:
    """The taxonomy with the part lists and profiles of `table`. A category with no objects there keeps its own."""
    counts = _count(table.owner, table.part, taxonomy.part_count)
    categories = list(taxonomy)
    for index, objects in enumerate(_group(table.category, len(taxonomy))):
        if lists := list(map(tuple, counts[objects, : len(taxonomy[index].parts)].tolist())):
            stated = map(tuple, table.attributes[objects].tolist())
            profiles = _commonest(zip(lists, stated, table.has_masks[objects].tolist(), strict=True))
            categories[index] = replace(
                taxonomy[index], part_lists=_commonest(lists), profiles=tuple((*kind, n) for kind, n in profiles)
            )
    return replace(taxonomy, categories=tuple(categories))


def _commonest(entries: Iterable[tuple]) -> tuple:
    return tuple(sorted(Counter(entries).items(), key=lambda entry: (-entry[1], entry[0])))
