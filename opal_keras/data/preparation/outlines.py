"""Infer part masks from an object's outline and the boxes of its parts."""

from collections.abc import Sequence

import cv2
import numpy as np

from opal_keras.data.annotations import BODY, AnnotatedPart
from opal_keras.data.names import body_is_the_rest
from opal_keras.data.preparation.contact import overlap
from opal_keras.data.preparation.partition import partition

UNCOVERED = 0.1  # where the parts leave this share of an outline, the rest is its body
INSIDE, LARGER = 0.85, 1.4  # a box is held by one that has this share of it, and this many times its area
FRAGMENT = 0.15  # a piece with less than this share of the part's largest goes to the part beside it


def infer_masks(outline: AnnotatedPart, parts: Sequence[AnnotatedPart]) -> list[AnnotatedPart]:
    """One mask for each box of `parts`, and a body if they leave much uncovered. Together they fill `outline`.

    `outline` is named after the category.
    """
    assert outline.mask is not None
    inside, (left, top) = outline.mask, outline.box[:2]
    boxes = [AnnotatedPart(part.name, _window(np.subtract(part.box, (left, top) * 2), inside)) for part in parts]
    if _needs_body(outline.name, boxes, inside):
        boxes.append(AnnotatedPart(BODY, (0, 0, *inside.shape[::-1])))
    trunk = max(range(len(boxes)), key=lambda i: (boxes[i].name == BODY, boxes[i].area))
    owner = partition(inside, np.array([part.box for part in boxes]), trunk)
    _join_fragments(owner, len(boxes))
    masks = [_mask_of(index, boxes, owner) for index in range(len(boxes))]
    found = (AnnotatedPart.crop(box.name, mask, False, left, top) for box, mask in zip(boxes, masks, strict=True))
    return list(filter(None, found))


def _slices(box: Sequence[int], margin: int = 0) -> tuple[slice, slice]:
    x0, y0, x1, y1 = box
    return slice(max(y0 - margin, 0), y1 + margin), slice(max(x0 - margin, 0), x1 + margin)


def _window(box: np.ndarray, inside: np.ndarray) -> tuple[int, ...]:
    """The box in whole pixels of the outline. One that misses it is moved onto its nearest pixel."""
    limits = inside.shape[::-1] * 2
    window = np.clip([*np.floor(box[:2]), *np.ceil(box[2:])], 0, limits).astype(int).tolist()
    if inside[_slices(window)].any():
        return tuple(window)
    pixels = np.argwhere(inside)[:, ::-1]
    nearest = pixels[np.square(pixels - (box[:2] + box[2:]) / 2).sum(1).argmin()] + 0.5
    half = np.maximum(box[2:] - box[:2], 1) / 2
    return _window(np.concatenate([nearest - half, nearest + half]), inside)


def _needs_body(category: str, boxes: list[AnnotatedPart], inside: np.ndarray) -> bool:
    rest = inside.copy()
    for part in boxes:
        rest[_slices(part.box)] = False
    share = 0 if body_is_the_rest(category) else UNCOVERED
    return all(part.name != BODY for part in boxes) and rest.sum() > share * inside.sum()


def _join_fragments(owner: np.ndarray, count: int) -> None:
    """Give each small, cut-off piece of a part to the part with which it has the longest border."""
    for index in range(count):
        mask = (owner == index).view("uint8")
        if cv2.connectedComponents(mask)[0] <= 2:
            continue
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask)
        for number in np.flatnonzero(stats[1:, 4] < FRAGMENT * stats[1:, 4].max()) + 1:
            x, y, width, height, _ = stats[number]
            window = _slices((x, y, x + width, y + height), 1)
            piece = numbers[window] == number
            beside = owner[window][cv2.dilate(piece.view("uint8"), np.ones((3, 3), "uint8")).view(bool) & ~piece]
            if (beside >= 0).any():
                owner[window][piece] = np.bincount(beside[beside >= 0]).argmax()


def _mask_of(index: int, boxes: list[AnnotatedPart], owner: np.ndarray) -> np.ndarray:
    """A part's own pixels and those of the parts that it holds; all of its box if others took everything."""
    part, mask = boxes[index], owner == index
    window = _slices(part.box)
    for other, held in enumerate(boxes):
        small = part.name not in (BODY, held.name) and LARGER * held.area <= part.area
        if small and overlap(part, held) >= INSIDE * held.area:
            mask[window] |= owner[window] == other
    if not mask.any():
        mask[window] = owner[window] >= 0
    return mask
