"""Put pieces into a taxonomy's slots."""

import numpy as np

from opal_keras.data.part_table import PartTable, pack_masks, unpack_masks
from opal_keras.data.preparation.attributes import index_attributes
from opal_keras.data.preparation.instances import nearest_kept
from opal_keras.data.preparation.pieces import Pieces
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_EDGES = np.linspace(0, 1, MASK_SIZE + 1, dtype="float32")


def fill_slots(pieces: Pieces, taxonomy: Taxonomy, chosen: np.ndarray) -> PartTable:
    """The table of the objects for which `chosen` (`[N]` booleans) is true.

    A part's largest pieces take its slots, from left to right, and each other piece joins the nearest of them.
    """
    rows = np.flatnonzero(chosen[pieces.owner])
    category, part, first_slot, capacity = _look_up(pieces, taxonomy, rows)[pieces.kind].T

    # Runs of the pieces of one part of one object, largest first.
    rows = rows[np.lexsort((-pieces.areas[rows], first_slot[rows], pieces.owner[rows]))]
    runs = np.flatnonzero(np.diff(pieces.owner[rows], prepend=-1) | np.diff(first_slot[rows], prepend=-1))
    lengths = np.diff(runs, append=len(rows))
    host, boxes, joined = np.arange(len(pieces.owner)), pieces.boxes.copy(), {}
    crowded = lengths > capacity[rows[runs]]
    for begin, length in zip(runs[crowded], lengths[crowded], strict=True):
        run = rows[begin : begin + length]
        host[run] = run[nearest_kept(pieces.boxes[run], np.arange(capacity[run[0]]))]
        for row in set(host[run[capacity[run[0]] :]]):
            joined[row] = members = run[host[run] == row]
            boxes[row] = *pieces.boxes[members, :2].min(0), *pieces.boxes[members, 2:].max(0)

    kept = rows[host[rows] == rows]
    kept = kept[np.lexsort((boxes[kept, 0] + boxes[kept, 2], first_slot[kept], pieces.owner[kept]))]
    position = np.full(len(host), -1)
    position[kept] = np.arange(len(kept))
    has_masks = pieces.has_masks[chosen]
    masks = pieces.masks[kept] if has_masks.any() else np.zeros((len(kept), 0), "uint8")
    for row, members in joined.items():
        if pieces.has_masks[pieces.owner[row]]:
            masks[position[row]] = _join_masks(pieces.masks[members], pieces.boxes[members], boxes[row])

    start = np.append(np.flatnonzero(np.diff(pieces.owner[kept], prepend=-1)), len(kept))
    return PartTable(
        category=category[kept[start[:-1]]],
        start=start,
        has_masks=has_masks,
        inferred=pieces.inferred[chosen],
        attributes=index_attributes(pieces.attributes, taxonomy.attributes)[chosen],
        part=part[kept],
        boxes=boxes[kept],
        masks=masks,
        touches=_touches(position[host[pieces.contacts]], start, taxonomy.slot_count),
    )


def _look_up(pieces: Pieces, taxonomy: Taxonomy, rows: np.ndarray) -> np.ndarray:
    """`[kinds, 4]`: the category, part, first slot and capacity of each kind that `rows` use."""
    found = np.zeros((len(pieces.kinds), 4), "int32")
    for kind in np.unique(pieces.kind[rows]):
        category_name, part_name = pieces.kinds[kind]
        index = taxonomy.index(category_name)
        category = taxonomy[index]
        part = category.part_index(part_name)
        found[kind] = index, part, category.slots.index(part), category.capacity[part]
    return found


def _touches(contacts: np.ndarray, start: np.ndarray, width: int) -> np.ndarray:
    a, b = contacts[contacts[:, 0] != contacts[:, 1]].T  # rows that were not chosen are -1 on both sides
    first = np.repeat(start[:-1], np.diff(start))[a]
    touches = np.zeros((start[-1], width), bool)
    touches[a, b - first] = touches[b, a - first] = True
    return touches


def _join_masks(packed: np.ndarray, boxes: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """One packed mask over the box `whole`, by area resampling of masks that lie within it."""
    spans = (boxes.reshape(-1, 2, 2) - whole[:2]) / (whole[2:] - whole[:2])  # [n, low or high, x or y]
    edges = spans[:, 0, :, None] + (spans[:, 1] - spans[:, 0])[..., None] * _EDGES  # [n, x or y, 65]
    shared = np.minimum(edges[..., None, 1:], _EDGES[1:, None]) - np.maximum(edges[..., None, :-1], _EDGES[:-1, None])
    across, down = np.moveaxis(np.maximum(shared, 0) * MASK_SIZE, 1, 0)  # [n, new pixel, old pixel]
    coverage = (down @ unpack_masks(packed).astype("float32") @ across.transpose(0, 2, 1)).sum(0)
    coverage *= max(255 / max(coverage.max(), 1e-6), 1)  # far-apart dots would fade to nothing
    return pack_masks(coverage.clip(0, 255).round().astype("uint8")[None])[0]
