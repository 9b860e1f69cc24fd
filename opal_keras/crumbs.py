"""Slivers of a part that only a neighbour held on, and that float once an edit takes that neighbour away."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from opal_keras.painting import MASK_SIZE
from opal_keras.part import Box, Part

MOST = 0.03  # of a part's mask
_FRINGE = np.ones((7, 7), "uint8")  # the soft edge of a mask's pixel, in a map of 256


def without_crumbs(parts: Sequence[Part], boxes: Sequence[Box], instances: np.ndarray) -> tuple[Part, ...]:
    """Each unlocked part less what it has outside the map's largest piece, if that is little. Boxes are in pixels."""
    pieces = cv2.connectedComponents(instances, connectivity=8)[1]
    largest = pieces == np.bincount(pieces[instances > 0]).argmax()
    loose = (cv2.dilate(((instances > 0) & ~largest).view("uint8"), _FRINGE) > 0) & ~largest
    centres = (np.arange(MASK_SIZE) + 0.5) / MASK_SIZE

    def swept(part: Part, box: Box) -> Part:
        if part.mask is None or part.locked:
            return part
        x, y = (np.interp(centres, (0, 1), box[axis::2]).astype(int).clip(0, len(loose) - 1) for axis in range(2))
        crumbs = loose[np.ix_(y, x)]
        is_little = 0 < part.mask[crumbs].sum() <= MOST * part.mask.sum()
        return replace(part, mask=part.mask * ~crumbs) if is_little else part

    return tuple(map(swept, parts, boxes))
