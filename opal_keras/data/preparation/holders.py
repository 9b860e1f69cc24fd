"""Learn from boxes which parts hold which, as a head holds its eyes."""

from dataclasses import replace

import numpy as np

from opal_keras.data.part_table import PartTable
from opal_keras.taxonomy import Category, Taxonomy

PRESENT = 0.9  # the share of a part's instances whose object has the holder
CONTAINED = 0.85  # the share of those whose centre is in the holder's box
LARGER = 2.0  # the median ratio of the boxes' areas


def learn_holders(taxonomy: Taxonomy, table: PartTable) -> Taxonomy:
    """The taxonomy with each category's `holders`."""
    owner = table.owner
    categories = []
    for index, category in enumerate(taxonomy):
        rows = np.flatnonzero(table.category[owner] == index)
        objects = np.unique(owner[rows], return_inverse=True)[1]
        categories.append(replace(category, holders=_holders(category, objects, table.part[rows], table.boxes[rows])))
    return replace(taxonomy, categories=tuple(categories))


def _holders(category: Category, owner: np.ndarray, part: np.ndarray, boxes: np.ndarray) -> tuple[int, ...]:
    areas, centres = (boxes[:, 2:] - boxes[:, :2]).prod(1), (boxes[:, :2] + boxes[:, 2:]) / 2
    rows = [np.flatnonzero(part == index) for index in range(len(category.parts))]
    single = [index for index, slots in enumerate(category.capacity) if slots == 1 and len(rows[index])]
    holders = [-1] * len(rows)
    # Largest first, so that the smallest has the last word. The very largest is the trunk, which holds nothing.
    for holder in sorted(single, key=lambda index: -areas[rows[index]].mean())[1:]:
        row_of = np.full(owner.max() + 1, -1)
        row_of[owner[rows[holder]]] = rows[holder]
        for index, own in enumerate(rows):
            around = row_of[owner[own]]
            if not len(own) or np.mean(around >= 0) < PRESENT:
                continue
            own, around = own[around >= 0], around[around >= 0]
            contained = ((boxes[around, :2] <= centres[own]) & (centres[own] <= boxes[around, 2:])).all(1)
            if contained.mean() >= CONTAINED and np.median(areas[around] / areas[own]) >= LARGER:
                holders[index] = holder
    for _ in holders:  # a nose in a muzzle in a head is the head's
        holders = [holders[holder] if holder >= 0 and holders[holder] >= 0 else holder for holder in holders]
    return tuple(holders)
