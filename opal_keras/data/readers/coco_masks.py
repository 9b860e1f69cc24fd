"""Decode one COCO annotation. pycocotools trusts its input, so everything is checked before it gets there."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from pycocotools import mask as rle

from opal_keras.data import limits
from opal_keras.data.annotations import AnnotatedPart
from opal_keras.errors import OpalError

Size = tuple[int, int]  # height, width

_MAX_OUTLINE = 2_000_000  # pixels along a polygon; pycocotools allocates for each


def decode(name: str, annotation: dict[str, Any], size: Size | None, merged: bool) -> AnnotatedPart:
    """The annotation's mask, or else its box. Raises `OpalError` with the reason if it has neither."""
    segmentation = annotation.get("segmentation")
    if not has_outline(annotation):
        return AnnotatedPart(name, _box(annotation.get("bbox")))
    if isinstance(segmentation, dict):
        mask, left, top = _from_runs(segmentation, size)
    else:
        mask, left, top = _from_polygons(polygons(segmentation), size)
    part = AnnotatedPart.crop(name, mask, merged, left, top)
    if part is None:
        raise OpalError("its mask covers no pixel of the image")
    return part


def has_outline(annotation: dict[str, Any]) -> bool:
    """Whether the annotation has polygons or runs, sound or not."""
    return bool(annotation.get("segmentation")) and annotation["segmentation"] != [[]]


def polygons(segmentation: Any) -> list[Any]:
    """The list of polygons; some tools write a single one without the outer brackets."""
    return segmentation if isinstance(segmentation, list) and isinstance(segmentation[0], list) else [segmentation]


def polygon_fault(polygon: Any) -> str | None:
    """Why a polygon cannot be drawn, if it cannot."""
    if _numbers(polygon) is None:
        return "a polygon is not a list of finite numbers"
    if len(polygon) < 6 or len(polygon) % 2:
        return f"a polygon needs three or more x, y pairs, and has {len(polygon)} numbers"
    return None


def extent(annotations: Iterable[dict[str, Any]]) -> np.ndarray:
    """`(x0, y0, x1, y1)` around the origin and all sound polygons and RLE canvases of the annotations."""
    points = [np.zeros((1, 2))]
    for segmentation in (annotation["segmentation"] for annotation in annotations if has_outline(annotation)):
        if not isinstance(segmentation, dict):
            points += [np.array(p, float).reshape(-1, 2) for p in polygons(segmentation) if not polygon_fault(p)]
        elif (shape := _numbers(segmentation.get("size"))) is not None and len(shape) == 2:
            points.append(shape[None, ::-1])
    corners = np.concatenate(points)
    return np.append(corners.min(0), corners.max(0))


def _numbers(values: Any) -> np.ndarray | None:
    """A flat list of finite numbers, which converters from XML leave quoted; `None` for anything else."""
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.array(values, "float64")
        if numbers.ndim == 1 and (np.abs(numbers) < 1e12).all():
            return numbers
    return None


def _box(bbox: Any) -> tuple[float, float, float, float]:
    if not bbox:
        raise OpalError("it has neither a segmentation nor a bbox")
    numbers = _numbers(bbox)
    if numbers is None or len(numbers) != 4 or min(numbers[2:]) < 0:
        raise OpalError(f"a bbox is x, y, width and height, with no negative size, and it is {str(bbox)[:60]}")
    x, y, width, height = numbers.tolist()
    # Whole-number corners give a one-pixel part a size of zero.
    return x, y, x + (width or 1), y + (height or 1)


def _from_polygons(outlines: list[Any], size: Size | None) -> tuple[np.ndarray, int, int]:
    """The mask in a window around the sound polygons, and that window's corner."""
    faults = [polygon_fault(polygon) for polygon in outlines]
    if all(faults):
        raise OpalError(faults[0])
    corners = [np.array(p, "float64").reshape(-1, 2) for p, fault in zip(outlines, faults, strict=True) if not fault]
    if sum(np.abs(points - np.roll(points, 1, 0)).sum() for points in corners) > _MAX_OUTLINE:
        raise OpalError(f"its polygons are more than {_MAX_OUTLINE:,} pixels long")
    points = np.concatenate(corners)
    left, top = (max(math.floor(value), 0) for value in points.min(0))
    right, bottom = map(int, np.minimum(np.ceil(points.max(0)) + 1, size[::-1] if size else np.inf))
    if right <= left or bottom <= top:
        raise OpalError("its polygons lie outside the image")
    limits.check_image_size(right, 1)
    limits.check_image_size(right - left, bottom)
    # Shifted polygons would round differently, so the window is cut from the runs.
    runs = rle.merge(rle.frPyObjects([points.ravel().tolist() for points in corners], bottom, right))
    lengths = _run_lengths(runs["counts"].decode())
    assert lengths is not None
    return _without_empty_columns(lengths.tolist(), bottom, right)


def _from_runs(runs: dict[str, Any], size: Size | None) -> tuple[np.ndarray, int, int]:
    """The mask without the empty columns at its sides, and that window's corner."""
    shape, counts = _numbers(runs.get("size")), runs.get("counts")
    numbers = _run_lengths(counts) if isinstance(counts, str) else _numbers(counts)
    if shape is None or len(shape) != 2 or numbers is None:
        raise OpalError("its RLE is damaged: it needs `size`, as height and width, and sound `counts`")
    height, width = map(int, shape)
    limits.check_image_size(width, height)
    if size and (height, width) != size:
        raise OpalError(f"its RLE is {width} x {height}, and its image is {size[1]} x {size[0]}")
    lengths = numbers.astype("int64").tolist()
    if min(lengths, default=0) < 0 or sum(lengths) != height * width:
        raise OpalError(f"its RLE's runs do not add up to {width} x {height} pixels")
    return _without_empty_columns(lengths, height, width)


def _without_empty_columns(lengths: list[int], height: int, width: int) -> tuple[np.ndarray, int, int]:
    left = min(lengths[0] // height, width - 1)
    lengths[0] -= left * height
    right = min(lengths[-1] // height, width - left - 1) if len(lengths) % 2 else 0
    lengths[-1] -= right * height
    window = height, width - left - right
    return _expand(rle.frPyObjects({"size": window, "counts": lengths}, *window)), left, 0


def _run_lengths(text: str) -> np.ndarray | None:
    """The runs in a compressed RLE. pycocotools does not show them, and decodes too few into uninitialised memory."""
    codes = np.frombuffer(text.encode(errors="replace"), "uint8").astype("int64") - 48
    if not codes.size or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return None
    # A number is five bits a character, lowest first; 32 marks that more follow, and 16 in the last is the sign.
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.append(0, ends[:-1] + 1)
    digits = ends + 1 - starts
    if digits.max() > 7:
        return None
    lengths = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(digits)), starts)
    lengths -= (codes[ends] >> 4 & 1) << 5 * digits
    # From the fourth on, each is stored as its difference from the one two before.
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths


def _expand(encoded: dict[str, Any]) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools on NumPy 2
        return rle.decode(encoded)
