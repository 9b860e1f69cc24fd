"""Bring any object to the one 64x64 frame in which maps are compared, and measure distances there."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from opal_keras.layout import Layout
from opal_keras.painting import paint
from opal_keras.taxonomy import name_key

FRAME = 64
WHOLE = 0.99  # the share of its pixels that the largest piece of a whole object holds

_CROP_SIZE = 256
# Unshifted, the frame's pixel centres lie exactly on the pixel edges of a 128 or 256 map, where outlines would fray.
_PHASE = 0.11
_BLOCK = (4, 256)  # pairs compared at once: the temporaries fit the processor's cache


def frames(layouts: Iterable[Layout], labels: Sequence[str]) -> np.ndarray:
    """`[n, 64, 64]` label maps, each cropped to its pixels, centred, and fitted with its aspect ratio kept.

    `labels[i]` has the value `i + 1` whatever value a layout gives it, and all other names share the next value.
    """
    values = {name_key(label): value for value, label in enumerate(labels, 1)}
    maps = []
    for layout in layouts:
        x, y, width, height = cv2.boundingRect(layout.instance_map(_CROP_SIZE))
        centre = np.array([x + width / 2, y + height / 2] * 2)
        boxes = (layout.pixel_boxes(_CROP_SIZE) - centre) * (FRAME / max(width, height)) + FRAME / 2 + _PHASE
        # Painting afresh, where resizing the crop would alias loose boxes differently from tight ones.
        instances = paint([part.mask for part in layout.parts], boxes.tolist(), FRAME)
        lookup = [0, *(values.get(name_key(name), len(labels) + 1) for name in layout.names)]
        maps.append(np.array(lookup, "uint8")[instances])
    return np.array(maps, "uint8").reshape(-1, FRAME, FRAME)


def in_one_piece(maps: np.ndarray, share: float = WHOLE) -> np.ndarray:
    """`[n]`: whether each map's largest 8-connected piece holds that share of its pixels."""
    areas = (cv2.connectedComponentsWithStats(frame, connectivity=8)[2][1:, cv2.CC_STAT_AREA] for frame in maps)
    return np.array([pieces.max() >= share * pieces.sum() for pieces in areas], bool)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`[len(first), len(second)]`: 1 - (pixels with the same part / pixels with any part).

    That is (pixels that differ / pixels with any part), which bit planes count 64 pixels at a time, at a cost
    that grows with the logarithm of the number of parts.
    """
    bits = int(max(first.max(initial=1), second.max(initial=1))).bit_length()
    left, right = _bit_planes(first, bits), _bit_planes(second, bits)
    result = np.empty((len(first), len(second)), "float32")
    rows, columns = _BLOCK
    for j in range(0, len(second), columns):
        b = np.ascontiguousarray(right[:, None, :, j : j + columns])  # [planes, 1, words, columns]
        for i in range(0, len(first), rows):
            a = left[:, :, i : i + rows].transpose(0, 2, 1)[..., None]  # [planes, rows, words, 1]
            differ = a[1] ^ b[1]
            for plane in range(2, bits + 1):
                differ |= a[plane] ^ b[plane]
            result[i : i + rows, j : j + columns] = _count(differ) / _count(a[0] | b[0])
    return result


def _bit_planes(maps: np.ndarray, bits: int) -> np.ndarray:
    """`[1 + bits, 64 words, n]`: the silhouette, then each bit of the label values."""
    flat = maps.reshape(len(maps), FRAME**2)
    planes = [np.packbits(flat & mask, axis=1) for mask in (255, *(1 << bit for bit in range(bits)))]
    return np.stack(planes).view("uint64").transpose(0, 2, 1)


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=1, dtype="uint16")
