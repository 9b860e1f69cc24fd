"""Pictures of any width and height, with one object as large as fits in the middle."""

import re
from typing import Any

import cv2
import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.painting import MAX_SIZE, MIN_SIZE
from opal_keras.part import Box

Size = int | str | tuple[int, int]  # a side, "640x360", or (width, height)


def read_size(size: Any) -> tuple[int, int]:
    """The width and the height, or an error."""
    sides = list(size) if isinstance(size, tuple | list) else [size]
    if isinstance(size, str) and re.fullmatch(r"\s*\d{1,9}\s*([xX\u00d7]\s*\d{1,9}\s*)?", size):
        sides = list(map(int, re.findall(r"\d+", size)))
    if len(sides) not in (1, 2) or not all(
        isinstance(x, int | np.integer) and MIN_SIZE <= x <= MAX_SIZE for x in sides
    ):
        raise OpalError(
            f"The size must be one side or WIDTHxHEIGHT, each a whole number from {MIN_SIZE} to {MAX_SIZE} pixels. "
            f"Received: {size!r}."
        )
    return int(sides[0]), int(sides[-1])


def _square(layout: Layout, size: Size) -> tuple[int, int, int]:
    """The side of the layout's own square picture, and where its corner lies. Only its empty margins stick out."""
    width, height = read_size(size)
    side = width
    if width != height:
        low, high = np.split(np.array(layout.frame), 2)
        filled = np.abs(layout.boxes.reshape(-1, 2) * 2 - low - high).max(0) / (high - low)
        side = int(np.clip(min((width, height) / filled), min(width, height), max(width, height)))
    return side, (width - side) // 2, (height - side) // 2


def pixel_boxes(layout: Layout, size: Size) -> list[Box]:
    """`Layout.pixel_boxes` for any size."""
    side, x, y = _square(layout, size)
    return [(x0 + x, y0 + y, x1 + x, y1 + y) for x0, y0, x1, y1 in layout.pixel_boxes(side)]


def instance_map(layout: Layout, size: Size) -> np.ndarray:
    """`Layout.instance_map` for any size: `[height, width]`."""
    (width, height), (side, x, y) = read_size(size), _square(layout, size)
    square = layout.instance_map(side)
    return square if width == height else shifted(square, x, y, (width, height))


def shifted(picture: np.ndarray, x: int, y: int, size: tuple[int, int]) -> np.ndarray:
    """What shows of a `uint8` picture whose corner lies at `(x, y)` in an empty one of this width and height."""
    return cv2.warpAffine(picture, np.array([[1.0, 0, x], [0, 1, y]]), size, flags=cv2.INTER_NEAREST)


def view_box(layout: Layout, size: Size, grid: int) -> Box:
    """A picture's corner, width and height, in the pixels of the layout's own square picture of side `grid`."""
    (width, height), (side, x, y) = read_size(size), _square(layout, size)
    return -x * grid / side, -y * grid / side, width * grid / side, height * grid / side
