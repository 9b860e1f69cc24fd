"""Notice where one map or image shows several objects, which would be learned as one."""

from collections import Counter

import numpy as np

from opal_keras.data.annotations import Doubt
from opal_keras.data.preparation.pieces import Pieces

SINGLE = 0.6  # a part is usually single if this share of the category's objects have exactly one
MOST = 0.7  # a crowd repeats this share of its usually single parts
ALIKE = 3  # separate groups of pieces that have this many part names in common are separate objects


def find_crowds(pieces: Pieces) -> list[Doubt]:
    """The objects in which usually single parts repeat, or that fall into groups of the same parts."""
    # A cell is one part of one object.
    cells, counts = np.unique(pieces.owner.astype(int) * len(pieces.kinds) + pieces.kind, return_counts=True)
    owner, kind = np.divmod(cells, len(pieces.kinds))
    categories = np.unique([category for category, _ in pieces.kinds], return_inverse=True)[1]
    objects = np.bincount(categories[kind[np.unique(owner, return_index=True)[1]]], minlength=len(categories))
    single = np.bincount(kind, counts == 1, len(pieces.kinds)) >= SINGLE * objects[categories]

    doubts = []
    for index in np.flatnonzero(np.bincount(owner, counts > 1) >= 2):
        own = np.arange(*np.searchsorted(owner, [index, index + 1]))
        repeated, usually_single = own[counts[own] > 1], own[single[kind[own]]]
        odd = np.intersect1d(repeated, usually_single)
        if len(odd) >= max(2, MOST * len(usually_single)):
            repeated = odd
        elif len(repeated) < max(ALIKE, MOST * len(own)) or not _falls_apart(pieces, int(index)):
            continue
        category = pieces.kinds[kind[own[0]]][0]
        listed = ", ".join(f"{counts[i]} of {pieces.kinds[kind[i]][1]}" for i in repeated)
        reason = f"it seems to show several objects ({listed}), which are learned as one; give each its own"
        doubts.append(Doubt(pieces.origins[index], "", f"{reason} map or annotation", category))
    return doubts


def _falls_apart(pieces: Pieces, index: int) -> bool:
    first, end = np.searchsorted(pieces.owner, [index, index + 1])
    group = np.arange(end - first)
    for a, b in pieces.contacts[(first <= pieces.contacts[:, 0]) & (pieces.contacts[:, 0] < end)] - first:
        group[group == group[a]] = group[b]
    kinds = Counter(number for number, _ in set(zip(group, pieces.kind[first:end], strict=True)))
    return sum(count >= ALIKE for count in kinds.values()) > 1
