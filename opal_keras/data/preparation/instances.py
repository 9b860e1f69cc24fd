"""Tell the instances of a part apart where the annotation merged them."""

from collections.abc import Sequence

import cv2
import numpy as np

from opal_keras.data.annotations import AnnotatedPart
from opal_keras.data.preparation.contact import grow, overlap

SPECK = 0.1  # a piece with less than this share of the part's largest is no instance of its own
DUST = 3  # in squares of the distance at which parts touch
MAX_PIECES = 32


def separate(part: AnnotatedPart, parts: Sequence[AnnotatedPart], reach: float) -> list[AnnotatedPart]:
    """The connected pieces of a merged mask among an object's `parts`. Fragments join the nearest piece."""
    if not part.merged or part.mask is None:
        return [part]
    if cv2.connectedComponents(part.mask.view("uint8"), connectivity=8)[0] == 2:  # far quicker than with statistics
        return [part]
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(part.mask.view("uint8"), connectivity=8)
    boxes, areas = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]), stats[1:, 4]
    pieces = {}
    for i in np.argsort(-areas, kind="stable")[:MAX_PIECES]:
        if areas[i] >= SPECK * areas.max():
            x0, y0, x1, y1 = boxes[i]
            box = tuple((boxes[i] + part.box[:2] * 2).tolist())
            pieces[i] = AnnotatedPart(part.name, box, numbers[y0:y1, x0:x1] == i + 1, merged=True)
    others = [other for other in parts if other is not part]
    for i in reversed(list(pieces)):
        if len(pieces) > 1 and _is_fragment(pieces[i], [pieces[j] for j in pieces if j != i], others, reach):
            del pieces[i]
    if len(pieces) == len(areas):
        return list(pieces.values())
    instances = np.append(-1, nearest_kept(boxes, np.array(list(pieces)))).take(numbers)
    return list(filter(None, (AnnotatedPart.crop(part.name, instances == i, True, *part.box[:2]) for i in pieces)))


def _is_fragment(piece: AnnotatedPart, pieces: list[AnnotatedPart], others: list[AnnotatedPart], reach: float) -> bool:
    """A piece that touches no other part is dust if tiny, and a broken-off end if it touches another piece."""
    grown = grow(piece, reach)
    if any(overlap(grown, other) for other in others):
        return False
    return piece.area < DUST * reach**2 or any(overlap(grown, other) for other in pieces)


def nearest_kept(boxes: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each of `[n, 4]` boxes, the index of the nearest among `boxes[kept]`; a kept box is its own."""
    low, high = boxes[:, :2], boxes[:, 2:]
    nearest, least = np.zeros(len(boxes), int), np.full(len(boxes), np.inf)
    for i in kept:
        gap = np.maximum(np.maximum(low - high[i], low[i] - high), 0)
        # The centres decide between boxes that overlap.
        distance = np.hypot(*gap.T) + 0.05 * np.hypot(*(low + high - low[i] - high[i]).T)
        nearest[distance < least] = i
        least = np.minimum(least, distance)
    nearest[kept] = kept
    return nearest
