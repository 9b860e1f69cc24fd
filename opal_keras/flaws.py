"""What is wrong with an object, judged by its category's norms on its boxes and its 256-pixel instance map.

`serving.flaws` is the same rule in a SavedModel. The tests hold the two together.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from opal_keras.norms import Norms
from opal_keras.painting import MASK_SIZE

if TYPE_CHECKING:
    from opal_keras.layout import Layout

SIZE = 256
_FRINGE = SIZE // MASK_SIZE  # a mask is painted up to half of one of its pixels past its box


class Measures(NamedTuple):
    """An object's number of pieces, and the quantities that `Norms.solid` and, for each part, `PartNorms` limit."""

    pieces: int
    solid: int
    part_solid: np.ndarray
    attached: np.ndarray
    gap: np.ndarray
    reach: np.ndarray


def measure(layout: "Layout", holders: Sequence[str | None]) -> Measures:
    """Measure an object whose parts have these holders. A part whose holder is missing has a reach of 0."""
    instances, boxes = layout.instance_map(SIZE), layout.boxes
    pieces, sizes = _pieces(instances)
    attached = np.ones(len(boxes), bool)
    if len(sizes) > 1:
        inside = instances > 0
        in_largest = (sizes == sizes.max())[pieces[inside] - 1]
        attached = np.bincount(instances[inside][in_largest], minlength=len(boxes) + 1)[1:] > 0
    part_solid = []
    for value, box in enumerate(layout.pixel_boxes(SIZE), 1):
        x0, y0, x1, y1 = map(int, box)
        window = instances[max(y0 - _FRINGE, 0) : y1 + _FRINGE, max(x0 - _FRINGE, 0) : x1 + _FRINGE]
        part_solid.append(_solid(_pieces((window == value).view("uint8"))[1]))

    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    apart = np.abs(centres[:, None] - centres)
    gap = _least((apart - halves[:, None] - halves).max(2), ~np.eye(len(boxes), dtype=bool))
    reach = _least((apart / halves).max(2), np.array(holders, object)[:, None] == np.array(layout.names, object))
    return Measures(len(sizes), _solid(sizes), np.array(part_solid), attached, gap, reach)


def _pieces(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces, numbered from 1, and their relative sizes."""
    count, pieces = cv2.connectedComponents(picture, connectivity=8, ltype=cv2.CV_16U)
    return pieces, np.bincount(pieces[picture > 0])[1:] if count > 2 else np.ones(1, int)


def _solid(sizes: np.ndarray) -> int:
    return 100 if len(sizes) == 1 else int(100 * sizes.max() // sizes.sum())


def _least(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where.any(1), values.min(1, where=where, initial=np.inf), 0)


def describe(layout: "Layout") -> list[str]:
    """A sentence for each flaw."""
    norms = layout.norms or Norms.assumed(layout.labels)
    limits = [norms.of(name) for name in layout.names]
    found = measure(layout, [limit.holder for limit in limits])
    sentences = [f"The {layout.category} is in {found.pieces} pieces."] if found.solid < norms.solid else []
    for i, limit in enumerate(limits):
        if found.part_solid[i] < limit.solid:
            sentences.append(f"{_subject(layout, i)} is in fragments.")
        if found.gap[i] > limit.gap or (limit.attached and not found.attached[i]):
            sentences.append(f"{_subject(layout, i)} is adrift.")
        if found.reach[i] > limit.reach:
            sentences.append(f"{_subject(layout, i)} lies outside the {limit.holder}.")
    return sentences


def count(layout: "Layout") -> int:
    """The number of flaws."""
    return len(describe(layout))


def _subject(layout: "Layout", index: int) -> str:
    name = layout.parts[index].name
    alike = layout.instances(name)
    return f"The {name}" if len(alike) == 1 else f"The {name}#{alike.index(index) + 1}"
