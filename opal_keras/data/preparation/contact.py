"""Which parts touch, and which lie on others."""

import cv2
import numpy as np

from opal_keras.data.annotations import AnnotatedObject, AnnotatedPart

TOUCH = 0.015  # parts this near, as a share of the object's length, touch: drawings leave hairline gaps
COVERED = 0.5  # a part with this share of its area inside a larger one lies on top of it

Pairs = list[tuple[int, int]]


def reach_of(annotated: AnnotatedObject) -> float:
    """How near, in pixels, two of the object's parts must come to touch."""
    x0, y0, x1, y1 = annotated.box
    reach = TOUCH * max(x1 - x0, y1 - y0)
    return max(round(reach), 1) if annotated.has_masks else reach


def relate(pieces: list[AnnotatedPart], areas: list[float], reach: float) -> tuple[Pairs, Pairs]:
    """The pairs of pieces that touch, and the `(top, bottom)` pairs among them where one lies on the other."""
    contacts, covers = [], []
    order = sorted(range(len(pieces)), key=areas.__getitem__)
    for position, small in enumerate(order[:-1]):
        grown = grow(pieces[small], reach)
        for large in order[position + 1 :]:
            if overlap(grown, pieces[large]):
                contacts.append((small, large))
                if overlap(pieces[small], pieces[large]) >= COVERED * areas[small]:
                    covers.append((small, large))
    return contacts, covers


def grow(part: AnnotatedPart, reach: float) -> AnnotatedPart:
    """The part, wider by `reach` pixels on every side."""
    x0, y0, x1, y1 = part.box
    box = x0 - reach, y0 - reach, x1 + reach, y1 + reach
    if part.mask is None:
        return AnnotatedPart(part.name, box)
    pad = int(reach)
    padded = cv2.copyMakeBorder(part.mask.view("uint8"), pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=0)
    return AnnotatedPart(part.name, box, cv2.dilate(padded, np.ones((2 * pad + 1,) * 2, "uint8")).view(bool))


def overlap(a: AnnotatedPart, b: AnnotatedPart) -> float:
    """The area that two parts share. Both have masks, or neither."""
    width = min(a.box[2], b.box[2]) - max(a.box[0], b.box[0])
    height = min(a.box[3], b.box[3]) - max(a.box[1], b.box[1])
    if width <= 0 or height <= 0:
        return 0
    return width * height if a.mask is None else int(np.count_nonzero(a.within(b.box) & b.within(a.box)))
