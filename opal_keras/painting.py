"""Scale masks into their boxes and paint them in order, on the host.

`layers.composition` is the same rule with gradients, `layers.maps` the same for a batch on an accelerator, and
`serving.painting` the same in a SavedModel. The tests hold them together.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

MASK_SIZE = 64
MIN_SIZE, MAX_SIZE = 16, 8192  # the side of a picture
MIN_VISIBLE = 0.25  # a part that shows less than this share of its area is painted on top

_Window = tuple[slice, slice]
_FULL = np.full((MASK_SIZE, MASK_SIZE), 255, "uint8")


def place(mask: np.ndarray | None, box: Sequence[float], size: int | tuple[int, ...]) -> tuple[_Window, np.ndarray]:
    """The window that a box (in pixels) touches in a picture of this side or shape, and the mask's coverage in it."""
    mask, (height, width) = _FULL if mask is None else mask, size if isinstance(size, tuple) else (size, size)
    x0, y0, x1, y1 = box
    step_x, step_y = (x1 - x0) / mask.shape[1], (y1 - y0) / mask.shape[0]
    # Bilinear sampling fades to zero half a mask pixel outside the box.
    left, top = min(max(int(x0 - step_x / 2), 0), width - 1), min(max(int(y0 - step_y / 2), 0), height - 1)
    right = max(min(math.ceil(x1 + step_x / 2), width), left + 1)
    bottom = max(min(math.ceil(y1 + step_y / 2), height), top + 1)
    to_mask = np.array(
        ((1 / step_x, 0, (left + 0.5 - x0) / step_x - 0.5), (0, 1 / step_y, (top + 0.5 - y0) / step_y - 0.5))
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    coverage = cv2.warpAffine(mask, to_mask, (right - left, bottom - top), flags=flags)
    return (slice(top, bottom), slice(left, right)), coverage


def paint(masks: Sequence[np.ndarray | None], boxes: Sequence[Sequence[float]], size: int) -> np.ndarray:
    """A `[size, size]` map in which part `i` has the value `i + 1`. Boxes are in pixels; later parts lie on top.

    Coverage adds up from the top part down until a pixel is full. A pixel that is at least half full goes to the
    part that gave it most, so two masks that share an edge leave no seam. No part vanishes: one that is mostly
    hidden comes to the top, and one that is smaller than a pixel takes the pixel at its centre.
    """
    instances, visible = stack([place(mask, box, size) for mask, box in zip(masks, boxes, strict=True)], (size, size))
    if not all(visible):
        _mark_missing(instances, boxes)
    return instances


def stack(placed: list[tuple[_Window, np.ndarray]], shape: tuple[int, ...]) -> tuple[np.ndarray, list[int]]:
    """The map of parts that `place` has placed, with the mostly hidden ones on top, and the pixels that each won."""
    order = list(range(len(placed)))
    instances, visible = _in_order(placed, order, shape)
    areas = [np.count_nonzero(coverage > 127) for _, coverage in placed]
    if hidden := [i for i in order if visible[i] < MIN_VISIBLE * areas[i]]:
        order = [i for i in order if i not in hidden] + sorted(hidden, key=lambda i: -areas[i])
        return _in_order(placed, order, shape)
    return instances, visible


def count_pieces(picture: np.ndarray) -> int:
    """The number of pieces in what is not 0 in a `uint8` picture. Pixels that share a corner are connected."""
    return int(cv2.connectedComponents(picture, connectivity=8, ltype=cv2.CV_16U)[0]) - 1


def _in_order(
    placed: list[tuple[_Window, np.ndarray]], order: list[int], shape: tuple[int, ...]
) -> tuple[np.ndarray, list[int]]:
    room = np.full(shape, 255, "uint8")
    best, instances = np.zeros((2, *shape), "uint8")
    for i in reversed(order):
        window, coverage = placed[i]
        room_here, best_here = room[window], best[window]
        share = np.minimum(coverage, room_here)
        room_here -= share
        np.copyto(instances[window], i + 1, where=share > best_here)
        np.maximum(best_here, share, out=best_here)
    instances *= room < 128
    return instances, [int(np.count_nonzero(instances[window] == i + 1)) for i, (window, _) in enumerate(placed)]


def _mark_missing(instances: np.ndarray, boxes: Sequence[Sequence[float]]) -> None:
    counts = np.bincount(instances.ravel(), minlength=len(boxes) + 1)
    rows, columns = np.ogrid[: len(instances), : len(instances)]
    for i in np.flatnonzero(counts[1:] == 0).tolist():
        x0, y0, x1, y1 = boxes[i]
        distance = (columns + 0.5 - (x0 + x1) / 2) ** 2 + (rows + 0.5 - (y0 + y1) / 2) ** 2
        # Never take another part's last pixel.
        pixel = np.where(counts[instances] > 1, distance, np.inf).argmin()
        counts[instances.flat[pixel]] -= 1
        instances.flat[pixel], counts[i + 1] = i + 1, 1
